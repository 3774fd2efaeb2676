"""What a family of distributions provides, and the steps that they share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from likelier.core.types import Array, Matrix, Vector

#: Arrays whose first axis is the component: a mixture's, a class, or the only one.
Parts = tuple[Any, ...]
#: An estimate's standard error, and the lower and upper end of its interval.
Spread = tuple[Array, Array, Array]

ESTIMATES = ("ml", "map", "bayes")


class Fit(NamedTuple):
    """`point` is the estimate, NaN where there is none. `posterior` is empty without a prior."""

    statistics: Parts
    point: Parts
    posterior: Parts


class Problem(NamedTuple):
    """Why a column has no estimate or, if it `has_estimate`, why that is not a density."""

    column: int
    reason: str
    has_estimate: bool = False


@dataclass(frozen=True)
class Family:
    """A family, with a conjugate prior's parameters or none, and a way to estimate.

    Rows `X` have NaN for blanks. `weights` has a line for each component.
    """

    prior: Parts = ()
    estimate: str = "ml"

    #: The names of the arrays in `Fit.point`.
    parameters: ClassVar[tuple[str, ...]] = ()
    #: The values that `allows` accepts, in words.
    support: ClassVar[str] = "any number"
    #: How `intervals` are made.
    interval_method: ClassVar[str] = ""
    #: The closed hull of the support.
    limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    is_discrete: ClassVar[bool] = False

    def allows(self, X: Matrix) -> Array | None:
        """Which cells are in the support; None if all numbers are."""
        return None

    def members_or_self(self) -> list["Family"]:
        return [self]

    def count_parameters(self, width: int) -> int:
        return len(self.parameters) * width

    def family_of(self, column: int) -> "Family":
        return self

    def statistics(self, X: Matrix, weights: Matrix) -> Parts:
        raise NotImplementedError

    def merge(self, a: Parts, b: Parts) -> Parts:
        return tuple(x + y for x, y in zip(a, b, strict=True))

    def solve(self, statistics: Parts) -> Fit:
        with np.errstate(divide="ignore", invalid="ignore"):
            posterior = self.update(statistics) if self.prior else ()
            if self.estimate == "ml":
                return Fit(statistics, self.most_likely(statistics), posterior)
            point = self.mode(posterior) if self.estimate == "map" else self.mean(posterior)
            return Fit(statistics, point, posterior)

    def most_likely(self, statistics: Parts) -> Parts:
        raise NotImplementedError

    def update(self, statistics: Parts) -> Parts:
        """The posterior's parameters."""
        raise NotImplementedError

    def mode(self, posterior: Parts) -> Parts:
        raise NotImplementedError

    def mean(self, posterior: Parts) -> Parts:
        raise NotImplementedError

    def problem(self, fit: Fit) -> Problem | None:
        return first_problem(np.isnan(fit.point[0]), NO_VALUES)

    def log_density(self, X: Matrix, fit: Fit) -> Matrix:
        """A line for each component. Under Bayes, it is the posterior predictive's."""
        lines = (self.distribution(take(fit, k)) for k in range(len(fit.point[0])))
        method = "logpmf" if self.is_discrete else "logpdf"
        return np.array([np.nansum(getattr(d, method)(X, *args), axis=1) for d, args in lines])

    def log_evidence(self, fit: Fit) -> Vector:
        """The log probability of each component's rows, averaged over the prior."""
        raise NotImplementedError

    def log_prior(self, fit: Fit) -> float:
        """The prior's log density at the estimate, up to a constant, summed over components."""
        raise NotImplementedError

    # The methods below take the fit of one component.

    def distribution(self, fit: Fit) -> tuple[Any, Parts]:
        """The columns' distribution as SciPy's, and its arguments."""
        raise NotImplementedError

    def draw(self, fit: Fit, count: int, random: np.random.RandomState) -> Matrix:
        distribution, arguments = self.distribution(fit)
        size = count, fit.point[0].shape[1]
        return distribution.rvs(*arguments, size=size, random_state=random).astype(float)

    def entropy(self, fit: Fit) -> float | None:
        """None where there is no closed form."""
        distribution, arguments = self.distribution(fit)
        return float(np.sum(distribution.entropy(*arguments)))

    def divergence(self, p: Parts, q: Parts) -> float:
        """The Kullback-Leibler divergence between the distributions at two points."""
        raise NotImplementedError

    def intervals(self, fit: Fit, tail: float) -> list[Spread]:
        """For each parameter, without a prior. `tail` is the probability beyond each end."""
        raise NotImplementedError

    def marginals(self, fit: Fit) -> list[Any]:
        """Each parameter's posterior, as a frozen SciPy distribution."""
        raise NotImplementedError


NO_VALUES = "has only blanks, or only rows without weight"


@dataclass(frozen=True)
class Statistics:
    """A family's statistics as `fold` merges them, alone or among `Sums`."""

    family: Family
    parts: Parts

    def merge(self, other: Self) -> Self:
        return type(self)(self.family, self.family.merge(self.parts, other.parts))

    __add__ = merge


def first_problem(is_bad: Any, reason: str, has_estimate: bool = False) -> Problem | None:
    """`is_bad` has a line for each component, and an entry for each column."""
    columns = np.atleast_2d(is_bad).any(axis=0)
    return Problem(int(columns.argmax()), reason, has_estimate) if columns.any() else None


def take(parts: Any, component: int) -> Any:
    """One component of statistics or of a fit, as a first axis of length 1."""
    return map_arrays(lambda array: array[component : component + 1], parts)


def map_arrays(function: Callable[[Array], Any], parts: Any) -> Any:
    if not isinstance(parts, tuple):
        return function(parts)
    mapped = (map_arrays(function, part) for part in parts)
    return Fit(*mapped) if isinstance(parts, Fit) else tuple(mapped)


def observed(X: Matrix, fill: float = 0.0) -> tuple[Matrix, Matrix | None]:
    """`X` with `fill` for its blanks, and 1 for each cell that is not blank, if any is."""
    if not np.isnan(X.sum()):
        return X, None
    is_blank = np.isnan(X)
    return np.where(is_blank, fill, X), 1.0 - is_blank


def count_observed(weights: Matrix, mask: Matrix | None, width: int) -> Matrix:
    """The weight of the cells that are not blank, by component and column."""
    if mask is None:
        return np.repeat(weights.sum(axis=1, keepdims=True), width, axis=1)
    return weights @ mask


def sum_observed(values: Matrix, mask: Matrix | None) -> Matrix:
    """For each component and row, the sum of `values` over the columns that are not blank."""
    return values.sum(axis=1, keepdims=True) if mask is None else values @ mask.T


def weigh_logs(logs: Matrix, counts: Matrix) -> Matrix:
    """`logs @ counts.T`, in which no count of an impossible value costs nothing."""
    is_impossible = np.isneginf(logs)
    if not is_impossible.any():
        return logs @ counts.T
    return np.where(
        is_impossible @ counts.T > 0, -np.inf, np.where(is_impossible, 0, logs) @ counts.T
    )


def log(values: Array) -> Array:
    """The logarithm, which is -inf at 0 without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)
