"""The leading eigenvectors of a centred Gram matrix, by block Lanczos."""

from typing import Any, NamedTuple

import numpy as np

from likelier.core.threads import checkpoint
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.symmetric import Symmetric
from likelier.kernels.device import namespace

_EQUAL = 1e-7  # eigenvalues this close, relative to their size, may be copies of one
# Below this a product is cheap, so wide blocks and frequent checks save less than they cost.
_CACHED_SIZE = 1000


class Leading(NamedTuple):
    """`system` is None if a basis of half the rows was too small."""

    system: Eigensystem | None
    steps: int
    converged: bool = True


def leading(matrix: Symmetric, count: int, tol: float, limit: float) -> Leading:
    """The `count` greatest eigenvalues among vectors that sum to zero.

    Each has a residual under `tol` times itself, or at the level of rounding, unless `limit` steps
    were too few.
    """
    block = min((2 if matrix.size < _CACHED_SIZE else 3) + count // 10, 16)
    while True:
        found = _iterate(matrix, count, block, tol, limit)
        if found.system is None or not found.converged:
            return found
        # A block finds no more copies of an eigenvalue than it has vectors, so there may be others.
        values, noise = found.system.values, found.system.noise
        first, last = values[: max(count - block, 0)], values[min(block, count) - 1 : count - 1]
        if not matrix.xp.any((first - last <= _EQUAL * first) & (first > noise)):
            return found
        block *= 4


def _iterate(matrix: Symmetric, count: int, block: int, tol: float, limit: float) -> Leading:
    xp, size, device = matrix.xp, matrix.size, matrix.diagonal.device
    noise, random = Eigensystem.noise_of(matrix), np.random.default_rng(0)

    def scatter(scale: float) -> Any:
        return xp.asarray((random.random((block, size)) - 0.5) * scale, device=device)

    # The constant vector leads the basis. That centres all the others, in place of the matrix.
    basis = xp.full((1, size), size**-0.5, dtype=xp.float64, device=device)
    projected = xp.zeros((1, 1), dtype=xp.float64, device=device)
    image, end, due, steps = scatter(1.0), 1, count + 2 * block, 0
    while end + block <= size // 2:
        checkpoint()
        if end + block > basis.shape[0]:
            room = 2 * end + 4 * count + 16 * block
            basis = _enlarged(basis[:end, :], room, size)
            projected = _enlarged(projected[:end, :end], room, room)
        # Rounding's worth of noise supplies new directions where the matrix has none left to give.
        fresh = image + scatter(noise / size + 1e-150)
        for _ in range(2):
            fresh = xp.linalg.qr((fresh - fresh @ basis[:end, :].T @ basis[:end, :]).T)[0].T

        if end > due or (steps >= limit and end > count):
            values, vectors = xp.linalg.eigh(projected[1:end, 1:end])
            values, vectors = xp.flip(values[-count:]), xp.flip(vectors[:, -count:], axis=1).T
            residuals = xp.linalg.vector_norm(vectors[:, -block:] @ (image @ fresh.T), axis=1)
            converged = bool(xp.all(residuals <= tol * xp.abs(values) + noise))
            if converged or steps >= limit:
                return Leading(
                    Eigensystem(values, vectors @ basis[1:end, :], noise), steps, converged
                )
            due = end + end // (4 if size < _CACHED_SIZE else 8)

        new, end, steps = slice(end, end + block), end + block, steps + 1
        basis[new, :], image = fresh, matrix.times(fresh)
        projected[new, :end] = image @ basis[:end, :].T
        projected[: new.start, new] = projected[new, : new.start].T
    return Leading(None, steps)


def _enlarged(array: Any, height: int, length: int) -> Any:
    out = namespace(array).empty((height, length), dtype=array.dtype, device=array.device)
    out[: array.shape[0], : array.shape[1]] = array
    return out
