"""Explicit features whose inner products approximate a kernel."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from likelier.core.base import fitting
from likelier.core.checks import check_integer, check_memory
from likelier.core.exceptions import warn
from likelier.core.inputs import check_features
from likelier.core.placement.devices import Device, to_host
from likelier.core.threads import using
from likelier.core.types import Matrix, Table
from likelier.kernel_methods.base import KernelMethod, Transformer, per_device
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.symmetric import Symmetric
from likelier.kernels.base import Kernel
from likelier.kernels.specification import as_pairwise_kernel

_OPTIONS = "gamma", "degree", "coef0"


class Nystroem(Transformer, KernelMethod):
    r"""Features for any kernel: each row's projection on the span of some landmark rows.

    .. math:: \phi(x) = K_{LL}^{-1/2} k(L, x)

    A linear model on them approximates the kernel's model, in memory that grows only in
    proportion to the rows.

    Parameters
    ----------
    kernel : Kernel, callable or str, default="rbf"
    gamma, coef0, degree, n_jobs
        As for `KernelRidge`. None stands for the default there.
    kernel_params : dict, default=None
        Keyword arguments for a callable, or any of those three for a kernel given by name.
    n_components : int, default=100
        The number of landmarks, and of features.
    random_state : int, RandomState or None, default=None
        Seeds the choice of landmarks.

    Attributes
    ----------
    components_, component_indices_
        The landmarks, and their rows in the training set.
    normalization_ : ndarray of shape (n_components, n_components)
        The inverse square root of their Gram matrix, where its eigenvalues are clearly positive.
    kernel_ : Kernel or None

    Examples
    --------
    With every row as a landmark, the inner products are the kernel's values:

    >>> features = Nystroem(gamma=np.log(2), n_components=2).fit_transform([[0.0], [1.0]])
    >>> (features @ features.T).round(9)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Draw the landmarks, and factorise their Gram matrix."""
        check_integer("n_components", self.n_components, at_least=1)
        if self._needs_only_landmarks(X):
            self._fit_kernel(self._fit_features(X[:1]))
            check_features(self, X)
        else:
            X = self._fit_features(X)
            self._fit_kernel(X)
        if self.n_components > X.shape[0]:
            warn(
                f"n_components={self.n_components} is more than the {X.shape[0]} rows, so all of "
                "them are landmarks.",
                UserWarning,
            )
        index = check_random_state(self.random_state).permutation(X.shape[0])
        self.component_indices_ = index = index[: self.n_components].copy()
        self.components_ = X[np.ix_(index, index)] if self.kernel_ is None else X[index]
        if isinstance(X, np.ndarray) and X.dtype.kind == "f":
            self.components_ = np.ascontiguousarray(self.components_, np.float64)
        check_memory(44.0 * len(index) ** 2, f"{len(index):,} landmarks", "Lower n_components.")
        values, vectors, noise, _ = Eigensystem.of_gram(
            Symmetric.of_kernel(self.kernel_, self.components_)
        )
        half = vectors[values > noise] / values[values > noise, None] ** 0.25
        self.normalization_ = half.T @ half
        return self

    def transform(self, X: Table) -> Matrix:
        """Each row's features."""
        with using(self.n_jobs):
            X = self._new_features(X)
            check_memory(
                8.0 * X.shape[0] * self._n_features_out,
                f"{self._n_features_out:,} features for each of {X.shape[0]:,} rows",
                "Lower n_components, or transform the rows in batches.",
            )
            device = Device.of(X)
            if self.kernel_ is None:
                X = device.put(to_host(X)[:, self.component_indices_])
            return self._function(device)(X)

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)

    @per_device
    def _function(self, device: Device) -> Any:
        return self._expansion(self.components_, self.normalization_, device)

    def _needs_only_landmarks(self, X: Table) -> bool:
        """Whether the other rows of an array can be left unconverted."""
        is_array = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.dtype.char in "fd"
        kernel = self._given_kernel() if isinstance(self.kernel, str) else None
        return is_array and kernel is not None and getattr(kernel, "gamma", None) != "scale"

    def _given_kernel(self) -> Any:
        is_named = isinstance(self.kernel, str) and self.kernel != "precomputed"
        for name in () if is_named else _OPTIONS:
            if getattr(self, name) is not None and not isinstance(self.kernel, Kernel):
                raise ValueError(f"{name} has no effect on a kernel function or a precomputed one.")
        if not (isinstance(self.kernel, str) and isinstance(self.kernel_params, dict)):
            return super()._given_kernel()
        options = dict(self.kernel_params)
        given = {name: options.pop(name, None) for name in _OPTIONS}
        given |= {name: getattr(self, name) for name in given if getattr(self, name) is not None}
        return as_pairwise_kernel(self.kernel, **given, options=options)
