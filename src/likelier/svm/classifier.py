"""Support vector classification."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from likelier.core.base import Classifier, derived, fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.progress import progress
from likelier.core.targets import read_classes, read_weights
from likelier.core.threads import blocks, parallel_map, using
from likelier.core.types import Array, Index, Matrix, Table, Vector
from likelier.kernels.specification import is_thread_safe
from likelier.svm.calibration import FOLDS, Calibration, calibrate
from likelier.svm.dual import Solution
from likelier.svm.machine import KernelMachine
from likelier.svm.pairs import Pairs
from likelier.svm.solver import InseparableError
from likelier.svm.training import Training

_CONTESTS_PER_BLOCK = 2**18


def _has_probabilities(model: "SVC") -> bool:
    if not model.probability:
        raise AttributeError("Probabilities need SVC(probability=True).")
    return True


class SVC(Classifier, KernelMachine):
    r"""Support vector classification: the boundary with the widest margin in a kernel's space.

    .. math:: \min_{w, b} \tfrac12 \|w\|^2 + C \sum_i s_i \max(0, 1 - y_i f(x_i)),
        \qquad f(x) = \langle w, \phi(x) \rangle + b

    With more than two classes, one machine for each pair votes.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a margin violation. `float("inf")` is the hard margin, which allows none.
    kernel : Kernel, callable, or "rbf", "linear", "poly", "sigmoid", "precomputed", default="rbf"
        A callable takes two arrays of rows and returns their Gram matrix. With a string kernel,
        `X` is a list of strings.
    degree : int, default=3
    gamma : float, "scale" or "auto", default="scale"
    coef0 : float, default=0.0
        The parameters of a kernel given by name; see `likelier.kernels`.
    shrinking : bool, default=True
        Whether to set settled rows aside while solving. The optimum is the same.
    probability : bool, default=False
        Whether to calibrate probabilities, by five more fits. `predict` is then the most probable
        class, and `decision_function` gives log-odds or log-probabilities.
    tol : float, default=1e-3
        The optimality gap to reach, checked in float64.
    cache_size : float, default=200
        Megabytes for kernel values, over all threads.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each row of a class, in the fit and in calibration.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most iterations for each pair of classes; -1 leaves it to the solver.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        One column for each class, or one for each pair.
    break_ties : bool, default=False
        Either way, tied votes go to the class with the greater decision values.
    random_state : int, RandomState or None, default=None
        Seeds the folds for `probability=True`.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes that have any weight.
    class_weight_, n_support_ : ndarray of shape (n_classes,)
    support_ : ndarray of shape (n_SV,)
        The support vectors' rows in the training set, in order of class.
    support_vectors_ : array of shape (n_SV, n_features)
    dual_coef_ : array of shape (n_classes - 1, n_SV)
        Each support vector's signed coefficient against each of the other classes.
    intercept_, n_iter_ : ndarray of shape (n_pairs,)
    coef_ : array of shape (n_pairs, n_features)
        For a linear kernel only.
    margin_ : float, or ndarray of shape (n_pairs,) for more than two classes
        :math:`1 / \|w\|`. For a hard margin, the distance from the boundary to the nearest row.
    kernel_ : Kernel or None
        The kernel used, with `gamma` as a number; None if it was precomputed.
    probA_, probB_ : ndarray of shape (n_pairs,), or empty
    temperature_ : float
        The calibration.
    fit_status_ : int
        0 if the tolerance was reached, otherwise 1.

    Examples
    --------
    >>> model = SVC(kernel="linear", C=float("inf")).fit([[0.0], [1.0], [5.0]], ["a", "a", "b"])
    >>> model.support_, model.margin_
    (array([1, 2], dtype=int32), 2.0)
    >>> model.predict([[2.9], [3.1]])
    array(['a', 'b'], dtype='<U1')
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Solve the dual for each pair of classes. A row of weight 2 counts as two rows."""
        check_number("C", self.C, above=0, infinite=True)
        check_choice("probability", self.probability, (True, False))
        check_choice("break_ties", self.break_ties, (True, False))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        settings = self._settings()
        X = self._fit_features(X)
        weights = read_weights(sample_weight, X.shape[0])
        members, importance = self._fit_classes(y, weights)
        costs = np.multiply(self.C, importance, out=np.zeros(len(weights)), where=importance > 0)
        self._fit_kernel(X, weights)

        pairs = self._pairs
        n_problems = len(pairs) * (1 + FOLDS * self.probability)
        largest = sum(sorted(map(len, members))[-2:])
        with progress("SVC", n_problems, self.verbose) as advance:
            training = Training(
                self.kernel_,
                X,
                settings,
                advance,
                n_problems=n_problems,
                largest=largest,
                largest_bound=costs.max(),
            )
            solutions = training.map(
                lambda pair: self._solve(training, pair, members, costs), range(len(pairs))
            )
            calibration = Calibration(np.empty(0), np.empty(0))
            if self.probability:
                random = check_random_state(self.random_state)
                calibration = calibrate(training, pairs, members, costs, importance, random)

        support, self.n_support_, dual = pairs.dual_matrix(members, solutions)
        self._adopt(X, settings.tol, solutions, support, dual)
        self.n_iter_ = np.array([solution.iterations for solution in solutions], np.int32)
        margins = [s.squared_norm**-0.5 if s.squared_norm > 0 else np.inf for s in solutions]
        self.margin_ = margins[0] if len(pairs) == 1 else np.array(margins)
        self.probA_, self.probB_ = -calibration.slope, -calibration.offset
        self.temperature_ = calibration.temperature
        return self

    def decision_function(self, X: Table) -> Array:
        """Scores, greatest for the prediction. Two classes share one, positive for the second."""
        if self.decision_function_shape == "ovr":
            values = self._map_decisions(X, self._scores)
        else:
            values = self._map_decisions(X, self._pair_scores)
        return values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Table) -> Array:
        """The class of each row."""
        return self._winners(self._map_decisions(X, self._scores))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`."""
        return self._map_decisions(X, self._log_probabilities)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Table) -> Matrix:
        """The calibrated probability of each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _fit_classes(self, y: Any, weights: Vector) -> tuple[list[Index], Vector]:
        """Set `classes_` and `class_weight_`. Return each class's rows and each row's weight."""
        found = read_classes(type(self).__name__, y, weights, self.class_weight)
        self.classes_, self.class_weight_ = found.names, found.factors
        rows = np.flatnonzero(found.weights)
        by_class = rows[np.argsort(found.labels[rows], kind="stable")]
        return np.split(by_class, np.cumsum(np.bincount(found.labels[rows]))[:-1]), found.weights

    def _solve(
        self, training: Training, pair: int, members: list[Index], costs: Vector
    ) -> Solution:
        try:
            return training.solve(self._pairs.problem(pair, members, costs))
        except InseparableError:
            a, b = self.classes_[
                sorted([self._pairs.positive[pair], self._pairs.negative[pair]])
            ].tolist()
            raise ValueError(
                f"The classes {a!r} and {b!r} cannot be separated with this kernel by any margin "
                "that float64 can resolve, so C=inf has no solution. Use a finite C."
            ) from None

    @derived
    def _pairs(self) -> Pairs:
        return Pairs(len(self.classes_))

    def _output_weights(self, dual: Matrix) -> Any:
        return self._pairs.weights(dual, self.n_support_)

    def _map_decisions(self, X: Table, summarise: Callable[[Matrix], Matrix]) -> Matrix:
        """Summarise all pairs' values a block of rows at a time: there may be very many pairs."""
        with using(self.n_jobs):
            X = self._new_features(X)
            parts = blocks(X.shape[0], max(_CONTESTS_PER_BLOCK // len(self.classes_) ** 2, 64))
            function, at_once = self._function, None if is_thread_safe(self.kernel_) else 1
            return np.concatenate(
                parallel_map(
                    lambda part: summarise(function(X[part]) + self.intercept_), parts, at_once
                )
            )

    def _log_probabilities(self, values: Matrix) -> Matrix:
        if not len(self.probA_):
            raise NotFittedError("This SVC was fitted with probability=False. Fit it again.")
        calibration = Calibration(-self.probA_, -self.probB_, self.temperature_)
        return calibration.log_probabilities(self._pairs, values)

    def _scores(self, values: Matrix) -> Matrix:
        """A score for each class; for two classes, the pair's own."""
        if len(self.classes_) == 2:
            return self._pair_scores(values)
        return self._log_probabilities(values) if len(self.probA_) else self._pairs.scores(values)

    def _pair_scores(self, values: Matrix) -> Matrix:
        if not len(self.probA_):
            return values
        log_p = self._log_probabilities(values)
        return log_p[:, self._pairs.positive] - log_p[:, self._pairs.negative]
