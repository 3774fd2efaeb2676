"""What the user knows of a structure before the data."""

import graphlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likelier.core.checks import check_integer
from likelier.core.types import Matrix
from likelier.graphical.names import Names, UnknownName

_MOST_PARENTS = 20


class Knowledge(NamedTuple):
    """Arrows by child, then parent."""

    required: Matrix
    allowed: Matrix
    max_parents: int


def read_knowledge(
    variables: Names, required: Any, forbidden: Any, tiers: Any, max_parents: Any
) -> Knowledge:
    """Refuse whatever contradicts itself, by name."""
    if max_parents is not None:
        check_integer("max_parents", max_parents, at_least=0)
    needed = read_arrows(variables, required, "required")
    banned = read_arrows(variables, forbidden, "forbidden")
    tier = np.full(len(variables), np.nan)
    for k, members in enumerate(listed(tiers, "tiers", "lists of variables")):
        for v in find_all(variables, members, "tiers"):
            if not np.isnan(tier[v]):
                raise ValueError(f"tiers has {variables[v]!r} twice.")
            tier[v] = k
    limit = _MOST_PARENTS if max_parents is None else min(int(max_parents), _MOST_PARENTS)
    rest = Knowledge(needed, ~(banned | (tier[:, None] < tier)), limit)
    np.fill_diagonal(rest.allowed, False)
    check_arrows(variables, needed, rest._replace(allowed=~banned), "required", "forbidden")
    check_arrows(variables, needed, rest, "required", "tiers")
    return rest


def check_arrows(variables: Names, arrows: Matrix, known: Knowledge, name: str, rule: str) -> None:
    """Refuse the arrows of the argument `name` if they form a cycle, or break a `rule`."""
    if not arrows.any():
        return
    try:
        parents = {v: np.flatnonzero(line).tolist() for v, line in enumerate(arrows)}
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(repr(variables[v]) for v in error.args[1])
        raise ValueError(f"{name} has a cycle: {cycle}.") from None
    for v, u in np.argwhere(arrows & ~known.allowed)[:1]:
        raise ValueError(f"{name} has {variables[u]!r} -> {variables[v]!r}, against {rule}.")
    for v in np.flatnonzero(arrows.sum(axis=1) > known.max_parents)[:1]:
        raise ValueError(
            f"{name} gives {variables[v]!r} {arrows[v].sum()} parents, and max_parents is "
            f"{known.max_parents}."
        )


def read_arrows(variables: Names, pairs: Any, name: str) -> Matrix:
    arrows = np.zeros((len(variables), len(variables)), bool)
    for pair in listed(pairs, name, "(parent, child) pairs"):
        ends = find_all(variables, pair, name)
        if len(ends) != 2 or isinstance(pair, set | frozenset):
            raise ValueError(f"{name} must be a list of (parent, child) pairs, and has {pair!r}.")
        arrows[ends[1], ends[0]] = True
    return arrows


def listed(given: Any, name: str, items: str) -> list[Any]:
    if isinstance(given, str | dict) or not (given is None or isinstance(given, Iterable)):
        raise ValueError(f"{name} must be a list of {items}, not {given!r}.")
    return [] if given is None else list(given)


def find_all(variables: Names, names: Any, argument: str) -> list[int]:
    try:
        return variables.several(names, f"The variables of an entry of {argument}")
    except UnknownName as error:
        raise UnknownName(f"In {argument}: {error}") from None
