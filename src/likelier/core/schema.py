"""What a table's columns are, and how they turn into numbers."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any, Literal, Self, cast

import narwhals.stable.v2 as nw
import numpy as np

from likelier.core.checks import check_memory
from likelier.core.types import Array, Index, Matrix, Table, Vector

Coding = Literal["indicators", "reference", "codes"]
CODINGS = ("indicators", "reference", "codes")

#: The code of a level that was not seen in fitting.
UNSEEN = -1


@dataclass(frozen=True)
class Column:
    """One raw column. `levels` belongs to categories; the level None stands for a blank.

    `clock` belongs to times: they are a "duration", moments in "UTC", or moments without a zone.
    """

    name: str
    kind: Literal["number", "boolean", "time", "category"] = "number"
    levels: tuple[str | None, ...] = ()
    clock: Literal["", "UTC", "duration"] = ""

    def outputs(self, name: str, coding: Coding) -> list[str]:
        """The names of the numeric columns that this one becomes, if it is called `name`."""
        if self.kind != "category" or coding == "codes":
            return [name]
        levels = self.levels[1:] if coding == "reference" else self.levels
        return [f"{name}={'(blank)' if level is None else level}" for level in levels]


@dataclass(frozen=True)
class Schema:
    """The columns of a data frame. It is used in two steps: `read`, then `code`."""

    columns: tuple[Column, ...]

    @classmethod
    def infer(
        cls,
        frame: Any,
        *,
        blank_level: bool = False,
        max_levels: int | None = None,
        keep_declared: bool = False,
    ) -> Self:
        """The schema of a frame from `as_frame`.

        Levels are in a category column's declared order, otherwise sorted. `max_levels` keeps the
        most frequent, and `blank_level` makes a level of the blanks. `keep_declared` keeps the
        declared levels that no row has.
        """
        return cls(
            tuple(
                infer_column(series, blank_level, max_levels, keep_declared)
                for series in frame.iter_columns()
            )
        )

    @classmethod
    def of_numbers(cls, names: Iterable[Any]) -> Self:
        return cls(tuple(Column(str(name)) for name in names))

    def outputs(self, names: Iterable[str], coding: Coding) -> list[str]:
        """The names of all the coded columns, if the raw ones are called `names`."""
        named = zip(names, self.columns, strict=True)
        return [output for name, column in named for output in column.outputs(name, coding)]

    def read(self, X: Table) -> Matrix:
        """One float64 column for each raw column: a number or a level's code, NaN for a blank."""
        frame = as_frame(X)
        if frame is None:
            import pandas as pd

            frame = as_frame(pd.DataFrame(np.asarray(X, dtype=object)))
        raw = np.empty(frame.shape, order="F")
        for k, (column, series) in enumerate(zip(self.columns, frame.iter_columns(), strict=True)):
            raw[:, k] = read_column(series, column)
        return raw

    def code(self, raw: Matrix, coding: Coding) -> Matrix:
        """Expand the categories of what `read` gave. An unseen level sets no indicator."""
        if coding == "codes":
            return np.ascontiguousarray(raw)
        skipped = int(coding == "reference")
        widths = [
            max(len(column.levels) - skipped, 0) if column.kind == "category" else 1
            for column in self.columns
        ]
        widest = self.columns[int(np.argmax(widths))]
        check_memory(
            8.0 * len(raw) * sum(widths),
            f"Indicators for this table, where {widest.name!r} has {len(widest.levels):,} levels,",
            "Drop that column if it is an identifier, or use TableEncoder(max_levels=...).",
        )
        out = np.zeros((len(raw), sum(widths)))
        starts = np.cumsum([0, *widths[:-1]])
        for column, start, values in zip(self.columns, starts, raw.T, strict=True):
            if column.kind == "category":
                rows = np.flatnonzero(values >= skipped)
                out[rows, values[rows].astype(np.intp) + (start - skipped)] = 1.0
                out[np.isnan(values), start : start + len(column.outputs("", coding))] = np.nan
            else:
                out[:, start] = values
        return out


def is_dask(X: Table) -> bool:
    return hasattr(type(X), "__dask_graph__")


def as_frame(X: Table) -> Any:
    """`X` as a narwhals data frame, or None if it is not a data frame."""
    if type(X) is np.ndarray:  # narwhals takes 10 µs to say so
        return None
    if is_dask(X):
        raise ValueError(
            "This needs all the rows at once, and is given a Dask collection. Pass X.compute() if "
            "it fits in memory, or else a sample."
        )
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None


