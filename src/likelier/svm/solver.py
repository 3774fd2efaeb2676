"""Solving a dual to a tolerance that holds in float64.

Kernel values are computed in float32 where that is accurate enough to steer by, and each residual
carries a bound on its error. At the end, those residuals that the bound cannot clear are computed
again in float64, and the descent goes on if they show that it must.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelier.core.types import Index, Matrix, Precision, Vector
from likelier.kernels.gram import Gram
from likelier.svm.descent import DIRECT_SIZE, Descent
from likelier.svm.dual import Problem, Solution, State
from likelier.svm.newton import solve_low_rank

# On a training set this small, going on to this share of the tolerance costs microseconds.
_TINY_SIZE, _TINY_SHARE = 200, 1e-6
_NEWTON_SHARE = 1e-3  # of the tolerance: its last digits come in a step or two
_PATIENCE, _PATIENCE_PER_ROW = 20_000, 5  # steps of SMO before Newton's method is considered
_LIMIT, _LIMIT_PER_ROW = 20_000_000, 2000
_MAX_CHECKS = 6
_MAX_DRIFT = 1e-11


class InseparableError(ValueError):
    """A hard margin was asked for, and there is none."""


class Settings(NamedTuple):
    tol: float
    max_iter: int  # -1 leaves the limit to the solver
    cache_bytes: float
    shrinking: bool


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
        self._gram, self._problem, self._settings = gram, problem, settings
        self._advance, self._done = advance, 0.0
        self._state = State.at_zero(problem)
        self._descent = Descent(gram, dtype, settings.cache_bytes, settings.shrinking)

    def solve(self) -> Solution:
        """Run SMO, and each time its patience runs out, see whether Newton's method can finish."""
        state, descent, size = self._state, self._descent, len(self._problem.index)
        tol, max_iter = self._settings.tol, self._settings.max_iter
        limit = max_iter if max_iter >= 0 else max(_LIMIT, _LIMIT_PER_ROW * size)
        patience, has_jumped = max(_PATIENCE, _PATIENCE_PER_ROW * size), False
        while True:
            descent.budget = min(patience, limit)
            solution = self._converge()
            if solution.gap <= tol or descent.steps >= limit:
                break

            features = self._gram.features(state.index, self._affordable_rank())
            if features is not None:
                weights = self._jump(features)
                state.residual, state.error[:] = self._problem.target - features @ weights, 0.0
                # The residuals come from the weights, so those must be the coefficients' own.
                drift = np.abs(weights - state.beta @ features)
                if (drift > _MAX_DRIFT * (np.abs(state.beta) @ np.abs(features))).any():
                    self._recompute(np.arange(size))
                norm = float(weights @ weights)
                solution = self._checked()._replace(weights=weights, squared_norm=norm)
                break
            if self._has_blown_up():
                raise InseparableError
            if has_jumped or descent.steps < descent.budget:  # float64 cannot resolve `tol`
                break

            factor = self._gram.factor(state.index, self._affordable_rank())
            if factor is None:
                patience *= 4
            else:
                self._jump(factor)
                self._recompute(np.arange(size))
                patience, has_jumped = 2 * descent.steps, True
        self._advance(1 - self._done)
        return solution

    def _converge(self) -> Solution:
        """Descend until a check in float64 agrees, or nothing more can be done."""
        descent, tol = self._descent, self._settings.tol
        aim = tol * (_TINY_SHARE if len(self._gram.diagonal) <= _TINY_SIZE else 0.9)
        for attempt in range(_MAX_CHECKS):
            if attempt == _MAX_CHECKS // 2:
                descent.dtype = np.float64
            descent.run(self._state, aim, self._show_progress)
            solution = self._checked()
            if self._has_blown_up():
                return solution._replace(gap=np.inf)
            if solution.gap <= tol or descent.steps >= descent.budget:
                break
        return solution

    def _checked(self) -> Solution:
        """The present solution, with a bound on its gap tight enough to compare with `tol`."""
        state = self._state
        for is_last in (False, True):
            gain, loss = state.rates()
            highest, lowest = gain + state.error, loss - state.error
            gap = float(highest.max() - lowest.min())
            if gap <= self._settings.tol or is_last:
                break
            doubtful = (highest > loss.min()) | (lowest < gain.max())
            self._recompute(np.flatnonzero(doubtful & (state.error > 0)))

        (kept,) = state.beta.nonzero()
        beta, on_margin = state.beta[kept], gain[kept][gain[kept] == loss[kept]]
        intercept = (
            on_margin.sum() / len(on_margin) if len(on_margin) else (gain.max() + loss.min()) / 2
        )
        squared_norm = (beta * (self._problem.target[kept] - state.residual[kept])).sum()
        return Solution(
            state.index[kept], beta, float(intercept), float(squared_norm), gap, self._descent.steps
        )

    def _recompute(self, chosen: Index) -> None:
        state, support = self._state, np.flatnonzero(self._state.beta)
        rows, columns = state.index[chosen], state.index[support]
        fitted = self._gram.product(rows, columns, state.beta[support], np.float64)
        state.residual[chosen], state.error[chosen] = self._problem.target[chosen] - fitted, 0.0

    def _jump(self, features: Matrix) -> Vector:
        """Replace the coefficients by Newton's, and return the weights of `features`."""
        self._descent.free_cache()
        primal = solve_low_rank(self._problem, features, _NEWTON_SHARE * self._settings.tol)
        if primal.unbounded:
            raise InseparableError
        self._state.beta, self._descent.dtype = primal.beta, np.float64
        self._descent.steps += primal.steps
        return primal.weights

    def _has_blown_up(self) -> bool:
        """Whether a hard margin's coefficients are so large that rounding swamps the margin."""
        index = self._problem.index
        if not self._problem.is_hard:
            return False
        return not self._gram.error(index, index, self._state.beta, np.float64).max() < 0.1

    def _affordable_rank(self) -> int:
        """The rank at which Newton's method fits the cache and costs about what SMO has so far."""
        size = len(self._problem.index)
        in_time = math.sqrt(max(self._descent.steps, _PATIENCE) * min(1.0, DIRECT_SIZE / size))
        return int(min(in_time, self._settings.cache_bytes / (32 * size)))

    def _show_progress(self, gap: float) -> None:
        done = max(self._done, min(0.9, (self._settings.tol / gap) ** 0.25))
        self._advance(done - self._done)
        self._done = done
