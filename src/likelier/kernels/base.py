"""The kernel interface, and the algebra that every kernel inherits."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from likelier.core.checks import check_memory, check_number
from likelier.core.inputs import as_data, check_finite
from likelier.core.types import Data, Matrix, Table, Vector


class Kernel(BaseEstimator, ABC):
    """A similarity between rows. Its parameters can be searched as `kernel__<name>`.

    To write one, store the constructor's arguments under their own names and define `matrix`.
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel is a kernel

    def __call__(self, X: Table, Y: Table = None) -> Matrix:
        """The Gram matrix of the rows of `X` by those of `Y`, which defaults to `X`.

        A parameter that is set from data, such as `gamma="scale"`, is set from `Y`.
        """
        X = as_data(X)
        Y = X if Y is None else as_data(Y, name="Y")
        if X.shape[1] != Y.shape[1]:
            raise ValueError(f"X has {X.shape[1]} columns and Y has {Y.shape[1]}.")
        check_finite(X, "a kernel")
        check_finite(Y, "a kernel")
        check_memory(
            8.0 * X.shape[0] * Y.shape[0],
            f"A Gram matrix of {X.shape[0]:,} by {Y.shape[0]:,}",
            "Compute it in blocks, or give the kernel itself to the estimator.",
        )
        return np.ascontiguousarray(self.fitted(Y, np.ones(Y.shape[0])).matrix(X, Y))

    @abstractmethod
    def matrix(self, X: Data, Y: Data) -> Matrix:
        """The Gram matrix of validated rows, as a new array."""

    def fitted(self, X: Data, weights: Vector) -> Self:
        """A copy with its parameters checked, and those that depend on the data set from `X`."""
        parameters = {
            name: value.fitted(X, weights) if isinstance(value, Kernel) else value
            for name, value in self.get_params(deep=False).items()
        }
        return type(self)(**parameters)

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            check_number("A kernel's factor", other, above=0)
            return Scaled(self, float(other))
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__


class Sum(Kernel):
    """`left + right`: the two feature spaces side by side."""

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self.left.matrix(X, Y) + self.right.matrix(X, Y)


class Product(Kernel):
    """`left * right`: every product of a feature of one with a feature of the other."""

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self.left.matrix(X, Y) * self.right.matrix(X, Y)


class Scaled(Kernel):
    """`scale * kernel`, for a positive scale."""

    def __init__(self, kernel: Kernel, scale: float) -> None:
        self.kernel = kernel
        self.scale = scale

    def fitted(self, X: Data, weights: Vector) -> Self:
        check_number("scale", self.scale, above=0)
        return super().fitted(X, weights)

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self.scale * self.kernel.matrix(X, Y)
