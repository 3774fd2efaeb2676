"""Measuring rows from a point among them, so that an offset costs no digits."""

import numpy as np
from scipy import sparse

from likelier.core.types import Data, Vector

_SAMPLE_ROWS = 31


def spaced_rows(X: Data) -> Data:
    """A few dozen rows from all over `X`."""
    rows = X[:: max(1, len(X) // _SAMPLE_ROWS)]
    return rows if isinstance(rows, range) else np.asarray(rows)


def typical_row(X: Data) -> Vector:
    """A common value of each column, to serve as the origin.

    It is one of the column's own values, so subtracting it is exact however far the data is
    shifted, and it turns a mostly constant column (a scaled indicator, say) back into zeros. A
    sparse column that has any zeros keeps its origin.
    """
    if sparse.issparse(X):
        origin, first = np.zeros(X.shape[1]), slice(*X.indptr[:2])
        sampled = [X.indices[X.indptr[i] : X.indptr[i + 1]] for i in spaced_rows(range(X.shape[0]))]
        if np.bincount(np.concatenate(sampled), minlength=1).max() == len(sampled):  # seldom true
            origin[X.indices[first]] = X.data[first]
            origin *= np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        return origin
    sample = np.sort(spaced_rows(X), axis=0)
    floor, median = sample[0], sample[len(sample) // 2]
    return np.where(sample[len(sample) // 5] == floor, floor, median)


def centred(X: Data, origin: Vector) -> Data:
    """`X - origin`. A sparse matrix fills in only the columns whose origin is not zero."""
    if not sparse.issparse(X):
        return X - origin
    if not origin.any():
        return X
    shifted = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
    shifted.sort_indices()
    return shifted
