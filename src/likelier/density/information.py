"""Entropy, cross-entropy and divergence of fitted densities, in nats."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.checks import check_integer
from likelier.core.schema import level_name
from likelier.core.types import Table, Vector
from likelier.density.columns import OutsideSupport
from likelier.density.em import BaseMixture
from likelier.density.parametric import ParametricDensity
from likelier.families.base import Family, Fit, Parts
from likelier.families.discrete import CategoricalFamily
from likelier.families.multivariate import MultivariateNormalFamily
from likelier.families.normal import NormalFamily
from likelier.families.product import ProductFamily


class Estimate(float):
    """A number, with the `method` that gave it and its `std_error`, which in closed form is 0."""

    std_error: float
    method: str

    def __new__(cls, value: float, std_error: float = 0.0, method: str = "closed form") -> Self:
        self = super().__new__(cls, value)
        self.std_error, self.method = float(std_error), method
        return self

    def __repr__(self) -> str:
        if not self.std_error:
            return repr(float(self))
        return f"{float(self):.6g} ± {self.std_error:.2g} ({self.method})"


def entropy(p: Any, *, n_samples: int = 100_000, random_state: Any = 0) -> Estimate:
    """The mean of -log p under the fitted density `p`.

    The result is a float with a `std_error` and a `method`: "closed form", or else "Monte Carlo"
    from `n_samples` draws.

    Examples
    --------
    >>> from likelier import Bernoulli
    >>> round(entropy(Bernoulli().fit([0, 1])), 4)
    0.6931
    """
    _check_density("p", p)
    exact = p._family.entropy(p._usable()) if isinstance(p, ParametricDensity) else None
    if exact is not None:
        return Estimate(exact)
    return _mean(-p.score_samples(_draw(p, n_samples, random_state)), "Monte Carlo")


def cross_entropy(p: Any, q: Any, *, n_samples: int = 100_000, random_state: Any = 0) -> Estimate:
    """The mean of -log q under `p`, which is a fitted density or rows of data.

    Of all the members of a family, the one that minimises this for given data is the maximum
    likelihood fit. The result is as for `entropy`; for data, its error is that of their mean.
    """
    _check_density("q", q)
    if not hasattr(p, "score_samples") and not hasattr(p, "rvs"):
        return _mean(-q.score_samples(p), "sample mean")
    divergence = _exact_divergence(p, q)
    if divergence == np.inf:
        return Estimate(np.inf)
    if divergence is not None and (own := p._family.entropy(p._usable())) is not None:
        return Estimate(own + divergence)
    return _mean(-_log_density(q, _draw(p, n_samples, random_state)), "Monte Carlo")


def kl_divergence(p: Any, q: Any, *, n_samples: int = 100_000, random_state: Any = 0) -> Estimate:
    """The mean of log p - log q under `p`, for two fitted densities; a result as `entropy` gives.

    Examples
    --------
    >>> from likelier import Normal
    >>> kl_divergence(Normal().fit([-1, 1]), Normal().fit([1, 3]))
    2.0
    """
    _check_density("q", q)
    divergence = _exact_divergence(p, q)
    if divergence is not None:
        return Estimate(divergence)
    rows = _draw(p, n_samples, random_state)
    return _mean(p.score_samples(rows) - _log_density(q, rows), "Monte Carlo")


def _check_density(name: str, density: Any) -> None:
    if not (hasattr(density, "score_samples") and hasattr(density, "sample")):
        kind = type(density).__name__
        raise TypeError(
            f"{name} must be one of likelier's fitted densities that integrate to 1, not {kind}."
        )
    check_is_fitted(density)


def _mean(values: Vector, method: str) -> Estimate:
    if not np.isfinite(values).all():
        return Estimate(values.sum(), 0.0, method)
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return Estimate(values.mean(), error, method)


def _draw(p: Any, n_samples: int, random_state: Any) -> Table:
    check_integer("n_samples", n_samples, at_least=2)
    rows = p.sample(n_samples, random_state=check_random_state(random_state))
    rows = rows[0] if isinstance(p, BaseMixture) else rows
    if isinstance(rows, pd.DataFrame):
        return rows
    rows = rows.reshape(n_samples, -1)
    if rows.dtype != object and any(
        c.kind == "category" for c in getattr(p.schema_, "columns", ())
    ):
        raise ValueError("p has numbers in place of its categories, so its draws are not rows.")
    names = getattr(p, "feature_names_in_", None)
    return rows if names is None else pd.DataFrame(rows, columns=names)


def _log_density(q: Any, rows: Table) -> Vector:
    try:
        return q.score_samples(rows)
    except OutsideSupport:
        return np.array([-np.inf])


def _families(density: Any) -> list[Family]:
    """Each column's; a plain `Family` for a density of any numbers."""
    density, width = getattr(density, "template_", density), density.n_features_in_
    if not isinstance(density, ParametricDensity):
        return [Family()] * width
    return [density._family.family_of(j) for j in range(width)]


