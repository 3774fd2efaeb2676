"""What kernel ridge, kernel PCA and Nystroem share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Estimator
from likelier.core.inputs import as_data, as_dense, check_finite
from likelier.core.placement.devices import HOST, Device, to_host
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.kernels.estimator import KernelEstimator
from likelier.kernels.expansion import Expansion
from likelier.kernels.specification import as_pairwise_kernel
from likelier.kernels.vector import Linear

_SMALL_CELLS = 2**22
_ROWS_PER_COLUMN = 16


def per_device(build: Callable[[Any, Device], Any]) -> Callable[[Any, Device], Any]:
    """Like `derived`, for a method that builds something for each device."""

    @wraps(build)
    def get(self: "KernelMethod", device: Device) -> Any:
        key = f"{build.__name__}, {device.xp.__name__}, {device.place}"
        if key not in self._derived:
            self._derived[key] = build(self, device)
        return self._derived[key]

    return get


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A map from rows to new columns, which are named after the class."""

    def _read_codes(self, X: Table) -> Matrix:
        """The input of `inverse_transform`."""
        check_is_fitted(self)
        if np.shape(X)[1:] == (0,) and not self._n_features_out:
            return np.empty(np.shape(X))
        codes = as_dense(as_data(to_host(X), self))
        if codes.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {codes.shape[1]} columns, and inverse_transform needs the "
                f"{self._n_features_out} that transform gives."
            )
        check_finite(codes, "inverse_transform")
        return codes


class KernelMethod(KernelEstimator):
    """An estimator whose outputs are linear in the kernel's values at some rows that it keeps.

    Its methods see NumPy's attributes, and work on the device of the rows that they are given.
    """

    _runs_on_devices = _speaks_array_api = True
    _OF_THE_FIT = ("leave_one_out", "predict_dist")
    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    kernel_params: Any
    n_jobs: int | None

    def _fit_kernel(self, X: Data, weights: Vector | None = None) -> None:
        self.kernel_ = self._fitted_kernel(self._given_kernel(), X, weights)
        if self.kernel_ is None and not np.allclose(
            X[::7], X.T[::7], 0, 1e-4 * np.abs(X[::7]).max()
        ):
            raise ValueError("A precomputed kernel must be symmetric, and X is not.")

    def _given_kernel(self) -> Any:
        return as_pairwise_kernel(
            self.kernel, self.gamma, self.degree, self.coef0, self.kernel_params
        )

    def _fit_features(self, X: Table) -> Data:
        return super()._fit_features(to_host(X))

    def _new_features(self, X: Table) -> Data:
        device = Device.of(X)
        if device.xp is np:
            return super()._new_features(X)
        xp, is_table = device.xp, X.ndim == 2 and X.shape[0] and X.shape[1]
        is_plain = is_table and xp.isdtype(X.dtype, "real floating") and xp.all(xp.isfinite(X))
        if not is_plain or getattr(self, "schema_", None) is not None:
            return device.put(super()._new_features(to_host(X)))
        super()._new_features(to_host(X[:1, :]))
        return device.put(X)

    def _expansion(
        self, centres: Data, weights: Matrix, device: Device = HOST
    ) -> Callable[[Data], Matrix]:
        weights = device.put(weights)
        if self.kernel_ is None:
            return lambda X: X @ weights
        return Expansion(self.kernel_, device.put(centres), weights)

    def _has_columns(self, X: Data) -> bool:
        """Whether the kernel's features are the columns of `X`, and can be held dense."""
        is_large = sparse.issparse(X) and X.shape[0] * X.shape[1] > _SMALL_CELLS
        return self._is_narrow(X) or (type(self.kernel_) is Linear and not is_large)

    def _is_narrow(self, X: Data) -> bool:
        """Whether it is quicker to decompose those columns than the Gram matrix."""
        return type(self.kernel_) is Linear and X.shape[0] >= _ROWS_PER_COLUMN * X.shape[1]
