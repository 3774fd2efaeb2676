"""Each row's nearest centre, exactly as float64 differences would find it.

Coarse tiles settle nearly every row, and float64 the close calls. As the centres slow down, most
tiles are skipped: each pair of a panel and a centre keeps a *margin*, the least by which any row of
the panel is nearer to its own centre than to that one. Moving the centres uses the margin up, by
the triangle inequality. These are Elkan's bounds, shared by rows that were sorted to be alike.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from likelier.cluster import sparse_rows
from likelier.cluster.points import (
    Points,
    Screen,
    nearest_directly,
    own_distances,
    prepare,
    squared_distance,
)
from likelier.core.inputs import as_dense
from likelier.core.jit import jit, read_only, step
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    bits,
    fill,
    greater,
    largest,
    lesser,
    load,
    magnitude,
    padded,
    pop,
    root,
    smallest,
    store,
    where,
)
from likelier.core.threads import blocks, parallel_map, tasks
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.pairwise.coarse import (
    LANES,
    Coarse,
    coarsen,
    doubt,
    is_in_range,
    share_of_doubt,
    tile,
)
from likelier.pairwise.distances import squared_distances

_CELLS_PER_BLOCK = 2**20
_FEW_PAIRS = 2**14  # of rows and centres, up to which differences are quickest
_MARGINS_PER_ROW = 32  # or as many as there are columns; more would outweigh the data
_MIN_CENTRES = 12  # with fewer, a tile costs no more than reading its panel


class _Bounds(NamedTuple):
    """A padded line of `margins` for each panel, and how far each centre has moved since."""

    margins: Vector
    drifts: Vector
    share: float


class _Labels(NamedTuple):
    """Each row's nearest centre; and by place in the panels, that and the runner-up."""

    by_row: Index
    nearest: Vector
    second: Vector


def nearest(X: Data, centres: Matrix) -> Index:
    """Each row's nearest centre, for rows that are assigned only once."""
    is_few = X.shape[0] * len(centres) <= _FEW_PAIRS or len(centres) ** 2 <= X.shape[1]
    if X.shape[0] == 1 or (is_few and not sparse.issparse(X)):
        return nearest_directly(as_dense(X), centres)
    if sparse.issparse(X):
        return _without_tiles(X, centres)
    return np.concatenate(in_blocks(X, len(centres), lambda assigner: assigner.assign(centres)))


def in_blocks(X: Data, k: int, use: Callable[["Assigner"], Vector]) -> list[Vector]:
    def run(part: slice) -> Vector:
        return use(Assigner(prepare(X[part], np.empty(0))))

    cost = X.size / X.shape[0] * (1 + k / 100) + 5
    return parallel_map(run, tasks(X.shape[0], cost / 4, 1024))


