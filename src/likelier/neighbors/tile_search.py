"""Euclidean search of all rows: coarse tiles draw up a shortlist, and float64 decides."""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.jit import jit, read_only, step
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    bits,
    lesser,
    load,
    pop,
    smallest,
    store,
    where,
)
from likelier.core.threads import blocks
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.neighbors.found import Found, insert, minkowski, offer
from likelier.pairwise.coarse import LANES, Coarse, Frame, coarsen, doubt, is_in_range, tile

_QUERIES_PER_PASS = 96
_SPARE = 8  # places on a shortlist, beyond k, for rows that are too close to call
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Shortlists(NamedTuple):
    """Each query's `size` least coarse distances, and the limit above which a row cannot win."""

    values: Vector
    rows: Index
    size: int
    limits: Vector


class TileSearch:
    def __init__(self, X: Matrix, frame: Frame) -> None:
        self.panels = coarsen(X, frame, lanes=LANES)
        self._X, self._frame = read_only(X), frame
        # Rows in sorted order would each be nearer than the last, and all make the shortlist.
        self._order = np.argsort(np.arange(-(-len(X) // LANES)) * _GOLDEN % 1)
        self.cost = 1000 + len(X) * (X.shape[1] + 16) / 200

    def search(self, queries: Data, found: Found) -> None:
        size = found.k + _SPARE if found.k else 0
        out = aligned(2 * _QUERIES_PER_PASS * LANES, np.float32)
        for part in blocks(queries.shape[0], _QUERIES_PER_PASS):
            block = as_dense(queries[part])
            coarse, count = coarsen(block, self._frame), len(block)
            # Out of range, every row goes to float64.
            frame = self._frame if is_in_range(coarse) else self._frame._replace(error=1e30)
            lists = _Shortlists(
                np.full(count * size, np.inf), np.full(count * size, -1), size, np.empty(count)
            )
            sides = self._X, self.panels, self._order, read_only(block), coarse, np.arange(count)
            _search(*sides, part.start, frame, lists, found, out)


@jit
def _search(
    X: Vector,
    panels: Coarse,
    order: Index,
    queries: Vector,
    coarse: Coarse,
    chosen: Index,
    offset: int,
    frame: Frame,
    lists: _Shortlists,
    found: Found,
    out: Vector,
) -> None:
    as_written()
    values, rows, size, limits = lists
    height, count = len(frame.origin), len(chosen)
    n_rows = len(X) // height
    for q in range(count):
        limits[q] = _widen((found.radius * frame.scale) ** 2, coarse.norms[q], frame.error)

    # A first limit from the least value in each lane of a few panels spares most insertions.
    n_trials = len(order) // (8 + height // 16) if 0 < found.k <= LANES // 2 else 0
    for position in range(-n_trials, len(order)):
        panel = order[position]
        tile(coarse, chosen, count, panels, panel, out)
        for q in range(count if position < 0 else 0):
            least = load(out, q * LANES)
            if position > -n_trials:
                least = lesser(least, load(out, (count + q) * LANES))
            store(out, (count + q) * LANES, least)
            for _ in range(found.k - 1 if position == -1 else 0):
                least = where(least <= smallest(least), np.inf, least)
            if position == -1:
                limits[q] = _limit(np.float64(smallest(least)), coarse.norms[q], frame.error)
        for q in range(count if position >= 0 else 0):
            hits = bits(load(out, q * LANES) <= limits[q])
            while hits:
                lane, hits = pop(hits)
                row, value = panel * LANES + lane, np.float64(out[np.uintp(q * LANES + lane)])
                if row >= n_rows or value > limits[q]:
                    continue
                if size:
                    end = np.uintp((q + 1) * size - 1)
                    last, last_row = values[end], rows[end]
                    insert(values, rows, q * size, size, value, row)
                    if rows[end] != last_row:  # the row that dropped out may still be in doubt
                        value, row = last, last_row
                    elif last_row < 0:
                        row = -1
                    kth = values[np.uintp(q * size + found.k - 1)]
                    if kth < limits[q]:
                        limit = _limit(kth, coarse.norms[q], frame.error)
                        limits[q] = limit if limit < limits[q] else limits[q]
                if row >= 0 and value <= limits[q]:
                    distance = minkowski(X, row * height, queries, q * height, height, 2.0)
                    offer(found, offset + q, row, distance)

    for q in range(count):
        for at in range(q * size, (q + 1) * size):
            if rows[at] >= 0 and values[at] <= limits[q]:
                distance = minkowski(X, rows[at] * height, queries, q * height, height, 2.0)
                offer(found, offset + q, rows[at], distance)


@step
def _limit(kth: float, norm: float, error: float) -> float:
    """The most that a tile can give for a row that is nearer than one for which it gave `kth`."""
    return _widen(_widen(kth, norm, error), norm, error)


@step
def _widen(squared: float, norm: float, error: float) -> float:
    """The most that a squared distance can be in float64 given it in a tile, or the reverse."""
    return squared + doubt(math.sqrt(abs(squared)), math.sqrt(norm), error)
