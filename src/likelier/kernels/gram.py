"""The Gram matrix of a training set, as an object that computes the parts asked of it."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from likelier.core.inputs import as_dense
from likelier.core.origin import centred, typical_row
from likelier.core.threads import blocks, checkpoint
from likelier.core.types import Data, Index, Matrix, Precision, Vector
from likelier.kernels.base import Kernel
from likelier.kernels.expansion import BLOCK_CELLS, Blocks
from likelier.pairwise import reducers
from likelier.pairwise.source import Source, prepare, runs, take
from likelier.pairwise.tile import GAUSSIAN, POWER, Profile

UNIT_ROUNDING = {np.float32: 2.0**-24, np.float64: 2.0**-53}
_FLOAT32_RANGE = 1e15


class Gram(ABC):
    """A symmetric matrix that may be too large to hold. Rows and columns are given as indices."""

    #: Whether `block` and `product` can work in float32.
    has_float32 = False
    #: The whole matrix, if it is held: C-ordered, perhaps with spare columns.
    stored: Matrix | None = None
    #: Memory that this object has allocated, in bytes.
    footprint = 0
    diagonal: Vector

    @abstractmethod
    def block(self, rows: Index, columns: Index, dtype: Precision = np.float64) -> Matrix:
        """`K[rows][:, columns]`, perhaps followed by spare columns."""

    def write(self, rows: Index, columns: Index, out: Matrix) -> None:
        """Fill `out` with a block, a few rows at a time."""
        for part in blocks(len(rows), BLOCK_CELLS // len(columns)):
            checkpoint()
            out[part] = self.block(rows[part], columns)[:, : len(columns)]

    @cached_property
    def rounding(self) -> Vector:
        """`s` such that entry i, j is off by at most `s[i] * s[j]` units of rounding."""
        return 4 * np.sqrt(np.abs(self.diagonal))

    def product(self, rows: Index, columns: Index, weights: Vector, dtype: Precision) -> Vector:
        """`K[rows][:, columns] @ weights`, in float64."""
        out = np.zeros(len(rows))
        for across in blocks(len(columns), 1024):
            part = columns[across]
            for down in blocks(len(rows), BLOCK_CELLS // len(part)):
                checkpoint()
                out[down] += self.block(rows[down], part)[:, : len(part)] @ weights[across]
        return out

    def error(self, rows: Index, columns: Index, weights: Vector, dtype: Precision) -> Vector:
        """A bound on the rounding in each entry of a `product`."""
        total = (self.rounding[columns] * np.abs(weights)).sum()
        return self.rounding[rows] * (UNIT_ROUNDING[dtype] * total)

    def store(self, dtype: Precision) -> None:
        """Compute the whole matrix once."""
        index = np.arange(len(self.diagonal))
        matrix = np.empty((len(index), len(index)))
        self.write(index, index, matrix)
        self.stored = matrix

    def features(self, index: Index, max_rank: int) -> Matrix | None:
        """The rows `index` in feature space, if known and at most `max_rank` wide."""
        return None

    def factor(self, index: Index, max_rank: int) -> Matrix | None:
        """`G` with `G @ G.T` equal to `K[index][:, index]` to rounding, by pivoted Cholesky.

        None if that takes more than `max_rank` columns, or the matrix is not semi-definite.
        """
        remaining = self.diagonal[index].copy()
        noise = 32 * np.finfo(np.float64).eps * np.abs(remaining).max()
        sample = index[:: max(1, len(index) // (2 * max_rank + 1))]
        corner = self.block(sample, sample)[:, : len(sample)]
        if lapack.dpstrf(corner, tol=noise)[2] > max_rank:  # the usual answer, at little cost
            return None
        columns = np.empty((min(max_rank, len(index)), len(index)))
        for rank in range(len(columns) + 1):
            pivot = int(remaining.argmax())
            if remaining.min() < -1e3 * noise:
                break
            if remaining[pivot] <= noise:
                return columns[:rank].T
            if rank < len(columns):
                column = self.product(index, index[[pivot]], np.ones(1), np.float64)
                column -= columns[:rank, pivot] @ columns[:rank]
                columns[rank] = column / np.sqrt(remaining[pivot])
                remaining -= columns[rank] ** 2
                remaining[pivot] = 0.0
        return None


class PrecomputedGram(Gram):
    """A matrix that the user supplied."""

    def __init__(self, matrix: Matrix) -> None:
        self.stored = self._matrix = matrix
        self.diagonal = matrix.diagonal().copy()

    def block(self, rows: Index, columns: Index, dtype: Precision = np.float64) -> Matrix:
        return self._matrix[np.ix_(rows, columns)]


class GeneralGram(Gram):
    """Any kernel, through its `matrix` method."""

    def __init__(self, kernel: Kernel, X: Data) -> None:
        self._kernel, self._X = kernel, X
        self.diagonal = kernel.diagonal(X)

    def block(self, rows: Index, columns: Index, dtype: Precision = np.float64) -> Matrix:
        if self.stored is not None:
            return self.stored[np.ix_(rows, columns)]
        return self._kernel.matrix(self._X[rows], self._X[columns])

    def write(self, rows: Index, columns: Index, out: Matrix) -> None:
        Blocks(self._kernel, self._X[columns]).fill(out, self._X[rows], np.asarray)

    def product(self, rows: Index, columns: Index, weights: Vector, dtype: Precision) -> Vector:
        if self.stored is not None or not (len(rows) and len(columns)):
            return super().product(rows, columns, weights, dtype)
        values = Blocks(self._kernel, self._X[columns])
        return values.fill(np.empty(len(rows)), self._X[rows], lambda block: block @ weights)

    def store(self, dtype: Precision) -> None:
        if self._kernel.takes_text:  # given the same strings twice, it compares each pair once
            self.stored = np.ascontiguousarray(self._kernel.matrix(self._X, self._X), np.float64)
        else:
            super().store(dtype)


class TiledGram(Gram):
    """A kernel that compiled tiles evaluate."""

    def __init__(self, source: Source, profile: Profile) -> None:
        self.source, self.profile = source, profile
        self.footprint = 3 * source.columns.nbytes
        kind, scale, offset, degree = profile

        # An inner product of m terms is off by m units of rounding times |x| |y|, to first order.
        terms, size = np.diff(self.source.starts), scale * self.source.norms
        spare = reducers.TILE_ROWS + 8
        with np.errstate(all="ignore"):
            if kind == POWER:
                self.diagonal = (size + offset) ** degree
                self.rounding = np.sqrt(
                    ((terms + 4) * degree + spare) * (size + abs(offset)) ** degree
                )
            else:
                self.diagonal = np.ones(len(size))
                self.rounding = np.sqrt(terms + spare) * (1 + size * (kind == GAUSSIAN))
        if not np.isfinite(self.rounding).all():
            raise ValueError("The kernel's values overflow float64. Rescale the columns.")
        extremes = source.norms.max(), scale, self.rounding.max() ** 2
        self.has_float32 = kind in (POWER, GAUSSIAN) and all(
            1 / _FLOAT32_RANGE < extreme < _FLOAT32_RANGE for extreme in extremes
        )

    @property
    def row_length(self) -> float:
        """The multiply-adds in one entry."""
        return len(self.source.values) / len(self.diagonal)

    def block(self, rows: Index, columns: Index, dtype: Precision = np.float64) -> Matrix:
        taken = take(self.source, rows, dtype)
        return reducers.matrix(taken, self.source, columns, self.profile, rows is columns)

    def store(self, dtype: Precision) -> None:
        index = np.arange(len(self.diagonal))
        self.stored = self.block(index, index, dtype)

    def product(self, rows: Index, columns: Index, weights: Vector, dtype: Precision) -> Vector:
        out = np.zeros(len(rows))
        for run in runs(self.source, len(columns)):
            taken = take(self.source, columns[run], dtype)
            out += reducers.product(taken, self.source, rows, self.profile, weights[run])
        return out


class LinearGram(TiledGram):
    """Inner products of the rows about a typical one, for machines that fit an intercept."""

    def __init__(self, X: Data, spare_bytes: float) -> None:
        self._X, self.origin = X, typical_row(X)
        super().__init__(prepare(X, self.origin, spare_bytes), Profile(POWER, 1.0))

    def features(self, index: Index, max_rank: int) -> Matrix | None:
        if self._X.shape[1] > max_rank:
            return None
        return as_dense(self.centred(index))

    def centred(self, index: Index) -> Data:
        """The rows `index`, about the origin."""
        return centred(self._X[index], self.origin)
