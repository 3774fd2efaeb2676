"""Classification by Bayes' rule, from a density for each class."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from likelier.core.base import Classifier, fitting
from likelier.core.inputs import check_finite, dense_only, read_columns
from likelier.core.placement.partitioned import NeedsAllRows, Partitioned
from likelier.core.targets import read_classes, read_weights
from likelier.core.threads import using
from likelier.core.types import Array, Index, Matrix, Table, Vector
from likelier.density import columns, scores
from likelier.density.components import Components, as_density
from likelier.density.mixture import Mixture
from likelier.density.parametric import ParametricDensity
from likelier.families.base import log, take
from likelier.families.priors import read_array


class BayesClassifier(Classifier, Components):
    r"""One density for each class. By default it is naive Bayes, on the table as it is.

    .. math:: p(c \mid x) \propto \pi_c \, p(x \mid c)

    A blank, or a level that was never seen, is no evidence for any class.

    Parameters
    ----------
    density : density, dict or None, default=None
        An unfitted density. `MultivariateNormal()` gives quadratic discriminant analysis, and
        `KernelDensity()` and `GaussianMixture(k)` work too. A dict by column, or None, is
        `Independent` of it: a family for each column, smoothed by a weak prior.
    priors : array-like of shape (n_classes,), default=None
        The classes' probabilities, in sorted order. By default, their frequencies.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_prior_ : ndarray of shape (n_classes,)
    densities_ : list of fitted densities

    Examples
    --------
    >>> weather = [["sun"], ["sun"], ["rain"], ["rain"]]
    >>> BayesClassifier().fit(weather, ["go", "go", "stay", "stay"]).predict_proba([["sun"]])
    array([[0.75, 0.25]])
    """

    _streams = True

    def __init__(
        self, density: Any = None, *, priors: Any = None, n_jobs: int | None = None
    ) -> None:
        self.density = density
        self.priors = priors
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_estimator = hasattr(self.density, "__sklearn_tags__")
        tags.input_tags.allow_nan = not is_estimator or get_tags(self.density).input_tags.allow_nan
        return tags

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Fit the density to each class's rows."""
        density = as_density(self.density)
        if isinstance(density, ParametricDensity):
            rows, weights = self._read_first(density, X, sample_weight, "bayes")
            if density.is_flat_:
                raise ValueError("X must be a table. Reshape your data with X.reshape(-1, 1).")
        elif isinstance(X, Partitioned):
            raise NeedsAllRows
        else:
            rows = self._coded(X, reset=True)
            weights = read_weights(sample_weight, len(rows))
        self.classes_, _, labels, _ = read_classes(type(self).__name__, y, weights, None)
        self._set_prior(np.bincount(labels, weights, len(self.classes_)))
        if isinstance(density, ParametricDensity):
            self._fit_together(rows, labels, weights)
        else:
            self._fit_apart(density, rows, labels, None if sample_weight is None else weights)
        return self

    @property
    def densities_(self) -> list[Any]:
        check_is_fitted(self)
        return self._components if hasattr(self, "template_") else self.separate_

    def predict(self, X: Table) -> Array:
        """The most probable class."""
        winners = self._reduce(scores.winners, X)
        return self.classes_[winners]

    def predict_proba(self, X: Table) -> Matrix:
        """Each class's probability. Naive Bayes is too sure of itself if columns are correlated."""
        return self._reduce(scores.probabilities, X)

    def predict_log_proba(self, X: Table) -> Matrix:
        """The logarithm of `predict_proba`, without its underflow."""
        return self._reduce(scores.log_probabilities, X)

    def _count(self) -> int:
        return len(self.classes_)

    def _set_prior(self, totals: Vector) -> None:
        self.class_prior_ = totals / totals.sum()
        if self.priors is not None:
            self.class_prior_ = given = read_array("priors", self.priors, totals.shape)
            if given.min() < 0 or abs(given.sum() - 1) > 1e-6:
                raise ValueError(f"priors must be shares that sum to 1, not {given}.")

    def _fit_together(self, rows: Matrix, labels: Index, weights: Vector) -> None:
        template, classes = self.template_, np.arange(len(self.classes_))[:, None]
        self.statistics_ = template._summarise(
            rows, labels, weights, shares=lambda labels, weights: (labels == classes) * weights
        )
        if template._family.problem(self._fit):
            for k, name in enumerate(self.classes_.tolist()):
                template._check(take(self._fit, k), True, context=f"Within the class {name!r}: ")

    def _fit_apart(self, density: Any, rows: Matrix, labels: Index, weights: Vector | None) -> None:
        if weights is not None and not has_fit_parameter(density, "sample_weight"):
            raise ValueError(f"{type(density).__name__} takes no sample_weight.")
        self.separate_ = []
        for k, name in enumerate(self.classes_.tolist()):
            own = np.flatnonzero((labels == k) & (True if weights is None else weights > 0))
            options = {} if weights is None else {"sample_weight": weights[own]}
            try:
                self.separate_.append(clone(density).fit(self._as_given(rows[own]), **options))
            except ValueError as error:
                raise ValueError(f"Within the class {name!r}: {error}") from None

    def _coded(self, X: Table, reset: bool) -> Matrix:
        """Indicators are made here, so that every class has the same ones."""
        raw = read_columns(self, dense_only(self, X), reset=reset)
        names = getattr(self, "feature_names_in_", None)
        allow_blanks = get_tags(self).input_tags.allow_nan
        check_finite(raw, type(self.density).__name__, names, allow_blanks=allow_blanks)
        is_coded = self.schema_ and not isinstance(self.density, Mixture)
        return self.schema_.code(raw, self._coding) if is_coded else raw

    def _as_given(self, rows: Matrix) -> Table:
        """A `Mixture` takes the table itself, here with every level declared and new ones blank."""
        if not isinstance(self.density, Mixture):
            return rows
        table = pd.DataFrame(rows, columns=columns.column_names(self))
        for key, column in zip(table, self.schema_.columns if self.schema_ else (), strict=False):
            if column.kind == "category":
                table[key] = pd.Categorical.from_codes(
                    table[key].fillna(-1).astype(int), column.levels
                )
        return table

    def _reduce(self, reduce: Any, X: Table) -> Array:
        if not hasattr(self, "classes_"):
            check_is_fitted(self)
        is_together, log_prior = hasattr(self, "template_"), log(self.class_prior_)[:, None]
        rows = (
            self._without_unseen(self.template_._read(X)) if is_together else self._coded(X, False)
        )

        def log_joint(block: Matrix) -> Matrix:
            if is_together:
                return self.template_._family.log_density(block, self._fit) + log_prior
            logs = np.array(
                [density.score_samples(self._as_given(block)) for density in self.separate_]
            )
            # An infinite density outweighs every finite one.
            return (
                np.where(np.isposinf(logs).any(axis=0), log(1.0 * np.isposinf(logs)), logs)
                + log_prior
            )

        with using(self.n_jobs):
            return reduce(log_joint, rows, len(self.classes_), "class")
