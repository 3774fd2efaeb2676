"""The density of levels."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from likelier.core.checks import check_number
from likelier.core.placement.partitioned import Partitioned, per_row
from likelier.core.placement.sampling import representative
from likelier.core.schema import Schema, as_frame
from likelier.core.types import Array, Matrix, Table, Vector
from likelier.density import columns
from likelier.density.columns import Levels
from likelier.density.parametric import Conjugate
from likelier.families.base import Family
from likelier.families.discrete import CategoricalFamily
from likelier.families.priors import describe, in_words


class Categorical(Conjugate):
    """Levels: strings, categories or numbers, as a flat list or in independent columns.

    A level that is not among the categories has probability 0.

    Parameters
    ----------
    prior : float, frozen `scipy.stats.dirichlet`, or a list with one for each column, default=None
        A number is the symmetric Dirichlet prior; 1 gives Laplace's rule under Bayes.
    estimate : "ml", "map" or "bayes", default=None
        By default, maximum likelihood without a prior and Bayes with one.
    categories : list, or a list with one for each column, default=None
        The levels, in the order of the prior. By default, those that a category column declares,
        or else those in the rows, sorted.

    Attributes
    ----------
    categories_, p_ : ndarray, or a list with one for each column of a table
    posterior_ : frozen `scipy.stats.dirichlet`, or a list of them
    log_evidence_ : float

    Examples
    --------
    >>> die = Categorical(prior=1, categories=["a", "b", "c"]).fit(["a", "a", "b"])
    >>> die.p_ * 6
    array([3., 2., 1.])
    """

    def __init__(
        self, prior: Any = None, *, estimate: str | None = None, categories: Any = None
    ) -> None:
        super().__init__(prior, estimate=estimate)
        self.categories = categories

    @property
    def categories_(self) -> Any:
        return self.levels_[0] if self.is_flat_ else self.levels_

    @property
    def posterior_(self) -> Any:
        alphas = self._by_column(self._posterior()[0][0])
        return stats.dirichlet(alphas) if self.is_flat_ else list(map(stats.dirichlet, alphas))

    def _categorical(self, width: int) -> dict[int, Any]:
        given = self.categories
        if given is None:
            return dict.fromkeys(range(width))
        if isinstance(given, str) or not hasattr(given, "__len__") or not len(given):
            raise ValueError(f"categories must be a list of levels, not {given!r}.")
        is_nested = np.ndim(next(iter(given))) > 0
        return dict(
            enumerate(_each("categories", list(given) if is_nested else tuple(given), width))
        )

    def _make_family(self, levels: Levels, estimate: str) -> Family:
        sizes = tuple(map(len, levels))
        if self.prior is None:
            return CategoricalFamily(sizes=sizes)
        if isinstance(self.prior, list) and len(self.prior) != len(levels):
            raise ValueError(
                "A list as prior has an entry for each column. For one with an entry for each "
                f"level, use scipy.stats.dirichlet({self.prior})."
            )
        priors = zip(_each("prior", self.prior, len(levels)), levels, strict=True)
        return CategoricalFamily(
            (np.concatenate([dirichlet_parameters(*p) for p in priors]),), estimate, sizes
        )

    def _continue(self, X: Table, raw: Matrix, weights: Vector) -> Matrix:
        """Make room for the levels that this batch brings."""
        if self.categories is None:
            first = representative(X)[0] if self.schema_ and isinstance(X, Partitioned) else X
            frame = as_frame(first) if self.schema_ else None
            schema = None if frame is None else Schema.infer(frame, keep_declared=True)
            raw = raw if schema is None else per_row(schema.read, X)
            found = columns.find_levels(
                raw[weights > 0], schema, self._categorical(raw.shape[1]), raw[weights == 0]
            )
            before = self.levels_
            self._set_levels([_union(*both) for both in zip(before, found, strict=True)])
            starts = np.cumsum([0, *map(len, self.levels_)])
            counts = np.zeros((1, starts[-1]))
            grown = zip(starts, self.levels_, before, strict=False)
            places = [start + pd.Index(new).get_indexer(old) for start, new, old in grown]
            counts[:, np.concatenate(places)] = self.statistics_[0]
            self.statistics_ = (counts,)
        return self._known(X, weights)

    def _by_column(self, values: Vector) -> Any:
        parts = np.split(values.copy(), np.cumsum([len(own) for own in self.levels_])[:-1])
        return parts[0] if self.is_flat_ else parts

    def _terms(self, parameter: str, names: Array) -> list[str]:
        stems = ["p["] if self.is_flat_ else [f"p[{name}=" for name in names]
        return [
            f"{stem}{level}]"
            for stem, own in zip(stems, self.levels_, strict=True)
            for level in own
        ]


def _each(name: str, given: Any, width: int) -> list[Any]:
    if not isinstance(given, list):
        return [given] * width
    if len(given) != width:
        raise ValueError(
            f"{name} has {len(given)} entries, and a list needs one for each of {width} columns."
        )
    return given


def dirichlet_parameters(prior: Any, levels: Array) -> Vector:
    if isinstance(prior, Real):
        check_number("prior", prior, above=0)
        return np.full(len(levels), float(prior))
    found = describe(prior)
    if found is None or found[0] != "dirichlet":
        raise ValueError(
            f"prior must be a number or a scipy.stats.dirichlet, not {in_words(prior)}."
        )
    alpha = np.asarray(found[1]["alpha"], np.float64)
    if len(alpha) != len(levels):
        raise ValueError(
            f"The prior has {len(alpha)} parameters, and the levels are {levels.tolist()}. "
            "List all the levels in categories."
        )
    return alpha


def _union(old: Array, new: Array) -> Array:
    """Sorted, unless the earlier levels had an order of their own."""
    if old.dtype != new.dtype == object or new.dtype != old.dtype == object:
        return old  # the column changed its kind, which `_known` then reports by value
    both = pd.unique(np.concatenate([old, new]))
    return np.sort(both) if (old[:-1] < old[1:]).all() else both
