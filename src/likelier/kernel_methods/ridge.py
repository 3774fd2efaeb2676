"""Kernel ridge regression."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Regressor, derived, fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.exceptions import CollinearityWarning, warn
from likelier.core.inputs import as_dense, own_copy
from likelier.core.placement.devices import HOST, Device, to_host
from likelier.core.targets import read_numbers, read_weights
from likelier.core.threads import serial_blas, using
from likelier.core.types import Array, Data, Matrix, Table, Vector
from likelier.kernel_methods import conjugate
from likelier.kernel_methods.base import KernelMethod, per_device
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.posterior import OverFunctions, OverWeights, Posterior
from likelier.kernel_methods.symmetric import Symmetric, check_size
from likelier.kernels.vector import Linear

# A Gram matrix with a pivot under this share has lost digits that the columns still have.
_LEAST_PIVOT = 1e-6


def _has_variances(model: "KernelRidge") -> bool:
    if isinstance(model.kernel, str) and model.kernel == "precomputed":
        raise AttributeError("A precomputed kernel does not give a new row's value with itself.")
    return True


class KernelRidge(MultiOutputMixin, Regressor, KernelMethod):
    r"""Ridge regression in a kernel's feature space. It has no intercept.

    .. math:: \min_f \sum_i w_i (y_i - f(x_i))^2 + \alpha \|f\|^2,
        \qquad f(x) = \sum_i \beta_i k(x, x_i)

    Parameters
    ----------
    alpha : float, array of shape (n_targets,) or "loo", default=1
        "loo" is the strength with the least leave-one-out error, pooled over the targets.
    kernel : Kernel, callable or str, default="linear"
        Also "rbf", "poly", "laplacian", "cosine", "sigmoid" or "precomputed". A callable takes two
        rows. With a string kernel, `X` is a list of strings.
    gamma : float or "scale", default=None
        By default, 1 / columns.
    degree : int, default=3
    coef0 : float, default=1
        The parameters of a kernel given by name; see `likelier.kernels`.
    kernel_params : dict, default=None
        Keyword arguments for a callable.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_samples,) or (n_samples, n_targets)
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        For a linear kernel only.
    alpha_ : float or ndarray of shape (n_targets,)
    kernel_ : Kernel or None
        The kernel used, with `gamma` as a number; None if it was precomputed.
    X_fit_, targets_, weights_
        The training data.

    Examples
    --------
    Rows too far apart to affect each other are each shrunk by 1 / (1 + alpha):

    >>> KernelRidge(kernel="rbf").fit([[0.0], [100.0]], [2.0, 6.0]).predict([[0.0], [100.0]])
    array([1., 3.])
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Solve for the coefficients. A row of weight 2 counts as two rows."""
        rows, device = self._fit_features(X), Device.of(X)
        self.targets_ = read_numbers(type(self).__name__, to_host(y), rows.shape[0], True).copy()
        self.weights_ = read_weights(to_host(sample_weight), rows.shape[0])
        self._fit_kernel(rows, self.weights_)
        self.X_fit_ = own_copy(rows, X)

        system: Eigensystem | None
        if isinstance(self.alpha, str):
            check_choice("alpha, unless it is a number,", self.alpha, ("loo",))
            system = self._eigensystem(device)
            self.alpha_: Any = system.best_ridge(device.put(self._weighted[2]))
        else:
            self.alpha_ = _strengths("alpha", self.alpha, self.targets_[0].size, at_least=0)
            system = self._eigensystem(device) if self._is_narrow(self._weighted[0]) else None
        self._solve(system, device)
        return self

    def predict(self, X: Table) -> Array:
        """The fitted function at each row."""
        with using(self.n_jobs):
            return self._mean(self._new_features(X))

    @available_if(_has_variances)
    def predict_dist(self, X: Table) -> Any:
        """The distribution of a new target at each row, as a frozen Student's t.

        It is that of the Gaussian process whose mean is the fit, with the noise of a row of weight
        1. The process's overall scale is the one that suits the leave-one-out errors.
        """
        from scipy import stats

        mean, scale, dof = self._predictive(X)
        return stats.t(dof, mean, np.maximum(scale, np.finfo(float).tiny))

    @available_if(_has_variances)
    def predict_interval(self, X: Table, level: float = 0.95) -> Array:
        """The lower and upper end of the central interval of `predict_dist`, on the last axis."""
        from scipy.special import stdtrit

        check_number("level", level, above=0, below=1)
        mean, scale, dof = self._predictive(X)
        reach = scale * stdtrit(dof, (1 + level) / 2)
        return Device.of(X).put(np.stack([mean - reach, mean + reach], axis=-1))

    def leave_one_out(self, alphas: Any = None) -> Any:
        """The exact leave-one-out `r2` and `rmse` at each of `alphas`, from one decomposition.

        By default they run from `alpha_` / 1000 to 1000 `alpha_`. A weighted row is left out whole,
        and the errors of several targets are pooled.
        """
        import pandas as pd

        check_is_fitted(self)
        with using(self.n_jobs), serial_blas():
            system, (_, roots, targets) = self._eigensystem(HOST), self._weighted
            if alphas is None:
                alphas = np.mean(self.alpha_) * np.logspace(-3, 3, 13)
                alphas = np.unique(np.maximum(alphas, system.least_ridge))
            alphas = np.atleast_1d(_strengths("alphas", alphas, None, above=0))
            squares = system.leave_one_out(targets, alphas)
        total = roots @ roots
        spread = np.square(targets - np.outer(targets @ roots / total, roots)).sum()
        scores = {
            "r2": 1 - squares / (spread or np.nan),
            "rmse": np.sqrt(squares / total / len(targets)),
        }
        return pd.DataFrame(scores, pd.Index(alphas, name="alpha"))

    @derived
    def _weighted(self) -> tuple[Data, Vector, Matrix]:
        """The rows that have any weight, the roots of the weights, and each target times those."""
        rows, kept = self.X_fit_, np.flatnonzero(self.weights_)
        if len(kept) < len(self.weights_):
            rows = rows[np.ix_(kept, kept)] if self.kernel_ is None else rows[kept]
        roots = np.sqrt(self.weights_[kept])
        return rows, roots, self.targets_[kept].reshape(len(kept), -1).T * roots

    def _gram(self, matrices: float, device: Device) -> Symmetric:
        rows, roots, _ = self._weighted
        check_size(len(roots), matrices)
        return Symmetric.of_kernel(
            self.kernel_, device.put(rows), None if (roots == 1).all() else roots
        )

    def _eigensystem(self, device: Device) -> Eigensystem:
        rows, roots, _ = self._weighted
        if self._has_columns(rows):
            return Eigensystem.of_columns(device.put(as_dense(rows) * roots[:, None]))
        return Eigensystem.of_gram(self._gram(5.5, device))

    def _by_strength(self) -> list[tuple[float, Vector]]:
        """Each distinct alpha, and which targets have it."""
        alphas = np.broadcast_to(self.alpha_, self.targets_[0].size)
        return [(alpha, alphas == alpha) for alpha in sorted(set(alphas.tolist()))]

    def _solve(self, system: Eigensystem | None, device: Device) -> None:
        """Set the coefficients, from the Gram matrix if there is no `system` and that will do."""
        (rows, roots, targets), strengths = self._weighted, self._by_strength()
        matrix, is_only = self._gram(0.75, device) if system is None else None, len(strengths) == 1
        is_linear, least = type(self.kernel_) is Linear, _LEAST_PIVOT * self._has_columns(rows)
        dual = np.zeros((len(self.weights_), len(targets)))
        coefficients = np.empty((len(targets), rows.shape[1] if is_linear else 0))
        for alpha, chosen in strengths:
            goals = device.put(targets[chosen])
            try:
                if matrix is not None:
                    found = to_host(conjugate.solve(matrix, alpha, goals, is_only, least))
            except np.linalg.LinAlgError:
                matrix, system = None, self._eigensystem(device)
            if system is not None:
                found = to_host(system.solve(goals, alpha))
                if not to_host(system.inverted(alpha)).all():
                    warn(
                        f"With alpha={alpha:.3g} the Gram matrix is singular in float64, so this "
                        "is a least-squares solution. Raise alpha, or scale the columns.",
                        CollinearityWarning,
                    )
            dual[np.ix_(self.weights_ > 0, chosen)] = (found * roots).T
            if system is not None and system.axes is not None:
                coefficients[chosen] = to_host(system.weights(goals, alpha))
            elif is_linear:
                coefficients[chosen] = (found * roots) @ rows
        self.dual_coef_ = dual.reshape(self.targets_.shape)
        if is_linear:
            self.coef_ = coefficients if self.targets_.ndim == 2 else coefficients[0]

    @per_device
    def _function(self, device: Device) -> Any:
        if hasattr(self, "coef_"):
            weights = device.put(self.coef_.T)
            return lambda X: X @ weights
        weights = self.dual_coef_.reshape(len(self.dual_coef_), -1)
        return self._expansion(self.X_fit_, weights, device)

    def _mean(self, X: Data) -> Array:
        device = Device.of(X)
        return device.xp.reshape(self._function(device)(X), (X.shape[0], *self.targets_.shape[1:]))

    @per_device
    def _posteriors(self, device: Device) -> list[tuple[Vector, Posterior]]:
        """For each distinct alpha: which targets have it, and their process."""
        (rows, roots, targets), kept = self._weighted, self.weights_ > 0
        weights, strengths = self.weights_[kept], self._by_strength()
        if self._has_columns(rows):
            system = self._eigensystem(device)
            return [(c, OverWeights(system, targets[c], weights, alpha)) for alpha, c in strengths]
        assert self.kernel_ is not None
        rows, solutions = device.put(rows), self.dual_coef_[kept].reshape(len(roots), -1).T / roots
        return [
            (chosen, OverFunctions(self.kernel_, rows, solutions[chosen], weights, alpha))
            for alpha, chosen in strengths
        ]

    def _predictive(self, X: Table) -> tuple[Array, Array, float]:
        """The centre and scale at each row, and the degrees of freedom."""
        with using(self.n_jobs), serial_blas():
            X = self._new_features(X)
            mean = to_host(self._mean(X))
            variances = np.empty((len(mean), mean[0].size))
            for chosen, posterior in self._posteriors(Device.of(X)):
                variances[:, chosen] = posterior.variances(X)
        return mean, np.sqrt(variances).reshape(mean.shape), posterior.dof


def _strengths(name: str, given: Any, count: int | None, **limit: Any) -> Any:
    """One checked number, or an array of them: `count` of them, if that is given."""
    if np.ndim(given) > 1 or not np.size(given) or (count and np.size(given) not in (1, count)):
        wanted = "a list of them" if count is None else f"one for each of {count} targets"
        raise ValueError(f"{name} must be a number or {wanted}, not of shape {np.shape(given)}.")
    for value in np.ravel(given).tolist():
        check_number(name, value, **limit)
    return np.array(given, np.float64) if np.ndim(given) else float(given)
