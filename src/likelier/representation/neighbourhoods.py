"""The graph of each row's neighbours, joined into one piece."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import clone

from likelier.core.exceptions import warn
from likelier.core.types import Data, Index, Vector
from likelier.neighbors.unsupervised import NearestNeighbors
from likelier.representation.geodesics import Graph

#: Tails, heads and lengths.
Edges = tuple[Index, Index, Vector]

_FEW_PIECES = 16


def edges_from(index: NearestNeighbors, X: Data | None) -> Edges:
    """From each row of `X`, in order, or of the index itself, to its neighbours in the index."""
    if index.n_neighbors is not None:
        lengths, heads = index.kneighbors(X)
        return np.arange(len(heads)).repeat(heads.shape[1]), heads.ravel(), lengths.ravel()
    graph = index.radius_neighbors_graph(X, mode="distance")
    tails = np.arange(graph.shape[0]).repeat(np.diff(graph.indptr))
    return tails, graph.indices.astype(np.intp), graph.data


def connected_graph(index: NearestNeighbors) -> Graph:
    """If the graph is in pieces, this warns and joins each pair of them at their closest rows.

    Very many pieces are first joined each to its nearest, until few are left.
    """
    size, edges = index.n_samples_fit_, edges_from(index, None)
    count, labels = _pieces(size, edges)
    if count > 1:
        remedy = "radius" if index.n_neighbors is None else "n_neighbors"
        warn(
            f"The graph of neighbours has {count:,} connected components. They are joined at their "
            f"closest rows, so distances between them are rough. Raise {remedy}.",
            UserWarning,
        )
    while count > _FEW_PIECES:
        # Any two pieces differ in some bit of their numbers.
        halves = [(labels >> bit) & 1 == 1 for bit in range((count - 1).bit_length())]
        found = _joined([_across(index, a, b) for h in halves for a, b in ((h, ~h), (~h, h))])
        edges = _joined([edges, _shortest(found, labels)])
        count, labels = _pieces(size, edges)
    bridges = [_shortest(_across(index, labels > k, labels == k), labels) for k in range(count - 1)]
    return Graph.of(size, *_joined([edges, *bridges]))


def _pieces(size: int, edges: Edges) -> tuple[int, Index]:
    links = sparse.csr_array((np.ones(len(edges[0])), edges[:2]), (size, size))
    count, labels = connected_components(links, directed=False)
    return int(count), labels


def _across(index: NearestNeighbors, is_tail: Vector, is_head: Vector) -> Edges:
    """From each of some rows to the nearest of some others."""
    tails, heads, X = np.flatnonzero(is_tail), np.flatnonzero(is_head), index.rows_
    X = X[:, heads] if index.metric == "precomputed" else X
    lengths, nearest = clone(index).fit(X[heads]).kneighbors(X[tails], 1)
    return tails, heads[nearest[:, 0]], lengths[:, 0]


def _shortest(edges: Edges, labels: Index) -> Edges:
    """The shortest edge out of each piece."""
    tails, heads, lengths = edges
    order = np.argsort(lengths, kind="stable")
    kept = order[np.unique(labels[tails[order]], return_index=True)[1]]
    return tails[kept], heads[kept], lengths[kept]


def _joined(parts: list[Edges]) -> Edges:
    tails, heads, lengths = map(np.concatenate, zip(*parts, strict=True))
    return tails, heads, lengths
