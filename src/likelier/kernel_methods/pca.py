"""Principal components in a kernel's feature space."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import derived, fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import as_dense, own_copy
from likelier.core.origin import centred, typical_row
from likelier.core.placement.devices import Device, is_foreign, to_host
from likelier.core.placement.routing import on_host
from likelier.core.threads import using
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.kernel_methods import lanczos
from likelier.kernel_methods.base import KernelMethod, Transformer, per_device
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.ridge import KernelRidge
from likelier.kernel_methods.symmetric import Symmetric, check_size
from likelier.kernels.vector import Linear

_TOL = 1e-8
_MIN_ITERATIVE_ROWS, _ROWS_PER_COMPONENT = 350, 10
_FAINT = 1e6  # an eigenvalue within this multiple of a Gram matrix's rounding has few digits


class KernelPCA(Transformer, KernelMethod):
    r"""The directions of greatest variance in a kernel's feature space.

    .. math:: H K H v_c = \lambda_c v_c, \qquad H = I - \mathbf{1}\mathbf{1}^T / n

    A fitted row's score on component `c` is its entry of :math:`\sqrt{\lambda_c} v_c`.

    Parameters
    ----------
    n_components : int, default=None
        By default, all that have a positive eigenvalue. A count is much quicker.
    kernel, gamma, degree, coef0, kernel_params, n_jobs
        As for `KernelRidge`.
    fit_inverse_transform : bool, default=False
        Whether to learn a map from scores back to rows, by ridge regression with the same kernel.
    alpha : float or "loo", default=1.0
        The strength of that regression. A linear kernel's inverse is exact, and needs none.
    tol : float, default=0
        The residual to reach, as a share of each eigenvalue. 0 stands for 1e-8.
    max_iter : int, default=None
        The most products with the Gram matrix, once there are as many vectors as components.
    remove_zero_eig : bool, default=False
        Whether to drop components of no variance. Otherwise their scores are 0.
    eigen_solver, iterated_power, random_state, copy_X
        No effect: the method is chosen from the data, and gives one answer.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
    eigenvectors_ : ndarray of shape (n_samples, n_components)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
        The variance of each score, and its share of all the variance in feature space.
    offsets_ : ndarray of shape (n_components,)
        What is subtracted from a row's projections to centre them.
    components_ : ndarray of shape (n_components, n_features) or None
        The directions among the columns, for a linear kernel on dense rows.
    mean_, preimage_ : ndarray of shape (n_features,), and KernelRidge
        With `fit_inverse_transform`: the rows' mean, and the regression of the rest on the scores.
    kernel_, gamma_, X_fit_, n_iter_, dual_coef_, X_transformed_fit_

    Examples
    --------
    >>> model = KernelPCA(1).fit([[0.0, 0.0], [3.0, 4.0], [9.0, 12.0]])
    >>> model.transform([[6.0, 8.0]]).round(2), model.explained_variance_ratio_.round(2)
    (array([[3.33]]), array([1.]))
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float | str = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Find the components. Each has the sign that makes its largest score positive."""
        self._check_parameters()
        rows, device = self._fit_features(X), Device.of(X)
        self._fit_kernel(rows)
        if self.fit_inverse_transform and (self.kernel_ is None or self.kernel_.takes_text):
            raise ValueError(
                "fit_inverse_transform needs rows of numbers to map the scores back to."
            )
        self.X_fit_, n_rows = own_copy(rows, X), rows.shape[0]
        self.gamma_ = getattr(self.kernel_, "gamma", self.gamma or 1 / np.prod(rows.shape[1:]))
        count = min(self.n_components or n_rows, n_rows)
        system, means, total = self._decompose(self._about_origin(rows), count, device)

        rank = int(np.count_nonzero(system.values[:count] > system.noise))
        count = rank if self.remove_zero_eig or self.n_components is None else count
        vectors = system.vectors[:rank] - system.vectors[:rank].mean(axis=1, keepdims=True)
        signs = np.sign(vectors[np.arange(rank), np.abs(vectors).argmax(axis=1)])[:, None]
        self.eigenvalues_ = _extended(system.values[:rank], count)
        self.eigenvectors_ = np.ascontiguousarray(_extended(vectors * signs, count).T)
        self.explained_variance_ = self.eigenvalues_ / max(n_rows - 1, 1)
        self.explained_variance_ratio_ = self.eigenvalues_ / (total if rank else 1.0)
        self.components_ = None
        if system.axes is not None:
            self.components_ = _extended(system.axes[:rank] * signs, count)
        elif type(self.kernel_) is Linear and not sparse.issparse(rows):
            self.components_ = self._weights().T @ self._about_origin(rows)
        self.offsets_ = means @ self._weights() if system.axes is None else self.components_ @ means
        if self.fit_inverse_transform:
            self._fit_inverse(rows, device)
        return self

    def fit_transform(self, X: Table, y: Any = None) -> Matrix:
        """The scores of the rows that are fitted, which cost nothing more."""
        scores = on_host(self.fit(X))._scores()
        return Device.of(X).give(scores) if is_foreign(X) else scores

    def transform(self, X: Table) -> Matrix:
        """Each row's score on each component."""
        with using(self.n_jobs):
            X = self._new_features(X)
            return self._function(Device.of(X))(X)

    def _has_inverse(self) -> bool:
        if not (self.fit_inverse_transform or hasattr(self, "preimage_")):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        return True

    @available_if(_has_inverse)
    def inverse_transform(self, X: Table) -> Matrix:
        """Rows that would have about these scores. After `transform`, it removes noise."""
        check_is_fitted(self, "preimage_")
        put = Device.of(X).put
        return put(self.mean_) + self.preimage_.predict(put(self._read_codes(X)))

    @property
    def dual_coef_(self) -> Matrix:
        return self.preimage_.dual_coef_

    @property
    def X_transformed_fit_(self) -> Matrix:
        return self.preimage_.X_fit_

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _decompose(
        self, rows: Data, count: int, device: Device
    ) -> tuple[Eigensystem, Vector, float]:
        """The centred Gram matrix's eigenvalues and trace, and between them the means to subtract.

        Those are of the columns if the system has axes, and otherwise of the Gram matrix.
        """
        n_rows, self.n_iter_ = rows.shape[0], 1
        is_iterative = n_rows >= max(_MIN_ITERATIVE_ROWS, _ROWS_PER_COMPONENT * count)
        has_columns = self._has_columns(rows)
        if not (
            self._is_narrow(rows) or (has_columns and not is_iterative and n_rows > rows.shape[1])
        ):
            check_size(n_rows, 0.6 if is_iterative else 5.5)
            matrix = Symmetric.of_kernel(self.kernel_, device.put(rows))
            system = self._iterate(matrix, count) if is_iterative else None
            system = (system or Eigensystem.of_gram(matrix, True, count)).on_host()
            least = system.values[max(min(count, n_rows - 1) - 1, 0)]
            if not has_columns or least > _FAINT * system.noise:
                means = to_host(matrix.times(device.put(np.full((1, n_rows), 1 / n_rows))))[0]
                return system, means, float((to_host(matrix.diagonal) - means).sum())
        rows = as_dense(rows)
        means = rows.mean(axis=0)
        system = Eigensystem.of_columns(device.put(rows - means)).on_host()
        return system, means, float(system.values.sum())

    def _iterate(self, matrix: Symmetric, count: int) -> Eigensystem | None:
        found = lanczos.centred_leading(
            matrix, count, self.tol or _TOL, self.max_iter or matrix.size
        )
        if found is None:
            return None
        self.n_iter_ = found.steps
        if not found.converged:
            warn(
                f"KernelPCA did not converge in {found.steps} steps. Raise max_iter.",
                ConvergenceWarning,
            )
        return Eigensystem(found.values, found.vectors, matrix.noise)

    def _fit_inverse(self, rows: Data, device: Device) -> None:
        check_memory(
            32.0 * rows.shape[0] * rows.shape[1],
            f"A map back to {rows.shape[1]:,} columns",
            "Use fit_inverse_transform=False.",
        )
        rows, scores = as_dense(rows), self._scores()
        if not self.eigenvalues_.any():
            raise ValueError(
                "The kernel finds no variance, with n_samples = "
                f"{len(rows)}, so there are no scores for fit_inverse_transform to map back."
            )
        self.mean_, alpha = rows.mean(axis=0), self.alpha
        if type(self.kernel_) is Linear:  # too little to shrink any component
            alpha = max(
                1e-14 * self.eigenvalues_[self.eigenvalues_ > 0][-1], 1e-27 * self.eigenvalues_[0]
            )
        shared = {name: getattr(self, name) for name in KernelRidge().get_params()}
        if isinstance(self.kernel, str) and self.gamma is None:  # 1 / columns suits no scores
            shared["gamma"] = "scale"
        shared["alpha"] = alpha
        self.preimage_ = KernelRidge(**shared).fit(device.put(scores), rows - self.mean_)

    def _scores(self) -> Matrix:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _weights(self) -> Matrix:
        """From the kernel's values to scores. Each column sums to 0, which centres the values."""
        return self.eigenvectors_ / np.sqrt(np.where(self.eigenvalues_ > 0, self.eigenvalues_, 1.0))

    def _about_origin(self, X: Data) -> Data:
        """Centring makes a linear kernel's origin arbitrary, so it is put among the rows."""
        return centred(X, self._origin) if type(self.kernel_) is Linear else X

    @derived
    def _origin(self) -> Vector:
        return typical_row(self.X_fit_)

    @per_device
    def _function(self, device: Device) -> Callable[[Data], Matrix]:
        offsets = device.put(self.offsets_)
        origin = device.put(self._origin) if type(self.kernel_) is Linear else None
        if self.components_ is None:
            project = self._expansion(self._about_origin(self.X_fit_), self._weights(), device)
        else:
            axes = device.put(self.components_.T)
            project = lambda X: X @ axes  # noqa: E731
        return lambda X: project(X if origin is None else centred(X, origin)) - offsets

    def _check_parameters(self) -> None:
        for name in ("n_components", "max_iter"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), at_least=1)
        for name in ("fit_inverse_transform", "remove_zero_eig", "copy_X"):
            check_choice(name, getattr(self, name), (True, False))
        if self.alpha != "loo":
            check_number("alpha", self.alpha, at_least=0)
        if self.iterated_power != "auto":
            check_integer("iterated_power", self.iterated_power, at_least=0)
        check_number("tol", self.tol, at_least=0)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))


def _extended(rows: Matrix, count: int) -> Matrix:
    """`rows`, then zeros up to `count` of them."""
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]))])
