"""Independent component analysis by Hyvärinen's fixed-point iteration."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import dense_only
from likelier.core.threads import using
from likelier.core.types import Matrix, Table
from likelier.recipe.design import NotFiniteError
from likelier.representation import unmixing
from likelier.representation.axes import principal_axes
from likelier.representation.base import Representation, check_rows, read_matrix, too_large
from likelier.representation.probabilistic import project
from likelier.representation.rows import Rows


class FastICA(Representation):
    r"""The linear mixtures of the columns that are most independent, being least Gaussian.

    On whitened rows, each unmixing vector is a fixed point of

    .. math:: w \leftarrow E[z\, g(w^T z)] - E[g'(w^T z)]\, w

    Parameters
    ----------
    n_components : int or None, default=None
        None is as many as the rank of the centred rows.
    algorithm : "parallel" or "deflation", default="parallel"
    whiten : "unit-variance", "arbitrary-variance" or False, default="unit-variance"
        False says that the rows are white already.
    fun : "logcosh", "exp", "cube" or callable, default="logcosh"
        A callable maps sources by rows to `g` of them, and the mean of `g'` on the last axis.
    fun_args : dict, default=None
        For a callable; or `{"alpha": a}`, from 1 to 2, for "logcosh".
    max_iter : int, default=200
    tol : float, default=1e-4
        Stop when a full step would turn no vector by more than this, in 1 - cosine.
    w_init : array of shape (n_components, n_components), default=None
    whiten_solver
        No effect: whitening is as exact as `PCA`.
    random_state : int, RandomState or None, default=None
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    components_, whitening_ : ndarray of shape (n_components, n_coded_columns)
    mixing_ : ndarray of shape (n_coded_columns, n_components)
    mean_ : ndarray of shape (n_coded_columns,)
    n_iter_ : int

    Examples
    --------
    >>> sources = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> found = FastICA(random_state=0).fit_transform(sources @ [[1, 2], [3, 1]])
    >>> np.abs(np.corrcoef(sources.T, found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: Any = "unit-variance",
        fun: str | Callable[..., Any] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Find the unmixing matrix."""
        contrast = self._check_parameters()
        X = self._fit_features(dense_only(self, X))
        check_rows(self, len(X), 2)
        rows = Rows(X, centre=bool(self.whiten))
        forward, back = self._whitening(rows) if self.whiten else (np.eye(X.shape[1]),) * 2
        count = len(forward)
        if self.n_components not in (None, count):
            cause = "the centred rows have that rank" if self.whiten else "whiten=False"
            warn(f"n_components={self.n_components} becomes {count}, since {cause}.", UserWarning)
        if self.w_init is None:
            start = check_random_state(self.random_state).normal(size=(count, count))
        else:
            start = read_matrix("w_init", self.w_init, (count, count))

        white = unmixing.White(rows, forward, contrast, not callable(self.fun) and self.whiten)
        solve = unmixing.together if self.algorithm == "parallel" else unmixing.one_by_one
        turn, self.n_iter_, converged = solve(white, start, self.tol, self.max_iter)
        if not converged:
            warn(
                f"FastICA stopped at max_iter={self.max_iter}. Raise max_iter or tol, or lower "
                "n_components: sources that are Gaussian cannot be told apart.",
                ConvergenceWarning,
            )
        scale = len(X) ** 0.5 if self.whiten == "arbitrary-variance" else 1.0
        self.components_, self.mixing_ = turn @ forward / scale, back.T @ turn.T * scale
        self.mean_ = rows.mean[0]
        self.whitening_ = forward / len(X) ** 0.5 if self.whiten else forward
        return self

    def transform(self, X: Table, copy: bool = True) -> Matrix:
        """The sources. `copy` has no effect: `X` is never changed."""
        X = self._new_features(dense_only(self, X))
        with using(self.n_jobs):
            return project(X, self.mean_, self.components_)

    def inverse_transform(self, X: Table, copy: bool = True) -> Matrix:
        """The mixtures of some sources, in coded columns."""
        return self._read_codes(X) @ self.mixing_.T + self.mean_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _whitening(self, rows: Rows) -> tuple[Matrix, Matrix]:
        """The map to uncorrelated columns of variance 1, and its pseudo-inverse transposed."""
        try:
            with np.errstate(all="ignore"):
                axes = principal_axes(rows, int(min(self.n_components or rows.rank, rows.rank)))
        except NotFiniteError:
            raise too_large() from None
        if not axes.squares.any():
            raise ValueError("All the rows are the same, so there is nothing to unmix.")
        vectors = axes.vectors[axes.squares > 0]
        leads = vectors[np.arange(len(vectors)), (np.abs(vectors) > 1e-9).argmax(axis=1)]
        scales = np.copysign(np.sqrt(axes.squares[: len(vectors)] / rows.total), leads)[:, None]
        return vectors / scales, vectors * scales

    def _check_parameters(self) -> unmixing.Contrast:
        if self.n_components is not None:
            check_integer("n_components", self.n_components, at_least=1)
        check_choice("algorithm", self.algorithm, ("parallel", "deflation"))
        check_choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance", False))
        check_choice("whiten_solver", self.whiten_solver, ("svd", "eigh"))
        check_integer("max_iter", self.max_iter, at_least=1)
        check_number("tol", self.tol, at_least=0)
        options = {} if self.fun_args is None else self.fun_args
        if not isinstance(options, dict):
            raise ValueError(f"fun_args must be a dict or None, not {options!r}.")
        if callable(self.fun):
            return partial(self.fun, **options)
        check_choice("fun, unless it is a function,", self.fun, unmixing.CONTRASTS)
        alpha = options.get("alpha", 1.0)
        check_number("fun_args['alpha']", alpha, at_least=1, at_most=2)
        if self.fun == "logcosh":
            return partial(unmixing.logcosh, alpha=float(alpha))
        return unmixing.CONTRASTS[self.fun]
