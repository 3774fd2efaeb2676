"""What the representations share: named outputs, and reading rows and codes."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Estimator
from likelier.core.inputs import as_data, as_dense, check_finite
from likelier.core.types import Matrix, Table


class Representation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A map from rows to new columns, which are named after the class."""

    def _read_codes(self, X: Table) -> Matrix:
        """The input of `inverse_transform`."""
        check_is_fitted(self)
        if np.shape(X)[1:] == (0,) and not self._n_features_out:
            return np.empty(np.shape(X))
        codes = as_dense(as_data(X, self))
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, and inverse_transform needs the "
                f"{self._n_features_out} that transform gives."
            )
        check_finite(codes, "inverse_transform")
        return codes


def read_matrix(name: str, given: Any, shape: tuple[int, int]) -> Matrix:
    """A copy of a parameter that is a matrix of finite numbers."""
    if np.shape(given) != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {np.shape(given)}.")
    matrix = np.array(given, np.float64, order="C")
    check_finite(matrix, name)
    return matrix


def check_rows(user: Any, n_rows: int, needed: int, why: str = "") -> None:
    if n_rows < needed:
        raise ValueError(
            f"{type(user).__name__} needs at least {needed} rows{why}, and n_samples = {n_rows}."
        )


def too_large() -> ValueError:
    return ValueError("The squares of these values are too large for float64. Rescale the columns.")
