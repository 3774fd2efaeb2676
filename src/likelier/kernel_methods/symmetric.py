"""A symmetric matrix in half the memory: its lower triangle, as strips of rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import jit, step
from likelier.core.placement.devices import Device, is_foreign, namespace
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    fill,
    load,
    padded,
    prefetch,
    store,
    total,
    width,
)
from likelier.core.threads import blocks, parallel_map, thread_count
from likelier.core.types import Array, Data, Matrix, Precision, Vector
from likelier.kernels.base import Kernel
from likelier.kernels.specification import is_thread_safe
from likelier.kernels.vector import TiledKernel
from likelier.pairwise import reducers
from likelier.pairwise.source import take
from likelier.pairwise.wide import WideRows, is_wide

_STRIP_ROWS, _DEVICE_STRIP_ROWS = 192, 1024
_MAX_COMPILED_VECTORS = 32  # with more, BLAS repays its copying of the matrix
_MIN_THREADED_SIZE = 900
_MAX_WHOLE_SIZE = 300  # of a matrix that is one strip
_SHARES = 8  # of a compiled product. A fixed count rounds alike on any number of threads.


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

    def __init__(self, strips: list[Any], flat: Vector | None = None) -> None:
        """`flat` holds NumPy's strips end to end, each padded with zeros to whole lanes."""
        self.strips, self._flat = strips, flat
        self.xp = xp = namespace(strips[0])
        self.size = strips[-1].shape[1]
        self.parts = [slice(strip.shape[1] - strip.shape[0], strip.shape[1]) for strip in strips]
        corners = (strip[:, part] for strip, part in zip(strips, self.parts, strict=True))
        self.diagonal = xp.concat([xp.linalg.diagonal(corner) for corner in corners])
        #: A bound on the eigenvalues of a semi-definite matrix, which sets the scale of rounding.
        self.trace = float(xp.sum(xp.abs(self.diagonal)))
        self.noise = 8 * 2.0**-52 * self.trace
        if not self.trace < np.inf:
            raise ValueError("The kernel's values overflow float64. Rescale the columns.")

    @classmethod
    def of_kernel(cls, kernel: Kernel | None, X: Data, roots: Vector | None = None) -> Self:
        """The Gram matrix, which is `X` if `kernel` is None, times `roots` on each side."""
        size, index = X.shape[0], np.arange(X.shape[0])
        check_size(size, 1.5 if kernel is not None and kernel.takes_text else 0.5)
        if is_foreign(X):
            return cls([_on_device(kernel, X, p, roots) for p in blocks(size, _DEVICE_STRIP_ROWS)])
        parts = blocks(size, _STRIP_ROWS if size > _MAX_WHOLE_SIZE else size)
        flat, whole, strips = _allocate(parts, np.float64)
        if isinstance(kernel, TiledKernel):
            source, profile = kernel.tiles(X)
            wide = WideRows.of(source) if is_wide(source, profile) else None
        elif kernel is not None and kernel.takes_text:  # strings are best prepared only once
            X = kernel.matrix(X, X)
            kernel = None

        @np.errstate(over="ignore")  # it shows on the diagonal
        def compute(s: int) -> None:
            part, strip = parts[s], strips[s]
            if kernel is None:
                strip[:] = X[part, : part.stop]
            elif not isinstance(kernel, TiledKernel):
                own = X[part]  # given the same rows twice, a kernel may compare each pair once
                strip[:, part] = kernel.matrix(own, own)
                if part.start:
                    strip[:, : part.start] = kernel.matrix(own, X[: part.start])
            elif wide is not None:  # BLAS halves the work for the block on the diagonal
                own = wide.part(part)
                strip[:, : part.start] = own.tile(wide.part(slice(0, part.start)), profile)
                strip[:, part] = own.tile(own, profile)
            else:
                rows = take(source, index[part], np.float64)
                mirror = not part.start and X.shape[1] > 32
                reducers.matrix(rows, source, index[: part.stop], profile, mirror, whole[s].ravel())
            _clear_padding(whole[s], strip)
            if roots is not None:
                strip *= roots[part, None]
                strip *= roots[: part.stop]

        is_threaded = is_thread_safe(kernel) and size * X.shape[1] * size > 2**22
        parallel_map(compute, range(len(parts))[::-1], None if is_threaded else 1)
        return cls(strips, flat)

    def copy(self, dtype: Any) -> Self:
        """The same matrix at some precision, in memory of its own."""
        check_size(self.size, self.xp.finfo(dtype).bits / 128)
        if self._flat is None:
            return type(self)([self.xp.astype(strip, dtype) for strip in self.strips])
        flat, whole, strips = _allocate(self.parts, np.dtype(dtype).type)

        def convert(s: int) -> None:
            strips[s][:] = self.strips[s]
            _clear_padding(whole[s], strips[s])

        self._each_strip(convert)
        return type(self)(strips, flat)

    def times(self, vectors: Any) -> Any:
        """`vectors @ self`, at the precision of `vectors`."""
        if self._flat is not None and vectors.shape[0] <= _MAX_COMPILED_VECTORS:
            return self._times_compiled(self._flat, vectors)
        xp, given = self.xp, self.xp.astype(vectors, self.diagonal.dtype, copy=False)

        def share(s: int) -> Any:
            strip, part = self.strips[s], self.parts[s]
            mirrored = given[:, part] @ strip[:, : part.start]
            return xp.concat([mirrored, given[:, : part.stop] @ strip.T], axis=1)

        out = xp.zeros_like(vectors)
        for found in self._each_strip(share):
            out[:, : found.shape[1]] += found
        return out

    def _times_compiled(self, flat: Vector, vectors: Matrix) -> Matrix:
        dtype, count = flat.dtype.type, len(vectors)
        length, height = padded(self.size, dtype), padded(len(self.strips[0]), dtype)
        room = aligned((_SHARES + 1) * (count + 1) * length, dtype).reshape(-1, count + 1, length)
        given, shares = room[0, :count], room[1:]  # a share's last row takes what is discarded
        given[:, : self.size], given[:, self.size :] = vectors, 0.0
        threads = thread_count() if self.size >= _MIN_THREADED_SIZE else 1
        parallel_map(
            lambda some: _product(flat, height, given, some.start, some.stop, shares),
            blocks(_SHARES, -(-_SHARES // threads)),
        )
        return shares[:, :count, : self.size].sum(axis=0, dtype=vectors.dtype)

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

        self._each_strip(gather)
        return out

    def dense(self) -> Any:
        if len(self.strips) == 1:
            return self.xp.asarray(self.strips[0], copy=True)
        return self.rows(np.arange(self.size))

    def _each_strip(self, function: Callable[[int], Any]) -> list[Any]:
        """From the longest to the shortest."""
        at_once = None if self.size >= _MIN_THREADED_SIZE and self.xp is np else 1
        return parallel_map(function, range(len(self.strips))[::-1], at_once)


def _on_device(kernel: Kernel | None, X: Any, part: slice, roots: Vector | None) -> Any:
    """A strip, from another library's rows."""
    if kernel is None:
        strip = namespace(X).asarray(X[part, : part.stop], copy=True)
    else:
        strip = kernel.on_device(X[part, :], X[: part.stop, :])
    if roots is None:
        return strip
    factors = Device.of(X).put(roots[: part.stop])
    return strip * factors[part][:, None] * factors


def _allocate(parts: list[slice], dtype: Precision) -> tuple[Vector, list[Matrix], list[Matrix]]:
    """One array, and its strips with and without their padding."""
    shapes = [(padded(part.stop - part.start, dtype), padded(part.stop, dtype)) for part in parts]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    flat = aligned(ends[-1], dtype)
    whole = list(map(np.reshape, np.split(flat, ends[:-1]), shapes))
    return flat, whole, [w[: p.stop - p.start, : p.stop] for w, p in zip(whole, parts, strict=True)]


def _clear_padding(whole: Matrix, strip: Matrix) -> None:
    whole[len(strip) :] = whole[:, strip.shape[1] :] = 0.0


@jit
def _product(
    flat: Vector, tallest: int, vectors: Matrix, first: int, last: int, shares: Array
) -> None:
    """Compute some `shares` of `vectors @ matrix`. Each takes its part of every strip's rows."""
    as_written()
    size = vectors.shape[1]
    for share in range(first, last):
        out, corner = shares[share], 0
        for at in range(0, vectors.size, width(flat)):
            store(out, at, 0.0)
        for start in range(0, size, tallest):
            length = min(start + tallest, size)
            groups = (length - start) // 4
            for group in range(share * groups // len(shares), (share + 1) * groups // len(shares)):
                row = corner + 4 * group * length
                _add_four_rows(flat, row, start + 4 * group, start, length, vectors, out)
            corner += (length - start) * length


@step
def _add_four_rows(
    flat: Vector, row: int, i: int, start: int, length: int, vectors: Matrix, out: Matrix
) -> None:
    """Add rows `i` to `i + 3`, which are at `flat[row:]`, and their mirror image before `start`."""
    as_written()
    lanes = width(flat)
    for v in range(len(vectors)):
        a = b = c = d = fill(flat, 0.0)
        p, q, r, s = vectors[v, i], vectors[v, i + 1], vectors[v, i + 2], vectors[v, i + 3]
        for j in range(0, length, lanes):
            if v < 4:  # the next four rows arrive while these are in use
                prefetch(flat, row + (4 + v) * length + j, lanes - 7)
            at = v * vectors.shape[1] + j
            x, y = load(vectors, at), load(out, at)
            line = load(flat, row + j)
            a, y = a + line * x, y + p * line
            line = load(flat, row + length + j)
            b, y = b + line * x, y + q * line
            line = load(flat, row + 2 * length + j)
            c, y = c + line * x, y + r * line
            line = load(flat, row + 3 * length + j)
            d, y = d + line * x, y + s * line
            store(out, at if j < start else vectors.size, y)  # a branch would spill registers
        out[v, i] += total(a)
        out[v, i + 1] += total(b)
        out[v, i + 2] += total(c)
        out[v, i + 3] += total(d)
