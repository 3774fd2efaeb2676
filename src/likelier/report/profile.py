"""Each column of a table in a line and a small histogram."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_BARS = 16


class Profile(NamedTuple):
    """`bars` are heights in percent of the tallest: of bins, or of the most frequent levels."""

    name: str
    kind: str
    n_blank: int
    summary: str
    bars: list[int]


def profiles(frame: pd.DataFrame) -> list[Profile]:
    return [_profile(str(name), column) for name, column in frame.items()]


def number(value: float) -> str:
    """To three digits, or whole with thousands marked."""
    if not np.isfinite(value):
        return "none"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, pd.Timestamp):
        return str(value.floor("s").tz_localize(None)).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _profile(name: str, column: pd.Series) -> Profile:
    known = column.dropna().infer_objects()
    if known.dtype.kind in "iufM" and len(known):
        is_time = known.dtype.kind == "M"
        low, middle, high = known.min(), known.quantile(0.5, "lower"), known.max()
        shown = cell if is_time else _figure
        summary = f"{shown(low)} to {shown(high)}, median {shown(middle)}"
        kind, values = "date" if is_time else "number", (known - low).to_numpy().astype(float)
        is_few = values.max() < 2 * _BARS and (values == values.round()).all()
        counts = np.bincount(values.astype(int)) if is_few else np.histogram(values, _BARS)[0]
    else:
        levels, kind = known.value_counts(), "category"
        levels = levels[levels > 0]
        shares = [f"{str(x)[:40]} {n / len(known):.0%}" for x, n in levels.iloc[:3].items()]
        summary = ", ".join(shares) + f", and {len(levels) - 3:,} more" * (len(levels) > 3)
        counts = levels.to_numpy()[:_BARS]
    bars = np.ceil(100 * counts / counts.max(initial=1)).astype(int).tolist()
    return Profile(name, kind, len(column) - len(known), summary, bars)


def _figure(value: float) -> str:
    """A year is not written with a thousands mark."""
    return f"{value:.0f}" if 999.5 <= abs(value) < 10_000 else number(value)
