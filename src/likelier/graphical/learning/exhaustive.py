"""The best of all graphs, by dynamic programming over subsets (Silander and Myllymäki, 2006).

A subset of the variables is an integer with a bit for each.
"""

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import jit
from likelier.core.simd.lanes import as_written
from likelier.core.threads import checkpoint, parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.learning.counting import split
from likelier.graphical.learning.knowledge import Knowledge
from likelier.graphical.learning.scores import MAX_CELLS, Scorer, cell_sum, new_scorer, weigh

MAX_VARIABLES = 24


def search(scorer: Scorer, known: Knowledge) -> Matrix:
    """Arrows by child, then parent."""
    sizes, (price, each, spread) = scorer.rows.sizes, scorer.criterion
    n = len(sizes)
    if n > MAX_VARIABLES:
        raise ValueError(
            f"structure='exact' takes at most {MAX_VARIABLES} variables, and there are {n}: its "
            "time doubles with each. Use structure='tabu'."
        )
    check_memory(8.0 * (2 * n + 8) * 2**n, "The exact search", "Use structure='tabu'.")
    subsets, n_cells = np.arange(2**n), np.ones(1)
    for size in sizes:
        n_cells = np.append(n_cells, n_cells * size)
    # Parents whose price exceeds all that there is to gain lose to the required ones alone.
    total = scorer.rows.total
    least = np.array([sizes[line].prod() for line in known.required]) * sizes
    most = np.minimum(least + 2 * total * np.log(sizes) / (price or 1e-30), MAX_CELLS)
    most = np.maximum(most, least)
    is_needed = (n_cells <= most.max()) & (np.bitwise_count(subsets) <= known.max_parents + 1)
    # Under K2 a parent cell's prior is the child's size.
    priors = np.unique(np.append(sizes, 1)) * each if each else np.zeros(1)
    sums = _subset_sums(scorer, is_needed, priors, spread / n_cells)

    def family_scores(v: int) -> Vector:
        joint, lines = sums[0, subsets | 1 << v], sums[np.searchsorted(priors, each * sizes[v])]
        scores = joint - lines - price * n_cells * (sizes[v] - 1)
        needed, barred = (
            int(line @ (1 << np.arange(n))) for line in (known.required[v], ~known.allowed[v])
        )
        is_open = (
            (subsets & needed == needed) & (subsets & barred == 0) & is_needed[subsets | 1 << v]
        )
        return np.where(is_open, scores, -np.inf)

    def best_within(v: int) -> Vector:
        best = family_scores(v)
        for u in range(n):
            checkpoint()
            halves = best.reshape(-1, 2, 2**u)
            np.maximum(halves[:, 1], halves[:, 0], out=halves[:, 1])
        return best

    best, tie = np.array(parallel_map(best_within, range(n))), 1e-10 * total
    totals, sinks = np.zeros(2**n), np.zeros(2**n, np.int8)
    for part in tasks(2**n, 10 * n):
        _best_sinks(best, tie, part.start, part.stop, totals, sinks)

    arrows, left = np.zeros((n, n), bool), 2**n - 1
    while left:
        v = int(sinks[left])
        left = parents = left ^ 1 << v
        for u in range(n):
            if parents >> u & 1 and best[v, parents ^ 1 << u] >= best[v, left] - tie:
                parents ^= 1 << u
        arrows[v] = parents >> np.arange(n) & 1
    return arrows


def _subset_sums(scorer: Scorer, is_needed: Vector, priors: Vector, shares: Vector) -> Matrix:
    """For each prior and needed subset, the sum over the subset's cells."""
    n, sums = len(scorer.rows.sizes), np.zeros((len(priors), len(is_needed)))

    def fill(part: slice) -> None:
        own = new_scorer(scorer.rows, scorer.criterion, n + 1)
        held = np.full(n + 1, -1)
        _fill_sums(own, part.start, part.stop, is_needed, priors, shares, held, sums)

    parallel_map(fill, tasks(len(is_needed), 2.0 * scorer.cells.runs.shape[1]))
    return sums


@jit
def _fill_sums(
    scorer: Scorer,
    start: int,
    stop: int,
    is_needed: Vector,
    priors: Vector,
    shares: Vector,
    held: Index,
    sums: Matrix,
) -> None:
    """Level k holds the cells of a subset's k highest variables, which the next subsets share."""
    as_written()
    for subset in range(start, stop):
        if not is_needed[subset]:
            continue
        level = 0
        for v in range(len(held) - 2, -1, -1):
            if subset >> v & 1:
                level += 1
                if held[level] != subset >> v << v:
                    split(scorer.rows, scorer.cells, level - 1, level, v)
                    held[level] = subset >> v << v
        count = weigh(scorer, level)
        for k in range(len(priors)):
            sums[k, subset] = cell_sum(scorer.weights[0], count, priors[k] + shares[subset])


@jit
def _best_sinks(
    best: Matrix, tie: float, start: int, stop: int, totals: Vector, sinks: Vector
) -> None:
    """Each subset's best score, and the variable that has no child in its best graph."""
    as_written()
    for subset in range(max(start, 1), stop):
        totals[subset] = -np.inf
        for v in range(len(best) - 1, -1, -1):
            rest = subset ^ 1 << v
            if rest < subset and totals[rest] + best[v, rest] > totals[subset] + tie:
                totals[subset], sinks[subset] = totals[rest] + best[v, rest], v
