"""A table whose columns each have a density of their own."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import derived
from likelier.core.checks import check_choice
from likelier.core.placement.partitioned import per_row
from likelier.core.schema import Schema
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.density import columns
from likelier.density.categorical import Categorical
from likelier.density.columns import Levels
from likelier.density.parametric import OneFamily, ParametricDensity
from likelier.density.univariate import Normal
from likelier.families.base import ESTIMATES, Family, Fit
from likelier.families.column_moments import moments_with_blanks
from likelier.families.covariances import local_variances
from likelier.families.product import ProductFamily


class Independent(ParametricDensity):
    """Independent columns, or groups of columns, from different families.

    A column that is not named gets a family by its kind, and a weak prior. Strings, categories and
    columns of 0 and 1, or of one value, are `Categorical`, with Laplace's rule. Other numbers are
    `Normal`, with a prior that is centred on the column and scaled to it.

    Parameters
    ----------
    densities : dict, default=None
        From a column's name or position, or a tuple of those, to an unfitted density such as
        `Poisson()`.
    estimate : "ml", "map" or "bayes", default=None
        For the columns that are not named. The default is "bayes"; "ml" leaves the priors out.

    Attributes
    ----------
    densities_ : dict
        From a tuple of columns to the density that was fitted to them.
    log_evidence_ : float
        If every column has a prior.

    Examples
    --------
    >>> import pandas as pd
    >>> from likelier import Poisson
    >>> table = pd.DataFrame({"visits": [0, 2, 7], "plan": ["free", "paid", None]})
    >>> Independent({"visits": Poisson()}).fit(table).summary()["estimate"].to_dict()
    {'rate[visits]': 3.0, 'p[plan=free]': 0.5, 'p[plan=paid]': 0.5}
    """

    plan_: list[tuple[Index, OneFamily]]

    def __init__(self, densities: dict | None = None, *, estimate: str | None = None) -> None:
        self.densities = densities
        self.estimate = estimate

    @property
    def densities_(self) -> dict[tuple[Any, ...], OneFamily]:
        check_is_fitted(self, "statistics_")
        names = columns.column_names(self)
        return {tuple(names[j] for j in some): member for some, member in self._members}

    def _estimate(self, with_prior: str = "bayes") -> str:
        check_choice("estimate", self.estimate, (*ESTIMATES, None))
        self.with_prior_ = with_prior
        return self.estimate or with_prior

    def _plan(self, raw: Matrix, weights: Vector) -> None:
        if not isinstance(self.densities, dict | None):
            raise ValueError(f"densities must be a dict by column, not {self.densities!r}.")
        self.plan_, uses = [], np.zeros(raw.shape[1], int)
        for key, density in (self.densities or {}).items():
            if not isinstance(density, OneFamily):
                raise ValueError(
                    f"densities[{key!r}] must be a family such as Normal(), not {density!r}."
                )
            keys = key if isinstance(key, tuple) else [key]
            some = np.array([columns.find_column(self, each, "densities") for each in keys])
            self.plan_.append((some, clone(density)))
            np.add.at(uses, some, 1)
        if uses.max() > 1:
            raise ValueError(
                f"densities names {columns.column_names(self)[uses.argmax()]!r} twice."
            )

        is_text = np.array([columns.is_text(self.schema_, j) for j in range(len(uses))])
        rows = raw if weights.all() else raw[weights > 0]
        lows, highs = np.fmin.reduce(rows), np.fmax.reduce(rows)
        is_empty, is_binary = np.isnan(lows), (lows == 0) & (highs == 1) & ~is_text
        is_binary[is_binary] = ~(rows[:, is_binary] % 1 > 0).any(axis=0)
        is_level = is_text | is_empty | (lows == highs)  # one value is a level, and no evidence
        laplace = {"ml": None, "map": 2.0, "bayes": 1.0}[self.estimate_]
        kinds = (is_level & ~is_empty, None), (is_empty, [0]), (is_binary, [0, 1])
        for is_chosen, levels in kinds:
            if len(some := np.flatnonzero(is_chosen & (uses == 0))):
                density = Categorical(laplace, estimate=self.estimate_, categories=levels)
                self.plan_.append((some, density))
        if len(some := np.flatnonzero(~is_level & ~is_binary & (uses == 0))):
            prior = None if self.estimate_ == "ml" else _weak_prior(raw, weights, some)
            self.plan_.append((some, Normal(prior, estimate=self.estimate_)))

    def _categorical(self, width: int) -> dict[int, Any]:
        return {
            int(some[j]): declared
            for some, density in self.plan_
            for j, declared in density._categorical(len(some)).items()
        }

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        members = (
            (
                some,
                density._make_family(
                    [levels[j] for j in some], density._estimate(self.with_prior_)
                ),
            )
            for some, density in self.plan_
        )
        return ProductFamily(members=tuple(members))

    @derived
    def _family(self) -> Family:
        return self._make_family(self.levels_, self.estimate_)

    def _publish(self, fit: Fit) -> None:
        if all(fit.posterior):
            self.log_evidence_ = float(self._family.log_evidence(fit)[0])

    @derived
    def _members(self) -> list[tuple[Index, OneFamily]]:
        members = []
        for (some, density), statistics in zip(self.plan_, self.statistics_, strict=True):
            member = clone(density)
            member.settings_ = density
            member.estimate_, member.is_flat_ = density._estimate(self.with_prior_), self.is_flat_
            member.n_features_in_, member.levels_ = len(some), [self.levels_[j] for j in some]
            member.schema_ = self.schema_ and Schema(tuple(self.schema_.columns[j] for j in some))
            names = getattr(self, "feature_names_in_", None)
            if names is not None:
                member.feature_names_in_ = names[some]
            member._adopt(statistics)
            members.append((some, member))
        return members

    def _describe(self, tail: float, names: Array) -> tuple[list[str], Matrix, str, str]:
        self._usable()
        terms, values, methods, priors = [], [], [], []
        for some, member in self._members:
            own, found, method, prior = member._describe(tail, names[some])
            kind = type(member).__name__
            terms += own
            values.append(found)
            methods.append(f"{kind}: {method}")
            priors.append(f"{kind}: {prior if len(prior) < 80 else 'scaled to each column'}")
        method, prior = ("; ".join(dict.fromkeys(each)) for each in (methods, priors))
        return terms, np.vstack(values), method, prior


def _weak_prior(raw: Matrix, weights: Vector, some: Index) -> Any:
    """Worth about one row, with a tenth of the local variance; the mean may lie anywhere."""
    X = raw if len(some) == raw.shape[1] else per_row(np.take, raw, some, 1)
    total, mean, scatter = moments_with_blanks(X, weights)
    variances = scatter / np.maximum(total, 1e-300)
    local = local_variances(X, weights, variances) / 10
    return stats.normal_inverse_gamma(
        mean, local / np.maximum(variances, local) / 100, 0.5, local / 2
    )
