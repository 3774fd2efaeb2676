"""Normal-inverse-Wishart beliefs about the means and covariances of several Gaussians."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from likelier.core.types import Array, Matrix, Vector
from likelier.families.covariances import Shape, divided
from likelier.families.gaussians import (
    Gaussians,
    Spreads,
    diagonals,
    log_determinants,
    whitening,
)


class Beliefs(NamedTuple):
    """`dfs` and `scales` have the axes of a `Shape`. A prior has one component, for all.

    A diagonal covariance has a belief of one dimension for each column. A spherical one has a
    single such belief, to which every column contributes.
    """

    means: Matrix
    counts: Vector
    dfs: Vector
    scales: Array

    def update(self, spreads: Spreads, shape: Shape) -> Self:
        before = Spreads(self.counts, self.means, np.zeros_like(spreads.scatters))
        counts, means, scatters = before.merge(spreads)
        dfs = self.dfs + shape.pool_totals(spreads.totals)
        return type(self)(means, counts, dfs, self.scales + shape.pool(scatters))

    def expected(self, prior: Self, log_weights: Vector | float = 0.0) -> tuple[Gaussians, float]:
        """The log densities' expectations, and the divergence of these beliefs from the prior."""
        d, is_full = self.means.shape[1], self.scales.ndim == 3
        roots, prior_roots = whitening(divided(self.scales, self.dfs)), whitening(prior.scales)
        # Each belief is about a block of `size` columns, and has `repeats` times the freedom.
        size, blocks = (d, 1) if is_full else (1, roots.shape[1])
        repeats = d // (size * blocks)
        halves, prior_halves = (
            (repeats * dfs[:, None] - np.arange(size)) / 2 for dfs in (self.dfs, prior.dfs)
        )
        digammas = blocks * digamma(halves).sum(axis=1)
        # How far the mean of log |precision| lies under the logarithm of the mean's determinant.
        bias = repeats * digammas - d * np.log(repeats * self.dfs / 2)
        gaussians = Gaussians.from_roots(
            self.means, roots, log_weights + (bias - d / self.counts) / 2
        )

        shifts = self.means - prior.means
        whitened = (roots @ shifts[:, :, None])[:, :, 0] if is_full else roots * shifts
        ratios = prior.counts / self.counts
        of_means = d * (ratios - 1 - np.log(ratios)) + prior.counts * np.square(whitened).sum(
            axis=1
        )
        traces = diagonals(roots @ prior.scales @ roots.mT if is_full else roots**2 * prior.scales)
        volumes = 2 * (log_determinants(prior_roots) - log_determinants(roots))
        of_scales = (
            repeats * (prior.dfs * volumes + traces.sum(axis=1) + (self.dfs - prior.dfs) * digammas)
            + d * (prior.dfs * np.log(self.dfs) - self.dfs)
            + 2 * blocks * (gammaln(prior_halves) - gammaln(halves)).sum(axis=1)
        )
        return gaussians, float(of_means.sum() + of_scales.sum()) / 2
