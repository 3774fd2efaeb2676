"""Sequential minimal optimisation of a working set.

Each step takes the coefficient that gains most from a raise, pairs it with the one whose lowering
then gives the largest improvement (Fan, Chen and Lin, 2005), and moves the two to their optimum.
"""

from functools import cache as memoise
from typing import NamedTuple

import numpy as np
from numba import intp

from likelier.core.jit import jit, read_only, step
from likelier.core.simd.lanes import (
    Lanes,
    aligned,
    as_written,
    fill,
    lanes_of,
    largest,
    load,
    padded,
    positions,
    store,
    where,
    width,
)
from likelier.core.types import Index, Vector
from likelier.kernels.gram import Gram, TiledGram
from likelier.pairwise import reducers
from likelier.pairwise.source import Rows, pack, panel_size, take
from likelier.pairwise.tile import POWER, Profile, tile
from likelier.svm.dual import State

# With more multiply-adds in an entry than this, one blocked product of all rows of the working
# set beats computing the rows that are needed one by one.
_MAX_ON_DEMAND_LENGTH = 64
_MAX_ON_DEMAND_COLUMNS = 1024


class Supply(NamedTuple):
    """Where a kernel row comes from on first use: `matrix` if it has a `stride`, else tiles."""

    matrix: Vector
    stride: int
    rows: Rows
    panels: Vector
    profile: Profile


def is_on_demand(gram: Gram) -> bool:
    """Whether rows of this matrix are cheap enough to compute singly."""
    return (
        isinstance(gram, TiledGram)
        and gram.row_length <= _MAX_ON_DEMAND_LENGTH
        and len(gram.source.origin) <= _MAX_ON_DEMAND_COLUMNS
    )


def optimise(gram: Gram, state: State, level: float, tol: float, limit: int, cache: Vector) -> int:
    """Improve `state` until its gap is `tol` or `limit` steps are taken, and return their number.

    `cache` has room for the working set's padded Gram matrix, and sets the precision. `level` is
    roughly the intercept: residuals are measured from it, so that float32 spends its digits on the
    differences that matter. `state.error` is left to the caller.
    """
    dtype = cache.dtype.type
    supply, slots, filled = _fill(gram, state, cache)
    work = aligned(4 * padded(len(slots), dtype), dtype)
    programme = state.index, state.lower, state.upper, state.epsilon, gram.diagonal
    settings = level, tol, 4 * float(np.finfo(dtype).eps), limit
    unknowns = state.beta, state.beta.copy(), state.residual
    return _iterate(programme, unknowns, settings, supply, cache, slots, filled, work)


