"""What fitting either Gaussian mixture starts from, and how it gets past a crawl."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import xlogy

from likelier.core.types import Array, Matrix, Vector
from likelier.density import starts
from likelier.density.em import Steps
from likelier.families import gaussians
from likelier.families.column_moments import moments_with_blanks
from likelier.families.covariances import Shape, divided, local_variances, raise_to_floor
from likelier.families.gaussians import Spreads, diagonals, times

_FLOOR = 1e-6  # of a column's local variance


class GaussianSteps(Steps):
    """The rows, with each column's mean and variance, and the floor under the covariances."""

    def __init__(self, mixture: Any, X: Matrix, weights: Vector) -> None:
        self.X, self.weights, self.shape = X, weights, Shape(mixture.covariance_type)
        self.k, self._method = mixture.n_components, mixture.init_params
        self.has_blanks = bool(np.isnan(X.sum()))
        counts, self.means, scatters = moments_with_blanks(X, weights)
        if not counts.all():
            raise ValueError(f"{mixture._coded_name(int(counts.argmin()))} has only blanks.")
        self.total, self.variances = float(weights.sum()), scatters / counts
        self._trail: list[Spreads] = []
        if self.has_blanks:  # a step gains less, and less of what is left, the more is missing
            self.strictness, self.plain_steps = float(counts.min() / self.total) ** 3, 4
        is_auto = isinstance(mixture.reg_covar, str)
        self.floor = _FLOOR * local_variances(X, weights, self.variances) if is_auto else None
        self.ridge = 0.0 if is_auto else float(mixture.reg_covar)

    def first_spreads(self, random: np.random.RandomState, means: Matrix | None = None) -> Spreads:
        """Except for spheres, whose fit depends on the units anyway, columns are standardised."""
        is_scaled = (self.variances > 0) & (self.shape.kind != "spherical")
        units = np.where(is_scaled, np.sqrt(self.variances), 1.0)
        centres = None if means is None else (means - self.means) / units

        def place(rows: Matrix, _: Vector) -> Matrix:
            return (self.filled(rows) - self.means) / units

        def spreads(rows: Matrix, shares: Matrix) -> Spreads:
            X = self.filled(rows)
            found = gaussians.share(X, shares, X[shares.argmax(axis=1)], self.shape.is_full)
            if self.has_blanks:  # a blank is as uncertain as its column
                diagonals(found.scatters)[:] += shares @ np.isnan(rows) * self.variances
            return found

        def start(method: str) -> Spreads:
            parts = starts.first_shares(
                method, self.X, self.weights, self.k, place, random, centres
            )
            return reduce(Spreads.merge, (spreads(*part) for part in parts))

        self._trail = []
        if self._method != "kmeans" or means is not None or self.k == 1 or not is_scaled.any():
            return start(self._method)
        first, second = start("kmeans"), start("sharpened")
        return second if self._fit_of(second) > self._fit_of(first) + 1e-9 * self.total else first

    def _fit_of(self, spreads: Spreads) -> float:
        """The log likelihood of a hard division of the rows, up to a constant."""
        totals, covariances = spreads.totals, self.covariances(spreads)
        diagonals(covariances)[:] += np.where(self.variances > 0, self.variances, 1) * _FLOOR
        volumes = gaussians.log_determinants(gaussians.whitening(covariances))
        return float((totals * volumes + xlogy(totals, totals)).sum())

    def leaps(
        self, state: Any, statistics: Spreads, n_iter: int, is_due: bool
    ) -> Iterator[Spreads]:
        """Blanks make EM creep, so extrapolate its last three steps (Varadhan and Roland, 2008)."""
        self._trail = [*self._trail[-2:], statistics] if self.has_blanks else []
        if len(self._trail) < 3:
            return
        a, b, c = trail = self._trail
        units = np.where(self.variances > 0, np.sqrt(self.variances), 1.0)
        areas = gaussians.squares(units[None], self.shape.is_full) * self.total
        x, y, z = (np.append((s.means - a.means) / units, s.scatters / areas) for s in trail)
        length = np.linalg.norm(y - x) / max(float(np.linalg.norm(z - 2 * y + x)), 1e-14)
        for step in (each for each in (length, length / 4, length / 16) if each > 1.5):
            parts = zip(a, b, c, strict=True)
            leap = Spreads._make(
                p + step * (2 * (q - p) + step * (r - 2 * q + p)) for p, q, r in parts
            )
            has_weights = np.array_equal(np.sign(leap.totals), np.sign(c.totals))
            if has_weights and gaussians.is_definite(self.floored(self.covariances(leap))):
                self._trail = []  # for good, if the leap is taken
                yield leap
                self._trail = trail

    def covariances(self, spreads: Spreads) -> Array:
        return divided(self.shape.pool(spreads.scatters), self.shape.pool_totals(spreads.totals))

    def filled(self, X: Matrix) -> Matrix:
        return np.where(np.isnan(X), self.means, X) if self.has_blanks else X

    def floored(self, covariances: Array) -> Array:
        return covariances if self.floor is None else raise_to_floor(covariances, self.floor)


def with_ridge(spreads: Spreads, ridge: float) -> Spreads:
    """Spreads whose covariances have `ridge` added to their diagonals."""
    if not ridge:
        return spreads
    scatters = spreads.scatters.copy()
    diagonals(scatters)[:] += times(spreads.totals, np.full(spreads.means.shape, ridge))
    return spreads._replace(scatters=scatters)
