"""A model as flat arrays, and a question about it: what compiled inference reads."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from likelier.core.jit import read_only
from likelier.core.types import Array, Index, Vector

#: The code of a variable that is not observed.
UNKNOWN = -1


class Graph(NamedTuple):
    """Each `*_starts` divides the array of that name. In a table, the last variable is fastest.

    States are numbered through all variables. An *edge* is a place in `scopes`: `owners` has its
    factor, and `edges` lists them by variable. In a Bayesian network, factor `v` is the table of
    variable `v`, and `upward` lists children before their parents; otherwise that is empty.
    """

    sizes: Index
    state_starts: Index
    scope_starts: Index
    scopes: Index
    table_starts: Index
    tables: Vector
    edge_starts: Index
    edges: Index
    owners: Index
    upward: Index

    @classmethod
    def of(cls, sizes: Index, arities: Index, scopes: Index, tables: Vector, upward: Index) -> Self:
        scope_starts = starts_of(arities)
        lengths = (
            np.multiply.reduceat(sizes[scopes], scope_starts[:-1]) if len(arities) else arities
        )
        return cls(
            sizes,
            starts_of(sizes),
            scope_starts,
            scopes,
            starts_of(lengths),
            read_only(tables),
            starts_of(np.bincount(scopes, minlength=len(sizes))),
            np.argsort(scopes, kind="stable"),
            np.repeat(np.arange(len(arities)), arities),
            upward,
        )

    @classmethod
    def from_lists(
        cls, sizes: Sequence[int], scopes: Sequence[Sequence[int]], tables: Sequence[Array]
    ) -> Self:
        flat = np.array([variable for scope in scopes for variable in scope], np.intp)
        arities = np.array(list(map(len, scopes)), np.intp)
        values = np.concatenate([[], *tables], axis=None)
        return cls.of(np.array(sizes, np.intp), arities, flat, values, np.empty(0, np.intp))

    @property
    def n_factors(self) -> int:
        return len(self.scope_starts) - 1

    def scope(self, factor: int) -> Index:
        return self.scopes[self.scope_starts[factor] : self.scope_starts[factor + 1]]

    def table(self, factor: int) -> Array:
        flat = self.tables[self.table_starts[factor] : self.table_starts[factor + 1]]
        return flat.reshape(self.sizes[self.scope(factor)])

    def with_factors(self, scopes: Sequence[Sequence[int]], tables: Sequence[Array]) -> Self:
        more = self.from_lists(self.sizes.tolist(), scopes, tables)
        arities = np.concatenate([np.diff(each.scope_starts) for each in (self, more)])
        joined = np.append(self.scopes, more.scopes), np.append(self.tables, more.tables)
        return self.of(self.sizes, arities, *joined, self.upward)

    def adjacency(self, is_used: Array | None = None) -> sparse.csr_array:
        """Which variables share a factor, of those that are used. Each is its own neighbour."""
        kept = slice(None) if is_used is None else is_used[self.owners] > 0
        places = self.owners[kept], self.scopes[kept]
        members = sparse.csr_array(
            (np.ones(len(places[0])), places), (self.n_factors, len(self.sizes))
        )
        return (members.T @ members).tocsr()

    def log_tables(self) -> Vector:
        with np.errstate(divide="ignore"):
            return np.log(self.tables)

    def by_state(self, values: Vector) -> Vector:
        return np.repeat(values, self.sizes)

    def sums(self, values: Array) -> Array:
        """Over each variable's states."""
        return np.add.reduceat(values, self.state_starts[:-1], axis=-1)


class Question(NamedTuple):
    """`codes` has each variable's observed state, and `allowed` what soft evidence leaves.

    A factor that an intervention has cut is not `active`. `wanted` marks the variables whose
    marginals are needed, and those with soft evidence: a Bayesian network needs their ancestors.
    """

    graph: Graph
    codes: Index
    allowed: Array
    active: Array
    wanted: Array

    def possible(self) -> Array:
        """`allowed`, with only its own state for an observed variable."""
        graph = self.graph
        own = graph.by_state(graph.state_starts[:-1] + self.codes) == np.arange(len(self.allowed))
        return self.allowed & (own | graph.by_state(self.codes == UNKNOWN))


class ImpossibleEvidence(ValueError):
    """Evidence whose probability is 0, so that nothing can be conditioned on it."""


def starts_of(lengths: Index) -> Index:
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:])
    return starts
