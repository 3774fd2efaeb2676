"""Classes by the neighbours' vote, and numbers by their mean."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Classifier, Regressor, fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.targets import read_label_columns, read_numbers
from likelier.core.threads import blocks
from likelier.core.types import Array, Index, Matrix, Table
from likelier.neighbors.base import Neighbors

_CELLS_PER_BLOCK = 2**20


class _Weighted(MultiOutputMixin, Neighbors):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _keep_rows(self, given: Table) -> None:
        if not callable(self.weights):
            check_choice("weights", self.weights, ("uniform", "distance", None))
        super()._keep_rows(given)

    def _weighted(self, X: Table, k: int, own: Index | None = None) -> tuple[Matrix, Index]:
        """The neighbours' weights, at any scale, and their numbers."""
        distances, rows = self._nearest(X, k, own)
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64)
            if weights.shape != rows.shape or not (np.isfinite(weights) & (weights >= 0)).all():
                raise ValueError(
                    "weights must give a finite number of 0 or more for each distance."
                )
            if not (has_any := weights.any(axis=1)).all():
                raise ValueError(f"weights gives 0 to every neighbour of row {has_any.argmin()}.")
            return weights, rows
        weights = np.ones(rows.shape)
        if self.weights == "distance":  # neighbours at no distance share all of the weight
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        return weights, rows

    def _left_out(self, max_neighbors: int, max_rows: int | None) -> tuple[Index, Matrix, Index]:
        """Some of the fitted rows, with the weights and numbers of their neighbours."""
        check_is_fitted(self)
        check_integer("max_neighbors", max_neighbors, at_least=1)
        if callable(self.weights):
            raise ValueError('leave_one_out needs weights="uniform" or "distance".')
        own = np.arange(self.n_samples_fit_)
        if max_rows is not None:
            check_integer("max_rows", max_rows, at_least=1)
            own = np.sort(np.random.default_rng(0).permutation(own)[:max_rows])
        return own, *self._weighted(None, max(min(max_neighbors, self.n_samples_fit_ - 1), 1), own)


class KNeighborsClassifier(Classifier, _Weighted):
    r"""The class that most of the nearest rows have.

    .. math:: p(c \mid x) = \frac{k_c + s \pi_c}{k + s}

    Here :math:`k_c` is the class's share of the :math:`k` neighbours' votes, :math:`s` is
    `smoothing`, and :math:`\pi_c` the class's frequency by Laplace's rule. A tied vote goes to the
    first class. The other parameters and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : "uniform", "distance" or callable, default="uniform"
        "distance" weighs a neighbour by the inverse of its distance.
    smoothing : float, default=0.0
        Extra votes, shared among the classes by their frequency. Any keeps probabilities off 0
        and 1.

    Attributes
    ----------
    classes_ : ndarray, or a list of them for several targets
    labels_ : ndarray of shape (n_samples_fit_, n_targets)
        Each fitted row's position in `classes_`.
    outputs_2d_ : bool

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[1.1]]).round(2)
    array([[0.67, 0.33]])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        smoothing: float = 0.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.smoothing = smoothing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any) -> Self:
        """Keep a copy of the rows and their classes. `y` may have a column for each target."""
        check_number("smoothing", self.smoothing, at_least=0)
        self._keep_rows(X)
        classes, self.labels_ = read_label_columns(type(self).__name__, y, self.n_samples_fit_)
        self.outputs_2d_ = len(classes) > 1
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]
        return self

    def predict(self, X: Table) -> Array:
        """The most probable class. With `X=None`, of each fitted row, from the others."""
        weights, rows = self._weighted(X, self.n_neighbors)
        columns = []
        for target, classes in enumerate(self._class_lists()):
            parts = blocks(len(rows), _CELLS_PER_BLOCK // len(classes))
            winners = [self._shares(weights[s], rows[s], target).argmax(axis=1) for s in parts]
            columns.append(classes[np.concatenate(winners)])
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Table) -> Any:
        """The classes' shares of the vote; a list of such arrays for several targets."""
        weights, rows = self._weighted(X, self.n_neighbors)
        shares = [self._shares(weights, rows, target) for target in range(self.labels_.shape[1])]
        return shares if self.outputs_2d_ else shares[0]

    def leave_one_out(self, max_neighbors: int = 50, max_rows: int | None = None) -> Any:
        """The leave-one-out `accuracy` and `log_loss` for every `n_neighbors`, from one query.

        `max_rows` scores only a sample of the rows, each still against all the others. Several
        targets are averaged. The log loss is infinite if a row's class gets no vote, which
        `smoothing` prevents.
        """
        own, weights, rows = self._left_out(max_neighbors, max_rows)
        sums, sizes = np.zeros((rows.shape[1], 2)), np.cumsum(weights, axis=1)
        for labels, classes in zip(self.labels_.T, self._class_lists(), strict=True):
            counts = np.bincount(labels, minlength=len(classes)) + 1.0
            for part in blocks(len(own), _CELLS_PER_BLOCK // 16 // len(classes)):
                truth = labels[own[part]]
                each, votes = np.arange(len(truth)), np.zeros((len(truth), len(classes)))
                prior = (counts - (truth[:, None] == np.arange(len(classes)))) / (counts.sum() - 1)
                for j in range(rows.shape[1]):
                    votes[each, labels[rows[part, j]]] += weights[part, j]
                    shares = self._smooth(votes, sizes[part, j], j + 1, prior)
                    with np.errstate(divide="ignore"):
                        loss = -np.log(shares[each, truth]).sum()
                    sums[j] += np.count_nonzero(shares.argmax(axis=1) == truth), loss
        return _by_k(*(sums / len(own) / self.labels_.shape[1]).T, names=("accuracy", "log_loss"))

    def _class_lists(self) -> list[Array]:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def _shares(self, weights: Matrix, rows: Index, target: int) -> Matrix:
        labels, n_classes = self.labels_[:, target], len(self._class_lists()[target])
        cells = labels[rows] + n_classes * np.arange(len(rows))[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), len(rows) * n_classes)
        counts = np.bincount(labels, minlength=n_classes) + 1.0 if self.smoothing else np.ones(1)
        votes = votes.reshape(-1, n_classes)
        return self._smooth(votes, weights.sum(axis=1), rows.shape[1], counts / counts.sum())

    def _smooth(self, votes: Matrix, totals: Array, k: int, prior: Array) -> Matrix:
        shares = votes / totals[:, None]
        return shares + (prior - shares) * (self.smoothing / (k + self.smoothing))


