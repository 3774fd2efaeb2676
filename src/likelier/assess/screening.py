"""Columns that should not be learned from, and columns that give the target away."""

import re
from typing import Any

import numpy as np
import pandas as pd

from likelier.assess.folds import shuffled_folds
from likelier.core.types import Array
from likelier.tree.classifier import DecisionTreeClassifier
from likelier.tree.regressor import DecisionTreeRegressor

#: A column of text with more levels than this is refused, unless it is an identifier.
MAX_LEVELS = 10_000
_ROWS_TO_JUDGE = 20
_NAMED_AS_ID = re.compile(r"(?i:(^|[^a-z])(id|key|no|nr|uuid|index)$)|[a-z](Id|ID)$|^\(column 1\)$")
_MAX_ROWS, _MAX_COLUMNS = 4000, 500
_GIVEN_AWAY = 0.98  # of the baseline's error


def set_aside(frame: pd.DataFrame) -> dict[Any, str]:
    """From each constant or identifier column to the reason."""
    found = {name: _objection(name, column) for name, column in frame.items()}
    return {name: reason for name, reason in found.items() if reason}


def _objection(name: Any, column: pd.Series) -> str | None:
    known = column.dropna()
    if column.dtype.kind == "f" and (known != known.round()).any():
        return (
            "it is the same in every row"
            if len(column) == (column == known.iloc[0]).sum()
            else None
        )
    count = known.nunique()
    if count == 0:
        return "it is blank in every row"
    if count == 1 and len(known) == len(column):
        return "it is the same in every row"
    if len(known) < _ROWS_TO_JUDGE or column.dtype.kind in "Mmb":
        return None
    if column.dtype.kind not in "iuf":
        if count > 0.9 * len(known):
            return "nearly every row has its own value, as an identifier has"
        if count > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {count:,} levels, and the limit is {MAX_LEVELS:,}. "
                "Name it in --ignore, or in --group if it says whose row it is."
            )
        return None
    is_counter = count > 0.9 * (known.max() - known.min())
    if count == len(known) and (is_counter or _NAMED_AS_ID.search(str(name))):
        return "it numbers the rows, as an identifier does"
    return None


def giveaways(X: pd.DataFrame, y: Array, task: str) -> list[Any]:
    """The columns from which alone a tree predicts held-out rows almost perfectly."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_ROWS]
    X, y, is_classes = X.iloc[rows, :_MAX_COLUMNS], np.asarray(y)[rows], task == "classification"
    y = pd.factorize(y)[0] if is_classes else pd.Series(y).rank().to_numpy()
    chance = 1 - np.bincount(y).max() / len(y) if is_classes else y.var()
    if len(y) < _ROWS_TO_JUDGE or not chance:
        return []
    tree = DecisionTreeClassifier() if is_classes else DecisionTreeRegressor()
    folds = shuffled_folds(len(y), 2, 0, y if is_classes else None)

    def error(column: pd.DataFrame) -> float:
        gaps = [
            tree.fit(column.iloc[train], y[train]).predict(column.iloc[test]) - y[test]
            for train, test in folds
        ]
        return float(
            np.mean(np.concatenate(gaps) != 0 if is_classes else np.concatenate(gaps) ** 2)
        )

    return [name for name in X if error(X[[name]]) <= (1 - _GIVEN_AWAY) * chance]
