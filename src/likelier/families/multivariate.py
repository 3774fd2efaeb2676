"""Jointly normal columns."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln
from sklearn.exceptions import ConvergenceWarning

from likelier.core.exceptions import warn
from likelier.core.types import Array, Matrix, Vector
from likelier.families.base import (
    NO_VALUES,
    Family,
    Fit,
    Parts,
    Problem,
    Spread,
    first_problem,
    take,
)
from likelier.families.column_moments import moments_with_blanks
from likelier.families.covariances import Shape, divided
from likelier.families.gaussians import (
    Gaussians,
    Singular,
    Spreads,
    diagonals,
    expect,
    log_determinants,
    log_joint,
    share,
    whitening,
)
from likelier.families.normal import NormalFamily
from likelier.families.wishart import Beliefs

_FULL = Shape("full")
_MAX_STEPS = 5000
_TOLERANCE = 1e-11
_SINGULAR = (
    "is constant or a combination of the earlier ones, or there are too few rows, so the "
    "covariance is singular and there is no density. Drop it, or give a prior"
)


class MultivariateNormalFamily(Family):
    """The prior is the arrays of `Beliefs`.

    Rows with blanks have no summary of fixed size. The statistics are therefore the `Spreads` of
    the complete rows, then the other rows themselves and their weights, for EM to complete.
    """

    parameters = ("mean", "var")
    interval_method = NormalFamily.interval_method

    def count_parameters(self, width: int) -> int:
        return width * (width + 3) // 2

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        is_blank: Any = np.isnan(X).any(axis=1) if np.isnan(X.sum()) else np.zeros(len(X), bool)
        kept = is_blank & weights.any(axis=0)
        kept[kept] = ~np.isnan(X[kept]).all(axis=1)  # an empty row says nothing
        rows = np.broadcast_to(X[kept], (len(weights), *X[kept].shape))
        complete, shares = np.nan_to_num(X) if is_blank.any() else X, weights * ~is_blank
        return (
            *share(complete, shares, complete[shares.argmax(axis=1)], True),
            rows,
            weights[:, kept],
        )

    def merge(self, a: Parts, b: Parts) -> Parts:
        rows = np.concatenate([a[3][0], b[3][0]])
        rows = np.broadcast_to(rows, (len(a[0]), *rows.shape))
        return *Spreads(*a[:3]).merge(Spreads(*b[:3])), rows, np.hstack([a[4], b[4]])

    def most_likely(self, statistics: Parts) -> Parts:
        def maximise(spreads: Spreads) -> Parts:
            return spreads.means, divided(spreads.scatters, spreads.totals)

        return maximise(_completed(statistics, maximise))

    def update(self, statistics: Parts) -> Parts:
        """With blanks, this is the variational posterior."""

        def expected(spreads: Spreads) -> Parts:
            beliefs = self._after(spreads)
            return beliefs.means, divided(beliefs.scales, beliefs.dfs)

        return tuple(self._after(_completed(statistics, expected)))

    def solve(self, statistics: Parts) -> Fit:
        fit = super().solve(statistics)
        if self.estimate != "map" or not statistics[4].size:
            return fit
        spreads = _completed(statistics, lambda spreads: self.mode(self._after(spreads)))
        return fit._replace(point=self.mode(self._after(spreads)))

    def mode(self, posterior: Parts) -> Parts:
        means, _, dfs, scales = posterior
        return means, divided(scales, dfs + means.shape[1] + 2)

    def mean(self, posterior: Parts) -> Parts:
        means, _, dfs, scales = posterior
        return means, scales / np.maximum(dfs - means.shape[1] - 1, 0)[:, None, None]

    def problem(self, fit: Fit) -> Problem | None:
        if self.estimate != "ml":
            return None
        try:
            whitening(fit.point[1])
        except Singular as error:
            is_empty = _counts(fit.statistics) == 0
            return first_problem(is_empty, NO_VALUES) or Problem(error.column, _SINGULAR, True)
        return None

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        if self.estimate != "bayes":
            return log_joint(X, Gaussians.of(*fit.point))
        dfs, means, shapes = self._student(fit)
        gaussians, is_blank = Gaussians.of(means, shapes), np.isnan(X)
        # The normal's peak, over the columns that a row has, gives its determinant and distance.
        peaks = gaussians.offsets[:, None]
        if is_blank.any():
            peaks = log_joint(np.where(is_blank, np.nan, 0), gaussians._replace(means=0 * means))
        dfs, sizes = dfs[:, None], X.shape[1] - is_blank.sum(axis=1)
        distances = 2 * (peaks - log_joint(X, gaussians))
        scale = gammaln((dfs + sizes) / 2) - gammaln(dfs / 2) - sizes / 2 * np.log(dfs / 2)
        return peaks + scale - (dfs + sizes) / 2 * np.log1p(distances / dfs)

    def log_evidence(self, fit: Fit) -> Vector:
        """The variational lower bound, which without blanks is the evidence itself."""

        def bound(fit: Fit) -> float:
            gaussians, divergence = Beliefs(*fit.posterior).expected(Beliefs(*self.prior))
            (total,), (mean,), (scatter,), (rows,), (weights,) = fit.statistics
            (offset,), (centre,), (root,) = gaussians
            misfit = (
                np.trace(root @ scatter @ root.T) + total * np.square(root @ (mean - centre)).sum()
            )
            others = weights @ log_joint(rows, gaussians)[0] if len(rows) else 0
            return total * offset - misfit / 2 + others - divergence

        return np.array([bound(take(fit, k)) for k in range(len(fit.point[0]))])

    def log_prior(self, fit: Fit) -> float:
        (centre, count, df, scale), (means, covariances) = self.prior, fit.point
        roots, shifts = whitening(covariances), (means - centre)[:, :, None]
        misfit = diagonals(roots @ scale @ roots.mT).sum() + count * np.square(roots @ shifts).sum()
        return float(((df + means.shape[1] + 2) * log_determinants(roots).sum() - misfit / 2)[0])

    def draw(self, fit: Fit, count: int, random: np.random.RandomState) -> Matrix:
        (df,), (mean,), (shape,) = self._student(fit)
        noise = random.standard_normal((count, len(mean))) @ np.linalg.cholesky(shape).T
        return mean + noise / (np.sqrt(random.chisquare(df, (count, 1)) / df) if df < np.inf else 1)

    def entropy(self, fit: Fit) -> float:
        (df,), (mean,), shapes = self._student(fit)
        standard = stats.multivariate_t(np.zeros(len(mean)), df=df)
        return float(standard.entropy() - log_determinants(whitening(shapes))[0])

    def divergence(self, p: Parts, q: Parts) -> float:
        (root,), shift = whitening(q[1]), (p[0] - q[0])[0]
        factor = root @ np.linalg.cholesky(p[1][0])
        spread = np.square(factor).sum() - len(shift) - 2 * np.log(factor.diagonal()).sum()
        return float(spread + np.square(root @ shift).sum()) / 2

    # A column's mean and variance have the theory of one normal column, from its own count.

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        (mean, covariance), n = fit.point, _counts(fit.statistics)
        return NormalFamily().intervals(Fit((n, mean, n * diagonals(covariance)), (), ()), tail)

    def marginals(self, fit: Fit) -> list[Any]:
        (mean, count, df, scale), n = fit.posterior, _counts(fit.statistics)
        blanks = count - self.prior[1] - n
        shape = (df - mean.shape[1] + 1) / 2
        scales = diagonals(scale) / 2 * (1 - blanks / 2 / shape)
        return NormalFamily().marginals(
            Fit((), (), (mean, count - blanks, shape - blanks / 2, scales))
        )

    def _after(self, spreads: Spreads) -> Beliefs:
        return Beliefs(*self.prior).update(spreads, _FULL)

    def _student(self, fit: Fit) -> tuple[Vector, Matrix, Array]:
        """The density's degrees of freedom, means and shape matrices, as a multivariate t."""
        if self.estimate != "bayes":
            return np.full(len(fit.point[0]), np.inf), fit.point[0], fit.point[1]
        means, counts, dfs, scales = fit.posterior
        dfs = dfs - means.shape[1] + 1
        return dfs, means, divided(scales, dfs * counts / (counts + 1))


