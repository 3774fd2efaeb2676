"""Several fits of one parametric density: a mixture's components, or a classifier's classes."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from likelier.core.base import Estimator, derived
from likelier.core.schema import UNSEEN
from likelier.core.types import Matrix, Table, Vector
from likelier.density.independent import Independent
from likelier.density.parametric import ParametricDensity
from likelier.families.base import Fit, Parts, take


def as_density(density: Any) -> Any:
    """A fresh density. None and a dict by column stand for `Independent`."""
    if density is None or isinstance(density, dict):
        return Independent(density)
    if not hasattr(density, "score_samples"):
        raise ValueError(f"density must be None, a dict by column or a density, not {density!r}.")
    return clone(density)


class Components(Estimator):
    """`template_` reads the rows and knows the family. `statistics_` has a line a component."""

    template_: ParametricDensity
    statistics_: Parts

    def _read_first(
        self, template: ParametricDensity, X: Table, weights: Any, with_prior: str
    ) -> tuple[Matrix, Vector]:
        rows, weights = template._start(X, weights, with_prior)
        self.template_ = template
        for name in ("n_features_in_", "feature_names_in_", "schema_"):
            if hasattr(template, name):
                setattr(self, name, getattr(template, name))
        return rows, weights

    @derived
    def _fit(self) -> Fit:
        return self.template_._family.solve(self.statistics_)

    @derived
    def _components(self) -> list[ParametricDensity]:
        found = [copy.copy(self.template_) for _ in range(self._count())]
        for k, component in enumerate(found):
            component._adopt(take(self.statistics_, k))
        return found

    def _count(self) -> int:
        raise NotImplementedError

    def _without_unseen(self, rows: Matrix) -> Matrix:
        """A level that was never seen says nothing about which component a row is from."""
        is_coded = np.array([levels is not None for levels in self.template_.levels_])
        return np.where(is_coded & (rows == UNSEEN), np.nan, rows) if is_coded.any() else rows
