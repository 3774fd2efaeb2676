"""Classification and regression: how each reads its target, makes its folds and is scored."""

from typing import Any, Protocol

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from likelier.assess.conformal import Conformal
from likelier.core.checks import check_choice
from likelier.core.targets import read_labels, read_numbers
from likelier.core.types import Array, Index, Table

#: A target of whole numbers with no more values than this is taken for classes.
MAX_INFERRED_CLASSES = 30


class Task(Protocol):
    name: str
    #: The names of the two numbers that `scores` gives. The first is the score: lower is better.
    metrics: tuple[str, str]

    def read(self, y: Any, n_rows: int) -> Array:
        """The validated target."""

    def strata(self, y: Array) -> Index | None:
        """What the folds should balance."""

    def scores(self, model: Any, X: Table, y: Array, n_trained: int) -> tuple[float, float]:
        """A fitted model's metrics on held-out rows."""

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        """The score, or a stand-in for it if the model has no probabilities yet."""

    def deliverable(self, model: Any, random_state: Any) -> Any:
        """The model in a form that says how sure it is."""


class Classification:
    name = "classification"
    metrics = ("log loss", "accuracy")

    def read(self, y: Any, n_rows: int) -> Array:
        classes, labels = read_labels("compare", y, n_rows)
        if np.count_nonzero(np.bincount(labels) > 1) < 2:
            raise ValueError(
                "Comparing needs two or more classes with two or more rows each. "
                f"The target has {len(classes):,} different values in {n_rows:,} rows."
            )
        return classes[labels]

    def strata(self, y: Array) -> Index:
        return read_labels("compare", y, len(y))[1]

    def scores(self, model: Any, X: Table, y: Array, n_trained: int) -> tuple[float, float]:
        probabilities, classes = model.predict_proba(X), model.classes_
        place = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        # A class that was not in the training rows costs every model the same, by Laplace's rule.
        given = np.where(
            classes[place] == y, probabilities[np.arange(len(y)), place], 1 / (n_trained + 2)
        )
        accuracy = np.mean(classes[probabilities.argmax(axis=1)] == y)
        return float(-np.log(given.clip(min=np.finfo(float).eps)).mean()), float(accuracy)

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        if hasattr(model, "predict_proba"):
            return self.scores(model, X, y, len(y))[0]
        is_last = y == model.classes_[-1]
        if (
            len(model.classes_) == 2 and 0 < is_last.mean() < 1
        ):  # a rare class hardly moves accuracy
            return 1 - float(roc_auc_score(is_last, model.decision_function(X)))
        return float(np.mean(model.predict(X) != y))

    def deliverable(self, model: Any, random_state: Any) -> Any:
        return model


class Regression:
    name = "regression"
    metrics = ("RMSE", "r2")

    def read(self, y: Any, n_rows: int) -> Array:
        return read_numbers("compare", y, n_rows)

    def strata(self, y: Array) -> None:
        return None

    def scores(self, model: Any, X: Table, y: Array, n_trained: int) -> tuple[float, float]:
        predictions = model.predict(X)
        return float(np.sqrt(np.mean((predictions - y) ** 2))), float(r2_score(y, predictions))

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        return float(np.mean((model.predict(X) - y) ** 2))

    def deliverable(self, model: Any, random_state: Any) -> Any:
        return Conformal(model, random_state=random_state)


TASKS: dict[str, Task] = {task.name: task for task in (Classification(), Regression())}


def choose_task(name: str | None, y: Any) -> Task:
    """The task of that name, or else the one that the target suggests."""
    import pandas as pd

    if name is not None:
        check_choice("task", name, TASKS)
        return TASKS[name]
    is_declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    values = pd.Series(np.asarray(y).ravel()).infer_objects()
    if pd.api.types.infer_dtype(values) == "decimal":
        values = values.astype(float)
    if is_declared or values.dtype.kind not in "iuf":
        return TASKS["classification"]
    distinct = values.dropna().unique()
    is_few = len(distinct) <= min(MAX_INFERRED_CLASSES, max(len(values) // 5, 2))
    return TASKS[
        "classification" if is_few and (distinct == distinct.round()).all() else "regression"
    ]
