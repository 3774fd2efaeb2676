"""Bins of numbers or dates. Their names hold their ends, so they survive in any file."""

import datetime
import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import ROUND_FLOOR, Decimal
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from likelier.core.types import Vector

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_SECONDS = (86_400, 3600, 60, 1)
#: Around the first bin's end and the last one's, for numbers and for dates.
_WORDS = {False: ("under ", " and over"), True: ("before ", " and after")}
_TO = " to "


class Bins(NamedTuple):
    """A value at a cut belongs to the bin above. Dates are seconds since 1970."""

    cuts: Vector
    is_time: bool

    @classmethod
    def of_quantiles(cls, values: Vector, weights: Vector, count: int, is_time: bool) -> "Bins":
        """From two or more distinct `values` in order. After a heavy tie, the rest share evenly."""
        running, cuts, first = np.cumsum(weights), [], 0
        for left in range(count, 1, -1):
            if first == len(values) - 1:
                break
            done = running[first - 1] if first else 0.0
            goal = done + (running[-1] - done) / left
            first += int(np.abs(running[first:-1] - goal).argmin()) + 1
            cuts.append(_roundest(float(values[first - 1]), float(values[first]), is_time))
        return cls(np.array(cuts), is_time)

    @classmethod
    def from_names(cls, names: Sequence[Any]) -> "Bins | None":
        """The bins that have exactly these names, if there are any."""
        for is_time, (before, _) in _WORDS.items():
            if len(names) > 1 and isinstance(names[0], str) and names[0].startswith(before):
                ends = [str(name).removeprefix(before).split(_TO)[-1] for name in names[:-1]]
                cuts = np.array([_number(end, is_time) for end in ends])
                is_ordered = np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()
                if is_ordered and cls(cuts, is_time).names() == list(names):
                    return cls(cuts, is_time)
        return None

    def names(self) -> list[str]:
        before, after = _WORDS[self.is_time]
        ends = [_text(cut, self.is_time) for cut in self.cuts.tolist()]
        return [before + ends[0], *map(_TO.join, pairwise(ends)), ends[-1] + after]

    def place(self, value: Any) -> int | None:
        """The bin of a number or a date, or of its text."""
        number = _number(value, self.is_time)
        return int(np.searchsorted(self.cuts, number, "right")) if math.isfinite(number) else None


def _roundest(below: float, at_most: float, is_time: bool) -> float:
    for unit in _SECONDS if is_time else ():
        if below < at_most // unit * unit:
            return at_most // unit * unit
    if is_time:  # as its name will be read back, to the microsecond
        return _number(_text(at_most, True), True)
    if below < 0 <= at_most:
        return 0.0
    exact = Decimal(repr(at_most))
    places = range(exact.adjusted() + 1, exact.adjusted() - 18, -1)
    rounded = (float(exact.quantize(Decimal(1).scaleb(k), ROUND_FLOOR)) for k in places)
    return next(cut for cut in rounded if below < cut)


def _text(cut: float, is_time: bool) -> str:
    if not is_time:
        return repr(cut).removesuffix(".0")
    moment = (_EPOCH + datetime.timedelta(seconds=cut)).replace(tzinfo=None)
    return str(moment).removesuffix(" 00:00:00")


def _number(value: Any, is_time: bool) -> float:
    """NaN for what is not of the kind. A date without a zone is taken as UTC."""
    with suppress(ValueError, OverflowError):
        if is_time and isinstance(value, str | datetime.date | np.datetime64):
            moment = datetime.datetime.fromisoformat(str(value))
            return (moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - _EPOCH).total_seconds()
        if not is_time and isinstance(value, datetime.timedelta):
            return value.total_seconds()
        if not is_time and isinstance(value, str | Real | Decimal) and not isinstance(value, bool):
            return float(value)
    return math.nan