def _counts(statistics: Parts) -> Matrix:
    """The weight of each column's values, by component."""
    return statistics[0][:, None] + statistics[4] @ ~np.isnan(statistics[3][0])


def _completed(statistics: Parts, maximise: Callable[[Spreads], Parts]) -> Spreads:
    """The moments of all rows, by EM. `maximise` gives the means and covariances to fill from."""
    if not statistics[4].size:
        return Spreads(*statistics[:3])
    found = [_complete_one(take(statistics, k), maximise) for k in range(len(statistics[0]))]
    return Spreads(*map(np.concatenate, zip(*found, strict=True)))


def _complete_one(statistics: Parts, maximise: Callable[[Spreads], Parts]) -> Spreads:
    complete, (rows,), (weights,) = Spreads(*statistics[:3]), *statistics[3:]
    rows = np.ascontiguousarray(rows)
    counts, means, scatters = moments_with_blanks(rows, weights)
    means = np.where(counts > 0, means, complete.means[0])
    total = weights.sum(keepdims=True)
    spreads = complete.merge(Spreads(total, means[None], np.diag(scatters)[None]))
    with suppress(Singular):  # the likelihood has no maximum, which `problem` reports
        for _ in range(_MAX_STEPS):
            gaussians = Gaussians.of(*maximise(spreads))
            before, spreads = spreads, complete.merge(expect(rows, weights, gaussians, True)[1])
            # The change, in the current spread's own units. A far origin leaves rounding in it.
            (root,), (scatter,) = gaussians.roots, spreads.scatters - before.scatters
            shift = np.abs(root @ (spreads.means - before.means)[0]).max()
            rounding = 2.0**-50 * (np.abs(root) @ np.abs(spreads.means[0])).max()
            change = np.abs(root @ scatter @ root.T).max() / spreads.totals[0]
            if max(shift, change) < _TOLERANCE + rounding + 2.0**-46 * _condition(root, spreads):
                return spreads
        warn("EM over the blanks has not converged: too few rows are complete.", ConvergenceWarning)
    return spreads


def _condition(root: Matrix, spreads: Spreads) -> float:
    variances = diagonals(spreads.scatters)[0] / spreads.totals[0]
    return float((root.diagonal() ** 2 * variances).max())
