"""Learners of numbers and of classes: reading their targets, and predicting."""

from typing import Any

import numpy as np
from scipy import sparse

from likelier.core import base
from likelier.core.targets import (
    read_class_weights,
    read_classes,
    read_labels,
    read_numbers,
    read_weights,
)
from likelier.core.types import Array, Data, Index, Matrix, Table, Vector
from likelier.recipe import formulas
from likelier.recipe.combination import Recipe
from likelier.recipe.learner import Learner
from likelier.recipe.stochastic.descent import UNWEIGHTED

_FEW = 32
_NAME_THEM = "Name every class in the first call, as partial_fit(X, y, classes=...)."
_SIGNS = np.array([-1.0, 1.0])


def row_weights(sample_weight: Any, n_rows: int) -> Vector:
    return UNWEIGHTED if sample_weight is None else read_weights(sample_weight, n_rows)


class NumberLearner(base.Regressor, Learner):
    _takes_several = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._takes_several
        tags.target_tags.positive_only = self._is_poisson
        return tags

    def predict(self, X: Table) -> Array:
        """The prediction at each row, with a column for each target if there are several."""
        scores = self._scores(X)
        if self._is_poisson:
            np.exp(scores, out=scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def _is_poisson(self) -> bool:
        return False

    def _targets(self, X: Data, y: Any, sample_weight: Any, classes: Any) -> tuple[Matrix, Vector]:
        name, n_rows = type(self).__name__, X.shape[0]
        is_plain = type(y) is np.ndarray and y.dtype == np.float64 and y.shape == (n_rows,)
        if not (is_plain and n_rows == 1 and abs(y.item()) < np.inf):
            y = read_numbers(name, y, n_rows, self._takes_several)
        y = y.reshape(n_rows, -1)
        if self.__dict__.setdefault("n_outputs_", y.shape[1]) != y.shape[1]:
            raise ValueError(f"y has {y.shape[1]} targets, and had {self.n_outputs_} before.")
        if self._is_poisson and y.min() < 0:
            raise ValueError(f"The Poisson loss needs counts, and y has the negative {y.min():g}.")
        return y, row_weights(sample_weight, n_rows)


class ClassLearner(base.Classifier, Learner):
    class_weight: Any = None
    _is_regression = False
    #: Whether y may be a column of 0 and 1 for each of several labels.
    _takes_several = False
    #: Whether early stopping watches the loss, and not the accuracy.
    _watches_loss = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._takes_several
        return tags

    def predict(self, X: Table) -> Array:
        """The class of each row."""
        scores = self._scores(X)
        return (scores > 0).astype(np.int64) if self.is_multilabel_ else self._winners(scores)

    def _decisions(self, X: Table) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _log_probabilities(self, X: Table, code: int) -> Matrix:
        """Outputs that were fitted one against the rest are scaled to add up to 1."""
        scores = self._scores(X).T.copy()  # NumPy is slow along a short last axis
        is_joint = code == formulas.SOFTMAX and len(scores) > 1 and not self.is_multilabel_
        if len(scores) == 1:
            scores = scores * _SIGNS[:, None]
        if code == formulas.MODIFIED_HUBER:
            scores = np.log(np.clip((1 + scores) / 2, 1e-300, 1.0))
        elif not is_joint:
            scores = np.minimum(scores, 0.0) - np.log1p(np.exp(-np.abs(scores)))
        if not (self.is_multilabel_ or self.n_outputs_ == 1):
            scores -= scores.max(axis=0)
            scores -= np.log(np.exp(scores).sum(axis=0))
        return np.ascontiguousarray(scores.T)

    def _targets(self, X: Data, y: Any, sample_weight: Any, classes: Any) -> tuple[Matrix, Vector]:
        n_rows, is_new = X.shape[0], "n_outputs_" not in self.__dict__
        weights = row_weights(sample_weight, n_rows)
        if is_new:
            shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
            self.is_multilabel_ = self._takes_several and len(shape) == 2 and shape[1] > 1
        if self.is_multilabel_:
            return self._indicators(y, n_rows), weights
        if is_new and classes is None:
            given = weights if len(weights) else np.ones(n_rows)
            self.classes_, _, labels, given = read_classes(
                type(self).__name__, y, given, self.class_weight
            )
            weights = weights if self.class_weight is None else given
        else:
            if classes is not None:
                self._declare(classes, is_new)
            labels = self._positions(y, n_rows)
            if self.class_weight is not None:
                factors = read_class_weights(self.class_weight, self.classes_, labels, weights)
                weights = factors[labels] * (weights if len(weights) else 1.0)
        is_binary = len(self.classes_) == 2
        self.n_outputs_ = 1 if is_binary else len(self.classes_)
        return (_SIGNS[labels] if is_binary else labels.astype(np.float64))[:, None], weights

    def _learn_more(self, X: Table, y: Any, sample_weight: Any, classes: Any = None) -> Any:
        if self.class_weight is not None and self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the rows, and partial_fit sees only a batch. "
                "Pass a dict of weights."
            )
        if (
            classes is None
            and "classes_" not in self.__dict__
            and np.ndim(y) == 1
            and len(set(y)) == 1
        ):
            raise ValueError(f"The first batch has only 1 class. {_NAME_THEM}")
        return super()._learn_more(X, y, sample_weight, classes)

    def _declare(self, classes: Any, is_new: bool) -> None:
        if not is_new and len(classes) == len(self.classes_) and list(classes) == self._names:
            return
        names, _ = read_labels(type(self).__name__, np.asarray(classes), len(classes))
        if is_new and len(names) < 2:
            raise ValueError(f"classes must have two or more, and has 1 class: {names.tolist()}.")
        if not is_new and not np.array_equal(names, self.classes_):
            raise ValueError(f"classes is {names.tolist()}, and was {self._names} before.")
        self.classes_ = names

    @property
    def _names(self) -> list[Any]:
        return self.classes_.tolist()

    def _positions(self, y: Any, n_rows: int) -> Index:
        if n_rows < _FEW and type(y) in (np.ndarray, list) and np.shape(y) == (n_rows,):
            present, labels = y.tolist() if type(y) is np.ndarray else y, None
        else:
            found, labels = read_labels(type(self).__name__, y, n_rows)
            present = found.tolist()
        names = self._names
        try:
            positions = np.array([names.index(label) for label in present])
        except ValueError:
            new = next(label for label in present if label not in names)
            raise ValueError(
                f"y has the class {new!r}, which is not among {names}. {_NAME_THEM}"
            ) from None
        return positions if labels is None else positions[labels]

    def _indicators(self, y: Any, n_rows: int) -> Matrix:
        y = read_numbers(
            type(self).__name__, y.toarray() if sparse.issparse(y) else y, n_rows, True
        )
        if not np.isin(y, (0, 1)).all():
            raise ValueError("A y with several columns must hold only 0 and 1, one column a label.")
        if y.ndim < 2 or self.__dict__.setdefault("n_outputs_", y.shape[1]) != y.shape[1]:
            raise ValueError(f"y must have a column for each of {self.n_outputs_} labels.")
        self.classes_ = np.arange(y.shape[1])
        return 2 * y - 1

    def _held_out_score(self, scores: Matrix, y: Matrix, weights: Vector, recipe: Recipe) -> float:
        if self._watches_loss:
            return -float(np.average(recipe.loss.of_rows(scores, y)[0], weights=weights))
        if y.shape[1] < scores.shape[1]:
            return float(np.average(scores.argmax(axis=1) == y[:, 0], weights=weights))
        return float(np.average(((scores > 0) == (y > 0)).all(axis=1), weights=weights))
