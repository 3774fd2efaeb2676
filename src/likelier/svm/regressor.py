"""Support vector regression."""

from typing import Any, Self

import numpy as np

from likelier.core.base import Regressor, fitting
from likelier.core.checks import check_number
from likelier.core.moments import moments
from likelier.core.progress import progress
from likelier.core.targets import read_numbers, read_weights
from likelier.core.threads import using
from likelier.core.types import Table, Vector
from likelier.svm.dual import Problem
from likelier.svm.machine import KernelMachine
from likelier.svm.training import Training


class SVR(Regressor, KernelMachine):
    r"""Support vector regression: errors up to `epsilon` are free, and larger ones cost linearly.

    .. math:: \min_{w, b} \tfrac12 \|w\|^2 + C \sum_i s_i \max(0, |y_i - f(x_i)| - \epsilon),
        \qquad f(x) = \langle w, \phi(x) \rangle + b

    Parameters
    ----------
    kernel, degree, gamma, coef0, shrinking, cache_size, verbose, max_iter, n_jobs
        As for `SVC`.
    tol : float, default=1e-3
        The optimality gap to reach, in the units of `y`. If the standard deviation of `y` is
        under 1, it is a multiple of that.
    C : float, default=1.0
        The cost of an error. Like `epsilon`, it should follow the scale of `y`.
    epsilon : float, default=0.1
        Half the width of the tube within which errors are free.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, kernel_
        As for `SVC`, with one decision function.
    n_iter_ : int
    fit_status_ : int
        0 if the tolerance was reached, otherwise 1.

    Examples
    --------
    The flattest line that passes within 1 of both points:

    >>> model = SVR(kernel="linear", epsilon=1.0).fit([[0.0], [4.0]], [0.0, 4.0])
    >>> model.coef_, model.intercept_
    (array([[0.5]]), array([1.]))
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Solve the dual. A row of weight 2 counts as two rows."""
        check_number("C", self.C, above=0)
        check_number("epsilon", self.epsilon, at_least=0)
        X = self._fit_features(X)
        y = read_numbers(type(self).__name__, y, X.shape[0])
        weights = read_weights(sample_weight, X.shape[0])
        self._fit_kernel(X, weights)

        target = moments(y[:, None], weights)
        centre, spread = target.mean[0], np.sqrt(target.variance[0])
        index = np.flatnonzero(weights)
        bound = self.C * weights[index]
        problem = Problem(index, y[index] - centre, -bound, bound, float(self.epsilon))
        settings = self._settings(unit=min(spread, 1.0) or 1.0)
        with progress("SVR", 1, self.verbose) as advance:
            training = Training(
                self.kernel_,
                X,
                settings,
                advance,
                n_problems=1,
                largest=len(index),
                largest_bound=bound.max(),
            )
            solution = training.solve(problem)

        self._adopt(X, settings.tol, [solution], solution.support, solution.beta[None])
        self.intercept_ += centre
        self.n_support_ = np.array([len(solution.support)], np.int32)
        self.n_iter_ = solution.iterations
        return self

    def predict(self, X: Table) -> Vector:
        """The fitted function at each row."""
        with using(self.n_jobs):
            X = self._new_features(X)
            return self._function(X)[:, 0] + self.intercept_
