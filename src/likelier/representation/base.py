"""What the representations share: their base class, and checks of their input."""

from typing import Any

import numpy as np

from likelier.core.inputs import check_finite
from likelier.core.types import Matrix
from likelier.kernel_methods.base import Transformer


class Representation(Transformer):
    """A map from rows to new columns that needs no kernel."""


def read_matrix(name: str, given: Any, shape: tuple[int, int]) -> Matrix:
    """A copy of a parameter that is a matrix of finite numbers."""
    if np.shape(given) != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {np.shape(given)}.")
    matrix = np.array(given, np.float64, order="C")
    check_finite(matrix, name)
    return matrix


def check_rows(user: Any, n_rows: int, needed: int, why: str = "") -> None:
    if n_rows < needed:
        raise ValueError(
            f"{type(user).__name__} needs at least {needed} rows{why}, and n_samples = {n_rows}."
        )


def too_large() -> ValueError:
    return ValueError("The squares of these values are too large for float64. Rescale the columns.")
