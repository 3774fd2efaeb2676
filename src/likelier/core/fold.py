"""Summaries of many rows: map blocks to values, then merge the values in a fixed order."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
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

    Rows in parts are summarised where they are, and only the summaries travel. The blocks and
    the order of merging depend on the shape of `X` alone, so the result is the same on any number
    of threads. Only if a summary's `size`, in numbers, is too large to hold many do they follow the
    number of threads, which changes the rounding.

    `is_costly` says that even one block is worth a thread.
    """
    if hasattr(X, "fold"):
        in_part = partial(fold, summarise, cells=cells, size=size, is_costly=is_costly)
        return X.fold(in_part, *aligned, size=size)
    n_rows, cells = X.shape[0], cells * getattr(X, "block_factor", 1)
    parts = blocks(n_rows, cells * n_rows // max(X.size, 1))
    if len(parts) <= 1 or not X.size:
        return summarise(X, *aligned)

    def summarise_part(part: slice) -> Summary:
        return summarise(*(array[part] for array in (X, *aligned)))

    least = 0 if is_costly else _MIN_CELLS_PER_RUN // max(cells, size, 1)
    return merge_in_order(summarise_part, parts, size, least)


def merge_in_order(
    summarise: Callable[[Any], Summary], items: Sequence[Any], size: int, least: int = 0
) -> Summary:
    """Each thread merges runs of at `least` so many items, and then the runs are merged."""

    def merge(left: Summary, right: Summary) -> Summary:
        return left.merge(right)

    def summarise_item(item: Any) -> Summary:
        checkpoint()
        return summarise(item)

    def fold_run(run: slice) -> Summary:
        return reduce(merge, map(summarise_item, items[run]))

    n_runs = min(_MAX_RUNS, max(_HELD_NUMBERS // max(size, 1), thread_count()))
    length = max(least, -(-len(items) // n_runs))
    return reduce(merge, parallel_map(fold_run, blocks(len(items), length)))
