"""Metrics. Most are a Minkowski distance between transformed rows, which a search can prune."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.checks import check_choice, check_number
from likelier.core.inputs import as_dense
from likelier.core.types import Array, Data, Matrix
from likelier.pairwise.distances import squared_norms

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


def resolve(metric: Any, parameters: dict[str, Any]) -> Norm | Pairwise:
    """How to compute an effective metric."""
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


def _directions(X: Data, is_query: bool) -> Data:
    """Rows of length 1. A row of zeros gets an axis of its own, at right angles to all others.

    Dividing by the largest entry first makes rows in the same proportions exactly equal.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        for measure in (
            lambda X: abs(X).max(axis=1).toarray(),
            lambda X: np.sqrt(squared_norms(X)),
        ):
            lengths = measure(X).ravel()
            X.data /= np.repeat(np.where(lengths > 0, lengths, 1.0), np.diff(X.indptr))
        spare = sparse.csr_array(np.outer(lengths == 0, [not is_query, is_query]))
        return sparse.hstack([X, spare], "csr")
    out, peaks = np.empty((len(X), X.shape[1] + 2)), np.maximum(X.max(axis=1), -X.min(axis=1))
    rows = np.divide(X, np.where(peaks > 0, peaks, 1.0)[:, None], out=out[:, :-2])
    lengths = np.sqrt(squared_norms(rows))
    rows /= np.where(lengths > 0, lengths, 1.0)[:, None]
    out[:, -2:] = np.outer(lengths == 0, [not is_query, is_query])
    return out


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
    "cosine": Norm(2.0, _directions, _cosine, lambda gap: np.sqrt(2 * gap + 2 * _RIGHT_ANGLE)),
    "haversine": Norm(
        2.0,
        _on_sphere,
        lambda chord: 2 * np.arcsin(np.minimum(chord / 2, 1)),
        lambda angle: 2 * np.sin(min(angle, np.pi) / 2),
    ),
}
