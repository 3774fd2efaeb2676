"""Labels that differ only by case: one level mistyped, or two levels."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

_MAX_LEVELS = 1000  # beyond, a column is free text, in which such pairs are bound to occur


def settle_case(column: pd.Series, case: str | None) -> pd.Series:
    """With "merge", each label gets its most frequent spelling. Without a `case`, it is refused."""
    if case == "keep" or column.dtype.kind != "O":
        return column
    counts = column.value_counts()
    if len(counts) > _MAX_LEVELS and case is None:
        return column
    labels = [label for label in counts.index[counts > 0] if isinstance(label, str)]
    merged = respellings(labels, labels[::-1])
    if merged and case is None:
        rare, usual = next(iter(merged.items()))
        row = int(column.isin([rare]).to_numpy().argmax())
        raise ValueError(
            f"Column {column.name!r} has {rare[:60]!r} in data row {row + 1}, and {usual[:60]!r} "
            "elsewhere. Give --case merge if they are one label, or --case keep if they are two."
        )
    return column.astype(object).replace(merged) if merged else column


def respellings(labels: Sequence[Any], known: Sequence[str]) -> dict[str, str]:
    """From labels to the last of the `known` ones that differs from them only by case."""
    by_fold = {label.casefold(): label for label in known}
    found = {x: by_fold.get(x.casefold(), x) for x in labels if isinstance(x, str)}
    return {label: other for label, other in found.items() if label != other}
