"""Leading eigenvectors of a symmetric matrix, in array API operations. Vectors are rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from likelier.core.placement.devices import Device, namespace
from likelier.core.threads import checkpoint
from likelier.kernel_methods.symmetric import Symmetric

_ROUNDING = 1e-13
_EQUAL = 1e-7  # eigenvalues this close, relative to their size, may be copies of one
# Below this a product is cheap, so wide blocks and frequent checks save less than they cost.
_CACHED_SIZE = 1000


class Eigen(NamedTuple):
    """Eigenvalues from the largest down, and their vectors."""

    values: Any
    vectors: Any
    converged: bool = True
    steps: int = 0


def directly(matrix: Any, count: int) -> Eigen:
    """The `count` largest eigenpairs, by LAPACK."""
    xp, size = namespace(matrix), matrix.shape[0]
    values: Any = None
    if xp is np and 0 < count < size // 6:
        values, vectors = linalg.eigh(
            matrix.T, subset_by_index=(size - count, size - 1), check_finite=False
        )
    if values is None or values.shape[0] < count:  # a range may come back short among ties
        values, vectors = xp.linalg.eigh(matrix)
    return Eigen(xp.flip(values)[:count], xp.flip(vectors, axis=1)[:, :count].T)


def krylov(
    apply: Callable[[Any], Any],
    start: Any,
    count: int,
    max_steps: int,
    tol: float,
    *,
    apart_from: Any = None,
    noise: float = 0.0,
) -> Eigen:
    """Block Lanczos on `apply(block) = block @ A`, among vectors at right angles to `apart_from`.

    It stops when each residual is under `tol` times its value, or at the level of rounding, which
    is `noise` if that is known. It takes at least the steps that give `count` vectors.
    """
    xp, put, (width, size) = namespace(start), Device.of(start).put, start.shape
    basis, projected = start[:0, :] if apart_from is None else apart_from, start[:0, :0]
    first = end = basis.shape[0]
    max_steps = max(min(max_steps, (size - first) // width), -(-count // width), 1)
    block, due, random, floor = (
        start,
        count + max(count, 2 * width),
        np.random.default_rng(1),
        noise,
    )
    for steps in range(1, max_steps + 1):
        checkpoint()
        if end + width > basis.shape[0]:
            room = min(2 * end + 4 * count + 16 * width, first + max_steps * width)
            basis = _enlarged(basis[:end, :], room, size)
            projected = _enlarged(projected, room, room)
        new = slice(end, end + width)
        basis[new, :] = _beside(xp.linalg.qr(block.T)[0].T, basis[:end, :])
        image, end = apply(basis[new, :]), new.stop
        projected[new, :end] = edge = image @ basis[:end, :].T
        projected[: new.start, new] = edge[:, : new.start].T
        block = image - edge @ basis[:end, :]
        floor = noise or max(floor, _ROUNDING * float(xp.max(xp.abs(edge))))
        if end > due or steps == max_steps:
            values, mixes, *_ = directly(projected[first:end, first:end], count)
            misses = xp.linalg.vector_norm(mixes[:, -width:] @ block, axis=1)
            if converged := bool(xp.all(misses <= tol * xp.abs(values) + floor)):
                break
            due = end + end // (4 if size < _CACHED_SIZE else 8)
        # Rounding's worth of noise supplies new directions where the matrix has none left to give.
        block += put((random.random((width, size)) - 0.5) * (floor / size or 1.0))
    return Eigen(values, mixes @ basis[first:end, :], converged, steps)


def narrow_krylov(
    apply: Callable[[Any], Any], apart_from: Any, count: int, limit: int, tol: float, noise: float
) -> Eigen | None:
    """`krylov` by as few vectors at a time as will do, which takes the fewest products in all.

    None if a basis of half the size was too small.
    """
    (_, size), put = apart_from.shape, Device.of(apart_from).put
    width = min((2 if size < _CACHED_SIZE else 3) + count // 20, 16)
    while True:
        start, steps = put(random_rows(width, size)), min(limit, size // 2 // width)
        found = krylov(apply, start, count, steps, tol, apart_from=apart_from, noise=noise)
        if not found.converged:
            return found if found.steps >= limit else None
        # A block finds no more copies of an eigenvalue than it has vectors, so there may be others.
        first = found.values[: max(count - width, 0)]
        last = found.values[min(width, count) - 1 : count - 1]
        if not namespace(first).any((first - last <= _EQUAL * first) & (first > noise)):
            return found
        width *= 4


def centred_leading(matrix: Symmetric, count: int, tol: float, limit: int) -> Eigen | None:
    """`narrow_krylov` among vectors that sum to zero, which centres them in place of the matrix."""
    constant = Device.of(matrix.diagonal).put(np.full((1, matrix.size), matrix.size**-0.5))
    return narrow_krylov(matrix.times, constant, count, limit, tol, matrix.noise)


def random_rows(count: int, size: int, xp: Any = np) -> Any:
    """Vectors in general position, the same on every call."""
    return xp.asarray(np.random.default_rng(0).random((count, size)) - 0.5)


def orthonormal(block: Any, basis: Any) -> Any:
    """Orthonormal rows that span what the block adds to an orthonormal basis."""
    return _beside(_beside(block, basis), basis)


def _beside(block: Any, basis: Any) -> Any:
    return namespace(block).linalg.qr((block - block @ basis.T @ basis).T)[0].T


def _enlarged(array: Any, height: int, length: int) -> Any:
    out = namespace(array).empty((height, length), dtype=array.dtype, device=array.device)
    out[: array.shape[0], : array.shape[1]] = array
    return out
