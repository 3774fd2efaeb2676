"""Counts and waiting times. Each has a rate, whose conjugate prior is a gamma distribution."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.special import entr, gammaincinv, gammaln, kl_div, ndtri, xlogy

from likelier.core.types import Array, Matrix, Vector
from likelier.families.base import (
    Family,
    Fit,
    Parts,
    Problem,
    Spread,
    count_observed,
    first_problem,
    log,
    observed,
    sum_observed,
    weigh_logs,
)

_TABULATED = 4096


class _RateFamily(Family):
    """The likelihood is `rate ** events * exp(-rate * exposure)`; the prior is (shape, rate).

    The statistics are the weight, the sum of the values, and the likelihood's constant logarithm.
    """

    parameters = ("rate",)

    def events_and_exposure(self, statistics: Parts) -> Parts:
        raise NotImplementedError

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        values, mask = observed(X)
        sums = weights @ values
        constant = weights @ self.log_constant(values) if self.prior else np.zeros_like(sums)
        return count_observed(weights, mask, X.shape[1]), sums, constant

    def log_constant(self, values: Matrix) -> Matrix:
        return np.zeros_like(values)

    def most_likely(self, statistics: Parts) -> Parts:
        return self.mean(self.events_and_exposure(statistics))

    def update(self, statistics: Parts) -> Parts:
        return self.merge(self.prior, self.events_and_exposure(statistics))

    def mean(self, posterior: Parts) -> Parts:
        return (posterior[0] / posterior[1],)

    def mode(self, posterior: Parts) -> Parts:
        return (np.maximum(posterior[0] - 1, 0) / posterior[1],)

    def log_evidence(self, fit: Fit) -> Vector:
        after, before = (gammaln(a) - a * np.log(b) for a, b in (fit.posterior, self.prior))
        return (after - before + fit.statistics[2]).sum(axis=1)

    def log_prior(self, fit: Fit) -> float:
        return float((xlogy(self.prior[0] - 1, fit.point[0]) - self.prior[1] * fit.point[0]).sum())

    def marginals(self, fit: Fit) -> list[Any]:
        return [stats.gamma(fit.posterior[0], scale=1 / fit.posterior[1])]


class PoissonFamily(_RateFamily):
    support = "a whole number, 0 or more"
    interval_method = "score intervals"
    is_discrete = True

    def allows(self, X: Matrix) -> Array:
        return (X >= 0) & (np.rint(X) == X)

    def events_and_exposure(self, statistics: Parts) -> Parts:
        return statistics[1], statistics[0]

    def log_constant(self, values: Matrix) -> Matrix:
        if values.size > _TABULATED > values.max():
            return -gammaln(np.arange(1, values.max() + 2)).take(values.astype(np.intp))
        return -gammaln(values + 1)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        if self.estimate == "bayes":
            return super().log_density(X, fit)
        (values, mask), (rate,) = observed(X), fit.point
        constant = self.log_constant(values).sum(axis=1)
        return weigh_logs(log(rate), values) - sum_observed(rate, mask) + constant

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        if self.estimate == "bayes":
            return stats.nbinom, (fit.posterior[0], fit.posterior[1] / (fit.posterior[1] + 1))
        return stats.poisson, fit.point

    def entropy(self, fit: Fit) -> float | None:
        """A sum over the counts that have any probability; SciPy's own stops too soon."""
        distribution, arguments = self.distribution(fit)
        found = 0.0
        for column in zip(*(argument.ravel() for argument in arguments), strict=True):
            first, last = distribution.ppf([1e-15, 1 - 1e-15], *column)
            if not last - first < 1e7:
                return None
            found += entr(distribution.pmf(np.arange(first, last + 2), *column)).sum()
        return float(found)

    def divergence(self, p: Parts, q: Parts) -> float:
        return float(kl_div(p[0], q[0]).sum())

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        (events, n), z = self.events_and_exposure(fit.statistics), -ndtri(tail)
        lower, upper = ((np.sqrt(events + z**2 / 4) + end * z / 2) ** 2 / n for end in (-1, 1))
        return [(np.sqrt(events) / n, lower, upper)]


class ExponentialFamily(_RateFamily):
    support = "0 or more"
    limits = (0, np.inf)
    interval_method = "exact intervals"

    def allows(self, X: Matrix) -> Array:
        return X >= 0

    def events_and_exposure(self, statistics: Parts) -> Parts:
        return statistics[:2]

    def problem(self, fit: Fit) -> Problem | None:
        return (
            super().problem(fit)
            or first_problem(np.isinf(fit.point[0]), "has only zeros, so its rate is infinite")
            or first_problem(fit.point[0] == 0, "has its posterior's mode at a rate of 0", True)
        )

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        if self.estimate == "bayes":
            return super().log_density(X, fit)
        (values, mask), (rate,) = observed(X), fit.point
        return sum_observed(np.log(rate), mask) - rate @ values.T

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        if self.estimate == "bayes":
            return stats.lomax, (fit.posterior[0], 0, fit.posterior[1])
        return stats.expon, (0, 1 / fit.point[0])

    def divergence(self, p: Parts, q: Parts) -> float:
        return float(kl_div(1, q[0] / p[0]).sum())

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        n, exposure, _ = fit.statistics
        lower, upper = (gammaincinv(n, share) / exposure for share in (tail, 1 - tail))
        return [(np.sqrt(n) / exposure, lower, upper)]
