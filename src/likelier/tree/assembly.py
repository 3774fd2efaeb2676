"""From the records that growth leaves, in any order, to a `Tree`."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.types import Array, Data, Index, Matrix, Vector
from likelier.tree.oblique import Split
from likelier.tree.state import (
    BLANKS_GO_LEFT,
    COUNT,
    DEPTH,
    FEATURE,
    HIGH_ROW,
    LOW_ROW,
    N_LEVELS,
    START,
)
from likelier.tree.structure import LEAF, LEVELS, NUMBER, OBLIQUE, Tree


class Records(NamedTuple):
    """Finished nodes, as a `Stack` holds them."""

    fields: Matrix
    values: Matrix
    listed: Vector

    def rows_in_leaves(self) -> int:
        return int(self.fields[self.fields[:, FEATURE] < 0, COUNT].sum())


def assemble(
    X: Data,
    common: Vector,
    sizes: tuple[int, ...],
    parts: list[Records],
    obliques: dict[tuple[int, int], Split],
) -> Tree:
    """`impurity` is left as the total over the node's rows and outputs. `parts` is emptied."""
    fields, values, listed = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    # A left child starts where its parent does, so this is depth-first order.
    keys = fields[:, START].astype(np.int64) << 32 | fields[:, DEPTH]
    order = np.argsort(keys)
    owners = np.repeat(_inverse(order), fields[:, N_LEVELS])
    keys = keys[order] if obliques else keys[:0].copy()  # one at a time, to spare memory
    fields = fields.take(order, axis=0)
    values = values.take(order, axis=0)

    inner = np.flatnonzero(fields[:, FEATURE] >= 0)
    first_at = np.empty(fields[0, COUNT], np.intp)  # of the nodes that start at each position
    is_first = np.diff(fields[:, START], prepend=-1) > 0
    first_at[fields[is_first, START]] = np.flatnonzero(is_first)
    right = np.full(len(order), -1)
    right[inner] = first_at[fields[inner, START] + fields[inner + 1, COUNT]]
    weights, blanks_go_left = values[:, 0].copy(), np.zeros(len(order), np.uint8)
    learned = fields[inner, BLANKS_GO_LEFT]
    is_left_heavier = weights[inner + 1] > weights[right[inner]]
    blanks_go_left[inner] = np.where(learned < 0, is_left_heavier, learned)

    feature = np.where(right < 0, -2, fields[:, FEATURE]).astype(np.intp)
    kind = np.where(right < 0, LEAF, np.where(fields[:, N_LEVELS] > 0, LEVELS, NUMBER)).astype(
        np.int8
    )
    threshold, decimals = np.where(right < 0, -2, np.inf), np.zeros(len(order), np.int16)
    cuts = inner[(fields[inner, LOW_ROW] > -2) & (feature[inner] < X.shape[1])]
    ends = (_cells(X, common, fields[cuts, side], feature[cuts]) for side in (LOW_ROW, HIGH_ROW))
    threshold[cuts], decimals[cuts] = _between(*ends)

    codes, zeros = _cells(X, common, listed // 2, feature[owners]), np.zeros(len(listed))
    terms, nodes = [np.column_stack([codes, listed % 2, zeros, zeros + 1])], [owners]
    for (start, depth), split in obliques.items():
        node = int(np.searchsorted(keys, int(start) << 32 | int(depth)))
        kind[node], feature[node] = OBLIQUE, split.terms[np.abs(split.terms[:, 1]).argmax(), 0]
        threshold[node], decimals[node] = _between(*split.ends)
        terms.append(split.terms)
        nodes.append(np.full(len(split.terms), node))
    owners = np.concatenate(nodes)
    term_starts = np.append(0, np.cumsum(np.bincount(owners, minlength=len(order))))

    value = np.zeros((len(order), len(sizes), max(sizes)))
    for output, (end, size) in enumerate(zip(np.cumsum(sizes) + 2, sizes, strict=True)):
        value[:, output, :size] = values[:, end - size : end]
    return Tree(
        X.shape[1],
        kind,
        right,
        feature,
        threshold,
        decimals,
        blanks_go_left,
        (right >= 0) & (fields[:, BLANKS_GO_LEFT] >= 0),
        term_starts,
        np.vstack(terms)[np.argsort(owners, kind="stable")],
        fields[:, DEPTH].copy(),
        values[:, 1].copy(),
        fields[:, COUNT].astype(np.intp),
        weights,
        value,
    )


def _inverse(order: Index) -> Index:
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _cells(X: Data, common: Vector, rows: Array, columns: Index) -> Vector:
    """The row -1 stands for a column's common value."""
    if not len(rows):
        return np.empty(0)
    found = sparse.csr_array(X)[rows, columns] if sparse.issparse(X) else X[rows, columns]
    return np.where(rows < 0, common[columns], found)


def _between(low: Array, high: Array) -> tuple[Array, Array]:
    """A threshold between two values, and the decimal places that keep it there."""
    middle = low / 2 + high / 2
    places = np.ceil(-np.log10(np.maximum(high / 2 - low / 2, 1e-320)))
    return np.where((low <= middle) & (middle < high), middle, low), places
