"""The models that `compare` tries. Adding one takes one entry in `CANDIDATES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelier.assess.baseline import BaselineClassifier, BaselineRegressor
from likelier.core.encoder import TableEncoder
from likelier.core.types import Array, Matrix
from likelier.kernels import RBF
from likelier.linear.lasso import Lasso
from likelier.linear.logistic import LogisticRegression
from likelier.linear.path import least_zeroing_l1
from likelier.linear.ridge import RidgeCV
from likelier.svm.classifier import SVC
from likelier.svm.regressor import SVR

BASELINE = "baseline"


@dataclass(frozen=True)
class Candidate:
    """A model, and the settings among which it is tuned."""

    name: str
    task: str
    estimator: Any
    #: The settings to try on encoded rows and their targets, simplest first: a tie keeps the first.
    grid: Callable[[Matrix, Array], list[dict[str, Any]]] | None = None
    #: Parameters that are set only after tuning, because they cost time and change no ranking.
    finish: Mapping[str, Any] = field(default_factory=dict)
    encoder: TableEncoder = field(
        default_factory=lambda: TableEncoder(mark_blanks=True, max_levels=100)
    )


def _rbf_grid(X: Matrix, costs: tuple[float, ...], **fixed: float) -> list[dict[str, Any]]:
    gamma = float(RBF().fitted(X, np.ones(len(X))).gamma)
    return [{"C": C, "gamma": gamma * factor, **fixed} for C in costs for factor in (0.2, 1.0, 3.0)]


def _svr_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    unit = float(y.std()) or 1.0  # C, epsilon and tol are in the target's units
    costs = (0.3 * unit, 3 * unit, 30 * unit)
    return _rbf_grid(X, costs, epsilon=0.1 * unit, tol=1e-3 * max(unit, 1.0))


def _lasso_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    strongest = least_zeroing_l1(Lasso(), X, y) / len(y)
    return [{"alpha": float(alpha)} for alpha in strongest * np.geomspace(1, 1e-4, 9)]


CANDIDATES = (
    Candidate(BASELINE, "classification", BaselineClassifier()),
    Candidate(BASELINE, "regression", BaselineRegressor()),
    Candidate(
        "svm",
        "classification",
        SVC(),
        lambda X, y: _rbf_grid(X, (1.0, 10.0, 100.0)),
        {"probability": True},
    ),
    Candidate(
        "logistic",
        "classification",
        LogisticRegression(),
        lambda X, y: [{"C": 10.0**k} for k in range(-3, 3)],
    ),
    Candidate("ridge", "regression", RidgeCV(tuple(10.0 ** (k / 2) for k in range(-6, 13)))),
    Candidate("lasso", "regression", Lasso(), _lasso_grid),
    Candidate("svm", "regression", SVR(), _svr_grid),
)
