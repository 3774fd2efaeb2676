"""The compiled loop that steps a linear model after each row.

Weights lie in planes of one layout. For dense rows it is outputs by padded columns, and for sparse
rows it is the flat one; the intercept is one more column. The penalty and the average touch every
weight, so they are settled every few rows (Bottou's "skip"), for the rate that has built up.
"""

import math
from typing import Any

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.lanes import as_written, greater, lesser, magnitude, prefetch, total
from likelier.core.simd.registers import copies, read, read_doubles, span, write
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.part import SCHEDULES
from likelier.recipe.stochastic.scaling import AVERAGED, CUT, FACTOR, ORIGIN, ROWS, SEEN, WEIGHT
from likelier.recipe.stochastic.sparse_steps import move_sparse, norm_sparse, score_sparse

#: The planes: the weights; how far a gradient moves each, or 0 if no penalty applies to it; their
#: average; and the L1 shrinkage that each has had, and could have had (Tsuruoka et al., 2009).
CURRENT, MOBILITY, MEAN, PAID, OWED = range(5)
#: The rows of the scratch space.
_ORIGIN, _MOBILITY, _ROW, _DIRECTION, _SCORES, _SLOPES = range(6)
_INVSCALING, _OPTIMAL = SCHEDULES.index("invscaling"), SCHEDULES.index("optimal")
_AHEAD = 8
_ROWS_PER_RATE = 16


@jit
def put(
    theta: Vector,
    planes: Matrix,
    plane: int,
    stride: int,
    scaling: Matrix,
    lines: Matrix,
    settings: Any,
) -> None:
    """Lay flat weights in a plane for dense rows. The scaling comes with them."""
    as_written()
    d, k = settings[0].n_columns, settings[0].n_outputs
    for j in range(d):
        lines[_ORIGIN, j], lines[_MOBILITY, j] = (
            scaling[ORIGIN, j],
            scaling[FACTOR, j] * scaling[FACTOR, j],
        )
    lines[_ORIGIN, d], lines[_MOBILITY, d] = -1.0, settings[0].has_intercept
    for c in range(k):
        intercept = theta[d * k + c]
        for j in range(d):
            at, weight = np.uintp(c * stride + j), theta[np.uintp(j * k + c)]
            planes[plane, at], planes[MOBILITY, at] = weight, lines[_MOBILITY, j]
            intercept += weight * scaling[ORIGIN, j]
        planes[plane, c * stride + d] = intercept if plane <= MEAN else 0.0


@jit
def get(
    theta: Vector, planes: Matrix, plane: int, stride: int, scaling: Matrix, d: int, k: int
) -> None:
    """The inverse of `put`."""
    as_written()
    for c in range(k):
        intercept = planes[plane, c * stride + d]
        for j in range(d):
            weight = theta[np.uintp(j * k + c)] = planes[plane, np.uintp(c * stride + j)]
            intercept -= weight * scaling[ORIGIN, j]
        theta[d * k + c] = intercept


