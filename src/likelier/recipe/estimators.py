"""An estimator of any model, loss, penalty and optimiser that suit each other."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from likelier.core.base import fitting
from likelier.core.types import Array, Matrix, Table
from likelier.recipe import formulas
from likelier.recipe.combination import Recipe, combine
from likelier.recipe.learner import Learner
from likelier.recipe.losses import Logistic, ModifiedHuber, Poisson, Softmax
from likelier.recipe.models import Layers
from likelier.recipe.optimizers import Stochastic
from likelier.recipe.part import check_parameters
from likelier.recipe.tasks import ClassLearner, NumberLearner


def _can_stream(estimator: Any) -> bool:
    if estimator.optimizer is None:
        is_curved = getattr(estimator.loss, "has_curvature", True)
        return isinstance(estimator.model, Layers) or not is_curved
    return isinstance(estimator.optimizer, Stochastic)


def _has_probabilities(estimator: Any) -> bool:
    return estimator.loss is None or isinstance(estimator.loss, Logistic | Softmax | ModifiedHuber)


class _Assembled(Learner):
    model: Any
    loss: Any
    penalty: Any
    optimizer: Any

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the weighted mean loss plus the penalty."""
        return self._learn(X, y, sample_weight)

    def _recipe(self) -> Recipe:
        check_parameters(self)
        task = "regression" if self._is_regression else "classification"
        return combine(task, self.model, self.loss, self.penalty, self.optimizer)

    def _parameters(self) -> list[Any]:
        values = super()._parameters()
        for part in (self.model, self.loss, self.penalty, self.optimizer):
            values += getattr(part, "__dict__", {}).values()
        return values


class Regressor(NumberLearner, _Assembled):
    """A regressor made of parts. It minimises the weighted mean loss plus the penalty.

    Parameters
    ----------
    model : Linear or Layers, default=Linear()
    loss : Loss, default=Squared()
    penalty : L1, L2, L1L2 or None, default=None
    optimizer : SGD, Adam, LBFGS or Newton, default=None
        By default `Newton` where it applies, and otherwise `Adam`. `SGD` and `Adam` give the
        estimator a `partial_fit`.
    early_stopping : bool, default=False
        Whether to watch the loss on held-out rows, and keep the weights at which it was least.
    validation_fraction : float, default=0.1
    warm_start : bool, default=False
    random_state : int, RandomState or None, default=None
    verbose : bool, default=False
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        For a `Linear` model.
    coefs_, intercepts_ : list of ndarray
        For `Layers`: each one's weights, inputs by outputs, and intercepts.
    loss_curve_ : list of float
        The cost in each epoch. `loss_` is the last, and `best_loss_` the least.
    validation_scores_ : list of float or None
        Under early stopping, the share of the held-out loss that each epoch explains.
    n_iter_, t_ : int
        The iterations of the last call, and the rows that steps have been taken on.
    history_ : dict or None
        What `partial_fit` goes on from: the columns' scales and the optimiser's state.

    Examples
    --------
    >>> from likelier.recipe import Huber
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 400, 6, 8]
    >>> Regressor(loss=Huber(0.1)).fit(X, y).coef_.round(2)
    array([2.])
    """

    def __init__(
        self,
        model: Any = None,
        loss: Any = None,
        penalty: Any = None,
        optimizer: Any = None,
        *,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.penalty = penalty
        self.optimizer = optimizer
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @available_if(_can_stream)
    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._learn_more(X, y, sample_weight)

    @property
    def _is_poisson(self) -> bool:
        return isinstance(self.loss, Poisson)


class Classifier(ClassLearner, _Assembled):
    """A classifier made of parts. It has the parameters and attributes of `Regressor`.

    The default loss is `Softmax`, which for two classes is `Logistic`. With more classes, any other
    loss sets each against the rest. `validation_scores_` is minus the held-out loss.

    Parameters
    ----------
    class_weight : dict or "balanced", default=None

    Examples
    --------
    The odds are 1 to 3 in one group and 3 to 1 in the other:

    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> Classifier().fit(X, y).predict_proba([[1]]).round(3)
    array([[0.25, 0.75]])
    """

    _watches_loss = True

    def __init__(
        self,
        model: Any = None,
        loss: Any = None,
        penalty: Any = None,
        optimizer: Any = None,
        *,
        class_weight: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.penalty = penalty
        self.optimizer = optimizer
        self.class_weight = class_weight
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @available_if(_can_stream)
    def partial_fit(self, X: Table, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch on these rows. The first call names the `classes`, if its y lacks any."""
        return self._learn_more(X, y, sample_weight, classes)

    def decision_function(self, X: Table) -> Array:
        """A score for each class. Two classes share one, which is positive for the second."""
        return self._decisions(X)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`."""
        return self._log_probabilities(X, formulas.SOFTMAX if self.loss is None else self.loss.code)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Table) -> Matrix:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))
