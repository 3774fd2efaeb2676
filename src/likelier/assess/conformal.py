"""Prediction intervals for any regressor."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from likelier.assess.folds import shuffled_folds
from likelier.core.base import Regressor, fitting
from likelier.core.checks import check_integer, check_number
from likelier.core.inputs import as_rows, count_rows, take_rows
from likelier.core.targets import read_numbers
from likelier.core.types import Matrix, Table, Vector


class Conformal(Regressor):
    r"""A regressor with intervals from its own cross-validated errors.

    With n held-out absolute errors, the interval reaches as far on each side of a prediction as
    the :math:`\lceil (n + 1) \cdot \text{level} \rceil`-th smallest of them. It has the same width
    for every row, and covers `level` of new rows on average if those are like the training rows.

    Parameters
    ----------
    regressor : estimator
    cv : int, default=5
        The number of shuffled folds. The regressor is fitted once for each, and once on all rows.
    random_state : int, RandomState or None, default=0
        Seeds the folds.

    Attributes
    ----------
    regressor_ : estimator
        The fit on all rows.
    errors_ : ndarray of shape (n_samples,)
        The held-out absolute errors, in increasing order.

    Examples
    --------
    >>> from likelier import SVR
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> model = Conformal(SVR(kernel="linear")).fit(X[:, :1], 2 * X[:, 0] + X[:, 1])
    >>> model.predict_interval([[1.0]], level=0.95).round()
    array([[0., 4.]])
    """

    def __init__(self, regressor: Any, *, cv: int = 5, random_state: Any = 0) -> None:
        self.regressor = regressor
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.regressor).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags

    @fitting
    def fit(self, X: Table, y: Any) -> Self:
        """Fit the regressor, and measure its errors on rows that it has not seen."""
        check_integer("cv", self.cv, at_least=2)
        is_estimator = isinstance(self.regressor, BaseEstimator)
        if (
            not (is_estimator and is_regressor(self.regressor))
            or get_tags(self.regressor).input_tags.pairwise
        ):
            raise ValueError(
                f"Conformal needs a regressor that takes rows, not {self.regressor!r}."
            )
        X = as_rows(X)
        y = read_numbers(type(self).__name__, y, count_rows(X))
        self.regressor_ = clone(self.regressor).fit(X, y)
        if len(y) < 2:
            raise ValueError("Conformal needs rows to hold out, and there is 1 sample.")
        errors = np.empty(len(y))
        for train, test in shuffled_folds(len(y), self.cv, self.random_state):
            model = clone(self.regressor).fit(take_rows(X, train), y[train])
            errors[test] = np.abs(y[test] - model.predict(take_rows(X, test)))
        return self._adopt(errors)

    @classmethod
    def around(cls, fitted: Any, errors: Vector) -> Self:
        """A regressor that is already `fitted`, with its absolute errors on held-out rows."""
        self = cls(clone(fitted))
        self.regressor_ = fitted
        return self._adopt(errors)

    def _adopt(self, errors: Vector) -> Self:
        self.errors_ = np.sort(errors)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.regressor_, name):
                setattr(self, name, getattr(self.regressor_, name))
        return self

    def predict(self, X: Table) -> Vector:
        """The regressor's prediction."""
        check_is_fitted(self)
        return self.regressor_.predict(X)

    def predict_interval(self, X: Table, level: float = 0.95) -> Matrix:
        """Each row's lower and upper end. They are infinite if `level` needs more rows."""
        check_number("level", level, above=0, below=1)
        centre = self.predict(X)
        rank = math.ceil(round((len(self.errors_) + 1) * level, 9))
        reach = self.errors_[max(rank, 1) - 1] if rank <= len(self.errors_) else np.inf
        return np.column_stack([centre - reach, centre + reach])
