"""Shuffled folds for cross-validation."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from likelier.core.types import Index


def shuffled_folds(
    n_rows: int, n_folds: int, random_state: Any, strata: Index | None = None
) -> list[tuple[Index, Index]]:
    """The training and held-out rows of each fold. Each stratum is dealt evenly, however rare."""
    order = check_random_state(random_state).permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(n_rows, np.intp)
    folds[order] = np.arange(n_rows) % n_folds
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k))
        for k in range(min(n_folds, n_rows))
    ]
