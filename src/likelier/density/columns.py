"""A density's columns: flat lists, levels as codes, and the way back to a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from likelier.core.placement.partitioned import Partitioned
from likelier.core.schema import UNSEEN, Schema, level_name
from likelier.core.types import Array, Matrix, Table, Vector

#: For each column, its levels if it is treated as categorical, or else None.
Levels = list[Any]


class OutsideSupport(ValueError):
    """A value that no member of the family can produce."""


def column_names(estimator: Any) -> list[Any]:
    return list(getattr(estimator, "feature_names_in_", range(estimator.n_features_in_)))


def find_column(estimator: Any, key: Any, argument: str) -> int:
    """The position of a column that is given by name or by position."""
    names = column_names(estimator)
    if key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(names):
        return int(key)
    raise ValueError(f"{argument} names the column {key!r}, and the columns are {names}.")


def is_text(schema: Schema | None, column: int) -> bool:
    return schema is not None and schema.columns[column].kind == "category"


def find_levels(
    raw: Matrix, schema: Schema | None, declared: Mapping[int, Any], absent: Matrix
) -> Levels:
    """The levels of the columns in `declared`: those that it lists, or else those in the rows.

    A level that only the `absent` rows have, which are without weight, is left out.
    """
    levels: Levels = [None] * raw.shape[1]
    for j, given in declared.items():
        if schema is not None and is_text(schema, j):
            names = schema.columns[j].levels if given is None else map(level_name, given)
            levels[j] = np.array(list(names), object)
            if given is None and len(absent):
                codes = np.arange(len(levels[j]))
                levels[j] = levels[j][
                    np.isin(codes, _values(raw, j)) | ~np.isin(codes, _values(absent, j))
                ]
        elif given is None:
            values = _values(raw, j)
            values = values[~np.isnan(values)]
            is_whole = (np.rint(values) == values).all() and (np.abs(values) < 2**53).all()
            levels[j] = values.astype(np.int64) if is_whole else values
        else:
            levels[j] = np.array(given)
            if levels[j].dtype.kind not in "biuf":
                raise ValueError(f"categories lists {list(given)}, for a column of numbers.")
    return levels


def _values(raw: Matrix, j: int) -> Vector:
    return np.unique(raw[:, j]) if isinstance(raw, Partitioned) else np.sort(pd.unique(raw[:, j]))


def with_levels(schema: Schema | None, levels: Levels) -> Schema | None:
    """A schema whose codes are positions in `levels`."""
    if schema is None:
        return None
    columns = (
        replace(column, levels=tuple(own)) if column.kind == "category" else column
        for column, own in zip(schema.columns, levels, strict=True)
    )
    return Schema(tuple(columns))


def encode(raw: Matrix, schema: Schema | None, levels: Levels) -> Matrix:
    """Turn the numbers that stand for levels into codes, as the schema has done for text."""
    columns = [j for j, own in enumerate(levels) if own is not None and not is_text(schema, j)]
    if not columns:
        return np.ascontiguousarray(raw)
    out = np.array(raw, order="F")
    for j in columns:
        out[:, j] = _codes(out[:, j], levels[j].astype(float))
    return np.ascontiguousarray(out)


def decode(X: Matrix, levels: Levels, names: Any, is_flat: bool) -> Table:
    """Rows in the user's terms: flat, a data frame if the columns have names, or else an array."""
    columns = [
        values if own is None else own[values.astype(np.intp)]
        for values, own in zip(X.T, levels, strict=True)
    ]
    if is_flat:
        return columns[0]
    if names is not None:
        return pd.DataFrame(dict(zip(names, columns, strict=True)))
    return np.column_stack(columns)


def _codes(values: Vector, levels: Array) -> Vector:
    if len(levels) <= 2:
        codes = np.where(values == levels[0], 0, np.where(values == levels[-1], 1, UNSEEN))
    else:
        codes = pd.Index(levels).get_indexer(values)
    return np.where(np.isnan(values), np.nan, codes)
