"""Kernels on rows of numbers."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse

from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import as_dense
from likelier.core.moments import moments
from likelier.core.origin import typical_row
from likelier.core.placement.devices import namespace
from likelier.core.threads import blocks
from likelier.core.types import Data, Matrix, Vector
from likelier.kernels.base import Kernel, Measure
from likelier.pairwise import reducers
from likelier.pairwise.distances import directions, squared_distances
from likelier.pairwise.source import Source, prepare, prepare_like, take
from likelier.pairwise.tile import GAUSSIAN, GAUSSIAN_DIRECT, POWER, Profile
from likelier.pairwise.wide import WideRows, is_wide

# The largest gamma * |x|² at which |x|² + |y|² - 2<x, y> leaves an RBF value eleven digits.
_MAX_EXPANDED_EXPONENT = 1e5
_MAX_SQUARED_NORM = 1e300
_DENSE_CELLS = 2**22


class TiledKernel(Kernel):
    """A kernel that the compiled pairwise tiles can evaluate."""

    @abstractmethod
    def tiles(self, X: Data, spare_bytes: float = np.inf) -> tuple[Source, Profile]:
        """`X` prepared as one side of tiles, and their formula."""

    def matrix(self, X: Data, Y: Data) -> Matrix:
        if sparse.issparse(X) and not sparse.issparse(Y):
            return self.matrix(Y, X).T  # the other side is converted to the form of Y
        right, profile = self.tiles(Y)
        return _by_tiles(right if X is Y else prepare_like(X, right), right, profile)

    def against(self, Y: Data) -> Measure:
        right, profile = self.tiles(Y)
        if not is_wide(right, profile):
            return lambda X: _by_tiles(prepare_like(X, right), right, profile)
        rows = WideRows.of(right)
        return lambda X: WideRows.of(prepare_like(X, right)).tile(rows, profile)


def _by_tiles(left: Source, right: Source, profile: Profile) -> Matrix:
    rows, columns = take(left, np.arange(len(left.norms)), np.float64), np.arange(len(right.norms))
    return reducers.matrix(rows, right, columns, profile, left is right)[:, : len(columns)]


class Linear(TiledKernel):
    r"""The plain inner product.

    .. math:: k(x, y) = \langle x, y \rangle

    Examples
    --------
    >>> Linear()([[1.0, 2.0]], [[3.0, 4.0]])
    array([[11.]])
    """

    def tiles(self, X: Data, spare_bytes: float = np.inf) -> tuple[Source, Profile]:
        return prepare(X, None, spare_bytes), Profile(POWER, 1.0)

    def on_device(self, X: Any, Y: Any) -> Any:
        return X @ Y.T

    def squared_distances_to(self, Y: Data) -> Measure:
        parts = blocks(Y.shape[0], _DENSE_CELLS // Y.shape[1])
        return lambda X: np.hstack([squared_distances(X, as_dense(Y[part])) for part in parts])


class Polynomial(TiledKernel):
    r"""All products of up to `degree` columns.

    .. math:: k(x, y) = (\gamma \langle x, y \rangle + c_0)^{\text{degree}}

    Parameters
    ----------
    degree : int, default=3
    gamma : float, "scale" or "auto", default=1.0
        "scale" is 1 / (columns * the variance of all cells), and "auto" is 1 / columns.
    coef0 : float, default=1.0

    Examples
    --------
    >>> Polynomial(degree=2)([[1.0, 2.0]], [[3.0, 4.0]])
    array([[144.]])
    """

    def __init__(self, degree: int = 3, gamma: float | str = 1.0, coef0: float = 1.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def fitted(self, X: Data, weights: Vector) -> Self:
        check_integer("degree", self.degree, at_least=0)
        check_number("coef0", self.coef0)
        return type(self)(self.degree, _gamma(self.gamma, X, weights, pooled=True), self.coef0)

    def tiles(self, X: Data, spare_bytes: float = np.inf) -> tuple[Source, Profile]:
        profile = Profile(POWER, float(self.gamma), float(self.coef0), int(self.degree))
        return prepare(X, None, spare_bytes), profile

    def on_device(self, X: Any, Y: Any) -> Any:
        return (float(self.gamma) * (X @ Y.T) + float(self.coef0)) ** int(self.degree)


class RBF(TiledKernel):
    r"""The Gaussian kernel. It does not depend on where the origin is.

    .. math:: k(x, y) = \exp(-\gamma \|x - y\|^2)

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        "scale" is 1 / (the sum of the columns' variances), and "auto" is 1 / columns.

    Examples
    --------
    >>> RBF(gamma=np.log(2))([[0.0]], [[0.0], [1.0], [2.0]])
    array([[1.    , 0.5   , 0.0625]])
    """

    def __init__(self, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def fitted(self, X: Data, weights: Vector) -> Self:
        return type(self)(_gamma(self.gamma, X, weights, pooled=False))

    def tiles(self, X: Data, spare_bytes: float = np.inf) -> tuple[Source, Profile]:
        source, gamma = prepare(X, typical_row(X), spare_bytes), float(self.gamma)
        # The other side's reach does not matter: a row far from all of these has values of zero.
        if self._expands(float(source.norms.max())):
            return source, Profile(GAUSSIAN, gamma)
        return prepare(X, None, spare_bytes), Profile(GAUSSIAN_DIRECT, gamma)

    def on_device(self, X: Any, Y: Any) -> Any:
        xp, gamma = namespace(X), float(self.gamma)
        origin = xp.mean(Y, axis=0)
        left, right = (WideRows(Z, xp.sum(Z * Z, axis=1)) for Z in (X - origin, Y - origin))
        if self._expands(float(xp.max(right.norms))):
            return left.tile(right, Profile(GAUSSIAN, gamma), xp)
        return xp.exp(-gamma * _over_columns(xp.square, X, Y))

    def _expands(self, reach: float) -> bool:
        """Whether inner products give the distances to rows of up to this squared length."""
        return reach < _MAX_SQUARED_NORM and float(self.gamma) * reach <= _MAX_EXPANDED_EXPONENT

    def diagonal(self, X: Data) -> Vector:
        return np.ones(X.shape[0])

    def squared_distances_to(self, Y: Data) -> Measure:
        euclidean = Linear().squared_distances_to(Y)
        return lambda X: self.in_feature_space(euclidean(X))

    def in_feature_space(self, squares: Matrix) -> Matrix:
        """Squared distances between the features of rows, from those between the rows."""
        return -2 * np.expm1(-float(self.gamma) * squares)


class Laplacian(Kernel):
    r"""A rougher relative of `RBF`. Sparse rows are made dense.

    .. math:: k(x, y) = \exp(-\gamma \|x - y\|_1)

    Parameters
    ----------
    gamma : float, "scale" or "auto", default="scale"
        "scale" is 1 / (the sum of the columns' standard deviations), and "auto" is 1 / columns.

    Examples
    --------
    >>> Laplacian(gamma=np.log(2))([[0.0, 0.0]], [[1.0, 2.0]])
    array([[0.125]])
    """

    def __init__(self, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def fitted(self, X: Data, weights: Vector) -> Self:
        gamma = _gamma(self.gamma, X, weights, pooled=False)
        if self.gamma == "scale":
            gamma = 1 / (float(np.sqrt(moments(X, weights).variance).sum()) or 1.0)
        return type(self)(gamma)

    def matrix(self, X: Data, Y: Data) -> Matrix:
        from scipy.spatial.distance import cdist

        values = cdist(as_dense(X), as_dense(Y), "cityblock")
        values *= -float(self.gamma)
        return np.exp(values, out=values)

    def on_device(self, X: Any, Y: Any) -> Any:
        return namespace(X).exp(-float(self.gamma) * _over_columns(abs, X, Y))


def _over_columns(function: Any, X: Any, Y: Any) -> Any:
    """For each pair of rows, the sum of a function of their differences."""
    return sum(function(X[:, k : k + 1] - Y[:, k]) for k in range(X.shape[1]))


class Cosine(Kernel):
    """The cosine of the angle between two rows. It is 0 for a row of zeros.

    Examples
    --------
    >>> Cosine()([[3.0, 4.0]], [[2.0, 0.0]])
    array([[0.6]])
    """

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self.against(Y)(X)

    def against(self, Y: Data) -> Measure:
        measure = Linear().against(directions(Y, False))
        return lambda X: measure(directions(X, True))

    def on_device(self, X: Any, Y: Any) -> Any:
        xp = namespace(X)

        def unit(rows: Any) -> Any:
            for order in (xp.inf, 2):  # the first keeps the squares from overflowing
                lengths = xp.linalg.vector_norm(rows, axis=1, keepdims=True, ord=order)
                rows = rows / xp.where(lengths > 0, lengths, xp.ones_like(lengths))
            return rows

        return unit(X) @ unit(Y).T


class Sigmoid(Kernel):
    r"""A neuron's activation. It is not positive definite, so a fit may find a local optimum.

    .. math:: k(x, y) = \tanh(\gamma \langle x, y \rangle + c_0)

    Parameters
    ----------
    gamma : float, "scale" or "auto", default=1.0
        As for `Polynomial`.
    coef0 : float, default=0.0
    """

    def __init__(self, gamma: float | str = 1.0, coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    def fitted(self, X: Data, weights: Vector) -> Self:
        check_number("coef0", self.coef0)
        return type(self)(_gamma(self.gamma, X, weights, pooled=True), self.coef0)

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return np.tanh(Polynomial(1, self.gamma, self.coef0).matrix(X, Y))

    def on_device(self, X: Any, Y: Any) -> Any:
        return namespace(X).tanh(Polynomial(1, self.gamma, self.coef0).on_device(X, Y))


def check_gamma(gamma: float | str) -> None:
    if isinstance(gamma, str):
        check_choice("gamma, unless it is a number,", gamma, ("scale", "auto"))
    else:
        check_number("gamma", gamma, at_least=0)


def _gamma(gamma: float | str, X: Data, weights: Vector, pooled: bool) -> float:
    """`pooled` adds the spread between the columns' means, which moves with the origin."""
    check_gamma(gamma)
    if not isinstance(gamma, str):
        return float(gamma)
    if gamma == "auto":
        return 1.0 / X.shape[1]
    with np.errstate(all="ignore"):
        columns = moments(X, weights)
        spread = float(
            columns.variance.sum()
            + (X.shape[1] * np.var(columns.mean - columns.mean[0]) if pooled else 0)
        )
    if not spread < _MAX_SQUARED_NORM:
        raise ValueError("The values in X are too large to square in float64. Rescale the columns.")
    return 1.0 / spread if spread > 1 / _MAX_SQUARED_NORM else 1.0
