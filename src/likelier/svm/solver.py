"""Solving a dual of any size within a memory budget, to a tolerance that holds in float64.

Kernel values are computed in float32 where that is accurate enough to steer by, and each residual
carries a bound on its error. At the end, those residuals that the bound cannot clear are computed
again in float64, and the search goes on if they show that it must.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelier.core.lanes import aligned, padded
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Matrix, Precision, Vector
from likelier.kernels.gram import Gram
from likelier.svm import smo
from likelier.svm.dual import Problem, Solution, State
from likelier.svm.newton import solve_low_rank

_ROUNDING = {np.float32: 2.0**-24, np.float64: 2.0**-53}

#: Problems up to this size are one working set, if the cache allows.
DIRECT_SIZE = 4096
_NEW_PER_ROUND = 1024
_MAX_WORKING = 3072  # beyond this, each step of SMO waits for main memory
_ROUND_REDUCTION = 0.1  # of the gap, before the working set is chosen again
_SHRUNK_REDUCTION = 0.002  # of the gap, before the rows set aside are looked at again

# On a training set this small, going all the way to the optimum costs microseconds.
_TINY_SIZE, _TINY_SHARE = 200, 1e-6
_NEWTON_SHARE = 1e-3  # of the tolerance: its last digits come in a step or two
_CELLS_PER_CALL = 2**29  # steps times rows between looks at Ctrl-C
_PATIENCE, _PATIENCE_PER_ROW = 20_000, 5
_LIMIT, _LIMIT_PER_ROW = 20_000_000, 2000
_MAX_CHECKS = 6


class InseparableError(ValueError):
    """A hard margin was asked for, and there is none."""


class Settings(NamedTuple):
    tol: float
    max_iter: int  # -1 leaves the limit to the solver
    cache_bytes: float
    shrinking: bool


def precision_for(gram: Gram, largest_bound: float, tol: float) -> Precision:
    """float32, unless its error times a coefficient would be too far from the tolerance."""
    if not gram.has_float32 or len(gram.diagonal) <= _TINY_SIZE:
        return np.float64
    typical_error = _ROUNDING[np.float32] * float(gram.rounding.mean()) ** 2
    return np.float32 if typical_error * largest_bound < 10 * tol else np.float64


class Solver:
    """One run on one problem. It calls `advance` with shares of the work that add up to 1."""

    def __init__(
        self,
        gram: Gram,
        problem: Problem,
        settings: Settings,
        dtype: Precision,
        advance: Callable[[float], None],
    ) -> None:
        self._advance, self._done = advance, 0.0
        self._gram, self._problem, self._settings, self._dtype = gram, problem, settings, dtype
        self._iterations = self._budget = 0
        self._cache: Vector | None = None

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)  # it changes the path, not the optimum

    def solve(self) -> Solution:
        """Run SMO, and each time its patience runs out, see whether Newton's method can finish."""
        state, size = State.at_zero(self._problem), len(self._problem.index)
        tol, max_iter = self._settings.tol, self._settings.max_iter
        limit = max_iter if max_iter >= 0 else max(_LIMIT, _LIMIT_PER_ROW * size)
        patience, has_jumped = max(_PATIENCE, _PATIENCE_PER_ROW * size), False
        while True:
            self._budget = min(patience, limit)
            gap = self._converge(state)
            if gap <= tol or self._iterations >= limit:
                return self._solution(state, gap)

            features = self._gram.features(state.index, self._affordable_rank())
            if features is not None:
                weights = self._jump(state, features)
                state.residual, state.error[:] = self._problem.target - features @ weights, 0.0
                solution = self._solution(state, self._certain_gap(state))
                return solution._replace(weights=weights, squared_norm=float(weights @ weights))
            if self._has_blown_up(state):
                raise InseparableError
            if has_jumped or self._iterations < self._budget:  # float64 cannot resolve `tol`
                return self._solution(state, gap)

            factor = self._gram.factor(state.index, self._affordable_rank())
            if factor is None:
                patience *= 4
            else:
                self._jump(state, factor)
                self._recompute(state, np.arange(size))
                patience, has_jumped = 2 * self._iterations, True

    def _converge(self, state: State) -> float:
        """Descend until a check in float64 agrees, or the budget runs out. Return the gap."""
        is_tiny = len(self._gram.diagonal) <= _TINY_SIZE
        aim = self._settings.tol * (_TINY_SHARE if is_tiny else 0.9)
        for attempt in range(_MAX_CHECKS):
            if attempt == _MAX_CHECKS // 2:
                self._dtype = np.float64
            self._descend(state, aim)
            if self._has_blown_up(state):
                return np.inf
            gap = self._certain_gap(state)
            if gap <= self._settings.tol or self._iterations >= self._budget:
                break
        return gap

    def _jump(self, state: State, features: Matrix) -> Vector:
        """Replace the coefficients by Newton's, and return the weights of `features`."""
        self._cache = None
        primal = solve_low_rank(self._problem, features, _NEWTON_SHARE * self._settings.tol)
        if primal.unbounded:
            raise InseparableError
        state.beta, self._dtype = primal.beta, np.float64
        self._iterations += primal.steps
        return primal.weights

    def _descend(self, state: State, tol: float) -> None:
        """Bring the gap of `state` down to `tol`, unless the budget of iterations runs out."""
        while self._iterations < self._budget:
            checkpoint()
            gain, loss = state.rates()
            top, bottom = float(gain.max()), float(loss.min())
            gap = top - bottom
            if not gap > tol:
                return
            size, capacity = len(gain), self._capacity()
            if size == len(self._problem.index):
                self._report(min(0.9, (self._settings.tol / gap) ** 0.25))
            # These two are set aside: no other coefficient would profit from pairing with them.
            unsettled = (gain > bottom) | (loss < top)
            is_free = state.is_free()
            working = min(capacity, _MAX_WORKING, _NEW_PER_ROUND + int(is_free.sum()))
            if size <= capacity:
                self._optimise(state, (top + bottom) / 2, gap, tol)
            elif self._settings.shrinking and np.count_nonzero(unsettled) < size / 2:
                self._descend_on(
                    state, np.flatnonzero(unsettled), max(tol, _SHRUNK_REDUCTION * gap)
                )
            else:
                chosen = _working_set(gain, loss, is_free, working, self._random)
                self._descend_on(state, chosen, max(tol, _ROUND_REDUCTION * gap))

    def _descend_on(self, state: State, chosen: Index, tol: float) -> None:
        """Descend on some coefficients, then bring the others' residuals up to date."""
        part = state.subset(chosen)
        self._descend(part, tol)
        change = part.beta - state.beta[chosen]
        state.beta[chosen], state.residual[chosen] = part.beta, part.residual
        state.error[chosen] = part.error

        others = np.ones(len(state.index), bool)
        others[chosen] = False
        moved = np.flatnonzero(change)
        rows, columns, change = state.index[others], part.index[moved], change[moved]
        state.residual[others] -= self._gram.product(rows, columns, change, self._dtype)
        state.error[others] += self._error(rows, columns, change)

    def _optimise(self, state: State, level: float, gap: float, tol: float) -> None:
        before = state.beta.copy()
        resolution = 64 * _ROUNDING[self._dtype] * (gap + state.epsilon)
        limit = min(self._budget - self._iterations, _CELLS_PER_CALL // max(len(before), 512))
        steps = smo.optimise(
            self._gram, state, level, max(0.98 * tol, resolution), limit, self._room()
        )
        self._iterations = self._iterations + steps if steps else self._budget
        state.error += self._error(state.index, state.index, state.beta - before)

    def _report(self, done: float) -> None:
        self._advance(max(done - self._done, 0.0))
        self._done = max(done, self._done)

    def _capacity(self) -> int:
        """The largest working set whose kernel rows fit the cache."""
        cells = self._settings.cache_bytes / np.dtype(self._dtype).itemsize
        return min(max(math.isqrt(int(cells)) - 32, 64), DIRECT_SIZE)

    def _room(self) -> Vector:
        """The kernel cache. It is allocated once: fresh pages cost as much as their values."""
        if self._cache is None or self._cache.dtype != self._dtype:
            size = min(self._capacity(), len(self._problem.index))
            self._cache = None  # free the old one first
            self._cache = aligned(size * padded(size, self._dtype), self._dtype)
        return self._cache

    def _error(self, rows: Index, columns: Index, change: Vector) -> Vector:
        """A bound on the rounding in `K[rows][:, columns] @ change`."""
        rounding = self._gram.rounding
        return rounding[rows] * (
            _ROUNDING[self._dtype] * (rounding[columns] * np.abs(change)).sum()
        )

    def _certain_gap(self, state: State) -> float:
        """An upper bound on the gap in float64, as tight as it must be to compare with `tol`."""
        for is_last in (False, True):
            gain, loss = state.rates()
            highest, lowest = gain + state.error, loss - state.error
            gap = float(highest.max() - lowest.min())
            if gap <= self._settings.tol or is_last:
                break
            doubtful = (highest > loss.min()) | (lowest < gain.max())
            self._recompute(state, np.flatnonzero(doubtful & (state.error > 0)))
        return gap

    def _recompute(self, state: State, chosen: Index) -> None:
        support = np.flatnonzero(state.beta)
        rows, columns = state.index[chosen], state.index[support]
        fitted = self._gram.product(rows, columns, state.beta[support], np.float64)
        state.residual[chosen], state.error[chosen] = self._problem.target[chosen] - fitted, 0.0

    def _has_blown_up(self, state: State) -> bool:
        """Whether a hard margin's coefficients are so large that rounding swamps the margin."""
        if self._problem.upper.max() < np.inf:
            return False
        return not self._error(state.index, state.index, state.beta).max() < 0.1

    def _affordable_rank(self) -> int:
        """The rank at which Newton's method fits the cache and costs about what SMO has so far."""
        size = len(self._problem.index)
        in_time = math.sqrt(max(self._iterations, _PATIENCE) * min(1.0, DIRECT_SIZE / size))
        return int(min(in_time, self._settings.cache_bytes / (32 * size)))

    def _solution(self, state: State, gap: float) -> Solution:
        self._report(1.0)
        gain, loss = state.rates()
        on_margin = gain[state.is_free()]
        intercept = on_margin.mean() if len(on_margin) else (gain.max() + loss.min()) / 2
        squared_norm = (state.beta * (self._problem.target - state.residual)).sum()
        kept = np.flatnonzero(state.beta)
        numbers = float(intercept), float(squared_norm), gap
        return Solution(state.index[kept], state.beta[kept], *numbers, self._iterations)


def _working_set(
    gain: Vector, loss: Vector, is_free: Vector, size: int, random: np.random.Generator
) -> Index:
    """The worst violators in each direction, a sample of the others, and the free coefficients.

    The worst tend to be neighbours, all cured by one step, which is why the sample is there. Free
    coefficients answer each newcomer's pull at once, and not in the next round. If they do not all
    fit they are sampled too: any greedy choice of them zigzags.
    """
    free = np.flatnonzero(is_free)
    level = gain[free].mean() if len(free) else (gain.max() + loss.min()) / 2
    side = min(_NEW_PER_ROUND, size // 2 if len(free) else size) // 2
    chosen = np.zeros(len(gain), bool)

    def sample(candidates: Index, count: int) -> None:
        is_all = len(candidates) <= count
        chosen[candidates if is_all else random.choice(candidates, count, False, shuffle=False)] = (
            True
        )

    for violation in (gain - level, level - loss):
        violators = np.flatnonzero(violation > 0)
        if len(violators) > side:
            order = np.argpartition(-violation[violators], side // 4)
            chosen[violators[order[: side // 4]]] = True
            sample(violators[~is_free[violators]], side - side // 4)
        else:
            chosen[np.argpartition(-violation, side)[:side]] = True
    sample(free[~chosen[free]], size - int(chosen.sum()))
    return np.flatnonzero(chosen)
