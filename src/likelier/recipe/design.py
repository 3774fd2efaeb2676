"""The design matrix [1, X - origin], which is never formed whole."""

import copy
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from likelier.core.fold import Sums, fold
from likelier.core.inputs import as_dense
from likelier.core.origin import centred, spaced_rows, typical_row
from likelier.core.placement.devices import OnDevice
from likelier.core.placement.partitioned import Partitioned, per_row
from likelier.core.threads import blocks, parallel_map, thread_count
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.recipe import rows

_BLOCK_CELLS = 2**19
_MIN_BLOCK_ROWS = 100
_STAGE_CELLS = 2**16
# Within this many spreads of zero, subtracting the origin after a product costs under three digits.
_NEAR = 1e3
_THIN_DENSITY = 0.1
_NO_COLUMNS = np.empty((0, 0))


class NotFiniteError(ArithmeticError):
    """A pass over the data gave NaN or infinity. This saves a pass to look for them."""


class Design:
    """Weighted rows as a linear model sees them.

    With an intercept, columns are measured from an `origin` among the data, so that an offset costs
    no digits and no conditioning. A `basis` replaces the terms by combinations of them.
    """

    def __init__(
        self, X: Data, weights: Vector, intercept: bool, origin: Vector | None = None
    ) -> None:
        self.X, self.weights, self.intercept = X, weights, bool(intercept)
        self.is_sparse = sparse.issparse(X)
        self.basis: Matrix | None = None
        #: Whether the origin must be subtracted before a product, and not after.
        self.is_far = False
        shift = np.zeros(X.shape[1])
        if not intercept:
            origin = shift
        elif self.is_sparse:
            shift = typical_row(X)
            self.X = centred(X, shift)
            origin = shift + weights @ self.X / weights.sum() if origin is None else origin
        elif origin is None:
            origin, self.is_far = _sampled_origin(X, weights)
        else:
            self.is_far = bool(origin.any())
        self.origin: Vector = origin
        self.rest = self.origin - shift  # what remains to be subtracted from `self.X`

    @property
    def n_rows(self) -> int:
        return int(self.X.shape[0])

    @property
    def n_terms(self) -> int:
        return self.intercept + self.X.shape[1] if self.basis is None else self.basis.shape[1]

    @property
    def is_whole(self) -> bool:
        """Whether the rows are all here, so that a solver may work on them and not on columns."""
        return not isinstance(self.X, Partitioned | OnDevice)

    @property
    def is_thin(self) -> bool:
        """Whether so few cells are stored that sparse arithmetic beats dense blocks."""
        return self.is_sparse and self.X.nnz < _THIN_DENSITY * self.n_rows * self.X.shape[1]

    @cached_property
    def scatter(self) -> Vector:
        """The diagonal of the weighted Gram matrix, without a basis."""

        def summarise(block: Data, weights: Vector) -> tuple[Vector]:
            if not self.is_sparse:
                return (rows.scatter(block, self.rest, weights),)
            squares = sparse.csr_array((block.data**2, block.indices, block.indptr), block.shape)
            return (
                weights @ squares + self.rest * (self.rest * weights.sum() - 2 * (weights @ block)),
            )

        total, (scatter,) = self.weights.sum(), self.sum(summarise)
        return np.append(total, scatter) if self.intercept else scatter

    def of_rows(self, index: Index | slice, weights: Vector) -> Self:
        """The same terms on some of the rows, with new weights."""
        return self._changed(X=self.X[index], weights=weights)

    def of_columns(self, index: Index) -> Self:
        if self.is_sparse:
            X = self.by_column[:, index].tocsr()
        elif not self.is_whole:
            X = per_row(lambda part: part.take(index, 1), self.X)
        else:
            X = np.empty((self.n_rows, len(index)))
            parts = blocks(self.n_rows, _STAGE_CELLS // max(len(index), 1))
            parallel_map(lambda part: self.X[part].take(index, 1, X[part], "clip"), parts)
        return self._changed(X=X, origin=self.origin[index], rest=self.rest[index])

    def in_basis(self, basis: Matrix) -> Self:
        return self._changed(basis=basis)

    def coefficients(self, theta: Matrix) -> tuple[Matrix, Vector]:
        """The weights and the intercepts for the columns as they were given, without a basis."""
        if not self.intercept:
            return theta, np.zeros(len(theta))
        return theta[:, 1:].copy(), theta[:, 0] - theta[:, 1:] @ self.origin

    def moved_by(self, changes: Matrix) -> Vector:
        """Which of the given terms any column of `changes`, a change of parameters, moves."""
        is_moved = np.count_nonzero(changes, axis=1) > 0
        if self.intercept:
            size = np.abs(changes[0]) + np.abs(self.origin) @ np.abs(changes[1:])
            is_moved[0] = (np.abs(changes[0] - self.origin @ changes[1:]) > 1e-7 * size).any()
        return is_moved

    def parameters(self, weights: Matrix, intercepts: Vector) -> Matrix:
        """The inverse of `coefficients`."""
        if not self.intercept:
            return weights
        return np.column_stack([intercepts + weights @ self.origin, weights])

    def sum(
        self, summarise: Callable[..., tuple], *aligned: Any, size: int = 0, n_outputs: int = 1
    ) -> Sums:
        """The sum of `summarise(block, weights, *aligned)` over blocks, of `size` numbers."""

        def part(*block: Any) -> Sums:
            with np.errstate(all="ignore"):
                return Sums(summarise(*block))

        if not self.is_sparse:
            # Each output takes a few temporaries, which should stay in cache beside the block.
            width = self.X.shape[1]
            n_rows = max(
                _BLOCK_CELLS // (width + 6 * n_outputs),
                2 * size // width if size > _BLOCK_CELLS else 0,
                _MIN_BLOCK_ROWS,
            )
            n_blocks = -(-self.n_rows // n_rows)
            n_blocks += n_blocks % 2 * (n_blocks > 1)  # an even count shares out better
            cells = -(-self.n_rows // n_blocks) * width
            return fold(
                part, self.X, self.weights, *aligned, cells=cells, size=size, is_costly=True
            )
        arrays = self.weights, *aligned
        parts = parallel_map(lambda p: part(p[1], *(a[p[0]] for a in arrays)), self._sparse_blocks)
        return reduce(Sums.merge, parts)

    def scores(self, block: Data, theta: Matrix) -> Matrix:
        """`theta @ A.T` for the rows A of the design that a block of X gives."""
        theta = theta if self.basis is None else theta @ self.basis.T
        if self.is_far:
            return theta @ self._stage(block).T
        slopes = theta[:, self.intercept :]
        if self.is_sparse:
            scores = np.ascontiguousarray((block @ slopes.T).T)
        elif np.count_nonzero(slopes) < slopes.shape[1] / 24:
            used = np.flatnonzero(slopes.any(axis=0))
            scores = slopes[:, used] @ block.take(used, axis=1).T
        else:
            scores = slopes @ block.T
        if self.intercept:
            scores += (theta[:, 0] - slopes @ self.rest)[:, None]
        return scores

    def by_row(self, use: Callable[..., Any], theta: Matrix, *aligned: Any) -> Any:
        """`use(scores, *aligned)`, which gives something for each row from that row alone."""
        if isinstance(self.X, Partitioned):
            return per_row(lambda X, *rest: use(self.scores(X, theta), *rest), self.X, *aligned)
        return use(self.all_scores(theta), *aligned)

    def all_scores(self, theta: Matrix) -> Matrix:
        return np.hstack(self.sum(lambda block, _: ([self.scores(block, theta)],))[0])

    def adjoint(self, block: Data, values: Matrix) -> Matrix:
        """`values @ A`."""
        if self.is_far:
            sums = values @ self._stage(block)
        else:
            sums = values @ block
            if self.intercept:
                totals = values.sum(axis=1, keepdims=True)
                sums = np.concatenate([totals, sums - totals * self.rest], axis=1)
        return sums if self.basis is None else sums @ self.basis

    def dense(
        self, block: Data, scale: Vector | None = None, beside: Matrix = _NO_COLUMNS
    ) -> Matrix:
        """`scale[:, None] * [A, beside]`, for a block small enough to hold."""
        staged = self._stage(block, scale, beside)
        if self.basis is None:
            return staged
        if isinstance(staged, OnDevice):
            return staged @ linalg.block_diag(self.basis, np.eye(beside.shape[1]))
        return np.hstack([staged[:, : len(self.basis)] @ self.basis, staged[:, len(self.basis) :]])

    def pieces(self, block: Data, n_columns: int) -> list[slice]:
        """Runs of a block's rows that stay in cache when they are `n_columns` wide."""
        n_rows = max(_STAGE_CELLS // n_columns, min(n_columns, 1024))
        return blocks(block.shape[0], n_rows * getattr(block, "block_factor", 1))

    def gram(self, block: Data, weights: Vector, beside: Matrix = _NO_COLUMNS) -> Matrix:
        """`B.T @ diag(weights) @ B` for B = [A, beside]."""
        if self.is_thin and self.basis is None:
            return self._sparse_gram(block, weights, beside)
        size, roots = self.n_terms + beside.shape[1], np.sqrt(weights)
        if size <= rows.MAX_COMPILED_GRAM and isinstance(block, np.ndarray) and self.basis is None:
            return rows.gram(block, self.rest, self.intercept, roots, beside)
        total = np.zeros((size, size))
        for piece in self.pieces(block, size):
            staged = self.dense(block[piece], roots[piece], beside[piece])
            total += staged.T @ staged
        return total

    def _sparse_gram(self, block: Data, weights: Vector, beside: Matrix) -> Matrix:
        total = rows.sparse_gram(block, self.intercept, weights, beside)
        if self.intercept:
            shift = np.concatenate([[0.0], self.rest, np.zeros(beside.shape[1])])
            total -= np.outer(shift, total[0])
            total -= np.outer(total[:, 0], shift)
        return total

    def _stage(
        self, block: Data, scale: Vector | None = None, beside: Matrix = _NO_COLUMNS
    ) -> Matrix:
        scale = np.ones(block.shape[0]) if scale is None else scale
        return rows.stage(as_dense(block), self.rest, self.intercept, scale, beside)

    @cached_property
    def _sparse_blocks(self) -> list[tuple[slice, Data]]:
        """Slicing a sparse matrix copies it, so that is done once."""
        count = max(1, min(thread_count(), self.X.nnz // _STAGE_CELLS))
        parts = blocks(self.n_rows, -(-self.n_rows // count))
        return [(part, self.X if count == 1 else self.X[part]) for part in parts]

    @cached_property
    def by_column(self) -> Data:
        return self.X.tocsc()

    def _changed(self, **changes: Any) -> Self:
        other = copy.copy(self)
        for name in ("scatter", "_sparse_blocks", "by_column"):
            vars(other).pop(name, None)
        vars(other).update(changes)
        return other


@np.errstate(invalid="ignore")
def _sampled_origin(X: Matrix, weights: Vector) -> tuple[Vector, bool]:
    """The mean of a few rows that count, and whether it is far from zero for their spread."""
    is_even = spaced_rows(weights).all()
    sample = spaced_rows(X) if is_even else np.asarray(X[spaced_rows(np.flatnonzero(weights))])
    deviations = sample - sample[0]  # so that a constant column becomes exactly zero
    origin = sample[0] + deviations.sum(axis=0) / len(sample)
    spread = np.abs(deviations).max(axis=0)
    # A column that is constant in the sample is most likely an indicator.
    return origin, bool((np.abs(origin) > _NEAR * (spread + (spread == 0))).any())
