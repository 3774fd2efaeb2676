"""Messages up and down a junction tree, compiled.

A bucket's product is never held whole. It is formed a block at a time, and added at once to every
table that is a sum of it. Items are scaled numbers, unless a product of them could underflow: then
the whole question starts again in logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.lanes import as_written
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.buckets import (
    ARITY,
    AT,
    BLOCK,
    CELLS,
    COUNT,
    HEAD,
    HELD,
    INDICES,
    IS_REACHED,
    MEMORY,
    NEXT,
    OUT,
    SCOPE,
    SIZE,
    Tree,
    lay_out,
    load,
    rescale,
    restrict,
)
from likelier.graphical.graph import Graph

#: What a run finds: the sum of all joint states' weights, also marginals, or the greatest weight.
SUM, MARGINALS, MAXIMUM = range(3)
#: Why a run returns.
DONE, PAUSED, NEEDS_MORE = range(3)
#: The fields of `Run.state`. `CURSOR` counts buckets up and then down; -1 is before the first.
ROW, CURSOR, IN_LOGS = range(3)

_SMALLEST = 1e-290
_CELLS_PER_CALL = 2**25
# An operand's header among the indices: its item, its kind, its place, and where its strides start.
_ITEM, _KIND, _PLACE, _HEADER = range(4)
_CONSTANT, _CONTIGUOUS, _GATHERED = range(3)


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
) -> int:
    """Go on with a run. It `NEEDS_MORE` if a row's tree is over `most_cells` or the memory."""
    as_written()
    variables, items, state, n = tree.variables, tree.items, run.state, len(order)
    n_factors, budget = len(tree.active), _CELLS_PER_CALL
    while state[ROW] < len(run.codes):
        row = state[ROW]
        if state[CURSOR] < 0:
            is_possible = restrict(graph, run.codes[row], run.allowed, run.active, run.wanted, tree)
            run.log_sums[row] = -np.inf
            if is_possible:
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
            _sweep(tree, v, is_down, run.joint, in_logs, run.task == MAXIMUM, memory, indices)
            if not is_down:
                run.log_sums[row] += rescale(
                    memory, items[own, AT], items[own, SIZE], tree.floors, own, in_logs
                )
                continue
            at, whole = items[len(items) - 1, OUT], -np.inf if in_logs else 0.0
            for j in range(variables[v, COUNT]):
                whole = _add_logs(whole, memory[at + j]) if in_logs else whole + memory[at + j]
            for j in range(variables[v, COUNT] if run.wanted[v] else 0):
                share = math.exp(memory[at + j] - whole) if in_logs else memory[at + j] / whole
                run.marginals[row, run.columns[v] + tree.picks[graph.state_starts[v] + j]] = share
            _pass_down(tree, v, run.joint, whole, in_logs, memory)
        if state[CURSOR] >= 0:
            state[ROW], state[CURSOR] = row + 1, -1
            state[IN_LOGS] *= row + 1 == len(run.codes)  # the last row's memory is read afterwards
    return DONE


