"""The estimator behind every recipe and preset: `fit`, `partial_fit` and the scores."""

from collections.abc import Callable
from operator import is_
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Estimator, fitting
from likelier.core.exceptions import warn
from likelier.core.inputs import as_dense, check_features, read_features
from likelier.core.progress import progress
from likelier.core.threads import using
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.recipe.combination import Recipe
from likelier.recipe.design import NotFiniteError
from likelier.recipe.full_batch import fit_layers, fit_linear
from likelier.recipe.models import Weights
from likelier.recipe.part import parameter_names
from likelier.recipe.stochastic.batches import BatchDescent
from likelier.recipe.stochastic.descent import (
    Descent,
    Examples,
    Problem,
    check_history,
    is_thin,
    new_history,
)
from likelier.recipe.stochastic.epochs import (
    Course,
    DivergedError,
    checked_epoch,
    is_bouncing,
    run_epochs,
)
from likelier.recipe.stochastic.held_out import hold_out, share_explained
from likelier.recipe.stochastic.online import OnlineDescent
from likelier.recipe.stochastic.scaling import CUT, ROWS

#: A stream's `loss_curve_` holds only this many of its last batches.
MAX_CURVE = 1000
# From this size, loops are compiled to read float32, in place of a float64 copy.
_MANY_CELLS = 2**22
_CAUTIONS = (1.0, 0.1, 0.01)
_RESHAPED = "The weights do not have the shapes that the columns and layers call for. Call fit."


class _Stream(NamedTuple):
    """A solver that `partial_fit` keeps while the estimator's parameters are the same objects."""

    parameters: list[Any]
    descent: Descent


