"""A symmetric matrix in half the memory: its lower triangle, as strips of rows."""

from typing import Any, Self

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import jit
from likelier.core.lanes import aligned, as_written, fill, load, padded, store, total, width
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Matrix, Vector
from likelier.kernels.base import Kernel
from likelier.kernels.specification import is_thread_safe
from likelier.kernels.vector import TiledKernel
from likelier.pairwise import reducers
from likelier.pairwise.source import take

STRIP_ROWS = 256
_MAX_COMPILED_VECTORS = 32  # with more, BLAS repays its copying of the matrix
_MIN_THREADED_SIZE = 900


def check_size(n_rows: int, matrices: float) -> None:
    """Refuse work that holds as much as that many square float64 matrices."""
    check_memory(
        8.0 * matrices * n_rows**2,
        f"Working with the kernel's values at all pairs of {n_rows:,} rows",
        "Put likelier.Nystroem before a linear model or PCA instead: its memory grows only in "
        "proportion to the rows.",
    )


class Symmetric:
    """`strips[s]` is the rows `parts[s]`, up to the last column that is in `parts[s]`."""

    def __init__(self, strips: list[Any], whole: list[Matrix] | None = None) -> None:
        """`whole` is the same strips as NumPy arrays with zeros added to fill whole lanes."""
        self.strips, self._whole = strips, whole
        self.xp = xp = strips[0].__array_namespace__()
        self.size = strips[-1].shape[1]
        self.parts = [slice(strip.shape[1] - strip.shape[0], strip.shape[1]) for strip in strips]
        corners = (strip[:, part] for strip, part in zip(strips, self.parts, strict=True))
        self.diagonal = xp.concat([xp.linalg.diagonal(corner) for corner in corners])
        #: A bound on the eigenvalues of a semi-definite matrix, which sets the scale of rounding.
        self.trace = float(xp.sum(xp.abs(self.diagonal)))
        if not self.trace < np.inf:
            raise ValueError("The kernel's values overflow float64. Rescale the columns.")

    @classmethod
    def of_kernel(cls, kernel: Kernel | None, X: Data, roots: Vector | None = None) -> Self:
        """The Gram matrix, which is `X` if `kernel` is None, times `roots` on each side."""
        size, index = X.shape[0], np.arange(X.shape[0])
        check_size(size, 1.5 if kernel is not None and kernel.takes_text else 0.5)
        parts = blocks(size, STRIP_ROWS)
        shapes = [(padded(p.stop - p.start, np.float64), padded(p.stop, np.float64)) for p in parts]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        pieces = np.split(aligned(ends[-1], np.float64), ends[:-1])
        whole = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
        strips = [w[: p.stop - p.start, : p.stop] for w, p in zip(whole, parts, strict=True)]
        if isinstance(kernel, TiledKernel):
            source, profile = kernel.tiles(X)
        elif kernel is not None and kernel.takes_text:  # strings are best prepared only once
            X = kernel.matrix(X, X)
            kernel = None

        def compute(s: int) -> None:
            part, strip = parts[s], strips[s]
            if kernel is None:
                strip[:] = X[part, : part.stop]
            elif isinstance(kernel, TiledKernel):
                rows = take(source, index[part], np.float64)
                reducers.matrix(rows, source, index[: part.stop], profile, False, pieces[s])
            else:
                strip[:] = kernel.matrix(X[part], X[: part.stop])
            whole[s][len(strip) :] = whole[s][:, part.stop :] = 0.0
            if roots is not None:
                strip *= roots[part, None]
                strip *= roots[: part.stop]

        is_threaded = is_thread_safe(kernel) and size * X.shape[1] * size > 2**22
        parallel_map(compute, range(len(parts))[::-1], None if is_threaded else 1)
        return cls(strips, whole)

    def times(self, vectors: Any) -> Any:
        """`vectors @ self`."""
        xp, count = self.xp, vectors.shape[0]
        if self._whole is not None and count <= _MAX_COMPILED_VECTORS:
            whole = self._whole
            given = aligned(count * whole[-1].shape[1], np.float64).reshape(count, -1)
            given[:, : self.size], given[:, self.size :] = vectors, 0.0

            def share(s: int) -> Any:
                out = aligned(count * whole[s].shape[1], np.float64).reshape(count, -1)
                _strip_product(whole[s], given, out)
                return out[:, : self.parts[s].stop]
        else:

            def share(s: int) -> Any:
                strip, part = self.strips[s], self.parts[s]
                mirrored = vectors[:, part] @ strip[:, : part.start]
                return xp.concat([mirrored, vectors[:, : part.stop] @ strip.T], axis=1)

        at_once = None if self.size >= _MIN_THREADED_SIZE else 1
        out, *others = parallel_map(share, range(len(self.strips))[::-1], at_once)
        for other in others:
            out[:, : other.shape[1]] += other
        return out

    def rows(self, index: Any) -> Any:
        """The rows at some increasing positions, which are a NumPy array."""
        xp, device = self.xp, self.diagonal.device
        out = xp.empty((len(index), self.size), dtype=self.diagonal.dtype, device=device)
        on_device = xp.asarray(index, device=device)

        def gather(s: int) -> None:
            strip, part = self.strips[s], self.parts[s]
            first, last = map(int, np.searchsorted(index, [part.start, part.stop]))
            out[:first, part] = xp.take(strip, on_device[:first], axis=1).T
            if first < last:
                out[first:last, : part.stop] = xp.take(
                    strip, on_device[first:last] - part.start, axis=0
                )

        parallel_map(gather, range(len(self.strips))[::-1])
        return out

    def dense(self) -> Any:
        return self.rows(np.arange(self.size))


@jit
def _strip_product(strip: Matrix, vectors: Matrix, out: Matrix) -> None:
    """What a strip and its mirror image add to `vectors @ matrix`, in one pass over the strip."""
    as_written()
    lanes, (height, length) = width(strip), strip.shape
    start = length - height  # of the block on the diagonal, which has no mirror image
    for at in range(0, out.size, lanes):
        store(out, at, 0.0)
    for i in range(0, height, 4):
        row = i * length
        for v in range(len(vectors)):
            given, own = v * vectors.shape[1], v * length
            a = b = c = d = fill(strip, 0.0)
            p, q = vectors[v, start + i], vectors[v, start + i + 1]
            r, s = vectors[v, start + i + 2], vectors[v, start + i + 3]
            for j in range(0, length, lanes):
                x, y = load(vectors, given + j), load(out, own + j)
                line = load(strip, row + j)
                a, y = a + line * x, y + p * line
                line = load(strip, row + length + j)
                b, y = b + line * x, y + q * line
                line = load(strip, row + 2 * length + j)
                c, y = c + line * x, y + r * line
                line = load(strip, row + 3 * length + j)
                d, y = d + line * x, y + s * line
                if j < start:
                    store(out, own + j, y)
            out[v, start + i], out[v, start + i + 1] = total(a), total(b)
            out[v, start + i + 2], out[v, start + i + 3] = total(c), total(d)
