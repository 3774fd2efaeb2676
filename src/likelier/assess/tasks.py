"""Classification and regression: how each reads its target, makes its folds and is scored."""

from typing import Any, Protocol

import numpy as np
from sklearn.metrics import roc_auc_score

from likelier.assess.conformal import Conformal
from likelier.core.checks import check_choice
from likelier.core.targets import read_labels, read_numbers
from likelier.core.types import Array, Index, Table

#: A target of whole numbers with no more values than this is taken for classes.
MAX_INFERRED_CLASSES = 30
MAX_CLASSES = 1000


class Task(Protocol):
    name: str
    #: The names of the two numbers that `scores` gives. The first is the score: lower is better.
    metrics: tuple[str, str]

    def read(self, y: Any, n_rows: int) -> Array:
        """The validated target."""

    def strata(self, y: Array) -> Index | None:
        """What the folds should balance."""

    def predictions(self, model: Any, X: Table, classes: Any, n_trained: int) -> Array:
        """Numbers, or a probability for each of the `classes`."""

    def losses(self, predictions: Array, y: Array, classes: Any) -> Array:
        """Each row's log loss, or its squared error."""

    def scores(self, predictions: Array, y: Array, classes: Any) -> tuple[float, float]:
        """The metrics of predictions for held-out rows."""

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        """The score, or a stand-in for it if the model has no probabilities yet."""

    def deliverable(self, model: Any, held_out: Array, y: Array) -> Any:
        """A fitted model in a form that says how sure it is, from `held_out` predictions of `y`."""


class Classification:
    name = "classification"
    metrics = ("log loss", "accuracy")

    def read(self, y: Any, n_rows: int) -> Array:
        classes, labels = read_labels("compare", y, n_rows)
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
                "Is it an identifier, or a number?"
            )
        if np.count_nonzero(np.bincount(labels) > 1) < 2:
            raise ValueError(
                "Comparing needs two or more classes with two or more rows each. "
                f"The target has {len(classes):,} different values in {n_rows:,} rows."
            )
        return classes[labels]

    def strata(self, y: Array) -> Index:
        return read_labels("compare", y, len(y))[1]

    def predictions(self, model: Any, X: Table, classes: Any, n_trained: int) -> Array:
        if not hasattr(model, "predict_proba"):
            return 1.0 * (np.asarray(model.predict(X))[:, None] == classes)
        own = model.predict_proba(X)
        # A class that was not in the training rows costs every model the same, by Laplace's rule.
        probabilities = np.full((len(own), len(classes)), 1 / (n_trained + len(classes)))
        rest = (len(classes) - own.shape[1]) / (n_trained + len(classes))
        probabilities[:, np.searchsorted(classes, model.classes_)] = own * (1 - rest)
        return probabilities

    def losses(self, predictions: Array, y: Array, classes: Any) -> Array:
        given = predictions[np.arange(len(y)), np.searchsorted(classes, y)]
        return -np.log(given.clip(min=np.finfo(float).eps))

    def scores(self, predictions: Array, y: Array, classes: Any) -> tuple[float, float]:
        accuracy = np.mean(classes[predictions.argmax(axis=1)] == y)
        return float(self.losses(predictions, y, classes).mean()), float(accuracy)

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        if hasattr(model, "predict_proba"):
            classes = np.union1d(model.classes_, y)
            return float(
                self.losses(self.predictions(model, X, classes, len(y)), y, classes).mean()
            )
        is_last = y == model.classes_[-1]
        if (
            len(model.classes_) == 2 and 0 < is_last.mean() < 1
        ):  # a rare class hardly moves accuracy
            return 1 - float(roc_auc_score(is_last, model.decision_function(X)))
        return float(np.mean(model.predict(X) != y))

    def deliverable(self, model: Any, held_out: Array, y: Array) -> Any:
        return model


class Regression:
    name = "regression"
    metrics = ("RMSE", "r2")

    def read(self, y: Any, n_rows: int) -> Array:
        return read_numbers("compare", y, n_rows)

    def strata(self, y: Array) -> None:
        return None

    def predictions(self, model: Any, X: Table, classes: Any, n_trained: int) -> Array:
        return np.ravel(model.predict(X))

    def losses(self, predictions: Array, y: Array, classes: Any) -> Array:
        return (predictions - y) ** 2

    def scores(self, predictions: Array, y: Array, classes: Any) -> tuple[float, float]:
        error = self.losses(predictions, y, classes).mean()
        return float(np.sqrt(error)), float(1 - error / y.var()) if y.var() else np.nan

    def tuning_loss(self, model: Any, X: Table, y: Array) -> float:
        return float(np.mean((model.predict(X) - y) ** 2))

    def deliverable(self, model: Any, held_out: Array, y: Array) -> Any:
        return Conformal.around(model, np.abs(held_out - y))


TASKS: dict[str, Task] = {task.name: task for task in (Classification(), Regression())}


def choose_task(name: str | None, y: Any) -> Task:
    """The task of that name, or else the one that the target suggests."""
    if getattr(getattr(y, "dtype", None), "kind", "") in ("M", "m") and name != "classification":
        raise ValueError("The target is dates or durations. Make it a number, such as of days.")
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
