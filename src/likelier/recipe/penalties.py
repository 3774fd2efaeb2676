"""Penalties on the parameters."""

from typing import NamedTuple, Self

import numpy as np

from likelier.core.types import Index, Matrix, Vector
from likelier.recipe.part import Part


class Penalty(NamedTuple):
    """Σ l1 |θ| + l2 θ² / 2, with θ at least `floor`. Each field has an entry for each term."""

    l1: Vector
    l2: Vector
    floor: Vector

    @classmethod
    def on_weights(
        cls,
        n_columns: int,
        intercept: bool,
        l1: float = 0.0,
        l2: float = 0.0,
        positive: bool = False,
    ) -> Self:
        """The same strengths for every column, and none for the intercept."""
        fields = np.empty((3, intercept + n_columns))
        fields.T[:] = l1, l2, 0.0 if positive else -np.inf
        fields.T[: int(intercept)] = 0.0, 0.0, -np.inf
        return cls(*fields)

    @property
    def is_smooth(self) -> bool:
        return not (self.l1.any() or self.floor.max() == 0)

    def corners(self, theta: Matrix) -> float:
        """The L1 part's value."""
        return float((np.abs(theta) @ self.l1).sum())

    def of_terms(self, terms: Index) -> Self:
        return type(self)(*(field[terms] for field in self))


class Shrinkage(Part):
    """A penalty as a user names it. It is added to the mean loss, and spares the intercepts."""

    alpha: float
    l1_ratio: float

    @property
    def strengths(self) -> tuple[float, float]:
        """The factors of Σ|w| and of Σw² / 2."""
        return self.alpha * self.l1_ratio, self.alpha * (1 - self.l1_ratio)


class L1(Shrinkage):
    """alpha Σ|w|, which sets some weights to zero."""

    l1_ratio = 1.0

    def __init__(self, alpha: float = 1e-4) -> None:
        self.alpha = alpha


class L2(Shrinkage):
    """alpha Σw² / 2."""

    l1_ratio = 0.0

    def __init__(self, alpha: float = 1e-4) -> None:
        self.alpha = alpha


class L1L2(Shrinkage):
    """The elastic net: `L1(alpha * l1_ratio)` plus `L2(alpha * (1 - l1_ratio))`."""

    def __init__(self, alpha: float = 1e-4, l1_ratio: float = 0.5) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
