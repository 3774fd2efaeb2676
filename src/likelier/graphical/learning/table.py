"""A table's columns as variables: their states, and each cell's code."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from likelier.core.checks import check_integer
from likelier.core.schema import (
    declared_levels,
    distinct,
    infer_column,
    level_name,
    read_column,
)
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.bins import Bins
from likelier.graphical.evidence import check_no_infinity
from likelier.graphical.graph import UNKNOWN
from likelier.graphical.learning.knowledge import find_all
from likelier.graphical.names import Names, states_of

DEFAULT_BINS = 5
#: Whole numbers with up to this many different values are states as they are.
_FEW_VALUES = 12
_MOST_STATES = 10_000
_ROWS_TO_JUDGE = 50


class Coded(NamedTuple):
    """`codes` has a line for each variable. `centres` has the means of each variable's bins."""

    variables: Names
    states: tuple[Names, ...]
    codes: Matrix
    weights: Vector
    centres: dict[Any, Vector]

    @property
    def sizes(self) -> Index:
        return np.array(list(map(len, self.states)), np.intp)

    def with_variable(self, name: Any, states: Names, codes: Any) -> "Coded":
        line = np.broadcast_to(codes, len(self.weights)).astype(self.codes.dtype)
        return self._replace(
            variables=Names([*self.variables, name], "The variables"),
            states=(*self.states, states),
            codes=np.vstack([self.codes, line]),
        )


def read_table(frame: Any, weights: Vector, bins: Any) -> Coded:
    """Rows without weight are left out before anything is decided."""
    variables = Names(frame.columns, "The columns")
    counts = _read_bins(variables, bins)
    if not weights.all():
        frame, weights = frame[np.flatnonzero(weights)], weights[weights > 0]
    codes, states = np.empty((len(variables), len(weights)), np.int16), []
    centres: dict[Any, Vector] = {}
    for v, (name, series) in enumerate(zip(variables, frame.iter_columns(), strict=True)):
        declared = declared_levels(series)
        column = _column(series) if declared is None else None
        if column is None:
            if v in counts:
                raise ValueError(f"bins names {name!r}, which holds neither numbers nor dates.")
            own, codes[v] = _levels(series, declared)
        else:
            count = counts.get(v, DEFAULT_BINS if isinstance(bins, Mapping) else bins)
            values, is_time = read_column(series, column), column.kind == "time"
            is_time &= column.clock != "duration"
            own, codes[v], means = _numbers(name, values, weights, count, v in counts, is_time)
            centres |= {} if means is None else {name: means}
        plain = [x if isinstance(x, str | int | float) else level_name(x) for x in own]
        states.append(states_of(name, plain))
    return Coded(variables, tuple(states), codes, weights, centres)


def _read_bins(variables: Names, bins: Any) -> dict[int, int]:
    for count in bins.values() if isinstance(bins, Mapping) else [bins]:
        check_integer("bins", count, at_least=2)
        if count > _MOST_STATES:
            raise ValueError(f"bins must be at most {_MOST_STATES:,}, not {count:,}.")
    if not isinstance(bins, Mapping):
        return {}
    return dict(zip(find_all(variables, list(bins), "bins"), bins.values(), strict=True))


def _column(series: Any) -> Any:
    """The schema's column if this one holds numbers or times, and None for levels."""
    if series.dtype in (nw.String, nw.Boolean):
        return None
    column = infer_column(series)
    return column if column.kind in ("number", "time") else None


def _levels(series: Any, declared: list[Any] | None) -> tuple[list[Any], Index]:
    """In a category column's declared order, and otherwise sorted."""
    codes, values = distinct(series, declared)
    n_seen = len(values)
    if declared is not None and n_seen > _FEW_VALUES:
        n_seen = len(pd.unique(codes[codes >= 0]))
    if len(values) > _MOST_STATES or (
        n_seen > _ROWS_TO_JUDGE / 2 and n_seen > np.count_nonzero(codes >= 0) / 2
    ):
        raise ValueError(
            f"Column {series.name!r} has {max(n_seen, len(values)):,} different values in "
            f"{len(codes):,} rows, like an identifier. Drop it, or merge its values."
        )
    if not values:
        raise ValueError(_all_blank(series.name))
    if values == declared:
        return values, codes
    by_name = {level_name(value): value for value in declared or values}
    names = list(by_name) if declared else sorted(by_name)
    places = Names(names).places(list(map(level_name, values)))
    return [by_name[name] for name in names], np.array([*places, UNKNOWN])[codes]


def _numbers(
    name: Any, values: Vector, weights: Vector, count: int, is_asked: bool, is_time: bool
) -> tuple[list[Any], Index, Vector | None]:
    check_no_infinity(name, values)
    is_blank = np.isnan(values)
    places, levels = pd.factorize(values)
    if not len(levels):
        raise ValueError(_all_blank(name))
    order = np.argsort(levels)
    totals, levels = np.bincount(places + 1, weights)[1:][order], levels[order]
    is_whole = not is_time and (np.rint(levels) == levels).all() and abs(levels).max() < 2**53
    is_counter = len(levels) > 0.9 * (levels[-1] - levels[0]) and len(levels) == (~is_blank).sum()
    if is_whole and is_counter and len(levels) >= _ROWS_TO_JUDGE and not is_asked:
        raise ValueError(
            f"Column {name!r} numbers its rows, like an identifier. Drop it, or ask for its bins "
            f"with bins={{{name!r}: {count}}}."
        )
    states: list[Any]
    if is_whole and (len(levels) == 1 or (len(levels) <= _FEW_VALUES and not is_asked)):
        states, codes, means = levels.astype(np.int64).tolist(), np.arange(len(levels)), None
    else:
        if len(levels) == 1:  # whatever else comes is below or above
            levels, totals = np.array([-np.inf, levels[0]]), np.array([0.0, totals[0]])
        bins = Bins.of_quantiles(levels.clip(-1e308), totals, count, is_time)
        levels, totals = levels[totals > 0], totals[totals > 0]
        states, codes = bins.names(), np.searchsorted(bins.cuts, levels, "right")
        sums = [
            np.bincount(codes, own, len(states)) for own in (totals * (levels - levels[0]), totals)
        ]
        means = levels[0] + sums[0] / np.where(sums[1] > 0, sums[1], 1)
    lookup = np.full(len(levels) + 1, UNKNOWN)
    lookup[order] = codes
    return states, lookup[places], means


def _all_blank(name: Any) -> str:
    return f"Column {name!r} is blank in every row. Drop it, or name it in hidden instead."