def _fill(gram: Gram, state: State, cache: Vector) -> tuple[Supply, Index, int]:
    """Compute the rows that are best computed ahead, and say where the others will come from.

    Also returns each row's place in the cache (-1 for none yet) and the number of places in use.
    """
    index, size, dtype = state.index, len(state.index), cache.dtype.type
    stride, lanes = padded(size, dtype), lanes_of(dtype)
    supply, slots = _no_supply(cache.dtype), np.full(size, -1)
    if gram.stored is not None and gram.stored.dtype == dtype:
        matrix = read_only(gram.stored)
        return supply._replace(matrix=matrix, stride=gram.stored.shape[1]), slots, 0

    if not isinstance(gram, TiledGram):
        matrix = cache[: size * stride].reshape(size, stride)
        matrix[:, size:] = 0.0
        gram.write(index, index, matrix[:, :size])
        return supply, np.arange(size), size

    taken = take(gram.source, index, dtype)
    if not is_on_demand(gram):
        reducers.matrix(taken, gram.source, index, gram.profile, True, cache)
        return supply, np.arange(size), size

    # Nearly every free coefficient will move, and a block of rows is quicker than single ones.
    free = np.flatnonzero(state.is_free()) if state.beta.any() else index[:0]
    if len(free):
        ahead = take(gram.source, index[free], dtype)
        reducers.matrix(ahead, gram.source, index, gram.profile, False, cache)
        slots[free] = np.arange(len(free))
    panels = aligned(panel_size(taken, lanes) * (stride // lanes), dtype)
    pack(gram.source, index, 0, size, taken, panels)
    return Supply(supply.matrix, 0, taken, panels, gram.profile), slots, len(free)


@memoise
def _no_supply(dtype: np.dtype) -> Supply:
    nothing, no_columns = np.empty(0, dtype), np.empty(0, np.uint32)
    rows = Rows(nothing, no_columns, np.empty(0, np.intp), nothing, no_columns, 0, True)
    return Supply(read_only(nothing), 0, rows, nothing, Profile(POWER, 0.0))


@step
def _winner(best: Lanes, place: Lanes) -> tuple[float, int]:
    """The greatest lane of `best`, and the lowest `place` at which it was found."""
    top = largest(best)
    return top, intp(-largest(where(best < top, -np.inf, 0.0 - place)))


@step
def _offsets(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What turns a residual into the two rates of `State.rates`."""
    gain = (epsilon if beta < 0 else -epsilon) if beta < upper else -np.inf
    loss = (-epsilon if beta > 0 else epsilon) if beta > lower else np.inf
    return gain, loss


@step
def _update_residuals(
    residual: Vector, beta: Vector, start: Vector, rows: Vector, slots: Index, stride: int
) -> None:
    """In float64: the running residuals gather rounding at every step, these only the kernel's."""
    for i in range(len(beta)):
        change, row = beta[i] - start[i], slots[i] * stride
        if change != 0.0:
            for k in range(len(beta)):
                residual[k] -= change * rows[np.uintp(row + k)]


@jit
def _iterate(
    programme: tuple[Index, Vector, Vector, float, Vector],
    unknowns: tuple[Vector, Vector, Vector],
    settings: tuple[float, float, float, int],
    supply: Supply,
    rows: Vector,
    slots: Index,
    filled: int,
    work: Vector,
) -> int:
    as_written()
    index, lower, upper, epsilon, diagonal = programme
    beta, start, residual = unknowns
    level, tol, flatness, limit = settings
    size, lanes, stride = len(beta), width(work), len(work) // 4
    # `work` holds the residuals, then these three, each padded with lanes that cannot be chosen.
    gains, losses, diagonals = stride, 2 * stride, 3 * stride
    top, i = -np.inf, 0
    for k in range(stride):
        r, gain, loss, own = 0.0, -np.inf, np.inf, 0.0
        if k < size:
            r, own = residual[k] - level, diagonal[index[k]]
            gain, loss = _offsets(beta[k], lower[k], upper[k], epsilon)
        work[k], work[gains + k], work[losses + k], work[diagonals + k] = r, gain, loss, own
        if r + gain > top:
            top, i = r + gain, k

    steps, j = 0, -1
    while steps < limit:
        # A step takes two turns of this loop: the first has chosen i, and the second j too.
        needed = i if j < 0 else j
        if slots[needed] < 0:
            slots[needed], at = filled, filled * stride
            filled += 1
            if supply.stride:
                store(rows, at + stride - lanes, 0.0)
                line = index[needed] * supply.stride
                for k in range(size):
                    rows[np.uintp(at + k)] = supply.matrix[np.uintp(line + index[k])]
            else:
                tile(
                    supply.rows,
                    needed,
                    needed + 1,
                    supply.panels,
                    stride // lanes,
                    supply.profile,
                    rows,
                    at,
                    stride,
                )
        row_i, own = slots[i] * stride, work[diagonals + i]
        least = flatness * abs(own) + 1e-30  # stands in for a curvature of zero or less
        best, place, here = fill(work, -np.inf), fill(work, 0.0), positions(work)

        if j < 0:
            gap = best
            for k in range(0, stride, lanes):
                slope = top - (load(work, k) + load(work, losses + k))
                gap = where(slope > gap, slope, gap)
                curvature = (own + load(work, diagonals + k)) - 2.0 * load(rows, row_i + k)
                benefit = slope * slope / where(curvature > least, curvature, least)
                benefit = where(slope > 0.0, benefit, -1.0)
                place = where(benefit > best, here, place)
                best = where(benefit > best, benefit, best)
                here += lanes
            if not largest(gap) > tol:
                break
            j = _winner(best, place)[1]
            continue

        row_j = slots[j] * stride
        bend = float(own) + float(work[diagonals + j]) - 2.0 * rows[row_i + j]
        move = (top - (work[j] + work[losses + j])) / (bend if bend > least else least)
        # The objective has a corner at zero, so a step ends there as it does at a bound.
        ceiling, floor = 0.0 if beta[i] < 0 else upper[i], 0.0 if beta[j] > 0 else lower[j]
        move = move if move < ceiling - beta[i] else ceiling - beta[i]
        move = move if move < beta[j] - floor else beta[j] - floor
        beta[i] = beta[i] + move if move < ceiling - beta[i] else ceiling
        beta[j] = beta[j] - move if move < beta[j] - floor else floor
        work[gains + i], work[losses + i] = _offsets(beta[i], lower[i], upper[i], epsilon)
        work[gains + j], work[losses + j] = _offsets(beta[j], lower[j], upper[j], epsilon)
        for k in range(0, stride, lanes):
            moved = load(work, k) - move * (load(rows, row_i + k) - load(rows, row_j + k))
            store(work, k, moved)
            rate = moved + load(work, gains + k)
            place, best = where(rate > best, here, place), where(rate > best, rate, best)
            here += lanes
        top, i = _winner(best, place)
        steps, j = steps + 1, -1

    _update_residuals(residual, beta, start, rows, slots, stride)
    return steps
