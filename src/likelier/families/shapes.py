"""The gamma and beta families. They have no usable conjugate prior, and are solved by Newton."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln, digamma, gammaln, ndtri, polygamma

from likelier.core.types import Array, Matrix
from likelier.families.base import (
    Fit,
    Parts,
    Problem,
    Spread,
    first_problem,
    observed,
    sum_observed,
)
from likelier.families.normal import MomentFamily

_STEPS = 100
# Beyond this shape the logarithms' means have lost more digits than the moments' estimate is off.
_NEARLY_NORMAL = 1e9


class _ShapeFamily(MomentFamily):
    """The statistics are the moments of the values, then of each of their `logarithms`."""

    interval_method = "Wald intervals on the log scale"

    def logarithms(self, X: Matrix) -> list[Matrix]:
        raise NotImplementedError

    def log_variances(self, point: Parts) -> Parts:
        """The variances of the parameters' logarithms, as estimated from one row."""
        raise NotImplementedError

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        parts = super().statistics(np.hstack([X, *self.logarithms(X)]), weights)
        return tuple(part.reshape(len(weights), -1, X.shape[1]) for part in parts)

    def draw(self, fit: Fit, count: int, random: np.random.RandomState) -> Matrix:
        """A draw that rounds to the edge of the support is kept inside it."""
        return super().draw(fit, count, random).clip(*np.nextafter(self.limits, self.limits[::-1]))

    def problem(self, fit: Fit) -> Problem | None:
        reason = "has fewer than two different values, so no shape is the most likely"
        return first_problem(~np.isfinite(fit.point[0]), reason)

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        errors = (np.sqrt(each / fit.statistics[0][:, 0]) for each in self.log_variances(fit.point))
        return [
            (
                value * error,
                value * np.exp(ndtri(tail) * error),
                value / np.exp(ndtri(tail) * error),
            )
            for value, error in zip(fit.point, errors, strict=True)
        ]


class GammaFamily(_ShapeFamily):
    parameters = ("shape", "rate")
    support = "above 0"
    limits = (0, np.inf)

    def allows(self, X: Matrix) -> Array:
        return X > 0

    def logarithms(self, X: Matrix) -> list[Matrix]:
        return [np.log(X)]

    def most_likely(self, statistics: Parts) -> Parts:
        n, (mean, mean_log), (scatter, _) = statistics[0][:, 0], *map(_by_kind, statistics[1:])
        by_moments, gap = mean**2 * n / scatter, np.log(mean) - mean_log
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(6):  # Newton's method on 1 / shape, after Minka (2002)
            excess = np.log(shape) - digamma(shape) - gap
            slope = shape - shape**2 * _trigamma(shape)
            shape = 1 / (1 / shape + excess / slope)
        shape = np.where(by_moments < _NEARLY_NORMAL, shape, by_moments)
        return shape, shape / mean

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        shape, rate = fit.point
        if shape.max() > _NEARLY_NORMAL / 1000:  # about the mean, the large terms cancel exactly
            lines = zip(shape, shape / rate, strict=True)
            return np.array([np.nansum(_peaked_gamma(X, *line), axis=1) for line in lines])
        values, mask = observed(X)
        constant = sum_observed(shape * np.log(rate) - gammaln(shape), mask)
        return (shape - 1) @ observed(np.log(X))[0].T - rate @ values.T + constant

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        return stats.gamma, (fit.point[0], 0, 1 / fit.point[1])

    def divergence(self, p: Parts, q: Parts) -> float:
        (a, b), (c, d) = p, q
        shapes = (a - c) * digamma(a) - gammaln(a) + gammaln(c)
        return float((shapes + c * np.log(b / d) + a * (d - b) / b).sum())

    def log_variances(self, point: Parts) -> Parts:
        shape = point[0]
        excess = np.where(shape < 1e6, shape * _trigamma(shape) - 1, 1 / (2 * shape))
        return 1 / (shape * excess), _trigamma(shape) / excess


class BetaFamily(_ShapeFamily):
    parameters = ("a", "b")
    support = "between 0 and 1, and neither of those"
    limits = (0, 1)

    def allows(self, X: Matrix) -> Array:
        return (X > 0) & (X < 1)

    def logarithms(self, X: Matrix) -> list[Matrix]:
        return [np.log(X), np.log1p(-X)]

    def most_likely(self, statistics: Parts) -> Parts:
        n, (mean, *logs), (scatter, *_) = statistics[0][:, 0], *map(_by_kind, statistics[1:])
        size = np.maximum(mean * (1 - mean) * n / scatter - 1, 1e-3)
        point = by_moments = np.array([mean * size, (1 - mean) * size])
        is_solved = point.min(axis=0) < _NEARLY_NORMAL
        for _ in range(_STEPS):
            a, b = point
            gradient = logs + np.array([_digamma_rise(a, b), _digamma_rise(b, a)])
            own, both, determinant = _beta_information(point)
            step = (own[::-1] * gradient + both * gradient[::-1]) / determinant / point
            point = point * (1 + step / np.maximum(1, -1.1 * step.min(axis=0)))  # stay positive
            if not (np.abs(step) > 1e-11)[:, is_solved].any():
                break
        return tuple(np.where(is_solved, point, by_moments))

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        (low, mask), (high, _) = map(observed, self.logarithms(X))
        a, b = fit.point
        return (a - 1) @ low.T + (b - 1) @ high.T - sum_observed(betaln(a, b), mask)

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        return stats.beta, fit.point

    def divergence(self, p: Parts, q: Parts) -> float:
        (a, b), (c, d) = p, q
        means = (c - a) * _digamma_rise(a, b) + (d - b) * _digamma_rise(b, a)
        return float((betaln(c, d) - betaln(a, b) + means).sum())

    def log_variances(self, point: Parts) -> Parts:
        own, _, determinant = _beta_information(np.array(point))
        return tuple(own[::-1] / determinant / np.square(point))


def _by_kind(values: Array) -> Array:
    return values.swapaxes(0, 1)


def _trigamma(x: Array) -> Array:
    return polygamma(1, x)


def _digamma_rise(x: Array, step: Array) -> Array:
    """digamma(x + step) - digamma(x), which for a small step is its slope at the middle."""
    return np.where(step < 1e-5 * x, step * _trigamma(x + step / 2), digamma(x + step) - digamma(x))


def _beta_information(point: Array) -> tuple[Array, Array, Array]:
    """The diagonal of one row's information, minus its other entry, and its determinant."""
    other, both = point[::-1], _trigamma(point.sum(axis=0))
    slope = -other * polygamma(2, point + other / 2)
    own = np.where(other < 1e-5 * point, slope, _trigamma(point) - both)
    return own, both, own[0] * own[1] - both**2


def _peaked_gamma(X: Matrix, shape: Array, mean: Array) -> Matrix:
    stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
    constant = np.where(shape > 1e4, stirling, shape * np.log(shape) - shape - gammaln(shape))
    gap = (X - mean) / mean
    return shape * (np.log1p(gap) - gap) - np.log(X) + constant
