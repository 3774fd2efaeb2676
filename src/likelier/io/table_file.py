"""Reading and writing CSV, gzipped CSV and Parquet, as Arrow tables."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from likelier.core.files import replacing

_PARQUET = (".parquet", ".pq")
_DELIMITERS = "\t;|,"  # a comma is likeliest to be part of a value, so it loses ties
_LAYOUT_ROWS = 200
# A spreadsheet runs a cell that starts like this. A number, or a lone sign, is no formula.
_FORMULA = re.compile(r"\s*([=@]|[+-](?!(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z).)", re.DOTALL)


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def read_table(path: Path, encoding: str = "utf-8") -> pa.Table:
    """The table in a file. Every cell of a text file is a string, without surrounding spaces."""
    table = _read_parquet(path) if is_parquet(path) else _read_text(path, encoding)
    repeated = [name for name, count in Counter(table.column_names).items() if count > 1]
    if repeated:
        raise ValueError(f"{path} has more than one column named {repeated[0]!r}. Rename one.")
    if not table.num_rows:
        raise ValueError(f"{path} has no rows of data.")
    return table


def write_table(table: pa.Table, path: Path) -> None:
    """Write a table in the format that the file's name asks for, whole or not at all."""
    with replacing(path) as stream:
        if is_parquet(path):
            from pyarrow import parquet

            parquet.write_table(table, stream)
        elif path.suffix.lower() == ".gz":
            with gzip.open(stream, "wb") as compressed:
                write_csv(table, compressed)
        else:
            write_csv(table, stream, "\t" if path.suffix.lower() == ".tsv" else ",")


def write_csv(table: pa.Table, stream: BinaryIO | gzip.GzipFile, delimiter: str = ",") -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def write(rows: Any) -> None:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
        stream.write(text.getvalue().encode())

    write([map(_inert, table.column_names)])
    for batch in table.to_batches(2**14):
        write(zip(*(map(_inert, column.to_pylist()) for column in batch.columns), strict=True))


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    with path.open("rb") as stream:
        try:
            table = parquet.ParquetFile(stream).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is damaged or is not a Parquet file: {error}") from None
    # pandas stores the row labels that filtering leaves behind. They are not data.
    return table.select(
        [k for k, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    )


def _read_text(path: Path, encoding: str) -> pa.Table:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            text = stream.read().removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding} text. Give its --encoding (such as cp1252 or utf-16), "
            "or save it as CSV UTF-8."
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not the name of a text encoding.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or is not a gzip file: {error}.") from None
    try:
        return _parse(text)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as a table: {error}.") from None


def _parse(text: str) -> pa.Table:
    delimiter, header, header_lines = _layout(text[: 2**20])
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.strip(f" \t{delimiter}"):
            ragged.append(row)
        return "skip"

    keys = [str(k) for k in range(len(header))]
    body = "".join(text.split("\n", header_lines)[header_lines:]) + "\n"
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    if ragged:
        row = ragged[0]
        raise ValueError(
            f"the header has {row.expected_columns} cells, and row {row.number} below it has "
            f"{row.actual_columns}: {row.text[:60]!r}"
        )

    cells = [pc.utf8_trim_whitespace(column) for column in table.columns]
    filled = [pc.not_equal(column, "") for column in cells]
    # A column with no name and no cells is a spreadsheet's margin.
    kept = [k for k, name in enumerate(header) if name or pc.any(filled[k]).as_py()]
    names = [header[k] or f"(column {k + 1})" for k in kept]
    return pa.table([cells[k] for k in kept], names).filter(reduce(pc.or_, filled))


def _layout(start: str) -> tuple[str, list[str], int]:
    """The delimiter, the header's cells, and the number of lines up to the header's end."""
    layouts = []
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
        rows = [
            (row, reader.line_num) for row in islice(reader, _LAYOUT_ROWS) if "".join(row).strip()
        ]
        if not rows:
            continue
        width, count = Counter(len(row) for row, _ in rows).most_common(1)[0]
        # Titles above the header fill one cell, or fewer than half of them.
        least = 1 if width == 1 else max(2, max(sum(map(bool, row)) for row, _ in rows) / 2)
        header, line = next((row for row in rows if sum(map(bool, row[0])) >= least), rows[0])
        is_split = width > 1 and len(header) > 1
        layouts.append(((is_split, count), (delimiter, [name.strip() for name in header], line)))
    if not layouts:
        raise ValueError("it is empty")
    return max(layouts, key=lambda layout: layout[0])[1]
