"""Sort every column once. Growing a tree then only ever divides these lists.

An *entry* is a row's position, with `NEW` set if its value differs from the entry before. A
column's *run* has three parts: the values under its common value, rising; those over it, falling;
and its blanks. Rows at the common value, such as a sparse matrix's zeros, are not listed at all.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.jit import jit, read_only
from likelier.core.origin import spaced_rows, typical_row
from likelier.core.threads import parallel_map, thread_count
from likelier.core.types import Array, Data, Index, Matrix, Vector

NEW = 2**31
POSITION = NEW - 1
#: The fields of a run: its column, and where its three parts start and end among the entries.
COLUMN, RISING, FALLING, BLANKS, END = range(5)

_ENTRIES_PER_TASK = 2**15
_COMMON_SHARE = 0.2


class Sorted(NamedTuple):
    """`runs` has a line for each column that varies. `common` is NaN where all rows are listed."""

    entries: Vector
    runs: Matrix
    common: Vector


def presort(X: Data, rows: Index, is_level: Array, spare: int) -> Sorted:
    """The lists of some rows of a dense or CSR matrix, with room for `spare` more entries."""
    n_rows, width = len(rows), X.shape[1]
    if sparse.issparse(X):
        columns, common = X[rows].tocsc(), np.zeros(width)
        columns.eliminate_zeros()
        starts = columns.indptr.astype(np.intp)
        costs = np.diff(starts) + 1
    else:
        common, starts = typical_row(X), np.arange(width + 1) * n_rows
        shares = (spaced_rows(X) == common).mean(axis=0)
        common[is_level | (shares < _COMMON_SHARE)] = np.nan
        # Columns that are mostly left out are read together, as far as memory allows.
        least = min(max(1 / 8, 4 * thread_count() / width), 1)
        costs = n_rows * np.where(np.isnan(common), 1, np.maximum(1 - shares, least))
        flat, steps = flat_with_steps(X)
    entries, runs = np.zeros(starts[-1] + spare + 1, np.uint32), np.empty((width, 5), np.intp)
    n_values = np.empty(width, np.intp)

    def sort_columns(part: slice) -> None:
        first, last = starts[part.start], starts[part.stop]
        if sparse.issparse(X):
            values = columns.data[first:last].copy()
            places = columns.indices[first:last].astype(np.int32)
            owners = np.repeat(
                np.arange(part.stop - part.start, dtype=np.int32),
                np.diff(starts[part.start : part.stop + 1]),
            )
        else:
            values, (places, owners) = np.empty(last - first), np.empty((2, last - first), np.int32)
            count = _gather(flat, steps, rows, part.start, common[part], values, places, owners)
            values, places, owners = values[:count], places[:count], owners[:count]
        sizes = np.zeros((part.stop - part.start, 3), np.intp)
        _classify(values, owners, common[part], sizes.ravel())
        runs[part, COLUMN], runs[part, RISING] = np.arange(part.start, part.stop), starts[part]
        runs[part, FALLING:] = starts[part, None] + np.cumsum(sizes, axis=1)
        cursors, latest = runs[part, RISING:END].flatten(), np.full(sizes.size, np.nan)
        groups = np.zeros(sizes.size, np.intp)
        _place(np.argsort(values), values, places, owners, cursors, latest, groups, entries)
        n_values[part] = groups.reshape(-1, 3).sum(axis=1) + (sizes.sum(axis=1) < n_rows)

    ends = np.cumsum(costs)
    cuts = np.unique(
        [0, *np.searchsorted(ends, np.arange(0, ends[-1], _ENTRIES_PER_TASK)) + 1, width]
    )
    parallel_map(sort_columns, list(map(slice, cuts[:-1], cuts[1:])))
    return Sorted(entries, runs[n_values > 1], common)


def flat_with_steps(X: Matrix) -> tuple[Vector, tuple[int, int]]:
    """A matrix in either order as a flat array, and how far apart its rows and its columns are."""
    if X.flags.f_contiguous:
        return read_only(X.T), (1, len(X))
    return read_only(X), (X.shape[1], 1)


@jit
def _gather(
    X: Vector,
    steps: tuple[int, int],
    rows: Index,
    first: int,
    common: Vector,
    values: Vector,
    places: Vector,
    owners: Vector,
) -> int:
    count = np.uintp(0)
    for place in range(len(rows)):
        for j in range(len(common)):
            value = X[np.uintp(rows[place] * steps[0] + (first + j) * steps[1])]
            values[count], places[count], owners[count] = value, place, j
            count += np.uintp(value != common[j])
    return int(count)


@jit
def _classify(values: Vector, owners: Vector, common: Vector, sizes: Index) -> None:
    """Turn each entry's column into its part, and its value into what sorts that part."""
    for i in range(len(values)):
        value, column = values[i], np.uintp(owners[i])
        part = 2 if value != value else 1 if value > common[column] else 0
        values[i] = 0.0 if part == 2 else -value if part == 1 else value
        owners[i] = 3 * owners[i] + part
        sizes[np.uintp(owners[i])] += 1


@jit
def _place(
    order: Index,
    values: Vector,
    places: Vector,
    owners: Vector,
    cursors: Index,
    latest: Vector,
    groups: Index,
    entries: Vector,
) -> None:
    for at in range(len(order)):
        i = np.uintp(order[at])
        part = np.uintp(owners[i])
        is_new = values[i] != latest[part]
        entries[np.uintp(cursors[part])] = places[i] + NEW * is_new
        latest[part] = values[i]
        cursors[part] += 1
        groups[part] += is_new
