"""A candidate's small search, on the training rows alone."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from likelier.assess.candidates import Candidate
from likelier.assess.folds import shuffled_folds
from likelier.assess.tasks import Task
from likelier.core.threads import parallel_map
from likelier.core.types import Array, Matrix, Table

_FOLDS = 3
_MAX_ROWS = 6000


def tune(candidate: Candidate, task: Task, X: Table, y: Array, seed: int) -> Pipeline:
    """An unfitted pipeline of the candidate's encoder and its estimator at the best setting."""
    best: dict[str, Any] = {}
    if candidate.grid is not None and candidate.encoder is not None:
        encoded = clone(candidate.encoder).set_output(transform="default").fit_transform(X)
        best = _search(candidate, task, encoded, y, candidate.grid(encoded, y), seed)
    estimator = clone(candidate.estimator).set_params(**best, **candidate.finish)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    first = [] if candidate.encoder is None else [("encoder", clone(candidate.encoder))]
    return Pipeline([*first, ("model", estimator)])


def _search(
    candidate: Candidate, task: Task, X: Matrix, y: Array, grid: list[dict[str, Any]], seed: int
) -> dict[str, Any]:
    if len(grid) == 1:
        return grid[0]
    if len(y) > _MAX_ROWS:
        _, sample = shuffled_folds(len(y), -(-len(y) // _MAX_ROWS), seed, task.strata(y))[0]
        X, y = X[sample], y[sample]
    folds = [
        (X[train], y[train], X[test], y[test])
        for train, test in shuffled_folds(len(y), _FOLDS, seed, task.strata(y))
        if (y[train] != y[train[0]]).any()  # one class alone cannot be fitted
    ]

    def loss(setting: dict[str, Any]) -> float:
        model = clone(candidate.estimator).set_params(**setting)
        return sum(task.tuning_loss(model.fit(*fold[:2]), *fold[2:]) for fold in folds)

    # From the last, which tend to be slowest. Rounding must not decide between equal losses.
    losses = np.array(parallel_map(loss, grid[::-1])[::-1])
    return grid[int(np.argmax(losses <= losses.min() * (1 + 1e-9)))]
