"""The files that a command is given: its table, and the place for its output."""

import difflib
import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from likelier.core.checks import check_choice
from likelier.io.cells import interpret
from likelier.io.table_file import is_parquet, read_table

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class DataFile:
    """A table file and how to read it."""

    path: Path
    encoding: str = "utf-8"
    decimal: str | None = None

    @cached_property
    def table(self) -> Any:
        check_choice("--decimal", self.decimal or ".", (".", ","))
        return read_table(self.path, self.encoding)

    def find(self, name: str) -> str:
        """The column of that name, or else the only one that differs from it by case."""
        columns = self.table.column_names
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

    def frame(self, names: list[str], kinds: Mapping[str, str]) -> Any:
        """Some columns as a typed pandas frame. `kinds` fixes the kinds of some of them."""
        table = self.table.select([self.find(name) for name in names]).rename_columns(names)
        if not is_parquet(self.path):
            return interpret(table, kinds, self.decimal)
        for field in table.schema:
            if pa.types.is_nested(field.type):
                raise ValueError(f"Column {field.name!r} holds {field.type}, not single values.")
        frame = table.to_pandas(
            ignore_metadata=True, date_as_object=False, integer_object_nulls=True
        )
        return frame.astype({name: "category" for name in names if kinds.get(name) == "category"})


def check_output(path: Path, *inputs: Path) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not path.parent.is_dir():
        raise OSError(errno.ENOENT, "No such folder", str(path.parent))
    if path.is_file() and any(given.exists() and path.samefile(given) for given in inputs):
        raise ValueError(f"--out {path} would replace an input file. Choose another name.")
