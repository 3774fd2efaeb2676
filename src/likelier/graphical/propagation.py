"""Messages up and down a junction tree, compiled.

Items are scaled numbers, unless a product of them could underflow: then the whole question starts
again in logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.simd.lanes import as_written
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.buckets import (
    AT,
    CELLS,
    COUNT,
    HEAD,
    INDICES,
    IS_REACHED,
    MEMORY,
    NEXT,
    OUT,
    SIZE,
    Tree,
    lay_out,
    load,
    rescale,
    restrict,
)
from likelier.graphical.graph import Graph
from likelier.graphical.products import EVERY_FACTOR, add_logs, sweep

#: What a run finds: the sum of all joint states' weights, also marginals, or the greatest weight.
SUM, MARGINALS, MAXIMUM = range(3)
#: Why a run returns.
DONE, PAUSED, NEEDS_MORE = range(3)
#: The fields of `Run.state`. `CURSOR` counts buckets up and then down; -1 is before the first.
ROW, CURSOR, IN_LOGS = range(3)

_SMALLEST = 1e-290
_CELLS_PER_CALL = 2**25


class Run(NamedTuple):
    """Rows of `codes` in; their `log_sums`, and wanted `marginals` at their `columns`, out.

    The posterior of the factor `joint`, unless that is -1, replaces it in memory.
    """

    task: int
    codes: Matrix
    allowed: Array
    active: Array
    wanted: Array
    joint: int
    columns: Index
    marginals: Matrix
    log_sums: Vector
    state: Index


@jit
def advance(
    graph: Graph,
    order: Index,
    tree: Tree,
    run: Run,
    most_cells: float,
    memory: Vector,
    indices: Index,
    stop: int,
) -> int:
    """Go on up to the row `stop`. It `NEEDS_MORE` if a tree is over `most_cells` or the memory."""
    as_written()
    variables, items, state, n = tree.variables, tree.items, run.state, len(order)
    n_factors, budget = len(tree.active), _CELLS_PER_CALL
    while state[ROW] < stop:
        row = state[ROW]
        if state[CURSOR] < 0:
            is_possible = restrict(graph, run.codes[row], run.allowed, run.active, run.wanted, tree)
            run.log_sums[row] = -np.inf
            if is_possible:
                for v in range(n if run.joint == EVERY_FACTOR else 0):
                    variables[v, IS_REACHED] = 1
                lay_out(graph, order, tree)
                needs = tree.needs
                if (
                    needs[CELLS] > most_cells
                    or needs[MEMORY] > len(memory)
                    or needs[INDICES] > len(indices)
                ):
                    return NEEDS_MORE
                state[IN_LOGS] |= run.task == MAXIMUM
                run.log_sums[row] = load(graph, tree, memory, state[IN_LOGS] > 0)
            state[CURSOR], budget = 0, budget - 50 * (n + n_factors)

        in_logs = state[IN_LOGS] > 0
        while (
            0 <= state[CURSOR] < (2 * n if run.task == MARGINALS else n)
            and run.log_sums[row] > -np.inf
        ):
            if budget < 0:
                return PAUSED
            is_down = state[CURSOR] >= n
            v = order[2 * n - 1 - state[CURSOR] if is_down else state[CURSOR]]
            state[CURSOR] += 1
            if is_down and run.wanted[v]:
                for s in range(graph.sizes[v]):
                    run.marginals[row, run.columns[v] + s] = s == tree.picks[graph.state_starts[v]]
            if variables[v, COUNT] <= 1 or (is_down and not variables[v, IS_REACHED]):
                continue
            own, member, floor = n_factors + v, variables[v, HEAD], 1.0
            while member >= 0 and not is_down:
                floor, member = floor * tree.floors[member], items[member, NEXT]
            if floor < _SMALLEST:
                state[CURSOR], state[IN_LOGS] = -1, 1
                break
            budget -= items[own, SIZE] * variables[v, COUNT]
            sweep(tree, v, is_down, run.joint, in_logs, run.task == MAXIMUM, memory, indices)
            if not is_down:
                run.log_sums[row] += rescale(
                    memory, items[own, AT], items[own, SIZE], tree.floors, own, in_logs
                )
                continue
            at, whole = items[len(items) - 1, OUT], -np.inf if in_logs else 0.0
            for j in range(variables[v, COUNT]):
                whole = add_logs(whole, memory[at + j]) if in_logs else whole + memory[at + j]
            for j in range(variables[v, COUNT] if run.wanted[v] else 0):
                share = math.exp(memory[at + j] - whole) if in_logs else memory[at + j] / whole
                run.marginals[row, run.columns[v] + tree.picks[graph.state_starts[v] + j]] = share
            _pass_down(tree, v, whole, in_logs, memory)
        if state[CURSOR] >= 0:
            state[ROW], state[CURSOR] = row + 1, -1
            state[IN_LOGS] *= row + 1 == stop  # the last row's memory is read afterwards
    return DONE


@step
def _pass_down(tree: Tree, v: int, whole: float, in_logs: bool, memory: Vector) -> None:
    """Replace each child's message by its posterior over that message, for the child to take."""
    items, member = tree.items, tree.variables[v, HEAD]
    while member >= 0:
        at, out, is_message = items[member, AT], items[member, OUT], member >= len(tree.active)
        for cell in range(items[member, SIZE] if out >= 0 else 0):
            after, before = memory[np.uintp(out + cell)], memory[np.uintp(at + cell)]
            if in_logs:
                after = after - whole - (before if is_message and before > -np.inf else 0.0)
            else:
                after = after / whole / (before if is_message and before > 0 else 1.0)
            memory[np.uintp(at + cell)] = after
        member = items[member, NEXT]
