"""The linear support vector classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.progress import progress
from likelier.core.targets import read_classes, read_weights
from likelier.core.threads import parallel_map
from likelier.core.types import Matrix, Table, Vector
from likelier.linear.base import LinearClassifier
from likelier.linear.dual_ascent import ascend
from likelier.recipe.design import Design
from likelier.recipe.losses import RoundedHinge, SquaredHinge
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.optimum import find_optimum
from likelier.recipe.penalties import Penalty

_MAX_NEWTON_FIRST = 256  # terms; with more, the dual is tried first
_MAX_ROUNDS = 200
_NARROWING, _LEAST_WIDTH = 0.4, 1e-3


class LinearSVC(LinearClassifier):
    r"""A linear support vector classifier whose time grows with the rows, not with their square.

    .. math:: \min_{w, b} \tfrac12 \|w\|^2
        + C \sum_i s_i \max(0, 1 - y_i (\langle w, x_i \rangle + b))^2

    With more than two classes, each is fitted against the rest.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
    loss : "squared_hinge" or "hinge", default="squared_hinge"
        The hinge goes with the L2 penalty only.
    tol : float, default=1e-4
        As for `LogisticRegression`. For the hinge, the duality gap as a share of the cost.
    C : float, default=1.0
    multi_class : "ovr", default="ovr"
    fit_intercept : bool, default=True
        It is never penalised.
    class_weight : dict or "balanced", default=None
    verbose : int, default=0
    max_iter : int, default=1000
    n_jobs : int, default=None
    dual, intercept_scaling, random_state
        Accepted, and without effect.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : int
    """

    _slope_per_error = 4.0

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A row of weight 2 counts as two rows."""
        self._check_parameters()
        with self._training(X) as X:
            classes = read_classes(
                type(self).__name__, y, read_weights(sample_weight, X.shape[0]), self.class_weight
            )
            self.classes_, design = classes.names, Design(X, classes.weights, self.fit_intercept)
            strengths = (1 / self.C, 0.0) if self.penalty == "l1" else (0.0, 1 / self.C)
            penalty = Penalty.on_weights(X.shape[1], design.intercept, *strengths)
            positives = range(int(len(classes.names) == 2), len(classes.names))
            with progress("LinearSVC", len(positives), bool(self.verbose)) as advance:

                def against_the_rest(label: int) -> Minimum:
                    sign = 2.0 * (classes.labels == label) - 1
                    found = self._separate(Objective(design, sign, SquaredHinge(), penalty))
                    advance(1)
                    return found

                found = parallel_map(against_the_rest, positives)
        self._warn_unless(all(each.converged for each in found))
        self.coef_, self.intercept_ = design.coefficients(np.vstack([each.theta for each in found]))
        self.n_iter_ = max(each.iterations for each in found)
        return self

    def _separate(self, objective: Objective) -> Minimum:
        theta, pull, is_hinge = objective.start(), np.zeros(len(objective.y)), self.loss == "hinge"
        if self.penalty == "l2" and objective.design.n_terms > _MAX_NEWTON_FIRST:
            found, pull = ascend(
                objective, not is_hinge, self.tol / (1 if is_hinge else 100), self.max_iter
            )
            if found.converged:
                return found
            theta = found.theta
        if is_hinge:
            return _minimise_hinge(objective, theta, pull, self.tol, self.max_iter)
        return find_optimum(objective, theta, self.tol, self.max_iter)

    def _check_parameters(self) -> None:
        check_choice("penalty", self.penalty, ("l2", "l1"))
        check_choice(
            "loss",
            self.loss,
            ("squared_hinge", "hinge") if self.penalty == "l2" else ("squared_hinge",),
        )
        check_choice("multi_class", self.multi_class, ("ovr",))
        check_choice("dual", self.dual, ("auto", True, False))
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, at_least=0)
        check_number("intercept_scaling", self.intercept_scaling, above=0)
        check_integer("max_iter", self.max_iter, at_least=1)

    def _why_unknown(self) -> str:
        return "the hinge is not a likelihood. LogisticRegression has them."


def _minimise_hinge(
    objective: Objective, theta: Matrix, pull: Vector, tol: float, max_iter: int
) -> Minimum:
    """The augmented Lagrangian method: round the hinge's corner, and move it to where it belongs.

    `pull` is each row's dual variable, from 0 to 1.
    """
    sign, weights = objective.y, objective.design.weights
    width, iterations = 1.0, 0
    for _ in range(_MAX_ROUNDS):
        rounded = replace(
            objective, y=np.column_stack([sign, 1 + width * pull]), loss=RoundedHinge(width)
        )
        found = find_optimum(rounded, theta, tol, max_iter)
        theta, iterations = found.theta, iterations + found.iterations
        shortfall = 1 - sign * objective.design.all_scores(theta)[0]
        pull = np.clip(pull + shortfall / width, 0.0, 1.0)
        hinge = np.maximum(shortfall, 0.0)
        converged = weights @ (hinge - pull * shortfall) <= tol * (
            weights @ hinge + objective.penalty.l2 @ theta[0] ** 2 / 2
        )
        if converged or iterations >= max_iter:
            break
        width = max(width * _NARROWING, _LEAST_WIDTH)
    return found._replace(iterations=iterations, converged=converged and found.converged)
