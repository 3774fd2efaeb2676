"""Least squares with an L1 penalty, alone or mixed with an L2 penalty."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.targets import read_numbers
from likelier.core.types import Array, Table
from likelier.linear.base import NO_THEORY_FOR_L1, LinearRegressor
from likelier.linear.path import least_zeroing_l1, walk
from likelier.linear.squares import each_target
from likelier.recipe.objective import Minimum
from likelier.recipe.penalties import Penalty
from likelier.recipe.proximal import minimise_sparse


class ElasticNet(LinearRegressor):
    r"""Least squares with L1 and L2 penalties, which sets some weights to exactly zero.

    .. math:: \min_{w, b} \frac{1}{2n} \sum_i (y_i - \langle w, x_i \rangle - b)^2
        + \alpha \rho \|w\|_1 + \tfrac12 \alpha (1 - \rho) \|w\|^2

    Once the weights that are not zero are known they are solved for as a linear system.

    Parameters
    ----------
    alpha : float, default=1.0
    l1_ratio : float, default=0.5
        :math:`\rho`.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most working sets of columns.
    tol : float, default=1e-4
        It stops when no step can gain `tol`² of the cost.
    warm_start : bool, default=False
    positive : bool, default=False
    precompute, copy_X, random_state, selection
        Accepted, and without effect.
    n_jobs : int, default=None

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
    sparse_coef_ : sparse matrix
    intercept_, dual_gap_, n_iter_
        A number, or one for each target.
    """

    _streams = _flattens_a_column = True
    dual_gap_: Any
    n_iter_: Any
    _averages_loss = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit. Input is checked whatever `check_input` is, since that takes no extra pass."""
        self._check_parameters()
        with self._training(X) as X:
            design = self._design(X, sample_weight)
            y = read_numbers(type(self).__name__, y, X.shape[0], several=True)
            Y = y.reshape(X.shape[0], -1)
            total = design.weights.sum()
            strengths = total * self.alpha * self.l1_ratio, total * self.alpha * (1 - self.l1_ratio)
            penalty = Penalty.on_weights(X.shape[1], design.intercept, *strengths, self.positive)
            objectives = each_target(design, Y, penalty)
            found = [
                minimise_sparse(each, self._start(each, slice(k, k + 1)), self.tol, self.max_iter)
                for k, each in enumerate(objectives)
            ]
        self._warn_unless(all(each.converged for each in found))
        self._set_coefficients(design, np.vstack([each.theta for each in found]), y.ndim == 1)
        gaps = [_duality_gap(each, penalty) / total for each in found]
        counts = [each.iterations for each in found]
        self.dual_gap_, self.n_iter_ = (
            (gaps[0], counts[0]) if len(found) == 1 else (np.array(gaps), counts)
        )
        return self

    @property
    def sparse_coef_(self) -> Any:
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    @staticmethod
    def path(
        X: Table,
        y: Any,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        positive: bool = False,
    ) -> tuple[Array, Array, Array]:
        """As scikit-learn's, with no intercept: the strengths, the weights at each, and the gaps.

        `likelier.coefficient_path` does this for any penalised model, with an intercept and names.
        """
        model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=False, positive=positive)
        if np.ndim(alphas) == 0:
            alphas = least_zeroing_l1(model, X, y) / len(y) * np.geomspace(1, eps, alphas)
        alphas = np.sort(alphas)[::-1]
        steps = [(fit.coef_, fit.dual_gap_) for fit in walk(model, X, y, "alpha", alphas)]
        weights, gaps = (np.stack(column, axis=-1) for column in zip(*steps, strict=True))
        return alphas, weights, gaps

    def _check_parameters(self) -> None:
        check_number("alpha", self.alpha, at_least=0)
        check_number("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
        check_number("tol", self.tol, at_least=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_choice("selection", self.selection, ("cyclic", "random"))
        for name in ("copy_X", "warm_start", "positive"):
            check_choice(name, getattr(self, name), (True, False))
        if not isinstance(self.precompute, np.ndarray):
            check_choice("precompute", self.precompute, (True, False, "auto"))

    def _why_unknown(self) -> str:
        return NO_THEORY_FOR_L1


class Lasso(ElasticNet):
    r"""Least squares with an L1 penalty: `ElasticNet` at `l1_ratio=1`.

    Examples
    --------
    The second column's correlation with the target is under `alpha`:

    >>> Lasso(alpha=0.5).fit([[1, 1], [1, -1], [-1, 1], [-1, -1]], [2.2, 1.8, -1.8, -2.2]).coef_
    array([1.5, 0. ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            n_jobs=n_jobs,
        )


def _duality_gap(found: Minimum, penalty: Penalty) -> float:
    """The gap to the dual at the residual, shrunk until it is feasible."""
    theta, gradient, l1 = found.theta[0], found.point.gradient[0], penalty.l1.max()
    force = np.where(penalty.floor == 0, -gradient, np.abs(gradient))[penalty.l1 > 0]
    share = l1 / max(force.max(), l1) if l1 else 1.0
    gap = (
        (1 - share) ** 2 * found.point.value
        + penalty.corners(found.theta)
        + share * theta @ gradient
    )
    return max(float(gap), 0.0)
