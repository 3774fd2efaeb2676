"""Summaries of many rows: map blocks to values, then merge the values in a fixed order."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Protocol, Self, TypeVar

from likelier.core.threads import blocks, checkpoint, parallel_map, thread_count

_BLOCK_CELLS = 2**16  # a block and one temporary of its size stay in a core's own cache
_MIN_CELLS_PER_RUN = 2**18
_HELD_NUMBERS = 2**18
_MAX_RUNS = 64


class Mergeable(Protocol):
    """A summary of some rows that combines, associatively, with one of the rows that follow."""

    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


class Sums(tuple):
    """Numbers, arrays, lists and the like that merge by `+`, position by position."""

    def merge(self, other: Self) -> Self:
        return type(self)(a + b for a, b in zip(self, other, strict=True))


def fold(
    summarise: Callable[..., Summary],
    X: Any,
    *aligned: Any,
    cells: int = _BLOCK_CELLS,
    size: int = 0,
    is_costly: bool = False,
) -> Summary:
    """Merge `summarise(X[block], *(a[block] for a in aligned))` over blocks of about `cells` cells.

    Each thread holds one block at a time, so a memory map is never loaded whole. The blocks and
    the order of merging depend on the shape of `X` alone, so the result is the same on any number
    of threads. Only if a summary's `size`, in numbers, is too large to hold many do they follow the
    number of threads, which changes the rounding.

    `is_costly` says that even one block is worth a thread.
    """
    n_rows = X.shape[0]
    parts = blocks(n_rows, cells * n_rows // max(X.size, 1))
    if len(parts) <= 1:
        return summarise(X, *aligned)

    def merge(left: Summary, right: Summary) -> Summary:
        return left.merge(right)

    def fold_run(run: slice) -> Summary:
        return reduce(merge, map(summarise_part, parts[run]))

    def summarise_part(part: slice) -> Summary:
        checkpoint()
        return summarise(*(array[part] for array in (X, *aligned)))

    n_runs = min(_MAX_RUNS, max(_HELD_NUMBERS // max(size, 1), thread_count()))
    length = max(
        0 if is_costly else _MIN_CELLS_PER_RUN // max(cells, size, 1), -(-len(parts) // n_runs)
    )
    return reduce(merge, parallel_map(fold_run, blocks(len(parts), length)))
