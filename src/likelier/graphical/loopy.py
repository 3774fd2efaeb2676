"""Loopy belief propagation, with messages from factors to variables as logarithms."""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit
from likelier.core.simd.lanes import as_written
from likelier.core.threads import checkpoint
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.graph import Graph, Question, starts_of

_FLOOR = -1e6  # under a message, so that taking it out of a belief again leaves ten digits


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

    `allowed` is arc consistent, so no message to one of those states is ever 0. The estimate is
    Bethe's. Without loops, all of this is exact.
    """
    graph, tables = question.graph, question.graph.log_tables()
    starts = starts_of(graph.sizes[graph.scopes])
    messages, logs = np.zeros(starts[-1]), np.where(allowed, 0.0, -np.inf)
    arity = int(np.diff(graph.scope_starts).max(initial=0))
    room = np.empty((3, arity * graph.sizes.max())), np.empty(arity, np.intp)
    factors, marginals = np.flatnonzero(question.active), normalised(graph, logs)[0]
    orders, n_iter, change = (factors, factors[::-1].copy()), 0, np.inf
    while change >= tol and n_iter < max_iter:
        checkpoint()
        kept = float(damping) * (n_iter > 0)
        change = _sweep(
            graph, tables, orders[n_iter % 2], starts, messages, logs, kept, is_max, *room
        )[0]
        before, marginals, n_iter = marginals, normalised(graph, logs)[0], n_iter + 1
        change = max(change, np.abs(marginals - before).max())
    of_factors = _sweep(graph, tables, factors, starts, messages, logs, 1.0, False, *room)[1]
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
    tables: Vector,
    factors: Index,
    starts: Index,
    messages: Vector,
    logs: Vector,
    damping: float,
    is_max: bool,
    lines: Matrix,
    digits: Index,
) -> tuple[float, float]:
    """Gives the greatest change in a message, and the sum of the factors' log normalisers.

    By state, `lines` has what comes in to a factor, and its belief as a greatest term and a sum.
    """
    as_written()
    change = log_sum = 0.0
    for factor in factors:
        first = graph.scope_starts[factor]
        arity, origin = graph.scope_starts[factor + 1] - first, starts[first]
        for j in range(arity):
            digits[j] = at = starts[first + j] - origin
            shift = graph.state_starts[graph.scopes[first + j]] - at
            for s in range(at, starts[first + j + 1] - origin):
                lines[0, s] = logs[shift + s] - messages[origin + s]
                lines[1, s], lines[2, s] = -np.inf, 1.0

        for entry in range(graph.table_starts[factor], graph.table_starts[factor + 1]):
            term = tables[entry]
            for j in range(arity):
                term += lines[0, digits[j]]
            for j in range(arity if term > -np.inf else 0):
                s = digits[j]
                gap = abs(term - lines[1, s])
                ratio = math.exp(-gap) if gap < 40 and not is_max else 0.0
                lines[2, s] = lines[2, s] * ratio + 1 if term > lines[1, s] else lines[2, s] + ratio
                lines[1, s] = max(lines[1, s], term)
            for j in range(arity - 1, -1, -1):
                digits[j] += 1
                if digits[j] < starts[first + j + 1] - origin:
                    break
                digits[j] = starts[first + j] - origin

        for j in range(arity):
            at, end = starts[first + j] - origin, starts[first + j + 1] - origin
            shift, best, top = graph.state_starts[graph.scopes[first + j]] - at, -np.inf, -np.inf
            for s in range(at, end):
                if lines[1, s] > -np.inf:
                    lines[1, s] += math.log(lines[2, s])
                    best, top = max(best, lines[1, s]), max(top, lines[1, s] - lines[0, s])
            whole = 0.0
            for s in range(at, end):
                if lines[1, s] > -np.inf:
                    belief = math.exp(lines[1, s] - best)
                    move = max(lines[1, s] - lines[0, s] - top, _FLOOR) - messages[origin + s]
                    # Around a loop of zeros, the message of a hopeless state sinks for ever.
                    change = max(change, abs(move) * max(belief, 1e-3 * (move > 0)))
                    messages[origin + s] += (1 - damping) * move
                    logs[shift + s] += (1 - damping) * move
                    whole += belief
            log_sum += best + math.log(whole) if j == 0 else 0.0
    return change, log_sum
