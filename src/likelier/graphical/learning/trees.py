"""The best graph in which no variable has two parents."""

import numpy as np

from likelier.core.threads import checkpoint
from likelier.core.types import Index, Matrix
from likelier.graphical.learning.knowledge import Knowledge
from likelier.graphical.learning.scores import Scorer, neighbours


def search(scorer: Scorer, known: Knowledge, is_spanning: bool, given: int | None = None) -> Matrix:
    """Chow and Liu's tree. Unless it `is_spanning`, an edge that lowers the score is left out.

    With `given`, that variable is a parent of all the others besides.
    """
    n, base = len(known.allowed), [] if given is None else [given]
    gains = np.full((n, n), -np.inf)
    for v in range(n):
        checkpoint()
        if v != given:
            scores = neighbours(scorer, v, base)
            gains[v] = scores - scores[v]
    # An edge gains the same either way, and rounding must not choose its direction.
    is_even = np.isclose(gains, gains.T, 1e-9, 1e-9)
    unit = 1e-7 * (np.abs(gains[np.isfinite(gains)]).max(initial=0) + 1)
    gains = np.round(np.where(is_even, np.minimum(gains, gains.T), gains) / unit)
    gains[~known.allowed | (known.max_parents == 0)] = -np.inf
    gains[:, base] = -np.inf
    is_fixed = known.required.any(axis=1)
    gains[is_fixed] = np.where(known.required[is_fixed], 0.0, -np.inf)
    alone = np.where(is_fixed, -np.inf, -2.0 * is_spanning)

    heads = _arborescence(np.block([[-np.inf, np.full(n, -np.inf)], [alone[:, None], gains]]))
    arrows = heads[1:, None] - 1 == np.arange(n)
    arrows[:, base] = (np.arange(n) != given)[:, None]
    return arrows


def _arborescence(gains: Matrix) -> Index:
    """Each node's parent in the heaviest tree from node 0 (Chu and Liu, Edmonds).

    Every node takes its best arrow. A cycle that this closes becomes one node, into which an arrow
    gains what it adds over the one that it would replace.
    """
    n = len(gains)
    group, members = np.arange(n), {v: [v] for v in range(n)}
    lines = {v: (gains[v], np.full(n, v)) for v in range(n)}  # by source: the gain, and the target
    chosen: dict[int, tuple[int, int, float]] = {}
    merged: list[tuple[int, list[int]]] = []
    waiting = list(range(n - 1, 0, -1))
    while waiting:
        node = waiting.pop()
        line, targets = lines[node]
        source = int(np.where(group == node, -np.inf, line).argmax())
        chosen[node], cycle = (source, int(targets[source]), line[source]), [node]
        while (before := int(group[chosen[cycle[-1]][0]])) in chosen and before != node:
            cycle.append(before)
        if before == node:
            extra = np.array([lines[each][0] - chosen[each][2] for each in cycle])
            best, whole = extra.argmax(axis=0), n + len(merged)
            lines[whole] = extra.max(axis=0), np.array([lines[c][1] for c in cycle])[best, range(n)]
            members[whole] = [v for each in cycle for v in members[each]]
            group[members[whole]] = whole
            merged.append((whole, cycle))
            waiting.append(whole)
    for whole, cycle in reversed(merged):
        chosen[next(c for c in cycle if chosen[whole][1] in members[c])] = chosen[whole]
    return np.array([0, *(chosen[v][0] for v in range(1, n))])