@inline
def _add_logs(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@step
def _pass_down(tree: Tree, v: int, joint: int, whole: float, in_logs: bool, memory: Vector) -> None:
    """Replace each child's message by its posterior over that message, for the child to take."""
    items, member = tree.items, tree.variables[v, HEAD]
    while member >= 0:
        at, out = items[member, AT], items[member, OUT]
        for cell in range(items[member, SIZE] if out >= 0 else 0):
            after, before = memory[np.uintp(out + cell)], memory[np.uintp(at + cell)]
            if in_logs:
                after = after - whole - (before if member != joint and before > -np.inf else 0.0)
            else:
                after = after / whole / (before if member != joint and before > 0 else 1.0)
            memory[np.uintp(at + cell)] = after
        member = items[member, NEXT]


@step
def _sweep(
    tree: Tree,
    v: int,
    is_down: bool,
    joint: int,
    in_logs: bool,
    is_max: bool,
    memory: Vector,
    indices: Index,
) -> None:
    """Up, sum a bucket into its message. Down, times that message, into its children's and `v`."""
    variables, items, scopes, digits = tree.variables, tree.items, tree.scopes, tree.digits
    n_factors, single = len(tree.active), len(items) - 1
    own = n_factors + v
    width = items[own, ARITY] + 1
    for j in range(width):  # a counter, a size and a variable for each axis
        digits[2, j] = scopes[items[own, SCOPE] + j - 1] if j else v
        digits[0, j], digits[1, j] = 0, variables[digits[2, j], COUNT]
    n_outer, inner = width - 1, digits[1, width - 1]
    while n_outer and inner * digits[1, n_outer - 1] <= BLOCK:
        n_outer, inner = n_outer - 1, inner * digits[1, n_outer - 1]
    block = int(tree.needs[HELD])
    scopes[items[single, SCOPE]], items[single, ARITY], items[single, SIZE] = v, 1, digits[1, 0]

    # Operands are the bucket's items, then its own message, then on the way down its variable.
    length, end, free, item = _HEADER + width + inner, 0, block + inner, variables[v, HEAD]
    item = item if item >= 0 else own
    while item >= 0:
        is_output = item == own
        if is_down:
            is_child = (
                item >= n_factors
                and item != own
                and (item == single or variables[item - n_factors, IS_REACHED] > 0)
            )
            is_output = is_child or item == joint
        items[item, OUT] = -1 if not is_output else free if is_down else items[own, AT]
        for cell in range(items[item, SIZE] if is_output else 0):
            memory[np.uintp(items[item, OUT] + cell)] = -np.inf if in_logs else 0.0
        free += items[item, SIZE] * (is_output and is_down)
        _describe(tree, item, width, n_outer, inner, in_logs, indices, end)
        end += length
        if item in (own, single):
            item = single if item == own and is_down else -1
        else:
            item = items[item, NEXT] if items[item, NEXT] >= 0 else own

    inputs_end = end - length
    while True:
        constant = 0.0 if in_logs else 1.0
        for at in range(0, end, length):
            place = 0
            for j in range(n_outer):
                place += digits[0, j] * indices[np.uintp(at + _HEADER + j)]
            indices[at + _PLACE] = place
            if at < inputs_end and indices[at + _KIND] == _CONSTANT:
                constant *= memory[items[indices[at + _ITEM], AT] + place]
        if in_logs or constant > 0:
            for cell in range(inner):
                memory[np.uintp(block + cell)] = constant
            for at in range(0, end, length):
                item, kind, place = indices[at + _ITEM], indices[at + _KIND], indices[at + _PLACE]
                if at < inputs_end and kind != _CONSTANT:
                    _multiply(
                        memory,
                        block,
                        inner,
                        items[item, AT] + place,
                        indices,
                        at + length - inner,
                        kind,
                        in_logs,
                    )
            for at in range(0, end, length):
                out, kind = items[indices[at + _ITEM], OUT], indices[at + _KIND]
                if out >= 0:
                    _add(
                        memory,
                        block,
                        inner,
                        out + indices[at + _PLACE],
                        indices,
                        at + length - inner,
                        kind,
                        in_logs,
                        is_max,
                    )
        j = n_outer - 1
        while j >= 0 and digits[0, j] + 1 == digits[1, j]:
            digits[0, j], j = 0, j - 1
        if j < 0:
            return
        digits[0, j] += 1


@inline
def _describe(
    tree: Tree,
    item: int,
    width: int,
    n_outer: int,
    inner: int,
    in_logs: bool,
    indices: Index,
    at: int,
) -> None:
    """Write an operand's header, its stride along each axis, and its places within a block."""
    digits, first = tree.digits, tree.items[item, SCOPE]
    place, stride, inside = first + tree.items[item, ARITY] - 1, 1, 1
    for j in range(width - 1, -1, -1):
        has_axis = place >= first and tree.scopes[place] == digits[2, j]
        indices[at + _HEADER + j] = stride * has_axis
        place, stride = place - has_axis, stride * digits[1, j] if has_axis else stride
        inside = stride if j >= n_outer else inside
    kind = _GATHERED if in_logs or 1 < inside < inner else _CONSTANT if inside == 1 else _CONTIGUOUS
    indices[at + _ITEM], indices[at + _KIND] = item, kind
    start, count = at + _HEADER + width, 1
    indices[start] = 0
    for j in range(width - 1, n_outer - 1 if kind == _GATHERED else width, -1):
        stride = indices[at + _HEADER + j]
        for state in range(1, digits[1, j]):
            for cell in range(count):
                indices[np.uintp(start + state * count + cell)] = (
                    indices[np.uintp(start + cell)] + state * stride
                )
        count *= digits[1, j]


@inline
def _multiply(
    memory: Vector,
    block: int,
    inner: int,
    at: int,
    indices: Index,
    first: int,
    kind: int,
    in_logs: bool,
) -> None:
    if kind == _CONTIGUOUS:
        for cell in range(inner):
            memory[np.uintp(block + cell)] *= memory[np.uintp(at + cell)]
        return
    for cell in range(inner):
        old, value = (
            memory[np.uintp(block + cell)],
            memory[np.uintp(at + indices[np.uintp(first + cell)])],
        )
        memory[np.uintp(block + cell)] = old + value if in_logs else old * value


@inline
def _add(
    memory: Vector,
    block: int,
    inner: int,
    at: int,
    indices: Index,
    first: int,
    kind: int,
    in_logs: bool,
    is_max: bool,
) -> None:
    if kind == _CONTIGUOUS:
        for cell in range(inner):
            memory[np.uintp(at + cell)] += memory[np.uintp(block + cell)]
    elif kind == _CONSTANT:
        whole = 0.0
        for cell in range(inner):
            whole += memory[np.uintp(block + cell)]
        memory[at] += whole
    elif not in_logs:
        for cell in range(inner):
            memory[np.uintp(at + indices[np.uintp(first + cell)])] += memory[np.uintp(block + cell)]
    else:
        for cell in range(inner):
            place, value = (
                np.uintp(at + indices[np.uintp(first + cell)]),
                memory[np.uintp(block + cell)],
            )
            memory[place] = max(memory[place], value) if is_max else _add_logs(memory[place], value)


@jit
def trace_back(
    graph: Graph,
    order: Index,
    tree: Tree,
    memory: Vector,
    in_logs: bool,
    uniforms: Matrix,
    weights: Vector,
    out: Matrix,
) -> None:
    """After an upward pass, choose each variable given the later ones.

    With `uniforms`, that draws joint states. Without, it takes the greatest weights.
    """
    as_written()
    variables, items = tree.variables, tree.items
    for row in range(len(out)):
        for position in range(len(order) - 1, -1, -1):
            v = order[position]
            count = variables[v, COUNT]
            for s in range(count):
                weights[s] = 0.0 if in_logs else 1.0
            member = variables[v, HEAD] if count > 1 else -1
            while member >= 0:
                at, stride, first = items[member, AT], 1, items[member, SCOPE]
                for place in range(first + items[member, ARITY] - 1, first, -1):
                    at += out[row, tree.scopes[place]] * stride
                    stride *= variables[tree.scopes[place], COUNT]
                for s in range(count):
                    value = memory[at + s * stride]
                    weights[s] = weights[s] + value if in_logs else weights[s] * value
                member = items[member, NEXT]
            best = 0
            for s in range(count):
                best = s if weights[s] > weights[best] else best
            if len(uniforms):
                top = weights[best]
                for s in range(count):
                    weights[s] = math.exp(weights[s] - top) if in_logs else weights[s]
                best = draw(weights, count, uniforms[row, v])
            out[row, v] = best
        for v in range(len(order)):
            out[row, v] = tree.picks[graph.state_starts[v] + out[row, v]]


@inline
def draw(weights: Vector, count: int, uniform: float) -> int:
    """One of `count` states, by its weight. A state of weight 0 is never drawn."""
    left, chosen = 0.0, 0
    for s in range(count):
        left += weights[s]
    left *= uniform
    for s in range(count):
        chosen = s if weights[s] > 0 and left >= 0 else chosen
        left -= weights[s]
    return chosen