class KNeighborsRegressor(Regressor, _Weighted):
    """The mean target of the nearest rows.

    The other parameters and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : "uniform", "distance" or callable, default="uniform"
        "distance" weighs a neighbour by the inverse of its distance.

    Attributes
    ----------
    targets_ : ndarray of shape (n_samples_fit_,) or (n_samples_fit_, n_targets)

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    @fitting
    def fit(self, X: Table, y: Any) -> Self:
        """Keep a copy of the rows and their targets."""
        self._keep_rows(X)
        self.targets_ = read_numbers(type(self).__name__, y, self.n_samples_fit_, True).copy()
        return self

    def predict(self, X: Table) -> Array:
        """The neighbours' weighted mean. With `X=None`, for each fitted row, from the others."""
        weights, rows = self._weighted(X, self.n_neighbors)
        sums = np.einsum("ik,ik...->i...", weights, self.targets_[rows])
        return (sums.T / weights.sum(axis=1)).T

    def leave_one_out(self, max_neighbors: int = 50, max_rows: int | None = None) -> Any:
        """The leave-one-out `r2` and `rmse` for every `n_neighbors`, from one query.

        `max_rows` scores only a sample of the rows, each still against all the others. The errors
        of several targets are pooled.
        """
        own, weights, rows = self._left_out(max_neighbors, max_rows)
        targets, squares = self.targets_.reshape(len(self.targets_), -1), np.zeros(rows.shape[1])
        for y in targets.T:
            errors = np.cumsum(weights * (y[rows] - y[own, None]), axis=1)
            squares += np.square(errors / np.cumsum(weights, axis=1)).mean(axis=0)
        r2 = 1 - squares / (targets[own].var(axis=0).sum() or np.nan)
        return _by_k(r2, np.sqrt(squares / targets.shape[1]), names=("r2", "rmse"))


def _by_k(*columns: Array, names: tuple[str, ...]) -> Any:
    import pandas as pd

    index = pd.RangeIndex(1, len(columns[0]) + 1, name="n_neighbors")
    return pd.DataFrame(np.transpose(columns), index, names)
