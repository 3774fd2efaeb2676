"""The k-means estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from likelier.cluster.assignment import Assigner, in_blocks, nearest
from likelier.cluster.in_parts import RoundsInParts, plus_plus_in_parts, random_rows
from likelier.cluster.lloyd import Clustering, Clusters, Rounds, lloyd
from likelier.cluster.points import Points, prepare
from likelier.cluster.seeding import plus_plus
from likelier.core.base import Estimator, fitting, updating
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import as_data, as_dense, check_finite, collected, read_features
from likelier.core.placement.partitioned import NeedsAllRows, Partitioned
from likelier.core.progress import progress
from likelier.core.schema import as_frame, is_dask
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.pairwise.distances import squared_distances

_RANDOM_STARTS = 10


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    r"""Clusters that minimise the squared distances from the rows to their centres.

    .. math:: \text{inertia} = \sum_i w_i \min_c \|x_i - \mu_c\|^2

    From a given start, the labels are those of plain Lloyd iterations in float64. An empty cluster
    restarts at the row that is farthest from its centre.

    Parameters
    ----------
    n_clusters : int, default=8
    init : "k-means++", "random", array or callable, default="k-means++"
        A callable gets `(X, n_clusters, random_state=...)` and returns the centres.
    n_init : int or "auto", default="auto"
        The number of starts, of which the best is kept. "auto" is 10 for "random" and callables,
        and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        Stop when the centres' squared moves sum to this share of the columns' mean variance.
        With 0, iterate until no label changes.
    verbose : bool, default=0
    random_state : int, RandomState or None, default=None
    copy_x, algorithm
        No effect: `X` is never changed, and both algorithms give the same labels.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_coded_columns)
    cluster_weights_ : ndarray of shape (n_clusters,)
        The weight of the rows that each cluster has been given.
    labels_ : ndarray of shape (n_samples,)
        There is none after a fit on Dask's rows. `predict` gives them lazily.
    inertia_ : float
        After `partial_fit`, this and `labels_` describe the last batch.
    n_iter_ : int

    Examples
    --------
    >>> model = KMeans(2, init=[[0.0], [9.0]]).fit([[1.0], [3.0], [10.0]])
    >>> model.cluster_centers_.ravel(), model.inertia_
    (array([ 2., 10.]), 2.0)
    """

    _streams = True
    cluster_weights_: Vector
    labels_: Any
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters."""
        X = self._fit_features(X)
        self._start(prepare(X, read_weights(sample_weight, X.shape[0])))
        return self

    @updating
    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. The first is clustered as in `fit`.

        After that, each row joins its nearest centre, which stays the mean of all the rows that
        it has been given (Sculley's mini-batch k-means). Batches should be in random order.
        """
        is_first = not hasattr(self, "cluster_centers_")
        X = read_features(self, X, reset=is_first, coding=self._coding, is_batch=True)
        points = prepare(X, read_weights(sample_weight, X.shape[0]))
        if is_first:
            self._start(points)
            return self
        if isinstance(X, Partitioned):
            raise NeedsAllRows("Give partial_fit one partition at a time, or use fit.")

        before, assigner = self._centres(), Assigner(points)
        if len(before) != self.n_clusters:
            raise ValueError(
                f"n_clusters={self.n_clusters}, and {len(before)} are fitted. Use fit."
            )
        batch = Clusters(points, before)
        batch.move(assigner.assign(before))
        self.cluster_weights_ = self.cluster_weights_ + batch.totals
        share = batch.totals / np.where(batch.totals > 0, self.cluster_weights_, 1)
        self.cluster_centers_ = before + share[:, None] * (batch.means(before) - before)
        self.labels_ = assigner.assign(self.cluster_centers_)
        self.inertia_ = float(points.weights @ assigner.costs(self.cluster_centers_))
        self.n_iter_ += 1
        return self

    def predict(self, X: Table) -> Index:
        """Each row's nearest centre; the lowest, in a tie."""
        X, centres = self._new_features(X), self._centres()
        with using(self.n_jobs):
            return nearest(X, centres)

    def fit_predict(self, X: Table, y: Any = None, sample_weight: Any = None) -> Index:
        """`fit`, and the rows' labels."""
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X) if is_dask(X) else self.labels_

    def transform(self, X: Table) -> Matrix:
        """The distance from each row to each centre."""
        X, centres = self._new_features(X), self._centres()
        check_memory(
            8.0 * X.shape[0] * len(centres), "The distances", "Transform the rows in batches."
        )
        with using(self.n_jobs):
            squares = squared_distances(X, centres)
        return np.sqrt(squares, out=squares)

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        if is_dask(X):
            lazy: Any = self.transform(X)
            least = lazy.map_blocks(np.min, 1, drop_axis=1, dtype=float)
            distances, given = collected(least, sample_weight)
            return -float(read_weights(given, len(distances)) @ distances**2)
        X, centres = self._new_features(X), self._centres()

        def costs(assigner: Assigner) -> Vector:
            assigner.assign(centres)
            return assigner.costs(centres)

        weights = read_weights(sample_weight, X.shape[0])
        with using(self.n_jobs):
            return -float(weights @ np.concatenate(in_blocks(X, len(centres), costs)))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _centres(self) -> Matrix:
        """Users do assign to `cluster_centers_`, and compiled loops check no bounds."""
        width = self.n_features_in_
        if self.schema_ is not None:
            width = len(self.schema_.outputs([""] * width, self._coding))
        return _read_centres("cluster_centers_", self.cluster_centers_, None, width)

    def _start(self, points: Points) -> None:
        n_starts, k = self._check_parameters(), self.n_clusters
        if (n_rows := np.count_nonzero(points.weights)) < k:
            raise ValueError(
                f"n_clusters={k} is more than the rows with weight: n_samples={n_rows}."
            )
        check_memory(32.0 * k * points.X.shape[1], f"{k:,} centres", "Use fewer, or fewer columns.")
        random, best = check_random_state(self.random_state), None
        is_parted = isinstance(points.X, Partitioned)
        with progress("k-means", n_starts * self.max_iter, bool(self.verbose)) as advance:
            for _ in range(n_starts):
                seeds = self._seed(points, random)
                rounds = RoundsInParts(points) if is_parted else Rounds(points, seeds)
                run = lloyd(rounds, seeds, self.max_iter, self.tol, advance)
                if best is None or run.inertia < best.inertia * (1 - 1e-12):
                    best = run
        assert best is not None
        self._adopt(best)
        if not is_parted:
            self.labels_ = best.labels
        elif points.X.is_local:
            self.labels_ = np.concatenate(points.X.each(lambda X: nearest(X, best.centres)))

    def _adopt(self, best: Clustering) -> None:
        if not np.isfinite(best.inertia):
            raise ValueError(
                "The squared distances are too large for float64. Rescale the columns."
            )
        self.cluster_centers_, self.cluster_weights_ = best.centres, best.totals
        self.inertia_, self.n_iter_ = best.inertia, best.n_iter
        if not best.converged:
            warn(
                f"KMeans stopped at max_iter={self.max_iter} with labels still changing. "
                "Raise max_iter or tol.",
                ConvergenceWarning,
            )
        elif (found := np.count_nonzero(self.cluster_weights_)) < self.n_clusters:
            warn(
                f"Only {found} distinct clusters were found, fewer than n_clusters="
                f"{self.n_clusters}. X may have no more distinct rows than that.",
                ConvergenceWarning,
            )

    def _check_parameters(self) -> int:
        """Refuse bad parameters, and give the number of starts."""
        check_integer("n_clusters", self.n_clusters, at_least=1)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_number("tol", self.tol, at_least=0)
        check_choice("copy_x", self.copy_x, (True, False))
        check_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        if self.n_init != "auto":
            check_integer('n_init, unless it is "auto",', self.n_init, at_least=1)
        if isinstance(self.init, str):
            check_choice("init, unless it is an array,", self.init, ("k-means++", "random"))
        elif not callable(self.init):
            return 1  # every start would be the same
        if self.n_init == "auto":
            return 1 if self.init == "k-means++" else _RANDOM_STARTS
        return int(self.n_init)

    def _seed(self, points: Points, random: np.random.RandomState) -> Matrix:
        X, weights, k = points.X, points.weights, self.n_clusters
        if not isinstance(self.init, str):
            given = self.init(X, k, random_state=random) if callable(self.init) else self.init
            if as_frame(given) is not None and (self.schema_ or hasattr(self, "feature_names_in_")):
                given = self._new_features(given)
            return _read_centres("init", given, k, X.shape[1])
        if isinstance(X, Partitioned) and self.init == "random":
            return X[random_rows(weights, k, random)]
        if isinstance(X, Partitioned):
            return plus_plus_in_parts(points, k, random)
        if self.init == "random":
            return as_dense(X[random.choice(len(weights), k, False, weights / weights.sum())])
        return as_dense(X[plus_plus(points, k, random)])


def _read_centres(name: str, given: Any, count: int | None, width: int) -> Matrix:
    centres = as_data(given.toarray() if sparse.issparse(given) else given, name=name)
    expected = (count or len(centres), width)
    if centres.shape != expected:
        raise ValueError(f"{name} has shape {centres.shape}, and the centres need {expected}.")
    check_finite(centres, name)
    return centres
