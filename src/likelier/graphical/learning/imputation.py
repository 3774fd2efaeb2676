"""From the posteriors of a column's blanks to values of the column's own type."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from likelier.core.schema import level_name
from likelier.core.types import Matrix, Vector
from likelier.graphical.names import Names


def imputed(
    series: Any, is_blank: Vector, states: Names, marginals: Matrix, centres: Vector | None
) -> Any:
    """A narwhals series with its blanks filled. `centres` are the means of bins."""
    if centres is None or series.dtype in (nw.String, nw.Categorical, nw.Enum):
        values = pd.Series(list(states))[marginals.argmax(axis=1)]
    else:
        values = _means(series.dtype, states, centres[0] + marginals @ (centres - centres[0]))
    if series.implementation.is_pandas():
        return nw.from_native(_filled(series.to_native(), is_blank, values), series_only=True)
    new = nw.new_series(series.name, values.tolist(), backend=series.implementation)
    if series.null_count() == len(series):  # its type says nothing
        return new
    return series.scatter(np.flatnonzero(is_blank).tolist(), new.cast(series.dtype))


def _means(dtype: Any, states: Names, means: Vector) -> pd.Series:
    values = pd.Series(means)
    if states.bins and states.bins.is_time:
        moments = pd.to_datetime(values.round(), unit="s", utc=True)
        return moments.dt.tz_convert(getattr(dtype, "time_zone", None))
    if dtype == nw.Duration:
        return pd.to_timedelta(values.round(), unit="s")
    return values.round() if dtype.is_integer() else values


def _filled(column: pd.Series, is_blank: Vector, values: pd.Series) -> pd.Series:
    if column.dtype == "category":
        own = {level_name(level): level for level in column.cat.categories}
        values = pd.Series([own.get(level_name(value), value) for value in values], dtype=object)
        column = column.cat.add_categories([x for x in values.unique() if level_name(x) not in own])
    elif is_blank.all():  # its type says nothing
        return values.set_axis(column.index).rename(column.name)
    elif column.dtype.kind == "f" and values.dtype.kind not in "biuf":
        column = column.astype(object)
    column = column.copy()
    column[is_blank] = values.astype(column.dtype).array
    return column