class Learner(Estimator):
    """Subclasses give a recipe, read their kind of target, and name the fitted weights."""

    history_: dict[str, Any] | None
    loss_curve_: list[float]
    validation_scores_: list[float] | None
    best_validation_score_: float | None
    best_loss_: float | None
    random_state: Any
    verbose: Any
    n_jobs: int | None
    early_stopping: bool
    validation_fraction: float
    _is_regression = True
    #: What this class calls the rate, and where it starts to count `t_`.
    _rate_name, _first_t = "rate", 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _recipe(self) -> Recipe:
        """Check the parameters, and name the parts."""
        raise NotImplementedError

    def _targets(self, X: Data, y: Any, sample_weight: Any, classes: Any) -> tuple[Matrix, Vector]:
        """Rows of targets, and the rows' weights. The first call sets `n_outputs_`."""
        raise NotImplementedError

    def _held_out_score(self, scores: Matrix, y: Matrix, weights: Vector, recipe: Recipe) -> float:
        """What early stopping watches. Higher is better, and it has no units."""
        return share_explained(scores, y, weights, recipe)

    def _learn(self, X: Table, y: Any, sample_weight: Any, start: Any = None) -> Self:
        """The body of `fit`. `start` makes the first weights from the layers' widths."""
        recipe = self._recipe()
        examples = self._examples(X, y, sample_weight, None, reset=True, is_batch=False)
        problem = self._problem(recipe, examples, is_thin(examples.X))
        recipe, random = problem.recipe, check_random_state(self.random_state)
        seed, theta = int(random.randint(2**31 - 1)), (start or self._warm_start)(problem.widths)
        if self.early_stopping and not recipe.is_stochastic:
            raise ValueError("early_stopping=True needs epochs to stop between: use SGD or Adam.")
        validate = None
        if self.early_stopping:
            examples, validate = hold_out(
                examples, problem, self.validation_fraction, random, self._held_out_score
            )

        with progress(
            type(self).__name__, recipe.optimizer.max_iter, bool(self.verbose)
        ) as advance:
            if recipe.is_linear and not recipe.is_stochastic:
                check_features(self, examples.X)
                try:
                    course, history = fit_linear(problem, examples, theta), None
                except NotFiniteError:
                    self._refuse_values(examples.X)
                advance(recipe.optimizer.max_iter)
            else:
                descent = self._solver(problem, is_whole_set=True)

                def run(descent: Any) -> Course:
                    if recipe.is_stochastic:
                        return run_epochs(descent, validate, advance)
                    return fit_layers(descent, advance)

                course = self._attempt(descent, theta, new_history(problem, seed), examples, run)
                history = descent.finish() if recipe.is_stochastic else None
                self._check_rate(descent, course.costs[-1], len(examples.order) * course.n_iter)
        self._record(course, history, problem)
        if not course.converged:
            warn(
                f"{type(self).__name__} was still improving when it reached max_iter="
                f"{recipe.optimizer.max_iter}. Raise max_iter or tol, or stop early.",
                ConvergenceWarning,
            )
        return self

    def _learn_more(self, X: Table, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        """The body of `partial_fit`: one epoch. Nothing is changed unless it succeeds."""
        if "n_outputs_" not in self.__dict__:
            return self._open_stream(X, y, sample_weight, classes)
        examples = self._examples(X, y, sample_weight, classes, reset=False, is_batch=True)
        return self._continue(examples, self._theta()) if len(examples.order) else self

    @fitting
    def _open_stream(self, X: Table, y: Any, sample_weight: Any, classes: Any) -> Self:
        self._recipe()
        examples = self._examples(X, y, sample_weight, classes, reset=True, is_batch=True)
        self.history_, self.loss_curve_ = None, []
        self.validation_scores_ = self.best_validation_score_ = None
        return self._continue(examples, None)

    def _continue(self, examples: Examples, theta: Vector | None) -> Self:
        stream, parameters, history = self._derived.get("stream"), self._parameters(), self.history_
        if stream is None or not all(map(is_, parameters, stream.parameters)):
            if self.early_stopping:
                raise ValueError("partial_fit has no rows to hold out. Set early_stopping=False.")
            is_sparse = is_thin(examples.X) if history is None else history["is_sparse"]
            problem = self._problem(self._recipe(), examples, is_sparse)
            if theta is not None and self._weights().widths != problem.widths:
                raise ValueError(_RESHAPED)
            if history is not None:
                check_history(history, problem)
            stream = _Stream(parameters, self._solver(problem, is_whole_set=False))
        descent = stream.descent
        if theta is not None and len(theta) != descent.size:
            raise ValueError(_RESHAPED)
        if history is None:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            history = new_history(descent.problem, seed)
        self._derived = {}  # a solver that fails holds on to its rows
        cost = self._attempt(descent, theta, history, examples, checked_epoch)
        self._check_rate(descent, cost, len(examples.order))
        self._publish(descent.theta(), descent.problem)
        self.history_, self.n_iter_, self.loss_ = descent.finish(), 1, cost
        self.t_ = int(descent.clock[ROWS]) + self._first_t
        self.best_loss_ = min(cost, self.__dict__.get("best_loss_") or cost)
        self.loss_curve_.append(cost)
        del self.loss_curve_[:-MAX_CURVE]
        self._derived["stream"] = stream
        return self

    def _attempt(
        self, descent: Descent, theta: Any, history: Any, examples: Examples, run: Callable
    ) -> Any:
        """`run(descent)`. If a default rate diverges, it starts again with a shorter one."""
        examples = examples.stored(descent.is_sparse)
        for caution in _CAUTIONS:
            try:
                descent.begin(theta, history, examples)
                if caution < 1:
                    descent.clock[CUT] *= caution
                return run(descent)
            except NotFiniteError:
                self._refuse_values(examples.X)
            except DivergedError as error:
                cost = error.args[0]
                if descent.own_rate:
                    break
        reached = f"reached {cost:.3g}" if cost < np.inf else "overflowed"
        raise ValueError(
            f"{type(self).__name__} diverged: its cost {reached}. {self._remedy(descent)}"
        )

    def _check_rate(self, descent: Descent, cost: float, n_rows: int) -> None:
        if is_bouncing(descent, cost, n_rows):
            message = f"{type(self).__name__} costs far more than a blind guess."
            warn(f"{message} {self._remedy(descent)}", ConvergenceWarning)

    def _remedy(self, descent: Descent) -> str:
        if not descent.own_rate:
            return "Look for extreme values or weights, and check any loss of your own."
        return (
            f"{self._rate_name}={descent.own_rate:g} is too large for this data. Lower it, or use "
            f"{self._rate_name}='auto', which adapts to the scale of the columns."
        )

    def _refuse_values(self, X: Data) -> NoReturn:
        check_features(self, X)
        raise ValueError(
            "The data's values are too large to square in float64. Rescale them."
        ) from None

    def _rows(self, X: Table, least: int, **options: Any) -> Data:
        """Not yet searched for blanks. A float32 array of at `least` so many cells stays so."""
        options |= {"coding": self._coding, "check": False}
        if type(X) is np.ndarray and X.dtype == np.float32 and X.ndim == 2 and X.size >= least:
            read_features(self, X[:1].astype(np.float64), **options)
            if self.schema_ is None:
                return X
        return read_features(self, X, **options)

    def _examples(
        self, X: Table, y: Any, sample_weight: Any, classes: Any, *, reset: bool, is_batch: bool
    ) -> Examples:
        X = self._rows(X, _MANY_CELLS, reset=reset, is_batch=is_batch)
        y, weights = self._targets(X, y, sample_weight, classes)
        order = np.flatnonzero(weights) if len(weights) else np.arange(len(y))
        if len(order) < len(y) or self.early_stopping:  # the solver sees only the rows it uses
            check_features(self, X)
        if reset and not len(order):
            raise ValueError("Every row has a weight of zero, once class_weight is applied.")
        return Examples(X, y, weights, order)

    def _problem(self, recipe: Recipe, examples: Examples, is_sparse: bool) -> Problem:
        n_targets, hidden = examples.y.shape[1], (size for size, _ in recipe.model.hidden())
        widths = examples.X.shape[1], *hidden, self.n_outputs_
        recipe = recipe.for_outputs(n_targets, self.n_outputs_)
        return Problem(
            recipe, widths, recipe.activations, n_targets, self._is_regression, is_sparse
        )

    def _solver(self, problem: Problem, is_whole_set: bool) -> Descent:
        if problem.recipe.is_online:
            return OnlineDescent(problem)
        return BatchDescent(problem, self.n_jobs, is_whole_set)

    def _warm_start(self, widths: tuple[int, ...]) -> Vector | None:
        if "n_outputs_" not in self._earlier:
            return None
        weights = _weights_in(self._earlier)
        is_same = np.array_equal(self._earlier.get("classes_", ()), getattr(self, "classes_", ()))
        if weights.widths != widths or not is_same:
            raise ValueError("warm_start needs the same columns, layers and classes as before.")
        return weights.flat()

    def _record(self, course: Course, history: Any, problem: Problem) -> None:
        self._publish(course.theta, problem)
        self.history_, self.n_iter_, self.loss_ = history, course.n_iter, course.costs[-1]
        self.t_ = (int(history["clock"][ROWS]) if history else 0) + self._first_t
        if history:  # stalls must not leave a later stream unable to move
            history["clock"][CUT] = max(history["clock"][CUT], _CAUTIONS[1])
        self.loss_curve_ = [*self._earlier.get("loss_curve_", ()), *course.costs]
        self.validation_scores_ = course.scores
        self.best_validation_score_ = max(course.scores) if course.scores else None
        self.best_loss_ = None if course.scores else min(self.loss_curve_)

    def _publish(self, theta: Vector, problem: Problem) -> None:
        """Set the attributes that are the model. A regressor of one target has a flat `coef_`."""
        if problem.recipe.is_linear:
            (d, k), is_flat = problem.widths, self._is_regression and self.n_outputs_ == 1
            self.coef_: Any = theta[:d] if is_flat else theta[: d * k].reshape(d, k).T
            self.intercept_ = theta[d * k :]
            self._derived["views"] = theta, self.coef_, self.intercept_
        else:
            self.coefs_, self.intercepts_ = Weights.of(theta, problem.widths)
            self.activations_ = problem.activations

    def _parameters(self) -> list[Any]:
        return list(map(self.__dict__.get, parameter_names(self)))

    def _weights(self) -> Weights:
        return _weights_in(self.__dict__)

    def _theta(self) -> Vector:
        """From the public attributes, so that a user's change to them counts."""
        theta, *views = self._derived.get("views", (None, None, None))
        if theta is not None and all(map(is_, views, (self.coef_, self.intercept_))):
            return theta
        return self._weights().flat()

    def _scores(self, X: Table) -> Matrix:
        if "n_outputs_" not in self.__dict__:
            check_is_fitted(self)
        X = self._rows(X, 1, reset=False, order=None)
        activations = getattr(self, "activations_", ["identity"])
        with using(self.n_jobs):
            return self._weights().apply(X, activations, lambda: check_features(self, X))


def _weights_in(attributes: dict[str, Any]) -> Weights:
    if "coefs_" in attributes:
        return Weights(attributes["coefs_"], attributes["intercepts_"])
    coef = attributes["coef_"]
    coef = coef if type(coef) is np.ndarray else np.asarray(as_dense(coef))
    return Weights(
        [coef.T if coef.ndim == 2 else coef[:, None]], [np.asarray(attributes["intercept_"])]
    )
