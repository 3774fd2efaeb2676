"""Descent on a dual of any size within a memory budget: working sets and shrinking.

Both are one move: descend on some of the coefficients, then bring the others' residuals up to date
with a single product, which runs on every thread. The recursion ends at SMO.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelier.core.simd.lanes import aligned, padded
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Precision, Vector
from likelier.kernels.gram import UNIT_ROUNDING, Gram
from likelier.svm import smo
from likelier.svm.dual import State

#: Problems up to this size are one working set, if the cache allows.
DIRECT_SIZE = 4096
_NEW_PER_ROUND = 1792
_MAX_WORKING = 3072  # beyond this, each step of SMO waits for main memory
_ROUND_REDUCTION = 0.1  # of the gap, before a working set is chosen again

# Shrinking keeps this multiple of the coefficients that are free or want to move, if that is under
# the given share of them all, until the gap has fallen by the given factor.
_SHRUNK_MULTIPLE, _SHRUNK_SHARE, _SHRUNK_REDUCTION = 1.5, 0.5, 0.1

_CELLS_PER_CALL = 2**28  # steps times rows, between looks at Ctrl-C


class Descent:
    """Improves states, with kernel values at the precision `dtype`, while `steps` < `budget`."""

    def __init__(self, gram: Gram, dtype: Precision, cache_bytes: float, shrinking: bool) -> None:
        self.dtype, self.steps, self.budget = dtype, 0, 0
        self._gram, self._cache_bytes, self._shrinking = gram, cache_bytes, shrinking
        self._cache: Vector | None = None

    def run(self, state: State, tol: float, watch: Callable[[float], None] | None = None) -> None:
        """Bring the gap of `state` down to `tol`. `watch` is told the gap before each round."""
        cells = self._cache_bytes / np.dtype(self.dtype).itemsize
        capacity = min(max(math.isqrt(int(cells)) - 32, 64), DIRECT_SIZE)
        while self.steps < self.budget:
            checkpoint()
            gain, loss = state.rates()
            top, bottom = float(gain.max()), float(loss.min())
            gap, size = top - bottom, len(gain)
            if not gap > tol:
                return
            if watch is not None:
                watch(gap)
            self._reserve(min(size, capacity))
            if size <= capacity:
                if self._optimise(state, (top + bottom) / 2, gap, tol):
                    return
                continue

            free = np.flatnonzero(state.is_free())
            level = gain[free].mean() if len(free) else (top + bottom) / 2
            rise, fall = gain - level, level - loss
            violation = np.maximum(rise, fall)
            violation[free] = np.inf
            active = int(_SHRUNK_MULTIPLE * np.count_nonzero(violation > 0))
            working = min(capacity, _MAX_WORKING, _NEW_PER_ROUND + len(free))
            if self._shrinking and active < _SHRUNK_SHARE * size:
                chosen = np.sort(_greatest(violation, max(active, min(working, size // 2))))
                self._run_on(state, chosen, max(tol, _SHRUNK_REDUCTION * gap))
            else:
                chosen = self._working_set(rise, fall, free, working)
                self._run_on(state, chosen, max(tol, _ROUND_REDUCTION * gap))

    def free_cache(self) -> None:
        self._cache = None

    def _reserve(self, size: int) -> None:
        """Make room for a working set. It is kept: fresh pages cost as much as their values."""
        cells = size * padded(size, self.dtype)
        if self._cache is None or self._cache.dtype != self.dtype or len(self._cache) < cells:
            self.free_cache()
            self._cache = aligned(cells, self.dtype)

    def _run_on(self, state: State, chosen: Index, tol: float) -> None:
        part = state.subset(chosen)
        self.run(part, tol)
        change = part.beta - state.beta[chosen]
        moved = np.flatnonzero(change)
        columns, change = part.index[moved], change[moved]
        others = np.delete(np.arange(len(state.index)), chosen)
        state.residual[others] -= self._gram.product(
            state.index[others], columns, change, self.dtype
        )
        state.error += self._gram.error(state.index, columns, change, self.dtype)
        state.beta[chosen], state.residual[chosen] = part.beta, part.residual
        state.error[chosen] = part.error

    def _optimise(self, state: State, level: float, gap: float, tol: float) -> bool:
        """One call of SMO. Returns whether it went all the way to `tol`."""
        assert self._cache is not None
        before, aim = state.beta.copy(), 0.98 * tol
        resolution = 64 * UNIT_ROUNDING[self.dtype] * (gap + state.epsilon)
        limit = min(self.budget - self.steps, _CELLS_PER_CALL // max(len(before), 256))
        steps = smo.optimise(self._gram, state, level, max(aim, resolution), limit, self._cache)
        self.steps = self.steps + steps if steps else self.budget  # no step will ever be taken
        state.error += self._gram.error(state.index, state.index, state.beta - before, self.dtype)
        return steps < limit and resolution < aim

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)  # it changes the path, not the optimum

    def _sample(self, candidates: Index, count: int) -> Index:
        if len(candidates) <= count:
            return candidates
        return self._random.choice(candidates, count, replace=False, shuffle=False)

    def _working_set(self, rise: Vector, fall: Vector, free: Index, size: int) -> Index:
        """The worst violators in each direction, a sample of the others, and the free coefficients.

        The worst tend to be neighbours, all cured by one step, which is why the sample is there.
        Free coefficients answer each newcomer's pull at once, and not in the next round. If they
        do not all fit they are sampled too: a greedy choice of them zigzags.
        """
        side = min(_NEW_PER_ROUND, size // 2 if len(free) else size) // 2
        chosen = np.zeros(len(rise), bool)
        for violation in (rise, fall):
            is_violator = violation > 0
            violators = np.flatnonzero(is_violator)
            if len(violators) > side:
                chosen[violators[_greatest(violation[violators], side // 4)]] = True
                is_violator[free] = False
                chosen[self._sample(np.flatnonzero(is_violator), side - side // 4)] = True
            else:
                chosen[_greatest(violation, side)] = True
        chosen[self._sample(free[~chosen[free]], size - int(chosen.sum()))] = True
        return np.flatnonzero(chosen)


def _greatest(values: Vector, count: int) -> Index:
    return np.argpartition(values, -count)[-count:]
