"""Fitting a Bayesian network to a table with blanks or hidden variables: structural EM.

Each round draws the blanks from the network so far, searches on the completed rows, and fits the
graph that it finds to the rows as they are. The best graph by the criterion on those is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelier.core.types import Matrix, Vector
from likelier.graphical.batch import Batch
from likelier.graphical.graph import UNKNOWN, Graph
from likelier.graphical.learning.counting import pack
from likelier.graphical.learning.parameters import (
    Evidence,
    Fitted,
    Tables,
    count_tables,
    graph_of,
    maximise,
    smoothed,
)
from likelier.graphical.learning.scores import Criterion, Scorer, new_scorer
from likelier.graphical.learning.table import Coded

#: From a scorer of complete rows and a graph to start from, a graph by child and then parent.
Search = Callable[[Scorer, Matrix], Matrix]

_DRAWN_ROWS, _MOST_DRAWS = 20_000, 8
_MOST_ROUNDS, _PATIENCE = 30, 2
_ROUGH_TOL, _ROUGH_STEPS = 1e-4, 25
_HIDDEN_STARTS = 8


@dataclass(frozen=True)
class Learning:
    table: Coded
    priors: list[Vector]
    estimate: str
    criterion: Criterion
    tol: float
    max_iter: int
    random: np.random.Generator

    def fit(self, arrows: Matrix, search: Search | None) -> tuple[Tables, Fitted]:
        """`arrows` is the structure, or where a search starts."""
        table, drawn = self.table, None
        if search is not None and table.codes.min() != UNKNOWN:
            arrows = search(self._scorer(table.codes, table.weights), arrows)
        elif search is not None:
            arrows, drawn = self._alternate(arrows, search)
        return self._parameters(arrows, self.estimate, self.tol, self.max_iter, drawn)

    def _alternate(self, arrows: Matrix, search: Search) -> tuple[Matrix, Vector]:
        """The best arrows, and their expected counts."""
        fitted = self._parameters(arrows, "bayes", _ROUGH_TOL, _ROUGH_STEPS, None)[1]
        best, misses = (-np.inf, arrows, fitted.counts), 0
        for _ in range(_MOST_ROUNDS):
            codes, weights = complete(self.table, fitted.graph, self.random)
            arrows = search(self._scorer(codes, weights), arrows)
            counts = count_tables(graph_of(self.table, arrows), codes, weights)
            tables, fitted = self._parameters(arrows, "bayes", _ROUGH_TOL, _ROUGH_STEPS, counts)
            score = tables.score(fitted, self.criterion)
            misses = 0 if score > best[0] + _ROUGH_TOL * self.table.weights.sum() else misses + 1
            if score > best[0]:
                best = score, arrows, fitted.counts
            if misses == _PATIENCE:
                break
        return best[1:]

    def _scorer(self, codes: Matrix, weights: Vector) -> Scorer:
        return new_scorer(pack(codes, self.table.sizes, weights), self.criterion)

    def _parameters(
        self, arrows: Matrix, estimate: str, tol: float, max_iter: int, counts: Vector | None
    ) -> tuple[Tables, Fitted]:
        table = self.table
        tables = Tables(graph_of(table, arrows), self.priors, estimate)
        rows = Evidence(tables.graph, table.codes, table.weights)
        start = smoothed(tables, rows.seen if counts is None else counts)
        if counts is None and (table.codes.T.max(axis=0) == UNKNOWN).any():
            # A hidden variable's states are alike until chance tells them apart.
            is_open = tables.family.totals(rows.seen) == 0
            noises = self.random.exponential(size=(_HIDDEN_STARTS, len(start)))
            starts = [smoothed(tables, rows.seen + is_open * noise) for noise in noises]
            trials = [maximise(tables, rows, each, 0.0, _ROUGH_STEPS) for each in starts]
            start = max(trials, key=lambda trial: round(trial.log_likelihood, 6)).graph.tables
        return tables, maximise(tables, rows, start, tol, max_iter)


def complete(table: Coded, graph: Graph, random: np.random.Generator) -> tuple[Matrix, Vector]:
    """Codes and weights with every blank drawn. A small table's rows are drawn several times."""
    codes, weights = table.codes, table.weights
    is_partial = codes.min(axis=0) == UNKNOWN
    total = max(weights.sum(), len(weights))
    n_draws = np.clip(_DRAWN_ROWS // total, 1, _MOST_DRAWS) * min(total, 50 * len(weights))
    own = weights[is_partial]
    repeats = np.ceil(own * (n_draws / weights.sum()) - 1e-9).astype(np.intp).clip(1)
    rows = np.repeat(codes[:, is_partial].T, repeats, axis=0)
    drawn = Batch.of(graph, rows).complete(graph.tables, random)
    return (
        np.ascontiguousarray(np.hstack([codes[:, ~is_partial], drawn.T])),
        np.append(weights[~is_partial], np.repeat(own / repeats, repeats)),
    )
