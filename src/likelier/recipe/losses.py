"""Losses: what a score costs, given the target. Scores have a row for each output."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from likelier.core.types import Array, Matrix, Vector


class Terms(NamedTuple):
    """Each row's loss, and its first and second derivatives by each score."""

    value: Vector
    slope: Matrix
    curvature: Matrix


class Loss(ABC):
    """A convex function of the scores that is never negative."""

    n_outputs = 1
    #: Whether a row's Hessian is diag(c) - ccᵀ for its `curvature` c, and not just diag(c).
    is_coupled = False
    #: Whether the curvature is constant, so that one Newton step is exact.
    is_quadratic = False

    @abstractmethod
    def __call__(self, scores: Matrix, y: Array) -> Terms: ...

    def constant(self, y: Array, weights: Vector) -> Vector:
        """Good scores for a model that knows nothing of the rows."""
        return np.zeros(self.n_outputs)

    def base_curvature(self, y: Array, weights: Vector) -> float:
        """The curvature at those scores."""
        return float(self(self.constant(y, weights)[:, None], y[:1]).curvature.mean())


class Squared(Loss):
    """(score - y)² / 2."""

    is_quadratic = True

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        error = scores - y
        return Terms(error[0] ** 2 / 2, error, np.ones_like(error))

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array([weights @ y / weights.sum()])


class Logistic(Loss):
    """log(1 + exp(-y score)), for y = ±1."""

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
    """-log softmax(scores)[y], for y = 0, 1, 2, ..."""

    is_coupled = True

    def __init__(self, n_classes: int) -> None:
        self.n_outputs = n_classes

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

    def __call__(self, scores: Matrix, y: Array) -> Terms:
        mean = np.exp(scores)
        excess = scores - np.log(y + (y == 0))
        return Terms(np.where(y > 0, y * (np.expm1(excess) - excess), mean)[0], mean - y, mean)

    def constant(self, y: Array, weights: Vector) -> Vector:
        return np.array([np.log(weights @ y / weights.sum())])


class SquaredHinge(Loss):
    """max(0, 1 - y score)², for y = ±1."""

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
