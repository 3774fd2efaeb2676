"""Writing CSV, gzipped CSV and Parquet, a batch at a time."""

import csv
import gzip
import io
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from likelier.core.files import replacing
from likelier.io.table_file import is_parquet

# A spreadsheet runs a cell that starts like this. A number, or a lone sign, is no formula.
_FORMULA = re.compile(r"\s*([=@]|[+-](?!(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z).)", re.DOTALL)


def write_table(batches: Iterable[pa.Table], path: Path) -> None:
    """Write in the format that the file's name asks for, whole or not at all."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".feather", ".zip"):
        raise ValueError(f"Cannot write {path}: the formats are .csv, .tsv, .gz and .parquet.")
    batches = iter(batches)
    first = next(batches)  # so that a mistake in the input is not blamed on this file
    with replacing(path) as stream:
        if is_parquet(path):
            from pyarrow import parquet

            with parquet.ParquetWriter(stream, first.schema) as writer:
                for table in chain([first], batches):
                    writer.write_table(table)
        elif path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", fileobj=stream) as compressed:
                write_csv(chain([first], batches), compressed)
        else:
            delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
            write_csv(chain([first], batches), stream, delimiter)


def write_csv(
    batches: Iterable[pa.Table], stream: BinaryIO | gzip.GzipFile, delimiter: str = ","
) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for k, table in enumerate(batches):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
        writer.writerows([] if k else [map(_inert, table.column_names)])
        writer.writerows(zip(*map(_cells, table.columns), strict=True))
        stream.write(text.getvalue().encode())


def _cells(column: Any) -> Iterable[Any]:
    return (
        column.to_pylist() if pa.types.is_floating(column.type) else map(_inert, column.to_pylist())
    )


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
