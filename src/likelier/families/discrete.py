"""Columns with a few levels each, under Dirichlet priors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import entr, gammaln, ndtri, rel_entr, xlogy

from likelier.core.jit import jit, read_only
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.families.base import (
    NO_VALUES,
    Family,
    Fit,
    Parts,
    Problem,
    Spread,
    first_problem,
    log,
    observed,
    weigh_logs,
)


@dataclass(frozen=True)
class CategoricalFamily(Family):
    """Cells are codes of levels; a negative one has probability 0.

    Counts, probabilities and the prior list the levels of all columns, one column after another.
    """

    sizes: tuple[int, ...] = ()

    parameters = ("p",)
    interval_method = "Wilson's score intervals"
    is_discrete = True

    @cached_property
    def starts(self) -> Index:
        return np.cumsum([0, *self.sizes])

    def by_column(self, values: Matrix) -> Matrix:
        return np.add.reduceat(values, self.starts[:-1], axis=-1)

    def totals(self, values: Matrix) -> Matrix:
        """For each level, the sum over its column."""
        return np.repeat(self.by_column(values), self.sizes, axis=-1)

    def count_parameters(self, width: int) -> int:
        return sum(self.sizes) - width

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        counts = np.zeros((self.starts[-1], len(weights)))
        _count(read_only(X), self.starts, np.ascontiguousarray(weights.T), counts)
        return (counts.T,)

    def most_likely(self, statistics: Parts) -> Parts:
        return self.mean(statistics)

    def update(self, statistics: Parts) -> Parts:
        return (self.prior[0] + statistics[0],)

    def mean(self, posterior: Parts) -> Parts:
        return (posterior[0] / self.totals(posterior[0]),)

    def mode(self, posterior: Parts) -> Parts:
        """A level whose parameter is under 1 has its greatest density at probability 0."""
        (alpha,) = posterior
        excess, is_left = np.maximum(alpha - 1, 0), (alpha >= 1) | (self.totals(alpha) == alpha)
        is_alone = self.totals(1.0 * is_left) == 1
        return self.mean((np.where(is_alone, is_left, excess),))

    def problem(self, fit: Fit) -> Problem | None:
        reason = "has a posterior with no unique mode. Use estimate='bayes'"
        is_bad = np.isnan(self.by_column(fit.point[0]))
        return first_problem(is_bad, NO_VALUES if self.estimate == "ml" else reason)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        out = np.zeros((len(X), len(fit.point[0])))
        _look_up(read_only(X), self.starts, np.ascontiguousarray(log(fit.point[0]).T), out)
        return out.T

    def log_evidence(self, fit: Fit) -> Vector:
        def log_beta(alpha: Array) -> Array:
            return gammaln(alpha).sum(axis=-1) - gammaln(self.by_column(alpha)).sum(axis=-1)

        return log_beta(fit.posterior[0]) - log_beta(self.prior[0])

    def log_prior(self, fit: Fit) -> float:
        return float(xlogy(self.prior[0] - 1, fit.point[0]).sum())

    def draw(self, fit: Fit, count: int, random: np.random.RandomState) -> Matrix:
        columns = np.split(fit.point[0][0], self.starts[1:-1])
        return np.column_stack([random.choice(len(p), count, p=p) for p in columns]).astype(float)

    def entropy(self, fit: Fit) -> float:
        return float(entr(fit.point[0]).sum())

    def divergence(self, p: Parts, q: Parts) -> float:
        return float(rel_entr(p[0], q[0]).sum())

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        (p,), n, z = fit.point, self.totals(fit.statistics[0]), -ndtri(tail)
        variance, pull = p * (1 - p) / n, z**2 / n
        centre, reach = p + pull / 2, z * np.sqrt(variance + pull / (4 * n))
        lower, upper = (((centre + sign * reach) / (1 + pull)).clip(0, 1) for sign in (-1, 1))
        return [(np.sqrt(variance), lower, upper)]

    def marginals(self, fit: Fit) -> list[Any]:
        (alpha,) = fit.posterior
        return [stats.beta(alpha, np.maximum(self.totals(alpha) - alpha, 1e-300))]


class BernoulliFamily(CategoricalFamily):
    """The levels 0 and 1, which matrix products can count."""

    support = "0 or 1"

    def allows(self, X: Matrix) -> Array:
        return (X == 0) | (X == 1)

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        counts = [weights @ cells for cells in _zeros_and_ones(X)]
        return (np.stack(counts, axis=-1).reshape(len(weights), -1),)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        (zeros, ones), logs = _zeros_and_ones(X), log(fit.point[0])
        return weigh_logs(logs[:, ::2].copy(), zeros) + weigh_logs(logs[:, 1::2].copy(), ones)


def _zeros_and_ones(X: Matrix) -> tuple[Matrix, Matrix]:
    ones, mask = observed(X)
    return (1 if mask is None else mask) - ones, ones


@jit
def _count(X: Vector, starts: Index, weights: Matrix, counts: Matrix) -> None:
    width = len(starts) - 1
    for i in range(len(weights)):
        for j in range(width):
            code = X[np.uintp(i * width + j)]
            if code >= 0:
                level = np.uintp(starts[j] + int(code))
                for k in range(weights.shape[1]):
                    counts[level, k] += weights[i, k]


@jit
def _look_up(X: Vector, starts: Index, logs: Matrix, out: Matrix) -> None:
    width = len(starts) - 1
    for i in range(len(out)):
        for j in range(width):
            code = X[np.uintp(i * width + j)]
            if code >= 0:
                level = np.uintp(starts[j] + int(code))
                for k in range(out.shape[1]):
                    out[i, k] += logs[level, k]
            elif code < 0:
                for k in range(out.shape[1]):
                    out[i, k] = -np.inf
