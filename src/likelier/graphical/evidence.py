"""From evidence by name, or the rows of a table, to codes."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from likelier.core.schema import as_frame, declared_levels, distinct, infer_column, read_column
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.graphical.factor import by_state, is_labelled
from likelier.graphical.graph import UNKNOWN, Graph, ImpossibleEvidence, Question
from likelier.graphical.names import Names, UnknownName

Evidence = Mapping[Any, Any] | None

#: The code of a level that a variable does not have.
NO_STATE = -2

_READ_AS_BLANK = ("None", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL")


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
        if type(state) is str or not _is_soft(state, states[v]):
            codes[v] = states[v].find(state, name)
            continue
        soft[v] = by_state(state, variables[v], states[v], f"The soft evidence on {name!r}")
        wanted[v] = True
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


def _is_soft(given: Any, states: Names) -> bool:
    is_numbers = isinstance(given, tuple) and states.get(given) is None
    return is_numbers or is_labelled(given) or isinstance(given, list | np.ndarray)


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
        try:
            v = variables.find(series.name)
        except UnknownName as error:
            raise UnknownName(f"{error} Rename that column, or drop it.") from None
        if v != skipped:
            codes[:, v] = read_codes(series, states[v])
    return codes


def read_codes(series: Any, states: Names, is_strict: bool = True) -> Index:
    """A column's states. Unless it `is_strict`, a level that is none of them gets `NO_STATE`."""
    bins, dtype = states.bins, series.dtype
    if bins and (
        dtype.is_temporal() and dtype != nw.Duration if bins.is_time else dtype.is_numeric()
    ):
        values = read_column(series, infer_column(series))
        check_no_infinity(series.name, values)
        return np.where(np.isnan(values), UNKNOWN, np.searchsorted(bins.cuts, values, "right"))
    places, levels = distinct(series, declared_levels(series))
    lookup = [NO_STATE if (k := states.get(level)) is None else k for level in levels]
    codes = np.array([*lookup, UNKNOWN])[places]
    if NO_STATE in lookup:
        is_numbers = all(type(state) is int for state in states)
        for k, level in enumerate(levels):
            is_other = bins or (
                is_numbers and (isinstance(level, str) or level in (np.inf, -np.inf))
            )
            if lookup[k] == NO_STATE and (is_strict or is_other) and k in places:
                try:
                    states.find(level, series.name)
                except UnknownName as error:
                    raise UnknownName(f"Row {np.argmax(places == k)}: {error}") from None
    if any(state in _READ_AS_BLANK for state in states) and UNKNOWN in codes:
        _check_blanks(series.name, states, codes)
    return codes


def check_no_infinity(name: Any, values: Vector) -> None:
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise ValueError(
            f"Column {name!r} has an infinite value (inf) in row {row}. Replace or drop it."
        )


def _check_blanks(name: Any, states: Names, seen: Index) -> None:
    for k, state in enumerate(states):
        if state in _READ_AS_BLANK and k not in seen:
            from likelier.core.exceptions import warn

            warn(
                f"Column {name!r} has blanks and never its state {state!r}, which pandas reads as "
                "a blank. If that is what happened, read the file with keep_default_na=False.",
                UserWarning,
            )
