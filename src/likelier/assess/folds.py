"""Folds for cross-validation: shuffled, by group, or forward in time."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import check_random_state

from likelier.core.checks import check_integer
from likelier.core.types import Array, Index, Table

#: The rows to train on, and those that are held out.
Fold = tuple[Index, Index]


def shuffled_folds(
    n_rows: int, n_folds: int, random_state: Any, strata: Index | None = None
) -> list[Fold]:
    """Each stratum is dealt evenly, however rare."""
    order = check_random_state(random_state).permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    numbers = np.empty(n_rows, np.intp)
    numbers[order] = np.arange(n_rows) % n_folds
    return _holding_out(numbers)


class Dependence(NamedTuple):
    """How rows depend on each other: each one's group, or its rank in time. None if they do not."""

    groups: Index | None = None
    times: Index | None = None

    @classmethod
    def read(cls, groups: Any, time: Any, cv: Any, n_rows: int) -> Self:
        if groups is not None and time is not None:
            raise ValueError("Give groups or time, not both. For both, give your own folds as cv.")
        if time is None and isinstance(cv, TimeSeriesSplit):
            time = np.arange(n_rows)
        elif time is not None and not isinstance(cv, int | np.integer):
            raise ValueError("time makes its own folds, so cv must be their number.")
        elif time is not None and pd.api.types.infer_dtype(np.asarray(time)) == "string":
            raise ValueError("time must be numbers or dates. Text may not sort in time order.")
        return cls(_ranks("groups", groups, n_rows, False), _ranks("time", time, n_rows, True))

    @property
    def is_independent(self) -> bool:
        return self.groups is None and self.times is None

    def of_rows(self, rows: Index) -> Self:
        return type(self)(*(None if each is None else each[rows] for each in self))

    def folds(self, n_rows: int, n_folds: int, seed: int, strata: Index | None) -> list[Fold]:
        """Up to `n_folds`: fewer if there are too few groups or times."""
        if self.times is not None:
            # Rows of one time stay together, in the first of the equal periods that reaches them.
            before = np.searchsorted(np.sort(self.times), self.times)
            periods = before * (n_folds + 1) // n_rows
            later = np.unique(periods)[1:]
            return [(np.flatnonzero(periods < k), np.flatnonzero(periods == k)) for k in later]
        if self.groups is None:
            return shuffled_folds(n_rows, n_folds, seed, strata)
        _, firsts, places, sizes = np.unique(self.groups, True, True, True)
        order = np.random.RandomState(seed).permutation(len(sizes))
        kinds = np.zeros(len(sizes)) if strata is None else strata[firsts]
        order = order[np.lexsort((-sizes[order], kinds[order]))]
        numbers, totals = np.empty(len(sizes), np.intp), [0] * n_folds
        for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
            numbers[group] = lightest = totals.index(min(totals))
            totals[lightest] += size
        return _holding_out(numbers[places]) if len(sizes) > 1 else []


def read_folds(
    cv: Any, X: Table, y: Array, groups: Any, dependence: Dependence, seed: int, strata: Any
) -> list[Fold]:
    """From a number of folds, a scikit-learn splitter, or a list of (train, test)."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        check_integer("cv", cv, at_least=2)
        if len(y) < 2 * cv:
            raise ValueError(f"{cv} folds need at least {2 * cv} rows, and there are {len(y)}.")
        folds = dependence.folds(len(y), cv, seed, strata)
    else:
        pairs, rows = cv.split(X, y, groups) if hasattr(cv, "split") else cv, np.arange(len(y))
        folds = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in pairs]
    if len(folds) < 2:
        cause = "groups" if groups is not None else "cv" if dependence.times is None else "time"
        raise ValueError(
            f"A standard error needs two or more folds, and {cause} gives {len(folds)}."
        )
    for k, (train, test) in enumerate(folds):
        labels = np.arange(len(y)) if dependence.groups is None else dependence.groups
        if (
            not (len(train) and len(test))
            or np.isin(labels[test], labels[train], kind="table").any()
        ):
            shared = "a row" if dependence.groups is None else "a group"
            raise ValueError(f"Fold {k} of cv has an empty side, or {shared} on both sides.")
    return folds


def _holding_out(numbers: Index) -> list[Fold]:
    return [
        (np.flatnonzero(numbers != k), np.flatnonzero(numbers == k))
        for k in range(numbers.max() + 1)
    ]


def _ranks(name: str, values: Any, n_rows: int, is_ordered: bool) -> Index | None:
    if values is None:
        return None
    if np.shape(values) != (n_rows,):
        raise ValueError(f"{name} has shape {np.shape(values)}, and X has {n_rows} rows.")
    codes = pd.factorize(
        values if isinstance(values, pd.Series) else np.asarray(values), is_ordered
    )[0]
    if codes.min() < 0:
        raise ValueError(f"{name} is blank in row {codes.argmin()}. Fill it in, or drop the row.")
    return codes
