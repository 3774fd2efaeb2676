"""A whole matrix of squared distances, for when every one of them is wanted."""

import numpy as np
from scipy import sparse

from likelier.core.inputs import as_dense
from likelier.core.origin import centred, typical_row
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Matrix, Vector

_CELLS_PER_BLOCK = 2**16
_CANCELLED = 2.0**-16  # a result under this share of its terms has too few digits left


def squared_distances(X: Data, Y: Matrix) -> Matrix:
    """From each row of `X`, dense or sparse, to each of a few rows `Y`, to about 11 digits.

    They come from inner products, and from differences wherever those cancel.
    """
    is_sparse = sparse.issparse(X)
    origin = typical_row(X if is_sparse else Y)
    others = np.ascontiguousarray((Y - origin).T)
    other_norms, out = np.einsum("ij,ij->j", others, others), np.empty((X.shape[0], len(Y)))
    others *= -2

    def run(part: slice) -> None:
        rows, block = centred(X if len(out[part]) == len(out) else X[part], origin), out[part]
        terms = squared_norms(rows)[:, None] + other_norms
        np.add(rows @ others, terms, out=block)
        terms *= _CANCELLED
        cancelled = np.flatnonzero(block < terms)
        for some in blocks(len(cancelled), _CELLS_PER_BLOCK // X.shape[1]):
            i, j = np.divmod(cancelled[some], len(Y))
            block[i, j] = np.square(as_dense(X[part.start + i]) - Y[j]).sum(axis=1)

    cells_per_row = len(Y) + (0 if is_sparse else X.shape[1])
    parallel_map(run, blocks(X.shape[0], max(_CELLS_PER_BLOCK // cells_per_row, 128)))
    return out


def squared_norms(X: Data) -> Vector:
    if not sparse.issparse(X):
        return np.einsum("ij,ij->i", X, X)
    return np.add.reduceat(np.append(X.data**2, 0), X.indptr[:-1]) * (np.diff(X.indptr) > 0)


def directions(X: Data, is_query: bool) -> Data:
    """Rows of length 1. A row of zeros gets an axis of its own, at right angles to all others.

    Dividing by the largest entry first makes rows in the same proportions exactly equal.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        for measure in (
            lambda X: abs(X).max(axis=1).toarray(),
            lambda X: np.sqrt(squared_norms(X)),
        ):
            lengths = measure(X).ravel()
            X.data /= np.repeat(np.where(lengths > 0, lengths, 1.0), np.diff(X.indptr))
        spare = sparse.csr_array(np.outer(lengths == 0, [not is_query, is_query]))
        return sparse.hstack([X, spare], "csr")
    out, peaks = np.empty((len(X), X.shape[1] + 2)), np.maximum(X.max(axis=1), -X.min(axis=1))
    rows = np.divide(X, np.where(peaks > 0, peaks, 1.0)[:, None], out=out[:, :-2])
    lengths = np.sqrt(squared_norms(rows))
    rows /= np.where(lengths > 0, lengths, 1.0)[:, None]
    out[:, -2:] = np.outer(lengths == 0, [not is_query, is_query])
    return out
