"""Input for estimators whose kernel decides whether a row is numbers or a string."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from likelier.core.base import Estimator
from likelier.core.schema import as_frame
from likelier.core.types import Data, Table
from likelier.kernels.base import Kernel, refuse_text
from likelier.kernels.text import as_text


class KernelEstimator(Estimator):
    """Reads strings if its kernel is a string kernel, and otherwise a table."""

    #: The parameter that may be a kernel, and the attribute that holds it after a fit.
    _kernel_names = "kernel", "kernel_"

    def __sklearn_tags__(self) -> Any:
        tags, given = super().__sklearn_tags__(), getattr(self, self._kernel_names[0])
        inputs = tags.input_tags
        inputs.string = inputs.one_d_array = _takes_text(given)
        inputs.pairwise = isinstance(given, str) and given == "precomputed"
        inputs.sparse = not (inputs.string or inputs.pairwise)
        return tags

    def _fit_features(self, X: Table) -> Data:
        if not _takes_text(getattr(self, self._kernel_names[0])):
            refuse_text(X, f"Pass {self._kernel_names[0]}=likelier.kernels.Spectrum(), say.")
            return super()._fit_features(X)
        text = as_text(X)
        validate_data(self, text[:, None] if as_frame(X) is None else X, skip_check_array=True)
        self.schema_ = None
        return text

    def _new_features(self, X: Table) -> Data:
        if not _takes_text(getattr(self, self._kernel_names[1], None)):
            return super()._new_features(X)
        text = as_text(X)
        if hasattr(self, "feature_names_in_") and as_frame(X) is not None:
            validate_data(self, X, reset=False, skip_check_array=True)
        return text

    def _fitted_kernel(self, kernel: Kernel | None, X: Data, weights: Any = None) -> Kernel | None:
        """`kernel` fitted to the rows. If it is None, `X` is checked as a Gram matrix."""
        if kernel is not None:
            return kernel.fitted(X, np.ones(X.shape[0]) if weights is None else weights)
        if not isinstance(X, np.ndarray):
            raise TypeError("A precomputed kernel cannot be sparse. Pass a dense array.")
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
        return None


def _takes_text(kernel: Any) -> bool:
    return isinstance(kernel, Kernel) and kernel.takes_text
