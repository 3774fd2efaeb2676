"""Weighted sums of kernel functions: what a fitted kernel machine predicts with."""

from typing import Any

import numpy as np
from scipy import sparse

from likelier.core.threads import blocks
from likelier.core.types import Data, Matrix
from likelier.kernels.base import Kernel
from likelier.kernels.gram import BLOCK_CELLS
from likelier.kernels.vector import TiledKernel
from likelier.pairwise import reducers
from likelier.pairwise.source import prepare_like, runs, take

_MAX_QUERY_CELLS = 2**22


class Expansion:
    """The function `X -> kernel(X, centres) @ weights`, in float64, without that Gram matrix.

    `weights` is a CSR matrix with a row for each centre and a column for each output.
    """

    def __init__(self, kernel: Kernel, centres: Data, weights: Any) -> None:
        if weights.shape[0] != centres.shape[0]:  # the compiled loops check no bounds
            raise ValueError(
                f"There are {centres.shape[0]} centres and {weights.shape[0]} weights."
            )
        self._kernel, self._centres, self._weights = kernel, centres, weights
        if isinstance(kernel, TiledKernel) and centres.shape[0]:
            self._source, self._profile = kernel.tiles(centres)
            index = np.arange(centres.shape[0])
            self._runs = [
                (take(self._source, index[run], np.float64), weights[run])
                for run in runs(self._source, len(index))
            ]

    def __call__(self, X: Data) -> Matrix:
        out = np.zeros((X.shape[0], self._weights.shape[1]))
        if not self._centres.shape[0]:
            return out
        if X.shape[1] != self._centres.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns, not {self._centres.shape[1]}.")
        if not isinstance(self._kernel, TiledKernel):
            for part in blocks(len(out), max(BLOCK_CELLS // self._centres.shape[0], 64)):
                out[part] = self._kernel.matrix(X[part], self._centres) @ self._weights
            return out

        stays_sparse = sparse.issparse(X) and sparse.issparse(self._centres)
        for part in blocks(len(out), len(out) if stays_sparse else _MAX_QUERY_CELLS // X.shape[1]):
            source = prepare_like(X[part], self._source)
            index = np.arange(len(source.norms))
            for rows, weights in self._runs:
                if weights.shape[1] == 1:
                    column = weights.toarray()[:, 0]
                    out[part, 0] += reducers.product(rows, source, index, self._profile, column)
                else:
                    out[part] += reducers.products(rows, source, index, self._profile, weights)
        return out
