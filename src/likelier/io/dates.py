"""Dates as people write them."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_TIME = r"([ T,].*)?$"
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?P<time>[ T].*|)$"
_NAMED = rf"^([A-Za-z]+,? )?(\d\d?[-/. ]+{_MONTH}|{_MONTH}[-/ ]\d\d?(st|nd|rd|th)?),?[-/ ]"
_SHORT_YEAR = rf"^\d\d?[-/.]\d\d?[-/.]\d\d{_TIME}|{_NAMED}\d\d{_TIME}"
#: What looks like a date, valid or not.
DATE = rf"{_YEAR_FIRST}{_TIME}|{_YEAR_LAST}|{_NAMED}(\d{{4}}|\d\d){_TIME}"


class UnclearDateError(ValueError):
    """The `cell` is not one date. The message says why."""

    def __init__(self, cell: str, message: str) -> None:
        super().__init__(message)
        self.cell = cell


def order_shown(cells: Any) -> str | None:
    """ "dmy" or "mdy", if some date has a day after the 12th."""
    parts = pc.extract_regex(pc.unique(cells), _YEAR_LAST).drop_null()
    for field, order in (("first", "dmy"), ("second", "mdy")):
        if (pc.max(parts.field(field).cast(pa.int8())).as_py() or 0) > 12:
            return order
    return None


def parse(cells: Any, order: str | None, is_stated: bool) -> Any:
    """Times to the microsecond. `order` settles day against month.

    Only if the user has stated it is a year of two digits taken, as one from 1969 to 2068.
    """
    texts = pc.unique(cells).drop_null()
    _refuse(texts, pc.invert(pc.match_substring_regex(texts, DATE)), "which is not a date")
    if not is_stated:
        remedy = "Give --dates dmy or --dates mdy, which takes 69 to 99 as 1969 to 1999"
        _refuse(
            texts, pc.match_substring_regex(texts, _SHORT_YEAR), f"whose century is open. {remedy}"
        )
    if order is None:
        remedy = "Give --dates dmy or --dates mdy"
        is_open = pc.match_substring_regex(texts, _YEAR_LAST)
        _refuse(texts, is_open, f"where the day or the month may come first. {remedy}")
    whole = texts
    for year, century in ((r"69|[7-9]\d", "19"), (r"\d\d", "20")):
        is_short = pc.match_substring_regex(whole, _SHORT_YEAR)
        start = rf"^(.*?[-/., ].*?[-/., ]+)({year})($|[ T,])"
        whole = pc.if_else(
            is_short,
            pc.replace_substring_regex(whole, start, rf"\1{century}\2\3", max_replacements=1),
            whole,
        )
    whole = pc.replace_substring_regex(
        whole, _YEAR_LAST, r"\3-\2-\1\4" if order == "dmy" else r"\3-\1-\2\4"
    )
    times = pd.to_datetime(
        whole.to_pandas(), format="mixed", errors="coerce", utc=True, yearfirst=True
    )
    # The parser would turn an impossible month into the day.
    is_invalid = pc.match_substring_regex(whole, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    _refuse(texts, pc.or_(is_invalid, pa.array(times.isna())), "which is not a valid date")
    found = pa.array(times.dt.tz_localize(None).dt.as_unit("us"))
    return found.take(pc.index_in(cells, texts))


def _refuse(texts: Any, is_bad: Any, reason: str) -> None:
    if (place := pc.index(is_bad, True).as_py()) >= 0:
        raise UnclearDateError(texts[place].as_py(), reason)
