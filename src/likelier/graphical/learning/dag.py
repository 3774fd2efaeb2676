"""A graph under search: its arrows, who is whose ancestor, and what each change would gain."""

from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.learning.scores import MAX_CELLS, Scorer, score_neighbours

_CACHE_BYTES = 2**26


class Dag(NamedTuple):
    """Matrices are by child, then parent. Only arrows that are `is_free` may come and go.

    `gains` is what adding or removing an arrow adds to the child's entry of `scores`; both wait for
    `refresh` while it `is_stale`. `ancestors` are bit sets that include the variable itself. A
    family's key is the sum of its members' `salts`, and `cache` keeps its neighbours' scores.
    """

    arrows: Matrix
    is_free: Matrix
    max_parents: int
    parents: Matrix
    counts: Index
    ancestors: Matrix
    stack: Matrix
    is_stale: Vector
    scores: Vector
    gains: Matrix
    salts: Matrix
    cached_keys: Index
    cache: Matrix


def new_dag(is_free: Matrix, max_parents: int) -> Dag:
    """A graph without arrows."""
    n, own = len(is_free), np.arange(len(is_free))
    ancestors = np.zeros((n, -(-n // 64)), np.int64)
    ancestors[own, own // 64] = 1 << own % 64
    slots = min(128 * n, _CACHE_BYTES // (8 * n) + 1)
    return Dag(
        np.zeros((n, n), bool),
        is_free,
        max_parents,
        np.empty((n, min(n, 64)), np.intp),
        np.zeros(n, np.intp),
        ancestors,
        np.zeros((2, n + 1), np.intp),
        np.ones(n, bool),
        np.empty(n),
        np.empty((n, n)),
        np.random.default_rng(0).integers(1, 2**56, size=(2, n)),
        np.zeros(slots, np.int64),
        np.empty((slots, n)),
    )


@inline
def descends(dag: Dag, v: int, ancestor: int) -> bool:
    return dag.ancestors[np.uintp(v), np.uintp(ancestor >> 6)] >> (ancestor & 63) & 1 != 0


@step
def is_reversible(dag: Dag, u: int, v: int) -> bool:
    """Whether the arrow from `u` is the only path from it to `v`."""
    as_written()
    paths = 0
    for k in range(dag.counts[v]):
        paths += descends(dag, dag.parents[v, k], u)
    return paths == 1


@step
def toggle(dag: Dag, u: int, v: int) -> None:
    """Add or remove the arrow from `u` to `v`."""
    as_written()
    parents, counts, ancestors, stack = dag.parents, dag.counts, dag.ancestors, dag.stack
    dag.arrows[v, u], dag.is_stale[v], counts[v] = not dag.arrows[v, u], True, 0
    for w in range(len(counts)):
        stack[1, w] = descends(dag, w, v)  # its ancestors are in doubt
        if dag.arrows[v, w]:
            parents[v, counts[v]] = w
            counts[v] += 1
    for first in range(len(counts)):
        stack[0, 0], depth = first, stack[1, first]
        while depth:
            w, waiting = stack[0, depth - 1], -1
            for k in range(counts[w]):
                waiting = parents[w, k] if stack[1, parents[w, k]] else waiting
            if waiting >= 0:
                stack[0, depth], depth = waiting, depth + 1
                continue
            for word in range(ancestors.shape[1]):
                found = (word == w >> 6) << (w & 63)
                for k in range(counts[w]):
                    found |= ancestors[np.uintp(parents[w, k]), word]
                ancestors[w, word] = found
            stack[1, w], depth = 0, depth - 1


@step
def refresh(dag: Dag, scorer: Scorer, v: int) -> int:
    """Bring a family's score and gains up to date. Gives the rough nanoseconds that it took."""
    as_written()
    sizes, parents, n = scorer.rows.sizes, dag.parents[v][: dag.counts[v]], len(dag.counts)
    key, n_cells, work = dag.salts[0, v], float(sizes[v]), n
    for parent in parents:
        key, n_cells = key + dag.salts[1, parent], n_cells * sizes[parent]
    slot = key % len(dag.cache)
    scores = dag.cache[slot]
    if dag.cached_keys[slot] != key:
        score_neighbours(scorer, v, parents, scores)
        dag.cached_keys[slot] = key
        work += len(scorer.rows.bits) * int(min(n_cells, 64.0)) // 16
    most = MAX_CELLS / n_cells if len(parents) < dag.max_parents else 0.0
    for u in range(n):
        is_open = dag.is_free[v, u] and (dag.arrows[v, u] or 1 < sizes[u] <= most)
        dag.gains[v, u] = scores[u] - scores[v] if is_open and sizes[v] > 1 else -np.inf
    dag.scores[v], dag.is_stale[v] = scores[v], False
    return work