def _exact_divergence(p: Any, q: Any) -> float | None:
    """None where there is no closed form. Densities of different things are refused."""
    _check_density("p", p)
    names = [list(getattr(each, "feature_names_in_", [])) for each in (p, q)]
    if p.n_features_in_ != q.n_features_in_ or (all(names) and names[0] != names[1]):
        first, second = (
            own or each.n_features_in_ for own, each in zip(names, (p, q), strict=True)
        )
        raise ValueError(f"p and q must have the same columns, not {first} and {second}.")
    pairs = list(zip(_families(p), _families(q), strict=True))
    if any(f.is_discrete != g.is_discrete for f, g in pairs):
        raise ValueError(
            "A column has probabilities under one of p and q, and a density under the other."
        )
    is_bounded = getattr(p, "kernel", "gaussian") not in ("gaussian", "exponential")
    if not is_bounded and any(
        f.limits[0] < g.limits[0] or f.limits[1] > g.limits[1] for f, g in pairs
    ):
        return np.inf
    if not (isinstance(p, ParametricDensity) and isinstance(q, ParametricDensity)):
        return None
    return _between(p._family, p._usable(), p.levels_, q._family, q._usable(), q.levels_)


def _between(f: Family, p: Fit, p_levels: list, g: Family, q: Fit, q_levels: list) -> float | None:
    if isinstance(f, ProductFamily) and isinstance(g, ProductFamily):
        ours, theirs = f.split(p), g.split(q)
        if [list(member[0]) for member in ours] != [list(member[0]) for member in theirs]:
            return None
        parts = [
            _between(a, x, [p_levels[j] for j in some], b, y, [q_levels[j] for j in some])
            for (some, a, x), (_, b, y) in zip(ours, theirs, strict=True)
        ]
        return None if None in parts else sum(filter(None, parts), 0.0)
    if isinstance(f, CategoricalFamily) and isinstance(g, CategoricalFamily):
        places = []
        for start, *levels in zip(g.starts, p_levels, q_levels, strict=False):
            own, other = (
                ["0", "1"] if each is None else list(map(_key, each.tolist())) for each in levels
            )
            found = pd.Index(other).get_indexer(own)
            places.append(np.where(found < 0, -1, start + found))
        return f.divergence(p.point, (np.append(q.point[0], 0)[np.concatenate(places)],))
    first, second = _as_normal(f, p), _as_normal(g, q)
    if first and second:
        if first[1].ndim == second[1].ndim == 2:
            return NormalFamily().divergence(first, second)
        first, second = ((m, v if v.ndim == 3 else np.diag(v[0])[None]) for m, v in (first, second))
        return MultivariateNormalFamily().divergence(first, second)
    is_plain = "bayes" not in (f.estimate, g.estimate)
    return f.divergence(p.point, q.point) if is_plain and type(f) is type(g) else None


def _key(level: Any) -> str:
    return level_name(int(level) if isinstance(level, bool) else level)


def _as_normal(family: Family, fit: Fit) -> Parts:
    """The means and the variances or covariances, if the density is normal."""
    if isinstance(family, MultivariateNormalFamily):
        return () if family.estimate == "bayes" else fit.point
    if isinstance(family, NormalFamily):
        distribution, arguments = family.distribution(fit)
        return (arguments[0], arguments[1] ** 2) if distribution.name == "norm" else ()
    return ()
