"""Lloyd's iteration: assign the rows, then move each centre to the mean of its rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.cluster import sparse_rows
from likelier.cluster.assignment import Assigner
from likelier.cluster.points import Points
from likelier.core.jit import jit, read_only
from likelier.core.origin import centred, typical_row
from likelier.core.simd.lanes import prefetch
from likelier.core.threads import checkpoint, parallel_map, thread_count
from likelier.core.types import Index, Matrix, Vector

_CELLS_PER_THREAD = 2**18
_ROUNDING = 2.0**-96  # of a squared distance, as a share of the centre's squared length


class Clustering(NamedTuple):
    centres: Matrix
    totals: Vector
    labels: Index | None
    inertia: float
    n_iter: int
    converged: bool


class Clusters:
    """Each cluster's weight and sum, kept up by moving only the rows whose label changes.

    Sums are measured from an anchor in the cluster, so that an offset costs no digits.
    """

    def __init__(self, points: Points, centres: Matrix) -> None:
        self._X, self._weights = points.X, points.weights
        self._anchors = centres.copy()
        if sparse.issparse(points.X):
            self._anchors[:] = typical_row(points.X)
            self._X = centred(points.X, self._anchors[0])
        self.sums = np.zeros(centres.shape)
        self.labels: Vector = np.full(len(points.weights), -1, np.int32)
        self.totals = np.zeros(len(centres))
        #: How many rows with any weight each cluster has.
        self.counts = np.zeros(len(centres), np.intp)

    def move(self, labels: Index) -> bool:
        """Adopt new labels, and say whether any differ."""
        rows = np.flatnonzero(labels != self.labels)
        is_sparse = sparse.issparse(self._X)
        if is_sparse:
            sparse_rows.move(self._X, self._weights, rows, self.labels, labels, self.sums)

        # Each cluster belongs to one thread, so its rows are added in order on any number of them.
        # That pays only if a row is long enough to be worth skipping.
        height = 0 if is_sparse else self._X.shape[1]
        n_threads = min(thread_count(), 1 + len(rows) * height * (height > 32) // _CELLS_PER_THREAD)
        owners = np.arange(len(self.totals)) % n_threads
        X = read_only(np.empty(0) if is_sparse else self._X)
        moves = X, height, self._weights, rows, self.labels, labels, owners
        state = self._anchors.ravel(), self.sums.ravel()

        def run(thread: int) -> tuple[Vector, Index]:
            totals, counts = np.zeros_like(self.totals), np.zeros_like(self.counts)
            _move(*moves, thread, *state, totals, counts)
            return totals, counts

        for totals, counts in parallel_map(run, range(n_threads)):
            self.totals += totals
            self.counts += counts
        self.labels[rows] = labels[rows]
        if not self.counts.all():
            self.totals[self.counts == 0], self.sums[self.counts == 0] = 0, 0
        return len(rows) > 0

    def restart(self, empty: Index, rows: Index) -> None:
        """Give one row to each of some empty clusters."""
        labels = self.labels.copy()
        labels[rows] = empty
        if not sparse.issparse(self._X):
            self._anchors[empty] = self._X[rows]
        self.move(labels)

    def means(self, otherwise: Matrix) -> Matrix:
        """The clusters' means, with a row of `otherwise` for an empty cluster."""
        is_empty = self.counts == 0
        means = self._anchors + self.sums / (self.totals + is_empty)[:, None]
        means[is_empty] = otherwise[is_empty]
        return means


class Rounds:
    """The steps of Lloyd's iteration, on rows that are in memory."""

    def __init__(self, points: Points, centres: Matrix) -> None:
        self._points, self._assigner = points, Assigner(points)
        self.clusters: Any = Clusters(points, centres)

    def assign(self, centres: Matrix) -> bool:
        """Give each row to its nearest centre, restart empty clusters, and say if any row moved."""
        clusters = self.clusters
        has_changed = clusters.move(self._assigner.assign(centres))
        if len(empty := np.flatnonzero(clusters.counts == 0)):
            costs = self._assigner.costs(centres) * (self._points.weights > 0)
            rows = farthest(costs, centres, clusters.labels, len(empty))
            clusters.restart(empty[: len(rows)], rows)
            has_changed |= len(rows) > 0
        return has_changed

    def mean_variance(self, mean: Vector) -> float:
        return self._points.mean_variance(mean)

    def finish(self, centres: Matrix, has_changed: bool) -> tuple[Vector, Any, float, bool]:
        """The clusters' weights, the labels, the inertia, and whether no label changes."""
        weights, before = self._points.weights, self.clusters.labels
        labels = self._assigner.assign(centres) if has_changed else before
        inertia = float(weights @ self._assigner.costs(centres))
        totals = np.bincount(labels, weights, len(centres))
        return totals, labels, inertia, np.array_equal(labels, before)


def lloyd(
    rounds: Any, centres: Matrix, max_iter: int, tol: float, advance: Callable[[float], None]
) -> Clustering:
    """Iterate until no label changes, or the squared moves sum to `tol` times the mean variance."""
    n_iter, has_changed, is_still = 0, True, False
    while has_changed and not is_still and n_iter < max_iter:
        checkpoint()
        has_changed, clusters = rounds.assign(centres), rounds.clusters
        before, centres = centres, clusters.means(centres)
        if n_iter == 0 and tol > 0:
            tol *= rounds.mean_variance(clusters.totals @ centres / clusters.totals.sum())
        is_still = bool(np.square(centres - before).sum() <= tol and clusters.counts.all())
        n_iter += 1
        advance(1)
    advance(max_iter - n_iter)
    totals, labels, inertia, is_settled = rounds.finish(centres, has_changed)
    return Clustering(centres, totals, labels, inertia, n_iter, is_still or is_settled)


def farthest(costs: Vector, centres: Matrix, labels: Index, count: int) -> Index:
    """Up to `count` rows, from the farthest from its centre, of those that are off theirs."""
    count = min(count, len(costs))
    rows = np.flatnonzero(costs >= np.partition(costs, -count)[-count])
    rows = rows[np.argsort(-costs[rows], kind="stable")[:count]]
    return rows[costs[rows] > _ROUNDING * np.square(centres[labels[rows]]).sum(axis=1)]


@jit
def _move(
    X: Vector,
    height: int,
    weights: Vector,
    rows: Index,
    old: Index,
    new: Index,
    owners: Index,
    thread: int,
    anchors: Vector,
    sums: Vector,
    totals: Vector,
    counts: Index,
) -> None:
    for entry in range(len(rows)):
        if entry + 8 < len(rows):
            prefetch(X, rows[entry + 8] * height, height)
        row = rows[entry]
        weight = weights[np.uintp(row)]
        for cluster, sign in ((new[np.uintp(row)], 1), (old[np.uintp(row)], -1)):
            if cluster >= 0 and weight > 0 and owners[np.uintp(cluster)] == thread:
                totals[np.uintp(cluster)] += sign * weight
                counts[np.uintp(cluster)] += sign
                for k in range(height):
                    at = np.uintp(cluster * height + k)
                    sums[at] += sign * weight * (X[np.uintp(row * height + k)] - anchors[at])
