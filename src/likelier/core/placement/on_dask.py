"""Dask's collections as `Partitioned` rows, passes over those as tasks, and lazy predictions.

Tasks are pure and nothing is kept between passes, so a lost worker costs only a repeat.
"""

import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import chain
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
import dask.array as da
import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.placement.partitioned import Partitioned
from likelier.core.schema import is_dask
from likelier.core.threads import blocks, serial_blas, using

_FAN_IN = 16


def partitioned(X: Any) -> Partitioned:
    """Parts of whole rows. If their lengths are not known, that takes a pass."""
    parts = _parts(X)
    counts: Any = X.chunks[0] if isinstance(X, da.Array) else [np.nan]
    if np.isnan(counts).any():
        counts = dask.compute(*(task(len, part) for part in parts))
    if not sum(counts):
        raise ValueError("The Dask input has no rows.")
    first = parts[np.flatnonzero(counts)[0]]
    return Partitioned(counts, task(_first_row, first).compute(), parts)


def aligned(name: str, values: Any, rows: Partitioned) -> Partitioned:
    """A Dask target or weights, however they are cut, in the same parts as the `rows`."""
    own = partitioned(values)
    if len(own) != len(rows):
        raise ValueError(f"{name} has {len(own):,} rows, and X has {len(rows):,}.")
    edges, parts = np.cumsum([0, *own.counts]), []
    for stop, count in zip(np.cumsum(rows.counts).tolist(), rows.counts.tolist(), strict=True):
        first = min(np.searchsorted(edges, stop - count, "right") - 1, len(own.parts) - 1)
        pieces = own.parts[first : max(np.searchsorted(edges, stop), first + 1)]
        parts.append(task(partial(_cut, stop - count - edges[first], count), *pieces))
    return Partitioned(rows.counts, np.asarray(own.probe), parts)


def sent_once(values: Partitioned) -> Partitioned:
    """Parts from this process, left with the cluster's scheduler for all the passes to come."""
    with suppress(ImportError, ValueError):  # there is no cluster
        from distributed import get_client

        parts = get_client().persist([task(load) for load in values.parts])
        return Partitioned(values.counts, values.probe, parts)
    return values


def merge_on_dask(job: Callable[..., Any], visits: Sequence[tuple]) -> Any:
    """Merge `job(k, *parts)` over the visits, in a tree that depends on their number alone."""
    recipe = dask.delayed(cloudpickle.dumps(job), name=f"likelier-job-{uuid4().hex}")
    level = [
        task(_run, recipe, k, *(part if hasattr(part, "dask") else task(part) for part in parts))
        for k, *parts in visits
    ]
    while len(level) > 1:
        level = [task(_merge, *level[run]) for run in blocks(len(level), _FAN_IN)]
    return level[0].compute(optimize_graph=False)


def lazily(use: Callable[[Any], Any], X: Any, takes_blanks: bool) -> Any:
    """`use` on each part of `X`, when the result is computed. A made-up row gives its shape."""
    is_array = isinstance(X, da.Array)
    if is_array:
        X = _whole_rows(X)
        sample = use(np.full((1, *X.shape[1:]), np.nan if takes_blanks else 1.0))
    else:
        from dask.dataframe.utils import meta_nonempty

        row = meta_nonempty(X._meta)[:1]
        sample = use(row.mask(np.ones(row.shape, bool)) if takes_blanks else row)
    if not isinstance(sample, np.ndarray) and not hasattr(sample, "iloc"):
        raise ValueError("With Dask input, a result must be one array or data frame.")
    empty = sample[:0]
    on_part = partial(_run, cloudpickle.dumps(partial(_use, use, empty)))
    if not is_array:
        if hasattr(sample, "iloc"):
            return X.map_partitions(on_part, meta=empty)
        shape = (np.nan, *sample.shape[1:])
        recipe = dask.delayed(on_part, name=f"likelier-model-{uuid4().hex}")
        return da.concatenate([da.from_delayed(recipe(p), shape, meta=empty) for p in _parts(X)])
    if hasattr(sample, "iloc"):
        from dask import dataframe

        return dataframe.from_delayed(list(map(dask.delayed(on_part), _parts(X))), empty)
    axes = dict(zip("ab", sample.shape[1:], strict=False))
    inputs = X, "rc"[: X.ndim]
    return da.blockwise(on_part, ["r", *axes], *inputs, new_axes=axes, concatenate=True, meta=empty)


def computed(values: Sequence[Any]) -> list[Any]:
    """Collections of the same rows as arrays, from one run. Anything else is left as it is."""
    cut = [_parts(each) if is_dask(each) else [] for each in values]
    found = iter(dask.compute(*chain(*cut), optimize_graph=False))
    return [
        np.concatenate([np.asarray(next(found)) for _ in parts]) if parts else each
        for each, parts in zip(values, cut, strict=True)
    ]


def _parts(X: Any) -> list[Any]:
    """Unoptimised: Dask would give `X` and `y` a shuffle each, and so two orders of their rows."""
    if not isinstance(X, da.Array):
        return X.to_delayed(optimize_graph=False)
    return _whole_rows(X).to_delayed(optimize_graph=False).ravel().tolist()


def _whole_rows(X: Any) -> Any:
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    """Dask would hash the function, and whatever it holds, to name the task."""
    name = f"likelier-{uuid4().hex}"
    return dask.delayed(function, name=f"{name}-function")(*arguments, dask_key_name=name)


def _run(recipe: bytes, *arguments: Any) -> Any:
    with using(1), serial_blas():  # the scheduler has the threads
        return pickle.loads(recipe)(*arguments)


def _use(use: Callable[[Any], Any], empty: Any, part: Any) -> Any:
    return use(part) if part.shape[0] else empty


def _merge(*summaries: Any) -> Any:
    return reduce(lambda left, right: left.merge(right), summaries)


def _first_row(part: Any) -> Any:
    return part.iloc[:1].copy() if hasattr(part, "iloc") else np.array(as_dense(part[:1]))


def _cut(start: int, count: int, *parts: Any) -> Any:
    return np.concatenate([np.asarray(part) for part in parts])[start : start + count]
