"""A fitted tree, and the way of a row through it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from likelier.core.jit import jit
from likelier.core.threads import blocks, parallel_map, tasks
from likelier.core.types import Array, Data, Index, Matrix, Vector
from likelier.tree.presort import flat_with_steps

#: The kinds of node.
LEAF, NUMBER, LEVELS, OBLIQUE = range(4)
_UNDEFINED = -2  # a leaf's feature and threshold, as in scikit-learn
_CELLS_PER_BLOCK = 2**18
_BY_NODE = (
    "kind",
    "feature",
    "threshold",
    "decimals",
    "missing_go_to_left",
    "met_blanks",
    "depth",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "value",
)


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Arrays by node, in depth-first order, under scikit-learn's names where it has them.

    A node's left child is the next node. A number goes left if it is at most `threshold`, and
    rounding that to `decimals` places changes the side of no training row. The splits that need
    more have the lines `term_starts[node]:term_starts[node + 1]` of `terms`:

    - levels: (code, 1 if it goes left, 0, 1), by code. Any other level goes to the heavier child.
    - oblique: (column, factor, origin, scale). The number is the sum of
      `factor * (x - origin) / scale`, and `feature` the column with the greatest factor.

    `value` has the shape (nodes, outputs, classes or 1).
    """

    n_features: int
    kind: Array
    children_right: Index
    feature: Index
    threshold: Vector
    decimals: Array
    missing_go_to_left: Array
    met_blanks: Array
    term_starts: Index
    terms: Matrix
    depth: Index
    impurity: Vector
    n_node_samples: Index
    weighted_n_node_samples: Vector
    value: Array

    def __post_init__(self) -> None:
        """Compiled code follows these numbers without checks, and they may come from a file."""
        count, inner = len(self.kind), np.flatnonzero(self.kind)
        sizes = np.diff(self.term_starts)
        if not (
            count > 0
            and all(len(getattr(self, name)) == count for name in [*_BY_NODE, "children_right"])
            and len(sizes) == count
            and sizes.min() >= 0 == self.term_starts[0]
            and self.terms.shape == (self.term_starts[-1], 4)
            and _within(self.children_right[inner], inner + 2, count)
            and _within(self.feature[inner], 0, self.n_features)
            and _within(self.terms[np.repeat(self.kind != LEVELS, sizes), 0], 0, self.n_features)
        ):
            raise ValueError("its tree refers to nodes or columns that do not exist")

    def __repr__(self) -> str:
        return f"Tree({self.n_leaves:,} leaves, depth {self.max_depth:,})"

    @property
    def node_count(self) -> int:
        return len(self.kind)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_outputs(self) -> int:
        return self.value.shape[1]

    @property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @property
    def children_left(self) -> Index:
        return np.where(self.kind == LEAF, -1, np.arange(1, self.node_count + 1))

    def parents(self) -> Index:
        """Each node's parent; -1 for the root."""
        parents, inner = np.arange(-1, self.node_count - 1), np.flatnonzero(self.kind)
        parents[self.children_right[inner]] = inner
        return parents

    def gains(self) -> Vector:
        """How much each node's split lowers the impurity of the whole tree."""
        costs, inner = self.impurity * self.weighted_n_node_samples, np.flatnonzero(self.kind)
        gains = np.zeros(self.node_count)
        gains[inner] = costs[inner] - costs[inner + 1] - costs[self.children_right[inner]]
        return np.where(gains > 1e-13 * costs, gains, 0) / self.weighted_n_node_samples[0]

    def importances(self) -> Vector:
        """Each column's share of the gains. An oblique split's goes by its factors' sizes."""
        gains, is_plain = self.gains(), np.isin(self.kind, (NUMBER, LEVELS))
        sums = 1.0 * np.bincount(self.feature[is_plain], gains[is_plain], self.n_features)
        for node in np.flatnonzero(self.kind == OBLIQUE).tolist():
            columns, factors = np.abs(self.terms_of(node)[:, :2].T)
            sums[columns.astype(np.intp)] += gains[node] * factors / factors.sum()
        return sums / (sums.sum() or 1)

    def terms_of(self, node: int) -> Matrix:
        return self.terms[self.term_starts[node] : self.term_starts[node + 1]]

    def cut(self, is_split: Array) -> Self:
        """The tree in which only these nodes split. They include all of their ancestors."""
        is_split = is_split & (self.kind != LEAF)
        is_kept = np.append(True, is_split[self.parents()[1:]])
        fields: dict[str, Any] = {name: getattr(self, name)[is_kept] for name in _BY_NODE}
        right = np.where(is_split, (np.cumsum(is_kept) - 1)[self.children_right], -1)[is_kept]
        for name, blank in (("kind", LEAF), ("feature", _UNDEFINED), ("threshold", _UNDEFINED)):
            fields[name][right < 0] = blank
        sizes = np.diff(self.term_starts)
        starts = np.append(0, np.cumsum((sizes * is_split)[is_kept]))
        terms = self.terms[np.repeat(is_split, sizes)]
        return replace(self, children_right=right, term_starts=starts, terms=terms, **fields)

    def apply(self, X: Data) -> Index:
        """The leaf that each row reaches."""
        if not sparse.issparse(X):
            return self._descend(X, self.feature)
        if X.shape[0] * X.shape[1] <= _CELLS_PER_BLOCK:
            return self._descend(X.toarray(), self.feature)
        used, features = np.unique(self.feature.clip(min=0), return_inverse=True)
        if (self.kind == OBLIQUE).any():  # whose terms name any of the columns
            used, features = np.arange(X.shape[1]), self.feature
        X, parts = X[:, used], blocks(X.shape[0], _CELLS_PER_BLOCK // len(used))
        return np.concatenate([self._descend(X[part].toarray(), features) for part in parts])

    def paths(self, leaves: Index) -> tuple[Index, Index]:
        """The nodes from the root to each leaf, as the indices and starts of a CSR matrix."""
        starts = np.append(0, np.cumsum(self.depth[leaves] + 1))
        nodes, parents, places = np.empty(starts[-1], np.intp), self.parents(), starts[1:] - 1
        while len(leaves):
            nodes[places] = leaves
            leaves, places = parents[leaves[leaves > 0]], places[leaves > 0] - 1
        return nodes, starts

    def _descend(self, X: Matrix, features: Index) -> Index:
        out, (flat, steps) = np.empty(len(X), np.intp), flat_with_steps(X)
        nodes = self.kind, self.children_right, features, self.threshold, self.missing_go_to_left
        extras = self.term_starts, self.terms, self.weighted_n_node_samples
        cost = 8 * self.node_count.bit_length()
        parallel_map(
            lambda s: _descend(flat, steps, s.start, s.stop, *nodes, *extras, out),
            tasks(len(X), cost),
        )
        return out


def _within(values: Array, least: Any, limit: int) -> bool:
    return bool(((least <= values) & (values < limit)).all())


@jit
def _descend(
    X: Vector,
    steps: tuple[int, int],
    first: int,
    last: int,
    kinds: Array,
    rights: Index,
    features: Index,
    thresholds: Vector,
    blanks_go_left: Array,
    starts: Index,
    terms: Matrix,
    weights: Vector,
    out: Index,
) -> None:
    for row in range(first, last):
        node, at = np.uintp(0), row * steps[0]
        while kinds[node] != LEAF:
            left, right = node + np.uintp(1), np.uintp(rights[node])
            value = X[np.uintp(at + features[node] * steps[1])]
            if kinds[node] == OBLIQUE:
                value = 0.0
                for term in range(starts[node], starts[left]):
                    x = X[at + int(terms[term, 0]) * steps[1]]
                    value += terms[term, 1] * ((x - terms[term, 2]) / terms[term, 3])
            goes_left = value <= thresholds[node]
            if value != value:
                goes_left = blanks_go_left[node] != 0
            elif kinds[node] == LEVELS:
                low, high = starts[node], starts[left]
                while high - low > 1:
                    middle = (low + high) // 2
                    low, high = (middle, high) if terms[middle, 0] <= value else (low, middle)
                is_known = low < high and terms[low, 0] == value
                goes_left = terms[low, 1] > 0 if is_known else weights[left] >= weights[right]
            node = left if goes_left else right
        out[row] = node
