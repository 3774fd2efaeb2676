"""Where EM starts: a first division of some rows among the components."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from likelier.cluster.assignment import Assigner
from likelier.cluster.lloyd import Rounds, lloyd
from likelier.cluster.points import Points, prepare
from likelier.cluster.seeding import plus_plus
from likelier.core.threads import blocks
from likelier.core.types import Index, Matrix, Vector

METHODS = ("kmeans", "k-means++", "random", "random_from_data")

_BINS = 48
_MAX_ROWS = 20_000
_MAX_CELLS = 2**21
_ROWS_PER_COMPONENT = 100
_CELLS_PER_BLOCK = 2**17
_SMALL = 2**18  # rows times columns times components, under which tiles are not worth compiling


def first_shares(
    method: str,
    X: Matrix,
    weights: Vector,
    k: int,
    place: Callable[[Matrix, Vector], Matrix],
    random: np.random.RandomState,
    centres: Matrix | None = None,
) -> Iterator[tuple[Matrix, Matrix]]:
    """Blocks of rows, each with a line of weights for each component.

    `place` gives weighted rows as complete points, in units in which distances mean something. A
    large table is sampled, and the sample's weights are scaled up to the whole. If `centres` are
    given, in those units, each row goes to the nearest, whatever the method. The method
    "sharpened" is k-means after stretching the columns that fall into two groups.
    """
    rows, width, total = np.flatnonzero(weights), X.shape[1], weights.sum()
    method = method if centres is None else "nearest"
    size = max(min(_MAX_ROWS, _MAX_CELLS // width), _ROWS_PER_COMPONENT * k)
    if len(rows) <= size or (method == "random_from_data" and isinstance(X, np.ndarray)):
        rows = rows[:]
    else:
        draw = np.random.default_rng(random.randint(2**31))
        rows = rows[np.sort(draw.choice(len(rows), size, False))]
    X, weights = (X, weights) if _is_all(X, rows) else (X[rows], weights[rows])
    if method == "random_from_data":
        chances = None if (weights == weights[0]).all() else weights / weights.sum()
        yield X[random.choice(len(rows), k, False, chances)], np.eye(k)
        return
    own, weights = weights, weights * (total / weights.sum())

    if method != "random":
        Z = np.ascontiguousarray(place(X, own))
        Z = Z / _spreads_within(Z, weights) if method == "sharpened" else Z
        points = Points(Z, weights, None) if Z.size * k < _SMALL else prepare(Z, weights)
        if method == "k-means++":
            yield X[plus_plus(points, k, random)], np.eye(k)
            return
        if centres is None:
            seeds = Z[plus_plus(points, k, random)]
            labels: Any = lloyd(Rounds(points, seeds), seeds, 300, 1e-4, lambda _: None).labels
        else:
            labels = Assigner(points).assign(centres)
    for part in blocks(len(rows), _CELLS_PER_BLOCK // max(k, width) + 256):
        if method == "random":
            shares = random.uniform(size=(len(rows[part]), k)).T
            yield X[part], shares / shares.sum(axis=0) * weights[part]
        else:  # a centre that no row is nearest starts from a little of them all
            is_empty = np.bincount(labels, minlength=k)[:, None] == 0
            shares = np.where(is_empty, 1 / len(rows), labels[part] == np.arange(k)[:, None])
            yield X[part], shares * weights[part]


def _is_all(X: Matrix, rows: Index) -> bool:
    return isinstance(X, np.ndarray) and len(rows) == len(X)


def _spreads_within(Z: Matrix, weights: Vector) -> Vector:
    """For standardised columns, the spread that is left within the two groups of the best cut.

    Standardising shrinks just the columns that separate clusters; this undoes it, in any units.
    A column of very few values counts as a normal one.
    """
    Z, weights = Z[:: len(Z) // 2000 + 1], weights[:: len(Z) // 2000 + 1]
    bins = np.floor(Z * (_BINS / 8) + _BINS / 2 + 0.37).clip(0, _BINS - 1).astype(np.intp)
    bins, shares = (bins + _BINS * np.arange(Z.shape[1])).ravel(), weights[:, None] / weights.sum()
    centred = Z - shares.T @ Z
    masses, sums = (
        np.bincount(bins, (shares * values).ravel(), _BINS * Z.shape[1]).reshape(-1, _BINS)
        for values in (np.ones_like(Z), centred)
    )
    below = masses.cumsum(axis=1)
    between = (sums.cumsum(axis=1) ** 2 / np.maximum(below * (1 - below), 0.01)).max(axis=1)
    left = 1 - between / np.maximum((shares * centred**2).sum(axis=0), 1e-300)
    return np.sqrt(np.where((masses > 0).sum(axis=1) > 4, left.clip(0.02, 0.5), 1 - 2 / np.pi))
