"""One training set's Gram matrix, shared by all the problems that a fit poses on it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from likelier.core.threads import parallel_map
from likelier.core.types import Data, Index, Precision, Vector
from likelier.kernels.base import Kernel
from likelier.kernels.gram import (
    UNIT_ROUNDING,
    GeneralGram,
    Gram,
    LinearGram,
    PrecomputedGram,
    TiledGram,
)
from likelier.kernels.specification import is_thread_safe
from likelier.kernels.vector import Linear, TiledKernel
from likelier.svm.descent import DIRECT_SIZE
from likelier.svm.dual import Problem, Solution
from likelier.svm.smo import is_on_demand
from likelier.svm.solver import Settings, Solver

Item = TypeVar("Item")
Result = TypeVar("Result")

# A problem this small spends its time in Python, so neither threads nor float32 would repay theirs.
_SMALL_PROBLEM = 400
_MAX_AT_ONCE = 32


class Training:
    """Divides the cache between a stored Gram matrix and the problems that run side by side.

    There will be `n_problems`, of up to `largest` rows, with coefficients up to `largest_bound`.
    """

    def __init__(
        self,
        kernel: Kernel | None,
        X: Data,
        settings: Settings,
        advance: Callable[[float], None],
        *,
        n_problems: int,
        largest: int,
        largest_bound: float,
    ) -> None:
        self._X, self._advance = X, advance
        self._gram = gram = _gram(kernel, X, settings.cache_bytes / 4)
        is_small = largest <= _SMALL_PROBLEM
        self._dtype = np.float64 if is_small else _precision(gram, largest_bound, settings.tol)
        cell = np.dtype(self._dtype).itemsize
        spare = 0.9 * settings.cache_bytes - gram.footprint
        whole = cell * (X.shape[0] + 64) ** 2
        is_costly = kernel is not None and kernel.takes_text
        is_worth_storing = is_costly or (n_problems > 1 and (is_small or not is_on_demand(gram)))
        if is_worth_storing and gram.stored is None and whole < 0.7 * spare:
            gram.store(self._dtype)
            spare -= whole

        # Problems of middling size take a thread each. Large ones take turns, on every thread.
        self._at_once = 1
        if not is_small and largest <= DIRECT_SIZE and is_thread_safe(kernel):
            fitting = int(spare // (cell * (largest + 64) ** 2))
            self._at_once = max(1, min(fitting, n_problems, _MAX_AT_ONCE))
        self._settings = settings._replace(cache_bytes=spare / self._at_once)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Map a function that calls `solve`, on as many threads as the cache allows."""
        return parallel_map(function, items, self._at_once)

    def solve(self, problem: Problem) -> Solution:
        """The solution, with its intercept for the rows as the user gave them."""
        solution = Solver(self._gram, problem, self._settings, self._dtype, self._advance).solve()
        if not isinstance(self._gram, LinearGram):
            return solution
        weights = solution.weights
        if weights is None:
            weights = solution.beta @ self._gram.centred(solution.support)
        intercept = solution.intercept - float(weights @ self._gram.origin)
        return solution._replace(weights=weights, intercept=intercept)

    def decide(self, solution: Solution, rows: Index) -> Vector:
        """The decision values of a solution at some rows of the training set."""
        if solution.weights is not None:
            return self._X[rows] @ solution.weights + solution.intercept
        values = self._gram.product(rows, solution.support, solution.beta, self._dtype)
        return values + solution.intercept


def _precision(gram: Gram, largest_bound: float, tol: float) -> Precision:
    """float32, unless its error times a coefficient would be too far from the tolerance."""
    typical_error = UNIT_ROUNDING[np.float32] * float(gram.rounding.mean()) ** 2
    is_enough = gram.has_float32 and typical_error * largest_bound < 10 * tol
    return np.float32 if is_enough else np.float64


def _gram(kernel: Kernel | None, X: Data, spare_bytes: float) -> Gram:
    if kernel is None:
        return PrecomputedGram(X)
    if isinstance(kernel, Linear):
        return LinearGram(X, spare_bytes)
    if isinstance(kernel, TiledKernel):
        return TiledGram(*kernel.tiles(X, spare_bytes))
    return GeneralGram(kernel, X)
