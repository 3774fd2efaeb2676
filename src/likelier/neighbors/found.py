"""What a search has found so far, and the one distance that decides."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from likelier.core.jit import in_order, inline
from likelier.core.types import Data, Index, Vector


class Found(NamedTuple):
    """Each query's `k` nearest rows, in order. If `k` is 0, all pairs within `radius`.

    `n_pairs[0]` counts those pairs, and goes on counting when the arrays are full.
    """

    k: int
    radius: float
    distances: Vector
    rows: Index
    queries: Index
    n_pairs: Index


class Searcher(Protocol):
    """A way to offer `Found` every row that could belong in it."""

    #: Nanoseconds for a query, roughly.
    cost: float

    def search(self, queries: Data, found: Found) -> None: ...


def nearest_found(n_queries: int, k: int) -> Found:
    size, nothing = n_queries * k, np.empty(0, np.intp)
    return Found(k, np.inf, np.full(size, np.inf), np.full(size, -1), nothing, nothing)


def pairs_found(radius: float, room: int) -> Found:
    rows, queries = np.empty((2, room), np.intp)
    return Found(0, float(radius), np.empty(room), rows, queries, np.zeros(1, np.intp))


@inline
def reach(found: Found, query: int) -> float:
    """The distance beyond which a row is of no use to a query."""
    return found.distances[np.uintp((query + 1) * found.k - 1)] if found.k else found.radius


@inline
def offer(found: Found, query: int, row: int, distance: float) -> None:
    if found.k:
        insert(found.distances, found.rows, query * found.k, found.k, distance, row)
    elif distance <= found.radius:
        at = found.n_pairs[0]
        found.n_pairs[0] += 1
        if at < len(found.rows):
            found.distances[at], found.rows[at], found.queries[at] = distance, row, query


@inline
def insert(values: Vector, rows: Index, first: int, size: int, value: float, row: int) -> None:
    """Put a row in its place in a sorted run, whose last drops out. Ties go to the lowest row."""
    at, one = np.uintp(first + size - 1), np.uintp(1)
    if value < values[at] or (value == values[at] and row < rows[at]):
        while at > np.uintp(first):
            before = values[at - one]
            if before < value or (before == value and rows[at - one] < row):
                break
            values[at], rows[at] = before, rows[at - one]
            at -= one
        values[at], rows[at] = value, row


@in_order
def minkowski(a: Vector, first: int, b: Vector, second: int, size: int, p: float) -> float:
    """The distance between two runs of numbers, summed from left to right."""
    sofar = 0.0
    if p == 2.0:
        for k in range(size):
            gap = a[np.uintp(first + k)] - b[np.uintp(second + k)]
            sofar += gap * gap
        return math.sqrt(sofar)
    largest = 0.0
    for k in range(size):
        gap = abs(a[np.uintp(first + k)] - b[np.uintp(second + k)])
        sofar, largest = sofar + gap, gap if gap > largest else largest
    if p == 1.0 or p == np.inf or largest == 0.0:
        return sofar if p == 1.0 else largest
    sofar = 0.0
    for k in range(size):  # as shares of the largest, whose powers cannot overflow or all vanish
        gap = abs(a[np.uintp(first + k)] - b[np.uintp(second + k)]) / largest
        sofar += gap * gap * gap if p == 3.0 else gap**p
    return largest * sofar ** (1.0 / p)
