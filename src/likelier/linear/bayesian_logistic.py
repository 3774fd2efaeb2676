"""Logistic regression that predicts with its whole posterior."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.targets import read_weights
from likelier.core.threads import blocks, parallel_map, using
from likelier.core.types import Array, Data, Matrix, Table
from likelier.linear import averaging
from likelier.linear.inference import normal_prior
from likelier.linear.likelihood import inverse_root
from likelier.linear.logistic import LogisticModel
from likelier.linear.squares import is_wide
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.losses import Loss, Terms
from likelier.recipe.newton import minimise
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.optimum import in_row_space

_METHODS = {
    "laplace": "by Laplace's approximation",
    "variational": "the normal nearest in KL divergence",
}
_ROWS_PER_BLOCK = 256


class BayesianLogisticRegression(LogisticModel):
    r"""Logistic regression with a normal posterior, whose probabilities are averaged over it.

    .. math:: w \sim N(0, C I), \qquad p(y \mid x) = \int p(y \mid x, w, b) \, q(w, b) \, dw \, db

    Far from the training rows its probabilities move toward even, where a point estimate's grow
    ever more certain.

    Parameters
    ----------
    C : float, default=1.0
        The prior variance of each weight. The intercept's prior is flat.
    method : "laplace" or "variational", default="laplace"
        The normal at the posterior's mode, or, for two classes, the one with the greatest lower
        bound on the evidence. That is nearer to the posterior's mean when rows are few.
    fit_intercept, class_weight, tol, max_iter, n_jobs
        As for `LogisticRegression`.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_
        As for `LogisticRegression`. The coefficients are the normal's mean.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        method: str = "laplace",
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.method = method
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A row of weight 2 counts as two rows."""
        check_number("C", self.C, above=0)
        check_choice("method", self.method, _METHODS)
        check_number("tol", self.tol, at_least=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        with self._training(X) as X:
            whole = self._objective(X, y, read_weights(sample_weight, X.shape[0]), 0.0, 1 / self.C)
            if self.method == "variational" and len(self.classes_) > 2:
                raise ValueError(
                    f"method='variational' is for two classes, and y has {len(self.classes_)}."
                )
            space, objective = in_row_space(whole) if is_wide(whole.design) else (None, whole)
            size = objective.n_parameters
            check_memory(
                48.0 * size**2,
                f"The covariance of {size:,} coefficients",
                "Use LogisticRegression.",
            )
            found = minimise(
                objective, objective.start(), self.tol, self.max_iter, use_hessian=True
            )
            found = found._replace(point=objective.at(found.theta, True))
            if self.method == "variational":
                found = _variational(objective, found, self.tol, self.max_iter)

        self._finish(found)
        notes = {
            "method": f"posterior, {_METHODS[self.method]}",
            "prior": normal_prior(f"{self.C:g}", whole.design),
        }
        known = self._uncertainty(
            objective, inverse_root(found.point.matrix, len(found.theta)), notes
        )
        # Outside the rows' span a difference between two classes has the variance of both.
        outside = self.C * min(len(found.theta), 2)
        self.uncertainty_ = replace(
            known, origin=whole.design.origin, space=space and space.detached(), outside=outside
        )
        self._set_coefficients(
            whole.design, found.theta if space is None else space.expand(found.theta)
        )
        return self

    def decision_function(self, X: Table) -> Array:
        """The averaged probabilities as log-odds; for more than two classes, as logarithms."""
        X, known = self._new_features(X), self._known()
        means = self._scores(X)
        with using(self.n_jobs):
            parts = blocks(len(means), _ROWS_PER_BLOCK * (16 if means.shape[1] == 1 else 1))
            return np.concatenate(
                parallel_map(lambda part: _average(known, X[part], means[part]), parts)
            )


def _average(known: Uncertainty, X: Data, means: Matrix) -> Array:
    if means.shape[1] == 1:
        mean, variance = means[:, 0], known.variance(X)[0]
        log_rarer = averaging.log_mean_sigmoid(-np.abs(mean), variance)
        return np.sign(mean) * np.maximum(np.log1p(-np.exp(log_rarer)) - log_rarer, 0.0)
    spread = known.spread(X).transpose(1, 0, 2)
    outside = known.outside_variance(X)[:, None, None] * (1 + np.eye(spread.shape[1])) / 2
    return averaging.log_mean_softmax(
        means[:, 1:] - means[:, :1], spread @ spread.transpose(0, 2, 1) + outside
    )


class _ExpectedLogistic(Loss):
    """The logistic loss averaged over a normal score. y holds (sign, the score's variance)."""

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        sign, variance = y.T
        against = -sign * scores[0]
        wrong = np.exp(averaging.log_mean_sigmoid(against, variance))
        bend = averaging.mean_sigmoid_slope(against, variance)
        return Terms(averaging.mean_softplus(against, variance), -(sign * wrong)[None], bend[None])


def _variational(objective: Objective, found: Minimum, tol: float, max_iter: int) -> Minimum:
    """At the best normal, the mean minimises the expected cost and the precision is its Hessian."""
    design, precision = objective.design, found.point.matrix
    for iteration in range(1, max_iter + 1):
        root = inverse_root(precision, 1)
        y = design.by_row(
            lambda scores, y: np.column_stack([y, (scores**2).sum(axis=0)]), root.T, objective.y
        )
        expected = replace(objective, y=y, loss=_ExpectedLogistic())
        found = minimise(expected, found.theta, tol, max_iter, use_hessian=True)
        found = found._replace(point=expected.at(found.theta, True), iterations=iteration)
        change = found.point.matrix - precision
        if np.abs(root.T @ change @ root).max() <= tol:
            return found
        precision = precision + 0.7 * change  # whole steps can swing back and forth
    return found._replace(converged=False)
