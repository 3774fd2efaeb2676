"""What the two Gaussian mixtures share: their rows, their start, and what a fitted one can do."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy.special import xlogy
from sklearn.utils.validation import check_is_fitted

from likelier.core.checks import check_choice, check_integer, check_memory, check_number
from likelier.core.inputs import check_finite, dense_only, read_columns, read_weights
from likelier.core.schema import Schema, as_frame
from likelier.core.threads import using
from likelier.core.types import Array, Index, Matrix, Table, Vector
from likelier.density import columns, scores, starts
from likelier.density.em import BaseMixture, Steps
from likelier.families import gaussians
from likelier.families.base import log
from likelier.families.column_moments import moments_with_blanks
from likelier.families.covariances import KINDS, Shape, divided, local_variances, raise_to_floor
from likelier.families.gaussians import Gaussians, Singular, Spreads, diagonals, times
from likelier.families.priors import read_array

_FLOOR = 1e-6  # of a column's local variance


class GaussianSteps(Steps):
    """The rows, with each column's mean and variance, and the floor under the covariances."""

    def __init__(self, mixture: "BaseGaussianMixture", X: Matrix, weights: Vector) -> None:
        self.X, self.weights, self.shape = X, weights, Shape(mixture.covariance_type)
        self.k, self._method = mixture.n_components, mixture.init_params
        self.has_blanks = bool(np.isnan(X.sum()))
        counts, self.means, scatters = moments_with_blanks(X, weights)
        if not counts.all():
            raise ValueError(f"{mixture._coded_name(int(counts.argmin()))} has only blanks.")
        self.total, self.variances = float(weights.sum()), scatters / counts
        self._trail: list[Spreads] = []
        if self.has_blanks:  # a step gains less, and less of what is left, the more is missing
            self.strictness, self.plain_steps = float(counts.min() / self.total) ** 3, 4
        is_auto = isinstance(mixture.reg_covar, str)
        self.floor = _FLOOR * local_variances(X, weights, self.variances) if is_auto else None
        self.ridge = 0.0 if is_auto else float(mixture.reg_covar)

    def first_spreads(self, random: np.random.RandomState, means: Matrix | None = None) -> Spreads:
        """Except for spheres, whose fit depends on the units anyway, columns are standardised."""
        is_scaled = (self.variances > 0) & (self.shape.kind != "spherical")
        units = np.where(is_scaled, np.sqrt(self.variances), 1.0)
        centres = None if means is None else (means - self.means) / units

        def place(rows: Index) -> Matrix:
            return (self.filled(rows) - self.means) / units

        def spreads(rows: Index, shares: Matrix) -> Spreads:
            X = self.filled(rows)
            found = gaussians.share(X, shares, X[shares.argmax(axis=1)], self.shape.is_full)
            if self.has_blanks:  # a blank is as uncertain as its column
                diagonals(found.scatters)[:] += shares @ np.isnan(self.X[rows]) * self.variances
            return found

        def start(method: str) -> Spreads:
            parts = starts.first_shares(
                method, self.weights, len(units), self.k, place, random, centres
            )
            return reduce(Spreads.merge, (spreads(*part) for part in parts))

        self._trail = []
        if self._method != "kmeans" or means is not None or self.k == 1 or not is_scaled.any():
            return start(self._method)
        first, second = start("kmeans"), start("sharpened")
        return second if self._fit_of(second) > self._fit_of(first) + 1e-9 * self.total else first

    def _fit_of(self, spreads: Spreads) -> float:
        """The log likelihood of a hard division of the rows, up to a constant."""
        totals = spreads.totals
        covariances = divided(self.shape.pool(spreads.scatters), self.shape.pool_totals(totals))
        diagonals(covariances)[:] += np.where(self.variances > 0, self.variances, 1) * _FLOOR
        volumes = gaussians.log_determinants(gaussians.whitening(covariances))
        return float((totals * volumes + xlogy(totals, totals)).sum())

    def leaps(
        self, state: Any, statistics: Spreads, n_iter: int, is_due: bool
    ) -> Iterator[Spreads]:
        """Blanks make EM creep, so extrapolate its last three steps (Varadhan and Roland, 2008)."""
        self._trail = [*self._trail[-2:], statistics] if self.has_blanks else []
        if len(self._trail) < 3:
            return
        a, b, c = trail = self._trail
        units = np.where(self.variances > 0, np.sqrt(self.variances), 1.0)
        areas = gaussians.squares(units[None], self.shape.is_full) * self.total
        x, y, z = (np.append((s.means - a.means) / units, s.scatters / areas) for s in trail)
        length = np.linalg.norm(y - x) / max(float(np.linalg.norm(z - 2 * y + x)), 1e-14)
        for step in (each for each in (length, length / 4, length / 16) if each > 1.5):
            parts = zip(a, b, c, strict=True)
            leap = Spreads(
                *(p + 2 * step * (q - p) + step**2 * (r - 2 * q + p) for p, q, r in parts)
            )
            is_used = c.totals > 0
            if (leap.totals[is_used] > 0).all() and not leap.totals[~is_used].any():
                self._trail = []  # for good, if the leap is taken
                if gaussians.is_definite(
                    self.floored(
                        divided(self.shape.pool(leap.scatters), self.shape.pool_totals(leap.totals))
                    )
                ):
                    yield leap
                self._trail = trail

    def filled(self, rows: Index | slice) -> Matrix:
        X = self.X[rows]
        return np.where(np.isnan(X), self.means, X) if self.has_blanks else X

    def floored(self, covariances: Array) -> Array:
        return covariances if self.floor is None else raise_to_floor(covariances, self.floor)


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
        import narwhals.stable.v2 as nw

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
        return np.ascontiguousarray(self.schema_.code(raw, self._coding) if self.schema_ else raw)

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
        names = columns.column_names(self)
        return (
            f"Column {(self.schema_.outputs(names, self._coding) if self.schema_ else names)[j]!r}"
        )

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
        shape, k = Shape(self.covariance_type), len(self.weights_)
        d = self.n_features_in_
        d = len(self.schema_.outputs([""] * d, self._coding)) if self.schema_ else d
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


def with_ridge(spreads: Spreads, ridge: float) -> Spreads:
    """Spreads whose covariances have `ridge` added to their diagonals."""
    if not ridge:
        return spreads
    scatters = spreads.scatters.copy()
    diagonals(scatters)[:] += times(spreads.totals, np.full(spreads.means.shape, ridge))
    return spreads._replace(scatters=scatters)
