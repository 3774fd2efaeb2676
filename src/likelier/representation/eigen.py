"""Leading eigenvectors and singular vectors. Vectors are rows."""

from typing import Any

import numpy as np

from likelier.core.types import Matrix, Vector
from likelier.kernel_methods.lanczos import Eigen, directly, narrow_krylov

#: An eigenvalue under this share of the largest has fewer than nine digits left.
RESOLVED = 1e-7
#: A Krylov block has this many vectors more than are wanted.
SPARE = 6
_TOLERANCE = 1e-10
_ROUNDING = 1e-13
_MIN_ITERATIVE_SIZE = 250


def leading(matrix: Matrix, count: int) -> Eigen:
    """The `count` largest eigenpairs of a symmetric matrix."""
    size = matrix.shape[0]
    found, noise = None, _ROUNDING / 50 * float(np.linalg.trace(matrix))
    if count and size >= _MIN_ITERATIVE_SIZE + 8 * count:
        apart_from = matrix[:0, :]
        found = narrow_krylov(lambda v: v @ matrix, apart_from, count, size, _TOLERANCE, noise)
    return found or directly(matrix, count)


def graded_svd(root: Matrix) -> tuple[Vector, Matrix]:
    """The singular values that are not rounding error, and their right vectors.

    One SVD finds each value only to within a rounding of the largest. So the small ones are found
    again from what the large ones leave, which keeps their digits whatever the columns' units.
    """
    scales = np.linalg.vector_norm(root, axis=0)
    left, values, right = np.linalg.svd(root, full_matrices=False)
    done = 0
    while True:
        done += int(np.count_nonzero(values[done:] >= values[done] * RESOLVED))
        if done == values.shape[0]:
            break
        rest = right[done:, :]
        for _ in range(2):
            rest = rest - ((rest @ root.T) @ left[:, :done] / values[:done]) @ right[:done, :]
        image = root @ rest.T
        image = image - left[:, :done] @ (left[:, :done].T @ image)
        new_left, new_values, mixes = np.linalg.svd(image, full_matrices=False)
        left = np.concat([left[:, :done], new_left], axis=1)
        values = np.concat([values[:done], new_values])
        right = np.concat([right[:done, :], mixes @ rest])
        if np.all(new_values <= _noise(right[done:, :], scales, values[0])):
            break
    is_real = values > _noise(right, scales, values[0])
    return values[is_real], right[is_real]


def _noise(vectors: Matrix, scales: Vector, largest: Any) -> Vector:
    """What rounding the columns leaves of a combination of them that is truly zero."""
    return _ROUNDING / 4 * (np.abs(vectors) @ scales + _ROUNDING * largest)


def with_signs(vectors: Matrix) -> Matrix:
    """Each row turned so that its largest entry is positive; the first, among near ties."""
    sizes = np.abs(vectors)
    is_peak = sizes >= np.max(sizes, axis=1, keepdims=True) * (1 - 1e-7)
    first = np.argmax(np.astype(is_peak, np.int8), axis=1, keepdims=True)
    return np.where(np.take_along_axis(vectors, first, axis=1) < 0, -vectors, vectors)
