"""Local search over graphs: hill climbing, and tabu search with restarts.

A move adds, removes or reverses an arrow. A restart upsets the arrows at one variable, and walks
from there by the best moves nearby, downhill too, without undoing a recent one. The best graph on
the way is kept. So a restart costs the same however large the rest of the graph is.
"""

from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.simd.lanes import as_written
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.learning.dag import Dag, descends, is_reversible, new_dag, refresh, toggle
from likelier.graphical.learning.knowledge import Knowledge
from likelier.graphical.learning.scores import Scorer

#: A restart turns a variable's arrows inward, or outward, or removes them. A climb upsets nothing.
_INWARD, _OUTWARD, _REMOVE, _CLIMB = range(4)
#: The fields of `_Walk.state`.
_TURN, _CLOCK, _LOGGED, _WORK = range(4)
_TENURE, _PATIENCE = 6, 3  # moves for which a pair stays tabu; and that may fail to gain
_LONGEST_RESTART = 200
_NANOSECONDS_PER_CALL = 10**8


class _Walk(NamedTuple):
    """A pair is tabu `until` a time. `tops` is each family's best gain when it was last looked at.

    `log` has a restart's arrows in the order that they were toggled. Gains within `tie` are equal,
    so that rounding never chooses between equivalent graphs.
    """

    until: Matrix
    tops: Vector
    log: Matrix
    state: Index
    tie: float


def search(
    scorer: Scorer,
    knowledge: Knowledge,
    start: Matrix,
    n_restarts: int,
    random: np.random.Generator,
) -> Matrix:
    """A local optimum no worse than `start`. Arrows are by child, then parent."""
    n = len(start)
    dag = new_dag(knowledge.allowed & ~knowledge.required, knowledge.max_parents)
    turns = [np.array([_CLIMB * n])]
    for left in range(n_restarts, 0, -_CLIMB * n):  # each round tries every restart once
        turns += [random.permutation(_CLIMB * n)[:left], turns[0]]
    plan = np.concatenate(turns)
    walk = _Walk(
        np.zeros((n, n), np.int32),
        np.empty(n),
        np.empty((2 * (n + _LONGEST_RESTART + 1), 2), np.intp),
        np.zeros(4, np.intp),
        1e-10 * scorer.rows.total,
    )
    first = np.ascontiguousarray(np.argwhere(start))
    while walk.state[_TURN] < len(plan):
        checkpoint()
        _advance(dag, scorer, walk, first, plan)
        first = first[:0]
    return dag.arrows


@jit
def _advance(dag: Dag, scorer: Scorer, walk: _Walk, first: Matrix, plan: Index) -> None:
    """Add the `first` arrows, and follow the plan for a while. Its turns are kind * n + centre."""
    as_written()
    n, state, tops = len(dag.counts), walk.state, walk.tops
    for k in range(len(first)):
        toggle(dag, first[k, 1], first[k, 0])
    state[_WORK] = 0
    while state[_TURN] < len(plan):
        kind, centre = divmod(plan[state[_TURN]], n)
        is_climb, state[_LOGGED] = kind == _CLIMB, 0
        state[_CLOCK] += _TENURE
        best, kept, misses, is_sure = -np.inf, 0, 0, False
        for v in range(n):
            tops[v] = np.inf if is_climb else -np.inf
        while state[_LOGGED] < len(walk.log) - 2:
            score = 0.0
            for v in range(n):
                if state[_WORK] > _NANOSECONDS_PER_CALL and not state[_LOGGED]:
                    return
                if dag.is_stale[v]:
                    state[_WORK] += refresh(dag, scorer, v)
                score += dag.scores[v]
            is_start = best == -np.inf
            if score > best - walk.tie:
                misses = 0 if score > best + walk.tie else misses
                best, kept = max(score, best), state[_LOGGED]
            if is_start and not is_climb:
                _upset(dag, walk, centre, kind)
                continue
            gain, u, v, is_reversal = _best_move(dag, walk, is_climb, best - score)
            state[_WORK] += 20 * n
            if gain <= walk.tie:
                misses += 1
                if is_sure if is_climb else misses > _PATIENCE or u < 0:
                    break
                if is_climb:  # a removal may have freed arrows that `tops` does not know of
                    for v in range(n):
                        tops[v], is_sure = np.inf, True
                    continue
            _move(dag, walk, u, v, is_reversal)
            is_sure, state[_LOGGED] = False, 0 if is_climb else state[_LOGGED]
            state[_CLOCK] += 1
        for k in range(state[_LOGGED] - 1, kept - 1, -1):
            toggle(dag, walk.log[k, 0], walk.log[k, 1])
        state[_TURN] += 1


@step
def _best_move(
    dag: Dag, walk: _Walk, is_climb: bool, deficit: float
) -> tuple[float, int, int, bool]:
    """The best among the families that may have it. A tabu move must make up the `deficit`."""
    as_written()
    gains, tops, tie, clock = dag.gains, walk.tops, walk.tie, walk.state[_CLOCK]
    best, tail, head, is_reversal = -np.inf, -1, -1, False
    for v in range(len(tops)):
        if tops[v] <= (best + tie if is_climb else -np.inf):
            continue
        top = -1e300
        for u in range(len(tops)):
            gain, turns = gains[v, u], False
            if dag.arrows[v, u]:
                turns = gains[u, v] > tie and is_reversible(dag, u, v)
                gain += gains[u, v] if turns else 0.0
            elif gain <= (top if is_climb else best) or descends(dag, u, v):
                continue
            top = max(top, gain)
            if gain > best + tie and (walk.until[v, u] <= clock or gain > deficit + tie):
                best, tail, head, is_reversal = gain, u, v, turns
        tops[v] = top
    return best, tail, head, is_reversal


@step
def _move(dag: Dag, walk: _Walk, u: int, v: int, is_reversal: bool) -> None:
    as_written()
    walk.until[u, v] = walk.until[v, u] = walk.state[_CLOCK] + _TENURE
    for _ in range(1 + is_reversal):
        toggle(dag, u, v)
        at = walk.state[_LOGGED]
        walk.log[at, 0], walk.log[at, 1], walk.state[_LOGGED] = u, v, at + 1
        for w in range(len(walk.tops)):
            if w in (u, v) or dag.arrows[w, v]:
                walk.tops[w] = np.inf
        u, v = v, u


@step
def _upset(dag: Dag, walk: _Walk, centre: int, kind: int) -> None:
    """An arrow that cannot be turned is removed."""
    as_written()
    room = min(dag.max_parents - dag.counts[centre], 3)
    for other in range(len(dag.counts)):
        is_in, is_out = dag.arrows[centre, other], dag.arrows[other, centre]
        u, v = (other, centre) if is_in else (centre, other)
        if ((is_in and kind != _INWARD) or (is_out and kind != _OUTWARD)) and dag.is_free[v, u]:
            turns = kind != _REMOVE and dag.gains[u, v] > -np.inf and (is_in or room > 0)
            _move(dag, walk, u, v, turns and is_reversible(dag, u, v))
            room -= 1
