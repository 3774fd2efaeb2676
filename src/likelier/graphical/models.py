"""The two kinds of network, and how they are built."""

import graphlib
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.types import Array
from likelier.graphical.equivalence import EquivalenceClass, Pattern
from likelier.graphical.factor import Factor, by_state, in_order, read_table
from likelier.graphical.graph import Graph, starts_of
from likelier.graphical.names import Names, states_of, text_of
from likelier.graphical.network import Network

# What a probability may be off by, as three decimal places are; and a whole distribution, at most.
_ROUNDING = 5.001e-4
_MOST_ROUNDING = 0.01


class MarkovRandomField(Network):
    """A distribution proportional to the product of some factors.

    Parameters
    ----------
    factors : list of Factor
        Where they list a variable's states in different orders, they are matched by name.
    states : dict, default=None
        From variables to their states: for their order, and for any that no factor has.

    Examples
    --------
    >>> alike = Factor({"a": [0, 1], "b": [0, 1]}, [[3, 1], [1, 3]])
    >>> MarkovRandomField([alike]).query("b", evidence={"a": 1})[1]
    0.75
    """

    def __init__(self, factors: Iterable[Factor], states: Mapping[Any, Any] | None = None) -> None:
        known = {name: states_of(name, own) for name, own in (states or {}).items()}
        places, scopes, tables = {name: k for k, name in enumerate(known)}, [], []
        for factor in factors:
            if not isinstance(factor, Factor):
                raise ValueError(f"factors must be a list of Factor, and it has {factor!r}.")
            values = factor.values
            for axis, (name, own) in enumerate(zip(factor._variables, factor._states, strict=True)):
                values = in_order(values, axis, name, own, known.setdefault(name, own))
            scopes.append([places.setdefault(name, len(places)) for name in factor._variables])
            tables.append(values)
        graph = Graph.from_lists(list(map(len, known.values())), scopes, tables)
        self._adopt(Names(known, "The variables"), tuple(known.values()), graph)

    @classmethod
    def read(cls, path: str | os.PathLike[str], encoding: str = "utf-8") -> "MarkovRandomField":
        """Read a file in the format of its extension. A Bayesian network is moralised."""
        found = read_network(path, encoding)
        return found.moralize() if isinstance(found, BayesianNetwork) else found

    @cached_property
    def edges(self) -> tuple[tuple[Any, Any], ...]:
        """The pairs of variables that share a factor."""
        pairs = sorted(np.transpose(sparse.triu(self._adjacency, 1).coords).tolist())
        return tuple((self._variables[a], self._variables[b]) for a, b in pairs)


class BayesianNetwork(Network):
    """A table for each variable, of its probabilities given its parents.

    Parameters
    ----------
    states : dict
        From each variable to the list of its states.
    parents : dict
        From each variable that has parents to the list of them.
    tables : dict
        From each variable to its table. That is a dict from the parents' states (a tuple, or one
        state) to a distribution; or an array with an axis for each parent, then one for the
        variable; a pandas DataFrame with the parents' states as its index; or a `Factor`. A
        distribution is a list in the order of the states, or a dict or Series by state.

    Examples
    --------
    >>> net = BayesianNetwork(
    ...     states={"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    ...     parents={"grass": ["rain"]},
    ...     tables={"rain": [0.8, 0.2], "grass": {"no": [0.75, 0.25], "yes": [0, 1]}},
    ... )
    >>> net.query("rain", evidence={"grass": "wet"})["yes"]
    0.5
    """

    def __init__(
        self,
        states: Mapping[Any, Any],
        parents: Mapping[Any, Any] | None = None,
        tables: Mapping[Any, Any] | None = None,
    ) -> None:
        for name, given in (("states", states), ("parents", parents or {}), ("tables", tables)):
            if not isinstance(given, Mapping):
                raise ValueError(f"{name} must be a dict by variable, not {given!r}.")
        variables = Names(states, "The variables")
        own = tuple(map(states_of, states, states.values()))
        scopes = [[v] for v in range(len(variables))]
        for name, listed in (parents or {}).items():
            scopes[variables.find(name)][:0] = variables.several(listed, f"The parents of {name!r}")
        upward = children_first(variables, scopes)

        given = {variables.find(name): table for name, table in (tables or {}).items()}
        if missing := [name for v, name in enumerate(variables) if v not in given]:
            raise ValueError(f"{missing[0]!r} has no table.")
        arrays = [
            _table(given[s[-1]], [variables[v] for v in s], [own[v] for v in s]) for s in scopes
        ]
        graph = Graph.from_lists(list(map(len, own)), scopes, arrays)._replace(upward=upward)
        self._adopt(variables, own, _normalised(graph, variables, own))

    @classmethod
    def read(cls, path: str | os.PathLike[str], encoding: str = "utf-8") -> "BayesianNetwork":
        """Read a `.bif`, `.xml`, `.net`, `.xdsl` or `.uai` file, or its `.gz`."""
        found = read_network(path, encoding)
        if not isinstance(found, BayesianNetwork):
            raise ValueError(f"{path} holds a Markov random field. Use MarkovRandomField.read.")
        return found

    @cached_property
    def parents(self) -> Mapping[Any, tuple[Any, ...]]:
        """From each variable to its parents."""
        return MappingProxyType({name: table.variables[:-1] for name, table in self.tables.items()})

    @cached_property
    def tables(self) -> Mapping[Any, Factor]:
        """From each variable to its table, over its parents and then itself."""
        return MappingProxyType(dict(zip(self._variables, self.factors, strict=True)))

    @cached_property
    def edges(self) -> tuple[tuple[Any, Any], ...]:
        """The arrows, as (parent, child)."""
        return tuple((parent, name) for name, own in self.parents.items() for parent in own)

    def moralize(self) -> MarkovRandomField:
        """The Markov random field of the same distribution, in which parents are joined."""
        graph = self._graph._replace(upward=np.empty(0, np.intp))
        return MarkovRandomField._of(self._variables, self._states, graph)

    def equivalence_class(self) -> EquivalenceClass:
        """The arrows that observations alone can orient, and the edges that they cannot."""
        names = self._variables
        parents = [self._graph.scope(v)[:-1].tolist() for v in range(len(names))]
        fixed, edges = Pattern.of_dag(parents).parents, list(enumerate(parents))
        directed, undirected = (
            tuple((names[u], names[v]) for v, own in edges for u in own if (u in fixed[v]) == kind)
            for kind in (True, False)
        )
        return EquivalenceClass(directed, undirected)

    def hamming_distance(self, other: "BayesianNetwork", equivalence: bool = True) -> int:
        """The number of pairs of variables that are joined differently in the two networks.

        It compares their equivalence classes, or with `equivalence=False` their arrows as they are.
        """
        if not isinstance(other, BayesianNetwork):
            raise ValueError(f"other must be a BayesianNetwork, not {other!r}.")
        if odd := set(map(text_of, self._variables)) ^ set(map(text_of, other._variables)):
            raise ValueError(f"Only one of the two networks has the variable {min(odd)!r}.")

        def arrows(network: BayesianNetwork) -> set[tuple[str, ...]]:
            both = network.equivalence_class().undirected if equivalence else ()
            edges = [*network.edges, *(edge[::-1] for edge in both)]
            return {tuple(map(text_of, edge)) for edge in edges}

        return len({frozenset(edge) for edge in arrows(self) ^ arrows(other)})

    def _factors_about(self, variables: list[int]) -> Array:
        is_ancestor = np.zeros(len(self._variables), bool)
        is_ancestor[variables] = True
        for v in self._graph.upward:
            is_ancestor[self._graph.scope(v)] |= is_ancestor[v]
        return is_ancestor


