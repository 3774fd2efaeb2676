"""Losses: what a score costs, given the target. Scores have a row for each output."""

from typing import Any, NamedTuple

import numpy as np

from likelier.core.types import Array, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.part import Part


class Terms(NamedTuple):
    """Each row's loss, and its first and second derivatives by each score."""

    value: Vector
    slope: Matrix
    curvature: Matrix


class Loss(Part):
    """A convex function of the scores that is never negative.

    To write one, store the constructor's arguments under their own names, and define
    `value(score, y)` and its derivative `slope(score, y)` on flat arrays. For a `Linear` model,
    `Newton` and `LBFGS` also need the second derivative, `curvature(score, y)`. A regressor's score
    is its prediction, and a classifier's y is ±1.
    """

    n_outputs = 1
    #: Which formula compiled loops use. A subclass does not inherit it.
    code = formulas.OWN
    #: "classification" or "regression", if it suits only one.
    task: str | None = None
    #: Whether the slope is continuous, as `LBFGS` and `Newton` need.
    is_smooth = True
    #: Whether a row's Hessian is diag(c) - ccᵀ for its `curvature` c, and not just diag(c).
    is_coupled = False
    #: Whether the curvature is constant, so that one Newton step is exact.
    is_quadratic = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.code = vars(cls).get("code", formulas.OWN)

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        score = scores[0]
        bend = self.curvature(score, y) if hasattr(self, "curvature") else 1.0
        value, slope, bend = np.broadcast_arrays(self.value(score, y), self.slope(score, y), bend)
        return Terms(1.0 * value, 1.0 * slope[None], 1.0 * bend[None])

    @property
    def corner(self) -> float:
        """The one parameter that a compiled formula may have."""
        return 0.0

    @property
    def has_curvature(self) -> bool:
        is_whole = type(self).__call__ not in (Loss.__call__, _Compiled.__call__)
        return self.is_smooth and (is_whole or hasattr(self, "curvature"))

    def of_rows(self, scores: Matrix, y: Matrix) -> tuple[Vector, Matrix]:
        """Each row's loss and slopes. The targets are as `formulas.target` reads them."""
        if self.is_coupled:
            value, slope, _ = self(scores.T, y[:, 0].astype(np.intp))
            return value, slope.T
        if y.shape[1] < scores.shape[1]:
            y = np.where(y == np.arange(scores.shape[1]), 1.0, -1.0)
        value, slope, _ = self(scores.reshape(1, -1), y.ravel())
        return value.reshape(y.shape).sum(axis=1), slope.reshape(y.shape)

    def constant(self, y: Array, weights: Vector) -> Vector:
        """Good scores for a model that knows nothing of the rows."""
        return np.zeros(self.n_outputs)

    def base_curvature(self, y: Array, weights: Vector) -> float:
        """The curvature at those scores."""
        return float(self(self.constant(y, weights)[:, None], y[:1]).curvature.mean())


class Squared(Loss):
    """(score - y)² / 2."""

    code, is_quadratic = formulas.SQUARED, True

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        error = scores - y
        return Terms(error[0] ** 2 / 2, error, np.ones_like(error))

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array([weights @ y / weights.sum()])


class Logistic(Loss):
    """log(1 + exp(-y score)), for y = ±1."""

    code, task = formulas.LOGISTIC, "classification"

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        against = scores * -y
        value = np.log1p(np.exp(-np.abs(against))) + np.maximum(against, 0.0)
        wrong = np.exp(against - value)  # the probability of the other class
        return Terms(value[0], wrong * -y, wrong * np.exp(-value))

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array(
            [2 * np.arctanh(np.clip(weights @ y / weights.sum(), -1 + 1e-12, 1 - 1e-12))]
        )


