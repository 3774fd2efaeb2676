"""Linear models that learn from one row at a time: presets of `likelier.recipe`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from likelier.core.base import fitting
from likelier.core.checks import check_number
from likelier.core.types import Array, Matrix, Table, Vector
from likelier.linear.base import SparseCoefficients
from likelier.recipe import losses
from likelier.recipe.combination import Recipe
from likelier.recipe.learner import Learner
from likelier.recipe.models import Linear
from likelier.recipe.optimizers import SGD
from likelier.recipe.part import NOT_NEGATIVE, POSITIVE, check_parameters, either, one_of
from likelier.recipe.penalties import L1L2
from likelier.recipe.tasks import ClassLearner, NumberLearner

_OF_NUMBERS: dict[str, Callable[[float], losses.Loss]] = {
    "squared_error": lambda _: losses.Squared(),
    "huber": losses.Huber,
    "epsilon_insensitive": losses.EpsilonInsensitive,
    "squared_epsilon_insensitive": losses.SquaredEpsilonInsensitive,
}
_OF_CLASSES: dict[str, Callable[[float], losses.Loss]] = {
    "hinge": lambda _: losses.Hinge(),
    "log_loss": lambda _: losses.Logistic(),
    "modified_huber": lambda _: losses.ModifiedHuber(),
    "squared_hinge": lambda _: losses.SquaredHinge(),
    "perceptron": lambda _: losses.Hinge(0.0),
    **_OF_NUMBERS,
}


class _OnlineModel(SparseCoefficients, Learner):
    _rate_name, _first_t = "eta0", 1

    @fitting
    def fit(
        self,
        X: Table,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Run epochs until the cost stalls, from `coef_init` and `intercept_init` if given."""
        is_given = coef_init is not None or intercept_init is not None
        start = partial(_start, coef_init, intercept_init) if is_given else None
        return self._learn(X, y, sample_weight, start)

    def _recipe(self) -> Recipe:
        known, ratio = (
            _OF_NUMBERS if self._is_regression else _OF_CLASSES,
            partial(check_number, at_least=0, at_most=1),
        )
        check_parameters(
            self,
            loss=one_of(*known),
            penalty=one_of("l2", "l1", "elasticnet", None),
            l1_ratio=ratio if self.penalty == "elasticnet" else either(None, ratio),
            epsilon=POSITIVE if self.loss == "huber" else NOT_NEGATIVE,
        )
        l1_ratio = self.l1_ratio if self.penalty == "elasticnet" else float(self.penalty == "l1")
        optimizer = SGD(
            self.eta0,
            schedule=self.learning_rate,
            power=self.power_t,
            average=self.average,
            max_iter=self.max_iter,
            tol=self.tol,
            patience=self.n_iter_no_change,
            shuffle=self.shuffle,
        )
        penalty = L1L2(self.alpha if self.penalty else 0.0, l1_ratio)
        return Recipe(
            Linear(self.fit_intercept), known[self.loss](self.epsilon), penalty, optimizer
        )


def _start(coef: Any, intercept: Any, widths: tuple[int, ...]) -> Vector:
    theta = np.zeros((widths[0] + 1, widths[1]))
    for name, given, part in [
        ("coef_init", coef, theta[:-1].T),
        ("intercept_init", intercept, theta[-1]),
    ]:
        if given is not None:
            given = np.asarray(given, np.float64)
            if np.squeeze(given).shape != np.squeeze(part).shape or not np.isfinite(given).all():
                raise ValueError(
                    f"{name} must be finite, of shape {part.shape}; it has {given.shape}."
                )
            part[:] = given.reshape(part.shape)
    return theta.ravel()


class SGDRegressor(NumberLearner, _OnlineModel):
    r"""Linear regression by stochastic gradient descent, on a table or a stream.

    .. math:: \min_{w, b} \frac{\sum_i s_i L(w^T x_i + b, y_i)}{\sum_i s_i} + \alpha R(w)

    Parameters
    ----------
    loss : "squared_error", "huber", "epsilon_insensitive" or "squared_epsilon_insensitive"
    epsilon : float, default=0.1
        Where the last three losses bend, in the target's units.
    penalty : "l2", "l1", "elasticnet" or None, default="l2"
    alpha, l1_ratio : float, default=1e-4 and 0.15
    eta0 : float or "auto", default="auto"
        "auto" adapts each weight's step to the scale of its column and of the target. A number is
        the first rate, on the columns as they are; if it diverges, that is an error.
    learning_rate : "invscaling", "optimal", "constant" or "adaptive", default="invscaling"
    power_t, average, max_iter, tol, n_iter_no_change, shuffle
        These and `learning_rate` are the settings of `likelier.recipe.SGD`.
    early_stopping : bool, default=False
        Whether to watch the score on held-out rows, and keep the weights at which it was best.
    validation_fraction : float, default=0.1
    fit_intercept, warm_start, random_state, verbose, n_jobs

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
    intercept_ : ndarray of shape (1,)
    loss_curve_ : list of float
        The cost in each epoch, or in each of a stream's last 1,000 batches.
    n_iter_, t_ : int
        The epochs of the last call, and 1 more than the steps taken.

    Examples
    --------
    One step is w += rate * (y - f(x)) * x:

    >>> model = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.1)
    >>> model.partial_fit([[1.0, 2.0]], [3.0]).coef_
    array([0.3, 0.6])
    """

    _takes_several = False

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: Any = "auto",
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average

    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._learn_more(X, y, sample_weight)


def _has_probabilities(estimator: Any) -> bool:
    if estimator.loss not in ("log_loss", "modified_huber"):
        raise AttributeError(f"loss={estimator.loss!r} gives no probabilities. Use 'log_loss'.")
    return True


class SGDClassifier(ClassLearner, _OnlineModel):
    """A linear classifier by stochastic gradient descent, each class against the rest.

    It has the parameters and attributes of `SGDRegressor`, with a row of `coef_` for each class, or
    one row for two classes.

    Parameters
    ----------
    loss : "hinge", "log_loss", "modified_huber", "squared_hinge" or "perceptron", default="hinge"
        Or one of the regressor's, on targets of ±1.
    learning_rate : str, default="optimal"
    class_weight : dict or "balanced", default=None

    Examples
    --------
    One step is w += rate * (y - f(x)) * x, where f is the probability:

    >>> model = SGDClassifier("log_loss", penalty=None, learning_rate="constant", eta0=0.1)
    >>> model.partial_fit([[1.0, 2.0]], [1], classes=[0, 1]).coef_
    array([[0.05, 0.1 ]])
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: Any = "auto",
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: int = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average

    def partial_fit(self, X: Table, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One epoch on these rows. The first call names the `classes`, if its y lacks any."""
        return self._learn_more(X, y, sample_weight, classes)

    def decision_function(self, X: Table) -> Array:
        """A score for each class. Two classes share one, which is positive for the second."""
        return self._decisions(X)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`."""
        return self._log_probabilities(X, _OF_CLASSES[self.loss](0.0).code)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Table) -> Matrix:
        """The probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))