class Assigner:
    """Assigns the same rows to a sequence of centres."""

    def __init__(self, points: Points) -> None:
        self._X, self._screen = points.X, points.screen
        self._margins, self._centres = np.empty(0, np.float32), np.empty(0)
        self._calls, self._work = 0, 1.0
        size = 0 if self._screen is None else len(self._screen.panels.norms)
        by_place = np.full((2, size), -1, np.float32)
        self._labels = _Labels(np.zeros(self._X.shape[0], np.int32), *by_place)

    def assign(self, centres: Matrix) -> Index:
        """The labels, in an array that the next call changes. Ties go to the lowest centre."""
        coarse = None if self._screen is None else coarsen(centres, self._screen.frame)
        if self._screen is None or coarse is None or not is_in_range(coarse):
            self._screen = None
            self._labels.by_row[:] = _without_tiles(self._X, centres)
            return self._labels.by_row

        self._calls += 1
        k, height = centres.shape
        drifts = np.zeros(padded(k, np.float32), np.float32)
        if len(self._margins):
            moved = np.linalg.norm(centres - self._centres, axis=1)
            drifts[:k] = moved * (self._screen.frame.scale * (1 + 2.0**-20))
        if self._is_time_to_sort(k, height):
            self._screen = self._sorted(self._screen, k)
        screen, self._centres = self._screen, centres
        bounds = _Bounds(self._margins, drifts, share_of_doubt(screen.frame.error))

        def run(part: slice) -> int:
            scratch = np.arange(k), aligned((k + 2) * LANES, np.float32)
            sides = screen, read_only(centres), coarse
            return _assign(*sides, part.start, part.stop, bounds, self._labels, *scratch)

        n_panels = len(screen.panels.norms) // LANES
        cost = 50 + (4 + self._work * k) * (height + 20) / 3
        self._work = sum(parallel_map(run, tasks(n_panels, cost))) / (n_panels * k)
        return self._labels.by_row

    def costs(self, centres: Matrix) -> Vector:
        """Each row's squared distance to its centre, for the centres last assigned."""
        if self._screen is None:
            return _from_matrix(self._X, centres)[1]
        return own_distances(self._X, centres, self._labels.by_row)

    def _is_time_to_sort(self, k: int, height: int) -> bool:
        is_affordable = _MIN_CENTRES <= k <= LANES * max(_MARGINS_PER_ROW, height)
        return is_affordable and self._calls in (3, 12, 48) and len(self._X) > 16 * LANES

    def _sorted(self, screen: Screen, k: int) -> Screen:
        """Group the rows that lie between the same two centres, and start the margins afresh."""
        n_rows, (by_row, nearest, second) = len(screen.order), self._labels
        kind = np.uint16 if k < 2**16 else np.intp  # which NumPy sorts by counting
        order = screen.order[np.lexsort([a[:n_rows].astype(kind) for a in (second, nearest)])]
        nearest[:n_rows] = by_row[order]
        nearest[n_rows:] = nearest[n_rows - 1]
        margins = np.full((len(nearest) // LANES, padded(k, np.float32)), np.inf, np.float32)
        margins[:, :k] = 0
        self._margins, self._work = margins.ravel(), 1.0
        return screen._replace(panels=coarsen(self._X, screen.frame, order, LANES), order=order)


def _without_tiles(X: Data, centres: Matrix) -> Index:
    if not sparse.issparse(X):
        return _from_matrix(X, centres)[0]
    labels = sparse_rows.screen(X, centres)
    if len(doubtful := np.flatnonzero(labels < 0)):
        labels[doubtful] = _from_matrix(X[doubtful], centres)[0]
    return labels


def _from_matrix(X: Data, centres: Matrix) -> tuple[Index, Vector]:
    labels, costs = np.empty(X.shape[0], np.intp), np.empty(X.shape[0])
    for part in blocks(len(costs), _CELLS_PER_BLOCK // len(centres)):
        distances = squared_distances(X if len(costs[part]) == len(costs) else X[part], centres)
        labels[part] = distances.argmin(axis=1)
        costs[part] = distances[np.arange(len(distances)), labels[part]]
    return labels, costs


@jit
def _assign(
    screen: Screen,
    centres: Vector,
    coarse: Coarse,
    first: int,
    last: int,
    bounds: _Bounds,
    labels: _Labels,
    chosen: Index,
    out: Vector,
) -> int:
    """Assign the rows of some panels, and count the lines of tiles that it took."""
    as_written()
    X, frame, panels, order = screen
    k, height, work = len(chosen), len(frame.origin), 0
    for panel in range(first, last):
        count = _candidates(bounds, panel, chosen) if len(bounds.margins) else k
        if count == 1 and len(bounds.margins):
            continue
        work += count
        tile(coarse, chosen, count, panels, panel, out)
        best = next_best = fill(out, np.inf)
        nearest = second = fill(out, 0.0)
        for j in range(count):
            line, centre = load(out, j * LANES), chosen[j]
            second = where(line < best, nearest, where(line < next_best, centre, second))
            nearest = where(line < best, centre, nearest)
            next_best = lesser(next_best, greater(best, line))
            best = lesser(best, line)

        at = panel * LANES
        length = root(load(panels.norms, at))
        most = magnitude(best + doubt(root(magnitude(best)), length, frame.error))
        limit = most + doubt(root(most), length, frame.error)
        close = bits(next_best <= limit)
        hits = close | bits(magnitude(nearest - load(labels.nearest, at)) > 0.0)
        store(labels.nearest, at, nearest)
        store(labels.second, at, second)
        store(out, k * LANES, limit)
        while hits:
            lane, hits = pop(hits)
            if at + lane >= len(order):
                break
            row, least = order[np.uintp(at + lane)], np.inf
            for j in range(count if close >> np.uint64(lane) & np.uint64(1) else 0):
                if out[np.uintp(j * LANES + lane)] <= out[np.uintp(k * LANES + lane)]:
                    distance = squared_distance(X, row, centres, chosen[j], height)
                    if distance < least:
                        least, labels.nearest[at + lane] = distance, chosen[j]
            labels.by_row[np.uintp(row)] = labels.nearest[np.uintp(at + lane)]

        own = root(most) + 2.0 * bounds.share * length
        for j in range(count if len(bounds.margins) else 0):
            other = (1.0 - bounds.share) * root(greater(load(out, j * LANES), 0.0))
            bounds.margins[np.uintp(panel * len(bounds.drifts) + chosen[j])] = smallest(other - own)
    return work


@step
def _candidates(bounds: _Bounds, panel: int, chosen: Index) -> int:
    """Charge a panel's margins for the centres' moves, and list the centres with none left."""
    as_written()
    margins, drifts, _ = bounds
    top, own, count = panel * len(drifts), fill(drifts, 0.0), 0
    for at in range(0, len(drifts), LANES):  # a row's own centre never has a margin
        own = greater(own, where(load(margins, top + at) <= 0.0, load(drifts, at), 0.0))
    farthest = largest(own)
    for at in range(0, len(drifts), LANES):
        left = (1 - 2.0**-22) * load(margins, top + at) - (load(drifts, at) + farthest)
        store(margins, top + at, left)
        hits = bits(left <= 0.0)
        while hits:
            lane, hits = pop(hits)
            chosen[np.uintp(count)] = at + lane
            count += 1
    return count
