r"""The one quadratic programme behind classification and regression.

.. math::

    \min_\beta \tfrac12 \beta^T K \beta - y^T \beta + \epsilon \|\beta\|_1
    \quad \text{subject to} \quad \sum_i \beta_i = 0, \quad l \le \beta \le u

A classifier has y = ±1, no epsilon, and each coefficient between 0 and yC. A regressor has each
between -C and C. With the residual r = y - Kβ, raising a coefficient gains r ∓ epsilon, and
lowering one loses as much. The optimum is where no raise gains more than a lowering loses.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from likelier.core.types import Index, Vector


@dataclass(slots=True)
class Problem:
    """The programme on the rows `index` of a Gram matrix."""

    index: Index
    target: Vector
    lower: Vector
    upper: Vector
    epsilon: float = 0.0

    @property
    def is_hard(self) -> bool:
        """Whether C is infinite. The first row is of the positive class."""
        return bool(self.upper[0] == np.inf)


def is_free(beta: Vector, lower: Vector, upper: Vector) -> Vector:
    """Which coefficients are neither zero nor at a bound. Their rows lie on the margin."""
    return (beta > lower) & (beta < upper) & (beta != 0)


@dataclass(slots=True)
class State:
    """Some of a problem's coefficients, with their residuals and a bound on each one's error."""

    index: Index
    lower: Vector
    upper: Vector
    beta: Vector
    residual: Vector
    error: Vector
    epsilon: float

    @classmethod
    def at_zero(cls, problem: Problem) -> Self:
        index, residual = problem.index, problem.target.copy()
        beta, error = np.zeros(len(index)), np.zeros(len(index))
        return cls(index, problem.lower, problem.upper, beta, residual, error, problem.epsilon)

    def subset(self, chosen: Index) -> Self:
        arrays = self.index, self.lower, self.upper, self.beta, self.residual, self.error
        index, lower, upper, beta, residual, error = (array[chosen] for array in arrays)
        return type(self)(index, lower, upper, beta, residual, error, self.epsilon)

    def is_free(self) -> Vector:
        return is_free(self.beta, self.lower, self.upper)

    def rates(self) -> tuple[Vector, Vector]:
        """The gain from raising each coefficient, and the loss from lowering it.

        At a bound they are -inf and +inf. The optimality gap is `gain.max() - loss.min()`.
        """
        gain = loss = self.residual
        if self.epsilon:
            gain = gain + np.where(self.beta < 0, self.epsilon, -self.epsilon)
            loss = loss + np.where(self.beta > 0, -self.epsilon, self.epsilon)
        return (
            np.where(self.beta < self.upper, gain, -np.inf),
            np.where(self.beta > self.lower, loss, np.inf),
        )


class Solution(NamedTuple):
    """A problem's answer. `gap` is what remains of the optimality gap."""

    support: Index  # the rows of the Gram matrix whose coefficients are not zero
    beta: Vector  # those coefficients
    intercept: float
    squared_norm: float  # of the weight vector in feature space
    gap: float
    iterations: int
    #: A linear kernel's weight vector. If it was found directly, it has more digits than `beta`.
    weights: Vector | None = None
