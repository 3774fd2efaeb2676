"""Exact inference: finding a good order once, a better one for a hard question, and the memory."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from likelier.core.checks import available_memory
from likelier.core.threads import blocks, checkpoint
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical import ordering
from likelier.graphical.buckets import (
    ARITY,
    AT,
    CELLS,
    COUNT,
    INDICES,
    MEMORY,
    SCOPE,
    SIZE,
    Tree,
    new_tree,
)
from likelier.graphical.constraints import consistent_states
from likelier.graphical.graph import Graph, ImpossibleEvidence, Question
from likelier.graphical.propagation import (
    IN_LOGS,
    MAXIMUM,
    NEEDS_MORE,
    PAUSED,
    SUM,
    Run,
    advance,
)
from likelier.graphical.tracing import trace_back

#: Bytes of tables that exact inference may use unless told otherwise, if they are available.
DEFAULT_MEMORY = 2**32

EASY = 2**18  # cells, up to which the model's own order is used as it is
_HOPELESS = 2.0**44  # cells, from which more trials will not bring an order within reach
_FIRST_ROOM = 2**13
_CELLS_PER_TRIAL = 4000  # for each variable: a trial costs about a tenth of as many cells
_MOST_TRIALS = 300
_VARIABLE_TRIALS = 300_000  # in all, which bounds the time before a refusal
_NO_MEMORY, _NO_INDICES = np.empty(0), np.empty(0, np.intp)


class Solution(NamedTuple):
    """A finished run, and what it left in memory."""

    graph: Graph
    order: Index
    tree: Tree
    run: Run
    memory: Vector

    @property
    def log_sum(self) -> float:
        return float(self.run.log_sums[0])

    def joint(self) -> Array:
        """The posterior of the variables of the factor `run.joint`."""
        graph, (variables, items, scopes, picks, *_), factor = self.graph, self.tree, self.run.joint
        scope = graph.scope(factor)
        (first, arity, at, size) = items[factor, [SCOPE, ARITY, AT, SIZE]]
        free, values = scopes[first : first + arity].tolist(), self.memory[at : at + size]
        values = np.exp(values) if self.run.state[IN_LOGS] else values
        axes = [free.index(v) for v in scope if v in free]
        values = values.reshape(variables[free, COUNT]).transpose(axes)
        out = np.zeros(graph.sizes[scope])
        states = (picks[graph.state_starts[v] :][: variables[v, COUNT]] for v in scope)
        out[np.ix_(*states)] = values.reshape(variables[scope, COUNT])
        return out

    def trace(self, uniforms: Matrix) -> Matrix:
        """A joint state for each line of uniform numbers, or the best if there are none."""
        out = np.empty((max(len(uniforms), 1), len(self.order)), np.intp)
        fixed = self.graph, self.order, self.tree, self.memory, bool(self.run.state[IN_LOGS])
        trace_back(*fixed, uniforms, np.empty(self.graph.sizes.max()), out)
        return out


class Exact:
    """Exact inference on one model. Any thread may use it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._room = graph, (_FIRST_ROOM, _FIRST_ROOM)

    @cached_property
    def order(self) -> Index:
        n, active = len(self._graph.sizes), np.ones(self._graph.n_factors, bool)
        return _search(self._graph, self._graph.sizes, active, np.arange(n), np.inf, 3)[1]

    def solve(
        self, question: Question, task: int, memory: float | None, joint: int = -1
    ) -> Solution:
        graph = question.graph
        run = new_run(question, task, question.codes[None], graph.state_starts, joint)
        tree = new_tree(graph)
        order = self.order
        room = self.finish(graph, order, tree, run, EASY, memory)
        if room is None:
            try:
                run = run._replace(allowed=consistent_states(question))
            except ImpossibleEvidence:
                run.log_sums[0] = -np.inf
                return Solution(graph, order, tree, run, _NO_MEMORY)
            order = improved(graph, order, tree, run)
            room = self.finish(graph, order, tree, run, np.inf, memory)
            if room is None:
                raise MemoryError(_refusal(tree, memory, bool(len(graph.upward))))
        return Solution(graph, order, tree, run, room)

    def sample(
        self, question: Question, count: int, random: np.random.RandomState, memory: float | None
    ) -> Matrix:
        solution, n = self.solve(question, SUM, memory), len(question.codes)
        if solution.log_sum == -np.inf:
            raise ImpossibleEvidence
        parts = (
            random.random_sample((part.stop - part.start, n)) for part in blocks(count, 2**20 // n)
        )
        return np.vstack(
            [np.empty((0, n), np.int32), *(solution.trace(u).astype(np.int32) for u in parts)]
        )

    def finish(
        self,
        graph: Graph,
        order: Index,
        tree: Tree,
        run: Run,
        most_cells: float,
        budget: float | None,
        go: Callable[..., int] = advance,
        last: Any = 1,
    ) -> Vector | None:
        """Finish a run and give its memory; or None, at a row whose tree is too large.

        `go` is `advance` or its like, and `last` is its last argument.
        """
        sizes = self._room if budget is None and most_cells <= EASY else (0, 0)
        while True:
            memory, indices = np.empty(sizes[0]), np.empty(sizes[1], np.intp)
            while (
                outcome := go(graph, order, tree, run, float(most_cells), memory, indices, last)
            ) == PAUSED:
                checkpoint()
            if outcome != NEEDS_MORE:
                return memory
            needs = tree.needs
            if needs[CELLS] > most_cells or _bytes(tree) > _budget(budget, _bytes(tree)):
                return None
            sizes = max(sizes[0], int(needs[MEMORY])), max(sizes[1], int(needs[INDICES]))
            if needs[CELLS] <= EASY:  # enough for most later questions too
                self._room = max(self._room[0], sizes[0]), max(self._room[1], sizes[1])


def most_probable(exact: Exact, question: Question, memory: float | None) -> Index:
    solution = exact.solve(question, MAXIMUM, memory)
    if solution.log_sum == -np.inf:
        raise ImpossibleEvidence
    return solution.trace(np.empty((0, 0)))[0]


def new_run(
    question: Question,
    task: int,
    codes: Matrix,
    columns: Index,
    joint: int,
) -> Run:
    outputs = np.empty((len(codes), columns[-1])), np.empty(len(codes)), np.array([0, -1, 0])
    return Run(
        task, codes, question.allowed, question.active, question.wanted, joint, columns, *outputs
    )


def _cells(graph: Graph, order: Index, tree: Tree, run: Run) -> float:
    """Lay a run's tree out, and give its size."""
    tree.needs[:] = 0
    advance(
        graph,
        order,
        tree,
        run._replace(state=np.array([0, -1, 0])),
        -1.0,
        _NO_MEMORY,
        _NO_INDICES,
        1,
    )
    return float(tree.needs[CELLS])


def improved(graph: Graph, order: Index, tree: Tree, run: Run, uses: int = 1) -> Index:
    """The best order that is worth looking for, for the states and factors that a run leaves."""
    cells = _cells(graph, order, tree, run)
    counts, active = tree.variables[:, COUNT].copy(), tree.active.copy()
    cells, order = _search(graph, counts, active, order, cells, uses)
    if cells > 64 * EASY:
        for other in ordering.sweep_orders(graph, counts, active):
            if (size := _cells(graph, other, tree, run)) < cells:
                cells, order = size, other
    _cells(graph, order, tree, run)
    return order


def _search(
    graph: Graph, counts: Index, active: Array, order: Index, cells: float, uses: int
) -> tuple[float, Index]:
    """Try greedy orders for as long as that costs a small part of using the best so far."""
    limit, n = [cells], len(counts)
    trials = ordering.greedy_orders(graph, counts, active, limit)
    for done, (size, other) in enumerate(
        islice(trials, min(_MOST_TRIALS, _VARIABLE_TRIALS // n + 1)), 1
    ):
        checkpoint()
        if size < limit[0]:
            limit[0], order = size, other
        if done * n * _CELLS_PER_TRIAL > limit[0] * uses or (done >= 3 and limit[0] > _HOPELESS):
            break
    return limit[0], order


def _bytes(tree: Tree) -> float:
    return 8 * float(tree.needs[MEMORY] + tree.needs[INDICES])


def _budget(memory: float | None, needed: float) -> float:
    return min(DEFAULT_MEMORY, available_memory(needed)) if memory is None else memory


def _refusal(tree: Tree, memory: float | None, is_directed: bool) -> str:
    needed = _bytes(tree)
    size = f"{needed / 1e9:,.3g} GB" if needed < np.inf else "more than 1e+09 GB"
    others = "'loopy', 'mean-field'" + (
        ", 'gibbs' or 'likelihood-weighting'" if is_directed else " or 'gibbs'"
    )
    return (
        f"Exact inference would take {size} of tables, and its budget is "
        f"{_budget(memory, needed) / 1e9:,.3g} GB. Raise memory, or approximate with the method "
        f"{others}."
    )
