"""How firmly the rows support each edge, by the bootstrap (Friedman and others, 1999)."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from likelier.core.progress import progress
from likelier.core.threads import parallel_map
from likelier.graphical.equivalence import EquivalenceClass
from likelier.graphical.graph import Graph
from likelier.graphical.learning.table import Coded
from likelier.graphical.models import BayesianNetwork

_COLUMNS = ["parent", "child", "present", "directed", "undirected"]


def by_bootstrap(
    table: Coded,
    learn: Callable[[Coded, np.random.Generator], Graph],
    randoms: list[np.random.Generator],
    verbose: bool,
) -> pd.DataFrame:
    """A resample for each of `randoms`. An edge is listed in its more frequent direction."""
    total = table.weights.sum()

    def resample(random: np.random.Generator) -> EquivalenceClass:
        drawn = random.multinomial(max(round(total), 1), table.weights / total)
        if drawn.sum() <= len(drawn):  # rows of one weight are counted 64 at a time
            rows, weights = np.repeat(np.arange(len(drawn)), drawn), np.ones(drawn.sum())
        else:
            rows, weights = np.flatnonzero(drawn), 1.0 * drawn[drawn > 0]
        graph = learn(table._replace(codes=table.codes.take(rows, 1), weights=weights), random)
        advance(1)
        return BayesianNetwork._of(table.variables, table.states, graph).equivalence_class()

    with progress("Resampling", len(randoms), verbose) as advance:
        classes = parallel_map(resample, randoms)
    directed = Counter(edge for each in classes for edge in each.directed)
    undirected = Counter(edge for each in classes for edge in each.undirected)
    lines: dict[frozenset[Any], tuple] = {}
    for u, v in [*dict(directed.most_common()), *undirected]:
        either = undirected[u, v] + undirected[v, u]
        count = directed[u, v] + directed[v, u] + either
        line = u, v, count / len(classes), directed[u, v] / count, either / count
        lines.setdefault(frozenset((u, v)), line)
    return pd.DataFrame(sorted(lines.values(), key=lambda line: -line[2]), columns=_COLUMNS)
