"""Isomap: classical scaling of the distances along a graph of neighbours."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.jit import jit, read_only
from likelier.core.threads import blocks, parallel_map, using
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.kernel_methods.lanczos import Eigen, directly, krylov, random_rows
from likelier.neighbors.search import ALGORITHMS
from likelier.neighbors.unsupervised import NearestNeighbors
from likelier.representation.base import Representation, check_rows
from likelier.representation.eigen import SPARE, with_signs
from likelier.representation.geodesics import shortest_paths
from likelier.representation.neighbourhoods import connected_graph, edges_from
from likelier.representation.probabilistic import reciprocal

_MAX_EXACT, _LANDMARKS = 10_000, 512
_CELLS = 2**16


class Isomap(Representation):
    """Coordinates whose distances match the shortest paths through each row's neighbours.

    Parameters
    ----------
    n_neighbors : int or None, default=5
    radius : float or None, default=None
        Instead of `n_neighbors`. A new row with none within it uses its nearest.
    n_components : int, default=2
    n_landmarks : int, "auto" or None, default="auto"
        Measure paths from this many random rows only (de Silva and Tenenbaum), which approximates.
        None is all rows; "auto" is all of up to 10,000, and otherwise 512.
    tol : float, default=0
        The eigenvectors' residuals, as a share of their values; 0 means 1e-10.
    max_iter : int or None, default=None
        Steps of the eigensolver.
    eigen_solver, path_method, neighbors_algorithm
        No effect on the answer.
    metric, p, metric_params
        As in `NearestNeighbors`.
    random_state : int, RandomState or None, default=0
        Draws the landmarks.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    landmarks_ : ndarray of shape (n_landmarks,)
        Their row numbers.
    dist_matrix_ : ndarray of shape (n_samples, n_landmarks)
    eigenvalues_ : ndarray of shape (n_components,)
        Of the landmarks' centred inner products. A coordinate without a positive one is 0.
    projection_, offset_ : ndarray
        Coordinates are `distances**2 @ projection_ + offset_`.
    nbrs_ : NearestNeighbors

    Examples
    --------
    >>> corner = [[0, 2], [0, 1], [0, 0], [1, 0], [3, 0]]
    >>> Isomap(n_neighbors=1, n_components=1).fit_transform(corner).ravel()
    array([-2.2, -1.2, -0.2,  0.8,  2.8])
    """

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        n_landmarks: int | str | None = "auto",
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: str = "auto",
        neighbors_algorithm: str = "auto",
        n_jobs: int | None = None,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._index().__sklearn_tags__().input_tags
        return tags

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Embed the rows."""
        self._check_parameters()
        X = self._fit_features(X)
        size, count = X.shape[0], self.n_components
        check_rows(self, size, max((self.n_neighbors or 1) + 1, count), " for these parameters")
        self.landmarks_ = self._landmarks(size)
        is_all = len(self.landmarks_) == size
        check_memory(
            8.0 * size * len(self.landmarks_) * (2 - is_all),
            f"The paths from {len(self.landmarks_):,} rows to {size:,}",
            "Set n_landmarks to a few hundred.",
        )
        self.nbrs_ = self._index().fit(X)
        paths = shortest_paths(connected_graph(self.nbrs_), self.landmarks_)
        self.dist_matrix_ = paths if is_all else np.ascontiguousarray(paths.T)

        values, vectors, converged, _ = self._scale(self._among_landmarks())
        if not converged:
            message = "Isomap's eigenvectors have not converged. Raise max_iter or tol."
            warn(message, ConvergenceWarning)
        self.eigenvalues_ = np.where(values > 1e-12 * values[0], values, 0.0)
        vectors = vectors - vectors.mean(axis=1, keepdims=True)
        projection = vectors.T * (-reciprocal(np.sqrt(self.eigenvalues_)) / 2)
        places = _squares_times(self.dist_matrix_, projection)
        if not is_all:  # turn to the principal axes of all the rows
            centred = places - places.mean(axis=0)
            turn = directly(centred.T @ centred, count).vectors.T
            places, projection = places @ turn, projection @ turn
        mean = places.mean(axis=0)
        self.embedding_ = np.ascontiguousarray(with_signs((places - mean).T).T)
        signs = np.sign(np.vecdot(self.embedding_.T, (places - mean).T))
        self.projection_, self.offset_ = projection * signs, -mean * signs
        return self

    def fit_transform(self, X: Table, y: Any = None) -> Matrix:
        """Embed the rows, and give their coordinates."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Table) -> Matrix:
        """The coordinates of new rows, from their paths through their fitted neighbours."""
        X, table = self._new_features(X), self.dist_matrix_
        with using(self.n_jobs):
            tails, heads, lengths = edges_from(self.nbrs_, X)
            starts = np.searchsorted(tails, np.arange(X.shape[0] + 1))
            if len(lonely := np.flatnonzero(np.diff(starts) == 0)):
                gaps, nearest = self.nbrs_.kneighbors(X[lonely], 1)
                heads = np.insert(heads, starts[lonely], nearest[:, 0])
                lengths = np.insert(lengths, starts[lonely], gaps[:, 0])
                starts = starts + np.searchsorted(lonely, np.arange(len(starts)))
            if len(table) != self.nbrs_.n_samples_fit_:
                raise ValueError("dist_matrix_ no longer has a row for each fitted row.")

            def run(part: slice) -> Matrix:
                paths = np.full((part.stop - part.start, table.shape[1]), np.inf)
                _extend(read_only(table), starts[part.start :], heads, lengths, paths)
                return np.square(paths, out=paths) @ self.projection_

            parts = blocks(X.shape[0], _CELLS // table.shape[1])
            return np.vstack(parallel_map(run, parts)) + self.offset_

    def reconstruction_error(self) -> float:
        """The root mean square of what the coordinates leave of the landmarks' inner products."""
        check_is_fitted(self)
        paths = self._among_landmarks()
        means = _squares_times(paths, np.full((len(paths), 1), 1 / len(paths)))[:, 0]
        means -= means.mean() / 2

        def squares(part: slice) -> float:
            return np.square(paths[part] ** 2 - means - means[part, None]).sum() / 4

        total = sum(parallel_map(squares, blocks(len(paths), _CELLS // len(paths))))
        return float(np.sqrt(max(total - self.eigenvalues_ @ self.eigenvalues_, 0)) / len(paths))

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def _index(self) -> NearestNeighbors:
        shared = ("n_neighbors", "radius", "metric", "p", "metric_params")
        options = {name: getattr(self, name) for name in shared}
        return NearestNeighbors(algorithm=self.neighbors_algorithm, **options)

    def _landmarks(self, size: int) -> Index:
        count: Any = self.n_landmarks
        if count == "auto":
            count = None if size <= _MAX_EXACT else max(_LANDMARKS, 4 * self.n_components)
        if count is None or count >= size:
            return np.arange(size)
        return np.sort(check_random_state(self.random_state).choice(size, count, replace=False))

    def _among_landmarks(self) -> Matrix:
        table = self.dist_matrix_
        return table if len(table) == table.shape[1] else table[self.landmarks_]

    def _scale(self, paths: Matrix) -> Eigen:
        """The leading eigenpairs of the doubly centred -paths² / 2, which is not formed."""

        def apply(block: Matrix) -> Matrix:
            image = _squares_times(paths, (block - block.mean(axis=1, keepdims=True)).T).T
            return (image.mean(axis=1, keepdims=True) - image) / 2

        size, count = len(paths), self.n_components
        if size < 40 * (count + SPARE):
            return directly(apply(np.eye(size)), count)
        start = random_rows(count + SPARE, size)
        steps = self.max_iter or size // (3 * len(start))
        found = krylov(apply, start, count, steps, self.tol or 1e-10)
        return found if found.converged or self.max_iter else directly(apply(np.eye(size)), count)

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, at_least=1)
        if (self.n_neighbors is None) == (self.radius is None):
            raise ValueError(
                f"Give one of n_neighbors={self.n_neighbors!r} and radius={self.radius!r}, and set "
                "the other to None."
            )
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors, at_least=1)
        if self.n_landmarks not in ("auto", None):
            check_integer("n_landmarks", self.n_landmarks, at_least=self.n_components + 1)
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter, at_least=1)
        check_number("tol", self.tol, at_least=0)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "arpack", "dense"))
        check_choice("path_method", self.path_method, ("auto", "FW", "D"))
        check_choice("neighbors_algorithm", self.neighbors_algorithm, ALGORITHMS)


def _squares_times(paths: Matrix, columns: Matrix) -> Matrix:
    """`paths**2 @ columns`."""
    parts, columns = blocks(len(paths), max(_CELLS // paths.shape[1], 8)), columns.copy("C")
    return np.vstack(parallel_map(lambda part: np.square(paths[part]) @ columns, parts))


@jit
def _extend(table: Vector, starts: Index, heads: Index, lengths: Vector, paths: Matrix) -> None:
    """Each new row's shortest paths, by way of any of its neighbours."""
    for i in range(len(paths)):
        for edge in range(starts[i], starts[i + 1]):
            first, length = heads[edge] * paths.shape[1], lengths[edge]
            for k in range(paths.shape[1]):
                path = table[np.uintp(first + k)] + length
                paths[i, k] = path if path < paths[i, k] else paths[i, k]
