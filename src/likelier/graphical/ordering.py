"""Orders in which to eliminate variables, by greedy rules with random noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.lanes import as_written
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.graph import Graph

#: A variable with more neighbours than this is never eliminated: its table could not be held.
MAX_WIDTH = 60

_START, _DEGREE, _ROOM = range(3)


class _Lists(NamedTuple):
    """Each variable's neighbours are in `pool`, at the start, degree and room that `places` has."""

    pool: Index
    places: Matrix
    marks: Index
    weights: Vector  # a missing edge costs the product of its ends' weights
    fills: Vector
    keys: Vector
    winners: Index  # a tournament by key


def greedy_orders(
    graph: Graph, counts: Index, active: Array, limit: list[float]
) -> Iterator[tuple[float, Index]]:
    """Ever more orders, each with the cells of its tables. Past `limit[0]` one is given up, at inf.

    `counts` is the number of each variable's states that are left. The rules take turns: the fewest
    new edges, the lightest new edges, and the smallest table.
    """
    n, random = len(counts), np.random.default_rng(0)
    size = 1 << n.bit_length()
    arities = np.diff(graph.scope_starts)
    pool = np.empty(4 * int(arities @ arities) + 8 * n * min(n, 16), np.intp)
    lists = _Lists(
        pool,
        np.empty((n, 3), np.intp),
        np.empty(n, np.intp),
        np.ones(n),
        np.empty(n),
        np.empty(size),
        np.empty(2 * size, np.intp),
    )
    for trial in range(2**62):
        rule, order = trial % 3, np.empty(n, np.intp)
        lists.weights[:] = counts if rule == 0 else 1
        noise = 1 + random.random(n) * (trial >= 3) * (0.1, 0.4, 1.0)[trial // 3 % 3]
        yield _greedy(graph, counts, active, rule == 2, noise, limit[0], lists, order), order


def sweep_orders(graph: Graph, counts: Index, active: Array) -> list[Index]:
    """Orders that cross the graph like a front, which on grids is far better than greedy ones."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    free, fixed = np.flatnonzero(counts > 1), np.flatnonzero(counts <= 1)
    order = free[reverse_cuthill_mckee(graph.adjacency(active)[free][:, free], True)]
    return [np.append(fixed, order), np.append(fixed, order[::-1])]


@jit
def _greedy(
    graph: Graph,
    counts: Index,
    active: Array,
    by_size: bool,
    noise: Vector,
    limit: float,
    lists: _Lists,
    order: Index,
) -> float:
    as_written()
    pool, places, marks, weights, fills, keys, winners = lists
    n, used, cells = len(counts), 0, 0.0
    for v in range(len(keys)):
        keys[v] = np.inf
    for node in range(len(winners) - 1, 0, -1):
        winners[node] = node - len(keys) if node >= len(keys) else winners[2 * node]
    for v in range(n):
        marks[v] = -1
    for v in range(n):
        places[v, _START], marks[v] = used, v
        for place in range(graph.edge_starts[v], graph.edge_starts[v + 1] if counts[v] > 1 else 0):
            factor = graph.owners[graph.edges[place]]
            for edge in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
                u = graph.scopes[edge]
                if active[factor] and counts[u] > 1 and marks[u] != v:
                    pool[used], marks[u], used = u, v, used + 1
        places[v, _DEGREE] = places[v, _ROOM] = used - places[v, _START]
    stamp = n
    for v in range(n):
        stamp += 1
        _rescore(lists, counts, by_size, noise, v, stamp)

    for turn in range(n):
        v = winners[1]
        first, degree, size = places[v, _START], places[v, _DEGREE], float(counts[v])
        for i in range(first, first + degree):
            size *= counts[pool[i]]
        cells += size
        if cells > limit or degree > MAX_WIDTH:
            return np.inf
        order[turn] = v
        _set_key(lists, v, np.inf)
        for i in range(first, first + degree):
            a, stamp, kept = pool[i], stamp + 1, 0
            start, wanted = places[a, _START], places[a, _DEGREE] + degree
            if wanted > places[a, _ROOM] + 2:
                places[a, _START], places[a, _ROOM], used = used, 2 * wanted, used + 2 * wanted
                if used > len(pool):
                    return np.inf
            for j in range(start, start + places[a, _DEGREE]):
                if pool[j] != v:
                    marks[pool[j]], pool[places[a, _START] + kept], kept = stamp, pool[j], kept + 1
            for j in range(first, first + degree):
                b = pool[j]
                if b == a or marks[b] == stamp:
                    continue
                pool[places[a, _START] + kept], kept = b, kept + 1
                for k in range(places[b, _START], places[b, _START] + places[b, _DEGREE] * (j > i)):
                    c = pool[k]  # whoever has both as neighbours now lacks one edge fewer
                    if marks[c] == stamp and not by_size and places[c, _DEGREE] <= MAX_WIDTH:
                        fills[c] -= weights[a] * weights[b]
                        _set_key(lists, c, fills[c] * noise[c])
            places[a, _DEGREE] = kept
        for i in range(first, first + degree):
            stamp += 1
            _rescore(lists, counts, by_size, noise, pool[i], stamp)
    return cells


@step
def _rescore(
    lists: _Lists, counts: Index, by_size: bool, noise: Vector, v: int, stamp: int
) -> None:
    as_written()
    pool, places, marks, weights = lists.pool, lists.places, lists.marks, lists.weights
    first, degree = places[v, _START], places[v, _DEGREE]
    last = first + degree * (degree <= MAX_WIDTH)
    size, whole, missing = float(counts[v]), 0.0, 0.0
    for i in range(first, last):
        u = np.uintp(pool[np.uintp(i)])
        marks[u], size, whole = stamp, size * counts[u], whole + weights[u]
    for i in range(first, first if by_size or degree < 2 else last):
        u = np.uintp(pool[np.uintp(i)])
        absent = whole - weights[u]
        for j in range(places[u, _START], places[u, _START] + places[u, _DEGREE]):
            other = np.uintp(pool[np.uintp(j)])
            absent -= weights[other] * (marks[other] == stamp)
        missing += weights[u] * absent
    # A smaller table breaks ties.
    lists.fills[v] = size if by_size else missing / 2 + 1e-3 * math.log(size + 1)
    _set_key(lists, v, lists.fills[v] * noise[v] if degree <= MAX_WIDTH else 1e300)


@inline
def _set_key(lists: _Lists, v: int, key: float) -> None:
    keys, winners = lists.keys, lists.winners
    keys[v], node = key, np.uintp(v + len(keys)) >> np.uintp(1)
    while node:
        left, right = winners[node + node], winners[node + node + np.uintp(1)]
        winners[node] = left if keys[np.uintp(left)] <= keys[np.uintp(right)] else right
        node >>= np.uintp(1)