def read_network(path: str | os.PathLike[str], encoding: str = "utf-8") -> Any:
    """The `BayesianNetwork` or `MarkovRandomField` in a file, by its extension."""
    from likelier.graphical import files

    return files.read(path, encoding)


def children_first(variables: Names, scopes: list[list[int]]) -> Array:
    try:
        order = list(graphlib.TopologicalSorter({s[-1]: s[:-1] for s in scopes}).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(repr(variables[v]) for v in error.args[1])
        raise ValueError(f"The arrows form a cycle: {cycle}.") from None
    return np.array(order[::-1], np.intp)


def _table(given: Any, names: list[Any], states: list[Names]) -> Array:
    what, shape = f"The table of {names[-1]!r}", tuple(map(len, states))
    if isinstance(given, Factor):
        if len(given.variables) != len(names):
            raise ValueError(f"{what} is over {list(given.variables)}, and must be over {names}.")
        return given.aligned(dict(zip(names, states, strict=True)))
    if len(names) == 1:
        return by_state(given, names[0], states[0], what)
    if hasattr(given, "columns") and hasattr(given, "axes"):
        given = given.to_dict("index")
    if not isinstance(given, Mapping):
        return read_table(given, shape, f"{what}, with axes for {names},")
    check_memory(8 * np.prod(shape, dtype=float), what, "Give it fewer parents.")
    table = np.full(shape, np.nan)
    for key, line in given.items():
        key = key if isinstance(key, tuple) else (key,)
        if len(key) != len(names) - 1:
            raise ValueError(f"{what} has a line for {key}, and its parents are {names[:-1]}.")
        place = tuple(map(Names.find, states, key, names))
        table[place] = by_state(
            line, names[-1], states[-1], f"{what}{given_that(names, states, place)}"
        )
    for unlisted in np.argwhere(np.isnan(table[..., 0]))[:1]:
        raise ValueError(f"{what} has no line{given_that(names, states, unlisted)}.")
    return table


def given_that(names: Sequence[Any], states: Sequence[Names], place: Iterable[int]) -> str:
    listed = ", ".join(
        f"{name}={own[k]}" for name, own, k in zip(names, states, place, strict=False)
    )
    return f" for {listed}" if listed else ""


def _normalised(graph: Graph, variables: Names, states: tuple[Names, ...]) -> Graph:
    """Refuse a distribution that does not sum to 1, and take the rounding out of the others."""
    lengths = np.repeat(graph.sizes, np.diff(graph.table_starts) // graph.sizes)
    starts = starts_of(lengths)[:-1]
    sums = np.add.reduceat(graph.tables, starts)
    for line in np.flatnonzero(np.abs(sums - 1) > np.minimum(_ROUNDING * lengths, _MOST_ROUNDING))[
        :1
    ]:
        v = int(np.searchsorted(graph.table_starts, starts[line], "right") - 1)
        scope = graph.scope(v)
        place = np.unravel_index(starts[line] - graph.table_starts[v], graph.sizes[scope])[:-1]
        where = given_that([variables[u] for u in scope], [states[u] for u in scope], place)
        raise ValueError(
            f"The probabilities of {variables[v]!r}{where} sum to {sums[line]:.6g}, not 1."
        )
    tables = graph.tables / np.repeat(
        np.where(np.abs(sums - 1) > 2.0**-52 * lengths, sums, 1), lengths
    )
    tables.flags.writeable = False
    return graph._replace(tables=tables)
