"""Summaries of many rows: map blocks to values, then merge the values in a fixed order."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

from likelier.core.threads import blocks, parallel_map

_BLOCK_CELLS = 2**16  # a block and one temporary of its size stay in a core's own cache
_MIN_BLOCKS_PER_RUN = 4
_MAX_RUNS = 64


class Mergeable(Protocol):
    """A summary of some rows that combines, associatively, with one of the rows that follow."""

    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


def fold(summarise: Callable[..., Summary], X: Any, *aligned: Any) -> Summary:
    """Merge `summarise(X[block], *(a[block] for a in aligned))` over blocks of rows.

    The blocks and the order of merging depend on the shape of `X` alone, so the result is the same
    on any number of threads. Each thread holds one block at a time, so a memory map is never
    loaded whole.
    """
    n_rows = X.shape[0]
    parts = blocks(n_rows, _BLOCK_CELLS * n_rows // max(X.size, 1)) or [slice(0, 0)]

    def merge(left: Summary, right: Summary) -> Summary:
        return left.merge(right)

    def fold_run(run: slice) -> Summary:
        return reduce(merge, (summarise(*(a[part] for a in (X, *aligned))) for part in parts[run]))

    runs = blocks(len(parts), max(_MIN_BLOCKS_PER_RUN, -(-len(parts) // _MAX_RUNS)))
    return reduce(merge, parallel_map(fold_run, runs))
