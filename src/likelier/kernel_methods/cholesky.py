"""The Cholesky factor of a symmetric matrix plus a ridge, in blocks and on all threads."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from likelier.core.placement.devices import namespace
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.kernel_methods.symmetric import Symmetric

# A pivot under this many roundings of its diagonal entry is noise.
_LEAST_PIVOT = 64
# Multiplying by a block's inverse loses this factor of accuracy before it is worth correcting.
_MAX_PLAIN_CONDITION = 100
_VECTORS_PER_TASK = 128


class Cholesky:
    """`L`, such that `L @ L.T` is `matrix + ridge * I`. Raises LinAlgError if there is none."""

    def __init__(self, matrix: Symmetric, ridge: float, least: float = 0.0) -> None:
        """The factor takes the place of `matrix`, and has its precision.

        A pivot under `least` times its entry of the diagonal counts as zero.
        """
        self._xp, self._dtype = xp, dtype = matrix.xp, matrix.diagonal.dtype
        self._strips, self._parts, self._device = (
            matrix.strips,
            matrix.parts,
            matrix.diagonal.device,
        )
        self._inverses: list[tuple[Any, bool]] = []
        noise = _least_pivots(matrix, ridge, least)

        def update(block: tuple[int, int]) -> None:
            """Finish the block in a row and column of strips, and then any pivot that it frees."""
            strip, (row, column) = self._strips[block[0]], block
            if column >= 0:
                part, above = self._parts[column], self._strips[column]
                strip[:, part] -= strip[:, : part.start] @ above[:, : part.start].T
                strip[:, part] = self._divide(strip[:, part], column)
            if row == column + 1:
                part = self._parts[row]
                done = strip[:, : part.start]
                eye = xp.eye(strip.shape[0], dtype=dtype, device=self._device)
                root, inverse = invert_root(strip[:, part] - done @ done.T + ridge * eye)
                if not xp.all(xp.linalg.diagonal(root) ** 2 > noise[part]):
                    raise np.linalg.LinAlgError("The matrix is singular to working precision.")
                strip[:, part] = root
                condition = float(xp.max(xp.abs(root))) * float(xp.max(xp.abs(inverse)))
                self._inverses.append((inverse, condition > _MAX_PLAIN_CONDITION))

        count = len(self._parts)
        update((0, -1))
        for column in range(count - 1):
            parallel_map(update, [(row, column) for row in range(column + 1, count)])

    def solve(self, vectors: Any) -> Any:
        """`vectors` times the inverse of the matrix, at their own precision."""
        xp = self._xp

        def run(some: slice) -> Any:
            out = self.forward(vectors[some, :])
            for s in reversed(range(len(self._parts))):
                checkpoint()
                part = self._parts[s]
                out[:, part] = self._divide(out[:, part], s, transposed=False)
                out[:, : part.start] -= out[:, part] @ self._strips[s][:, : part.start]
            return out

        pieces = parallel_map(run, blocks(vectors.shape[0], _VECTORS_PER_TASK))
        return xp.astype(xp.concat(pieces), vectors.dtype, copy=False)

    def forward(self, vectors: Any, first: int = 0) -> Any:
        """`vectors` times the inverse of `L.T`. They are zero before the strip `first`."""
        out, start = self._xp.astype(vectors, self._dtype), self._parts[first].start
        for s in range(first, len(self._parts)):
            checkpoint()
            part, done = self._parts[s], slice(start, self._parts[s].start)
            out[:, part] = self._divide(out[:, part] - out[:, done] @ self._strips[s][:, done].T, s)
        return out

    def inverse_diagonal(self) -> Any:
        xp, size = self._xp, self._parts[-1].stop

        def run(s: int) -> Any:
            part = self._parts[s]
            height = part.stop - part.start
            units = xp.eye(height, size, k=part.start, dtype=self._dtype, device=self._device)
            rows = self.forward(units, s)
            return xp.vecdot(rows, rows)

        return xp.concat(parallel_map(run, range(len(self._parts))))

    def _divide(self, rows: Any, s: int, transposed: bool = True) -> Any:
        """`rows` times the inverse of a block on the diagonal of `L`, or of its transpose."""
        root, (inverse, is_doubtful) = self._strips[s][:, self._parts[s]], self._inverses[s]
        root, inverse = (root.T, inverse.T) if transposed else (root, inverse)
        out = rows @ inverse
        return out + (rows - out @ root) @ inverse if is_doubtful else out


def solve_whole(matrix: Symmetric, ridge: float, least: float, vectors: Any) -> Any:
    """`Cholesky(...).solve` for a NumPy matrix so small that blocks would only cost time."""
    dense = matrix.dense()
    dense.flat[:: matrix.size + 1] += ridge
    root, failed = lapack.dpotrf(dense.T, lower=True, clean=False, overwrite_a=True)
    if failed or not (root.diagonal() ** 2 > _least_pivots(matrix, ridge, least)).all():
        raise np.linalg.LinAlgError("The matrix is singular to working precision.")
    return lapack.dpotrs(root, vectors.T, lower=True)[0].T


def _least_pivots(matrix: Symmetric, ridge: float, least: float) -> Any:
    eps = float(matrix.xp.finfo(matrix.diagonal.dtype).eps)
    return max(_LEAST_PIVOT * eps, least) * (matrix.diagonal + ridge)


def invert_root(block: Any) -> tuple[Any, Any]:
    """The lower Cholesky factor of a small matrix, and its inverse."""
    if not isinstance(block, np.ndarray):
        linalg = namespace(block).linalg
        try:
            root = linalg.cholesky(block)
        except getattr(linalg, "LinAlgError", ()) as error:  # PyTorch has one of its own
            raise np.linalg.LinAlgError(str(error)) from None
        return root, linalg.inv(root)
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (block,))
    root, failed = factorise(block.T, lower=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return root, invert(root, lower=True)[0]
