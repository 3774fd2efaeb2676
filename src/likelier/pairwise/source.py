"""Rows as tiles want them: measured from an origin among the data, and without their zeros."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.jit import jit, read_only
from likelier.core.origin import centred, spaced_rows
from likelier.core.simd.lanes import as_written, store, width
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Index, Matrix, Precision, Vector

_MAX_DENSITY = 0.35  # above this, skipping zeros saves less than register blocking does
_CELLS_PER_TASK = 2**18
_VALUES_PER_RUN = 2**19


class Source(NamedTuple):
    """All rows, in float64. Row `i` is `values[starts[i]:starts[i + 1]]`.

    A dense source is the caller's own array, and `origin` is subtracted as it is read. A sparse
    one has had it subtracted already, and `columns` says where each value belongs.
    """

    values: Vector
    columns: Vector
    starts: Index
    norms: Vector  # squared distances from the origin
    origin: Vector
    dense: bool


class Rows(NamedTuple):
    """A few rows of a source, copied at one precision to be the broadcast side of tiles.

    Sparse rows renumber the columns that they use, so that a panel's height follows those and not
    the width of the data. `slots` maps the old numbers to the new, and the rest to `height - 1`.
    """

    values: Vector
    columns: Vector
    starts: Index
    norms: Vector
    slots: Vector
    height: int
    dense: bool


def prepare(X: Data, origin: Vector | None, spare_bytes: float = np.inf) -> Source:
    """A source for `X`, sparse if that is faster and a copy of its non-zeros fits the allowance.

    `origin` is `typical_row(X)`, or None for zero.
    """
    origin = np.zeros(X.shape[1]) if origin is None else origin
    if sparse.issparse(X):
        return _from_sparse(X, origin)
    density = float(np.mean(spaced_rows(X) != origin))
    return _from_dense(X, origin, density < _MAX_DENSITY and 12 * density * X.size < spare_bytes)


def prepare_like(X: Data, other: Source) -> Source:
    """A source for `X` that can share tiles with `other`."""
    if sparse.issparse(X):
        if not other.dense:
            return _from_sparse(X, other.origin)
        X = X.toarray()
    return _from_dense(X, other.origin, not other.dense)


def take(source: Source, index: Index, dtype: Precision) -> Rows:
    """Copy the rows `index` of a source."""
    starts = np.zeros(len(index) + 1, np.intp)
    np.cumsum(source.starts[1:][index] - source.starts[index], out=starts[1:])
    values = np.empty(starts[-1])
    columns = np.empty(0 if source.dense else starts[-1], np.uint32)
    slots = np.zeros(0 if source.dense else len(source.origin), np.uint32)
    height = _copy_rows(source, index, values, columns, slots)
    norms = source.norms[index].astype(dtype)
    return Rows(
        values.astype(dtype, copy=False), columns, starts, norms, slots, height, source.dense
    )


def runs(source: Source, count: int) -> list[slice]:
    """Split `count` rows of a source into runs that are small enough to `take` at once."""
    return blocks(count, _VALUES_PER_RUN * len(source.norms) // (len(source.values) + 1))


def _from_sparse(X: Data, origin: Vector) -> Source:
    X = centred(X, origin)
    squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
    columns, starts = X.indices.astype(np.uint32), X.indptr.astype(np.intp)
    return Source(read_only(X.data), columns, starts, squares.sum(axis=1), origin, False)


def _from_dense(X: Matrix, origin: Vector, drop_zeros: bool) -> Source:
    n_rows, n_columns = X.shape
    flat, norms, counts = read_only(X), np.empty(n_rows), np.zeros(n_rows + 1, np.intp)
    tasks = blocks(n_rows, _CELLS_PER_TASK // n_columns)
    parallel_map(lambda s: _measure(flat, origin, s.start, s.stop, norms, counts[1:]), tasks)
    if not drop_zeros:
        starts = np.arange(n_rows + 1) * n_columns
        return Source(flat, np.empty(0, np.uint32), starts, norms, origin, True)

    starts = np.cumsum(counts)
    values, columns = np.empty(starts[-1]), np.empty(starts[-1], np.uint32)
    parallel_map(lambda s: _compress(flat, origin, s.start, s.stop, starts, values, columns), tasks)
    return Source(read_only(values), columns, starts, norms, origin, False)


@jit
def _measure(
    X: Vector, origin: Vector, first: int, last: int, norms: Vector, counts: Index
) -> None:
    for i in range(first, last):
        norm, count = 0.0, 0
        for k in range(len(origin)):
            value = X[np.uintp(i * len(origin) + k)] - origin[k]
            norm += value * value
            count += value != 0.0
        norms[i], counts[i] = norm, count


@jit
def _compress(
    X: Vector, origin: Vector, first: int, last: int, starts: Index, values: Vector, columns: Vector
) -> None:
    for i in range(first, last):
        entry, end, k = starts[i], starts[i + 1], 0
        while entry < end:  # write always and advance on a non-zero: a branch would mispredict
            value = X[np.uintp(i * len(origin) + k)] - origin[k]
            values[np.uintp(entry)], columns[np.uintp(entry)] = value, k
            entry += value != 0.0
            k += 1


@jit
def _copy_rows(source: Source, index: Index, values: Vector, columns: Vector, slots: Vector) -> int:
    """Fill the arrays of `Rows`, and return its height."""
    given, origin, size = source.values, source.origin, 0
    for r in range(len(index)):
        start, end = source.starts[index[r]], source.starts[index[r] + 1]
        if source.dense:
            for k in range(end - start):
                values[np.uintp(size + k)] = given[np.uintp(start + k)] - origin[k]
        else:
            for k in range(end - start):
                column = source.columns[np.uintp(start + k)]
                values[np.uintp(size + k)] = given[np.uintp(start + k)]
                columns[np.uintp(size + k)] = column
                slots[column] = 1
        size += end - start
    if source.dense:
        return len(origin)

    used = 0
    for k in range(len(slots)):
        used += slots[k]
    slot = 0
    for k in range(len(slots)):
        is_used = slots[k]
        slots[k] = slot if is_used else used
        slot += is_used
    for entry in range(size):
        columns[entry] = slots[columns[entry]]
    return used + 1


def panel_size(rows: Rows, lanes: int) -> int:
    """The length of one panel that faces `rows`."""
    return (rows.height + 1) * lanes


@jit
def pack(source: Source, index: Index, first: int, last: int, facing: Rows, panels: Vector) -> None:
    """Transpose the rows `index[first:last]` into consecutive panels.

    A panel has one line of lanes for each column of `facing`, then a line of squared norms. The
    columns that sparse `facing` rows do not use are merged into one line, which holds their
    length: that keeps both inner products and distances.
    """
    as_written()
    lanes, height = width(panels), facing.height
    given, origin, slots = source.values, source.origin, facing.slots
    for r in range(last - first):
        at = r // lanes * (height + 1) * lanes + r % lanes
        if r % lanes == 0 and (not source.dense or last - first - r < lanes):
            for k in range(height + 1):
                store(panels, at + k * lanes, 0.0)
        i = index[first + r]
        start, end = source.starts[i], source.starts[i + 1]
        if source.dense:
            for k in range(height):
                panels[np.uintp(at + k * lanes)] = given[np.uintp(start + k)] - origin[k]
        else:
            unused = 0.0
            for entry in range(start, end):
                value, slot = given[np.uintp(entry)], slots[source.columns[np.uintp(entry)]]
                panels[np.uintp(at + slot * lanes)] = value
                unused += value * value * (slot == height - 1)
            panels[at + (height - 1) * lanes] = np.sqrt(unused)
        panels[at + height * lanes] = source.norms[i]