class Softmax(Loss):
    """-log softmax(scores)[y], for y = 0, 1, 2, ... A `Classifier` counts the classes."""

    code, task, is_coupled = formulas.SOFTMAX, "classification", True

    def __init__(self, n_classes: int | None = None) -> None:
        self.n_classes = n_classes
        self.n_outputs = n_classes or 0

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        own = y, np.arange(len(y))
        shifted = scores - scores.max(axis=0)
        p = np.exp(shifted)
        total = p.sum(axis=0)
        p /= total
        slope = p.copy()
        slope[own] -= 1.0
        return Terms(np.log(total) - shifted[own], slope, p)

    def constant(self, y: Array, weights: Vector) -> Vector:
        logs = np.log(np.bincount(y, weights, self.n_outputs))
        return logs - logs.mean()


class Poisson(Loss):
    """Half the deviance of a count y with mean exp(score)."""

    code, task = formulas.POISSON, "regression"

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        mean = np.exp(scores)
        excess = scores - np.log(y + (y == 0))
        return Terms(np.where(y > 0, y * (np.expm1(excess) - excess), mean)[0], mean - y, mean)

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array([np.log(weights @ y / weights.sum())])


class SquaredHinge(Loss):
    """max(0, 1 - y score)², for y = ±1."""

    code, task = formulas.SQUARED_HINGE, "classification"

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        shortfall = np.maximum(1.0 - y * scores, 0.0)
        return Terms(shortfall[0] ** 2, -2.0 * y * shortfall, 2.0 * np.sign(shortfall))


class RoundedHinge(Loss):
    """max(0, margin - sign * score) with the corner rounded over `width`; y is (sign, margin)."""

    def __init__(self, width: float) -> None:
        self.width = width

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        sign, margin = y.T
        shortfall = margin - sign * scores
        pull = np.clip(shortfall / self.width, 0.0, 1.0)
        value = pull * (shortfall - self.width / 2 * pull)
        return Terms(value[0], -sign * pull, ((pull > 0) & (pull < 1)) / self.width)


class _Compiled(Loss):
    """A loss whose value and slope are written only in `formulas`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._formula = cls.code or cls._formula

    _formula = formulas.OWN

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        out, score, y = np.empty((2, len(y))), np.array(scores[0], float), np.array(y, float)
        formulas.fill_terms(self._formula, self.corner, score, y, out)
        bend = self.curvature(score, y) if self.is_smooth else np.zeros(len(y))
        return Terms(out[0], out[1:], bend[None])

    @property
    def corner(self) -> float:
        return float(next(iter(vars(self).values()), 0.0))


class Hinge(_Compiled):
    """max(0, margin - y score), for y = ±1. A margin of 0 gives the perceptron."""

    code, task, is_smooth = formulas.HINGE, "classification", False

    def __init__(self, margin: float = 1.0) -> None:
        self.margin = margin


class ModifiedHuber(_Compiled):
    """`SquaredHinge`, continued as a straight line beyond y score = -1."""

    code, task = formulas.MODIFIED_HUBER, "classification"

    def curvature(self, score: Vector, y: Vector) -> Vector:
        return 2.0 * (np.abs(y * score) < 1)


class Huber(_Compiled):
    """`Squared` for errors up to `delta`, in the target's units, and a straight line beyond."""

    code = formulas.HUBER

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = delta

    def curvature(self, score: Vector, y: Vector) -> Vector:
        """On the straight part it is 0, but a little keeps the first steps finite."""
        size = np.abs(score - y)
        return np.where(size <= self.delta, 1.0, 0.05 * self.delta / np.maximum(size, self.delta))

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array([np.median(y[weights > 0])])


class EpsilonInsensitive(_Compiled):
    """max(0, |score - y| - tolerance)."""

    code, is_smooth = formulas.INSENSITIVE, False

    def __init__(self, tolerance: float = 0.1) -> None:
        self.tolerance = tolerance


class SquaredEpsilonInsensitive(_Compiled):
    """max(0, |score - y| - tolerance)²."""

    code = formulas.SQUARED_INSENSITIVE

    def __init__(self, tolerance: float = 0.1) -> None:
        self.tolerance = tolerance

    def curvature(self, score: Vector, y: Vector) -> Vector:
        return 2.0 * (np.abs(score - y) > self.tolerance)
