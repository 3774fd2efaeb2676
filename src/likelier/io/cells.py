"""What the text in a column means: numbers, truth values, dates or categories.

A column is never turned into categories because a few of its cells are not numbers, and a number
that can be read in two ways is not guessed at. Both are refused, with the cell and the remedy.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from likelier.io import dates
from likelier.io.table_file import Reading, has_semicolons

_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?")
# Among words these may be real levels, so they are blank only among numbers, truths and dates.
_BLANKS_AMONG_VALUES = (
    *_BLANKS,
    "na",
    "n.a.",
    "missing",
    "#DIV/0!",
    "None",
    "none",
    "NaT",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
)

_GROUPING = "[ '\u2019\u00a0\u202f]"
_NUMBER = {
    decimal: rf"^[+-]?((\d+|[1-9]\d{{0,2}}((\{mark}|{_GROUPING})\d{{3}})+)(\{decimal}\d*)?"
    rf"|\{decimal}\d+|(?i:inf(inity)?))([eE][+-]?\d+)?$"
    for decimal, mark in (".,", ",.")
}
_WITH_SYMBOLS = r"^[\p{Sc}(+\x{2212} -]*\d[\d,. ]*[\p{Sc}%) ]*$"
_FEW_LEVELS = 8
_TRUTH = r"^(true|false|[01](\.0)?)$"
_WHOLE = r"^(-?\d+)(\.0+)?$"
_ROWS_TO_JUDGE = 20_000


class Interpreter:
    """Reads batches of one file. What the first ones show of its conventions binds the rest."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._decimal, self._order = reading, reading.decimal, reading.dates
        self._rows_before = 0

    def read(self, table: pa.Table, kinds: Mapping[str, str]) -> pd.DataFrame:
        """The text columns of a table as typed ones. `kinds` fixes some; the rest are inferred."""
        blanks = self._reading.blanks
        texts = dict(zip(table.column_names, table.columns, strict=True))
        readable = {
            name: _blank(cells, _BLANKS_AMONG_VALUES + blanks)
            for name, cells in texts.items()
            if kinds.get(name) != "category"
        }
        # Most columns are plain numbers, which Arrow reads far faster than a pattern is matched.
        plain = {
            name: _cast(cells, pa.float64())
            for name, cells in readable.items()
            if kinds.get(name, "number") == "number"
        }
        others = [cells for name, cells in readable.items() if plain.get(name) is None]
        if self._decimal is None:
            is_open = has_semicolons(table) or any(_has(",", cells) for cells in others)
            self._decimal = self._decimal_mark({n: readable[n] for n in plain}, is_open)
        self._order = self._order or next(filter(None, map(dates.order_shown, others)), None)

        columns = {}
        for name, cells in texts.items():
            is_misread = self._decimal == "," and _has(r"\.", readable.get(name))
            values = None if is_misread else plain.get(name)
            if values is None and name in readable:
                values = self._values(name, readable[name], kinds.get(name))
            columns[name] = _levels(_blank(cells, _BLANKS + blanks)) if values is None else values
        self._rows_before += table.num_rows
        return pa.table(columns).to_pandas()

    def _decimal_mark(self, columns: Mapping[str, Any], is_open: bool) -> str | None:
        """The mark that some column needs. It refuses where only 1,234 and the like could tell."""
        if not is_open:
            return "." if any(_has(r"^-?\d*\.\d+$", cells) for cells in columns.values()) else None
        for count in (_ROWS_TO_JUDGE, None):
            fits = {
                name: [mark for mark in _NUMBER if _share(_NUMBER[mark], cells[:count]) == 1]
                for name, cells in columns.items()
            }
            if needed := [marks[0] for marks in fits.values() if len(marks) == 1]:
                return max(".,", key=needed.count)
        for name, cells in columns.items():
            if fits[name] and _has("[.,]", cells):
                cell = self._first(name, cells, pc.match_substring_regex(cells, "[.,]"))[0]
                raise ValueError(
                    f"{cell}, where the mark may be for decimals or thousands. "
                    "Give --decimal , or --decimal . to say which is for decimals."
                )
        return None

    def _values(self, name: str, cells: Any, kind: str | None) -> Any:
        """The column as numbers, truth values or times; None if it is categories."""
        decimal = self._decimal or "."
        is_number = pc.match_substring_regex(cells, _NUMBER[decimal])
        if kind in (None, "number") and pc.all(is_number).as_py():
            marks = rf"{_GROUPING}|\{'.' if decimal == ',' else ','}"
            digits = pc.replace_substring_regex(cells, marks, "")
            return pc.replace_substring(digits, ",", ".").cast(pa.float64())

        lowered = pc.utf8_lower(cells)
        if kind in (None, "boolean") and (
            _share(_TRUTH, lowered) == 1 or not pc.count(cells).as_py()
        ):
            return pc.match_substring_regex(lowered, "^(true|1)")
        for time in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            if kind in (None, "time") and (times := _cast(cells, time)) is not None:
                return times
        if kind == "time" or (kind is None and _share(dates.DATE, cells) > 0.5):
            try:
                return dates.parse(cells, self._order, bool(self._reading.dates))
            except dates.UnclearDateError as error:
                is_bad, problem = pc.equal(cells, error.cell), str(error)
        elif kind == "boolean":
            is_bad = pc.invert(pc.match_substring_regex(lowered, _TRUTH))
            problem = "which is not true or false"
        elif kind == "number" or _is_mostly_numbers(cells, decimal):
            is_bad, problem = pc.invert(is_number), "which is not a plain number"
        else:
            return None

        cell, row = self._first(name, cells, is_bad)
        remedies = ["Correct it", "give it as --blank if it means that"]
        if pc.sum(is_bad).as_py() == 1 and not row + self._rows_before:
            remedies.insert(1, "give --skip-first 1 if its row holds units")
        elif pc.sum(is_bad).as_py() == 1 and row == len(cells) - 1:
            remedies.insert(1, "give --skip-last 1 if its row is not data")
        remedies += [] if kind else ["name the column in --categorical or --ignore"]
        advice = "" if "--" in problem else f" {', '.join(remedies[:-1])}, or {remedies[-1]}."
        raise ValueError(f"{cell}, {problem}.{advice}")

    def _first(self, name: str, cells: Any, where: Any) -> tuple[str, int]:
        row = pc.index(where, True).as_py()
        number = self._reading.skip_first + self._rows_before + row + 1
        return f"Column {name!r} has {cells[row].as_py()[:60]!r} in data row {number}", row


