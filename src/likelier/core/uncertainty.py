"""The vocabulary of uncertainty, as functions that reach through pipelines and searches."""

import copy
from typing import Any

from sklearn.pipeline import Pipeline

from likelier.core.types import Matrix, Table


def predict_interval(model: Any, X: Table, level: float = 0.95) -> Matrix:
    """For each row, the lower and upper end of an interval that holds the target with `level`.

    `model` is an estimator with a `predict_interval` method, or a fitted `Pipeline` or search
    that ends in one.
    """
    model, X = _innermost(model, X)
    try:
        method = model.predict_interval
    except AttributeError as error:
        remedy = error.__cause__ or "likelier.Conformal gives them to any regressor."
        raise TypeError(f"{type(model).__name__} has no intervals. {remedy}") from None
    return method(X, level=level)


def predict_dist(model: Any, X: Table) -> Any:
    """The distribution of a new target at each row, through a `Pipeline` or a search."""
    model, X = _innermost(model, X)
    if not hasattr(model, "predict_dist"):
        raise TypeError(f"{type(model).__name__} has no predictive distribution.")
    return model.predict_dist(X)


def summary(model: Any, level: float = 0.95) -> Any:
    """An estimator's `summary`, through a `Pipeline` or a search.

    The estimates are for the columns that reach the estimator, and are named after them.
    """
    model = getattr(model, "best_estimator_", model)
    model = getattr(model, "regressor_", model)
    last, _ = _innermost(model, None)
    if not hasattr(last, "summary"):
        raise TypeError(f"{type(last).__name__} has no summary.")
    if isinstance(model, Pipeline) and not hasattr(last, "feature_names_in_"):
        steps = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        if steps and all(hasattr(step, "get_feature_names_out") for step in steps):
            last = copy.copy(last)
            last.feature_names_in_ = model[:-1].get_feature_names_out()
    return last.summary(level=level)


def has_intervals(model: Any) -> bool:
    """Whether `predict_interval` works on a fitted model."""
    return hasattr(_innermost(model, None)[0], "predict_interval")


def _innermost(model: Any, X: Table) -> tuple[Any, Table]:
    """The estimator that makes the predictions, and `X` as that estimator sees it."""
    if hasattr(model, "best_estimator_"):
        return _innermost(model.best_estimator_, X)
    if isinstance(model, Pipeline):
        return _innermost(model[-1], X if X is None or len(model) == 1 else model[:-1].transform(X))
    return model, X
