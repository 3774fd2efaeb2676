"""Joint states from a junction tree's upward messages: the best one, or random ones."""

import math

from likelier.core.jit import inline, jit
from likelier.core.simd.lanes import as_written
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.buckets import (
    ARITY,
    AT,
    COUNT,
    HEAD,
    NEXT,
    SCOPE,
    Tree,
)
from likelier.graphical.graph import Graph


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
