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

_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "?")
# Among words these may be real levels, so they are blank only among numbers, truths and dates.
_BLANKS_AMONG_VALUES = (*_BLANKS, "na", "None", "none", "NaT", "-", "--", "\u2013", "\u2014", ".")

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
_DATE = r"^\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}([ T].*)?$"


def interpret(
    table: pa.Table, kinds: Mapping[str, str], decimal: str | None = None
) -> pd.DataFrame:
    """The text columns of a table as typed ones. `kinds` fixes some, and the rest are inferred.

    `decimal` is the decimal mark. By default it is the one that the table's numbers show.
    """
    readable = {
        name: _blank(column, _BLANKS_AMONG_VALUES)
        for name, column in zip(table.column_names, table.columns, strict=True)
        if kinds.get(name) != "category"
    }
    # Most columns are plain numbers, which Arrow reads far faster than a pattern can be matched.
    plain = {
        name: _cast(cells, pa.float64())
        for name, cells in readable.items()
        if kinds.get(name, "number") == "number"
    }
    if decimal is None and any(_has(",", readable[name]) for name in plain if plain[name] is None):
        decimal = _decimal_mark(readable)

    columns = {}
    for name in table.column_names:
        values = plain.get(name) if decimal != "," or not _has(r"\.", readable.get(name)) else None
        if values is None and name in readable:
            values = _values(name, readable[name], kinds.get(name), decimal or ".")
        columns[name] = _levels(table[name]) if values is None else values
    return pa.table(columns).to_pandas()


def _levels(cells: Any) -> Any:
    """pandas writes whole numbers as 1.0 as soon as one is blank; the level is the same."""
    cells = _blank(cells, _BLANKS)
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


def _decimal_mark(columns: Mapping[str, Any]) -> str:
    """The mark that some column needs. Refuses a table where only 1,234 and the like could tell."""
    fits = {
        name: [mark for mark in _NUMBER if _share(_NUMBER[mark], cells) == 1]
        for name, cells in columns.items()
    }
    needed = [marks[0] for marks in fits.values() if len(marks) == 1]
    if needed:
        return max(".,", key=needed.count)
    for name, cells in columns.items():
        if fits[name] and _has(",", cells):
            cell = _first(name, cells, pc.match_substring(cells, ","))
            raise ValueError(
                f"{cell}, where the comma may mark decimals or thousands. "
                "Give --decimal , or --decimal . to say which."
            )
    return "."


def _values(name: str, cells: Any, kind: str | None, decimal: str) -> Any:
    """The column as numbers, truth values or times; None if it is categories."""
    is_number = pc.match_substring_regex(cells, _NUMBER[decimal])
    if kind in (None, "number") and pc.all(is_number).as_py():
        digits = pc.replace_substring_regex(
            cells, rf"{_GROUPING}|\{'.' if decimal == ',' else ','}", ""
        )
        return pc.replace_substring(digits, ",", ".").cast(pa.float64())

    lowered = pc.utf8_lower(cells)
    if kind in (None, "boolean") and _share(_TRUTH, lowered) == 1:
        return pc.match_substring_regex(lowered, "^(true|1)")
    for time in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if kind in (None, "time") and (times := _cast(cells, time)) is not None:
            return times

    remedy = "Correct it" if kind else "Correct it, or name the column in --categorical or --ignore"
    if kind == "time" or (kind is None and _share(_DATE, cells) > 0.5):
        is_iso = pc.match_substring_regex(cells, r"^\d{4}-\d\d-\d\d")
        cell = _first(name, cells, is_iso if pc.all(is_iso).as_py() else pc.invert(is_iso))
        raise ValueError(
            f"{cell}, and dates must all be valid and written like 2027-01-31. {remedy}."
        )
    if kind == "boolean":
        cell = _first(name, cells, pc.invert(pc.match_substring_regex(lowered, _TRUTH)))
        raise ValueError(f"{cell}, which is not true or false. {remedy}.")
    if kind == "number" or _is_mostly_numbers(cells, decimal):
        cell = _first(name, cells, pc.invert(is_number))
        raise ValueError(f"{cell}, which is not a plain number. {remedy}.")
    return None


def _is_mostly_numbers(cells: Any, decimal: str) -> bool:
    """By cells, or by distinct values: one word for "unknown" may fill most of the rows."""
    pattern = f"{_NUMBER[decimal]}|{_WITH_SYMBOLS}"
    distinct = pc.unique(cells.drop_null())
    # What follows the number in each value, which for measurements is one unit.
    units = pc.unique(pc.replace_substring_regex(distinct, r"^[+-]?\d[\d,.]* ?", ""))
    has_unit = len(units) == 1 and len(distinct) > _FEW_LEVELS
    return has_unit or _share(pattern, cells) > 0.5 or _share(pattern, distinct) > 0.8


def _first(name: str, cells: Any, where: Any) -> str:
    row = pc.index(where, True).as_py()
    return f"Column {name!r} has {cells[row].as_py()[:60]!r} in data row {row + 1}"
