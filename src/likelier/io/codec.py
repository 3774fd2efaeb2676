"""A model as JSON values and a list of arrays, and back. The docs describe the format."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import likelier
from likelier.core.base import is_fitted_attribute
from likelier.core.placement.routing import on_host
from likelier.core.types import Array
from likelier.io.registry import class_named, name_of

_SPARSE = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}


def encode(value: Any, keep: Callable[[Array], str], place: str = "the model") -> Any:
    """`value` as JSON. `keep` stores an array and returns its name; `place` is for errors."""

    def inner(part: Any, name: str | None = None) -> Any:
        return encode(part, keep, place if name is None else f"{type(value).__name__}.{name}")

    value = on_host(value)
    match value:
        case np.bool_() | np.integer() | np.floating() | np.str_():
            return inner(value.item())
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
        case list():
            return [inner(item) for item in value]
        case range() | pd.Index() | pd.Series() | pd.api.extensions.ExtensionArray():
            return inner(list(value))
        case tuple():
            return {"tuple": inner(list(value))}
        case dict():
            return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
        case np.ndarray() if value.dtype == object:
            return {"objects": inner(value.tolist())}
        case np.ndarray():
            return {"array": keep(value)}
        case sparse.csr_array() | sparse.csr_matrix():
            parts = [value.data, value.indices, value.indptr]
            return {
                "sparse": type(value).__name__,
                "parts": inner(parts),
                "shape": list(value.shape),
            }
        case np.random.RandomState():
            return {"random_state": inner(value.get_state())}

    name = name_of(type(value))
    if name is None and (prior := _priors().describe(value)):
        return {"prior": prior[0], "arguments": {key: inner(x) for key, x in prior[1].items()}}
    if name is None:
        if isinstance(value, likelier.BayesianNetwork | likelier.MarkovRandomField):
            return {"network": type(value).__name__, "parts": inner(_networks().parts_of(value))}
        what = getattr(value, "__name__", type(value).__name__)
        raise TypeError(
            f"Cannot save {what} (in {place}): a model file holds only likelier's own estimators "
            "and kernels, their priors, and Pipelines of them. Use pickle for anything else."
        )
    parameters = vars(value) if dataclasses.is_dataclass(value) else value.get_params(deep=False)
    fitted = {key: item for key, item in vars(value).items() if is_fitted_attribute(key)}
    return {
        "class": name,
        "parameters": {key: inner(item, key) for key, item in parameters.items()},
        "fitted": {key: inner(item, key) for key, item in fitted.items()},
        # scikit-learn has a public way to set this, and none to read it.
        "output": getattr(value, "_sklearn_output_config", {}).get("transform"),
    }


def _priors() -> Any:
    from likelier.families import priors  # slow to import, and few models need it

    return priors


def _networks() -> Any:
    from likelier.io import networks

    return networks


def decode(node: Any, fetch: Callable[[str], Array]) -> Any:
    """The inverse of `encode`. Raises ValueError or TypeError on anything it would not write."""

    def inner(part: Any) -> Any:
        return decode(part, fetch)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [inner(item) for item in node]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(inner(items))
        case {"dict": list(items)}:
            return dict(inner(items))
        case {"objects": list(items)}:
            return np.array(inner(items), dtype=object)
        case {"array": str(name)}:
            return fetch(name)
        case {"sparse": str(kind), "parts": list(parts), "shape": list(shape)} if kind in _SPARSE:
            matrix = _SPARSE[kind](tuple(inner(parts)), shape=tuple(shape))
            matrix.check_format()
            return matrix
        case {"random_state": state}:
            random = np.random.RandomState()
            random.set_state(inner(state))
            return random
        case {"prior": str(name), "arguments": dict(arguments)} if name in _priors().SCIPY_PRIORS:
            return _priors().build(name, {key: inner(item) for key, item in arguments.items()})
        case {"network": str(kind), "parts": list(parts)}:
            return _networks().build(kind, *inner(parts))
        case {"class": str(name), "parameters": dict(parameters), "fitted": dict(fitted)}:
            cls = class_named(name)
            if cls is None:
                raise ValueError(f"it names the class {name!r}, which this likelier does not have")
            built = cls(**{key: inner(item) for key, item in parameters.items()})
            for key, item in fitted.items():
                if not is_fitted_attribute(key):
                    raise ValueError(f"{key!r} is not a fitted attribute")
                setattr(built, key, inner(item))
            return built.set_output(transform=node["output"]) if node.get("output") else built
    raise ValueError(f"it has an entry of unknown form, {str(node)[:60]}")
