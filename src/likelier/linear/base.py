"""What all linear models share: reading the data, scoring rows and the summary table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Classifier, Estimator, Regressor
from likelier.core.checks import check_choice
from likelier.core.exceptions import CollinearityWarning, warn
from likelier.core.inputs import as_dense, check_features, read_features
from likelier.core.placement.devices import OnDevice, to_host
from likelier.core.schema import Coding, Schema
from likelier.core.summary import Summary
from likelier.core.targets import read_weights
from likelier.core.threads import blocks, parallel_map, using
from likelier.core.types import Array, Data, Matrix, Table, Vector
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.design import Design, NotFiniteError
from likelier.recipe.objective import Objective

INTERCEPT = "intercept"
NOT_IDENTIFIABLE, SEPARATED = "not identifiable", "separated"
NO_THEORY_FOR_L1 = (
    "an L1 penalty chooses the columns from the same data, so no simple theory gives them. "
    "Use an L2 penalty, or none."
)
_CELLS_PER_TASK = 2**19
_NAMES_SHOWN = 10


class LinearModel(Estimator):
    """A model of the scores `X @ coef_.T + intercept_`."""

    fit_intercept: bool
    n_jobs: int | None
    coding_: Coding
    coef_: Any
    intercept_: Any
    uncertainty_: Uncertainty | None
    #: The name of exp(coefficient), for models in which that is a ratio.
    _ratio: str | None = None
    #: Whether `alpha` weighs the penalty against the mean loss, and not the sum.
    _averages_loss = False
    _OF_THE_FIT = ("summary", "predict_dist")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def summary(self, level: float = 0.95) -> Summary:
        """Each term's `estimate`, `std_error`, and the `lower` and `upper` end of its interval.

        Unpenalised fits add a `p_value`. `attrs`, printed above the table, holds the method, the
        prior, the reference levels and the measures of fit.
        """
        known = self._known()
        index, estimate = self._labelled_estimates()
        error, problems = known.std_errors(), known.problems
        if problems is not None:
            estimate, error = (
                np.where(problems == "", array, np.nan) for array in (estimate, error)
            )
        reach = known.reach(level) * error
        columns = {
            "estimate": estimate,
            "std_error": error,
            "lower": estimate - reach,
            "upper": estimate + reach,
        }
        with np.errstate(all="ignore"):
            if "log_likelihood" in known.notes:
                columns["p_value"] = known.p_values(estimate / error)
            if self._ratio:
                for suffix, name in [("", "estimate"), ("_lower", "lower"), ("_upper", "upper")]:
                    columns[self._ratio + suffix] = np.exp(columns[name])
        if problems is not None:
            columns["problem"] = problems

        table = Summary({name: values.ravel() for name, values in columns.items()}, index)
        table.attrs = {**known.notes, "level": level, **self._context()}
        return table

    @contextmanager
    def _training(
        self, X: Table, *, unpenalised: bool = False, is_batch: bool = False
    ) -> Iterator[Data]:
        """Give the validated rows, and turn a solver's report of a blank into its column's name."""
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        reset = not hasattr(self, "coef_")
        if reset:
            self.coding_ = "reference" if unpenalised and self.fit_intercept else "indicators"
            self.uncertainty_ = None
        X = read_features(self, X, reset=reset, coding=self.coding_, check=False, is_batch=is_batch)
        try:
            yield X
        except NotFiniteError:
            check_features(self, X)
            raise ValueError(
                "The data's values are too large to square in float64. Rescale them."
            ) from None

    def _design(self, X: Data, sample_weight: Any) -> Design:
        return Design(X, read_weights(sample_weight, X.shape[0]), self.fit_intercept)

    def _new_features(self, X: Table) -> Data:
        if not hasattr(self, "coding_"):
            check_is_fitted(self)
        return read_features(self, X, reset=False, coding=self.coding_, check=False, order=None)

    def _scores(self, X: Data) -> Array:
        """The scores of validated rows. A blank among them shows in its score."""
        weights = as_dense(self.coef_).T
        with np.errstate(all="ignore"):
            if isinstance(X, OnDevice):
                scores = (weights.T @ X.T).T
            elif sparse.issparse(X) or X.size <= _CELLS_PER_TASK:
                scores = X @ weights
            else:
                with using(self.n_jobs):
                    parts = blocks(len(X), _CELLS_PER_TASK // X.shape[1])
                    scores = np.concatenate(
                        parallel_map(lambda part: _product(X[part], weights), parts)
                    )
            if not np.isfinite(scores.sum()):
                check_features(self, X)
        return scores + self.intercept_

    def _known(self) -> Uncertainty:
        check_is_fitted(self)
        if self.uncertainty_ is None:
            raise ValueError(
                f"This {type(self).__name__} has no standard errors: {self._why_unknown()}"
            )
        return self.uncertainty_

    def _why_unknown(self) -> str:
        raise NotImplementedError

    def _estimates(self) -> tuple[pd.Index | None, Matrix]:
        """The outputs' names, if there are several, and each one's intercept and weights."""
        weights = np.atleast_2d(as_dense(self.coef_))
        if self.fit_intercept:
            weights = np.column_stack([np.atleast_1d(self.intercept_), weights])
        return None if len(weights) == 1 else pd.RangeIndex(len(weights), name="target"), weights

    def _labelled_estimates(self) -> tuple[pd.Index, Matrix]:
        outputs, estimates = self._estimates()
        terms = pd.Index(self._terms(), name="term")
        return terms if outputs is None else pd.MultiIndex.from_product([outputs, terms]), estimates

    def _terms(self) -> list[str]:
        names = getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)])
        terms = (self.schema_ or Schema.of_numbers(names)).outputs(names, self.coding_)
        return [INTERCEPT, *terms] if self.fit_intercept else terms

    def _context(self) -> dict[str, Any]:
        if self.coding_ != "reference" or self.schema_ is None:
            return {}
        levels = {column.name: column.levels[0] for column in self.schema_.columns if column.levels}
        return {"reference_levels": levels} if levels else {}

    def _listed(self, chosen: Vector) -> str:
        """The names of the terms that a mask picks, for a message."""
        names = [
            repr(name) for name, is_chosen in zip(self._terms(), chosen, strict=True) if is_chosen
        ]
        more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
        return ", ".join(names[:_NAMES_SHOWN]) + more

    def _warn_of_collinearity(self, is_lost: Vector) -> None:
        if is_lost.any():
            warn(
                f"The terms {self._listed(is_lost)} are collinear, so their coefficients are not "
                "identifiable. Predictions are unaffected. Drop a column, or add a penalty.",
                CollinearityWarning,
            )

    def _start(self, objective: Objective, output: slice = slice(None)) -> Matrix:
        """Where a solver starts: under `warm_start`, from the earlier fit if that is better."""
        theta = objective.start()
        if "coef_" in self._earlier:
            weights = np.atleast_2d(as_dense(self._earlier["coef_"]))[output]
            intercepts = np.atleast_1d(self._earlier["intercept_"])[output]
            if weights.shape == (len(theta), objective.design.X.shape[1]):
                earlier = objective.design.parameters(weights, intercepts)
                if objective.cost(earlier) < objective.cost(theta):
                    return earlier
        return theta

    def _warn_unless(self, converged: bool) -> None:
        if not converged:
            warn(
                f"{type(self).__name__} stopped short of its optimum. Raise max_iter or tol, or "
                "remove columns that are very nearly collinear, such as powers of a year.",
                ConvergenceWarning,
            )


@np.errstate(all="ignore")
def _product(X: Matrix, weights: Array) -> Array:
    return X @ weights


class LinearRegressor(Regressor, LinearModel):
    #: Whether `coef_` is flat for a target that came as one column, as some are in scikit-learn.
    _flattens_a_column = False

    def predict(self, X: Table) -> Array:
        """The mean of the target at each row."""
        return self._scores(self._new_features(X))

    def _set_coefficients(self, design: Design, theta: Matrix, is_flat: bool) -> None:
        """`is_flat` says that the target came as a flat list."""
        weights, intercepts = design.coefficients(theta)
        is_one = is_flat or (self._flattens_a_column and len(weights) == 1)
        self.coef_ = weights[0] if is_one else weights
        self.intercept_ = intercepts[0] if is_flat else intercepts


class Predictive(LinearRegressor):
    """A regressor with a distribution for a new target."""

    def predict_dist(self, X: Table) -> Any:
        """The distribution of a new target at each row, as a frozen `scipy.stats` distribution.

        It counts both the noise and the uncertainty of the coefficients.
        """
        mean, scale = self._centre_and_scale(X)
        return stats.t(self._known().dof, mean, np.maximum(scale, np.finfo(float).tiny))

    def predict_interval(self, X: Table, level: float = 0.95) -> Array:
        """The lower and upper end of the central interval of `predict_dist`, on the last axis."""
        mean, scale = self._centre_and_scale(X)
        return mean[..., None] + scale[..., None] * self._known().reach(level) * np.array([-1, 1])

    def _centre_and_scale(self, X: Table) -> tuple[Array, Array]:
        known, X = self._known(), self._new_features(to_host(X))
        mean = self._scores(X)
        return mean, np.sqrt(known.variance(X).T + known.noise).reshape(mean.shape)


class SparseCoefficients(Estimator):
    coef_: Any

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = as_dense(self.coef_)
        return self


class LinearClassifier(Classifier, SparseCoefficients, LinearModel):
    #: The loss's slope at zero weights, as a multiple of a class's indicator minus its frequency.
    _slope_per_error = 1.0

    def decision_function(self, X: Table) -> Array:
        """A score for each class. Two classes share one, which is positive for the second."""
        scores = self._scores(self._new_features(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Table) -> Array:
        """The class of each row."""
        return self._winners(self.decision_function(X))
