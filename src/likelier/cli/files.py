"""The files that a command is given: its table, and the place for its output."""

import difflib
import errno
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from likelier.io.cells import Interpreter
from likelier.io.labels import settle_case
from likelier.io.parquet_files import as_pandas
from likelier.io.table_file import Reading, is_parquet, read_batches, read_table

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class DataFile:
    """A table file and how to read it: whole, or else once through in batches."""

    path: Path
    reading: Reading = field(default_factory=Reading)
    #: If it is given, `table` is a random sample of about this many cells.
    most_cells: int | None = None

    @cached_property
    def table(self) -> Any:
        return read_table(self.path, self.reading, self.most_cells)

    @cached_property
    def _opened(self) -> tuple[Any, Iterator[Any]]:
        batches = read_batches(self.path, self.reading)
        return next(batches), batches

    @cached_property
    def names(self) -> list[str]:
        return (self.table if "table" in vars(self) else self._opened[0]).column_names

    def find(self, name: str) -> str:
        """The column of that name, or else the only one that differs from it by case."""
        columns = self.names
        if name in columns:
            return name
        alike = [column for column in columns if column.casefold() == name.strip().casefold()]
        if len(alike) == 1:
            return alike[0]
        if close := alike or difflib.get_close_matches(name, columns, 1, 0.8):
            hint = f"Did you mean {close[0]!r}?"
        else:
            shown = ", ".join(repr(column[:40]) for column in columns[:_NAMES_SHOWN])
            hint = f"Its columns are {shown}{', ...' if len(columns) > _NAMES_SHOWN else '.'}"
        raise ValueError(f"{self.path} has no column {name!r}. {hint}")

    def others(self, left_out: Sequence[str]) -> list[str]:
        """The columns of the whole table but some."""
        names = self.table.column_names
        found = set(map(self.find, left_out))
        return [name for name in names if name not in found]

    def frame(self, names: list[str], kinds: Mapping[str, str]) -> Any:
        """Some columns as a typed pandas frame. `kinds` fixes the kinds of some of them."""
        frame = self._typed(self.table, names, kinds, Interpreter(self.reading))
        if self.reading.skip_last is None and not is_parquet(self.path):
            _refuse_sums(frame)
        for name in frame.columns[[dtype.kind == "O" for dtype in frame.dtypes]]:
            frame[name] = settle_case(frame[name], self.reading.case)
        return frame

    def release(self) -> None:
        """Free the whole table's text."""
        vars(self).pop("table", None)
        pa.default_memory_pool().release_unused()

    def frames(self, names: list[str], kinds: Mapping[str, str]) -> Iterator[tuple[Any, Any]]:
        """Each batch as it is in the file, and some of its columns as a typed frame."""
        interpreter = Interpreter(self.reading)
        for table in chain(self._opened[:1], self._opened[1]):
            yield table, self._typed(table, names, kinds, interpreter)

    def _typed(
        self, table: Any, names: list[str], kinds: Mapping[str, str], interpreter: Interpreter
    ) -> Any:
        exact = set(self.names)
        chosen = table.select([name if name in exact else self.find(name) for name in names])
        chosen = chosen.rename_columns(names).replace_schema_metadata(table.schema.metadata)
        if not is_parquet(self.path):
            return interpreter.read(chosen, kinds)
        for column in chosen.schema:
            if pa.types.is_nested(column.type):
                raise ValueError(f"Column {column.name!r} holds {column.type}, not single values.")
        return as_pandas(chosen).astype(
            {name: "category" for name in names if kinds.get(name) == "category"}
        )


def _refuse_sums(frame: Any) -> None:
    """A last row of totals that has no label."""
    numbers = frame.select_dtypes("number")
    sums = [
        name
        for name, column in numbers.items()
        if np.isclose(column.iloc[:-1].sum(), column.iloc[-1], 1e-4, 0)
        and column.iloc[-1] > column.iloc[:-1].max()
        and column.iloc[:-1].min() >= 0
        and (column > 0).sum() > 5
    ]
    if sums and 2 * len(sums) >= numbers.iloc[-1].count():
        raise ValueError(
            f"Column {sums[0]!r} has {frame[sums[0]].iloc[-1]:g} in its last row, the sum of the "
            "others. Give --skip-last 1 to leave that row out, or --skip-last 0 if it is data."
        )


def check_output(path: Path, *inputs: Path, option: str = "--out") -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not path.parent.is_dir():
        raise OSError(errno.ENOENT, "No such folder", str(path.parent))
    for given in inputs:
        is_same = path.is_file() and given.exists() and path.samefile(given)
        if is_same or (
            path.exists() and given.is_dir() and given.resolve() in path.resolve().parents
        ):
            raise ValueError(f"{option} {path} would replace an input file. Choose another name.")
