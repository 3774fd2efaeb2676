"""From an estimator's `kernel` argument to a kernel object."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import as_dense
from likelier.core.types import Data, Matrix
from likelier.kernels.base import Kernel
from likelier.kernels.vector import RBF, Cosine, Laplacian, Linear, Polynomial, Sigmoid, check_gamma


class Function(Kernel):
    """A user's function `(X, Y) -> Gram matrix` as a kernel."""

    def __init__(self, function: Callable[[Data, Data], Any]) -> None:
        self.function = function

    def matrix(self, X: Data, Y: Data) -> Matrix:
        values = np.array(as_dense(self.function(X, Y)), np.float64)
        if values.shape != (X.shape[0], Y.shape[0]):
            raise ValueError(
                f"For {X.shape[0]} and {Y.shape[0]} rows, the kernel function returned shape "
                f"{values.shape}. It must return their Gram matrix."
            )
        return _finite(values)


class RowFunction(Function):
    """A user's function `(x, y, **options) -> number` of two rows as a kernel."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function = function
        self.options = options

    def matrix(self, X: Data, Y: Data) -> Matrix:
        values = np.empty((X.shape[0], Y.shape[0]))
        left, right = (
            [Z[[i]] for i in range(Z.shape[0])] if sparse.issparse(Z) else Z for Z in (X, Y)
        )
        for i, x in enumerate(left):
            for j, y in enumerate(right[: i + 1] if X is Y else right):
                values[i, j] = np.asarray(as_dense(self.function(x, y, **self.options))).item()
            if X is Y:
                values[:i, i] = values[i, :i]
        return _finite(values)


def _finite(values: Matrix) -> Matrix:
    if not np.isfinite(values).all():
        raise ValueError("The kernel function returned NaN or infinity.")
    return values


def as_kernel(kernel: Any, gamma: float | str, degree: int, coef0: float) -> Kernel | None:
    """The kernel that the arguments of a support vector machine describe; None if precomputed."""
    named = _named(gamma, degree, coef0)
    if isinstance(kernel, Kernel):
        _refuse_beside_object(gamma=gamma != "scale", degree=degree != 3, coef0=coef0 != 0)
        return kernel
    if callable(kernel):
        return Function(kernel)
    check_choice("kernel", kernel, named)
    return named[kernel]


def as_pairwise_kernel(
    kernel: Any, gamma: Any, degree: Any, coef0: Any, options: Any
) -> Kernel | None:
    """`as_kernel` for the estimators whose namesakes use `pairwise_kernels`.

    These have other defaults, for which None stands, and their functions take two single rows.
    """
    if not (options is None or isinstance(options, dict)):
        raise ValueError(f"kernel_params must be a dict or None, not {options!r}.")
    if options and (isinstance(kernel, Kernel) or not callable(kernel)):
        raise ValueError(f"kernel_params is for a kernel function, not for {kernel!r}.")
    gamma, coef0 = "auto" if gamma is None else gamma, 1 if coef0 is None else coef0
    degree = 3 if degree is None else degree
    degree = int(degree) if isinstance(degree, float) and degree.is_integer() else degree
    named = _named(gamma, degree, coef0)
    if isinstance(kernel, Kernel):
        _refuse_beside_object(gamma=gamma != "auto", degree=degree != 3, coef0=coef0 != 1)
        return kernel
    if callable(kernel):
        return RowFunction(kernel, options or {})
    named |= {"polynomial": named["poly"], "laplacian": Laplacian(gamma), "cosine": Cosine()}
    check_choice("kernel", kernel, named)
    return named[kernel]


def _named(gamma: float | str, degree: int, coef0: float) -> dict[str, Kernel | None]:
    check_gamma(gamma)
    check_integer("degree", degree, at_least=0)
    check_number("coef0", coef0)
    return {
        "linear": Linear(),
        "poly": Polynomial(degree, gamma, coef0),
        "rbf": RBF(gamma),
        "sigmoid": Sigmoid(gamma, coef0),
        "precomputed": None,
    }


def _refuse_beside_object(**is_set: bool) -> None:
    for name in filter(is_set.get, is_set):
        raise ValueError(
            f"{name} has no effect on a kernel object. Set it on the kernel; "
            f"in a search, that is kernel__{name}."
        )


def is_thread_safe(kernel: Kernel | None) -> bool:
    """False for a user's function, which may have been written for one caller at a time."""
    return not isinstance(kernel, Function)
