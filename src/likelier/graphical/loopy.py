"""Loopy belief propagation, with messages from factors to variables as logarithms."""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit
from likelier.core.lanes import as_written
from likelier.core.threads import checkpoint
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.graph import Graph, Question, starts_of

_FLOOR = 1e-300  # under a message, so that one can be taken out of a belief again


class Beliefs(NamedTuple):
    """Each state's probability, an estimate of the log partition function, and how it ended."""

    marginals: Vector
    log_sum: float
    converged: bool
    n_iter: int


def propagate(
    question: Question, allowed: Array, is_max: bool, max_iter: int, tol: float, damping: float
) -> Beliefs:
    """Sweep the factors forward and back until no message or belief changes by `tol`.

    The estimate is Bethe's. Without loops, all of this is exact.
    """
    graph = question.graph
    starts = starts_of(graph.sizes[graph.scopes])
    messages, logs = np.zeros(starts[-1]), np.where(allowed, 0.0, -np.inf)
    arity = int(np.diff(graph.scope_starts).max(initial=0))
    room = np.empty((2, arity * graph.sizes.max())), np.empty(arity + 1), np.empty(arity, np.intp)
    factors, marginals = np.flatnonzero(question.active), normalised(graph, logs)[0]
    orders, n_iter, change = (factors, factors[::-1].copy()), 0, np.inf
    while change >= tol and n_iter < max_iter:
        checkpoint()
        kept = float(damping) * (n_iter > 0)
        change = _sweep(graph, orders[n_iter % 2], starts, messages, logs, kept, is_max, *room)[0]
        before, marginals, n_iter = marginals, normalised(graph, logs)[0], n_iter + 1
        change = max(change, np.abs(marginals - before).max())
    of_factors = _sweep(graph, factors, starts, messages, logs, 1.0, False, *room)[1]
    degrees = np.bincount(graph.scopes, question.active[graph.owners], len(graph.sizes))
    return Beliefs(
        marginals,
        float(of_factors - (degrees - 1) @ normalised(graph, logs)[1]),
        change < tol,
        n_iter,
    )


def normalised(graph: Graph, logs: Vector) -> tuple[Vector, Vector]:
    """Each variable's probabilities from their logarithms, and the log of what they summed to."""
    tops = np.maximum.reduceat(logs, graph.state_starts[:-1])
    weights = np.exp(logs - graph.by_state(tops))
    sums = graph.sums(weights)
    return weights / graph.by_state(sums), tops + np.log(sums)


@jit
def _sweep(
    graph: Graph,
    factors: Index,
    starts: Index,
    messages: Vector,
    logs: Vector,
    damping: float,
    is_max: bool,
    lines: Matrix,
    prefixes: Vector,
    digits: Index,
) -> tuple[float, float]:
    """Gives the greatest change in a message, and the sum of the factors' log normalisers."""
    as_written()
    change = log_sum = 0.0
    for factor in factors:
        first = graph.scope_starts[factor]
        arity, origin = graph.scope_starts[factor + 1] - first, starts[first]
        for j in range(arity):  # `lines` has what comes in, then what goes out
            at, end = starts[first + j] - origin, starts[first + j + 1] - origin
            shift, top, digits[j] = graph.state_starts[graph.scopes[first + j]] - at, -np.inf, at
            for s in range(at, end):
                lines[0, s], lines[1, s] = logs[shift + s] - messages[origin + s], 0.0
                top = max(top, lines[0, s])
            for s in range(at, end):
                lines[0, s] = math.exp(lines[0, s] - top)
            log_sum += top

        whole, prefixes[0] = 0.0, 1.0
        for entry in range(graph.table_starts[factor], graph.table_starts[factor + 1]):
            suffix = graph.tables[entry]
            for j in range(arity if suffix > 0 else 0):
                prefixes[j + 1] = prefixes[j] * lines[0, digits[j]]
            for j in range(arity - 1 if suffix > 0 else -1, -1, -1):
                old, term = lines[1, digits[j]], prefixes[j] * suffix
                lines[1, digits[j]], suffix = (
                    max(old, term) if is_max else old + term,
                    suffix * lines[0, digits[j]],
                )
            whole += suffix
            for j in range(arity - 1, -1, -1):
                digits[j] += 1
                if digits[j] < starts[first + j + 1] - origin:
                    break
                digits[j] = starts[first + j] - origin
        log_sum += math.log(whole)

        for j in range(arity if damping < 1 else 0):
            at, end = starts[first + j] - origin, starts[first + j + 1] - origin
            shift, top = graph.state_starts[graph.scopes[first + j]] - at, 0.0
            for s in range(at, end):
                top = max(top, lines[1, s])
            for s in range(at, end if top > 0 else at):
                new = max(lines[1, s] / top, _FLOOR)
                move = math.log(new) - messages[origin + s]
                change = max(change, abs(move) * new)
                messages[origin + s] += (1 - damping) * move
                logs[shift + s] += (1 - damping) * move
    return change, log_sum