def _levels(cells: Any) -> Any:
    """pandas writes whole numbers as 1.0 as soon as one is blank; the level is the same."""
    cells = pc.replace_substring(cells, "\u00a0", " ")  # a space that does not break
    return pc.replace_substring_regex(cells, _WHOLE, r"\1") if _share(_WHOLE, cells) == 1 else cells


def _blank(cells: Any, spellings: tuple[str, ...]) -> Any:
    return pc.if_else(pc.is_in(cells, pa.array(spellings)), None, cells)


def _cast(cells: Any, kind: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return cells.cast(kind)
    return None


def _has(pattern: str, cells: Any) -> bool:
    return cells is not None and bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _share(pattern: str, cells: Any) -> float:
    return pc.mean(pc.match_substring_regex(cells, pattern).cast(pa.int8())).as_py() or 0.0


def _is_mostly_numbers(cells: Any, decimal: str) -> bool:
    """By cells, or by distinct values: one word for "unknown" may fill most of the rows."""
    pattern = f"{_NUMBER[decimal]}|{_WITH_SYMBOLS}"
    distinct = pc.unique(cells.drop_null())
    # What follows the number in each value, which for measurements is one unit.
    units = pc.unique(pc.replace_substring_regex(distinct, r"^[+-]?\d[\d,.]* ?", ""))
    has_unit = len(units) == 1 and len(distinct) > _FEW_LEVELS
    return has_unit or _share(pattern, cells) > 0.5 or _share(pattern, distinct) > 0.8
