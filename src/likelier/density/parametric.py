"""The estimator behind every family: reading, fitting, scoring, sampling and the summary."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Density, derived, fitting, updating
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.fold import fold
from likelier.core.inputs import as_table, check_finite, dense_only, read_columns, take_rows
from likelier.core.placement.partitioned import checked
from likelier.core.schema import UNSEEN, level_name
from likelier.core.targets import read_weights
from likelier.core.types import Array, Matrix, Table, Vector
from likelier.density import columns
from likelier.density.columns import Levels, OutsideSupport
from likelier.density.scores import by_blocks
from likelier.families.base import ESTIMATES, Family, Fit, Parts, Statistics
from likelier.families.priors import in_words

_METHODS = {"ml": "maximum likelihood", "map": "posterior mode", "bayes": "posterior mean"}


class ParametricDensity(Density):
    """A subclass names its family in `_make_family`.

    The fit is `statistics_`. A mixture or a classifier reads its rows through one of these, and
    keeps statistics with a line for each component.
    """

    _streams = True
    prior: Any = None
    estimate: str | None = None
    levels_: Levels
    statistics_: Parts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate from the cells that are not blank. A weight counts as that many rows."""
        rows, weights = self._start(X, sample_weight)
        self._adopt(self._summarise(rows, weights))
        self._check(self._fit, needs_density=False, n_rows=len(rows))
        return self

    def score_samples(self, X: Table) -> Vector:
        """Each row's log density, with blanks integrated out. Under Bayes it is the predictive."""
        rows, fit = self._read(X), self._usable()
        return by_blocks(lambda block: self._family.log_density(block, fit)[0], rows, 1)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Table:
        """New rows, each drawn on its own: flat, an array or a pandas DataFrame, as was fitted."""
        check_is_fitted(self)
        check_integer("n_samples", n_samples, at_least=0)
        random = check_random_state(random_state)
        return self._decode(self._family.draw(self._usable(), n_samples, random))

    def summary(self, level: float = 0.95) -> Any:
        """Each parameter's `estimate`, `std_error`, and the `lower` and `upper` end of an interval.

        Under "map" and "bayes" these are the posterior's standard deviation and quantiles.
        """
        from likelier.core.summary import Summary

        check_is_fitted(self)
        check_number("level", level, above=0, below=1)
        terms, values, method, prior = self._describe((1 - level) / 2, self._names())
        table = Summary(values, terms, ["estimate", "std_error", "lower", "upper"])
        table.index.name, table.attrs = "term", {"method": method, "prior": prior, "level": level}
        return table

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        """The family for columns with these levels. It refuses a prior that does not suit it."""
        raise NotImplementedError

    def _categorical(self, width: int) -> dict[int, Any]:
        """The columns to treat as levels, and the levels declared for each, or None."""
        return {}

    def _plan(self, raw: Matrix, weights: Vector) -> None:
        """Settle whatever else depends on the first rows."""

    def _estimate(self, with_prior: str = "bayes") -> str:
        check_choice("estimate", self.estimate, (*ESTIMATES, None))
        if self.prior is None and self.estimate in ("map", "bayes"):
            raise ValueError(f"estimate={self.estimate!r} needs a prior, and prior is None.")
        if self.prior is not None and self.estimate == "ml":
            raise ValueError("estimate='ml' would ignore the prior. Use 'map', or prior=None.")
        return self.estimate or ("ml" if self.prior is None else with_prior)

    @derived
    def _family(self) -> Family:
        return self.settings_._make_family(self.levels_, self.estimate_)

    @derived
    def _fit(self) -> Fit:
        return self._family.solve(self.statistics_)

    @derived
    def _problem(self) -> Any:
        return self._family.problem(self._fit)

    def _start(
        self, X: Table, sample_weight: Any, with_prior: str = "bayes"
    ) -> tuple[Matrix, Vector]:
        """Read the first rows, which settle the columns, their levels and the family."""
        self.estimate_ = self._estimate(with_prior)
        self.settings_ = type(self)(**self.get_params(deep=False))  # `set_params` changes no fit
        X, self.is_flat_ = as_table(dense_only(self, X))
        raw = self._finite(read_columns(self, X, reset=True, keep_declared=True))
        weights = read_weights(sample_weight, len(raw))
        self._plan(raw, weights)
        declared = self._categorical(raw.shape[1])
        for j, name in enumerate(columns.column_names(self)):
            if columns.is_text(self.schema_, j) and j not in declared:
                raise ValueError(
                    f"Column {name!r} holds categories, which {type(self).__name__} cannot model "
                    "there. Use Categorical for it, or Independent for a mixed table."
                )
        present = raw if not declared or weights.all() else raw[weights > 0]
        self._set_levels(columns.find_levels(present, self.schema_, declared, raw[weights == 0]))
        return self._known(X, weights, raw if weights.all() else None), weights

    def _set_levels(self, levels: Levels) -> None:
        for name, own in zip(columns.column_names(self), levels, strict=True):
            if own is not None and len(set(own.tolist())) < max(len(own), 1):
                problem = "lists a level twice in categories" if len(own) else "has only blanks"
                raise ValueError(f"Column {name!r} {problem}.")
        self._derived = {}
        self.levels_ = levels
        self.schema_: Any = columns.with_levels(self.schema_, levels)

    def _finite(self, raw: Matrix) -> Matrix:
        names = getattr(self, "feature_names_in_", None)
        check_finite(raw, type(self).__name__, names, allow_blanks=True)
        return raw

    def _table(self, X: Table) -> Table:
        if not hasattr(self, "levels_"):
            check_is_fitted(self)
        X = dense_only(self, X)
        return as_table(X)[0] if self.schema_ or self.n_features_in_ == 1 else X

    def _read(self, X: Table, raw: Matrix | None = None) -> Matrix:
        """Numbers in the family's support, codes of levels, and NaN for blanks."""
        if raw is None:
            raw = self._finite(read_columns(self, self._table(X), reset=False))
        return checked(self._in_support, raw)

    def _in_support(self, raw: Matrix) -> Matrix:
        rows = columns.encode(raw, self.schema_, self.levels_)
        allowed = self._family.allows(rows)
        if allowed is not None and not allowed.all():
            for i, j in np.argwhere(~allowed & ~np.isnan(rows))[:1]:
                raise OutsideSupport(
                    f"{self._column(j)} has {level_name(float(rows[i, j]))} in row {i}, and each "
                    f"value must be {self._family.family_of(j).support}."
                )
        return rows

    def _known(self, X: Table, weights: Vector, raw: Matrix | None = None) -> Matrix:
        """`_read` for rows to learn from, whose levels must all be among the categories."""
        rows = self._read(X, None if self.schema_ and self._has_declared_text() else raw)
        for j, own in enumerate(self.levels_):
            if own is not None and (is_new := (rows[:, j] == UNSEEN) & (weights > 0)).any():
                i = int(np.flatnonzero(is_new)[0])
                value = np.asarray(take_rows(X, np.array([i])), object)[0, j]
                raise OutsideSupport(
                    f"{self._column(j)} has {value!r} in row {i}, and its categories are "
                    f"{own.tolist()}."
                )
        return rows

    def _has_declared_text(self) -> bool:
        declared = self._categorical(self.n_features_in_).items()
        return any(own is not None and columns.is_text(self.schema_, j) for j, own in declared)

    def _column(self, j: int) -> str:
        return "The data" if self.is_flat_ else f"Column {columns.column_names(self)[j]!r}"

    def _summarise(
        self, rows: Matrix, *aligned: Array, shares: Callable[..., Matrix] | None = None
    ) -> Parts:
        """`shares` maps blocks of `aligned` to each component's weights, if there are several."""

        family = self._family

        def summarise(block: Matrix, *aligned: Array) -> Statistics:
            weights = aligned[0][None] if shares is None else shares(*aligned)
            return Statistics(family, family.statistics(block, weights))

        return fold(summarise, rows, *aligned).parts

    def _adopt(self, statistics: Parts) -> None:
        self._derived = {"_family": self._family}
        self.statistics_ = statistics
        self._publish(self._fit)

    def _publish(self, fit: Fit) -> None:
        for name, values in zip(self._family.parameters, fit.point, strict=True):
            setattr(self, f"{name}_", self._by_column(values[0]))
        if fit.posterior:
            self.log_evidence_ = float(self._family.log_evidence(fit)[0])

    def _by_column(self, values: Vector) -> Any:
        return float(values[0]) if self.is_flat_ else values.copy()

    def _posterior(self) -> Parts:
        """The posterior's parameters, for `posterior_`."""
        check_is_fitted(self)
        if not self._fit.posterior:
            raise AttributeError(f"{type(self).__name__} has no posterior_ without a prior.")
        return self._fit.posterior

    def _check(self, fit: Fit, needs_density: bool, n_rows: int = 0, context: str = "") -> None:
        problem = self._family.problem(fit)
        if problem is not None and (needs_density or not problem.has_estimate):
            count = " There is only 1 sample." if n_rows == 1 else ""
            raise ValueError(f"{context}{self._column(problem.column)} {problem.reason}.{count}")

    def _usable(self) -> Fit:
        if self._problem is not None:
            self._check(self._fit, needs_density=True)
        return self._fit

    def _decode(self, rows: Matrix) -> Table:
        names = getattr(self, "feature_names_in_", None)
        return columns.decode(rows, self.levels_, names, self.is_flat_)

    def _names(self) -> Array:
        plain = [f"x{j}" for j in range(self.n_features_in_)]
        return np.array(getattr(self, "feature_names_in_", plain), object)

    def _terms(self, parameter: str, names: Array) -> list[str]:
        return [parameter] if self.is_flat_ else [f"{parameter}[{name}]" for name in names]

    def _describe(self, tail: float, names: Array) -> tuple[list[str], Matrix, str, str]:
        """The summary's terms, its four columns, the method and the prior."""
        family, fit = self._family, self._usable()
        with np.errstate(divide="ignore", invalid="ignore"):
            if fit.posterior:
                spreads = [(d.std(), d.ppf(tail), d.isf(tail)) for d in family.marginals(fit)]
            else:
                spreads = family.intervals(fit, tail)
        terms, values = [], []
        for name, point, spread in zip(family.parameters, fit.point, spreads, strict=False):
            terms += self._terms(name, names)
            values.append(np.column_stack([self._shown(each) for each in (point, *spread)]))
        intervals = "equal-tailed credible intervals" if fit.posterior else family.interval_method
        prior = "none" if self.settings_.prior is None else in_words(self.settings_.prior)
        return terms, np.vstack(values), f"{_METHODS[self.estimate_]}, {intervals}", prior

    def _shown(self, values: Array) -> Vector:
        return values[0]


class OneFamily(ParametricDensity):
    """A density whose statistics add up exactly over batches."""

    @updating
    def partial_fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch. The result is that of `fit` on all batches; NaN until there is one."""
        if not hasattr(self, "statistics_"):
            self._adopt(self._summarise(*self._start(X, sample_weight)))
            return self
        X = self._table(X)
        raw = self._finite(read_columns(self, X, reset=False))
        weights = read_weights(sample_weight, len(raw))
        batch = self._summarise(self._continue(X, raw, weights), weights)
        self._adopt(self._family.merge(self.statistics_, batch))
        return self

    def _continue(self, X: Table, raw: Matrix, weights: Vector) -> Matrix:
        return self._read(X, raw)


class Conjugate(OneFamily):
    """A family that may have a prior."""

    def __init__(self, prior: Any = None, *, estimate: str | None = None) -> None:
        self.prior = prior
        self.estimate = estimate
