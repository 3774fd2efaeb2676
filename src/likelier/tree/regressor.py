"""The decision tree for numbers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from likelier.core.base import Regressor, derived, fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.targets import read_numbers, read_weights
from likelier.core.types import Array, Data, Index, Matrix, Table, Vector
from likelier.tree.base import BaseTree
from likelier.tree.structure import LEAF
from likelier.tree.validation import Fold

_MIN_RESIDUALS = 100  # behind a leaf's interval; a smaller leaf borrows from its ancestors


def _has_intervals(model: "DecisionTreeRegressor") -> bool:
    if not (model.intervals or any(isinstance(x, str) for x in (model.ccp_alpha, model.smoothing))):
        raise AttributeError("predict_interval needs a fit with intervals=True or ccp_alpha='cv'.")
    return True


class DecisionTreeRegressor(Regressor, BaseTree):
    """A tree of exact greedy splits, whose leaves predict their mean.

    The parameters and attributes that are not listed are those of `DecisionTreeClassifier`.

    Parameters
    ----------
    criterion : "squared_error" or "poisson", default="squared_error"
        "friedman_mse" is another name for "squared_error".
    intervals : bool, default=False
        Whether to cross-validate for `predict_interval`, which takes five more trees. With "cv" for
        `ccp_alpha` or `smoothing` those are grown anyway, and intervals come with them.

    Attributes
    ----------
    residuals_, residual_weights_ : ndarray
        The sizes of the out-of-sample errors and their rows' weights, in the order of the leaves.

    Examples
    --------
    >>> print(DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8]], [10, 12, 50]).rules())
    x0 <= 5: 11 (2 rows)
    x0 > 5: 50 (1 row)
    """

    _criteria: ClassVar = {
        "squared_error": (False, 1.0),
        "friedman_mse": (False, 1.0),
        "poisson": (True, 1.0),
    }
    _is_classes = False

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        smoothing: float | str = 0.0,
        oblique: bool = False,
        min_level_size: int = 10,
        intervals: bool = False,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.random_state = random_state
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.smoothing = smoothing
        self.oblique = oblique
        self.min_level_size = min_level_size
        self.intervals = intervals
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. `y` may have a column for each of several outputs."""
        check_choice("intervals", self.intervals, (True, False))
        X = self._read(X, reset=True)
        y = read_numbers(type(self).__name__, y, X.shape[0], several=True).reshape(X.shape[0], -1)
        weights = read_weights(sample_weight, len(y))
        if self.criterion == "poisson" and (y.min() < 0 or not (weights @ y).all()):
            raise ValueError("criterion='poisson' needs a y that is never negative, and not all 0.")
        if self.intervals and y.shape[1] > 1:
            raise ValueError(f"intervals=True needs one output, and y has {y.shape[1]}.")
        folds = self._grow(X, y, (1,) * y.shape[1], weights, self.intervals)
        if folds and y.shape[1] == 1:
            self._keep_residuals(X, y[:, 0], weights, folds)
        return self

    def predict(self, X: Table, check_input: bool = True) -> Array:
        """The value of each row's leaf."""
        leaves = self.apply(X)
        return (
            self.tree_.value[leaves, :, 0]
            if self.n_outputs_ > 1
            else self.tree_.value[leaves, 0, 0]
        )

    @available_if(_has_intervals)
    def predict_interval(self, X: Table, level: float = 0.95) -> Matrix:
        """The prediction, plus and minus the `level` quantile of the leaf's out-of-sample errors.

        A leaf with under 100 rows takes the errors of its nearest ancestor that has so many.
        """
        check_number("level", level, above=0, below=1)
        leaves = self.apply(X)
        if not hasattr(self, "residuals_"):
            raise ValueError("Intervals need one output, and a fit with intervals=True.")
        groups, places = np.unique(self._groups[leaves], return_inverse=True)
        reach = np.array([self._quantile(node, level) for node in groups])[places]
        centres = self.tree_.value[leaves, 0, 0]
        lower = centres - reach
        return np.column_stack(
            [lower.clip(min=0) if self.criterion == "poisson" else lower, centres + reach]
        )

    def _keep_residuals(self, X: Data, y: Vector, weights: Vector, folds: list[Fold]) -> None:
        errors = np.zeros(len(y))
        for tree, _, rows in folds:
            tree = self._simplified(tree)
            errors[rows] = np.abs(y[rows] - tree.value[tree.apply(X[rows]), 0, 0])
        rows = np.flatnonzero(weights)
        rows = rows[np.argsort(self.tree_.apply(X)[rows], kind="stable")]
        self.residuals_, self.residual_weights_ = errors[rows], weights[rows]

    @derived
    def _groups(self) -> Index:
        """For each node, the lowest node on its way that has enough rows."""
        is_large = self.tree_.n_node_samples >= _MIN_RESIDUALS
        groups = np.where(is_large, np.arange(len(is_large)), self.tree_.parents().clip(min=0))
        while not np.array_equal(groups, higher := groups[groups]):
            groups = higher
        return groups

    @derived
    def _starts(self) -> Index:
        counts = self.tree_.n_node_samples * (self.tree_.kind == LEAF)
        return np.cumsum(counts) - counts

    def _quantile(self, node: int, level: float) -> float:
        """The conformal quantile, which counts the new row as one more."""
        count = self.tree_.n_node_samples[node]
        own, share = slice(self._starts[node], self._starts[node] + count), level * (1 + 1 / count)
        if share > 1:
            return self._quantile(0, level) if node else np.inf
        errors, weights = self.residuals_[own], self.residual_weights_[own]
        return float(np.quantile(errors, share, weights=weights, method="inverted_cdf"))
