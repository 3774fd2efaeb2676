"""Lloyd's steps on the stored cells of a CSR matrix."""

import numpy as np

from likelier.core.jit import jit, read_only
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Data, Index, Matrix, Vector

_DOUBT = 1e-10  # of the squared lengths; a closer call is left to differences


def screen(X: Data, centres: Matrix) -> Index:
    """Each row's nearest centre by inner products, or -1 where those cannot tell."""
    out, norms = np.empty(X.shape[0], np.int32), np.vecdot(centres, centres)
    sides = *_entries(X), np.ascontiguousarray(-2 * centres.T).ravel(), norms, norms.max()
    cost = 5 + (2 + len(centres) / 4) * (1 + X.nnz / X.shape[0])
    parallel_map(
        lambda part: _screen(*sides, part.start, part.stop, np.empty(len(norms)), out),
        tasks(len(out), cost),
    )
    return out


def move(X: Data, weights: Vector, rows: Index, old: Index, new: Index, sums: Matrix) -> None:
    """Take some weighted rows from the sums of their `old` clusters to those of their `new`."""
    _move(*_entries(X), read_only(weights), rows, old, new, sums)


def _entries(X: Data) -> tuple[Vector, Index, Index]:
    return read_only(X.data), read_only(X.indices), read_only(X.indptr)


@jit
def _screen(
    values: Vector,
    columns: Index,
    starts: Index,
    doubled: Vector,
    norms: Vector,
    longest: float,
    first: int,
    last: int,
    line: Vector,
    out: Index,
) -> None:
    k = len(norms)
    for row in range(first, last):
        length = longest
        for c in range(k):
            line[c] = norms[c]
        for entry in range(starts[row], starts[row + 1]):
            value, at = values[np.uintp(entry)], columns[np.uintp(entry)] * k
            length += value * value
            for c in range(k):
                line[c] += value * doubled[np.uintp(at + c)]
        best, least, second = 0, np.inf, np.inf
        for c in range(k):
            is_less, greater = line[c] < least, line[c] if line[c] > least else least
            second = greater if greater < second else second
            best, least = (c, line[c]) if is_less else (best, least)
        out[row] = best if second - least > _DOUBT * length else -1


@jit
def _move(
    values: Vector,
    columns: Index,
    starts: Index,
    weights: Vector,
    rows: Index,
    old: Index,
    new: Index,
    sums: Matrix,
) -> None:
    for row in rows:
        for entry in range(starts[row], starts[row + 1]):
            sums[new[row], columns[entry]] += weights[row] * values[entry]
            if old[row] >= 0:
                sums[old[row], columns[entry]] -= weights[row] * values[entry]
