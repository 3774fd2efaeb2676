"""From an estimator's `kernel` argument to a kernel object."""

from collections.abc import Callable
from typing import Any

import numpy as np

from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import as_dense
from likelier.core.types import Data, Matrix
from likelier.kernels.base import Kernel
from likelier.kernels.vector import RBF, Linear, Polynomial, Sigmoid, check_gamma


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
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity.")
        return values


def as_kernel(kernel: Any, gamma: float | str, degree: int, coef0: float) -> Kernel | None:
    """The kernel that scikit-learn's four arguments describe; None for "precomputed"."""
    check_gamma(gamma)
    check_integer("degree", degree, at_least=0)
    check_number("coef0", coef0)
    if isinstance(kernel, Kernel):
        for name, value, default in [
            ("gamma", gamma, "scale"),
            ("degree", degree, 3),
            ("coef0", coef0, 0),
        ]:
            if value != default:
                raise ValueError(
                    f"{name}={value!r} has no effect on a kernel object. Set it on the kernel; "
                    f"in a search, that is kernel__{name}."
                )
        return kernel
    if callable(kernel):
        return Function(kernel)
    named = {
        "linear": Linear(),
        "poly": Polynomial(degree, gamma, coef0),
        "rbf": RBF(gamma),
        "sigmoid": Sigmoid(gamma, coef0),
        "precomputed": None,
    }
    check_choice("kernel", kernel, named)
    return named[kernel]


def is_thread_safe(kernel: Kernel | None) -> bool:
    """False for a user's function, which may have been written for one caller at a time."""
    return not isinstance(kernel, Function)
