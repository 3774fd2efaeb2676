"""Independent normal columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, kl_div

from likelier.core.moments import Moments
from likelier.core.types import Matrix, Vector
from likelier.families.base import (
    Family,
    Fit,
    Parts,
    Problem,
    Spread,
    first_problem,
    observed,
    sum_observed,
)
from likelier.families.column_moments import by_component
from likelier.families.gaussians import Gaussians, log_joint

CONSTANT = "is constant, so its variance is 0 and it has no density. Drop it, or give a prior"


class MomentFamily(Family):
    """A family whose statistics are each column's weight, mean and scatter."""

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        return tuple(by_component(X, weights))

    def merge(self, a: Parts, b: Parts) -> Parts:
        return tuple(Moments(*a).merge(Moments(*b)))


class NormalFamily(MomentFamily):
    """The prior is normal-inverse-gamma: (mean, count, shape, scale)."""

    parameters = ("mean", "var")
    interval_method = "exact t and chi-squared intervals"

    def most_likely(self, statistics: Parts) -> Parts:
        n, mean, scatter = statistics
        return np.where(n > 0, mean, np.nan), scatter / n

    def update(self, statistics: Parts) -> Parts:
        mean, count, shape, scale = self.prior
        count, mean, scatter = Moments(count, mean, 2 * scale).merge(Moments(*statistics))
        return mean, count, shape + statistics[0] / 2, scatter / 2

    def mode(self, posterior: Parts) -> Parts:
        """Of the joint posterior of the mean and the variance."""
        return posterior[0], posterior[3] / (posterior[2] + 1.5)

    def mean(self, posterior: Parts) -> Parts:
        return posterior[0], posterior[3] / np.maximum(posterior[2] - 1, 0)

    def problem(self, fit: Fit) -> Problem | None:
        return super().problem(fit) or first_problem(fit.point[1] == 0, CONSTANT, True)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        distribution, arguments = self.distribution(fit)
        if distribution is stats.norm:
            return log_joint(X, Gaussians.of(arguments[0], arguments[1] ** 2))
        # Student's t, written out because SciPy's takes ten times as long.
        (df, centres, scales), mask = arguments, observed(X)[1]
        widths, out = scales * np.sqrt(df), np.empty((len(df), len(X)))
        for k, line in enumerate(out):
            z = X - centres[k]
            z /= widths[k]
            np.log1p(np.square(z, out=z), out=z)
            np.matmul(z if mask is None else np.nan_to_num(z, copy=False), -(df[k] + 1) / 2, line)
        return out - sum_observed(np.log(widths) + betaln(0.5, df / 2), mask)

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        if self.estimate != "bayes":
            return stats.norm, (fit.point[0], np.sqrt(fit.point[1]))
        mean, count, shape, scale = fit.posterior
        return stats.t, (2 * shape, mean, np.sqrt(scale / shape * (1 + 1 / count)))

    def log_evidence(self, fit: Fit) -> Vector:
        after, before = (
            gammaln(shape) - shape * np.log(scale) - np.log(count) / 2
            for _, count, shape, scale in (fit.posterior, self.prior)
        )
        return (after - before - fit.statistics[0] / 2 * np.log(2 * np.pi)).sum(axis=1)

    def log_prior(self, fit: Fit) -> float:
        (centre, count, shape, scale), (mean, var) = self.prior, fit.point
        misfit = scale + count * (mean - centre) ** 2 / 2
        return -float(((shape + 1.5) * np.log(var) + misfit / var).sum())

    def divergence(self, p: Parts, q: Parts) -> float:
        return float((kl_div(1, p[1] / q[1]) + (p[0] - q[0]) ** 2 / q[1]).sum() / 2)

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        n, mean, scatter = fit.statistics
        error = np.sqrt(scatter / (n - 1) / n)
        reach = stats.t.isf(tail, n - 1) * error
        lower, upper = (scatter / stats.chi2.isf(share, n - 1) for share in (tail, 1 - tail))
        return [
            (error, mean - reach, mean + reach),
            (scatter / n * np.sqrt(2 / (n - 1)), lower, upper),
        ]

    def marginals(self, fit: Fit) -> list[Any]:
        mean, count, shape, scale = fit.posterior
        spread = np.sqrt(scale / shape / count)
        return [stats.t(2 * shape, mean, spread), stats.invgamma(shape, scale=scale)]


@dataclass(frozen=True)
class KnownVarianceFamily(NormalFamily):
    """Only the mean is estimated. Its prior is normal: (mean, standard deviation)."""

    var: Any = 1.0

    interval_method = "exact intervals"

    def count_parameters(self, width: int) -> int:
        return width

    def most_likely(self, statistics: Parts) -> Parts:
        return self.mean(super().most_likely(statistics))

    def update(self, statistics: Parts) -> Parts:
        before = Moments(self.var / self.prior[1] ** 2, self.prior[0], np.zeros(1))
        count, mean, _ = before.merge(Moments(*statistics))
        return mean, np.sqrt(self.var / count)

    def mean(self, posterior: Parts) -> Parts:
        return posterior[0], np.full_like(posterior[0], self.var)

    def mode(self, posterior: Parts) -> Parts:
        return self.mean(posterior)

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        doubt = fit.posterior[1] ** 2 if self.estimate == "bayes" else 0
        return stats.norm, (fit.point[0], np.sqrt(fit.point[1] + doubt))

    def log_evidence(self, fit: Fit) -> Vector:
        (n, mean, scatter), (centre, spread) = fit.statistics, self.prior
        misfit = scatter / self.var + n * (mean - centre) ** 2 / (self.var + n * spread**2)
        volume = n * np.log(2 * np.pi * self.var) + np.log1p(n * spread**2 / self.var)
        return -(misfit + volume).sum(axis=1) / 2

    def log_prior(self, fit: Fit) -> float:
        return -float(np.square((fit.point[0] - self.prior[0]) / self.prior[1]).sum() / 2)

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        mean, error = fit.point[0], np.sqrt(self.var / fit.statistics[0])
        return [(error, *stats.norm.interval(1 - 2 * tail, mean, error))]

    def marginals(self, fit: Fit) -> list[Any]:
        return [stats.norm(*fit.posterior)]
