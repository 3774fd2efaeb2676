"""`likelier predict`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from likelier.assess.conformal import Conformal
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note
from likelier.core.checks import check_number
from likelier.core.schema import UNSEEN, Schema
from likelier.core.threads import blocks
from likelier.core.uncertainty import has_intervals, predict_interval
from likelier.io.model_file import load
from likelier.io.table_file import empty_rows, write_csv, write_table

_ROWS_PER_BLOCK = 2**16


def run(
    model_path: Path, data: DataFile, out: Path | None, *, level: float, keep: Sequence[str]
) -> None:
    check_number("--level", level, above=0, below=1)
    if out is not None:
        check_output(out, model_path, data.path)
    table = predictions(model_path, data, level, keep)
    if out is None:
        write_csv(table, sys.stdout.buffer)
    else:
        write_table(table, out)


def predictions(model_path: Path, data: DataFile, level: float, keep: Sequence[str]) -> pa.Table:
    """The output's columns, then the kept ones, with a row for each row of the data."""
    model = load(model_path)
    reader = _first_step(model)
    if not (hasattr(model, "predict") and hasattr(reader, "feature_names_in_")):
        raise ValueError(
            f"{model_path} does not hold a predictor that was fitted on named columns."
        )
    kept = list(dict.fromkeys(map(data.find, keep)))
    schema = reader.schema_ or Schema.of_numbers(reader.feature_names_in_)
    X = data.frame(list(reader.feature_names_in_), {c.name: c.kind for c in schema.columns})
    _note_unseen(schema, X)
    if skipped := empty_rows(data.table):
        note(f"Skipped {counted(skipped, 'empty row')} of {data.path}. Match the others by --keep.")

    parts = [_predict(model, X.iloc[part], level) for part in blocks(len(X), _ROWS_PER_BLOCK)]
    table = pa.concat_tables(parts)
    for name in kept:
        if name in table.column_names:
            raise ValueError(f"--keep {name!r} has the name of an output column. Rename it.")
        table = table.append_column(name, data.table[name])
    return table


def _first_step(model: Any) -> Any:
    if isinstance(model, Conformal) and hasattr(model, "regressor_"):
        return _first_step(model.regressor_)
    return _first_step(model[0]) if isinstance(model, Pipeline) else model


def _predict(model: Any, X: Any, level: float) -> pa.Table:
    columns = {"prediction": model.predict(X)}
    if hasattr(model, "predict_proba"):
        names = (f"p_{label}" for label in model.classes_)
        columns.update(zip(names, model.predict_proba(X).T, strict=True))
    elif has_intervals(model):
        columns["lower"], columns["upper"] = predict_interval(model, X, level).T
    return pa.table(columns)


def _note_unseen(schema: Schema, X: Any) -> None:
    for column, codes in zip(schema.columns, schema.read(X).T, strict=True):
        rows = np.flatnonzero(codes == UNSEEN)
        if column.kind == "category" and len(rows):
            note(
                f"Column {column.name!r} has a level that the model does not know in "
                f"{counted(len(rows), 'row')}, such as {str(X[column.name].iloc[rows[0]])[:40]!r}. "
                "It counts as none of the known ones."
            )
