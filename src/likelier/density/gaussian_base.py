"""What the two Gaussian mixtures share: reading their rows, and what a fitted one can do."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils.validation import check_is_fitted

from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.inputs import check_finite, dense_only, read_columns
from likelier.core.placement.partitioned import per_row
from likelier.core.schema import Schema, as_frame
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Array, Index, Matrix, Table, Vector
from likelier.density import columns, scores, starts
from likelier.density.em import BaseMixture, Steps
from likelier.density.gaussian_steps import GaussianSteps
from likelier.families import gaussians
from likelier.families.base import log
from likelier.families.covariances import KINDS, Shape
from likelier.families.gaussians import Gaussians, Singular
from likelier.families.priors import read_array


class BaseGaussianMixture(BaseMixture):
    covariance_type: str
    reg_covar: float | str
    init_params: str
    warm_start: bool
    verbose_interval: int
    schema_: Any
    means_: Matrix
    covariances_: Array
    precisions_cholesky_: Array

    def impute(self, X: Table) -> Table:
        """`X` with each blank number replaced by its mean, given the rest of its row.

        A data frame comes back as one of the same kind. Its other columns are left as they are.
        """
        rows, model = self._read(X), self._gaussians()
        filled, blank = rows.copy(), np.flatnonzero(np.isnan(rows).any(axis=1))
        if len(blank):
            with using(self.n_jobs):
                filled[blank] = scores.by_blocks(
                    lambda block: gaussians.fill_blanks(block, model), rows[blank], len(model.means)
                )
        frame = as_frame(X)
        if frame is None:
            return filled
        schema, at, new = self.schema_ or Schema.of_numbers(frame.columns), 0, []
        for name, column in zip(frame.columns, schema.columns, strict=True):
            if (
                column.kind == "number"
                and frame.schema[name] != nw.Boolean
                and np.isnan(rows[:, at]).any()
            ):
                new.append(nw.new_series(name, filled[:, at], backend=frame.implementation))
            at += len(column.outputs("", self._coding))
        return frame.with_columns(*new).to_native()

    def condition(self, given: Mapping[Any, float]) -> Any:
        """The `GaussianMixture` of the other columns, given values by column name or position."""
        from likelier.density.gaussian_mixture import GaussianMixture

        check_is_fitted(self)
        d, shape = self.means_.shape[1], Shape(self.covariance_type)
        if any(columns.is_text(self.schema_, j) for j in range(self.n_features_in_)):
            raise ValueError("condition needs a mixture of numbers. Encode the categories first.")
        if not isinstance(given, Mapping):
            raise ValueError(f"given must be a dict from columns to values, not {given!r}.")
        row = np.full((1, d), np.nan)
        for key, value in given.items():
            check_number(f"given[{key!r}]", value)
            row[0, columns.find_column(self, key, "given")] = value
        rest = np.flatnonzero(np.isnan(row[0]))
        if not len(rest):
            raise ValueError("given has every column, so none is left to have a distribution.")

        model = self._gaussians()
        weights = scores.normalise(gaussians.log_joint(row, model))[1][:, 0]
        alone = (Gaussians(*(part[k : k + 1] for part in model)) for k in range(len(weights)))
        means = np.vstack(
            [gaussians.fill_blanks(row, one._replace(offsets=np.zeros(1))) for one in alone]
        )
        covariances = shape.inward(self.covariances_)
        if shape.is_full:  # the inverse of the precision's block
            roots = shape.inward(self.precisions_cholesky_)[:, rest]
            inverse_factors = gaussians.whitening(roots @ roots.mT)
            covariances = inverse_factors.mT @ inverse_factors
        elif shape.kind == "diag":
            covariances = covariances[:, rest]

        result = GaussianMixture(
            len(weights),
            covariance_type=shape.kind,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
        )
        result._set_components(weights, means[:, rest], covariances)
        result.n_features_in_ = len(rest)
        result.schema_ = self.schema_ and Schema(tuple(self.schema_.columns[j] for j in rest))
        if hasattr(self, "feature_names_in_"):
            result.feature_names_in_ = self.feature_names_in_[rest]
        return result

    def _read(self, X: Table, reset: bool = False) -> Matrix:
        if not reset and not hasattr(self, "n_features_in_"):
            check_is_fitted(self)
        raw = read_columns(self, dense_only(self, X), reset=reset)
        names = getattr(self, "feature_names_in_", None)
        check_finite(raw, type(self).__name__, names, allow_blanks=True)
        coded = per_row(self.schema_.code, raw, self._coding) if self.schema_ else raw
        return per_row(np.ascontiguousarray, coded)

    def _read_first(self, X: Table, sample_weight: Any) -> tuple[Matrix, Vector]:
        check_choice("covariance_type", self.covariance_type, KINDS)
        check_choice("init_params", self.init_params, starts.METHODS)
        check_choice("warm_start", self.warm_start, (True, False))
        check_integer("verbose_interval", self.verbose_interval, at_least=1)
        if not (isinstance(self.reg_covar, str) and self.reg_covar == "auto"):
            check_number('reg_covar, unless it is "auto",', self.reg_covar, at_least=0)
        rows = self._read(X, reset=True)
        weights = read_weights(sample_weight, len(rows))
        self._check_counts(weights)
        if Shape(self.covariance_type).is_full:
            check_memory(
                80.0 * self.n_components * rows.shape[1] ** 2,
                f"Covariances of {rows.shape[1]:,} columns",
                "Use covariance_type='diag', or fewer columns.",
            )
        return rows, weights

    def _earlier_components(self, steps: GaussianSteps) -> tuple[Matrix, Array]:
        """The last fit's means and covariances, which must suit this one."""
        k, d, shape = steps.k, len(steps.means), steps.shape
        means = read_array("Under warm_start, means_", self._earlier["means_"], (k, d))
        given = self._earlier["covariances_"]
        covariances = read_array("Under warm_start, covariances_", given, shape.outer_shape(k, d))
        return means, shape.inward(covariances)

    def _climb(self, steps: Steps, earlier: tuple[Any, float] | None = None) -> Any:
        try:
            state = super()._climb(steps, earlier)
            self._adopt(steps, state)
        except Singular as error:
            raise ValueError(
                f"{self._coded_name(error.column)} is constant, or a combination of others, within "
                f"a component, and reg_covar={self.reg_covar!r} leaves its covariance singular. "
                "Use reg_covar='auto', or fewer components."
            ) from None
        return state

    def _adopt(self, steps: Any, state: Any) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _coded_name(self, j: int) -> str:
        return f"Column {self._coded_names()[j]!r}"

    def _coded_names(self) -> list[Any]:
        names = columns.column_names(self)
        return self.schema_.outputs(names, self._coding) if self.schema_ else names

    def _set_components(self, weights: Vector, means: Matrix, covariances: Array) -> None:
        shape, roots = Shape(self.covariance_type), gaussians.whitening(covariances)
        self.weights_, self.means_, self.covariances_ = weights, means, shape.outward(covariances)
        self.precisions_cholesky_ = shape.outward(roots.mT.copy() if shape.is_full else roots)
        self.precisions_ = shape.outward(roots.mT @ roots if shape.is_full else roots**2)

    def _gaussians(self) -> Gaussians:
        """From the attributes, which users may change, as scikit-learn reads them."""
        now = self.weights_, self.means_, self.precisions_cholesky_
        before, model = self._derived.get("_gaussians", ((None,) * 3, None))
        if not all(map(np.array_equal, now, before)):
            model = self._read_gaussians()
            self._derived["_gaussians"] = tuple(map(np.copy, now)), model
        return model

    def _read_gaussians(self) -> Gaussians:
        shape, k, d = Shape(self.covariance_type), len(self.weights_), len(self._coded_names())
        roots = read_array(
            "precisions_cholesky_", self.precisions_cholesky_, shape.outer_shape(k, d)
        )
        roots = shape.inward(roots)
        if shape.is_full:
            roots = roots.mT
            if np.triu(roots, 1).any():
                roots = gaussians.whitening(np.linalg.inv(roots.mT @ roots))
        means = read_array("means_", self.means_, (k, d))
        return Gaussians.from_roots(means, roots, log(np.asarray(self.weights_, np.float64)))

    def _log_joint(self) -> scores.LogJoint:
        model = self._gaussians()
        return lambda rows: gaussians.log_joint(rows, model)

    def _draw(self, counts: Index, random: np.random.RandomState) -> Table:
        _, means, roots = self._gaussians()
        parts = []
        for count, mean, root in zip(counts, means, roots, strict=True):
            noise = random.standard_normal((count, len(mean)))
            parts.append(
                mean + (noise / root if root.ndim == 1 else np.linalg.solve(root, noise.T).T)
            )
        return np.vstack(parts)
