"""The Cholesky factor of a sparse matrix, as dense panels along its reordered diagonal.

The graph of a surface gives short panels. That of rows in many dimensions gives a nearly full
triangle under any ordering, and then the work is still all in matrix products.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import reverse_cuthill_mckee

from likelier.core.checks import check_memory
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.core.types import Matrix

_MIN_SHARED_HEIGHT = 600


class Envelope:
    """Solves systems in `matrix + shift * I`, which is symmetric and positive definite."""

    def __init__(self, matrix: Any, shift: float) -> None:
        size = matrix.shape[0]
        self._order = reverse_cuthill_mckee(matrix, symmetric_mode=True)
        matrix = matrix[self._order][:, self._order]
        reach = np.arange(size) + 1
        np.maximum.at(reach, np.arange(size).repeat(np.diff(matrix.indptr)), matrix.indices + 1)
        reach = np.maximum.accumulate(reach)
        width = 192 if (reach - np.arange(size)).mean() > _MIN_SHARED_HEIGHT else 64
        self._spans = [(p.start, p.stop, int(reach[p.stop - 1])) for p in blocks(size, width)]
        check_memory(
            8.0 * sum((stop - start) * (end - start) for start, stop, end in self._spans),
            f"The factor of the neighbours' graph of {size:,} rows",
            "Fit a sample of the rows, and transform the others.",
        )
        self._panels = []
        for start, stop, end in self._spans:
            checkpoint()
            self._panels.append(matrix[start:stop][:, start:end].T.toarray(order="C"))
        for k in range(len(self._spans)):
            self._eliminate(k, shift, width)

    def _eliminate(self, k: int, shift: float, width: int) -> None:
        """Leave in a panel the inverse of its diagonal block of L, over the rest of its columns."""
        (start, stop, end), panel = self._spans[k], self._panels[k]
        head, below = panel[: stop - start], panel[stop - start :]
        factor = np.linalg.cholesky(head + shift * np.eye(len(head)))
        head[:] = lapack.dtrtri(factor, lower=True)[0]
        parts, at_most = blocks(end - stop, width), None if end - stop > _MIN_SHARED_HEIGHT else 1

        def divide(part: slice) -> None:
            below[part] = below[part] @ head.T

        def update(part: slice) -> None:
            later, rest = self._panels[k + 1 + part.start // width], below[part.start :]
            later[: len(rest), : part.stop - part.start] -= rest @ below[part].T

        parallel_map(divide, parts, at_most)
        parallel_map(update, parts, at_most)

    def solve(self, vectors: Matrix) -> Matrix:
        """The solution for each row of `vectors`."""
        x, steps = vectors.T[self._order], list(zip(self._spans, self._panels, strict=True))
        for (start, stop, end), panel in steps:
            x[start:stop] = panel[: stop - start] @ x[start:stop]
            x[stop:end] -= panel[stop - start :] @ x[start:stop]
        for (start, stop, end), panel in reversed(steps):
            x[start:stop] -= panel[stop - start :].T @ x[stop:end]
            x[start:stop] = panel[: stop - start].T @ x[start:stop]
        out = np.empty(vectors.shape)
        out[:, self._order] = x.T
        return out
