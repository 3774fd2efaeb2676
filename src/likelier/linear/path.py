"""Coefficients along a range of penalties."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from likelier.core.checks import check_integer
from likelier.core.inputs import check_features
from likelier.core.targets import read_labels, read_numbers
from likelier.core.types import Table, Vector
from likelier.linear.base import LinearModel
from likelier.recipe.design import Design


def coefficient_path(
    model: Any, X: Table, y: Any, strengths: Any = 30, sample_weight: Any = None
) -> pd.DataFrame:
    """A penalised linear model's coefficients at each of several values of its `alpha` or `C`.

    Parameters
    ----------
    model : estimator
        A likelier linear model that has `alpha` or `C`. It is not changed.
    strengths : int or array-like, default=30
        The values, or how many to spread from a penalty that leaves next to nothing of the weights.
        With an L1 part they end at a thousandth of that, and otherwise where the penalty hardly
        changes the weights.

    Returns
    -------
    DataFrame
        A row for each value, from the strongest penalty, and a column for each term.

    Examples
    --------
    >>> from likelier import Lasso
    >>> coefficient_path(Lasso(), [[-1], [1]], [-2, 2], [0.5, 1.0, 2.0])
    term   intercept   x0
    alpha
    2.0          0.0  0.0
    1.0          0.0  1.0
    0.5          0.0  1.5
    """
    parameters = model.get_params() if isinstance(model, LinearModel) else {}
    name = "alpha" if "alpha" in parameters else "C"
    if name not in parameters:
        raise TypeError(
            f"coefficient_path needs a likelier linear model with alpha or C, not {model!r}."
        )
    if np.ndim(strengths) == 0:
        check_integer("strengths", strengths, at_least=2)
        strengths = _range(model, X, y, sample_weight, strengths)
    strengths = np.sort(np.asarray(strengths, np.float64))[:: -1 if name == "alpha" else 1]

    rows = []
    for fit in walk(model, X, y, name, strengths, sample_weight):
        index, estimates = fit._labelled_estimates()
        rows.append(pd.Series(estimates.ravel(), index))
    return pd.DataFrame(rows, pd.Index(strengths, name=name))


def walk(
    model: Any, X: Table, y: Any, name: str, values: Vector, sample_weight: Any = None
) -> Iterator[Any]:
    """One copy of the model, fitted at each value in turn, from the last fit where it can."""
    model = clone(model)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True)
    for value in values:
        yield model.set_params(**{name: float(value)}).fit(X, y, sample_weight)


def least_zeroing_l1(model: Any, X: Table, y: Any, sample_weight: Any = None) -> float:
    """The penalty on the summed loss from which its L1 part keeps all weights at zero."""
    design = _design(model, X, sample_weight)
    weights = design.weights
    if is_classifier(model):
        classes, labels = read_labels("coefficient_path", y, len(weights))
        Y = model._slope_per_error * (labels == np.arange(len(classes))[:, None])
    else:
        y = read_numbers("coefficient_path", y, len(weights), several=True)
        Y = y.reshape(len(weights), -1).T
    Y = Y - (Y @ weights / weights.sum())[:, None] * design.intercept
    slope = np.abs(design.adjoint(design.X, Y * weights)[:, design.intercept :]).max()
    return (float(slope) or 1.0) / (_l1_ratio(model) or 1.0)


def _l1_ratio(model: Any) -> float:
    return 1.0 if getattr(model, "penalty", None) == "l1" else getattr(model, "l1_ratio", 0.0)


def _design(model: Any, X: Table, sample_weight: Any) -> Design:
    probe = clone(model)
    with probe._training(X) as X:
        check_features(probe, X)
        return probe._design(X, sample_weight)


def _range(model: Any, X: Table, y: Any, sample_weight: Any, count: int) -> Vector:
    design = _design(model, X, sample_weight)
    if _l1_ratio(model):
        penalties = least_zeroing_l1(model, X, y, sample_weight) * np.geomspace(1, 1e-3, count)
    else:
        scatter = design.scatter[design.intercept :]
        scatter = scatter[scatter > 0] if scatter.any() else np.ones(1)
        penalties = np.geomspace(10 * scatter.sum(), 1e-5 * scatter.min(), count)
    if hasattr(model, "C"):
        return 1 / penalties
    return penalties / design.weights.sum() if model._averages_loss else penalties
