"""The junction tree of an elimination order, laid out for the evidence at hand.

Each variable that is still free has a *bucket*: the factors in which it is the first to go, and the
messages of its children. Its own message is the sum of their product over it. Factors and messages
are *items*; the message of variable `v` is item `n_factors + v`. An item lists its free variables
in the order of elimination, over only the states that are left.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.graph import UNKNOWN, Graph
from likelier.graphical.ordering import MAX_WIDTH

#: Cells of a bucket's product that are held at once.
BLOCK = 1024
#: The fields of an item: its place and length in `scopes`, its place and size in memory, the next
#: item in its bucket, and where its posterior goes, or -1.
SCOPE, ARITY, AT, SIZE, NEXT, OUT = range(6)
#: The fields of a variable: how many states it has left, its position in the order, the first item
#: in its bucket, whether it is needed at all, and whether the downward pass must reach it.
COUNT, POSITION, HEAD, IS_NEEDED, IS_REACHED = range(5)
#: What a tree needs: cells of products, numbers of memory, of those for items, and gather indices.
CELLS, MEMORY, HELD, INDICES = range(4)


class Tree(NamedTuple):
    """`picks` lists the states that are left. `floors` is each item's least entry other than 0."""

    variables: Matrix
    items: Matrix
    scopes: Index
    picks: Index
    active: Array
    floors: Vector
    needs: Vector
    digits: Matrix


def new_tree(graph: Graph) -> Tree:
    n = len(graph.sizes)
    n_items = graph.n_factors + len(graph.sizes)
    width = min(len(graph.sizes), MAX_WIDTH)
    return Tree(
        np.empty((n, 5), np.intp),
        np.empty((n_items + 1, 6), np.intp),
        np.empty(len(graph.scopes) + (n + 1) * (width + 1), np.int32),
        np.empty(graph.state_starts[-1], np.intp),
        np.empty(graph.n_factors, bool),
        np.empty(n_items),
        np.empty(4),
        np.empty((3, 2 * MAX_WIDTH), np.intp),
    )


@step
def restrict(
    graph: Graph, codes: Index, allowed: Array, active: Array, wanted: Array, tree: Tree
) -> bool:
    """Find the states and the factors that matter, and say whether every variable has a state.

    In a Bayesian network, a variable with no descendant that is observed or wanted sums to 1.
    """
    as_written()
    variables, starts, is_possible = tree.variables, graph.state_starts, True
    for v in range(len(codes)):
        variables[v, IS_REACHED] = wanted[v]
        variables[v, IS_NEEDED] = wanted[v] or codes[v] != UNKNOWN or len(graph.upward) == 0
    for factor in range(len(active)):
        tree.active[factor] = active[factor]
    for v in graph.upward:
        tree.active[v] = active[v] and variables[v, IS_NEEDED] > 0
        for edge in range(
            graph.scope_starts[v], graph.scope_starts[v + 1] if tree.active[v] else 0
        ):
            variables[graph.scopes[edge], IS_NEEDED] = 1
    for v in range(len(codes)):
        count = 0
        for state in range(graph.sizes[v]):
            if allowed[starts[v] + state] and (codes[v] == UNKNOWN or codes[v] == state):
                tree.picks[starts[v] + count], count = state, count + 1
        variables[v, COUNT] = count if variables[v, IS_NEEDED] else 1
        is_possible &= count > 0
    return is_possible


@step
def lay_out(graph: Graph, order: Index, tree: Tree) -> None:
    """Give every item its variables, its bucket and its memory, and fill in `needs`."""
    as_written()
    variables, items, scopes, needs = tree.variables, tree.items, tree.scopes, tree.needs
    n_factors, used = len(tree.active), 0
    cells = held = outputs = indices = largest = 0.0
    for position in range(len(order)):
        variables[order[position], POSITION], variables[order[position], HEAD] = position, -1
        largest = max(largest, variables[order[position], COUNT])
    for turn in range(n_factors + len(order)):
        v = order[turn - n_factors] if turn >= n_factors else -1
        item, arity, n_inputs, inputs = turn if v < 0 else n_factors + v, 0, 2, 0.0
        if not (tree.active[turn] if v < 0 else variables[v, COUNT] > 1):
            continue
        for edge in range(
            graph.scope_starts[turn] if v < 0 else 0, graph.scope_starts[turn + 1] if v < 0 else 0
        ):
            if variables[graph.scopes[edge], COUNT] > 1 and arity <= MAX_WIDTH:
                arity = _insert(variables, scopes, used, arity, graph.scopes[edge])
        member = variables[v, HEAD] if v >= 0 else -1
        while member >= 0:
            for place in range(
                items[member, SCOPE] + 1, items[member, SCOPE] + items[member, ARITY]
            ):
                if arity <= MAX_WIDTH:
                    arity = _insert(variables, scopes, used, arity, scopes[place])
            n_inputs = n_inputs + 1
            inputs = inputs + items[member, SIZE]
            member = items[member, NEXT]

        size = 1.0
        for place in range(used, used + arity):
            size *= variables[scopes[place], COUNT]
        if arity > MAX_WIDTH or held + size > 2.0**62:
            needs[CELLS] = needs[MEMORY] = needs[HELD] = needs[INDICES] = np.inf
            return
        items[item, SCOPE] = used
        items[item, ARITY] = arity
        items[item, AT] = held
        items[item, SIZE] = size
        items[item, OUT] = -1
        if arity:
            items[item, NEXT], variables[scopes[used], HEAD] = variables[scopes[used], HEAD], item
        if v >= 0:
            if arity and variables[v, IS_REACHED]:
                variables[scopes[used], IS_REACHED] = 1
            whole = size * variables[v, COUNT]
            inner = whole if whole < BLOCK else max(BLOCK, largest)
            cells, outputs = cells + whole, max(outputs, inputs + variables[v, COUNT] + inner)
            indices = max(indices, n_inputs * (inner + arity + 5))
        used, held = used + arity, held + size
    items[len(items) - 1, SCOPE] = used  # of the last item, which is one variable's marginal
    needs[CELLS], needs[MEMORY], needs[HELD], needs[INDICES] = cells, held + outputs, held, indices


