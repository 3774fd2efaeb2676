"""Reading and writing CSV, gzipped CSV and Parquet, as Arrow tables."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likelier.core.files import replacing

_PARQUET = (".parquet", ".pq")
_DELIMITERS = "\t;|,"  # a comma is likeliest to be part of a value, so it loses ties
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_LAYOUT_ROWS = 200
_ROWS_PER_CHUNK = 2**13
_EMPTY_ROWS = b"likelier.empty_rows"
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
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".json", ".feather", ".zip"):
        raise ValueError(f"Cannot write {path}: the formats are .csv, .tsv, .gz and .parquet.")
    with replacing(path) as stream:
        if is_parquet(path):
            from pyarrow import parquet

            parquet.write_table(table, stream)
        elif path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", fileobj=stream) as compressed:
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
        return _without_totals(_parse(text))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as a table: {error}.") from None


def _parse(text: str) -> pa.Table:
    delimiter, header, header_line = _layout(text[: 2**20])
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    width, n_empty, line = len(header), 0, 0

    def rows() -> Iterator[list[str]]:
        nonlocal n_empty, line
        pending, has_started = 0, False
        for row in reader:
            first, line = line + 1, reader.line_num
            if line <= header_line:
                continue
            if not (row and row[0].strip()) and not "".join(row).strip():
                pending += has_started
                continue
            if len(row) != width:
                raise ValueError(f"the header has {width} cells, and line {first} has {len(row)}")
            n_empty, pending, has_started = n_empty + pending, 0, True
            yield row

    # Arrow holds text in a tenth of the memory that Python's strings take.
    cells, chunks = chain.from_iterable(rows()), []
    try:
        while chunk := list(islice(cells, width * _ROWS_PER_CHUNK)):
            chunks.append(pc.utf8_trim_whitespace(pa.array(chunk, pa.string())))
    except csv.Error as error:
        raise ValueError(
            f"the row at line {line + 1} has an unclosed or stray quote ({error})"
        ) from None

    columns = [
        pa.chunked_array([c.take(np.arange(k, len(c), width)) for c in chunks], pa.string())
        for k in range(width)
    ]
    # A column with no name and no cells is a spreadsheet's margin.
    kept = [k for k in range(width) if header[k] or pc.any(pc.not_equal(columns[k], "")).as_py()]
    names = [header[k] or f"(column {k + 1})" for k in kept]
    return pa.table([columns[k] for k in kept], names, metadata={_EMPTY_ROWS: str(n_empty)})


def _without_totals(table: pa.Table) -> pa.Table:
    for column in table.columns[:2] if table.num_rows > 2 else ():
        last = column[-1].as_py()
        if _TOTAL.fullmatch(last) and pc.index(column, last).as_py() == len(column) - 1:
            raise ValueError(f"its last row, {last!r}, looks like totals and not data. Delete it")
    return table


def empty_rows(table: pa.Table) -> int:
    """How many rows without any cell were skipped between the rows of a text file."""
    return int((table.schema.metadata or {}).get(_EMPTY_ROWS, 0))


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
        # pandas leaves the first name blank.
        headers = (
            r for r in rows if sum(map(bool, r[0])) + (len(r[0]) == 2 and not r[0][0]) >= least
        )
        header, line = next(headers, rows[0])
        is_split = width > 1 and len(header) > 1
        layouts.append(((is_split, count), (delimiter, [name.strip() for name in header], line)))
    if not layouts:
        raise ValueError("it is empty")
    return max(layouts, key=lambda layout: layout[0])[1]
