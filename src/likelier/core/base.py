"""The base classes of every estimator."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, ClassVar, TypeVar, cast

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.inputs import read_features
from likelier.core.schema import Coding
from likelier.core.threads import using
from likelier.core.types import Data, Table

Fit = TypeVar("Fit", bound=Callable[..., Any])


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose fitted state is its public attributes that end in `_`.

    Those attributes are what `save` and pickle keep. Whatever is derived from them for speed is a
    `functools.cached_property` with a leading underscore, and is rebuilt on first use.
    """

    #: How the categories of a data frame become numbers.
    _coding: ClassVar[Coding] = "indicators"

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not self._is_derived(name)}

    def _is_derived(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)

    def _forget(self) -> None:
        """Drop an earlier fit, so that nothing of it outlives the next one."""
        for name in list(vars(self)):
            if is_fitted_attribute(name) or self._is_derived(name):
                delattr(self, name)

    def _fit_features(self, X: Table) -> Data:
        return read_features(self, X, reset=True, coding=self._coding)

    def _new_features(self, X: Table) -> Data:
        if not hasattr(self, "n_features_in_"):
            check_is_fitted(self)
        return read_features(self, X, reset=False, coding=self._coding)


class Classifier(ClassifierMixin, Estimator):
    """An estimator of classes."""


class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers."""


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def fitting(fit: Fit) -> Fit:
    """Wrap a `fit` method: it starts from nothing, obeys `n_jobs`, and is all or nothing.

    After an error or Ctrl-C the estimator is as it was before the call.
    """

    @wraps(fit)
    def wrapper(self: Estimator, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        self._forget()
        try:
            with using(getattr(self, "n_jobs", None)):
                return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, wrapper)
