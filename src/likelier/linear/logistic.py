"""Logistic regression."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.progress import progress
from likelier.core.targets import read_classes, read_weights
from likelier.core.types import Array, Data, Matrix, Table, Vector
from likelier.linear.base import LinearClassifier
from likelier.linear.firth import FirthObjective
from likelier.linear.inference import read_clusters, repeats
from likelier.linear.likelihood import LikelihoodModel
from likelier.recipe.design import Design
from likelier.recipe.losses import Logistic, Softmax
from likelier.recipe.objective import Objective
from likelier.recipe.penalties import Penalty

_SOLVERS = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
_L1_RATIOS = {"l1": 1.0, "l2": 0.0}


class LogisticModel(LinearClassifier, LikelihoodModel):
    """A classifier whose scores are log-odds, or log-probabilities up to a constant."""

    class_weight: Any
    _ratio = "odds_ratio"
    _separation_remedy = "Use a finite C or, for two classes, firth=True."

    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(scores[:, None] * [-1.0, 1.0])
        return special.log_softmax(scores, axis=1)

    def predict_proba(self, X: Table) -> Matrix:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _objective(self, X: Data, y: Any, weights: Vector, l1: float, l2: float) -> Objective:
        """Set `classes_`, and pose the cost."""
        classes = read_classes(type(self).__name__, y, weights, self.class_weight)
        self.classes_, count = classes.names, len(classes.names)
        design = Design(X, classes.weights, self.fit_intercept)
        target, loss = (
            (2.0 * classes.labels - 1, Logistic())
            if count == 2
            else (classes.labels, Softmax(count))
        )
        return Objective(
            design, target, loss, Penalty.on_weights(X.shape[1], design.intercept, l1, l2)
        )

    def _set_coefficients(self, design: Design, theta: Matrix) -> None:
        if len(theta) > 1 and design.intercept:  # only the intercepts' differences matter
            common = design.by_row(np.ravel, theta.mean(axis=0, keepdims=True))
            theta[:, 0] -= design.weights @ common / design.weights.sum()
        self.coef_, self.intercept_ = design.coefficients(theta)
        self.n_iter_ = np.array([self.n_iter_], np.int32)

    def _estimates(self) -> tuple[pd.Index | None, Matrix]:
        _, estimates = super()._estimates()
        if len(estimates) == 1:
            return None, estimates
        return pd.Index(self.classes_[1:], name="class"), estimates[1:] - estimates[0]

    def _context(self) -> dict[str, Any]:
        first, *others = self.classes_.tolist()
        modelled = {"modelled_class": others[0]} if len(others) == 1 else {}
        return {**modelled, "reference_class": first, **super()._context()}

    def _classes_of(self, objective: Objective) -> list[Array]:
        return [objective.y == label for label in np.unique(objective.y)]


class LogisticRegression(LogisticModel):
    r"""Logistic regression for two or more classes, with standard errors and odds ratios.

    .. math:: \min_{w, b} C \sum_i -s_i \log p(y_i \mid x_i)
        + \rho \|w\|_1 + \tfrac12 (1 - \rho) \|w\|^2

    Parameters
    ----------
    C : float, default=1.0
        The inverse strength of the penalty. `float("inf")` is maximum likelihood.
    l1_ratio : float, default=0.0
        :math:`\rho`.
    penalty : "l1", "l2", "elasticnet" or None
        scikit-learn's older way to set `l1_ratio`, or with None `C=inf`.
    firth : bool, default=False
        For two classes: Jeffreys's prior in place of a penalty. It removes most of the bias of
        maximum likelihood, and gives finite estimates under separation.
    std_errors : "model" or "robust", default="model"
        Without a penalty. `fit` takes `clusters` too. With `class_weight` they are always robust.
    tol : float, default=1e-4
        A penalised fit ends within about `tol` / 100 of its least cost, and usually `tol`².
    max_iter : int, default=100
        The most Hessians.
    fit_intercept : bool, default=True
        It is never penalised.
    class_weight : dict or "balanced", default=None
    warm_start : bool, default=False
    verbose : int, default=0
    n_jobs : int, default=None
        Threads; None is all of them.
    solver, dual, intercept_scaling, random_state
        Accepted, and without effect: the method is chosen from the data.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)

    Examples
    --------
    The odds are 1 to 3 in one group and 3 to 1 in the other:

    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> LogisticRegression(C=float("inf")).fit(X, y).summary()["odds_ratio"].round(4).to_dict()
    {'intercept': 0.3333, 'x0': 9.0}
    """

    _runs_on_devices = True

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        firth: bool = False,
        std_errors: str = "model",
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.firth = firth
        self.std_errors = std_errors

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Fit. `clusters` labels groups of rows whose errors may be related."""
        strength, ratio = self._checked_penalty()
        with (
            self._training(X, unpenalised=not strength) as X,
            progress("LogisticRegression", 1, bool(self.verbose)) as advance,
        ):
            weights = read_weights(sample_weight, X.shape[0])
            groups = read_clusters(self.std_errors, clusters, len(weights))
            objective = self._objective(X, y, weights, strength * ratio, strength * (1 - ratio))
            if self.firth and len(self.classes_) > 2:
                raise ValueError(f"firth=True is for two classes, and y has {len(self.classes_)}.")
            if strength:
                self._refuse_robust_errors(clusters)
                theta = self._fit_penalised(objective)
            else:
                is_robust = self.std_errors == "robust" or self.class_weight is not None
                counts = repeats(weights) * (objective.design.weights > 0)
                theta = self._fit_unpenalised(objective, counts, groups, is_robust)
            advance(1)
        self._set_coefficients(objective.design, theta)
        return self

    def _checked_penalty(self) -> tuple[float, float]:
        """The penalty's strength, and its share that is L1."""
        check_choice("penalty", self.penalty, ("deprecated", "l1", "l2", "elasticnet", None))
        check_number("C", self.C, above=0, infinite=True)
        check_number("l1_ratio", self.l1_ratio or 0, at_least=0, at_most=1)
        check_number("tol", self.tol, at_least=0)
        check_number("intercept_scaling", self.intercept_scaling, above=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_choice("solver", self.solver, _SOLVERS)
        for name in ("dual", "warm_start", "firth"):
            check_choice(name, getattr(self, name), (True, False))
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio from 0 to 1, not None.")
        ratio = _L1_RATIOS.get(str(self.penalty), self.l1_ratio or 0.0)
        if self.firth and (ratio or self.C not in (1.0, np.inf)):
            raise ValueError(
                "firth=True takes the place of the penalty. Leave C and l1_ratio alone."
            )
        return 0.0 if self.firth or self.penalty is None else 1 / self.C, ratio

    def _likelihood(self, objective: Objective) -> Objective:
        return FirthObjective(**vars(objective)) if self.firth else objective

    def _method(self) -> tuple[str, str]:
        return ("Firth's penalised likelihood", "Jeffreys") if self.firth else super()._method()