def plain_numbers(frame: Any) -> Matrix | None:
    """A frame of numbers and booleans as an array, without a visit to each column; else None."""
    native = frame.to_native()
    if frame.implementation.is_pandas():
        if all(dtype.kind in "biuf" for dtype in set(native.dtypes)):
            return native.to_numpy(dtype=np.float64, na_value=np.nan)
    elif all(dtype.is_integer() or dtype.is_float() for dtype in frame.schema.values()):
        return np.asarray(frame.to_numpy(), dtype=np.float64)
    return None


def distinct(series: Any, declared: list[Any] | None = None) -> tuple[Index, list[Any]]:
    """Each row's position among the distinct values, with -1 for a blank, and those values.

    Given the column's `declared_levels`, they may be those, which saves a pass.
    """
    import pandas as pd

    native = series.to_native() if series.implementation.is_pandas() else series.to_numpy()
    if declared is not None and isinstance(native.dtype, pd.CategoricalDtype):
        return native.array.codes, declared
    try:
        codes, values = pd.factorize(native)
    except TypeError:
        raise ValueError(
            f"Column {series.name!r} holds something other than single values."
        ) from None
    return codes, values.tolist()


def level_name(value: Any) -> str:
    # pandas turns whole numbers into floats as soon as one is blank; the level is the same.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def infer_column(
    series: Any,
    blank_level: bool = False,
    max_levels: int | None = None,
    keep_declared: bool = False,
) -> Column:
    name, dtype = str(series.name), series.dtype
    if dtype.is_numeric():
        return Column(name)
    if dtype == nw.Boolean:
        return Column(name, "boolean")
    if dtype == nw.Duration:
        return Column(name, "time", clock="duration")
    if dtype.is_temporal():
        return Column(name, "time", clock="UTC" if getattr(dtype, "time_zone", None) else "")

    codes, values = distinct(series)
    declared = declared_levels(series)
    if declared is None:  # a column of Python objects may hold anything
        if values and all(isinstance(value, bool | np.bool_) for value in values):
            return Column(name, "boolean")
        if values and all(isinstance(value, Number) for value in values):
            return Column(name)
        if values and all(isinstance(value, datetime.date) for value in values):
            return Column(name, "time")

    frequent = np.argsort(-np.bincount(codes + 1, minlength=1)[1:], kind="stable")[:max_levels]
    seen = {level_name(values[k]) for k in frequent}
    order = sorted(seen) if declared is None else map(level_name, declared)
    levels = tuple(level for level in order if level in seen or keep_declared)
    return Column(name, "category", (*levels, None) if blank_level and -1 in codes else levels)


def declared_levels(series: Any) -> list[Any] | None:
    if series.implementation.is_pandas():
        declared = getattr(series.to_native().dtype, "categories", None)
        return None if declared is None else declared.tolist()
    return list(series.dtype.categories) if series.dtype == nw.Enum else None


def read_column(series: Any, column: Column) -> Vector:
    return _codes(series, column) if column.kind == "category" else _numbers(series, column)


def _codes(series: Any, column: Column) -> Vector:
    codes, values = distinct(series)
    known = {level: code for code, level in enumerate(column.levels)}
    lookup = [known.get(level_name(value), UNSEEN) for value in values]
    return np.array([*lookup, known.get(None, np.nan)])[codes]


def _numbers(series: Any, column: Column) -> Vector:
    import pandas as pd

    dtype, is_time = series.dtype, column.kind == "time"
    if dtype == nw.Time:
        raise ValueError(f"Column {column.name!r} holds times of day. Convert it to a number.")
    if is_time and dtype == nw.Duration:
        return _floats(series.dt.total_microseconds()) / 1e6
    if is_time and dtype.is_temporal():
        return _floats(series.dt.timestamp("us")) / 1e6
    if column.kind == "number" and (dtype.is_integer() or dtype.is_float()):
        return _floats(series)

    def number(value: Any) -> float:
        if is_time and isinstance(value, datetime.date):
            return float(pd.Timestamp(value).timestamp())
        if (
            not is_time
            and isinstance(value, Number | np.bool_)
            and (column.kind == "number" or value in (0, 1))
        ):
            return float(cast(float, value))
        raise ValueError(
            f"Column {column.name!r} held a {column.kind} in fitting, but here it has {value!r}."
        )

    codes, values = distinct(series)
    return np.array([*map(number, values), np.nan])[codes]


def _floats(series: Any) -> Array:
    return np.asarray(series.to_numpy(), dtype=np.float64)
