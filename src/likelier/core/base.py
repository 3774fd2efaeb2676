"""The base classes of every estimator."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.inputs import collected, read_features
from likelier.core.placement.routing import Routed
from likelier.core.schema import Coding
from likelier.core.targets import read_weights
from likelier.core.threads import serial_blas, using
from likelier.core.types import Array, Data, Table

Fit = TypeVar("Fit", bound=Callable[..., Any])


class Estimator(BaseEstimator, metaclass=Routed):
    """A scikit-learn estimator whose fitted state is its public attributes that end in `_`.

    Those attributes are what `save` and pickle keep. Whatever is built from them for speed is a
    `derived` property.
    """

    #: How the categories of a data frame become numbers.
    _coding: Coding = "indicators"
    #: Whether `fit` takes `Partitioned` rows, and so memory maps and Dask's collections.
    _streams = False
    #: Whether it computes on the device of its input, which it gets as `OnDevice` or else as it is.
    _runs_on_devices = _speaks_array_api = False
    #: If so, its other methods that read the fitted arrays.
    _OF_THE_FIT: tuple[str, ...] = ()
    #: The fitted attributes that are on a device.
    _placed: tuple[str, ...] = ()
    _derived: dict[str, Any]
    _earlier: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._derived = {}  # here, because constructors only store and unpickling skips them
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_derived"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = self._runs_on_devices
        return tags

    def _fit_features(self, X: Table) -> Data:
        return read_features(self, X, reset=True, coding=self._coding)

    def _new_features(self, X: Table) -> Data:
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self)
        return read_features(self, X, reset=False, coding=self._coding)


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes."""

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted."""
        return _scored("accuracy_score", y, self.predict(X), sample_weight)

    def _winners(self, scores: Array) -> Array:
        """Each row's class. Two classes share one score, which is positive for the second."""
        if scores.size == len(scores):
            return self.classes_[(scores.ravel() > 0).astype(np.intp)]
        return self.classes_[scores.argmax(axis=1)]


class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers."""

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the target's variance that is explained."""
        return _scored("r2_score", y, self.predict(X), sample_weight)


class Density(DensityMixin, Estimator):
    """An estimator of the rows' distribution. `score_samples` is its logarithm at each row."""

    def score(self, X: Table, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        logs, sample_weight = collected(self.score_samples(X), sample_weight)
        weights = read_weights(sample_weight, len(logs))
        return float(np.average(logs[weights > 0], weights=weights[weights > 0]))


def _scored(metric: str, *values: Any) -> float:
    from sklearn import metrics

    y, predictions, weights = collected(*values)
    return float(getattr(metrics, metric)(y, predictions, sample_weight=weights))


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def derived(build: Callable[[Any], Any]) -> Any:
    """A property that is built from the fitted attributes on first use, and is never saved."""

    @wraps(build)
    def get(self: Estimator) -> Any:
        if build.__name__ not in self._derived:
            self._derived[build.__name__] = build(self)
        return self._derived[build.__name__]

    return property(get)


def fitting(fit: Fit) -> Fit:
    """Wrap a `fit` method: it starts from nothing, obeys `n_jobs`, and is all or nothing.

    After an error or Ctrl-C the estimator is as it was before the call. Under `warm_start` the
    method finds the earlier fitted attributes in `_earlier`.
    """
    return _guarded(fit, forget=True)


def updating(partial_fit: Fit) -> Fit:
    """Like `fitting`, for a method that replaces fitted attributes and changes none in place."""
    return _guarded(partial_fit, forget=False)


def _guarded(method: Fit, forget: bool) -> Fit:
    @wraps(method)
    def wrapper(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__
        self.__dict__ = {n: before[n] for n in before if not (forget and is_fitted_attribute(n))}
        self._derived = {}
        self._earlier = before if getattr(self, "warm_start", False) else {}
        try:
            with using(getattr(self, "n_jobs", None)), serial_blas():
                result = method(self, *args, **kwargs)
            del self._earlier
        except BaseException:
            self.__dict__ = before
            raise
        return result

    return cast(Fit, wrapper)
