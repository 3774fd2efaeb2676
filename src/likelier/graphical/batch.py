"""Exact inference on many rows of evidence: marginals, expected counts, and blanks drawn."""

from typing import NamedTuple

import numpy as np

from likelier.core.fold import Sums, fold
from likelier.core.jit import jit, read_only
from likelier.core.simd.lanes import as_written
from likelier.core.threads import blocks, parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.buckets import CELLS, Tree, exchange, new_tree
from likelier.graphical.exact import EASY, Exact, improved, new_run
from likelier.graphical.graph import UNKNOWN, Graph, Question, starts_of
from likelier.graphical.products import EVERY_FACTOR
from likelier.graphical.propagation import DONE, IN_LOGS, MARGINALS, ROW, SUM, Run, advance
from likelier.graphical.tracing import trace_back

_NANOSECONDS_PER_BLOCK = 2e6


class _Harvest(NamedTuple):
    """Rows' posteriors go to `counts` by their `weights`, or `uniforms` draw them into `drawn`."""

    weights: Vector
    counts: Vector
    uniforms: Matrix
    drawn: Matrix
    room: Vector


class Batch:
    """An order of elimination that suits all the rows of `codes`, whatever the tables hold."""

    def __init__(
        self, exact: Exact, question: Question, codes: Matrix, memory: float | None = None
    ) -> None:
        graph = question.graph
        # No row leaves more states free than this one would.
        is_always = codes.min(axis=0, initial=0) != UNKNOWN
        wanted = question.wanted | (codes.max(axis=0, initial=UNKNOWN) != UNKNOWN)
        worst = np.where(is_always, 0, UNKNOWN)[None]
        run = new_run(question._replace(wanted=wanted), SUM, worst, graph.state_starts, -1)
        sizing = new_tree(graph)
        self._order = improved(graph, exact.order, sizing, run, len(codes))
        self._exact, self._question, self._codes, self._memory = exact, question, codes, memory
        #: The cells of the largest junction tree that a row can need.
        self.cells = float(sizing.needs[CELLS])
        self._cost = 200 * len(graph.sizes) + min(self.cells, 8 * EASY)

    @classmethod
    def of(cls, graph: Graph, codes: Matrix) -> "Batch":
        n, allowed = len(graph.sizes), np.ones(graph.state_starts[-1], bool)
        active = np.ones(graph.n_factors, bool)
        question = Question(graph, np.full(n, UNKNOWN), allowed, active, np.zeros(n, bool))
        return cls(Exact(graph), question, codes)

    def marginals(self) -> tuple[Vector, Matrix]:
        """Each row's log weight, and side by side the marginals of the wanted variables."""
        question, codes = self._question, self._codes
        task = MARGINALS if question.wanted.any() else SUM
        runs = parallel_map(
            lambda part: self._run(question, task, codes[part]), tasks(len(codes), self._cost)
        )
        return np.concatenate([r.log_sums for r in runs]), np.vstack([r.marginals for r in runs])

    def expected_counts(self, tables: Vector, weights: Vector) -> tuple[float, Vector]:
        """The rows' weighted log weight, and the sum of their posteriors for every factor.

        In a Bayesian network, a row adds nothing to a blank that has no observed descendant.
        """
        question = self._with(tables)

        def summarise(codes: Matrix, weights: Vector) -> Sums:
            harvest = self._harvest(weights, len(tables), np.empty((0, 0)))
            run = self._run(question, MARGINALS, codes, EVERY_FACTOR, harvest)
            return Sums((float(run.log_sums @ weights), harvest.counts))

        cells = self._block * len(question.codes)
        log_sum, counts = fold(
            summarise, self._codes, weights, cells=cells, size=len(tables), is_costly=True
        )
        return log_sum, counts

    def complete(self, tables: Vector, random: np.random.Generator) -> Matrix:
        """The rows, with their blanks drawn from their posteriors."""
        question = self._with(tables)._replace(wanted=np.ones(self._codes.shape[1], bool))
        parts, out = blocks(len(self._codes), self._block), self._codes.copy()

        def draw(task: tuple[slice, np.random.Generator]) -> None:
            codes = self._codes[task[0]]
            harvest = self._harvest(np.empty(0), 0, task[1].random(codes.shape))
            self._run(question, SUM, codes, -1, harvest)
            out[task[0]] = np.where(codes == UNKNOWN, harvest.drawn, codes)

        parallel_map(draw, list(zip(parts, random.spawn(len(parts)), strict=True)))
        return out

    @property
    def _block(self) -> int:
        return int(_NANOSECONDS_PER_BLOCK / self._cost) + 1

    def _with(self, tables: Vector) -> Question:
        graph = self._question.graph._replace(tables=read_only(tables))
        return self._question._replace(graph=graph)

    def _harvest(self, weights: Vector, n_cells: int, uniforms: Matrix) -> _Harvest:
        room = np.empty(self._question.graph.sizes.max())
        drawn = np.zeros(uniforms.shape, np.intp)
        return _Harvest(read_only(weights), np.zeros(n_cells), uniforms, drawn, room)

    def _run(
        self,
        question: Question,
        task: int,
        codes: Matrix,
        joint: int = -1,
        harvest: _Harvest | None = None,
    ) -> Run:
        graph, exact = question.graph, self._exact
        columns = starts_of(graph.sizes * (question.wanted & (task == MARGINALS)))
        run = new_run(question, task, np.array(codes, np.intp, order="C"), columns, joint)
        tree, go = new_tree(graph), (advance, len(codes)) if harvest is None else (_each, harvest)
        while exact.finish(graph, self._order, tree, run, 8 * EASY, self._memory, *go) is None:
            # This row needs an order of its own.
            row = int(run.state[ROW])
            alone = exact.solve(question._replace(codes=run.codes[row]), task, self._memory, joint)
            run.log_sums[row], run.state[ROW] = alone.log_sum, row + 1
            is_wanted = graph.by_state(np.diff(columns)) > 0
            run.marginals[row] = alone.run.marginals[0, is_wanted]
            if harvest is not None and alone.log_sum > -np.inf:
                in_logs = bool(alone.run.state[IN_LOGS])
                _reap(graph, alone.order, alone.tree, alone.memory, in_logs, row, harvest)
        return run


@jit
def _each(
    graph: Graph,
    order: Index,
    tree: Tree,
    run: Run,
    most_cells: float,
    memory: Vector,
    indices: Index,
    harvest: _Harvest,
) -> int:
    """`advance`, with each row reaped before the next overwrites it."""
    as_written()
    for row in range(run.state[ROW], len(run.codes)):
        outcome = advance(graph, order, tree, run, most_cells, memory, indices, row + 1)
        if outcome != DONE:
            return outcome
        if run.log_sums[row] > -np.inf:
            _reap(graph, order, tree, memory, run.state[IN_LOGS] > 0, row, harvest)
        run.state[IN_LOGS] = 0
    return DONE


@jit
def _reap(
    graph: Graph,
    order: Index,
    tree: Tree,
    memory: Vector,
    in_logs: bool,
    row: int,
    harvest: _Harvest,
) -> None:
    as_written()
    if len(harvest.uniforms):
        uniforms, drawn = harvest.uniforms[row : row + 1], harvest.drawn[row : row + 1]
        trace_back(graph, order, tree, memory, in_logs, uniforms, harvest.room, drawn)
        return
    for factor in range(len(tree.active)):
        if tree.active[factor]:
            exchange(graph, tree, factor, memory, in_logs, harvest.counts, harvest.weights[row])
