"""`likelier predict`."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.pipeline import Pipeline

from likelier.assess.conformal import Conformal
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note
from likelier.core.checks import check_number
from likelier.core.progress import progress
from likelier.core.schema import UNSEEN, Column, as_frame, read_column
from likelier.core.uncertainty import has_intervals, predict_interval
from likelier.graphical.learning.base import Learner
from likelier.io.labels import respellings
from likelier.io.model_file import load
from likelier.io.table_file import empty_rows
from likelier.io.table_writer import write_csv, write_table


def run(
    model_path: Path, data: DataFile, out: Path | None, *, level: float, keep: Sequence[str]
) -> None:
    check_number("--level", level, above=0, below=1)
    if out is not None:
        check_output(out, model_path, data.path)
    shows_bar = sys.stderr.isatty() and not (out is None and sys.stdout.isatty())
    with progress("Predicting", None, shows_bar):
        batches = predictions(model_path, data, level, keep)
        if out is None:
            write_csv(batches, sys.stdout.buffer)
        else:
            write_table(batches, out)


def predictions(
    model_path: Path, data: DataFile, level: float, keep: Sequence[str]
) -> Iterator[pa.Table]:
    """In batches, the output's columns and then the kept ones, with a row for each of the data."""
    model = load(model_path)
    reader = _first_step(model)
    if not (hasattr(model, "predict") and hasattr(reader, "feature_names_in_")):
        raise ValueError(
            f"{model_path} does not hold a predictor that was fitted on named columns."
        )
    kept, columns = list(dict.fromkeys(map(data.find, keep))), _columns(reader)
    strangers = {column.name: Counter[str]() for column in columns if column.kind == "category"}
    for batch, X in data.frames(list(reader.feature_names_in_), {c.name: c.kind for c in columns}):
        for column in columns:
            if column.kind == "category":
                X[column.name] = _known(X[column.name], column, data, strangers[column.name])
        table = _predict(model, X, level)
        for name in kept:
            if name in table.column_names:
                raise ValueError(f"--keep {name!r} has the name of an output column. Rename it.")
            table = table.append_column(name, batch[name])
        yield table

    if skipped := empty_rows(batch):
        note(f"Skipped {counted(skipped, 'empty row')} of {data.path}. Match the others by --keep.")
    for name, counts in strangers.items():
        if counts:
            shown = ", ".join(repr(level[:40]) for level, _ in counts.most_common(3))
            note(
                f"Column {name!r} has a level that the model does not know in "
                f"{counted(counts.total(), 'row')}, such as {shown}. "
                "It counts as none of the known ones."
            )


def _first_step(model: Any) -> Any:
    if isinstance(model, Conformal) and hasattr(model, "regressor_"):
        return _first_step(model.regressor_)
    return _first_step(model[0]) if isinstance(model, Pipeline) else model


def _columns(reader: Any) -> Sequence[Column]:
    if isinstance(reader, Learner):
        return reader._columns()
    return reader.schema_.columns if reader.schema_ else list(map(Column, reader.feature_names_in_))


def _known(values: Any, column: Column, data: DataFile, strangers: Counter[str]) -> Any:
    """The values in the model's spelling. Those that it does not know are counted."""
    is_new = read_column(as_frame(values.to_frame())[:, 0], column) == UNSEEN
    if is_new.any():
        counts = values[is_new].astype(str).value_counts()
        levels = [] if data.reading.case == "keep" else [x for x in column.levels if x is not None]
        merged = respellings(counts.index, levels)
        if merged and data.reading.case is None:
            new, known = next(iter(merged.items()))
            raise ValueError(
                f"Column {column.name!r} has {new[:60]!r}, and the model knows {known[:60]!r}. "
                "Give --case merge if they are one label, or --case keep if they are two."
            )
        for level, count in counts.drop(list(merged)).items():
            strangers[level if level in strangers or len(strangers) < 100 else "…"] += count
        values = values.astype(object).replace(merged) if merged else values
    return values


def _predict(model: Any, X: Any, level: float) -> pa.Table:
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        columns = {"prediction": np.asarray(model.classes_)[probabilities.argmax(axis=1)]}
        names = (f"p_{label}" for label in model.classes_)
        return pa.table(columns | dict(zip(names, probabilities.T, strict=True)))
    columns = {"prediction": model.predict(X)}
    if has_intervals(model):
        columns["lower"], columns["upper"] = predict_interval(model, X, level).T
    return pa.table(columns)
