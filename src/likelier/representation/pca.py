"""Principal component analysis."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Density, derived, fitting, updating
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import check_features, check_finite, read_columns, read_features
from likelier.core.placement.devices import OnDevice
from likelier.core.placement.partitioned import per_row
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.recipe.design import NotFiniteError
from likelier.representation import blanks
from likelier.representation.axes import Axes, Choice, principal_axes
from likelier.representation.base import Representation, too_large
from likelier.representation.eigen import with_signs
from likelier.representation.probabilistic import (
    Gaussian,
    most_probable_count,
    project,
    reciprocal,
)
from likelier.representation.rows import Rows
from likelier.representation.spread import Spread, root_of

_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")
_EM_TOLERANCE = 1e-9
_MAX_REPEATS = 1000  # rows that weights alone can stand for, when all components are wanted


class PCA(Representation):
    r"""The directions of greatest variance, and the Gaussian that they define.

    .. math:: x \sim N(\mu,\; V^T (\Lambda - \sigma^2 I) V + \sigma^2 I)

    The method follows from the shape and conditioning of the data, and none is approximate. Rows
    with blanks are fitted by EM.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default=None
        A count; a share of the variance to exceed; Minka's choice; or all of them.
    whiten : bool, default=False
        Give each output the variance 1. A component with no variance gives 0.
    tol : float, default=0.0
        With blanks, stop when the mean log-likelihood gains less; 0 means 1e-9.
    max_iter : int, default=1000
        Of EM.
    copy, svd_solver, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        No effect: `X` is never changed, and all solvers seek the same answer.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_coded_columns)
        Orthonormal rows, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
    noise_variance_ : float
        The mean variance in all other directions.
    mean_, mean_rounding_ : ndarray of shape (n_coded_columns,)
        The mean, and what float64 left out of it.
    n_components_, n_samples_, n_iter_ : int
    total_weight_ : float
    has_blanks_ : bool
    scatter_, scatter_root_ : ndarray or None
        The centred sums of products, or R with RᵀR equal to them, for `partial_fit`.

    Examples
    --------
    >>> model = PCA(1).fit([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> model.components_, model.explained_variance_
    (array([[0.6, 0.8]]), array([25.]))
    """

    _streams = True
    _runs_on_devices = True
    _OF_THE_FIT = ("get_covariance", "get_precision")

    def __init__(
        self,
        n_components: Any = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the components."""
        self._check_parameters()
        X = self._read(X, reset=True)
        weights = None if sample_weight is None else read_weights(sample_weight, X.shape[0])
        with np.errstate(all="ignore"):
            rows = Rows(X, weights)
            self.n_samples_, self.total_weight_, self.n_iter_ = rows.count, rows.total, 1
            wanted = self._wanted(X.shape[1])
            try:
                axes = principal_axes(rows, wanted)
                self._adopt(axes, *rows.mean)
            except NotFiniteError:
                self._fit_blanks(X, rows.weights, wanted)
        return self

    @updating
    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch without blanks. The result is that of `fit` on all the rows so far.

        Until there are as many rows as `n_components`, the last components have no variance.
        """
        self._check_parameters()
        is_first = not hasattr(self, "components_")
        X = read_features(self, X, reset=is_first, coding=self._coding, is_batch=True, order=None)
        try:
            with np.errstate(all="ignore"):
                spread = Spread.of(Rows(X, read_weights(sample_weight, X.shape[0])))
                spread = spread if is_first else self._spread().merge(spread)
                self.n_samples_, self.total_weight_, self.n_iter_ = spread.n_rows, spread.total, 1
                wanted = self._wanted(X.shape[1], is_batch=True)
                axes = principal_axes(Rows(spread.root, centre=False), wanted)
        except NotFiniteError:
            raise too_large() from None
        self._adopt(axes._replace(scatter=None, root=spread.root), spread.mean, spread.rounding)
        return self

    def transform(self, X: Table) -> Matrix:
        """Each row's scores. A blank counts as its mean given the row's other cells."""
        X, axes = self._read(X, reset=False), self.components_
        if self.whiten:
            axes = axes * reciprocal(self.explained_variance_**0.5)[:, None]
        check_memory(8.0 * X.shape[0] * len(axes), "The scores", "Transform the rows in batches.")
        with using(self.n_jobs):
            scores = project(X, self.mean_, axes)
            scores = np.asarray(scores)
            if len(holed := self._holed_rows(X, scores[:, :1])):
                filled, _ = blanks.expect(np.array(X[holed], float), self._gaussian)
                scores[holed] = project(filled, self.mean_, axes)
        return scores

    def inverse_transform(self, X: Table) -> Matrix:
        """The rows, in coded columns, that have these scores and no noise."""
        scores = self._read_codes(X)
        rows = (
            scores * self.explained_variance_**0.5 if self.whiten else scores
        ) @ self.components_
        rows += self.mean_
        return np.asarray(rows)

    def score_samples(self, X: Table) -> Vector:
        """The log density of each row's cells that are not blank."""
        X = self._read(X, reset=False)
        with using(self.n_jobs), np.errstate(all="ignore"):
            logs = self._gaussian.log_density(X)
            if len(holed := self._holed_rows(X, logs[:, None])):
                logs[holed] = blanks.expect(np.array(X[holed], float), self._gaussian)[1]
        return logs

    score = Density.score

    def get_covariance(self) -> Matrix:
        """The covariance of the model."""
        return self._square().covariance()

    def get_precision(self) -> Matrix:
        """The inverse of `get_covariance`, or its pseudo-inverse if it is singular."""
        return self._square().precision()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @derived
    def _gaussian(self) -> Gaussian:
        return Gaussian(
            self.mean_, self.components_, self.explained_variance_, self.noise_variance_
        )

    def _square(self) -> Gaussian:
        check_is_fitted(self)
        check_memory(24.0 * len(self.mean_) ** 2, "That matrix", "Use components_ instead.")
        return self._gaussian

    def _read(self, X: Table, reset: bool) -> Data:
        """Coded columns, not yet searched for blanks. An array is neither copied nor converted."""
        if not (reset or hasattr(self, "components_")):
            check_is_fitted(self)
        is_array = type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.dtype.kind in "fiu"
        if is_array and X.itemsize <= 8 and (reset or self.schema_ is None):
            read_columns(self, X[:1], reset=reset)
            return np.asarray(X)
        X = read_columns(self, X, reset=reset)
        if self.schema_ is None:
            return X
        check_finite(X, "PCA", getattr(self, "feature_names_in_", None), allow_blanks=True)
        return per_row(self.schema_.code, X, self._coding)

    def _holed_rows(self, X: Data, results: Matrix) -> Vector:
        """The rows with blanks, among those whose results are not finite."""
        suspects = np.flatnonzero(~np.isfinite(results))
        if not len(suspects):
            return suspects
        if sparse.issparse(X):
            check_features(self, X)
            return suspects[:0]
        check_finite(X, "PCA", getattr(self, "feature_names_in_", None), allow_blanks=True)
        return suspects[np.isnan(X[suspects]).any(axis=1)]

    def _fit_blanks(self, X: Data, weights: Vector, wanted: int | Choice) -> None:
        names = getattr(self, "feature_names_in_", None)
        check_finite(X, "PCA", names, allow_blanks=not sparse.issparse(X))
        X = np.asarray(X) if isinstance(X, OnDevice) else X
        if sparse.issparse(X) or not np.isnan(X).any():
            raise too_large() from None
        X, weights = per_row(np.asarray, X[weights > 0], float), weights[weights > 0]
        if (is_empty := np.isnan(X).all(axis=0)).any():
            names = getattr(self, "feature_names_in_", range(self.n_features_in_))
            names = names if self.schema_ is None else self.schema_.outputs(names, self._coding)
            raise ValueError(f"Column {names[is_empty.argmax()]!r} has only blanks. Drop it.")
        if len(X) <= X.shape[1] and not (isinstance(wanted, int) and wanted < len(X) - 1):
            raise ValueError(
                f"With blanks, {len(X)} rows of {X.shape[1]} columns cannot determine "
                f"n_components={self.n_components!r}. Give a count under {len(X) - 1}."
            )
        try:
            model, n_iter, converged = blanks.estimate(
                X, weights, wanted, self.tol or _EM_TOLERANCE, self.max_iter
            )
        except NotFiniteError:
            raise too_large() from None
        if not converged:
            message = f"PCA's EM for the blanks stopped at max_iter={n_iter}. Raise it, or tol."
            warn(message, ConvergenceWarning)
        total, n_others = self.total_weight_, X.shape[1] - len(model.axes)
        axes = Axes(model.variances * total, model.axes, model.noise * n_others * total)
        self._adopt(axes, model.mean, 0 * model.mean)
        self.n_iter_ = max(n_iter, 1)
        self.has_blanks_ = True

    def _adopt(self, axes: Axes, mean: Vector, rounding: Vector) -> None:
        count, width = axes.vectors.shape
        # Weights are counts, unless their mean is under 1.
        total = self.total_weight_
        degrees = total - min(1.0, total / self.n_samples_) or math.inf
        whole = float(np.sum(axes.squares)) + axes.left_out
        self.components_, self.n_components_ = with_signs(axes.vectors), count
        self.explained_variance_, self.singular_values_ = axes.squares / degrees, axes.squares**0.5
        self.explained_variance_ratio_ = axes.squares / (whole or 1.0)
        self.noise_variance_ = float(axes.left_out / degrees / max(width - count, 1))
        self.mean_, self.mean_rounding_ = mean, rounding
        self.scatter_, self.scatter_root_, self.has_blanks_ = axes.scatter, axes.root, False

    def _spread(self) -> Spread:
        root = self.scatter_root_ if self.scatter_ is None else root_of(self.scatter_)
        if root is None and (self.noise_variance_ or self.has_blanks_):
            cause = "had blanks" if self.has_blanks_ else "kept only its leading components"
            raise ValueError(
                f"partial_fit cannot go on exactly from a fit that {cause}. Use fit on all the "
                "rows, or partial_fit from the first batch."
            )
        root = self.singular_values_[:, None] * self.components_ if root is None else root
        return Spread(self.total_weight_, self.n_samples_, self.mean_, self.mean_rounding_, root)

    def _wanted(self, width: int, is_batch: bool = False) -> int | Choice:
        asked, n_rows = self.n_components, self.n_samples_
        most = min(width, max(n_rows, min(int(self.total_weight_), _MAX_REPEATS)))
        if asked == "mle":
            if n_rows <= width:
                raise ValueError(
                    f"n_components='mle' needs more rows than the {width} columns, and "
                    f"n_samples = {n_rows}."
                )
            return lambda squares: most_probable_count(squares, max(self.total_weight_, n_rows))
        if asked is not None and not isinstance(asked, Integral):
            return lambda squares: _count_for_share(squares, asked)
        count = most if asked is None else int(asked)
        if count > (width if is_batch else most):
            raise ValueError(
                f"n_components={count} is more than there can be with n_samples = {n_rows} and "
                f"n_features = {width}."
            )
        check_memory(32.0 * count * width, f"{count:,} components", "Lower n_components.")
        return count

    def _check_parameters(self) -> None:
        if isinstance(self.n_components, Integral):
            check_integer("n_components", self.n_components, at_least=0)
        elif self.n_components is not None and self.n_components != "mle":
            name = 'n_components, unless it is a count, "mle" or None,'
            check_number(name, self.n_components, above=0, below=1)
        check_choice("copy", self.copy, (True, False))
        check_choice("whiten", self.whiten, (True, False))
        check_choice("svd_solver", self.svd_solver, _SOLVERS)
        check_number("tol", self.tol, at_least=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_integer("n_oversamples", self.n_oversamples, at_least=1)
        if self.iterated_power != "auto":
            check_integer("iterated_power", self.iterated_power, at_least=0)
        normalizers = "auto", "QR", "LU", "none"
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, normalizers)


def _count_for_share(squares: Vector, share: float) -> int:
    """The fewest leading values whose sum exceeds a share of all, and none that is zero."""
    sums = np.cumulative_sum(squares)
    return int(np.count_nonzero((sums <= share * sums[-1]) & (sums < sums[-1]))) + 1
