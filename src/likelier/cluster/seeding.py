"""Greedy k-means++: each centre is the best of a few rows, drawn by their squared distance."""

import math
from typing import NamedTuple

import numpy as np

from likelier.cluster.points import Points, Screen, squared_distance
from likelier.core.inputs import as_dense
from likelier.core.jit import jit
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    bits,
    greater,
    load,
    pop,
    prefetch,
    root,
    store,
    total,
)
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.core.types import Index, Matrix, Vector
from likelier.pairwise.coarse import LANES, Coarse, coarsen, doubt, tile
from likelier.pairwise.distances import squared_distances

_NANOSECONDS_PER_TASK = 2e5


class _State(NamedTuple):
    """Rows' `weights` and squared distances to the `closest` centre, padded to whole panels.

    `mass` sums their product over each panel. `rough` and `shares` are the two for coarse tiles.
    """

    closest: Vector
    weights: Vector
    mass: Vector
    rough: Vector
    shares: Vector


def count_trials(k: int) -> int:
    return 2 + int(math.log(k))


def plus_plus(points: Points, k: int, random: np.random.RandomState) -> Index:
    """`k` rows that are spread out. The draws are those of scikit-learn with the same seed."""
    n_rows, n_trials = points.X.shape[0], count_trials(k)
    weights = np.zeros(n_rows + -n_rows % LANES)
    weights[:n_rows] = points.weights
    shares = (weights / weights.max()).astype(np.float32)
    mass = weights.reshape(-1, LANES).sum(axis=1)
    state = _State(np.ones(len(weights)), weights, mass, np.full_like(shares, 1e37), shares)

    chosen = np.empty(k, np.intp)
    for c in range(k):
        checkpoint()
        trials = np.empty(n_trials if c else 1, np.intp)
        _draw(state, random.uniform(size=len(trials)), trials)
        if c == 0:
            state.closest[:n_rows] = np.inf
        if points.screen is None:
            chosen[c] = _adopt_by_matrix(points, state, trials)
        else:
            chosen[c] = _adopt_by_tiles(points.X, points.screen, state, trials)
    return chosen


def _adopt_by_matrix(points: Points, state: _State, trials: Index) -> int:
    closest = state.closest[: points.X.shape[0]]
    after = np.minimum(squared_distances(points.X, as_dense(points.X[trials])), closest[:, None])
    best = (points.weights @ after).argmin()
    closest[:] = after[:, best]
    (state.closest * state.weights).reshape(-1, LANES).sum(axis=1, out=state.mass)
    return int(trials[best])


def _adopt_by_tiles(X: Matrix, screen: Screen, state: _State, trials: Index) -> int:
    """Coarse tiles pick the trial, and note the rows that it may win. Those are then measured."""
    count, coarse = len(trials), coarsen(X, screen.frame, trials)
    hits = np.empty((len(state.mass), count), np.uint64)
    cost = 20 + count * (X.shape[1] + 20) / 3
    parts = blocks(len(hits), int(_NANOSECONDS_PER_TASK / cost))  # the same on any thread count

    def gains(part: slice) -> Vector:
        out, scratch = np.empty(count), aligned(2 * count * LANES, np.float32)
        _gains(screen, coarse, np.arange(count), part.start, part.stop, state, hits, scratch, out)
        return out

    best = int(np.argmax(sum(parallel_map(gains, parts)))) if count > 1 else 0
    won = hits[:, best].copy() if count > 1 else np.full(len(hits), 2**LANES - 1, np.uint64)
    is_large = np.bitwise_count(won).sum() * (X.shape[1] + 10) > 4 * _NANOSECONDS_PER_TASK
    parallel_map(
        lambda s: _win(screen, trials[best], won, s.start, s.stop, state),
        parts if is_large else [slice(0, len(won))],
    )
    return int(trials[best])


@jit
def _draw(state: _State, uniforms: Vector, out: Index) -> None:
    """For each uniform number, the row at that share of the running total of the mass."""
    as_written()
    whole = 0.0
    for panel in range(len(state.mass)):
        whole += state.mass[panel]
    for trial in range(len(out)):
        left, panel, row = uniforms[trial] * whole, 0, -1
        while panel < len(state.mass) - 1 and left >= state.mass[panel]:
            left, panel = left - state.mass[panel], panel + 1
        # If rounding overshoots, or no mass is left, take the last row that has a weight.
        for at in range(panel * LANES, (panel + 1) * LANES):
            row = at if state.weights[at] > 0 else row
            left -= state.weights[at] * state.closest[at]
            if left < 0:
                break
        at = panel * LANES
        while row < 0:
            at -= 1
            row = at if state.weights[at] > 0 else row
        out[trial] = row


@jit
def _gains(
    screen: Screen,
    coarse: Coarse,
    chosen: Index,
    first: int,
    last: int,
    state: _State,
    hits: Matrix,
    scratch: Vector,
    out: Vector,
) -> None:
    as_written()
    count, panels = len(chosen), screen.panels
    for j in range(count):
        store(scratch, (count + j) * LANES, 0.0)
    for panel in range(first, last):
        tile(coarse, chosen, count, panels, panel, scratch)
        at = panel * LANES
        closest, shares = load(state.rough, at), load(state.shares, at)
        limit = closest + doubt(root(closest), root(load(panels.norms, at)), screen.frame.error)
        for j in range(count):
            line, sums = load(scratch, j * LANES), (count + j) * LANES
            store(scratch, sums, load(scratch, sums) + shares * greater(closest - line, 0.0))
            hits[panel, j] = bits(line <= limit)
    for j in range(count):
        out[j] = total(load(scratch, (count + j) * LANES))


@jit
def _win(screen: Screen, centre: int, won: Vector, first: int, last: int, state: _State) -> None:
    X, height, scale = screen.X, len(screen.frame.origin), screen.frame.scale
    for panel in range(first, last):
        hits = won[panel + 1] if panel + 1 < last else np.uint64(0)
        while hits:
            lane, hits = pop(hits)
            prefetch(X, ((panel + 1) * LANES + lane) * height, height)
        hits, mass = won[panel], 0.0
        if not hits:
            continue
        while hits:
            lane, hits = pop(hits)
            row = panel * LANES + lane
            if row < len(screen.order):
                distance = squared_distance(X, row, X, centre, height)
                if distance < state.closest[row]:
                    state.closest[row], state.rough[row] = distance, distance * scale * scale
        for at in range(LANES):
            row = panel * LANES + at
            mass += state.weights[np.uintp(row)] * state.closest[np.uintp(row)]
        state.mass[panel] = mass
