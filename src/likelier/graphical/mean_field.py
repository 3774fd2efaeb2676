"""Mean field: the independent distribution that gives the highest lower bound on log Z."""

import math

import numpy as np

from likelier.core.jit import jit
from likelier.core.simd.lanes import as_written
from likelier.core.threads import checkpoint
from likelier.core.types import Array, Index, Vector
from likelier.graphical.constraints import feasible_state
from likelier.graphical.graph import Graph, Question
from likelier.graphical.loopy import Beliefs, propagate

_FIRST_SWEEPS = 20
_NEGLIGIBLE = 1e-30


def ascend(
    question: Question, allowed: Array, max_iter: int, tol: float, random: np.random.RandomState
) -> Beliefs:
    """Coordinate ascent from loopy beliefs, until no probability changes by `tol`.

    Independent variables that could together hit a zero would make the bound minus infinity. So
    those start at one feasible joint state, and only ever gain states that are safe.
    """
    graph = question.graph
    q = propagate(question, allowed, False, _FIRST_SWEEPS, tol, 0.5).marginals
    q *= 1 + 0.01 * random.random_sample(len(q))  # off any saddle between symmetric modes
    states, is_bound = feasible_state(question, q)
    q[graph.by_state(is_bound)] = 0
    q[(graph.state_starts[:-1] + states)[is_bound]] = 1
    q /= graph.by_state(graph.sums(q))

    logs = graph.log_tables()
    room = (
        np.empty(graph.sizes.max()),
        np.empty(np.diff(graph.scope_starts).max(initial=0), np.intp),
    )
    fixed, is_due = (graph, logs, allowed, question.active, q), np.ones(len(states), bool)
    n_iter, change = 0, np.inf
    while change >= tol and n_iter < max_iter:
        checkpoint()
        change, n_iter = _sweep(*fixed, is_due, tol / 16, True, *room), n_iter + 1
    is_due[:] = True
    return Beliefs(q, _sweep(*fixed, is_due, 0.0, False, *room), change < tol, n_iter)


@jit
def _sweep(
    graph: Graph,
    logs: Vector,
    allowed: Array,
    active: Array,
    q: Vector,
    is_due: Array,
    ripple: float,
    updates: bool,
    scores: Vector,
    digits: Index,
) -> float:
    """Update each variable and give the greatest change; or leave them, and give the bound.

    A variable is due again only when a neighbour has changed by more than a `ripple`.
    """
    as_written()
    starts, scopes, change, bound = graph.state_starts, graph.scopes, 0.0, 0.0
    for v in range(len(graph.sizes)):
        if not is_due[v]:
            continue
        own, size, moved = starts[v], graph.sizes[v], 0.0
        for s in range(size):
            scores[s] = 0.0 if allowed[own + s] else -np.inf
        for place in range(graph.edge_starts[v], graph.edge_starts[v + 1]):
            factor = graph.owners[graph.edges[place]]
            first = graph.scope_starts[factor]
            axis = graph.edges[place] - graph.scope_starts[factor]
            arity = graph.scope_starts[factor + 1] - first
            if not active[factor] or (axis > 0 and not updates):  # the bound counts a factor once
                continue
            for j in range(arity):
                digits[j] = starts[scopes[first + j]]
            for entry in range(graph.table_starts[factor], graph.table_starts[factor + 1]):
                weight = 1.0
                for j in range(arity):
                    weight *= q[digits[j]] if j != axis else 1.0
                scores[digits[axis] - own] += weight * logs[entry] if weight > 0 else 0.0
                for j in range(arity - 1, -1, -1):
                    digits[j] += 1
                    if digits[j] < starts[scopes[first + j] + 1]:
                        break
                    digits[j] = starts[scopes[first + j]]

        top, whole = -np.inf, 0.0
        for s in range(size):
            top = max(top, scores[s])
            bound += (
                q[own + s] * (scores[s] - math.log(q[own + s]))
                if q[own + s] > 0 and not updates
                else 0.0
            )
        for s in range(size if updates else 0):
            scores[s] = math.exp(scores[s] - top)
            scores[s] *= scores[s] > _NEGLIGIBLE
            whole += scores[s]
        for s in range(size if updates else 0):
            moved, q[own + s] = max(moved, abs(scores[s] / whole - q[own + s])), scores[s] / whole
        for place in range(graph.edge_starts[v], graph.edge_starts[v + 1] if moved > ripple else 0):
            factor = graph.owners[graph.edges[place]]
            for edge in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
                is_due[scopes[edge]] = True
        change, is_due[v] = max(change, moved), False
    return change if updates else bound
