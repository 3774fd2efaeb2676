"""Shortest paths from many sources, a vector's worth of them at a time.

Sources that lie together reach the other vertices in nearly the same order. So a few Bellman-Ford
sweeps in that order settle all of them, with one lane each and no heap.
"""

from typing import NamedTuple, Self

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    bits,
    lanes_of,
    lesser,
    load,
    smallest,
    store,
)
from likelier.core.threads import checkpoint, parallel_map, tasks
from likelier.core.types import Array, Index, Matrix, Vector

_LANES = lanes_of(np.float64)


class Graph(NamedTuple):
    """An undirected graph by rows. Unlike a sparse matrix, it keeps edges of length zero."""

    starts: Index
    ends: Index
    lengths: Vector

    @classmethod
    def of(cls, size: int, tails: Index, heads: Index, lengths: Vector) -> Self:
        keys, lengths = np.r_[tails * size + heads, heads * size + tails], np.tile(lengths, 2)
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        tails, heads = np.divmod(keys[order[firsts]], size)
        shortest = np.minimum.reduceat(lengths[order], firsts)
        return cls(np.searchsorted(tails, np.arange(size + 1)), heads, shortest)


def shortest_paths(graph: Graph, sources: Index) -> Matrix:
    """From each of some distinct sources to every vertex of a connected graph."""
    size = len(graph.starts) - 1
    out, row_of = np.empty((len(sources), size)), np.full(size, -1)
    row_of[sources] = np.arange(len(sources))
    grouped, (order, queue) = np.empty_like(sources), np.empty((2, size), np.intp)
    _group(graph, row_of >= 0, grouped, order, queue, np.full(size, -1))

    def run(part: slice) -> None:
        table, nearest = aligned(size * _LANES, np.float64), np.empty(size)
        for first in range(part.start, part.stop, _LANES):
            batch = grouped[first : min(first + _LANES, part.stop)]
            order, is_stale = np.empty(size, np.intp), np.ones(size, np.uint8)
            _begin(graph, batch, table, nearest, order, np.full(size, -1))
            count = 0
            while _relax(graph, order, table, nearest, is_stale):
                checkpoint()
                count += 1
                order = np.argsort(nearest) if count <= 2 else order
            _write(table, row_of[batch], out)

    parallel_map(run, tasks(len(sources), len(graph.ends), _LANES))
    return out


@step
def _visit(graph: Graph, vertex: int, queue: Index, tail: int, seen: Index, mark: int) -> int:
    """Queue the neighbours that do not bear the mark."""
    for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
        other = graph.ends[edge]
        if seen[other] != mark:
            seen[other], queue[tail] = mark, other
            tail += 1
    return tail


@jit
def _group(
    graph: Graph, is_free: Array, out: Index, order: Index, queue: Index, seen: Index
) -> None:
    """List the sources so that each run of `_LANES` is a breadth-first neighbourhood."""
    as_written()
    order[0], seen[0], tail, count = 0, len(order), int(len(order) > 0), 0
    for head in range(len(order)):
        tail = _visit(graph, order[head], order, tail, seen, len(order))
    for seed in order:
        if is_free[seed]:
            queue[0], seen[seed], tail, head = seed, seed, int(len(order) > 0), 0
            full = count + _LANES if count + _LANES < len(out) else len(out)
            while count < full:
                vertex = queue[head]
                if is_free[vertex]:
                    is_free[vertex], out[count] = False, vertex
                    count += 1
                tail = _visit(graph, vertex, queue, tail, seen, seed)
                head += 1


@jit
def _begin(
    graph: Graph, batch: Index, table: Vector, nearest: Vector, order: Index, seen: Index
) -> None:
    """Start each source's lane, and order the vertices by their hops from the batch."""
    as_written()
    for vertex in range(len(order)):
        store(table, vertex * _LANES, np.inf)
        nearest[vertex] = 0.0
    tail, mark = len(batch), len(order)
    for lane in range(len(batch)):
        table[batch[lane] * _LANES + lane], order[lane], seen[batch[lane]] = 0.0, batch[lane], mark
    for head in range(len(order)):
        tail = _visit(graph, order[head], order, tail, seen, mark)


@jit
def _relax(graph: Graph, order: Index, table: Vector, nearest: Vector, is_stale: Array) -> bool:
    """One sweep over the vertices whose neighbours have changed. False if none was improved."""
    as_written()
    starts, ends, lengths = graph
    has_changed = False
    for signed in order:
        vertex = np.uintp(signed)
        if is_stale[vertex]:
            is_stale[vertex] = 0
            first, last = starts[vertex], starts[np.uintp(signed + 1)]
            old = best = load(table, signed * _LANES)
            for edge in range(first, last):
                other = load(table, ends[np.uintp(edge)] * _LANES)
                best = lesser(other + lengths[np.uintp(edge)], best)
            if bits(best < old):
                store(table, signed * _LANES, best)
                nearest[vertex], has_changed = smallest(best), True
                for edge in range(first, last):
                    is_stale[np.uintp(ends[np.uintp(edge)])] = 1
    return has_changed


@jit
def _write(table: Vector, rows: Index, out: Matrix) -> None:
    as_written()
    size = out.shape[1]
    for first in range(0, size, 64):
        for lane in range(len(rows)):
            row = out[rows[lane]]
            for vertex in range(first, first + 64 if first + 64 < size else size):
                row[np.uintp(vertex)] = table[np.uintp(vertex * _LANES + lane)]