@inline
def _insert(variables: Matrix, scopes: Index, first: int, count: int, v: int) -> int:
    """Add a variable to a list in the order of elimination, and give its new length."""
    at = first + count
    while at > first and variables[scopes[np.uintp(at - 1)], POSITION] > variables[v, POSITION]:
        at -= 1
    if at > first and scopes[np.uintp(at - 1)] == v:
        return count
    for place in range(first + count, at, -1):
        scopes[np.uintp(place)] = scopes[np.uintp(place - 1)]
    scopes[np.uintp(at)] = v
    return count + 1


@step
def load(graph: Graph, tree: Tree, memory: Vector, in_logs: bool) -> float:
    """Copy the factors' entries that are left, scaled to at most 1. Gives the log of the scale."""
    as_written()
    log_scale = 0.0
    for factor in range(len(tree.active)):
        if tree.active[factor]:
            at, size = tree.items[factor, AT], tree.items[factor, SIZE]
            exchange(graph, tree, factor, memory, in_logs, memory[:0], 0.0)
            log_scale += rescale(memory, at, size, tree.floors, factor, in_logs)
    return log_scale


@inline
def exchange(
    graph: Graph,
    tree: Tree,
    factor: int,
    memory: Vector,
    in_logs: bool,
    counts: Vector,
    weight: float,
) -> None:
    """Copy a factor's entries to its item. Or, given `counts` like tables, add the item there."""
    variables, items, picks, digits = tree.variables, tree.items, tree.picks, tree.digits
    first, arity, at = items[factor, SCOPE], items[factor, ARITY], items[factor, AT]
    entry, stride = graph.table_starts[factor], 1
    for edge in range(graph.scope_starts[factor + 1] - 1, graph.scope_starts[factor] - 1, -1):
        v = graph.scopes[edge]
        for j in range(arity):
            if tree.scopes[first + j] == v:
                digits[0, j], digits[1, j], digits[2, j] = graph.state_starts[v], stride, v
        entry, stride = entry + picks[graph.state_starts[v]] * stride, stride * graph.sizes[v]
    for cell in range(at, at + items[factor, SIZE]):
        if len(counts):
            value = memory[np.uintp(cell)]
            counts[np.uintp(entry)] += weight * (math.exp(value) if in_logs else value)
        else:
            value = graph.tables[np.uintp(entry)]
            memory[np.uintp(cell)] = math.log(value) if in_logs else value
        for j in range(arity - 1, -1, -1):
            old, start = digits[0, j], graph.state_starts[digits[2, j]]
            digits[0, j] = old + 1 if old + 1 < start + variables[digits[2, j], COUNT] else start
            entry += (picks[np.uintp(digits[0, j])] - picks[np.uintp(old)]) * digits[1, j]
            if digits[0, j] > old:
                break


@step
def rescale(memory: Vector, at: int, size: int, floors: Vector, item: int, in_logs: bool) -> float:
    """Make an item's greatest entry 1, and note its least but 0. Gives the log of the scale."""
    top, least = -np.inf, np.inf
    for cell in range(size):
        value = memory[np.uintp(at + cell)]
        top, least = value if value > top else top, value if 0 < value < least else least
    floors[item] = 1.0 if in_logs else least / top
    if in_logs or not top > 1e-300:
        for cell in range(size):
            value = memory[np.uintp(at + cell)]
            memory[np.uintp(at + cell)] = value - top if in_logs else value / top
        return top if in_logs else math.log(top)
    inverse = 1 / top
    for cell in range(size):
        memory[np.uintp(at + cell)] *= inverse
    return math.log(top)