@jit
def descend(
    X: Vector, columns: Any, starts: Any, y: Vector, weights: Vector, order: Index, settings: Any,
    clock: Vector, planes: Matrix, stride: int, lines: Matrix, norms: Vector,
) -> float:  # fmt: skip
    """Step through the rows in `order`. Returns the sum of their costs."""
    as_written()
    s, W, scores, slopes = settings[0], planes[CURRENT], lines[_SCORES], lines[_SLOPES]
    code, corner, d, m, k = s.loss, s.corner, s.n_columns, s.n_targets, s.n_outputs
    mean_weight, is_auto, n = clock[WEIGHT] / clock[SEEN], s.rate == 0, len(order)
    reach = _reach(code) * s.unit / s.pull
    shrinkage = s.l2 * s.stiffness * mean_weight
    cost = built_up = rate = norm = penalty = move = 0.0
    settled, per_row = 0, 1 / (s.period - 1e-6)
    for i in range(n):
        row = order[i]
        if i + 2 * _AHEAD < n:
            later = order[i + _AHEAD]
            prefetch(y, later * m, 1)
            if len(weights):
                prefetch(weights, later, 1)
            if starts is None:
                prefetch(X, later * d, d)
            else:
                prefetch(norms, later, 1)
                prefetch(starts, order[i + 2 * _AHEAD], 1)
                first = starts[order[i + _AHEAD // 2]]
                prefetch(X, first, s.row_length)
                prefetch(columns, first, s.row_length)
        if starts is None:
            norm = _score_dense(X, row * d, d, W, k, stride, lines)
        else:
            score_sparse(X, columns, starts[row], starts[row + 1], d, W, k, scores)

        value = force = 0.0
        if code == formulas.SOFTMAX:
            value, force = formulas.softmax(scores, 0, k, int(y[row]), slopes, 0), 1.0
        else:
            for c in range(k):
                part, slope = formulas.terms(
                    code, corner, scores[c], formulas.target(y, row, m, k, c)
                )
                slopes[c] = slope
                value, force = value + part, force + abs(slope)
        weight = weights[row] if len(weights) else 1.0
        cost += weight * value
        if not is_auto or i & (_ROWS_PER_RATE - 1) == 0:
            rate = _rate(s, clock[ROWS] + i, reach, mean_weight) * clock[CUT]

        move, limit = rate * weight, reach if is_auto else np.inf
        if force != 0:  # by default, a long row or a heavy weight must not overshoot
            for c in range(k if code == formulas.POISSON and is_auto else 0):
                bend = slopes[c] + 2 * y[row * m + c]
                limit = 1 / bend if limit * bend > 1 else limit
            if starts is not None:
                first, last, mobility = starts[row], starts[row + 1], planes[MOBILITY]
                if norms[row] == 0:
                    norms[row] = s.has_intercept + norm_sparse(X, columns, first, last, k, mobility)
                norm = norms[row]
            move = limit / norm if move * norm > limit else move
            if starts is None:
                _move_dense(W, k, stride, lines, move)
            else:
                move_sparse(
                    X, columns, first, last, d, W, k, mobility, s.has_intercept, slopes, move
                )

        built_up += rate
        waited = (i + 1 - settled) * per_row
        # A strong penalty is settled sooner, and the sooner the less that costs.
        if waited >= 1 or built_up * shrinkage * (1 + 20 * waited) > 1 or i + 1 == n:
            past = clock[ROWS] + i + 2 - s.average if s.average > 0 else 0.0
            count_in_mean = past if past < i + 1 - settled else i + 1.0 - settled
            share = 0.0
            if count_in_mean > 0:
                clock[AVERAGED] += count_in_mean
                share = count_in_mean / clock[AVERAGED]
            penalty = _settle(planes, s.l1, s.l2, built_up * mean_weight, share, i + 1 == n)
            settled, built_up = i + 1, 0.0
    clock[ROWS] += n
    # Each loss is taken before its step, so the last step alone could blow up unseen.
    s.last_cost = abs(slopes[0]) * move * norm / (s.unit if s.is_regression else 1.0)
    return cost / mean_weight + n * penalty


@step
def _reach(code: int) -> float:
    """The longest safe step along a row of length 1: about 1 over the loss's curvature."""
    if code == formulas.LOGISTIC or code == formulas.SOFTMAX:
        return 4.0
    if code == formulas.SQUARED_HINGE or code == formulas.MODIFIED_HUBER:
        return 0.5
    return 1.0


@step
def _rate(s: Any, t: float, reach: float, mean_weight: float) -> float:
    """The rate after t rows. By default it falls later with more columns, which take more rows."""
    if s.rate > 0:
        if s.schedule == _INVSCALING:
            return s.rate * math.exp(-s.power * math.log(t + 1))
        return s.rate / (1 + s.rate * s.l2 * t) if s.schedule == _OPTIMAL else s.rate
    whole = reach / s.mean_norm
    if s.schedule == _OPTIMAL:
        share = 4 / (math.sqrt(1 + t / s.n_used) + 4 * whole * s.l2 * s.stiffness * t)
    elif s.schedule == _INVSCALING:
        share = 0.06 * math.sqrt(s.n_used) if s.n_used > 16 else 0.015 * s.n_used
        share *= math.exp(-s.power * math.log(t + 1))
        share += 2 / (1 + t / s.n_used)  # to get near the optimum first
        share = 0.7 if share > 0.7 else share
    else:
        share = 0.1
    return share * whole / mean_weight


@inline
def _score_dense(
    X: Vector, at: int, d: int, W: Vector, k: int, stride: int, lines: Matrix
) -> float:
    """Also leaves the direction of the step in `lines`, and returns its product with the row."""
    size, zero = lines.shape[1], copies(W, 0)
    norm = first = zero
    for j in range(0, stride, span(W)):
        x = read_doubles(X, at + j, d - j) - read(lines, _ORIGIN * size + j)
        direction = x * read(lines, _MOBILITY * size + j)
        write(lines, _ROW * size + j, x)
        write(lines, _DIRECTION * size + j, direction)
        norm += x * direction
        first += x * read(W, j)
    lines[_SCORES, 0] = total(first)
    for c in range(1, k, 3):  # the planes and `lines` have room for two outputs too many
        a = b = e = zero
        for j in range(0, stride, span(W)):
            x = read(lines, _ROW * size + j)
            a += x * read(W, c * stride + j)
            b += x * read(W, (c + 1) * stride + j)
            e += x * read(W, (c + 2) * stride + j)
        lines[_SCORES, c], lines[_SCORES, c + 1], lines[_SCORES, c + 2] = (
            total(a),
            total(b),
            total(e),
        )
    return total(norm)


@inline
def _move_dense(W: Vector, k: int, stride: int, lines: Matrix, move: float) -> None:
    for c in range(k):
        factor = move * lines[_SLOPES, c]
        for j in range(0, stride if factor != 0 else 0, span(W)):
            direction = read(lines, _DIRECTION * lines.shape[1] + j)
            write(W, c * stride + j, read(W, c * stride + j) - factor * direction)


@step
def _settle(
    planes: Matrix, l1: float, l2: float, rate: float, share: float, is_last: bool
) -> float:
    """The penalty's proximal step, and a `share` of the average. Returns the penalty."""
    as_written()
    size, penalty = planes.shape[1], copies(planes, 0)
    for at in range(0, size if l1 + l2 + share > 0 or is_last else 0, span(planes)):
        w, mobility = read(planes, at), read(planes, MOBILITY * size + at)
        w = w / (1.0 + (rate * l2) * mobility)
        if l1 > 0:
            owed = read(planes, OWED * size + at) + (rate * l1) * mobility
            free = w - read(planes, PAID * size + at)
            w = free - lesser(owed, greater(0.0 - owed, free))
            write(planes, OWED * size + at, owed)
            write(planes, PAID * size + at, w - free)
        write(planes, at, w)
        if share > 0:
            mean = read(planes, MEAN * size + at)
            write(planes, MEAN * size + at, mean + share * (w - mean))
        if is_last:  # a weight that is not finite shows here, even without a penalty
            penalty += lesser(mobility * 1e300, 1.0) * magnitude(w) * (l1 + l2 / 2 * magnitude(w))
    return total(penalty)
