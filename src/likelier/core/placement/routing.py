"""Every estimator's way in for rows that are in a file, on a cluster or on a device."""

import copy
import inspect
import mmap
from abc import ABCMeta
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import get_tags

from likelier.core.placement.devices import Device, OnDevice, is_foreign, to_host
from likelier.core.placement.partitioned import NeedsAllRows, Partitioned, per_row
from likelier.core.schema import is_dask
from likelier.core.threads import blocks

Method = Callable[..., Any]

_FITS = ("fit", "partial_fit")
#: These give a result for each row, from that row alone.
_BY_ROW = (
    "decision_function",
    "impute",
    "inverse_transform",
    "predict",
    "predict_interval",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
    "transform",
)
_CELLS_PER_PART = 2**20


class Routed(ABCMeta):
    """Wraps the methods, after scikit-learn has, so that no estimator repeats any of this."""

    def __init__(cls, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        routes = dict.fromkeys(_FITS, _route_fit) | dict.fromkeys(_BY_ROW, _route_rows)
        if getattr(cls, "_runs_on_devices", False):
            routes |= dict.fromkeys(cls._OF_THE_FIT, _route_summary)  # type: ignore[attr-defined]
        for name, route in routes.items():
            method = inspect.getattr_static(cls, name, None)
            if method is not None and getattr(method, "is_routed", None) != id(method):
                routed: Any = (
                    route(method) if inspect.isfunction(method) else _Optional(method, route)
                )
                routed.is_routed = id(routed)
                setattr(cls, name, routed)


class _Optional:
    """Routes a method that exists only under some settings, as by `available_if`."""

    def __init__(self, descriptor: Any, route: Callable[[Method], Method]) -> None:
        self._descriptor = descriptor
        self._routed = route(descriptor.__get__(None, object))

    def __get__(self, model: Any, owner: type) -> Any:
        try:
            self._descriptor.__get__(model, owner)
        except AttributeError as error:  # whose cause may say why
            raise (
                error.__cause__ if isinstance(error.__cause__, AttributeError) else error
            ) from None
        return self._routed.__get__(model, owner)


def on_host(model: Any) -> Any:
    """The model, or a copy of it whose arrays are back from the device that it was fitted on."""
    if not getattr(model, "_placed", ()):
        return model
    state, twin = model._derived.get("on_host", ({}, None))
    if not (state and all(state.get(name) is value for name, value in vars(model).items())):
        twin = copy.copy(model)
        _bring_back(twin)
        model._derived["on_host"] = dict(vars(model)), twin
    return twin


def _route_fit(method: Method) -> Method:
    @wraps(method)
    def fit(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if self._placed:
            _bring_back(self)
        if is_foreign(X):
            return _fit_on_device(method, self, X, arguments, options)
        if is_dask(X) or isinstance(X, Partitioned) or (self._streams and _is_large_map(X)):
            return _fit_in_parts(method, self, X, arguments, options)
        return method(self, X, *arguments, **options)

    return fit


def _route_rows(method: Method) -> Method:
    @wraps(method)
    def use(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if type(X) is np.ndarray and not self._placed:
            return method(self, X, *arguments, **options)
        if self._placed and get_config()["array_api_dispatch"]:
            _check_same_device(self, method.__name__, X)
        model = on_host(self)
        if is_foreign(X) and self._runs_on_devices:
            device = Device.of(X)
            return device.give(method(model, _rows_on(device, X, self), *arguments, **options))
        if not (is_dask(X) or isinstance(X, Partitioned)):
            return method(model, to_host(X), *arguments, **options)
        # A copy, because the model may be fitted again before the result is computed.
        call = partial(_call, copy.copy(model), method.__name__, arguments, options)
        if isinstance(X, Partitioned):
            return per_row(call, X)
        from likelier.core.placement.on_dask import lazily

        return lazily(
            call, X, get_tags(model).input_tags.allow_nan and "inv" not in method.__name__
        )

    return use


def _route_summary(method: Method) -> Method:
    @wraps(method)
    def use(self: Any, *arguments: Any, **options: Any) -> Any:
        return method(on_host(self), *arguments, **options)

    return use


def _check_same_device(model: Any, method: str, X: Any) -> None:
    """scikit-learn's rule under that setting. Otherwise a model answers arrays of any kind."""
    if Device.of(X) != Device.of(getattr(model, model._placed[0])):
        raise ValueError(
            f"With array_api_dispatch=True, {type(model).__name__}.{method}() must use the same "
            "namespace and device as fit did. Move X there, or turn that setting off."
        )


def _call(model: Any, name: str, arguments: tuple, options: dict, X: Any) -> Any:
    return getattr(model, name)(X, *arguments, **options)


def _fit_on_device(method: Method, model: Any, X: Any, arguments: tuple, options: dict) -> Any:
    """Targets and weights are small, and go to the host. The fitted arrays go to the device."""
    device = Device.of(X) if model._runs_on_devices else None
    options = {name: to_host(value) for name, value in options.items()}
    rows = to_host(X) if device is None else _rows_on(device, X, model)
    method(model, rows, *map(to_host, arguments), **options)
    if device is not None:
        placed = {
            name: device.give(value) for name, value in vars(model).items() if name[-1] == "_"
        }
        vars(model).update(placed, _placed=tuple(n for n in placed if is_foreign(placed[n])))
    return model


def _rows_on(device: Device, X: Any, model: Any) -> Any:
    """A device without float64 would lose digits, and a bad shape is refused on the host."""
    is_fit = X.ndim == 2 and 0 not in X.shape and not device.xp.isdtype(X.dtype, "complex floating")
    if not (is_fit and device.has("float64")):
        return to_host(X)
    return X if model._speaks_array_api else OnDevice(X, device)


def _bring_back(model: Any) -> None:
    names = vars(model).pop("_placed")
    vars(model).update({name: to_host(getattr(model, name)) for name in names})


def _is_large_map(X: Any) -> bool:
    """A wide one is left as it is: solvers for those work on columns."""
    if not isinstance(X, np.ndarray) or X.size <= _CELLS_PER_PART or len(X) ** 2 <= X.size:
        return False
    while isinstance(X, np.ndarray):
        X = X.base
    return isinstance(X, mmap.mmap)


def _fit_in_parts(method: Method, model: Any, X: Any, arguments: tuple, options: dict) -> Any:
    name = type(model).__name__
    remedy = "Pass X.compute() if it fits in memory, or else a sample."
    if not model._streams:
        raise ValueError(f"{name} needs all the rows at once, and X is a Dask collection. {remedy}")
    call = inspect.signature(method).bind(model, X, *arguments, **options)
    call.apply_defaults()
    _, _, *others = call.arguments
    call.arguments["X"] = rows = _in_parts(X)
    for key in others:
        if key != "y" or get_tags(model).target_tags.required:
            call.arguments[key] = _beside(key, call.arguments[key], rows, is_dask(X))
    try:
        return method(*call.args, **call.kwargs)
    except NeedsAllRows as error:
        if not isinstance(X, np.ndarray):
            raise ValueError(
                f"With these settings {name} needs all the rows at once. {str(error) or remedy}"
            ) from None
    return method(model, X, *arguments, **options)


def _in_parts(X: Any) -> Partitioned:
    if isinstance(X, Partitioned):
        return X
    if is_dask(X):
        from likelier.core.placement.on_dask import partitioned

        return partitioned(X)
    parts = [X[part] for part in blocks(len(X), _CELLS_PER_PART * len(X) // X.size)]
    return Partitioned(
        list(map(len, parts)), np.array(X[:1]), [partial(np.asarray, p) for p in parts]
    )


def _beside(name: str, values: Any, rows: Partitioned, is_on_dask: bool) -> Any:
    if isinstance(values, Partitioned):
        return values
    if is_dask(values) and is_on_dask:
        from likelier.core.placement.on_dask import aligned

        return aligned(name, values, rows)
    if np.ndim(values) == 0:
        weight = 1.0 if values is None else values
        is_weight = name == "sample_weight"
        return per_row(lambda k: np.full(len(k), weight), rows.numbers()) if is_weight else values
    if len(values) != len(rows):
        raise ValueError(f"{name} has {len(values):,} rows, and X has {len(rows):,}.")
    cut = rows.beside(np.asarray(values))
    if not is_on_dask:
        return cut
    from likelier.core.placement.on_dask import sent_once

    return sent_once(cut)
