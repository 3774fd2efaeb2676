"""From evidence by name, or the rows of a table, to codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likelier.core.schema import as_frame, distinct
from likelier.core.types import Matrix, Table, Vector
from likelier.graphical.factor import Factor, read_table
from likelier.graphical.graph import UNKNOWN, Graph, ImpossibleEvidence, Question
from likelier.graphical.names import Names, UnknownName

Evidence = Mapping[Any, Any] | None

_SOFT = Mapping | Factor | list | np.ndarray


def ask(
    graph: Graph,
    variables: Names,
    states: tuple[Names, ...],
    evidence: Evidence,
    do: Evidence,
    chosen: list[int] | slice,
) -> Question:
    """A question about the `chosen` variables. Soft evidence becomes more factors."""
    for name, given in (("evidence", evidence), ("do", do)):
        if not (given is None or isinstance(given, Mapping)):
            raise ValueError(f"{name} must be a dict from variables to states, not {given!r}.")
    if do and not len(graph.upward):
        raise ValueError("do needs a BayesianNetwork: a Markov random field has no causes.")
    codes, wanted = np.full(len(variables), UNKNOWN), np.zeros(len(variables), bool)
    allowed, soft = np.ones(graph.state_starts[-1], bool), {}
    wanted[chosen] = True
    for name, state in (evidence or {}).items():
        v = variables.find(name)
        if type(state) is str or not isinstance(state, _SOFT):
            codes[v] = states[v].find(state, name)
            continue
        soft[v], wanted[v] = _likelihoods(state, variables[v], states[v]), True
        allowed[graph.state_starts[v] : graph.state_starts[v + 1]] = soft[v] > 0
    if soft:
        graph = graph.with_factors([[v] for v in soft], list(soft.values()))

    active = np.ones(graph.n_factors, bool)
    for name, state in (do or {}).items():
        v = variables.find(name)
        code = states[v].find(state, name)
        if codes[v] not in (UNKNOWN, code):
            raise ImpossibleEvidence(
                f"{name!r} is set to {state!r} by do, and the evidence has {states[v][codes[v]]!r}."
            )
        codes[v], active[v] = code, False
    return Question(graph, codes, allowed, active, wanted)


def by_state(values: Any, name: Any, states: Names, what: str) -> Vector:
    """Numbers for a variable's states, from a list in their order or a dict that has them all."""
    if isinstance(values, Mapping):
        given = {states.find(state, name): value for state, value in values.items()}
        if missing := [state for k, state in enumerate(states) if k not in given]:
            raise ValueError(f"{what} has no number for the state {missing[0]!r}.")
        values = [given[k] for k in range(len(states))]
    return read_table(values, (len(states),), what)


def _likelihoods(given: Any, name: Any, states: Names) -> Vector:
    values = given.aligned({name: states}) if isinstance(given, Factor) else given
    return by_state(values, name, states, f"The soft evidence on {name!r}")


def read_rows(
    table: Table, variables: Names, states: tuple[Names, ...], skipped: int = -1
) -> Matrix:
    """A line of codes for each row of a data frame, all of whose columns are variables."""
    frame = as_frame(table)
    if frame is None:
        raise ValueError(
            f"The rows must be a data frame with a column a variable, not {type(table).__name__}."
        )
    codes = np.full((len(frame), len(variables)), UNKNOWN)
    for series in frame.iter_columns():
        v = variables.find(series.name)
        if v == skipped:
            continue
        places, values = distinct(series)
        lookup = []
        for k, value in enumerate(values):
            try:
                lookup.append(_find(states[v], value, series.name))
            except UnknownName as error:
                raise UnknownName(f"Row {np.argmax(places == k)}: {error}") from None
        codes[:, v] = np.array([*lookup, UNKNOWN])[places]
    return codes


def _find(states: Names, value: Any, name: Any) -> int:
    """Readers of CSV turn states such as TRUE and false into booleans."""
    if isinstance(value, bool):
        alike = [k for k, state in enumerate(states) if str(state).lower() == str(value).lower()]
        if len(alike) == 1:
            return alike[0]
    return states.find(value, name)
