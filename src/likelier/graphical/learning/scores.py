"""The score of a family, which is a variable and its parents. Higher is better.

Every criterion is a sum over the family's cells, less a sum over the parents' cells, less a price
for each parameter. A cell of weight N adds N log N, or under a Dirichlet prior of a for the cell,
log Γ(a + N) - log Γ(a).
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.count_lanes import log_gamma, logarithm
from likelier.core.simd.lanes import Lanes, as_written, fill, load, padded, store, total, where
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.learning.counting import (
    LANES,
    Cells,
    Rows,
    new_cells,
    split,
    weight_of,
    weights_by_state,
)

CRITERIA = ("bic", "aic", "bdeu", "k2")
#: No search gives a variable a table of more cells.
MAX_CELLS = 2**20


class Criterion(NamedTuple):
    """A cell's prior is `each`, plus `spread` over all the cells. Without one, it is likelihood."""

    price: float = 0.0
    each: float = 0.0
    spread: float = 0.0

    @classmethod
    def named(cls, name: str, n_rows: float, equivalent_sample_size: float) -> "Criterion":
        prices = {"bic": max(math.log(n_rows), 0.0) / 2, "aic": 1.0}
        spread = float(equivalent_sample_size) * (name == "bdeu")
        return cls(prices.get(name, 0.0), float(name == "k2"), spread)


class Scorer(NamedTuple):
    """Rows and a criterion, with room for one thread. `states` has a column for each state.

    Its lines are 1 over the size of the state's variable; the state's share of a score; and of the
    degrees of freedom. `weights` is room for those of the cells of two levels.
    """

    rows: Rows
    criterion: Criterion
    cells: Cells
    states: Matrix
    weights: Matrix


def new_scorer(rows: Rows, criterion: Criterion, n_levels: int = 3) -> Scorer:
    states = np.ones((3, padded(rows.starts[-1], np.float64)))
    states[0, : rows.starts[-1]] = np.repeat(1 / rows.sizes, rows.sizes)
    cells = new_cells(rows, n_levels)
    return Scorer(rows, criterion, cells, states, np.empty((2, cells.runs.shape[1] + LANES)))


def neighbours(scorer: Scorer, v: int, parents: list[int]) -> Vector:
    """For each other variable, the score with it added or removed; at `v`, the family's own."""
    out = np.empty(len(scorer.rows.sizes))
    score_neighbours(scorer, v, np.array(parents, np.intp), out)
    return out


def degrees_of_freedom(scorer: Scorer) -> Vector:
    """After `neighbours`, those of each variable's test of independence, empty cells left out."""
    return np.add.reduceat(scorer.states[2, : scorer.rows.starts[-1]], scorer.rows.starts[:-1])


@jit
def score_neighbours(scorer: Scorer, v: int, parents: Index, out: Vector) -> None:
    as_written()
    rows, (price, each, spread), cells = scorer.rows, scorer.criterion, scorer.cells
    size = rows.sizes[v]
    for skipped in range(len(parents) + 1):
        level, lines = 0, 1.0
        for k in range(len(parents) + 1):
            if k != skipped or k == len(parents):
                source, level = level, 1 + level % 2
                split(rows, cells, source, level, parents[k] if k < len(parents) else v)
                lines *= rows.sizes[parents[k]] if k < len(parents) else 1
        prior, count = each + spread / (lines * size), weigh(scorer, level)
        above = cells.origins[level, count - 1] + 1
        out[parents[skipped] if skipped < len(parents) else v] = (
            cell_sum(scorer.weights[0], count, prior)
            - cell_sum(scorer.weights[1], above, prior * size)
            - price * lines * (size - 1)
        )

    _scan(scorer, level, size, lines)
    for u in range(len(out)):
        is_new = u != v
        for parent in parents:
            is_new &= parent != u
        if is_new:
            score = -price * lines * rows.sizes[u] * (size - 1)
            for state in range(rows.starts[u], rows.starts[u + 1]):
                score += scorer.states[1, np.uintp(state)]
            out[u] = score


@step
def weigh(scorer: Scorer, level: int) -> int:
    """Fill in the weights of a level's cells and of their origins, and count the cells."""
    as_written()
    cells, weights = scorer.cells, scorer.weights
    for cell in range(cells.counts[level]):
        weights[0, cell], weights[1, cell] = weight_of(scorer.rows, cells, level, cell), 0.0
        weights[1, cells.origins[level, cell]] += weights[0, cell]
    return cells.counts[level]


@step
def cell_sum(weights: Vector, count: int, prior: float) -> float:
    as_written()
    store(weights, count, 0.0)
    sums = fill(weights, 0.0)
    for at in range(0, count, LANES):
        sums += _terms(load(weights, at), fill(weights, prior), prior > 0)
    return total(sums)


@step
def _scan(scorer: Scorer, level: int, size: int, lines: float) -> None:
    """Each state's share of the score that the family would have with its variable as a parent."""
    as_written()
    cells, states, (_, each, spread) = scorer.cells, scorer.states, scorer.criterion
    count, room, has_prior = cells.counts[level], states.shape[1], each + spread > 0
    for at in range(0, room, LANES):
        priors = load(states, at) * (spread / (lines * size)) + each
        sums = above = freedom = fill(states, 0.0)
        seen = 0
        for cell in range(count):
            weights = weights_by_state(scorer.rows, cells, level, cell, at // LANES)
            sums, above = sums + _terms(weights, priors, has_prior), above + weights
            seen += 1
            if cell + 1 == count or cells.origins[level, cell + 1] != cells.origins[level, cell]:
                sums = sums - _terms(above, priors * size, has_prior)
                freedom += (where(above > 0.0, fill(states, 1.0), 0.0) - load(states, at)) * (
                    seen - 1
                )
                above, seen = fill(states, 0.0), 0
        store(states, room + at, sums)
        store(states, 2 * room + at, freedom)


@inline
def _terms(weights: Lanes, priors: Lanes, has_prior: bool) -> Lanes:
    if has_prior:
        return _log_rising(priors, weights)
    return weights * logarithm(weights)


@step
def _log_rising(priors: Lanes, weights: Lanes) -> Lanes:
    return where(weights > 0.0, log_gamma(priors + weights) - log_gamma(priors), 0.0)
