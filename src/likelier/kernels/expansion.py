"""Weighted sums of kernel functions: what a fitted kernel machine predicts with."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from likelier.core.inputs import as_dense
from likelier.core.placement.devices import is_foreign, namespace
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Matrix
from likelier.kernels.base import Kernel, Measure
from likelier.kernels.specification import is_thread_safe
from likelier.kernels.vector import TiledKernel
from likelier.pairwise import reducers
from likelier.pairwise.source import prepare_like, runs, take
from likelier.pairwise.wide import is_wide

#: The most cells in a block that is computed only to be multiplied.
BLOCK_CELLS = 2**18
_MAX_QUERY_CELLS = 2**22
_DEVICE_CELLS = 2**24
_MAX_FUSED_OUTPUTS = 12  # with more dense ones, BLAS on a block of values is quicker


class Blocks:
    """A kernel's values against fixed rows, handed out a block of rows at a time."""

    def __init__(self, kernel: Kernel, centres: Data) -> None:
        if is_foreign(centres):
            self._measure: Measure = lambda X: kernel.on_device(X, centres)
            self._size = max(_DEVICE_CELLS // max(centres.shape), 128)
            self._at_once: int | None = 1
            return
        self._measure = kernel.against(centres)
        self._size = max(
            BLOCK_CELLS // max(centres.shape[0], centres.size // centres.shape[0], 128), 128
        )
        self._at_once = None if is_thread_safe(kernel) else 1

    def fill(self, out: Matrix, X: Data, reduce: Callable[[Matrix], Matrix]) -> Matrix:
        """Set the rows of `out` to `reduce` of the values at those of `X`, on all threads."""

        def run(part: slice) -> None:
            out[part, ...] = reduce(self._measure(X if len(parts) == 1 else X[part, ...]))

        parts = blocks(out.shape[0], self._size)
        parallel_map(run, parts, self._at_once)
        return out


class Expansion:
    """The function `X -> kernel(X, centres) @ weights`, in float64, without that Gram matrix.

    `weights` is a dense or CSR matrix with a row for each centre and a column for each output.
    """

    def __init__(self, kernel: Kernel, centres: Data, weights: Any) -> None:
        if weights.shape[0] != centres.shape[0]:  # the compiled loops check no bounds
            raise ValueError(
                f"There are {centres.shape[0]} centres and {weights.shape[0]} weights."
            )
        self._centres, self._weights, self._blocks = centres, weights, None
        if not centres.shape[0]:
            return
        is_narrow = sparse.issparse(weights) or weights.shape[1] <= _MAX_FUSED_OUTPUTS
        is_fused = is_narrow and not is_foreign(centres)
        tiles = kernel.tiles(centres) if isinstance(kernel, TiledKernel) and is_fused else None
        if tiles is None or (is_wide(*tiles) and not sparse.issparse(weights)):
            self._blocks = Blocks(kernel, centres)
            return
        self._source, self._profile = tiles
        index = np.arange(centres.shape[0])
        weights = as_dense(weights)[:, 0] if weights.shape[1] == 1 else sparse.csr_array(weights)
        self._runs = [
            (take(self._source, index[run], np.float64), weights[run])
            for run in runs(self._source, len(index))
        ]

    def __call__(self, X: Data) -> Matrix:
        xp, shape = namespace(X), (X.shape[0], self._weights.shape[1])
        out = xp.zeros(shape, dtype=xp.float64, device=getattr(X, "device", None))
        if not (self._centres.shape[0] and all(shape)):
            return out
        if X.shape[1:] != self._centres.shape[1:]:
            raise ValueError(f"X has {X.shape[1]} columns, not {self._centres.shape[1]}.")
        if self._blocks is not None:
            return self._blocks.fill(out, X, lambda values: values @ self._weights)

        stays_sparse = sparse.issparse(X) and sparse.issparse(self._centres)
        for part in blocks(len(out), len(out) if stays_sparse else _MAX_QUERY_CELLS // X.shape[1]):
            source = prepare_like(X[part], self._source)
            index = np.arange(len(source.norms))
            for rows, weights in self._runs:
                if weights.ndim == 1:
                    out[part, 0] += reducers.product(rows, source, index, self._profile, weights)
                else:
                    out[part] += reducers.products(rows, source, index, self._profile, weights)
        return out
