"""Solving `(K + ridge * I) x = y`, by the cheapest method that reaches float64's answer.

Conjugate gradients stop on a residual in float64, so what steers them sets only their speed. First
that is an approximation of low rank, which most kernels are close to; then a float32 Cholesky
factor. The last resort is the float64 factor.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from likelier.core.placement.devices import to_host
from likelier.core.threads import blocks, parallel_map
from likelier.kernel_methods.cholesky import Cholesky, invert_root, solve_whole
from likelier.kernel_methods.symmetric import Symmetric

_ACCURACY = 1e-10  # of the targets' spread, in the residuals
_LEAST_SPREAD = 1e-4  # of the targets' size
_REFRESH = 1e-4  # the fall in the residual after which float32's is replaced by float64's
_MIN_FLOAT32_SIZE, _MIN_LOW_RANK_SIZE = 1000, 2000
_ROWS_PER_STEP = 70  # a float32 factor costs as much as one float32 step for every so many rows
_ROWS_PER_RANK, _MAX_RANK, _PIVOTS_PER_ROUND = 10, 1024, 64
_ENOUGH_TRACE = 150  # ridges: what a low rank leaves out then costs only a few steps
_COLUMNS_PER_TASK = 1024

Product = Callable[[Any], Any]


def solve(
    matrix: Symmetric, ridge: float, targets: Any, overwrite: bool = False, least: float = 0.0
) -> Any:
    """The solution for each row of `targets`. Raises LinAlgError unless the sum is definite.

    `least` is as for `Cholesky`.
    """
    xp, size = matrix.xp, matrix.size
    if xp is np and len(matrix.strips) == 1:
        return solve_whole(matrix, ridge, least, targets)
    steps = int(size / _ROWS_PER_STEP / (0.75 + targets.shape[0] / 4))
    has_float32 = max(1e-7 * matrix.trace, 1e-15) < ridge < 1e15
    is_worth_it = size >= _MIN_FLOAT32_SIZE and steps >= 6
    rough = matrix.copy(xp.float32) if is_worth_it and has_float32 else matrix
    if (
        size >= _MIN_LOW_RANK_SIZE
        and steps >= 20
        and ridge > max(1e-12, least / size) * matrix.trace
    ):
        with suppress(np.linalg.LinAlgError):
            return _descend(matrix, rough, ridge, targets, _low_rank_inverse(rough, ridge), steps)
    if rough is not matrix:
        with suppress(np.linalg.LinAlgError):
            return _descend(matrix, matrix, ridge, targets, Cholesky(rough, ridge).solve, steps)
    del rough
    return Cholesky(matrix if overwrite else matrix.copy(xp.float64), ridge, least).solve(targets)


def _descend(
    matrix: Symmetric, rough: Symmetric, ridge: float, targets: Any, inverse: Product, limit: int
) -> Any:
    """Preconditioned conjugate gradients, which step by the products of `rough`.

    Raises LinAlgError once it is clear that more than `limit` steps are still to come.
    """
    xp = matrix.xp

    def dot(a: Any, b: Any) -> Any:
        return xp.vecdot(a, b)[:, None]

    def ratio(a: Any, b: Any) -> Any:
        return a / xp.where(b == 0, xp.ones_like(b), b)  # a target may be all zeros

    def excess(residual: Any) -> float:
        return math.log(float(xp.max(xp.sqrt(dot(residual, residual)) / goal)) + 1e-300)

    sizes = xp.max(xp.abs(targets), axis=1, keepdims=True)
    residual = known = ratio(targets, sizes)
    spread = xp.std(residual, axis=1, keepdims=True) + _LEAST_SPREAD
    goal = _ACCURACY * math.sqrt(matrix.size) * spread
    solution = change = direction = xp.zeros_like(residual)
    before, checked, history = sizes, excess(residual), []
    while checked > 0:
        turned = inverse(residual)
        now = dot(residual, turned)
        direction, before = turned + ratio(now, before) * direction, now
        moved = rough.times(direction) + ridge * direction
        curvature = dot(direction, moved)
        change = change + ratio(now, curvature) * direction
        residual = residual - ratio(now, curvature) * moved
        history.append(excess(residual))
        if history[-1] <= max(checked + math.log(_REFRESH), 0):
            if rough is not matrix:
                residual = known = known - matrix.times(change) - ridge * change
            solution, change, checked = solution + change, 0 * change, excess(residual)
        half = len(history) // 2
        gain = (history[-1 - half] - history[-1]) / half if half >= 4 else math.inf
        if checked > 0 and not (
            xp.all(curvature >= 0) and history[-1] < gain * limit and half <= limit
        ):
            raise np.linalg.LinAlgError("Conjugate gradients are too slow for this matrix.")
    return solution * sizes


def _low_rank_inverse(matrix: Symmetric, ridge: float) -> Product:
    """A multiple of the inverse of `G.T @ G` plus the ridge, by Woodbury's identity."""
    xp, parts = matrix.xp, blocks(matrix.size, _COLUMNS_PER_TASK)
    factor = _partial_factor(matrix, ridge, parts)
    if not factor.shape[0]:
        return lambda vectors: vectors
    squares = parallel_map(lambda part: factor[:, part] @ factor[:, part].T, parts)
    eye = xp.eye(factor.shape[0], dtype=factor.dtype, device=factor.device)
    _, whiten = invert_root(sum(squares, ridge * eye))

    return lambda rows: rows - xp.astype(rows, factor.dtype) @ factor.T @ whiten.T @ whiten @ factor


def _partial_factor(matrix: Symmetric, ridge: float, parts: list[slice]) -> Any:
    """`G`: rows of a Cholesky factor, at pivots drawn in proportion to what is left of them."""
    xp, dtype, device = matrix.xp, matrix.diagonal.dtype, matrix.diagonal.device
    rounds = -(-min(matrix.size // _ROWS_PER_RANK, _MAX_RANK) // _PIVOTS_PER_ROUND)
    factor = xp.empty((rounds * _PIVOTS_PER_ROUND, matrix.size), dtype=dtype, device=device)
    left, rank, random = xp.clip(matrix.diagonal, min=0.0), 0, np.random.default_rng(0)

    def extend(pivots: Any) -> int:
        rows, index = matrix.rows(pivots), xp.asarray(pivots, device=device)
        known = xp.take(factor[:rank, :], index, axis=1).T
        # The shift lets pivots be copies of each other, and keeps `G.T @ G` under the matrix.
        shift = 0.03 * ridge * xp.eye(len(pivots), dtype=dtype, device=device)
        _, whiten = invert_root(xp.take(rows, index, axis=1) - known @ known.T + shift)

        def run(part: slice) -> None:
            block = whiten @ (rows[:, part] - known @ factor[:rank, part])
            factor[rank : rank + len(pivots), part] = block
            left[part] = xp.clip(left[part] - xp.sum(block * block, axis=0), min=0.0)

        parallel_map(run, parts)
        return len(pivots)

    for _ in range(rounds):
        totals = xp.cumulative_sum(xp.astype(left, xp.float64))
        if not totals[-1] > _ENOUGH_TRACE * ridge:
            break
        draws = xp.asarray(random.random(_PIVOTS_PER_ROUND), device=device) * totals[-1]
        rank += extend(np.unique(to_host(xp.searchsorted(totals, draws))))
    return factor[:rank, :]
