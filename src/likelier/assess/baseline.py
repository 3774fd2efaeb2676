"""Models that know nothing about the rows. Any other model has to beat them."""

from typing import Any, Self

import numpy as np

from likelier.core.base import Classifier, Regressor, fitting
from likelier.core.inputs import count_rows
from likelier.core.targets import read_labels, read_numbers
from likelier.core.types import Array, Matrix, Table, Vector


class BaselineClassifier(Classifier):
    """Gives every row the classes' frequencies."""

    @fitting
    def fit(self, X: Table, y: Any) -> Self:
        self.classes_, labels = read_labels(type(self).__name__, y, count_rows(X))
        self.frequencies_ = np.bincount(labels) / len(labels)
        return self

    def predict_proba(self, X: Table) -> Matrix:
        return np.tile(self.frequencies_, (count_rows(X), 1))

    def predict(self, X: Table) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class BaselineRegressor(Regressor):
    """Gives every row the mean."""

    @fitting
    def fit(self, X: Table, y: Any) -> Self:
        self.mean_ = float(read_numbers(type(self).__name__, y, count_rows(X)).mean())
        return self

    def predict(self, X: Table) -> Vector:
        return np.full(count_rows(X), self.mean_)
