"""How many dimensions the rows really fill, and whether their neighbours mean anything."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from likelier.core.checks import check_integer, check_number
from likelier.core.inputs import take_rows
from likelier.core.types import Data, Index, Matrix, Table
from likelier.neighbors.unsupervised import NearestNeighbors

_MAX_QUERIES = 10_000
_CONTRAST_QUERIES, _REFERENCES = 2000, 256
_CONCENTRATED = 1.25


class Dimension(NamedTuple):
    """An estimate, with its sampling error and a confidence interval."""

    estimate: float
    std_error: float
    lower: float
    upper: float


class Concentration(NamedTuple):
    """`contrast` is the mean distance to any row over the mean distance to the nearest.

    `spread` is the standard deviation of the distances over their mean. `is_concentrated` says that
    the contrast is under 1.25: a nearest neighbour is then hardly nearer than any other row.
    """

    contrast: float
    spread: float
    is_concentrated: bool


def intrinsic_dimension(
    X: Table, n_neighbors: int = 10, *, level: float = 0.95, metric: Any = "euclidean"
) -> Dimension:
    r"""The dimension of the manifold that the rows lie on, at the scale of their neighbourhoods.

    .. math:: 1 / \hat d = \operatorname{mean}_{i,\, j < k} \log (r_{ik} / r_{ij})

    This is Levina and Bickel's maximum likelihood, pooled over the distinct rows, or over 10,000 of
    them. The standard error allows for neighbourhoods that overlap. It leaves out the bias from
    edges and curvature, which lowers the estimate, and more so the greater the dimension.

    Examples
    --------
    >>> angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 3000)
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> round(intrinsic_dimension(circle).estimate, 1)
    1.0
    """
    check_integer("n_neighbors", n_neighbors, at_least=2)
    check_number("level", level, above=0, below=1)
    index, rows, distances, nearest = _neighbours(X, metric, n_neighbors, _MAX_QUERIES)
    terms = np.log(distances[:, -1:] / distances[:, :-1]).mean(axis=1)
    if (mean := terms.mean()) < 1e-12:
        raise ValueError(
            f"Each row's {n_neighbors} neighbours are equally far away, as on a grid, which gives "
            "no dimension. Raise n_neighbors."
        )
    # Two rows' terms are dependent if their neighbourhoods share a row.
    members = np.column_stack([rows, nearest])
    entries = np.ones(members.size), members.ravel(), np.arange(len(rows) + 1) * members.shape[1]
    patches = sparse.csr_array(entries, (len(rows), index.n_samples_fit_))
    shared, misses = patches @ patches.T, terms - mean
    shared.data = np.minimum(shared.data * (3 / members.shape[1]), 1.0)
    kept = 1 - shared.sum() / len(rows) ** 2  # centring takes the rest of the covariance away
    variance = max(misses @ (shared @ misses) / max(kept, 0.1), misses @ misses) / len(rows) ** 2
    relative = np.sqrt(variance) / mean
    factor = np.exp(ndtri((1 + level) / 2) * relative)
    return Dimension(*(float(x / mean) for x in (1, relative, 1 / factor, factor)))


def distance_concentration(X: Table, *, metric: Any = "euclidean") -> Concentration:
    """How much nearer the nearest neighbour is than a random row, from a sample of distinct rows.

    As independent columns are added the contrast falls to 1, and neighbours become arbitrary.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(500, 1000))
    >>> distance_concentration(noise).is_concentrated
    True
    >>> distance_concentration(noise[:, :5]).is_concentrated
    False
    """
    index, rows, nearest, _ = _neighbours(X, metric, 1, _CONTRAST_QUERIES)
    others = _sample(index.n_samples_fit_, _REFERENCES, 1)
    references, table = _index_of(index, others)
    distances, found = references.kneighbors(table[rows], len(others))
    distances = distances[others[found] != rows[:, None]]
    contrast = float(distances.mean() / nearest.mean())
    spread = float(distances.std() / distances.mean())
    return Concentration(contrast, spread, contrast < _CONCENTRATED)


def _neighbours(
    X: Table, metric: Any, k: int, most: int
) -> tuple[NearestNeighbors, Index, Matrix, Index]:
    """An index of the distinct rows, a sample of those, and the sample's `k` nearest others."""
    index = NearestNeighbors(metric=metric).fit(X)
    while True:
        size = index.n_samples_fit_
        if size <= k:
            raise ValueError(f"This needs more than {k} distinct rows, and X has at most {size}.")
        rows = _sample(size, most, 0)
        distances, nearest = index.kneighbors(index.rows_[rows], k + 1)
        if distances[:, 1:].all():
            return index, rows, distances[:, 1:], nearest[:, 1:]
        distances, firsts = index.kneighbors(index.rows_, 1)  # ties go to the lowest row
        distinct = np.flatnonzero(firsts[:, 0] == np.arange(size))
        if len(distinct) == size:
            raise ValueError(f"Under metric={metric!r}, some different rows are at distance 0.")
        index = _index_of(index, distinct)[0]


def _index_of(index: NearestNeighbors, rows: Index) -> tuple[NearestNeighbors, Data]:
    """An index of some of the rows, and all the rows as queries to it."""
    table = index.rows_[:, rows] if index.metric == "precomputed" else index.rows_
    return NearestNeighbors(metric=index.metric).fit(take_rows(table, rows)), table


def _sample(size: int, most: int, seed: int) -> Index:
    return np.sort(np.random.default_rng(seed).choice(size, min(size, most), replace=False))
