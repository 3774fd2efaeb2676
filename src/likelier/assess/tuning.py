"""A candidate's small search and its fit, on the training rows alone."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from likelier.assess.candidates import Candidate
from likelier.assess.folds import Dependence, shuffled_folds
from likelier.assess.tasks import Task
from likelier.core.threads import parallel_map
from likelier.core.types import Array, Matrix, Table

_FOLDS = 3
_MAX_ROWS = 6000


def fit_tuned(
    candidate: Candidate, task: Task, X: Table, y: Array, dependence: Dependence, seed: int
) -> Any:
    """A fitted pipeline of the candidate's encoder and its estimator at the best setting."""
    first, estimator = [], clone(candidate.estimator)
    if candidate.encoder is not None:
        first = [("encoder", clone(candidate.encoder).set_output(transform="default"))]
        X = first[0][1].fit_transform(X)
    if not candidate.is_given and "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    grid = candidate.grid if dependence.is_independent else candidate.wide_grid or candidate.grid
    if grid is not None:
        estimator.set_params(**_search(estimator, task, X, y, grid(X, y), dependence, seed))
    estimator.set_params(**candidate.finish).fit(X, y)
    return (
        estimator if candidate.is_given and not first else Pipeline([*first, ("model", estimator)])
    )


def _search(
    estimator: Any,
    task: Task,
    X: Matrix,
    y: Array,
    grid: list[dict[str, Any]],
    dependence: Dependence,
    seed: int,
) -> dict[str, Any]:
    if len(grid) == 1:
        return grid[0]
    if len(y) > _MAX_ROWS:
        _, sample = shuffled_folds(len(y), -(-len(y) // _MAX_ROWS), seed, task.strata(y))[0]
        X, y, dependence = X[sample], y[sample], dependence.of_rows(sample)
    if (labels := task.strata(y)) is not None:
        y = labels  # which each fit reads faster than strings
    folds = [
        (X[train], y[train], X[test], y[test])
        for train, test in dependence.folds(len(y), _FOLDS, seed, task.strata(y))
        if (y[train] != y[train[0]]).any()  # one class alone cannot be fitted
    ]

    def loss(setting: dict[str, Any]) -> float:
        model = clone(estimator).set_params(**setting)
        return sum(task.tuning_loss(model.fit(*fold[:2]), *fold[2:]) for fold in folds)

    # From the last, which tend to be slowest. Rounding must not decide between equal losses.
    losses = np.array(parallel_map(loss, grid[::-1])[::-1])
    return grid[int(np.argmax(losses <= losses.min() * (1 + 1e-9)))]
