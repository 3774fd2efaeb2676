"""The exact E step on rows with blanks.

Under a Gaussian with precision P, a row's blanks m have the covariance inv(P[m, m]) given its other
cells. The density of those cells is that of the row with its blanks at their mean, divided by the
blanks' own density there. So a row costs little more than its number of blanks cubed.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit, read_only, step
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.families.complete_rows import NEGLIGIBLE, new_sums

_LOG_2PI = math.log(2 * math.pi)


class Expectation(NamedTuple):
    """Each component's log densities, the rows with their blanks' means, and the weighted sums."""

    logs: Matrix
    filled: Matrix
    likelihood: float
    sums: Array


def expect(
    X: Matrix,
    weights: Vector,
    offsets: Vector,
    means: Matrix,
    roots: Array,
    anchors: Matrix | None = None,
) -> Expectation:
    (n_components, height), is_full = means.shape, roots.ndim == 3
    precisions = roots.swapaxes(1, 2) @ roots if is_full else roots**2
    most = int(np.isnan(X).sum(axis=1).max())
    logs, filled, sums = np.empty((len(X), n_components)), X.copy(), new_sums(means, is_full)
    shifts = means - (means if anchors is None else anchors)
    model = offsets, means, shifts, read_only(roots), read_only(precisions), is_full
    factors = np.empty((n_components, most if is_full else 0, most))
    room = np.empty(height, np.intp), np.empty((n_components, height + 1)), factors, np.empty(most)
    likelihood = _expect(filled, read_only(weights), *model, *room, logs, sums)
    return Expectation(logs.T, filled, likelihood, sums)


@jit
def _expect(
    X: Matrix,
    weights: Vector,
    offsets: Vector,
    means: Matrix,
    shifts: Matrix,
    roots: Vector,
    precisions: Vector,
    is_full: bool,
    blanks: Index,
    gaps: Matrix,
    factors: Array,
    pull: Vector,
    logs: Matrix,
    sums: Array,
) -> float:
    n_components, height = means.shape
    likelihood = 0.0
    for i in range(len(X)):
        count, top = 0, -np.inf
        for j in range(height):
            blanks[count] = j
            count += X[i, j] != X[i, j]
        for k in range(n_components):
            for j in range(height):
                gaps[k, j + 1] = X[i, j] - means[k, j] if X[i, j] == X[i, j] else 0.0
            twice = count * _LOG_2PI
            if is_full:
                twice -= _complete(precisions, k, blanks, count, gaps, factors, pull)
                for a in range(height):
                    white = 0.0
                    for j in range(a + 1):
                        white += roots[np.uintp((k * height + a) * height + j)] * gaps[k, j + 1]
                    twice -= white * white
            else:
                for j in range(height):
                    twice -= precisions[np.uintp(k * height + j)] * gaps[k, j + 1] ** 2
                for a in range(count):
                    twice -= math.log(precisions[k * height + blanks[a]])
            logs[i, k] = offsets[k] + twice / 2
            top = logs[i, k] if logs[i, k] > top else top

        whole = 0.0
        for k in range(n_components):
            whole += math.exp(logs[i, k] - top)
        likelihood += weights[i] * (top + math.log(whole)) if weights[i] > 0 else 0.0
        for a in range(count):
            X[i, blanks[a]] = 0.0
        for k in range(n_components):
            share = math.exp(logs[i, k] - top) / whole
            for a in range(count):
                X[i, blanks[a]] += share * (means[k, blanks[a]] + gaps[k, blanks[a] + 1])
            if share < NEGLIGIBLE or weights[i] == 0:
                continue
            share *= weights[i]
            gaps[k, 0] = 1.0
            for j in range(height):
                gaps[k, j + 1] += shifts[k, j]
            for a in range(height + 1):
                for j in range(a + 1 if is_full else 0):
                    sums[k, a, j] += share * gaps[k, a] * gaps[k, j]
                if not is_full:
                    sums[k, 0, a] += share * gaps[k, a]
                    sums[k, 1, a] += share * gaps[k, a] ** 2
            for a in range(count):  # and the blanks' own covariance
                for b in range(a + 1 if is_full else 0):
                    for c in range(a, count):
                        product = factors[k, c, a] * factors[k, c, b]
                        sums[k, blanks[a] + 1, blanks[b] + 1] += share * product
                if not is_full:
                    sums[k, 1, blanks[a] + 1] += share / precisions[k * height + blanks[a]]
    return likelihood


@step
def _complete(
    precisions: Vector,
    k: int,
    blanks: Index,
    count: int,
    gaps: Matrix,
    factors: Array,
    pull: Vector,
) -> float:
    """Put the blanks' means in `gaps`, and the inverse Cholesky factor of P[m, m] in `factors`.

    Gives the logarithm of the determinant of P[m, m].
    """
    height, log_determinant = gaps.shape[1] - 1, 0.0
    for a in range(count):
        line = (k * height + blanks[a]) * height
        # Row a of the Cholesky factor is the inverse so far times the column of P above it.
        rest = precisions[line + blanks[a]]
        for b in range(a):
            pull[b] = 0.0
            for c in range(b + 1):
                pull[b] += factors[k, b, c] * precisions[line + blanks[c]]
            rest -= pull[b] ** 2
        log_determinant += math.log(rest)
        factors[k, a, a] = 1 / math.sqrt(rest)
        for c in range(a):
            entry = 0.0
            for b in range(c, a):
                entry += pull[b] * factors[k, b, c]
            factors[k, a, c] = -entry * factors[k, a, a]

    for a in range(count):
        line, force = (k * height + blanks[a]) * height, 0.0
        for j in range(height):
            force += precisions[np.uintp(line + j)] * gaps[k, j + 1]
        pull[a] = force
    for a in range(count):
        white = 0.0
        for c in range(a + 1):
            white += factors[k, a, c] * pull[c]
        for c in range(a + 1):
            gaps[k, blanks[c] + 1] -= factors[k, a, c] * white
    return log_determinant
