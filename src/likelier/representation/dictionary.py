"""The dictionary learning estimator."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import dense_only
from likelier.core.progress import progress
from likelier.core.threads import using
from likelier.core.types import Matrix, Table
from likelier.representation.atoms import first_atoms, learn
from likelier.representation.base import Representation, read_matrix, too_large
from likelier.representation.codes import lasso_codes, pursuit_codes, threshold_codes

_CODERS = ("omp", "lasso_lars", "lasso_cd", "threshold")


class DictionaryLearning(Representation):
    r"""Atoms of which each row is a sparse combination.

    .. math:: \min_{C, D} \tfrac12 \|X - CD\|^2 + \alpha \|C\|_1, \quad \|d_j\| \le 1

    Parameters
    ----------
    n_components : int or None, default=None
        The number of atoms; None is one for each column.
    alpha : float, default=1
        In the units of `X`.
    max_iter : int, default=1000
    tol : float, default=1e-8
        Stop when an iteration gains less than this share of the cost.
    fit_algorithm
        No effect: both values solve the same lasso.
    transform_algorithm : "omp", "lasso_lars", "lasso_cd" or "threshold", default="omp"
        Orthogonal matching pursuit; the lasso, under either name; or shrunken inner products.
    transform_n_nonzero_coefs : int, default=None
        For "omp"; None is a tenth of the columns.
    transform_alpha : float, default=None
        For the others; None is `alpha`.
    n_jobs : int, default=None
        Threads; None is all of them.
    code_init, dict_init : array, default=None
    callback : callable, default=None
        Gets a dict of `iteration`, `dictionary`, `code` and `current_cost` after each iteration.
    verbose : bool, default=False
    split_sign : bool, default=False
        Give the positive parts of the codes, and then the negative.
    random_state : int, RandomState or None, default=None
        Draws the rows that replace unused atoms.
    positive_code, positive_dict : bool, default=False
    transform_max_iter : int, default=1000
        Sweeps of the lasso in `transform`.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_coded_columns)
    error_ : ndarray of shape (n_iter_,)
        The cost after each iteration.
    n_iter_ : int

    Examples
    --------
    >>> model = DictionaryLearning(1, transform_algorithm="lasso_cd").fit([[3, 4], [6, 8]])
    >>> model.components_, model.transform([[3, 4]])
    (array([[0.6, 0.8]]), array([[4.]]))
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 1,
        max_iter: int = 1000,
        tol: float = 1e-8,
        fit_algorithm: str = "lars",
        transform_algorithm: str = "omp",
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        n_jobs: int | None = None,
        code_init: Any = None,
        dict_init: Any = None,
        callback: Callable[[dict[str, Any]], Any] | None = None,
        verbose: bool = False,
        split_sign: bool = False,
        random_state: Any = None,
        positive_code: bool = False,
        positive_dict: bool = False,
        transform_max_iter: int = 1000,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.fit_algorithm = fit_algorithm
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.n_jobs = n_jobs
        self.code_init = code_init
        self.dict_init = dict_init
        self.callback = callback
        self.verbose = verbose
        self.split_sign = split_sign
        self.random_state = random_state
        self.positive_code = positive_code
        self.positive_dict = positive_dict
        self.transform_max_iter = transform_max_iter

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Learn the atoms."""
        self._check_parameters()
        X, random = self._fit_features(dense_only(self, X)), check_random_state(self.random_state)
        if not np.isfinite(np.vdot(X, X)):
            raise too_large()
        count = int(self.n_components or X.shape[1])
        size = 8.0 * count * (2 * len(X) + 8 * count + 8 * X.shape[1])
        check_memory(size, f"{count:,} atoms and their codes", "Lower n_components.")
        positive, codes = (bool(self.positive_dict), self.positive_code), np.zeros((len(X), count))
        if self.code_init is not None:
            codes = read_matrix("code_init", self.code_init, codes.shape)
        if self.dict_init is None:
            atoms = first_atoms(X, count, positive[0], random)
        else:
            atoms = read_matrix("dict_init", self.dict_init, (count, X.shape[1]))

        steps, costs = learn(X, atoms, codes, self.alpha, positive, random), list[float]()
        with progress("Dictionary", self.max_iter, bool(self.verbose)) as advance:
            for iteration in range(self.max_iter):
                atoms, codes, cost = next(steps)
                costs.append(cost)
                advance(1)
                if self.callback is not None:
                    state = {"dictionary": atoms.copy(), "code": codes.copy(), "current_cost": cost}
                    self.callback({"iteration": iteration, **state})
                if iteration and costs[-2] - cost <= self.tol * cost:
                    advance(self.max_iter - len(costs))
                    break
            else:
                warn(
                    f"DictionaryLearning stopped at max_iter={self.max_iter}, with its cost still "
                    "falling. Raise max_iter or tol.",
                    ConvergenceWarning,
                )
        self.components_, self.error_, self.n_iter_ = atoms, np.array(costs), len(costs)
        return self

    def transform(self, X: Table) -> Matrix:
        """Each row's code, by `transform_algorithm`."""
        X = self._new_features(dense_only(self, X))
        self._check_parameters()
        check_memory(16.0 * len(X) * self._n_features_out, "The codes", "Transform in batches.")
        with using(self.n_jobs):
            codes = self._encode(X, np.ascontiguousarray(self.components_, float))
        return np.hstack([codes.clip(0), (-codes).clip(0)]) if self.split_sign else codes

    def inverse_transform(self, X: Table) -> Matrix:
        """The rows, in coded columns, that some codes stand for."""
        codes = self._read_codes(X)
        return (np.subtract(*np.hsplit(codes, 2)) if self.split_sign else codes) @ self.components_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_) * (1 + bool(self.split_sign))

    def _encode(self, X: Matrix, atoms: Matrix) -> Matrix:
        alpha = self.alpha if self.transform_alpha is None else self.transform_alpha
        if self.transform_algorithm == "threshold":
            return threshold_codes(X, atoms, alpha, self.positive_code)
        if self.transform_algorithm == "omp":
            if self.positive_code:
                raise ValueError('positive_code needs a transform_algorithm other than "omp".')
            count = self.transform_n_nonzero_coefs or max(X.shape[1] // 10, 1)
            return pursuit_codes(X, atoms, min(count, *atoms.shape))
        codes, done = lasso_codes(X, atoms, alpha, self.positive_code, int(self.transform_max_iter))
        if not done:
            message = f"Some codes stopped short at transform_max_iter={self.transform_max_iter}."
            warn(f"{message} Raise it, or transform_alpha.", ConvergenceWarning)
        return codes

    def _check_parameters(self) -> None:
        for name in ("n_components", "transform_n_nonzero_coefs"):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), at_least=1)
        for name in ("split_sign", "positive_code", "positive_dict"):
            check_choice(name, getattr(self, name), (True, False))
        check_number("alpha", self.alpha, at_least=0)
        check_number("tol", self.tol, at_least=0)
        if self.transform_alpha is not None:
            check_number("transform_alpha", self.transform_alpha, at_least=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_integer("transform_max_iter", self.transform_max_iter, at_least=1)
        check_choice("fit_algorithm", self.fit_algorithm, ("lars", "cd"))
        check_choice("transform_algorithm", self.transform_algorithm, _CODERS)
        if not (self.callback is None or callable(self.callback)):
            raise ValueError(f"callback must be a function or None, not {self.callback!r}.")
