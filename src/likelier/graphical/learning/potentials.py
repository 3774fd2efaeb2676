"""A Markov random field as a linear model: its log tables are sums of interactions.

An interaction of some variables is a product of a contrast of each. Contrasts are uncorrelated and
have variance 1 over the rows, which makes the costs about equally curved in every direction.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.jit import read_only
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.graph import Graph
from likelier.graphical.learning.table import Coded

Scope = tuple[int, ...]

_EVEN_SHARE = 0.05  # mixed into a variable's distribution, so that no rare state's contrast is huge


def contrasts_of(table: Coded) -> list[Matrix]:
    """For each variable, a line for each state and a column for each contrast."""
    found = []
    for line, size in zip(table.codes, table.sizes, strict=True):
        totals = np.bincount(line + 1, table.weights, size + 1)[1:] + 1e-300
        roots = np.sqrt((1 - _EVEN_SHARE) * totals / totals.sum() + _EVEN_SHARE / size)[:, None]
        found.append(np.linalg.qr(roots, "complete")[0][:, 1:] / roots)
    return found


@dataclass(frozen=True)
class Potentials:
    """A factor for each variable, and then for each of the `cliques`."""

    contrasts: list[Matrix]
    cliques: list[Scope]

    @cached_property
    def graph(self) -> Graph:
        sizes = list(map(len, self.contrasts))
        cells = sum(np.prod([sizes[v] for v in own], dtype=float) ** 2 for own in self.cliques)
        check_memory(24.0 * cells, "The factors' interactions", "Use smaller factors.")
        return Graph.from_lists(sizes, [*((v,) for v in range(len(sizes))), *self.cliques], [])

    @cached_property
    def terms(self) -> dict[Scope, int]:
        """Every set of variables that interacts, and the factor that holds it."""
        found: dict[Scope, int] = {}
        for factor in range(self.graph.n_factors):
            scope = sorted(self.graph.scope(factor).tolist())
            for size in range(1, len(scope) + 1):
                for term in combinations(scope, size):
                    found.setdefault(term, factor)
        return found

    @cached_property
    def groups(self) -> Index:
        """Each parameter's term."""
        widths = [np.prod(self.graph.sizes[list(term)] - 1) for term in self.terms]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def basis(self) -> sparse.csc_array:
        """From the parameters to the cells of all the log tables."""
        graph, values, cells, lengths = self.graph, [], [], []
        for term, factor in self.terms.items():
            parts = [
                self.contrasts[v] if v in term else np.ones((graph.sizes[v], 1))
                for v in graph.scope(factor)
            ]
            block = reduce(np.kron, parts).T
            values.append(block.ravel())
            cells.append(np.tile(np.arange(*graph.table_starts[factor : factor + 2]), len(block)))
            lengths += [block.shape[1]] * len(block)
        arrays = np.concatenate(values), np.concatenate(cells), np.cumsum([0, *lengths])
        return sparse.csc_array(arrays, shape=(graph.table_starts[-1], len(lengths)))

    def carry(self, other: "Potentials", theta: Vector) -> Vector:
        """Another model's parameters as this one's, with 0 for the terms that it lacks."""
        ends = np.cumsum(np.bincount(other.groups, minlength=len(other.terms)))
        by_term = dict(zip(other.terms, np.split(theta, ends), strict=False))
        widths = np.bincount(self.groups, minlength=len(self.terms))
        parts = zip(self.terms, widths, strict=True)
        return np.concatenate([by_term.get(term, np.zeros(width)) for term, width in parts])

    def tables(self, theta: Vector) -> Vector:
        """Scaled so that each factor's greatest entry is 1."""
        logs, starts = self.basis @ theta, self.graph.table_starts
        tops = np.repeat(np.maximum.reduceat(logs, starts[:-1]), np.diff(starts))
        return read_only(np.exp(np.maximum(logs - tops, -600)))

    def readable(self, theta: Vector) -> Graph:
        """The field in which a clique's log table averages 0 at each state of each variable.

        For two binary variables that is Ising's coupling J, as exp(J) and exp(-J).
        """
        logs = self.basis @ theta
        graph = self.graph._replace(tables=logs)
        for factor in range(len(graph.sizes), graph.n_factors):
            table = graph.table(factor)
            for axis, v in enumerate(graph.scope(factor)):
                means = table.mean(tuple(np.delete(range(table.ndim), axis)), keepdims=True)
                table -= means
                graph.table(v)[:] += means.ravel()
        for v in range(len(graph.sizes)):
            graph.table(v)[:] -= graph.table(v).mean()
        return graph._replace(tables=read_only(np.exp(logs)))
