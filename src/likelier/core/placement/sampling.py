"""A few rows of a frame in parts, from which its columns' kinds and levels can be read."""

from typing import Any, NamedTuple, Self

import numpy as np

from likelier.core.placement.partitioned import SAMPLE_CELLS, Partitioned, stacked
from likelier.core.types import Index

MAX_LEVELS = 10_000
_FEW_NUMBERS = 16


def sampled_rows(X: Any) -> Index:
    """All the rows if they are few, or else the same random ones on every call."""
    size = max(SAMPLE_CELLS * len(X) // X.size // 4, 1000)
    if len(X) <= size:
        return np.arange(len(X))
    return np.sort(np.random.default_rng(0).choice(len(X), size, False))


def representative(X: Partitioned, needs_all_levels: bool = True) -> tuple[Any, Index]:
    """A frame of the sampled rows, whose numbers come second, and then of a few more.

    Between them they have every level, and every value of a column of few numbers.
    """
    rows = sampled_rows(X)
    if len(rows) == len(X) or isinstance(X.probe, np.ndarray):
        return X[rows], rows
    more = X.fold(_Witnesses.of).frame
    for name, count in more.select_dtypes(exclude=["number", "datetime"]).nunique().items():
        if needs_all_levels and count > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has over {MAX_LEVELS:,} levels. Drop it if it is an identifier, "
                "or use TableEncoder(max_levels=...)."
            )
    return stacked([X[rows], more]), rows


class _Witnesses(NamedTuple):
    frame: Any

    @classmethod
    def of(cls, frame: Any) -> Self:
        rows = []
        for _, column in frame.items():
            most = _FEW_NUMBERS if column.dtype.kind in "iufMm" else MAX_LEVELS + 2
            rows.append(np.flatnonzero(~column.duplicated())[:most])
        return cls(frame.take(np.unique(np.concatenate(rows))))

    def merge(self, other: Self) -> Self:
        return self.of(stacked([self.frame, other.frame]))
