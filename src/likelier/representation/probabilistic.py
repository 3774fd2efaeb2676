"""The Gaussian behind PCA (Tipping and Bishop, 1999): free along the axes, equal in the rest."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from likelier.core.inputs import as_dense
from likelier.core.origin import centred, typical_row
from likelier.core.placement.devices import OnDevice
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Matrix, Vector
from likelier.pairwise.distances import squared_norms
from likelier.representation.eigen import RESOLVED

LOG_2PI = math.log(2 * math.pi)
_CELLS = 2**16
_SHORT_ROW = 32


class Gaussian(NamedTuple):
    """The variance is `variances` along the rows of `axes`, and `noise` in other directions."""

    mean: Vector
    axes: Matrix
    variances: Vector
    noise: float

    def covariance(self) -> Matrix:
        return self._along(self.variances, self.noise)

    def precision(self) -> Matrix:
        """The pseudo-inverse of the covariance."""
        return self._along(reciprocal(self.variances), 1 / self.noise if self.noise else 0.0)

    def log_density(self, X: Data) -> Vector:
        """If there is no noise, the density within the axes' span, and -inf for rows outside."""
        is_live = self.variances > 0
        axes, variances = self.axes[is_live], self.variances[is_live]
        X = np.asarray(X) if isinstance(X, OnDevice) else X
        scores, n_others = project(X, self.mean, axes), X.shape[1] - len(axes)
        twice = scores**2 @ (1 / variances) + np.log(variances).sum() + len(axes) * LOG_2PI
        if not n_others:
            return -twice / 2
        misses = _squared_residuals(X, self.mean, axes, scores)
        if self.noise:
            return -(twice + misses / self.noise + n_others * (LOG_2PI + math.log(self.noise))) / 2
        rounding = 1e-18 * (squared_norms(scores) + variances.sum()) + 1e-30 * self.mean @ self.mean
        return np.where(misses > rounding, -np.inf, -twice / 2)

    def _along(self, values: Vector, elsewhere: float) -> Matrix:
        return (self.axes.T * (values - elsewhere)) @ self.axes + elsewhere * np.eye(
            self.mean.shape[0]
        )


def reciprocal(values: Vector) -> Vector:
    """1 / values, and 0 for 0."""
    return 1 / np.where(values > 0, values, np.inf)


def project(X: Data, mean: Vector, axes: Matrix) -> Matrix:
    """`(X - mean) @ axes.T`, without a copy of X."""
    n_rows, width = X.shape
    if sparse.issparse(X) and n_rows * width > _CELLS // 8:
        X, mean = _near(X, mean)
        return X @ axes.T - axes @ mean
    if isinstance(X, OnDevice):
        return (X - mean) @ axes.T
    X, out = as_dense(X), np.empty((n_rows, len(axes)))
    height = max(_CELLS // width, min(4 * len(axes), 1024), 8)
    height = n_rows if n_rows <= 2 * height else height
    # NumPy is slow along short rows, so those are subtracted end to end.
    is_flat = width < _SHORT_ROW and n_rows > _SHORT_ROW**2 and X.flags.c_contiguous
    means = np.tile(mean, (height, 1)) if is_flat else mean[None]

    @np.errstate(all="ignore")
    def run(part: slice) -> None:
        np.matmul(X[part] - means[: part.stop - part.start], axes.T, out=out[part])

    parallel_map(run, blocks(n_rows, height))
    return out


def _near(X: Data, mean: Vector) -> tuple[Data, Vector]:
    """Sparse rows and their mean, both moved so that no column is far from zero."""
    shift = np.where(typical_row(X) != 0, mean, 0.0)
    return centred(X, shift), mean - shift


def _squared_residuals(X: Data, mean: Vector, axes: Matrix, scores: Matrix) -> Vector:
    out, doubtful = np.empty(X.shape[0]), np.arange(X.shape[0])
    if sparse.issparse(X):
        X, mean = _near(X, mean)
        lengths = squared_norms(X) + mean @ mean
        out = lengths - 2 * (X @ mean) - squared_norms(scores)
        doubtful = np.flatnonzero(out < RESOLVED * lengths)

    def run(part: slice) -> None:
        some = doubtful[part]
        with np.errstate(all="ignore"):
            out[some] = squared_norms(as_dense(X[some]) - mean - scores[some] @ axes)

    parallel_map(run, blocks(len(doubtful), max(_CELLS // X.shape[1], 4)))
    return out


def most_probable_count(squares: Vector, n: float) -> int:
    """The number of axes with the greatest evidence, in Minka's (2000) Laplace approximation."""
    spectrum, width = np.asarray(squares), len(squares)
    rank = int(np.count_nonzero(spectrum > 1e-15 * spectrum[0]))
    if rank < width or width == 1:
        return max(rank, 1)  # no noise is left, so the evidence is unbounded
    spectrum = spectrum / spectrum[0]
    halves = (width - np.arange(width)) / 2
    priors = np.cumsum(gammaln(halves) - halves * math.log(math.pi) - math.log(2))
    with np.errstate(divide="ignore"):
        gaps = np.log(np.abs(spectrum[:, None] - spectrum).clip(1e-300))
    # Row i's terms of the Hessian's log determinant: against all later values, and the kept ones.
    against_all = np.cumsum(np.triu(gaps, 1).sum(axis=1))
    logs = np.log(spectrum)
    against_kept = np.cumsum(np.tril(gaps - logs - logs[:, None], -1).sum(axis=1))

    def evidence(k: int) -> float:
        noise, n_free = spectrum[k:].mean(), width * k - k * (k + 1) / 2
        against_noise = (width - k) * np.log((1 / noise - 1 / spectrum[:k]).clip(1e-300)).sum()
        hessian = against_all[k - 1] + against_kept[k - 1] + against_noise + n_free * math.log(n)
        fit = -n / 2 * (logs[:k].sum() + (width - k) * math.log(noise))
        return priors[k - 1] + fit + ((n_free + k) * LOG_2PI - hessian - k * math.log(n)) / 2

    return max(range(1, width), key=evidence)
