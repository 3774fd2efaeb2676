"""Passes over weighted rows, measured from their mean, a block at a time and never whole."""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.inputs import as_dense
from likelier.core.origin import centred, spaced_rows, typical_row
from likelier.core.placement.devices import OnDevice
from likelier.core.placement.partitioned import Partitioned
from likelier.core.threads import blocks, parallel_map, thread_count
from likelier.core.types import Data, Matrix, Vector
from likelier.recipe import rows as compiled
from likelier.recipe.design import NotFiniteError

_CELLS = 2**17
_THIN = 0.05  # the share of stored cells under which sparse products beat dense blocks
_CANCELLED = 1e-3
_FEW_COLUMNS = 8  # BLAS is slow to multiply so few long ones
_NOTHING = np.empty((0, 0))


class Rows:
    """The matrix A = sqrt(weights) * (X - mean). X has any layout and numeric dtype, or is CSR.

    The mean is `shift + origin + offset`. The first two are values of the columns themselves, so
    subtracting them is exact. Without `centre`, all three are zero.
    """

    def __init__(self, X: Data, weights: Vector | None = None, centre: bool = True) -> None:
        self.is_sparse, self._centre = sparse.issparse(X), centre
        self._is_weighted = weights is not None
        if weights is None:
            self.weights = np.broadcast_to(np.asarray(1.0), X.shape[:1])
            self.total, self.count = float(X.shape[0]), int(X.shape[0])
        else:
            self.weights = weights
            self.total, self.count = float(weights.sum()), int(np.count_nonzero(weights))
        self.shift = self.origin = np.zeros(X.shape[1])
        if centre and self.is_sparse:
            self.shift = typical_row(X)
            X = centred(X, self.shift)
        elif centre:
            sample = spaced_rows(X) if weights is None else X[spaced_rows(np.flatnonzero(weights))]
            self.origin = np.astype(typical_row(sample), np.float64)
        self.X = X
        #: Whether the rows are all here, so that a method may work on them and not on columns.
        self.is_whole = not isinstance(X, Partitioned | OnDevice)
        #: At most.
        self.rank = min(self.count - centre, X.shape[1])
        self.is_thin = self.is_sparse and X.nnz < _THIN * X.shape[0] * X.shape[1]

    @cached_property
    def moments(self) -> tuple[Vector, float]:
        """`offset`, and the sum of the squares of A."""
        if self.is_sparse:
            sums, squares = self.weights @ self.X, self.weights @ self.X.power(2)
        else:

            def summarise(block: Matrix, weights: Vector) -> tuple[Vector, Vector]:
                staged = self._staged(block, weights)
                if isinstance(staged, OnDevice):
                    return np.sqrt(weights) @ staged, np.ones(len(staged)) @ (staged * staged)
                return np.sqrt(weights) @ staged, np.sum(np.vecdot(staged, staged))

            sums, squares = self.sum(summarise)
        offset = sums / self.total * self._centre
        return offset, _finite(float(np.sum(squares) - offset @ sums))

    @property
    def offset(self) -> Vector:
        return self.moments[0]

    @property
    def mean(self) -> tuple[Vector, Vector]:
        """The mean, and what rounding it to float64 left out."""
        base = self.shift + self.origin
        return base + self.offset, (base - (base + self.offset)) + self.offset

    def sum(self, summarise: Callable[[Matrix, Vector], tuple], size: int = 0) -> Sums:
        """The sum of `summarise(block, weights)`, of `size` numbers, over dense float64 blocks."""
        n_rows, width = self.X.shape

        def part(block: Data, weights: Vector) -> Sums:
            with np.errstate(all="ignore"):
                block = block if isinstance(block, OnDevice) else np.asarray(as_dense(block), float)
                return Sums(summarise(block, weights))

        n_blocks = -(-n_rows // max(_CELLS // width, size // width, 16))
        n_blocks += n_blocks % 2 * (n_blocks > 1)  # an even count shares out better
        cells = -(-max(self.X.size, 1) * -(-n_rows // n_blocks) // n_rows)
        return fold(part, self.X, self.weights, cells=cells, size=size, is_costly=True)

    def deviations(self, block: Matrix, weights: Vector) -> Matrix:
        """The rows of A for a block."""
        return self._scaled(block - self.origin - self.offset, weights)

    def scatter(self) -> Matrix:
        """AᵀA. This pass finds the `moments` too."""
        width = self.X.shape[1]
        check_memory(64.0 * width**2, f"The covariance of {width:,} columns", _FEWER)
        for _ in range(2):
            if self.is_thin:
                weighted = sparse.diags_array(np.array(self.weights)) @ self.X
                sums, products = self.weights @ self.X, (self.X.T @ weighted).toarray()
            else:
                sums, products = self.sum(self._products, width**2)
            _finite(float(np.linalg.trace(products)))
            offset = sums / self.total * self._centre
            scatter = products - offset[:, None] * sums
            has_digits = np.linalg.diagonal(scatter) >= _CANCELLED * np.linalg.diagonal(products)
            self.moments = offset, float(np.linalg.trace(scatter))
            if np.all(has_digits):
                break
            # The weight lies far from the origin, so measure again from the mean.
            self.origin, self.is_thin = self.origin + offset, False
            self.moments = offset * 0, self.moments[1]
        return scatter

    def times(self, vectors: Matrix) -> Matrix:
        """`vectors @ Aᵀ`, for a sparse X."""
        products = np.hstack(parallel_map(lambda part: (part[1] @ vectors.T).T, self._parts))
        return (products - (vectors @ (self.origin + self.offset))[:, None]) * self._roots

    def combine(self, mixes: Matrix) -> Matrix:
        """`mixes @ A`."""
        if self.is_sparse:
            mixes = mixes * self._roots
            parts = parallel_map(lambda part: (part[2] @ mixes[:, part[0]].T).T, self._parts)
            return reduce(np.add, parts) - np.outer(mixes.sum(axis=1), self.origin + self.offset)
        pieces = self._over_columns(lambda columns: ([mixes @ columns],), 0)[0]
        return np.concat(pieces, axis=1)

    def apply_scatter(self, vectors: Matrix) -> Matrix:
        """`vectors @ AᵀA`, in one pass."""
        if self.is_sparse:
            return self.combine(self.times(vectors))
        mean = self.origin + self.offset
        is_far = float(mean @ mean) * self.total * _CANCELLED > self.moments[1]
        rest = self.offset if is_far else mean
        at_mean = (vectors @ rest)[:, None]

        def summarise(block: Matrix, weights: Vector) -> tuple[Matrix, Matrix]:
            block = block - self.origin if is_far else block
            scores = (vectors @ block.T - at_mean) * weights
            return scores @ block, np.sum(scores, axis=1, keepdims=True)

        products, totals = self.sum(summarise, 8 * vectors.size)
        return products - totals * rest

    def gram(self, mixes: Matrix | None = None) -> Matrix:
        """BBᵀ, where B is A or `mixes @ A`."""
        n_rows = self.X.shape[0]
        check_memory(64.0 * n_rows**2, f"The inner products of {n_rows:,} rows", _FEWER)
        if self.is_thin and mixes is None:
            along = self.X @ self.offset - self.offset @ self.offset / 2
            products = (self.X @ self.X.T).toarray() - along - along[:, None]
            return products * self._roots * self._roots[:, None]

        def summarise(columns: Matrix) -> tuple[Matrix]:
            columns = columns if mixes is None else mixes @ columns
            return (columns @ columns.T,)

        return self._over_columns(summarise, n_rows**2)[0]

    def _over_columns(self, summarise: Callable[[Matrix], tuple], size: int) -> Sums:
        """The sum of `summarise` over blocks of the columns of A."""
        n_rows, width = self.X.shape

        def part(block: Data, origin: Vector, offset: Vector) -> Sums:
            columns = as_dense(block.T) - origin
            columns -= offset
            return Sums(summarise(self._scaled(columns, self.weights)))

        by_column = self.X.T.tocsr() if self.is_sparse else self.X.T
        cells = max(self.X.size * max(_CELLS // n_rows, 2 * size // n_rows) // width, 1)
        arrays = by_column, self.origin, self.offset
        return fold(part, *arrays, cells=cells, size=size, is_costly=True)

    def _products(self, block: Matrix, weights: Vector) -> tuple[Vector, Matrix]:
        roots = np.sqrt(weights)
        if self._is_compiled(block) and block.shape[1] < compiled.MAX_COMPILED_GRAM:
            products = compiled.gram(block, self.origin, 1, roots, _NOTHING)
            return products[0, 1:], products[1:, 1:]
        staged = self._staged(block, weights)
        if (
            isinstance(staged, np.ndarray)
            and staged.flags.f_contiguous
            and staged.shape[1] <= _FEW_COLUMNS
        ):
            return np.vecdot(staged.T, roots), np.vecdot(staged.T[:, None], staged.T)
        return roots @ staged, staged.T @ staged

    def _staged(self, block: Matrix, weights: Vector) -> Matrix:
        return self._scaled(block - self.origin, weights)

    def _scaled(self, block: Matrix, weights: Vector) -> Matrix:
        if self._is_weighted:
            block *= np.sqrt(weights)[:, None]
        return block

    def _is_compiled(self, block: Matrix) -> bool:
        """Whether compiled loops can read the block as it is, and there is enough to repay them."""
        return isinstance(block, np.ndarray) and block.flags.c_contiguous and self.X.size > _CELLS

    @cached_property
    def _roots(self) -> Vector:
        return np.sqrt(self.weights)

    @cached_property
    def _parts(self) -> list[tuple[slice, Data, Data]]:
        """Runs of rows and their transposes. Slicing a sparse matrix copies it, so that is once."""
        n_rows = self.X.shape[0]
        count = max(1, min(thread_count(), self.X.nnz // _CELLS))
        pieces = [(part, self.X[part]) for part in blocks(n_rows, -(-n_rows // count))]
        return [(part, piece, piece.T) for part, piece in pieces]


_FEWER = "Ask for a small whole number of components, which needs no such matrix."


def _finite(value: float) -> float:
    if not np.isfinite(value):
        raise NotFiniteError
    return value
