"""What the zeros in a model's tables rule out, and a joint state that avoids them all."""

from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.simd.lanes import as_written
from likelier.core.threads import checkpoint
from likelier.core.types import Array, Index, Vector
from likelier.graphical.graph import Graph, ImpossibleEvidence, Question

_FOUND, _NONE, _GAVE_UP = range(3)
_RESTARTS = 60
_QUEUED, _TRAILED = range(2)


class _State(NamedTuple):
    """The states still `allowed`, a `trail` of those taken away, and the factors to check."""

    allowed: Array
    is_constraint: Array
    queue: Index
    is_queued: Array
    trail: Index
    counters: Index
    is_supported: Array
    digits: Index


def consistent_states(question: Question) -> Array:
    """The states that no single factor rules out, given the others that are left."""
    state = _start(question)
    _finish(question.graph, state, np.empty(0), np.empty(0), 0)
    return state.allowed


def feasible_state(question: Question, preferences: Vector) -> tuple[Index, Array]:
    """A joint state of positive probability, which leans to the states that are preferred.

    Also says which variables are in a factor that has zeros. The search keeps arc consistency, and
    after each restart begins with the variables that have failed most.
    """
    graph, failures = question.graph, np.ones(len(question.codes))
    for restart in range(_RESTARTS):
        checkpoint()
        state = _start(question)
        is_bound = np.bincount(graph.scopes, state.is_constraint[graph.owners], len(failures)) > 0
        if _finish(
            graph,
            state,
            preferences,
            failures * is_bound if not restart else failures,
            20 * (1 + restart),
        ):
            scores = np.where(state.allowed, preferences, -np.inf)
            return best_states(graph, scores), is_bound
    raise ValueError("No joint state that avoids the tables' zeros was found. There may be none.")


def best_states(graph: Graph, scores: Vector) -> Index:
    """Each variable's state with the highest score; the first, in a tie."""
    is_best = scores == graph.by_state(np.maximum.reduceat(scores, graph.state_starts[:-1]))
    places = np.where(is_best, np.arange(len(scores)), len(scores))
    return np.minimum.reduceat(places, graph.state_starts[:-1]) - graph.state_starts[:-1]


def _start(question: Question) -> _State:
    graph, allowed = question.graph, question.possible()
    if not graph.sums(allowed.astype(np.intp)).all():
        raise ImpossibleEvidence
    is_constraint = question.active.copy()
    if graph.n_factors:
        is_constraint &= np.minimum.reduceat(graph.tables, graph.table_starts[:-1]) == 0
    first, queue = np.flatnonzero(is_constraint), np.empty(graph.n_factors, np.intp)
    queue[: len(first)] = first
    room = np.empty(len(allowed), np.intp), np.array([len(first), 0]), np.empty_like(allowed)
    digits = np.empty(np.diff(graph.scope_starts).max(initial=0), np.intp)
    return _State(allowed, is_constraint, queue, is_constraint.copy(), *room, digits)


def _finish(graph: Graph, state: _State, preferences: Vector, failures: Vector, limit: int) -> bool:
    choices = np.empty((len(graph.sizes), 3), np.intp)
    outcome = _search(graph, state, preferences, failures, choices, limit)
    if outcome == _NONE:
        raise ImpossibleEvidence
    return outcome == _FOUND


@jit
def _search(
    graph: Graph, state: _State, preferences: Vector, failures: Vector, choices: Array, limit: int
) -> int:
    """Depth first. A choice is a variable, its state, and the trail's length before it."""
    as_written()
    allowed, starts, depth = state.allowed, graph.state_starts, 0
    while True:
        culprit = _propagate(graph, state)
        if culprit >= 0:
            if depth == 0:
                return _NONE
            for edge in range(graph.scope_starts[culprit], graph.scope_starts[culprit + 1]):
                failures[graph.scopes[edge]] += 1
            depth, limit = depth - 1, limit - 1
            if limit < 0:
                return _GAVE_UP
            while state.counters[_TRAILED] > choices[depth, 2]:
                state.counters[_TRAILED] -= 1
                allowed[state.trail[state.counters[_TRAILED]]] = True
            _remove(graph, state, choices[depth, 0], choices[depth, 1])
            continue

        variable, urgency, favourite = -1, 0.0, 0
        for v in range(len(failures)):
            count, best = 0, -1
            for s in range(starts[v], starts[v + 1] if failures[v] > urgency else 0):
                count += allowed[s]
                best = (
                    s if allowed[s] and (best < 0 or preferences[s] > preferences[best]) else best
                )
            if count > 1 and failures[v] / count > urgency:
                variable, urgency, favourite = v, failures[v] / count, best
        if variable < 0:
            return _FOUND
        choices[depth, 0] = variable
        choices[depth, 1] = favourite
        choices[depth, 2] = state.counters[_TRAILED]
        depth += 1
        for s in range(starts[variable], starts[variable + 1]):
            if allowed[s] and s != favourite:
                _remove(graph, state, variable, s)


@step
def _remove(graph: Graph, state: _State, variable: int, s: int) -> None:
    state.allowed[s], state.trail[state.counters[_TRAILED]] = False, s
    state.counters[_TRAILED] += 1
    for place in range(graph.edge_starts[variable], graph.edge_starts[variable + 1]):
        factor = graph.owners[graph.edges[place]]
        if state.is_constraint[factor] and not state.is_queued[factor]:
            state.is_queued[factor], state.queue[state.counters[_QUEUED]] = True, factor
            state.counters[_QUEUED] += 1


@step
def _propagate(graph: Graph, state: _State) -> int:
    """Empty the queue. Gives a factor that has no positive entry left, or -1."""
    as_written()
    starts, scopes, digits, culprit = graph.state_starts, graph.scopes, state.digits, -1
    while state.counters[_QUEUED]:
        state.counters[_QUEUED] -= 1
        factor = state.queue[state.counters[_QUEUED]]
        first, has_any = graph.scope_starts[factor], False
        arity = graph.scope_starts[factor + 1] - first if culprit < 0 else 0
        for j in range(arity):
            digits[j] = starts[scopes[first + j]]
            for s in range(digits[j], starts[scopes[first + j] + 1]):
                state.is_supported[s] = False
        for entry in range(
            graph.table_starts[factor], graph.table_starts[factor + 1] if arity else 0
        ):
            is_open = graph.tables[entry] > 0
            for j in range(arity if is_open else 0):
                is_open &= state.allowed[digits[j]]
            for j in range(arity if is_open else 0):
                state.is_supported[digits[j]] = has_any = True
            for j in range(arity - 1, -1, -1):
                digits[j] += 1
                if digits[j] < starts[scopes[first + j] + 1]:
                    break
                digits[j] = starts[scopes[first + j]]
        culprit = factor if arity and not has_any else culprit
        for j in range(arity if has_any else 0):
            for s in range(starts[scopes[first + j]], starts[scopes[first + j] + 1]):
                if state.allowed[s] and not state.is_supported[s]:
                    _remove(graph, state, scopes[first + j], s)
        state.is_queued[factor] = False
    return culprit
