"""Multi-layer perceptrons."""

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from likelier.core.base import fitting
from likelier.core.types import Matrix, Table, Vector
from likelier.recipe import formulas
from likelier.recipe.combination import Recipe
from likelier.recipe.learner import Learner
from likelier.recipe.losses import Loss, Poisson, Softmax, Squared
from likelier.recipe.models import Layers
from likelier.recipe.optimizers import LBFGS, SGD, Adam
from likelier.recipe.part import COUNT, check_parameters, either, one_of
from likelier.recipe.penalties import L2
from likelier.recipe.stochastic.descent import Problem
from likelier.recipe.tasks import ClassLearner, NumberLearner

_AUTO_BATCH = 200


def _can_stream(estimator: Any) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'.")
    return True


class _Perceptron(Learner):
    _rate_name = "learning_rate_init"

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Run epochs until the cost stalls."""
        return self._learn(X, y, sample_weight)

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _output_activation(self) -> str:
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        check_parameters(
            self,
            solver=one_of("adam", "sgd", "lbfgs"),
            batch_size=either("auto", COUNT),
            loss=one_of("squared_error", "poisson"),
            scoring=one_of("accuracy", "loss"),
        )
        layers = Layers(self.hidden_layer_sizes, self.activation)
        return Recipe(layers, self._loss(), L2(self.alpha), self._optimizer(), is_summed=True)

    def _optimizer(self) -> Any:
        if self.solver == "lbfgs":
            return LBFGS(max_iter=self.max_iter, tol=self.tol or 0.0, max_fun=self.max_fun)
        rate, shared = (
            self.learning_rate_init,
            {
                "batch_size": _AUTO_BATCH if self.batch_size == "auto" else self.batch_size,
                "schedule": self.learning_rate,
                "power": self.power_t,
                "max_iter": self.max_iter,
                "tol": self.tol,
                "patience": self.n_iter_no_change + 1,  # it is how many may pass
                "shuffle": self.shuffle,
            },
        )
        if self.solver == "sgd":
            return SGD(rate, momentum=self.momentum, nesterov=self.nesterovs_momentum, **shared)
        return Adam(rate, beta_1=self.beta_1, beta_2=self.beta_2, epsilon=self.epsilon, **shared)

    def _publish(self, theta: Vector, problem: Problem) -> None:
        super()._publish(theta, problem)
        self.n_layers_, self.out_activation_ = len(problem.widths), self._output_activation()


class MLPRegressor(NumberLearner, _Perceptron):
    """A network of fully connected layers that predicts one or more numbers.

    It is trained as if the columns and the targets were standardised, so their units and origins do
    not matter, and `alpha`, `tol` and the rate need no change with them.

    Parameters
    ----------
    loss : "squared_error" or "poisson", default="squared_error"
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : "relu", "tanh", "logistic" or "identity", default="relu"
    solver : "adam", "sgd" or "lbfgs", default="adam"
    alpha : float, default=1e-4
        The L2 penalty, against the sum of a batch's losses.
    batch_size : int or "auto", default="auto"
        The most rows in a step; "auto" is 200.
    learning_rate_init : float or "auto", default="auto"
        "auto" follows the layers' widths and the number of rows. If a number diverges, that is an
        error.
    learning_rate : "constant", "adaptive", "invscaling" or "optimal", default="constant"
    power_t, momentum, nesterovs_momentum, beta_1, beta_2, epsilon, max_iter, tol, shuffle, max_fun
        These and `learning_rate` are settings of `SGD`, `Adam` and `LBFGS` in `likelier.recipe`.
    n_iter_no_change : int, default=10
        The fit stops when more epochs than this in a row gain less than `tol`.
    early_stopping : bool, default=False
        Whether to watch the score on held-out rows, and keep the weights at which it was best.
    validation_fraction : float, default=0.1
    warm_start, random_state, verbose, n_jobs

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights, inputs by outputs, and intercepts, for the columns as they were given.
    loss_curve_ : list of float
        The cost in each epoch, or in each of a stream's last 1,000 batches.
    loss_, best_loss_, validation_scores_, best_validation_score_
    n_iter_, t_, n_layers_, n_outputs_, out_activation_

    Examples
    --------
    >>> X = np.linspace(-1000, 1000, 200)[:, None]
    >>> MLPRegressor(random_state=0).fit(X, abs(X[:, 0])).predict([[-500]]).round(-2)
    array([500.])
    """

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: Any = "auto",
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float | None = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        n_jobs: int | None = None,
    ) -> None:
        self.loss = loss
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.n_jobs = n_jobs

    @available_if(_can_stream)
    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._learn_more(X, y, sample_weight)

    @property
    def _is_poisson(self) -> bool:
        return isinstance(self.loss, str) and self.loss == "poisson"

    def _loss(self) -> Loss:
        return Poisson() if self._is_poisson else Squared()

    def _output_activation(self) -> str:
        return "exp" if self._is_poisson else "identity"


class MLPClassifier(ClassLearner, _Perceptron):
    """A network of fully connected layers that gives the probability of each class.

    It has the parameters and attributes of `MLPRegressor`, but for `loss`. y may also be a column
    of 0 and 1 for each of several labels.

    Parameters
    ----------
    scoring : "accuracy" or "loss", default="accuracy"
        What early stopping watches. The loss gives better probabilities.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
    >>> MLPClassifier(max_iter=1000, random_state=0).fit(X, y).predict([[0, 1], [1, 1]]).tolist()
    ['other', 'same']
    """

    _takes_several = True

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: Any = "auto",
        learning_rate: str = "constant",
        learning_rate_init: Any = "auto",
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float | None = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        scoring: str = "accuracy",
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun
        self.scoring = scoring
        self.n_jobs = n_jobs

    @available_if(_can_stream)
    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call names the `classes`, if its y lacks any."""
        return self._learn_more(X, y, sample_weight, classes)

    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`."""
        return self._log_probabilities(X, formulas.SOFTMAX)

    def predict_proba(self, X: Table) -> Matrix:
        """The probability of each of `classes_`, or of each label."""
        return np.exp(self.predict_log_proba(X))

    @property
    def _watches_loss(self) -> bool:  # type: ignore[override]
        return self.scoring == "loss"

    def _loss(self) -> Loss:
        return Softmax()

    def _output_activation(self) -> str:
        return "softmax" if self.n_outputs_ > 1 and not self.is_multilabel_ else "logistic"
