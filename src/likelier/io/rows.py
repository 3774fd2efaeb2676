"""The header and the rows of text in a delimited file or a workbook."""

import csv
import datetime
import gzip
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

_DELIMITERS = "\t;|,"  # a comma is likeliest to be part of a value, so it loses ties
_LAYOUT_ROWS, _LAYOUT_CHARACTERS = 200, 2**20

#: The number of a row's last line, and its cells.
Row = tuple[int, list[str]]


class Grid(NamedTuple):
    """`rows` are those after the header, which ends on `line`."""

    header: list[str]
    line: int
    rows: Iterator[Row]
    delimiter: str = ""


@contextmanager
def text_grid(path: Path, encoding: str) -> Iterator[Grid]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as stream:
            start = stream.readlines(_LAYOUT_CHARACTERS) or [""]
            start[0] = start[0].removeprefix("\ufeff")
            layouts = {mark: _header(_split(start, mark, False)) for mark in _DELIMITERS}
            delimiter = max(layouts, key=lambda mark: layouts[mark][0])
            _, header, line = layouts[delimiter]
            rows = _split(chain(start, stream), delimiter, True, line)
            yield Grid(header, line, rows, delimiter)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text. Give its --encoding (such as cp1252 or utf-16), "
            "or save it as CSV UTF-8"
        ) from None
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise ValueError(f"--encoding {encoding!r} is not the name of a text encoding") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged or is not a gzip file ({error})") from None


@contextmanager
def workbook_grid(path: Path, sheet: str | None, decimal: str) -> Iterator[Grid]:
    """Cells are their values, and not what their format shows."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            read = partial(book.get_sheet_by_name, load_merged_cells=False)
            names = [m.name for m in book.sheets_metadata if m.visible == SheetVisibleEnum.Visible]
            if sheet is None and len(names) > 1:
                names = [name for name in names if read(name).height] or names[:1]
            if sheet not in book.sheet_names and (sheet is not None or len(names) != 1):
                raise ValueError(
                    f"its sheets are {', '.join(map(repr, names))}. Name one in --sheet"
                )
            cells = read(sheet or names[0]).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise ValueError(f"it is damaged, locked or not a workbook ({error})") from None

    def rows(first: int) -> Iterator[Row]:
        for line, row in enumerate(cells[first:], first + 1):
            yield line, [_text(cell, decimal) for cell in row]

    _, header, line = _header(rows(0))
    yield Grid(header, line, rows(line))


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return repr(cell).removesuffix(".0").replace(".", decimal) if type(cell) is float else str(cell)


def _split(lines: Iterable[str], delimiter: str, strict: bool, after: int = 0) -> Iterator[Row]:
    reader = csv.reader(
        islice(lines, after, None), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = after
    try:
        for row in reader:
            line = after + reader.line_num
            yield line, row
    except csv.Error as error:
        if strict:
            raise ValueError(
                f"the row at line {line + 1} has an unclosed or stray quote ({error})"
            ) from None


def _header(start: Iterator[Row]) -> tuple[tuple[bool, int], list[str], int]:
    """How evenly the first rows are split; the header's cells; and its last line."""
    rows = [(row, line) for line, row in islice(start, _LAYOUT_ROWS) if "".join(row).strip()]
    if not rows:
        return (False, 0), [], 0
    width, count = Counter(len(row) for row, _ in rows).most_common(1)[0]
    # Titles above the header fill one cell, or fewer than half of them.
    fullest = max(sum(map(bool, row)) for row, _ in rows)
    least = 1 if 1 in (width, fullest) else max(2, fullest / 2)
    # pandas leaves the first name blank.
    headers = (r for r in rows if sum(map(bool, r[0])) + (len(r[0]) == 2 and not r[0][0]) >= least)
    header, line = next(headers, rows[0])
    return (width > 1 and len(header) > 1, count), [name.strip() for name in header], line
