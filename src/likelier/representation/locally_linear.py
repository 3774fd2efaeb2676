"""Locally linear embedding and its variants."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.exceptions import ConvergenceWarning

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import dense_only
from likelier.core.threads import using
from likelier.core.types import Array, Index, Matrix, Table
from likelier.kernel_methods.lanczos import directly, krylov, random_rows
from likelier.neighbors.search import ALGORITHMS
from likelier.neighbors.unsupervised import NearestNeighbors
from likelier.representation import patches
from likelier.representation.base import Representation, check_rows
from likelier.representation.eigen import SPARE, with_signs
from likelier.representation.envelope import Envelope

_METHODS = ("standard", "hessian", "modified", "ltsa")
_SHIFT = 1e-13  # of the largest entry: enough to outweigh rounding in a singular matrix


class LocallyLinearEmbedding(Representation):
    r"""Coordinates that keep the linear relations between each row and its neighbours.

    .. math:: \min_Y \sum_i \|y_i - \sum_j w_{ij} y_j\|^2, \quad Y^T Y = I,\; Y^T 1 = 0

    Parameters
    ----------
    n_neighbors : int, default=5
    n_components : int, default=2
    reg : float, default=1e-3
        The ridge on a row's weights, as a share of its squared distances to its neighbours.
    tol : float, default=1e-6
    max_iter : int, default=100
        The eigensolver's relative residuals, and its steps.
    method : "standard", "modified", "hessian" or "ltsa", default="standard"
        The last three distort less, and need more neighbours than components.
    modified_tol : float, default=1e-12
        A reflection shorter than this is skipped.
    eigen_solver, neighbors_algorithm, hessian_tol, random_state
        No effect on the answer.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    reconstruction_error_ : float
        The cost at the embedding.
    nbrs_ : NearestNeighbors

    Examples
    --------
    >>> angles = np.linspace(0, 3, 30)
    >>> arc = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> place = LocallyLinearEmbedding(n_neighbors=2, n_components=1).fit_transform(arc)
    >>> print(abs(np.corrcoef(place[:, 0], angles)[0, 1]).round(2))
    1.0
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        n_components: int = 2,
        reg: float = 1e-3,
        eigen_solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        method: str = "standard",
        hessian_tol: float = 1e-4,
        modified_tol: float = 1e-12,
        neighbors_algorithm: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Embed the rows."""
        self._check_parameters()
        X, k = self._fit_features(dense_only(self, X)), self.n_neighbors
        check_rows(self, len(X), max(k, self.n_components) + 1, " for these parameters")
        if self.n_components > X.shape[1]:
            raise ValueError(
                f"n_components={self.n_components} is more than n_features = {X.shape[1]}."
            )
        check_memory(64.0 * len(X) * k**2, f"Patches of {k:,} rows", "Lower n_neighbors.")
        self.nbrs_ = NearestNeighbors(n_neighbors=k, algorithm=self.neighbors_algorithm).fit(X)
        nearest = self.nbrs_.kneighbors(return_distance=False)
        _check_connected(nearest, self.method == "standard")

        terms = self._constraints(X, nearest)
        members = np.column_stack([np.arange(len(X)), nearest]).repeat(terms.shape[1], axis=0)
        starts = np.arange(len(members) + 1) * (k + 1)
        constraints = sparse.csr_array(
            (terms.ravel(), members.ravel(), starts), (len(members), len(X))
        )
        cost = (constraints.T @ constraints).tocsr()
        self.embedding_ = np.ascontiguousarray(with_signs(self._least(cost)).T)
        self.reconstruction_error_ = float(np.square(constraints @ self.embedding_).sum())
        return self

    def fit_transform(self, X: Table, y: Any = None) -> Matrix:
        """Embed the rows, and give their coordinates."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Table) -> Matrix:
        """The barycentre of each row's fitted neighbours. A fitted row keeps its coordinates."""
        X = self._new_features(dense_only(self, X))
        with using(self.n_jobs):
            distances, nearest = self.nbrs_.kneighbors(X)
            weigh = partial(patches.barycentres, reg=self.reg)
            weights = patches.over_patches(weigh, X, self.nbrs_.rows_, nearest)
        is_copy = distances[distances[:, 0] == 0] == 0
        weights[distances[:, 0] == 0] = is_copy / is_copy.sum(axis=1, keepdims=True)
        return (weights[:, None] @ self.embedding_[nearest])[:, 0]

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def _constraints(self, X: Matrix, nearest: Index) -> Array:
        count, over = self.n_components, partial(patches.over_patches, X=X, rows=X, nearest=nearest)
        if self.method == "standard":
            return over(partial(patches.standard, reg=self.reg))
        if self.method == "modified":
            return patches.modified(over(np.asarray), count, self.reg, self.modified_tol)
        return over(partial(patches.tangents, count=count, is_curved=self.method == "hessian"))

    def _least(self, cost: Any) -> Matrix:
        """The eigenvectors of least cost, apart from the constant one."""
        size, count, largest = cost.shape[0], self.n_components, cost.diagonal().max()
        if size < 16 * (count + SPARE):
            return directly(-cost.toarray() - 2 * cost.trace() / size, count).vectors
        factor = Envelope(cost, _SHIFT * largest)

        def apply(block: Matrix) -> Matrix:
            image = factor.solve(block - block.mean(axis=1, keepdims=True))
            return image - image.mean(axis=1, keepdims=True)

        found = krylov(apply, random_rows(count + SPARE, size), count, self.max_iter, self.tol)
        if not found.converged:
            message = f"The embedding has not converged with max_iter={self.max_iter}."
            warn(f"{message} Raise it, or tol.", ConvergenceWarning)
        return found.vectors

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, at_least=1)
        check_choice("method", self.method, _METHODS)
        count = self.n_components
        fewest = {"standard": 1, "hessian": count * (count + 3) // 2 + 1}.get(
            self.method, count + 1
        )
        check_integer(
            f"n_neighbors, for method={self.method!r},", self.n_neighbors, at_least=fewest
        )
        check_integer("max_iter", self.max_iter, at_least=1)
        for name in ("reg", "tol", "hessian_tol", "modified_tol"):
            check_number(name, getattr(self, name), at_least=0)
        check_choice("eigen_solver", self.eigen_solver, ("auto", "arpack", "dense"))
        check_choice("neighbors_algorithm", self.neighbors_algorithm, ALGORITHMS)


def _check_connected(nearest: Index, is_directed: bool) -> None:
    """A group of rows whose neighbours all lie within it can be moved at no cost."""
    size, k = nearest.shape
    links = sparse.csr_array(
        (np.ones(size * k), nearest.ravel(), np.arange(size + 1) * k), (size, size)
    )
    count, labels = connected_components(links, is_directed, connection="strong")
    count -= len(np.unique(labels[(labels[nearest] != labels[:, None]).any(axis=1)]))
    if count > 1:
        warn(
            f"The rows form {count:,} groups with no neighbours outside their own, so the first "
            "coordinates only tell those groups apart. Raise n_neighbors.",
            UserWarning,
        )
