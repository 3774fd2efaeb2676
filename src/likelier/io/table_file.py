"""Reading CSV, workbooks and Parquet as Arrow tables, a batch at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from likelier.core.checks import check_choice, check_memory
from likelier.io.parquet_files import SUFFIXES, ParquetFiles
from likelier.io.rows import Grid, text_grid, workbook_grid

MAX_COLUMNS = 20_000
#: The bytes that a command may need for each cell of a table that it holds whole.
_BYTES_PER_CELL = 80
_CELLS_PER_BATCH, _LEAST_ROWS = 2**19, 64
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_EMPTY_ROWS, _DELIMITER = b"empty rows", b"delimiter"


@dataclass(frozen=True)
class Reading:
    """What the user has said of a file. None leaves it to the file to show."""

    encoding: str = "utf-8"
    sheet: str | None = None
    skip_first: int = 0
    skip_last: int | None = None
    decimal: str | None = None
    dates: str | None = None
    blanks: tuple[str, ...] = ()
    case: str | None = None

    def __post_init__(self) -> None:
        check_choice("--decimal", self.decimal or ".", (".", ","))
        check_choice("--dates", self.dates or "dmy", ("dmy", "mdy"))
        check_choice("--case", self.case or "keep", ("merge", "keep"))


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or path.is_dir()


def read_table(path: Path, reading: Reading, most_cells: int | None = None) -> pa.Table:
    """A whole table, unless its size or its first batch shows that it would not fit in memory.

    With `most_cells`, each row is kept with the chance that leaves about so many.
    """
    batches: list[pa.Table] = []
    n_cells, share, random = 0, 1.0, np.random.default_rng(0)
    for table in read_batches(path, reading):
        if not batches:
            expected = _expected_cells(path, table)
            share = min((most_cells or expected) / expected, 1.0)
        table = table if share == 1 else table.filter(random.random(table.num_rows) < share)
        n_cells += table.num_rows * table.num_columns
        expected = n_cells if batches else share * expected
        check_memory(
            _BYTES_PER_CELL * expected,
            f"{path}, with about {expected:,.0f} cells,",
            "Use a sample of its rows, or stream it as a folder of Parquet files with --model.",
        )
        batches.append(table)
    return pa.concat_tables(batches).replace_schema_metadata(batches[-1].schema.metadata)


def read_batches(path: Path, reading: Reading) -> Iterator[pa.Table]:
    """One or more tables. But for Parquet, every cell is a string without surrounding spaces."""
    try:
        batches = _parquet_batches(path) if is_parquet(path) else _text_batches(path, reading)
        held, to_skip, n_last = None, reading.skip_first, reading.skip_last or 0
        for table in batches:
            if to_skip:  # not by a slice, whose strings some versions of Arrow's if_else garble
                kept = np.arange(to_skip, table.num_rows)
                table, to_skip = table.take(kept), max(to_skip - table.num_rows, 0)
            if held is not None and table.num_rows > n_last + 2 and held.num_rows:
                yield held
            elif held is not None:
                table = pa.concat_tables([held, table]).replace_schema_metadata(
                    table.schema.metadata
                )
            held = table
        if held is None or held.num_rows <= n_last:
            raise ValueError("it has no rows of data")
        if reading.skip_last is None and not is_parquet(path):
            _refuse_totals(held)
        yield held.slice(0, held.num_rows - n_last)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as a table: {error}.") from None


def empty_rows(table: pa.Table) -> int:
    """How many rows without any cell have been skipped between others, up to this batch's end."""
    return int((table.schema.metadata or {}).get(_EMPTY_ROWS, 0))


def has_semicolons(table: pa.Table) -> bool:
    return (table.schema.metadata or {}).get(_DELIMITER) == b";"


def _expected_cells(path: Path, first: pa.Table) -> float:
    """From the bytes of a cell. A compressed file is underestimated, and caught as it is read."""
    if is_parquet(path):
        return sum(ParquetFiles(path).counts) * first.num_columns
    n_cells = first.num_rows * first.num_columns
    return max(path.stat().st_size / max(first.nbytes / n_cells - 3, 2), n_cells)


def _parquet_batches(path: Path) -> Iterator[pa.Table]:
    files = ParquetFiles(path)
    _check_names(files.names)
    return files.batches(_rows_per_batch(len(files.names)))


def _text_batches(path: Path, reading: Reading) -> Iterator[pa.Table]:
    if path.suffix.lower() in _WORKBOOKS:
        source = workbook_grid(path, reading.sheet, reading.decimal or ".")
    elif reading.sheet is not None:
        raise ValueError("it is not a workbook, so it has no --sheet")
    else:
        source = text_grid(path, reading.encoding)
    with source as grid:
        if not grid.header:
            raise ValueError("it is empty")
        yield from _in_batches(grid)


def _in_batches(grid: Grid) -> Iterator[pa.Table]:
    width, n_empty = len(grid.header), 0
    names = [
        name.replace("\u00a0", " ") or f"(column {k + 1})" for k, name in enumerate(grid.header)
    ]
    _check_names(names)

    def rows() -> Iterator[list[str]]:
        nonlocal n_empty
        pending, has_started, before = 0, False, grid.line
        for line, row in grid.rows:
            first, before = before + 1, line
            if not (row and row[0].strip()) and not "".join(row).strip():
                pending += has_started
                continue
            if len(row) != width:
                raise ValueError(f"the header has {width} cells, and line {first} has {len(row)}")
            n_empty, pending, has_started = n_empty + pending, 0, True
            yield row

    # Arrow holds text in a tenth of the memory that Python's strings take.
    cells, kept = chain.from_iterable(rows()), None
    while chunk := list(islice(cells, width * _rows_per_batch(width))):
        flat = pc.utf8_trim_whitespace(pa.array(chunk, pa.string()))
        columns = [flat.take(np.arange(k, len(flat), width)) for k in range(width)]
        # A column with no name and no cells is a spreadsheet's margin.
        kept = kept or [
            k
            for k in range(width)
            if grid.header[k] or pc.any(pc.not_equal(columns[k], "")).as_py()
        ]
        metadata = {_EMPTY_ROWS: str(n_empty), _DELIMITER: grid.delimiter}
        yield pa.table([columns[k] for k in kept], [names[k] for k in kept], metadata=metadata)


def _rows_per_batch(width: int) -> int:
    return max(_CELLS_PER_BATCH // max(width, 8), _LEAST_ROWS)


def _check_names(names: list[str]) -> None:
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"it has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"it has more than one column named {name!r}. Rename one")


def _refuse_totals(table: pa.Table) -> None:
    for name, column in zip(table.column_names[:2], table.columns, strict=False):
        last = column[-1].as_py()
        if (
            len(column) > 2
            and _TOTAL.fullmatch(last)
            and pc.index(column, last).as_py() == len(column) - 1
        ):
            raise ValueError(
                f"its last row, where {name!r} is {last!r}, looks like totals. "
                "Give --skip-last 1 to leave it out, or --skip-last 0 if it is data"
            )
