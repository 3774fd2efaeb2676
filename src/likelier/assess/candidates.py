"""The models that `compare` tries. Adding one takes one entry in `CANDIDATES`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelier.assess.baseline import BaselineClassifier, BaselineRegressor
from likelier.core.encoder import TableEncoder
from likelier.core.types import Array, Matrix
from likelier.density.classifier import BayesClassifier
from likelier.graphical.learning.classifier import TreeAugmentedClassifier
from likelier.kernels import RBF
from likelier.linear.lasso import Lasso
from likelier.linear.logistic import LogisticRegression
from likelier.linear.path import least_zeroing_l1
from likelier.linear.ridge import RidgeCV
from likelier.neighbors.supervised import KNeighborsClassifier, KNeighborsRegressor
from likelier.neural.perceptron import MLPClassifier, MLPRegressor
from likelier.svm.classifier import SVC
from likelier.svm.regressor import SVR
from likelier.tree.classifier import DecisionTreeClassifier
from likelier.tree.regressor import DecisionTreeRegressor

BASELINE = "baseline"


@dataclass(frozen=True)
class Candidate:
    """A model, and the settings among which it is tuned."""

    name: str
    task: str
    estimator: Any
    #: The settings to try on encoded rows and their targets, simplest first: a tie keeps the first.
    grid: Callable[[Matrix, Array], list[dict[str, Any]]] | None = None
    #: The same where rows depend on each other, if `grid` chooses by leaving one out.
    wide_grid: Callable[[Matrix, Array], list[dict[str, Any]]] | None = None
    #: Parameters that are set only after tuning, because they cost time and change no ranking.
    finish: Mapping[str, Any] = field(default_factory=dict)
    #: None gives the model the raw table.
    encoder: TableEncoder | None = field(
        default_factory=lambda: TableEncoder(mark_blanks=True, max_levels=100)
    )
    #: From the numbers of training rows and encoded columns, why it is too costly, or nothing.
    objection: Callable[[int, int], str] | None = None
    #: Whether it is the user's own, which is then fitted as it is.
    is_given: bool = False


def _quadratic(most_rows: float, most_work: float) -> Callable[[int, int], str]:
    def objection(n_rows: int, width: int) -> str:
        is_costly = n_rows > most_rows or float(n_rows) ** 2 * width > most_work
        reason = f"Its time grows with the square of the {n_rows:,} rows. Name it to try it anyway."
        return reason * is_costly

    return objection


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


def _neighbours_grid(X: Matrix, y: Array, *models: Any, loss: str) -> list[dict[str, Any]]:
    """The one best setting, by leave-one-out: a query scores every number of neighbours."""
    losses = [model.fit(X, y).leave_one_out(100, max_rows=2000)[loss] for model in models]
    best = int(np.argmin([each.min() for each in losses]))
    return [models[best].get_params() | {"n_neighbors": int(losses[best].idxmin())}]


def _votes_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    settings = ("uniform", 1.0), ("distance", 1.0), ("distance", 0.1)
    models = (KNeighborsClassifier(weights=weights, smoothing=s) for weights, s in settings)
    return _neighbours_grid(X, y, *models, loss="log_loss")


def _counts_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    return [{"n_neighbors": k} for k in (100, 30, 10, 3, 1) if k <= max(len(y) // 8, 1)]


def _means_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    models = (KNeighborsRegressor(weights=weights) for weights in ("uniform", "distance"))
    return _neighbours_grid(X, y, *models, loss="rmse")


def _mlp_grid(X: Matrix, y: Array) -> list[dict[str, Any]]:
    """With many rows, one fit that stops early. With few, none can be spared, so a penalty."""
    if len(y) >= 2000:
        is_long = len(y) >= 100_000  # an epoch has so many steps that a stall shows at once
        stall = {"n_iter_no_change": 1, "tol": 2e-3} if is_long else {"n_iter_no_change": 3}
        return [{"early_stopping": True, "learning_rate": "adaptive", **stall}]
    epochs = 200 // -(-len(y) // 200) + 20
    return [{"alpha": alpha, "tol": None, "max_iter": epochs} for alpha in (10.0, 2.0, 0.3, 0.01)]


_SVM_LIMIT, _KNN_LIMIT = _quadratic(40_000, 5e11), _quadratic(200_000, 8e11)
_CLASSES, _NUMBERS = "classification", "regression"
_PRUNED: dict[str, Any] = {"ccp_alpha": "cv", "smoothing": "cv"}

#: From the quickest, so that a time budget cuts the slow ones.
CANDIDATES = (
    Candidate(BASELINE, _CLASSES, BaselineClassifier()),
    Candidate(BASELINE, _NUMBERS, BaselineRegressor()),
    Candidate(
        "logistic",
        _CLASSES,
        LogisticRegression(),
        lambda X, y: [{"C": 10.0**k} for k in range(-3, 3)],
    ),
    Candidate("ridge", _NUMBERS, RidgeCV(tuple(10.0 ** (k / 2) for k in range(-6, 13)))),
    Candidate("naive_bayes", _CLASSES, BayesClassifier(), encoder=None),
    Candidate("lasso", _NUMBERS, Lasso(), _lasso_grid),
    Candidate("tree", _CLASSES, DecisionTreeClassifier(**_PRUNED), encoder=None),
    Candidate("tree", _NUMBERS, DecisionTreeRegressor(**_PRUNED), encoder=None),
    Candidate("tan", _CLASSES, TreeAugmentedClassifier(), encoder=None),
    Candidate(
        "knn",
        _CLASSES,
        KNeighborsClassifier(smoothing=1.0),
        _votes_grid,
        _counts_grid,
        objection=_KNN_LIMIT,
    ),
    Candidate(
        "knn", _NUMBERS, KNeighborsRegressor(), _means_grid, _counts_grid, objection=_KNN_LIMIT
    ),
    Candidate("mlp", _CLASSES, MLPClassifier(128, max_iter=1000, scoring="loss"), _mlp_grid),
    Candidate("mlp", _NUMBERS, MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=1000), _mlp_grid),
    Candidate(
        "svm",
        _CLASSES,
        SVC(),
        lambda X, y: _rbf_grid(X, (1.0, 10.0, 100.0)),
        finish={"probability": True},
        objection=_SVM_LIMIT,
    ),
    Candidate("svm", _NUMBERS, SVR(), _svr_grid, objection=_SVM_LIMIT),
)
