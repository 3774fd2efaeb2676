"""Where EM starts: a first division of some rows among the components."""

from collections.abc import Callable, Iterator

import numpy as np

from likelier.cluster.assignment import Assigner
from likelier.cluster.lloyd import lloyd
from likelier.cluster.points import Points, prepare
from likelier.cluster.seeding import plus_plus
from likelier.core.threads import blocks
from likelier.core.types import Index, Matrix, Vector

METHODS = ("kmeans", "k-means++", "random", "random_from_data")

_MAX_ROWS = 50_000
_MAX_CELLS = 2**21
_ROWS_PER_COMPONENT = 100
_CELLS_PER_BLOCK = 2**17
_SMALL = 2**18  # rows times columns times components, under which tiles are not worth compiling


def first_shares(
    method: str,
    weights: Vector,
    width: int,
    k: int,
    place: Callable[[Index], Matrix],
    random: np.random.RandomState,
    centres: Matrix | None = None,
) -> Iterator[tuple[Index, Matrix]]:
    """Blocks of rows, each with a line of weights for each component.

    `place` gives rows as complete points, in units in which distances mean something. A large
    table is sampled, and the sample's weights are scaled up to the whole. If `centres` are
    given, in those units, each row goes to the nearest, whatever the method.
    """
    rows = np.flatnonzero(weights)
    method = method if centres is None else "nearest"
    if method == "random_from_data":
        chosen = weights[rows]
        chances = None if (chosen == chosen[0]).all() else chosen / chosen.sum()
        yield rows[random.choice(len(rows), k, False, chances)], np.eye(k)
        return
    size = max(min(_MAX_ROWS, _MAX_CELLS // width), _ROWS_PER_COMPONENT * k)
    if len(rows) > size:
        rows = np.sort(np.random.default_rng(random.randint(2**31)).choice(rows, size, False))
    weights = weights[rows] * (weights.sum() / weights[rows].sum())

    if method != "random":
        Z = np.ascontiguousarray(place(rows))
        points = Points(Z, weights, None) if Z.size * k < _SMALL else prepare(Z, weights)
        if method == "k-means++":
            yield rows[plus_plus(points, k, random)], np.eye(k)
            return
        if centres is None:
            labels = lloyd(
                points, Z[plus_plus(points, k, random)], 300, 1e-4, lambda _: None
            ).labels
        else:
            labels = Assigner(points).assign(centres)
    for part in blocks(len(rows), _CELLS_PER_BLOCK // max(k, width) + 256):
        if method == "random":
            shares = random.uniform(size=(len(rows[part]), k)).T
            yield rows[part], shares / shares.sum(axis=0) * weights[part]
        else:  # a centre that no row is nearest starts from a little of them all
            is_empty = np.bincount(labels, minlength=k)[:, None] == 0
            shares = np.where(is_empty, 1 / len(rows), labels[part] == np.arange(k)[:, None])
            yield rows[part], shares * weights[part]
