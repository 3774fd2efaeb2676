"""Solving `(K + ridge * I) x = y`, by the cheapest method that reaches float64's answer.

Conjugate gradients multiply by `K` in float64, so the preconditioner sets only their speed. First
it is an approximation of low rank, which most kernels are close to; then a float32 Cholesky factor.
The last resort is the float64 factor.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from likelier.core.threads import blocks, parallel_map
from likelier.kernel_methods.cholesky import Cholesky
from likelier.kernel_methods.symmetric import Symmetric

_ACCURACY = 1e-10  # of the targets' spread, in the residuals
_LEAST_SPREAD = 1e-4  # of the targets' size
_MIN_FLOAT32_SIZE, _MIN_LOW_RANK_SIZE = 1000, 1400
_ROWS_PER_STEP = 80  # a float32 factor costs as much as one step for every so many rows
_ROWS_PER_RANK, _MAX_RANK, _PIVOTS_PER_ROUND = 12, 1024, 64
_ENOUGH_TRACE = 20  # ridges: what a low rank leaves out then costs only a few steps
_COLUMNS_PER_TASK = 1024


def solve(matrix: Symmetric, ridge: float, targets: Any) -> Any:
    """The solution for each row of `targets`. Raises LinAlgError unless the sum is definite."""
    xp, size, count = matrix.xp, matrix.size, targets.shape[0]
    steps = int(size / _ROWS_PER_STEP / (0.75 + count / 4))
    if size >= _MIN_LOW_RANK_SIZE and steps >= 12 and ridge > 1e-12 * matrix.trace:
        found = _descend(matrix, ridge, targets, _low_rank_inverse(matrix, ridge), steps)
        if found is not None:
            return found
    if size >= _MIN_FLOAT32_SIZE and steps >= 4 and max(1e-8 * matrix.trace, 1e-20) < ridge < 1e20:
        with suppress(np.linalg.LinAlgError):
            found = _descend(
                matrix, ridge, targets, Cholesky(matrix, ridge, xp.float32).solve, max(steps, 8)
            )
            if found is not None:
                return found
    return Cholesky(matrix, ridge).solve(targets)


def _descend(
    matrix: Symmetric, ridge: float, targets: Any, inverse: Callable[[Any], Any], limit: int
) -> Any:
    """Preconditioned conjugate gradients. None once it is clear that `limit` steps are too few."""
    xp = matrix.xp

    def dot(a: Any, b: Any) -> Any:
        return xp.vecdot(a, b)[:, None]

    def ratio(a: Any, b: Any) -> Any:
        return a / xp.where(b == 0, xp.ones_like(b), b)  # a target may be all zeros

    sizes = xp.max(xp.abs(targets), axis=1, keepdims=True)
    residual = ratio(targets, sizes)
    spread = xp.std(residual, axis=1, keepdims=True) + _LEAST_SPREAD
    goal = _ACCURACY * math.sqrt(matrix.size) * spread
    solution, direction, before = xp.zeros_like(residual), xp.zeros_like(residual), sizes
    excess: list[float] = []  # the logarithm of the residual over the goal, after each step
    while True:
        turned = inverse(residual)
        now = dot(residual, turned)
        direction, before = turned + ratio(now, before) * direction, now
        moved = matrix.times(direction) + ridge * direction
        curvature = dot(direction, moved)
        if not xp.all(curvature >= 0):
            return None
        length = ratio(now, curvature)
        solution, residual = solution + length * direction, residual - length * moved
        worst = float(xp.max(xp.sqrt(dot(residual, residual)) / goal))
        if worst <= 1:
            return solution * sizes
        excess.append(math.log(worst))
        half = len(excess) // 2
        if half >= 3:  # the steps taken are spent, so only those to come are weighed
            gain = (excess[-1 - half] - excess[-1]) / half
            if not excess[-1] < gain * limit or half > limit:
                return None


def _low_rank_inverse(matrix: Symmetric, ridge: float) -> Callable[[Any], Any]:
    """The inverse of `G.T @ G` plus a diagonal, where `G` is a few rows of a Cholesky factor.

    Pivots are drawn in proportion to what is left of the diagonal (Chen and others, 2022).
    """
    xp, size, device = matrix.xp, matrix.size, matrix.diagonal.device
    most = min(size // _ROWS_PER_RANK, _MAX_RANK)
    factor = xp.empty((most + _PIVOTS_PER_ROUND, size), dtype=xp.float64, device=device)
    left, rank = xp.clip(matrix.diagonal, min=0.0), 0
    random, parts = np.random.default_rng(0), blocks(size, _COLUMNS_PER_TASK)
    for _ in range(-(-most // _PIVOTS_PER_ROUND)):
        totals = xp.cumulative_sum(left)
        if not totals[-1] > _ENOUGH_TRACE * ridge:
            break
        draws = xp.asarray(random.random(_PIVOTS_PER_ROUND), device=device) * totals[-1]
        pivots = np.unique([int(pivot) for pivot in xp.searchsorted(totals, draws)])
        rows, index = matrix.rows(pivots), xp.asarray(pivots, device=device)
        known = xp.take(factor[:rank, :], index, axis=1).T
        values, vectors = xp.linalg.eigh(xp.take(rows, index, axis=1) - known @ known.T)
        noise = int(xp.count_nonzero(values <= 1e-3 * ridge))
        whiten = (vectors[:, noise:] / xp.sqrt(values[noise:])).T if noise < len(pivots) else None
        if whiten is None:
            break
        new = slice(rank, rank + whiten.shape[0])

        def extend(
            part: slice,
            rows: Any = rows,
            known: Any = known,
            whiten: Any = whiten,
            new: slice = new,
        ) -> None:
            block = whiten @ (rows[:, part] - known @ factor[: new.start, part])
            factor[new, part] = block
            left[part] = xp.clip(left[part] - xp.sum(block * block, axis=0), min=0.0)

        parallel_map(extend, parts)
        rank = new.stop

    scales, factor = 1 / xp.sqrt(left + ridge), factor[:rank, :]

    def square(part: slice) -> Any:
        factor[:, part] *= scales[part]
        return factor[:, part] @ factor[:, part].T

    core = xp.linalg.inv(sum(parallel_map(square, parts), xp.eye(rank, device=device)))

    def inverse(vectors: Any) -> Any:
        scaled = vectors * scales
        return (scaled - scaled @ factor.T @ core @ factor) * scales

    return inverse
