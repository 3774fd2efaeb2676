"""k-means on rows in parts: the same draws and steps, with nothing kept for each row."""

import zlib
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likelier.cluster.assignment import nearest
from likelier.cluster.lloyd import Clusters, farthest
from likelier.cluster.points import Points, own_distances
from likelier.cluster.seeding import count_trials
from likelier.core.fold import Sums, fold
from likelier.core.placement.partitioned import Partitioned, per_row
from likelier.core.types import Index, Matrix, Vector
from likelier.pairwise.distances import squared_distances

_CELLS = 2**18


class _Found(NamedTuple):
    """Of one pass. `sums` are measured from the `centres`; `digest` stands for all the labels."""

    centres: Matrix
    sums: Matrix
    totals: Vector
    counts: Index
    digest: int
    inertia: float

    def means(self, otherwise: Matrix) -> Matrix:
        is_empty = self.counts[:, None] == 0
        return np.where(
            is_empty, otherwise, self.centres + self.sums / (self.totals[:, None] + is_empty)
        )


class RoundsInParts:
    """`lloyd.Rounds`, with one pass for each step."""

    def __init__(self, points: Points) -> None:
        self._points, self._digest = points, -1

    def assign(self, centres: Matrix) -> bool:
        self.clusters = found = self._pass(centres, False)
        has_changed, self._digest = found.digest != self._digest, found.digest
        empty = np.flatnonzero(found.counts == 0)
        if len(empty):
            self.clusters = found = found._replace(centres=centres.copy())
        for cluster, (_, row, weight, label) in zip(
            empty, self._far(found, len(empty)), strict=False
        ):
            found.sums[label] -= weight * (row - centres[label])
            found.centres[cluster] = row
            found.totals[[label, cluster]] += -weight, weight
            found.counts[[label, cluster]] += -1, 1
            has_changed, self._digest = True, -1
        return has_changed

    def mean_variance(self, mean: Vector) -> float:
        return self._points.mean_variance(mean)

    def finish(self, centres: Matrix, _: bool) -> tuple[Vector, None, float, bool]:
        found = self._pass(centres, True)
        return found.totals, None, found.inertia, found.digest == self._digest

    def _pass(self, centres: Matrix, wants_inertia: bool) -> _Found:
        def summarise(X: Matrix, weights: Vector, numbers: Index) -> Sums:
            labels, clusters = nearest(X, centres), Clusters(Points(X, weights, None), centres)
            clusters.move(labels)
            digest = zlib.crc32(labels.data, int(numbers[0]) % 2**32)
            inertia = weights @ own_distances(X, centres, labels) if wants_inertia else 0.0
            return Sums((clusters.sums, clusters.totals, clusters.counts, digest, float(inertia)))

        X, weights, _ = self._points
        cells = max(_CELLS, 16 * centres.size)
        return _Found(
            centres, *fold(summarise, X, weights, X.numbers(), cells=cells, size=centres.size)
        )

    def _far(self, found: _Found, count: int) -> list[Any]:
        def of_part(X: Matrix, weights: Vector) -> list[Any]:
            labels = nearest(X, found.centres)
            costs = own_distances(X, found.centres, labels) * (weights > 0)
            rows = farthest(costs, found.centres, labels, count)
            return [(costs[i], X[i].copy(), weights[i], labels[i]) for i in rows]

        parts = self._points.X.each(of_part, self._points.weights) if count else []
        return sorted((row for part in parts for row in part), key=lambda row: -row[0])


def plus_plus_in_parts(points: Points, k: int, random: np.random.RandomState) -> Matrix:
    """The centres of `seeding.plus_plus`, in one pass for each."""
    X, weights, _ = points
    centres, masses = X.probe[:0], np.array(weights.each(np.sum))
    for c in range(k):
        chances = per_row(_mass, X, weights, centres)
        trials = X[_draw(chances, masses, random.uniform(size=count_trials(k) if c else 1))]
        if c or k > 1:
            after = np.array(X.each(partial(_after, centres, trials), weights))
            best = int(after.sum(axis=0).argmin())
            trials, masses = trials[best : best + 1], after[:, best]
        centres = np.vstack([centres, trials])
    return centres


def random_rows(weights: Partitioned, k: int, random: np.random.RandomState) -> Index:
    """The rows that `random.choice` draws without replacement."""
    rows = np.empty(0, np.intp)
    while len(rows) < k:
        chances = weights * ~per_row(np.isin, weights.numbers(), rows)
        drawn = _draw(chances, np.array(chances.each(np.sum)), random.uniform(size=k - len(rows)))
        rows = np.append(rows, list(dict.fromkeys(drawn)))
    return rows


def _draw(chances: Partitioned, masses: Vector, uniforms: Vector) -> Index:
    """The rows at these shares of the running total of `chances`, whose sums by part are given."""
    parts, ends = np.flatnonzero(chances.counts), np.cumsum(masses)
    holders = np.searchsorted(ends, uniforms * ends[-1], "right").clip(max=ends.argmax())
    rests = uniforms * ends[-1] - (ends - masses)[holders]
    firsts = (np.cumsum(chances.counts) - chances.counts)[parts[holders]]

    def pick(own: Vector, numbers: Index) -> Index:
        running, is_here = np.cumsum(own), firsts == numbers[0]
        return (
            numbers[np.searchsorted(running, rests, "right").clip(max=running.argmax())] * is_here
        )

    return np.sum(chances.each(pick, chances.numbers(), only=parts[np.unique(holders)]), axis=0)


def _closest(X: Matrix, centres: Matrix) -> Vector:
    return own_distances(X, centres, nearest(X, centres))


def _mass(X: Matrix, weights: Vector, centres: Matrix) -> Vector:
    return weights * _closest(X, centres) if len(centres) else weights


def _after(centres: Matrix, trials: Matrix, X: Matrix, weights: Vector) -> Vector:
    """The inertia if each trial joined the centres."""

    def summarise(block: Matrix, weights: Vector) -> Sums:
        squares = squared_distances(block, np.vstack([trials, centres]))
        closest = squares[:, len(trials) :].min(axis=1, keepdims=True, initial=np.inf)
        return Sums((weights @ np.minimum(squares[:, : len(trials)], closest),))

    return fold(summarise, X, weights, cells=_CELLS // 2)[0]
