"""Metrics. Most are a Minkowski distance between transformed rows, which a search can prune."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.checks import check_choice, check_number
from likelier.core.inputs import as_dense
from likelier.core.types import Array, Data, Matrix
from likelier.kernels import RBF, Kernel, Linear
from likelier.pairwise.distances import directions

#: The p of the norms that have names.
NORMS = {
    **dict.fromkeys(["euclidean", "l2"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["chebyshev", "infinity"], np.inf),
}
_RIGHT_ANGLE = 1e-14  # a cosine under this is rounding
_OF_SETS = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# Measured pair by pair by SciPy, and the parameter that each needs.
_PAIRWISE = {
    **dict.fromkeys(["braycurtis", "canberra", "correlation", "hamming", *_OF_SETS]),
    "mahalanobis": "VI",
    "seuclidean": "V",
}


def _same(values: Any, is_query: bool = False) -> Any:
    return values


class Norm(NamedTuple):
    """The distance is `outward(|embed(x) - embed(y)|_p)`, and `inward` undoes `outward`."""

    p: float
    embed: Callable[[Data, bool], Data] = _same
    outward: Callable[[Array], Array] = _same
    inward: Callable[[float], float] = _same


#: Any other metric: it maps queries and rows to their matrix of distances.
Pairwise = Callable[[Data, Data], Matrix]


def effective_metric(metric: Any, p: Any, parameters: Any) -> tuple[Any, dict[str, Any]]:
    """The metric's plainest name, and the parameters that go with that."""
    if not (parameters is None or isinstance(parameters, dict)):
        raise ValueError(f"metric_params must be a dict or None, not {parameters!r}.")
    parameters = dict(parameters or {})
    if p is not None or metric == "minkowski":
        check_number("p", parameters.get("p", p), above=0, infinite=True)
    if isinstance(metric, Kernel) and parameters:
        raise ValueError("metric_params has no effect on a kernel. Set them on the kernel.")
    if callable(metric):
        return metric, parameters
    check_choice("metric", metric, ["minkowski", *NORMS, *_EMBEDDED, "precomputed", *_PAIRWISE])
    needed = _PAIRWISE.get(metric)
    allowed = ["p", "w"] if metric == "minkowski" else [needed] if needed else []
    if set(parameters) - set(allowed) or (needed and needed not in parameters):
        raise ValueError(
            f"With metric={metric!r}, metric_params takes {allowed or 'nothing'}, "
            f"not {list(parameters)}."
        )
    if metric != "minkowski":
        return metric, parameters
    p, weights = parameters.get("p", p), parameters.get("w")
    name = next((name for name in NORMS if NORMS[name] == p and weights is None), None)
    return (name, {}) if name else (metric, {"p": p, "w": weights})


def resolve(metric: Any, parameters: dict[str, Any]) -> Norm | Kernel | Pairwise:
    """How to compute an effective metric."""
    if isinstance(metric, Kernel):
        return (
            Norm(2.0)
            if type(metric) is Linear
            else _of_rbf(metric)
            if type(metric) is RBF
            else metric
        )
    if metric in NORMS:
        return Norm(NORMS[metric])
    if metric in _EMBEDDED:
        return _EMBEDDED[metric]
    if metric == "precomputed":
        return lambda distances, rows: distances
    if metric == "minkowski":
        p, weights = float(parameters["p"]), parameters["w"]
        return Norm(p) if weights is None else Norm(p, partial(_weighted, weights, p))
    return partial(_by_scipy, metric, parameters)


def _of_rbf(kernel: RBF) -> Norm:
    """Its distance grows with the Euclidean one, which still ranks rows where it rounds to √2."""

    def inward(distance: float) -> float:
        share, gamma = min(distance, 2.0) ** 2 / 2 * (1 + 2.0**-48), float(kernel.gamma)
        return np.sqrt(-np.log1p(-share) / gamma) if share < 1 and gamma else np.inf

    return Norm(2.0, _same, lambda gaps: np.sqrt(kernel.in_feature_space(gaps**2)), inward)


def _by_scipy(metric: Any, parameters: dict[str, Any], queries: Data, rows: Matrix) -> Matrix:
    from scipy.spatial.distance import cdist

    sides = as_dense(queries), rows
    found = cdist(
        *((side != 0 for side in sides) if metric in _OF_SETS else sides), metric, **parameters
    )
    return np.nan_to_num(found) if metric in (*_OF_SETS, "braycurtis") else found  # two empty rows


def _weighted(weights: Any, p: float, X: Data, is_query: bool) -> Data:
    weights = np.asarray(weights, np.float64)
    if weights.shape != X.shape[1:] or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"metric_params['w'] must be {X.shape[1]} weights, none of them negative.")
    factors = weights ** (1 / p) * (weights > 0)
    return (sparse.csr_array(X) * factors).tocsr() if sparse.issparse(X) else X * factors


def _cosine(chords: Array) -> Array:
    distances = chords**2 / 2
    return np.where(np.abs(distances - 1) < _RIGHT_ANGLE, 1.0, distances)


def _on_sphere(X: Data, is_query: bool) -> Matrix:
    if X.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' needs latitude and longitude in radians, not {X.shape[1]} columns."
        )
    latitude, longitude = as_dense(X).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


_EMBEDDED = {
    "sqeuclidean": Norm(2.0, _same, np.square, np.sqrt),
    # Half the squared chord is 1 - cos, without the cancellation at small angles.
    "cosine": Norm(2.0, directions, _cosine, lambda gap: np.sqrt(2 * gap + 2 * _RIGHT_ANGLE)),
    "haversine": Norm(
        2.0,
        _on_sphere,
        lambda chord: 2 * np.arcsin(np.minimum(chord / 2, 1)),
        lambda angle: 2 * np.sin(min(angle, np.pi) / 2),
    ),
}
