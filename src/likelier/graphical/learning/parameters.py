"""A Bayesian network's tables from counts, and by EM where cells are blank."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln, xlogy

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.jit import jit, read_only
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Matrix, Vector
from likelier.density.categorical import dirichlet_parameters
from likelier.families.discrete import CategoricalFamily
from likelier.graphical.batch import Batch
from likelier.graphical.graph import UNKNOWN, Graph
from likelier.graphical.learning.knowledge import find_all
from likelier.graphical.learning.scores import Criterion
from likelier.graphical.learning.table import Coded
from likelier.graphical.models import children_first
from likelier.graphical.names import Names


class Fitted(NamedTuple):
    """`counts` are expected ones; `seen` counts only the rows that have a table's whole family."""

    graph: Graph
    counts: Vector
    seen: Vector
    log_likelihood: float
    n_iter: int = 1
    converged: bool = True


def graph_of(table: Coded, arrows: Matrix) -> Graph:
    """A network with these arrows, by child and then parent, and no tables yet."""
    sizes = table.sizes
    n_cells = np.exp(arrows @ np.log(sizes)) * sizes
    check_memory(
        64 * n_cells.sum(),
        f"The tables, of which that of {table.variables[n_cells.argmax()]!r} is the largest,",
        "Give it fewer parents.",
    )
    scopes = [[*np.flatnonzero(line).tolist(), v] for v, line in enumerate(arrows)]
    graph = Graph.from_lists(sizes.tolist(), scopes, [])
    return graph._replace(upward=children_first(table.variables, scopes))


def read_prior(prior: Any, variables: Names, states: tuple[Names, ...]) -> list[Vector]:
    """Each variable's Dirichlet parameters, which every line of its table has."""
    given = dict.fromkeys(range(len(states)), prior)
    if isinstance(prior, Mapping):
        given = dict(zip(find_all(variables, list(prior), "prior"), prior.values(), strict=True))
    return [
        np.ones(len(own))
        if given.get(v) is None
        else dirichlet_parameters(given[v], np.array(own, object))
        for v, own in enumerate(states)
    ]


