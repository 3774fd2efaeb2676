"""Bandwidths that follow the data: each is the standard deviation of the kernel in each column."""

import numpy as np

from likelier.core.moments import moments
from likelier.core.origin import typical_row
from likelier.core.types import Matrix, Vector
from likelier.neighbors.kernel_sums import KernelSums
from likelier.neighbors.windows import GAUSSIAN

RULES = ("scott", "silverman", "loo")

_SCORED_ROWS = 2000
_OCTAVES = 40


def by_rule(rule: str, X: Matrix, weights: Vector) -> Vector:
    """The weights are positive. A column that never varies counts as having a spread of 1."""
    total, _, scatter = moments(X, weights)
    # Whole weights count as repeats. Others, such as shares of 1, give Kish's effective size.
    n = max(total, 1 / np.square(weights / total).sum())
    deviations = np.sqrt(scatter / total * (n / (n - 1) if n > 1 else 1))
    dimension = X.shape[1]
    size = n * (dimension + 2) / 4 if rule == "silverman" else n
    widths = np.where(deviations > 0, deviations, 1.0) * size ** (-1 / (dimension + 4))
    if rule == "loo" and deviations.any():
        varying = X[:, deviations > 0]
        scaled = np.ascontiguousarray((varying - typical_row(varying)) / widths[deviations > 0])
        widths[deviations > 0] *= _most_likely_factor(scaled, weights / total)
    return widths


def _most_likely_factor(X: Matrix, shares: Vector) -> float:
    """The Gaussian bandwidth under which the other rows predict each row best.

    A row's copies are left out with it. Otherwise rounded data would drive the bandwidth to 0.
    """
    from scipy.optimize import minimize_scalar

    sums = KernelSums(X, shares, 2.0)
    scored = np.random.default_rng(0).permutation(len(X))[:_SCORED_ROWS]
    rows, weights = X[scored], shares[scored] / shares[scored].sum()

    def loss(octave: float) -> float:
        logs = sums.log_sums(rows, GAUSSIAN, 2.0**octave, 1e-7, leave_out=True)
        return float(X.shape[1] * octave * np.log(2) - weights @ logs)

    # Walk downhill from Scott's rule by octaves, then refine.
    at, here, below = 0, loss(0), loss(-1)
    step = -1 if below < here else 1
    ahead = below if step < 0 else loss(1)
    while ahead < here and abs(at) < _OCTAVES:
        at, here, ahead = at + step, ahead, loss(at + 2 * step)
    return float(2 ** minimize_scalar(loss, bounds=(at - 1, at + 1), options={"xatol": 1e-4}).x)
