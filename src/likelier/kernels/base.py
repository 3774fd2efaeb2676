"""The kernel interface, and the algebra that every kernel inherits."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from likelier.core.checks import check_memory, check_number
from likelier.core.inputs import as_data, check_finite
from likelier.core.placement.devices import Device, to_host
from likelier.core.threads import blocks
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.kernels.text import as_text

#: From validated rows to a new matrix of their values against some fixed rows.
Measure: TypeAlias = Callable[[Data], Matrix]

_ROUNDING = 2.0**-46  # of k(x, x) + k(y, y): a squared distance below it is 0


class Kernel(BaseEstimator, ABC):
    """A similarity between rows. Its parameters can be searched as `kernel__<name>`.

    To write one, store the constructor's arguments under their own names and define `matrix`.
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel is a kernel

    #: Whether validated rows are a flat array of strings, and not a matrix of numbers.
    takes_text: Any = False

    def __call__(self, X: Table, Y: Table = None) -> Matrix:
        """The Gram matrix of the rows of `X` by those of `Y`, which defaults to `X`.

        A parameter that is set from data, such as `gamma="scale"`, is set from `Y`.
        """
        kernel, X, Y = self._validated(X, Y)
        return np.ascontiguousarray(kernel.matrix(X, Y))

    def distance(self, X: Table, Y: Table = None) -> Matrix:
        r"""The distances in feature space from the rows of `X` to those of `Y`, or of `X`.

        .. math:: d(x, y) = \sqrt{k(x, x) + k(y, y) - 2 k(x, y)}
        """
        kernel, X, Y = self._validated(X, Y)
        return np.sqrt(kernel.squared_distances_to(Y)(X))

    @abstractmethod
    def matrix(self, X: Data, Y: Data) -> Matrix:
        """The Gram matrix of validated rows, as a new array."""

    def on_device(self, X: Any, Y: Any) -> Any:
        """`matrix` for another library's arrays. Unless overridden, it goes through the host."""
        return Device.of(X).put(self.matrix(to_host(X), to_host(Y)))

    def against(self, Y: Data) -> Measure:
        """`matrix` as a function of `X`. A kernel may override it to prepare `Y` only once."""
        return lambda X: self.matrix(X, Y)

    def diagonal(self, X: Data) -> Vector:
        """Each validated row's value with itself."""
        parts = (X[part] for part in blocks(X.shape[0], 128))
        return np.concatenate([self.matrix(P, P).diagonal().copy() for P in parts])

    def squared_distances_to(self, Y: Data) -> Measure:
        """Like `against`, for the square of `distance`."""
        measure, across = self.against(Y), self.diagonal(Y)

        def squares(X: Data) -> Matrix:
            own = self.diagonal(X)[:, None] + across
            if not np.isfinite(own).all():
                raise ValueError("The kernel's values overflow float64. Rescale the columns.")
            values = own - 2 * measure(X)
            values[values < _ROUNDING * np.abs(own)] = 0.0
            return values

        return squares

    def fitted(self, X: Data, weights: Vector) -> Self:
        """A copy with its parameters checked, and those that depend on the data set from `X`."""
        parameters = {
            name: value.fitted(X, weights) if isinstance(value, Kernel) else value
            for name, value in self.get_params(deep=False).items()
        }
        return type(self)(**parameters)

    def _validated(self, X: Table, Y: Table) -> tuple[Self, Data, Data]:
        X = self._read(X, "X")
        Y = X if Y is None else self._read(Y, "Y")
        if X.shape[1:] != Y.shape[1:]:
            raise ValueError(f"X has {X.shape[1]} columns and Y has {Y.shape[1]}.")
        check_memory(
            8.0 * X.shape[0] * Y.shape[0],
            f"A Gram matrix of {X.shape[0]:,} by {Y.shape[0]:,}",
            "Compute it in blocks, give the kernel itself to the estimator, or approximate it by "
            "the features of likelier.Nystroem.",
        )
        return self.fitted(Y, np.ones(Y.shape[0])), X, Y

    def _read(self, X: Table, name: str) -> Data:
        if self.takes_text:
            return as_text(X, name)
        refuse_text(X, "Use Spectrum, Mismatch or Subsequence.")
        X = as_data(X, name=name)
        check_finite(X, "a kernel")
        return X

    def __add__(self, other: Any) -> "Kernel":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Any) -> "Kernel":
        if isinstance(other, Real):
            check_number("A kernel's factor", other, above=0)
            return Scaled(self, float(other))
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__


def refuse_text(X: Table, remedy: str) -> None:
    """Say what a flat list of strings needs, which NumPy's own complaint would not."""
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    if is_flat and isinstance(next(iter(X), None), str):
        raise ValueError(f"The rows are strings, which need a string kernel. {remedy}")


class _Pair(Kernel):
    """Two kernels, combined value by value."""

    _combine: Any

    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    @property
    def takes_text(self) -> bool:
        if self.left.takes_text != self.right.takes_text:
            raise ValueError(f"{self!r} joins a kernel of strings and a kernel of numbers.")
        return self.left.takes_text

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self._combine(self.left.matrix(X, Y), self.right.matrix(X, Y))

    def on_device(self, X: Any, Y: Any) -> Any:
        return self._combine(self.left.on_device(X, Y), self.right.on_device(X, Y))

    def against(self, Y: Data) -> Measure:
        left, right = self.left.against(Y), self.right.against(Y)
        return lambda X: self._combine(left(X), right(X))

    def diagonal(self, X: Data) -> Vector:
        return self._combine(self.left.diagonal(X), self.right.diagonal(X))


class Sum(_Pair):
    """`left + right`: the two feature spaces side by side."""

    _combine = staticmethod(operator.add)

    def squared_distances_to(self, Y: Data) -> Measure:
        left, right = self.left.squared_distances_to(Y), self.right.squared_distances_to(Y)
        return lambda X: left(X) + right(X)


class Product(_Pair):
    """`left * right`: every product of a feature of one with a feature of the other."""

    _combine = staticmethod(operator.mul)


class Scaled(Kernel):
    """`scale * kernel`, for a positive scale."""

    def __init__(self, kernel: Kernel, scale: float) -> None:
        self.kernel = kernel
        self.scale = scale

    @property
    def takes_text(self) -> bool:
        return self.kernel.takes_text

    def fitted(self, X: Data, weights: Vector) -> Self:
        check_number("scale", self.scale, above=0)
        return super().fitted(X, weights)

    def matrix(self, X: Data, Y: Data) -> Matrix:
        return self.scale * self.kernel.matrix(X, Y)

    def on_device(self, X: Any, Y: Any) -> Any:
        return self.scale * self.kernel.on_device(X, Y)

    def against(self, Y: Data) -> Measure:
        return self._scaled(self.kernel.against(Y))

    def diagonal(self, X: Data) -> Vector:
        return self.scale * self.kernel.diagonal(X)

    def squared_distances_to(self, Y: Data) -> Measure:
        return self._scaled(self.kernel.squared_distances_to(Y))

    def _scaled(self, measure: Measure) -> Measure:
        return lambda X: self.scale * measure(X)