@dataclass(frozen=True)
class Tables:
    """How a graph's tables follow from counts. Each of their lines is a `Categorical`."""

    graph: Graph
    priors: list[Vector]
    estimate: str

    @cached_property
    def states(self) -> Index:
        """Each cell's own state, numbered through all variables."""
        graph = self.graph
        v = np.repeat(np.arange(len(graph.sizes)), np.diff(graph.table_starts))
        return graph.state_starts[v] + (np.arange(len(v)) - graph.table_starts[v]) % graph.sizes[v]

    @cached_property
    def family(self) -> CategoricalFamily:
        sizes = self.graph.sizes
        lengths = tuple(np.repeat(sizes, np.diff(self.graph.table_starts) // sizes).tolist())
        return CategoricalFamily(
            (np.concatenate(self.priors)[self.states],), self.estimate, lengths
        )

    def point(self, counts: Vector) -> Vector:
        """NaN in the lines that the counts leave undetermined."""
        family = self.family
        with np.errstate(invalid="ignore"):
            if self.estimate == "ml":
                return family.most_likely((counts,))[0]
            posterior = family.update((counts,))
            return (family.mean if self.estimate == "bayes" else family.mode)(posterior)[0]

    def solve(self, counts: Vector) -> Vector:
        """An undetermined line gets the variable's distribution over all the rows."""
        point = self.point(counts)
        if np.isnan(point).any():
            overall = np.bincount(self.states, counts) + 1e-300
            overall /= self.graph.by_state(self.graph.sums(overall))
            point = np.where(np.isnan(point), overall[self.states], point)
        return point

    def pseudo_counts(self) -> Vector:
        """What the prior adds to the counts in the cost that EM lowers."""
        taken = {"bayes": 0.0, "map": 1.0, "ml": np.inf}[self.estimate]
        return np.maximum(self.family.prior[0] - taken, 0.0)

    def score(self, fitted: Fitted, criterion: Criterion) -> float:
        """The criterion, in which states that never occur do not count.

        With blanks it is Cheeseman and Stutz's: that of the expected counts, less what their
        likelihood exceeds the rows' own by.
        """
        graph, counts, (price, each, spread) = fitted.graph, fitted.counts, criterion
        sizes = np.maximum(graph.sums(np.bincount(self.states, counts) > 0), 1)
        n_cells = np.multiply.reduceat(1.0 * sizes[graph.scopes], graph.scope_starts[:-1])
        lengths, lines = np.diff(graph.table_starts), self.family.by_column(counts)
        if each + spread:
            cell = np.repeat(each + spread / n_cells, lengths)
            line = np.repeat((each + spread / n_cells) * sizes, lengths // graph.sizes)
            score = (gammaln(cell + counts) - gammaln(cell)).sum()
            score -= (gammaln(line + lines) - gammaln(line)).sum()
        else:
            score = xlogy(counts, counts).sum() - xlogy(lines, lines).sum()
        hidden = fitted.log_likelihood - xlogy(counts, graph.tables).sum()
        return float(score + hidden - price * (n_cells - n_cells / sizes).sum())


class _Distinct(NamedTuple):
    """Different rows, and the weight of each."""

    rows: Matrix
    weights: Vector

    @classmethod
    def of(cls, rows: Matrix, weights: Vector) -> Self:
        rows = np.ascontiguousarray(rows)
        keys = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return cls(rows[firsts], np.bincount(places, weights))

    def merge(self, other: Self) -> Self:
        return self.of(*map(np.concatenate, zip(self, other, strict=True)))


class Evidence:
    """Rows for one graph. The complete ones are counted once, and equal incomplete ones merged."""

    def __init__(self, graph: Graph, codes: Matrix, weights: Vector) -> None:
        self.seen = self._whole = count_tables(graph, codes, weights)
        self.total, self.batch = weights.sum(), None
        is_partial = codes.T.min(axis=1) == UNKNOWN
        if is_partial.any():
            self._whole = count_tables(graph, codes, weights * ~is_partial)
            partial = codes.T[is_partial], weights[is_partial]
            rows, self._weights = fold(_Distinct.of, *partial, cells=2**40)
            self.batch = Batch.of(graph, rows)

    def expect(self, tables: Vector) -> tuple[float, Vector]:
        """The log of the rows' weight under these tables, and their expected counts."""
        log_sum, counts = float(xlogy(self._whole, tables).sum()), self._whole
        if self.batch is None:
            return log_sum, counts
        more = self.batch.expected_counts(tables, self._weights)
        return log_sum + more[0], counts + more[1]


def maximise(
    tables: Tables,
    rows: Evidence,
    start: Vector,
    tol: float,
    max_iter: int,
    earlier: Vector | float = 0.0,
) -> Fitted:
    """EM from the tables `start`, until a step gains less than `tol` for each row.

    `earlier` are the counts of rows that are no longer at hand.
    """
    extra, before = tables.pseudo_counts() + earlier, -np.inf
    point = start if rows.batch else tables.solve(rows.seen + earlier)
    for n_iter in range(1, max_iter + 1):
        checkpoint()
        log_likelihood, counts = rows.expect(point)
        value = log_likelihood + xlogy(extra * (point > 0), point).sum()
        is_done = rows.batch is None or not value > before + tol * rows.total
        if is_done or n_iter == max_iter:
            break
        point, before = tables.solve(counts + earlier), value
    graph = tables.graph._replace(tables=read_only(point))
    return Fitted(graph, counts, rows.seen, log_likelihood, n_iter, is_done)


def smoothed(tables: Tables, counts: Vector) -> Vector:
    """Tables to start from: EM never leaves a zero."""
    return tables.family.mean((counts + 0.1,))[0]


def count_tables(graph: Graph, codes: Matrix, weights: Vector) -> Vector:
    """For each factor, the weight in each cell of the rows that have all its variables."""

    def summarise(block: Matrix, weights: Vector) -> Sums:
        counts, room = np.zeros(graph.table_starts[-1]), np.empty(len(block), np.intp)
        _count(graph, np.array(block.T, order="C"), read_only(weights), room, counts)
        return Sums((counts,))

    cells = max(2**18, 2048 * len(codes))
    return fold(summarise, codes.T, weights, cells=cells, size=graph.table_starts[-1])[0]


@jit
def _count(graph: Graph, codes: Matrix, weights: Vector, cells: Index, counts: Vector) -> None:
    for factor in range(len(graph.scope_starts) - 1):
        for row in range(len(cells)):
            cells[row] = 0
        for edge in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
            v = np.uintp(graph.scopes[edge])
            size = graph.sizes[v]
            for row in range(len(cells)):
                cell, code = cells[row], codes[v, row]
                cells[row] = cell * size + code if cell | code >= 0 else -1
        start = graph.table_starts[factor]
        for row in range(len(cells)):
            if cells[row] >= 0:
                counts[np.uintp(start + cells[row])] += weights[row]
