"""Rows that stay where they are, in a file or on a cluster, and are visited a part at a time.

A `Partitioned` stands in for an array in the estimators' own code. Work on single rows is recorded,
and done whenever a part is visited. Only sums and chosen rows come back. Whatever would need all
the rows at once raises `NeedsAllRows`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from operator import getitem
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from likelier.core.fold import Sums, merge_in_order
from likelier.core.types import Array, Index

#: A sample that is drawn from the parts has about this many cells at most.
SAMPLE_CELLS = 2**22

_keys = count()


class NeedsAllRows(Exception):
    """Raised where rows in parts meet code that takes them whole."""


class Partitioned(NDArrayOperatorsMixin):
    """An array or a pandas frame, as parts of `counts` rows. `probe` is its first row.

    A source has `parts`, each a function that loads one or a Dask `Delayed`. Any other is a
    `function` of its `inputs`, part by part; with neither, it is the rows' numbers.
    """

    def __init__(
        self,
        counts: Sequence[int] | Index,
        probe: Any,
        parts: Sequence[Any] = (),
        function: Callable[..., Any] | None = None,
        inputs: Sequence[Any] = (),
    ) -> None:
        self.counts, self.probe, self.parts = np.asarray(counts, np.intp), probe, parts
        self._function, self._inputs, self._key = function, inputs, next(_keys)
        self.shape = (int(self.counts.sum()), *probe.shape[1:])
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __getstate__(self) -> dict[str, Any]:
        """A worker is sent the recipe, and is given its own part."""
        return vars(self) | {"parts": ()}

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def dtype(self) -> np.dtype:
        return self.probe.dtype

    @property
    def T(self) -> Any:
        return self if self.ndim == 1 else _Columns(self)

    @property
    def is_local(self) -> bool:
        """Whether this process reads the parts itself."""
        return not any(hasattr(source.parts[0], "dask") for source in self._sources())

    def numbers(self) -> "Partitioned":
        return Partitioned(self.counts, np.zeros(1, np.intp))

    def beside(self, values: Any) -> "Partitioned":
        """An array that is in memory, cut as these rows are."""
        if isinstance(values, Partitioned):
            return values
        ends = np.cumsum(self.counts)
        parts = [partial(np.asarray, part) for part in np.split(values, ends[:-1])]
        return Partitioned(self.counts, values[:1], parts)

    def fold(
        self, summarise: Callable[..., Any], *aligned: Any, size: int = 0, only: Any = None
    ) -> Any:
        """Merge `summarise(part, *aligned parts)` over the parts, or `only` some, in order."""
        arrays = [self, *map(self.beside, aligned)]
        sources = {s._key: s for array in arrays for s in array._sources()}
        job = partial(_visit, summarise, arrays, list(sources))
        chosen = np.flatnonzero(self.counts) if only is None else only
        visits = [(k, *(source.parts[k] for source in sources.values())) for k in chosen.tolist()]
        if not all(array.is_local for array in arrays):
            from likelier.core.placement.on_dask import merge_on_dask

            return merge_on_dask(job, visits)
        return merge_in_order(lambda v: job(v[0], *(load() for load in v[1:])), visits, size)

    def each(self, summarise: Callable[..., Any], *aligned: Any, only: Any = None) -> list[Any]:
        """The small result of each part that has rows."""
        return self.fold(lambda *parts: Sums(([summarise(*parts)],)), *aligned, only=only)[0]

    def __getitem__(self, index: Any) -> Any:
        """Columns and masks are recorded. Rows chosen by number are fetched."""
        if isinstance(index, tuple) and isinstance(index[0], slice) and index[0] == slice(None):
            return per_row(lambda part: part[index], self)
        if isinstance(index, Partitioned) and index.dtype == bool:
            counts = np.zeros_like(self.counts)
            counts[self.counts > 0] = index.each(np.count_nonzero)
            kept = Partitioned(counts, self.probe, (), getitem, (self, index))
            if counts.any() and not index.probe.all():
                kept.probe = kept[[0]]
            return kept
        if isinstance(index, tuple | Partitioned):
            raise NeedsAllRows
        rows = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        return self._fetch(np.asarray(rows)) if np.ndim(rows) else self._fetch(np.array([rows]))[0]

    def __iter__(self) -> Iterator[Any]:
        raise NeedsAllRows

    def reshape(self, _: int, *rest: int) -> "Partitioned":
        return per_row(lambda part: part.reshape(len(part), *rest), self)

    def sum(self, axis: int | None = None) -> Any:
        return self._reduced(np.add, axis)

    def min(self, axis: int | None = None) -> Any:
        return self._reduced(np.minimum, axis)

    def max(self, axis: int | None = None) -> Any:
        return self._reduced(np.maximum, axis)

    def any(self, axis: int | None = None) -> Any:
        return self._reduced(np.logical_or, axis)

    def all(self, axis: int | None = None) -> Any:
        return self._reduced(np.logical_and, axis)

    def mean(self) -> Any:
        return self.sum() / self.size

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise NeedsAllRows

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce" and options.keys() <= {"axis"}:
            return self._reduced(ufunc, options.get("axis", 0))
        if method != "__call__" or options:
            raise NeedsAllRows
        if ufunc is np.matmul and inputs[0].ndim == 1:
            return np.sum(self.beside(inputs[0]).each(np.matmul, inputs[1]), axis=0)
        return per_row(ufunc, *inputs)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function is np.flatnonzero:
            return self.numbers()[self != 0]
        if function is np.count_nonzero and len(arguments) == 1 and not options:
            return sum(self.each(function))
        if function is np.unique and len(arguments) == 1 and not options:
            return np.unique(np.concatenate(self.each(function)))
        if function is np.bincount and len(arguments) == 3:  # with weights and a length
            labels, weights, length = arguments
            return np.sum(labels.each(partial(function, minlength=length), weights), axis=0)
        raise NeedsAllRows

    def _reduced(self, ufunc: np.ufunc, axis: int | None) -> Any:
        if axis == 1:
            return per_row(partial(ufunc.reduce, axis=1), self)
        return ufunc.reduce(self.each(partial(ufunc.reduce, axis=axis)))

    def _fetch(self, rows: Index) -> Any:
        if not len(rows):
            return self.probe[:0]
        order = np.argsort(rows, kind="stable")
        wanted = rows[order]

        def take(part: Any, numbers: Index) -> Any:
            first, last = np.searchsorted(wanted, [numbers[0], numbers[-1] + 1])
            return part.take(wanted[first:last] - numbers[0], axis=0)

        holders = np.unique(np.searchsorted(np.cumsum(self.counts), wanted, "right"))
        return stacked(self.each(take, self.numbers(), only=holders)).take(np.argsort(order), 0)

    def _sources(self) -> Iterator["Partitioned"]:
        if self.parts:
            yield self
        for each in self._inputs:
            yield from each._sources() if isinstance(each, Partitioned) else ()

    def _part(self, k: int, known: dict[int, Any]) -> Any:
        if self._key not in known and self._function is None:
            known[self._key] = np.arange(self.counts[:k].sum(), self.counts[: k + 1].sum())
        elif self._key not in known and self._function is not None:
            parts = (x._part(k, known) if isinstance(x, Partitioned) else x for x in self._inputs)
            known[self._key] = self._function(*parts)
        return known[self._key]


class _Columns:
    """The transpose, which can only be turned back or taken line by line."""

    def __init__(self, rows: Partitioned) -> None:
        self.T = rows

    def __len__(self) -> int:
        return int(self.T.shape[1])

    def __iter__(self) -> Iterator[Partitioned]:
        return (self.T[:, j] for j in range(self.T.shape[1]))

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise NeedsAllRows


def per_row(function: Callable[..., Any], *inputs: Any) -> Any:
    """`function(*inputs)`, for one that treats each row alone. For rows in parts it is recorded."""
    for first in inputs:
        if isinstance(first, Partitioned):
            probe = function(*(x.probe if isinstance(x, Partitioned) else x for x in inputs))
            return Partitioned(first.counts, probe, (), function, inputs)
    return function(*inputs)


def checked(function: Callable[..., Any], *inputs: Any) -> Any:
    """`per_row` for a function that refuses bad rows, which it does now."""
    result = per_row(function, *inputs)
    if isinstance(result, Partitioned):
        result.each(len)
    return result


def stacked(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    import pandas as pd

    return pd.concat(parts, ignore_index=True)


def _visit(
    summarise: Callable[..., Any], arrays: list[Partitioned], keys: list[int], k: int, *loaded: Any
) -> Any:
    known = dict(zip(keys, loaded, strict=True))
    try:
        with np.errstate(all="ignore"):
            return summarise(*(array._part(k, known) for array in arrays))
    except ValueError as error:  # its rows are counted from the part's start
        start = int(arrays[0].counts[:k].sum())
        error.args = (re.sub(r"(?<=\b[Rr]ow )\d+", lambda m: str(int(m[0]) + start), str(error)),)
        raise
