"""A structure from tests of independence: PC-stable (Colombo and Maathuis, 2014)."""

from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from likelier.core.threads import checkpoint, parallel_map
from likelier.core.types import Matrix
from likelier.graphical.equivalence import Pattern
from likelier.graphical.learning.knowledge import Knowledge
from likelier.graphical.learning.scores import (
    Criterion,
    Scorer,
    degrees_of_freedom,
    neighbours,
    new_scorer,
)

#: The most variables that a test is conditioned on, unless `max_parents` says otherwise.
DEPTH = 4
_ROWS_PER_DEGREE = 5  # with fewer, a test has no power and would remove a true edge

#: For each pair found independent, the greatest p-value and the variables that were given.
Separations = dict[tuple[int, int], tuple[float, tuple[int, ...]]]


def search(scorer: Scorer, known: Knowledge, significance: float, depth: int) -> Matrix:
    """One graph of the equivalence class that the tests point to, by child, then parent."""
    is_linked, separations = _skeleton(scorer, known, significance, depth)
    pattern = _Acyclic(len(is_linked), np.argwhere(is_linked).tolist())
    for v, u in np.argwhere(known.required).tolist():
        pattern.orient(u, v)
    for v, u in np.argwhere(is_linked & ~known.allowed.T & ~known.required).tolist():
        pattern.orient(u, v)
    # Colliders that contradict each other are settled in favour of the clearest separation.
    for (a, b), (_, given) in sorted(separations.items(), key=lambda x: (-round(x[1][0], 9), x[0])):
        for c in sorted(pattern.adjacent[a] & pattern.adjacent[b] - set(given)):
            if c not in pattern.parents[a] | pattern.parents[b]:
                pattern.orient(a, c)
                pattern.orient(b, c)
    pattern.close()
    for u, links in enumerate(pattern.links):
        while links:
            checkpoint()
            pattern.orient(u, min(links))
            pattern.close()

    arrows = np.zeros_like(is_linked)
    for v, parents in enumerate(pattern.parents):
        kept = sorted(u for u in parents if known.allowed[v, u])
        while len(kept) > known.max_parents:
            scores = neighbours(scorer, v, kept)
            kept.remove(max((u for u in kept if not known.required[v, u]), key=scores.__getitem__))
        arrows[v, kept] = True
    return arrows


class _Acyclic(Pattern):
    """Tests can err, so an arrow that would close a cycle is turned round."""

    def orient(self, u: int, v: int) -> None:
        if v not in self.links[u]:
            return
        ancestors, waiting = {u}, [u]
        while waiting:
            new = self.parents[waiting.pop()] - ancestors
            ancestors |= new
            waiting += new
        super().orient(*((v, u) if v in ancestors else (u, v)))


def _skeleton(
    scorer: Scorer, known: Knowledge, significance: float, depth: int
) -> tuple[Matrix, Separations]:
    """Likelihood-ratio tests. A round sees the edges as the last left them, whatever the order."""
    rows, separations = scorer.rows, Separations()
    is_linked, is_fixed = (each | each.T for each in (known.allowed, known.required))

    def test(task: tuple[int, int]) -> list[tuple[int, int, float, tuple[int, ...]]]:
        (v, size), own, found = task, new_scorer(rows, Criterion()), []
        others = np.flatnonzero(is_linked[v])
        for given in combinations(others.tolist(), size) if len(others) > size else ():
            checkpoint()
            scores, freedom = neighbours(own, v, list(given)), degrees_of_freedom(own)[others]
            statistics = np.maximum(2 * (scores[others] - scores[v]), 0)
            p = np.where(freedom > 0.5, chdtrc(np.maximum(freedom.round(), 1), statistics), 1.0)
            is_apart = (p > significance) & (_ROWS_PER_DEGREE * freedom.round() <= rows.total)
            found += [
                (v, u, value, given)
                for u, value in zip(others[is_apart].tolist(), p[is_apart].tolist(), strict=True)
                if u not in given and not is_fixed[v, u]
            ]
        return found

    for size in range(depth + 1):
        for found in parallel_map(test, [(v, size) for v in range(len(is_linked))]):
            for v, u, p, given in found:
                is_linked[v, u] = is_linked[u, v] = False
                pair = min(u, v), max(u, v)
                if p > separations.get(pair, (0.0, ()))[0] + 1e-9:
                    separations[pair] = p, given
    return is_linked, separations
