"""The decision tree for classes."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from likelier.core.base import Classifier, fitting
from likelier.core.targets import read_class_weights, read_label_columns, read_weights
from likelier.core.types import Array, Index, Table, Vector
from likelier.tree.base import BaseTree


class DecisionTreeClassifier(Classifier, BaseTree):
    """A tree of exact greedy splits, on the table as it is.

    A string or category column splits into two sets of levels. Blanks go to the side where they did
    most good; if a node met none, or meets a level that is new to it, the row goes to the heavier
    child. With over 12 levels in a node, the sets are sure to be the best only for two classes, or
    one numeric output, and no least size of leaf.

    Parameters
    ----------
    criterion : "gini", "entropy" or "log_loss", default="gini"
    max_depth, max_leaf_nodes : int, default=None
    min_samples_split, min_samples_leaf : int, or float for a share of the rows, default=2 and 1
    min_weight_fraction_leaf, min_impurity_decrease : float, default=0.0
    max_features : int, float, "sqrt" or "log2", default=None
        How many columns each node draws. It goes on to others if none of those can split.
    random_state : int, RandomState or None, default=None
        It decides those draws, the folds, and ties between columns. Without `max_features`, None
        always gives the same tree.
    class_weight : dict, list of dict or "balanced", default=None
    ccp_alpha : float or "cv", default=0.0
        The impurity that a leaf must save to survive pruning. "cv" chooses it by five folds.
    smoothing : float or "cv", default=0.0
        Shrinks each node's value toward its ancestors', as if by this weight of extra rows. Any
        keeps probabilities off 0 and 1.
    oblique : bool, default=False
        Whether to also try splits on linear combinations of the numbers.
    min_level_size : int, default=10
        In a column of over 30 levels, those with fewer rows than this count as one level, which
        also takes any level that was never seen.
    splitter, monotonic_cst
        Only their defaults are taken.
    verbose : bool, default=False
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    tree_ : Tree
    classes_, n_classes_ : ndarray and int, or a list and an ndarray for several outputs
    feature_importances_ : ndarray of shape (n_features_in_,)
    ccp_alpha_, smoothing_ : float
        The strengths that were used.
    max_features_, n_outputs_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.DataFrame({"sky": ["sun", "cloud", "rain", "snow"]})
    >>> print(DecisionTreeClassifier().fit(days, ["walk", "walk", "bus", "bus"]).rules())
    sky in {cloud, sun}: walk (100% of 2 rows)
    sky in {rain, snow}: bus (100% of 2 rows)
    """

    _criteria: ClassVar = {
        "gini": (False, 1.0),
        "entropy": (True, math.log(2)),
        "log_loss": (True, math.log(2)),
    }
    _is_classes = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float | str = 0.0,
        monotonic_cst: Any = None,
        smoothing: float | str = 0.0,
        oblique: bool = False,
        min_level_size: int = 10,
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
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.smoothing = smoothing
        self.oblique = oblique
        self.min_level_size = min_level_size
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. `y` may have a column for each of several outputs."""
        X = self._read(X, reset=True)
        classes, labels = read_label_columns(type(self).__name__, y, X.shape[0])
        weights = self._weigh(classes, labels, read_weights(sample_weight, X.shape[0]))
        sizes = tuple(map(len, classes))
        self.classes_: Any = classes if len(sizes) > 1 else classes[0]
        self.n_classes_ = np.array(sizes) if len(sizes) > 1 else sizes[0]
        self._grow(X, labels + np.cumsum([0, *sizes[:-1]]), sizes, weights)
        return self

    def predict(self, X: Table, check_input: bool = True) -> Array:
        """The most probable class in each row's leaf; the first, in a tie."""
        leaves, values = self.apply(X), self.tree_.value
        is_few = len(leaves) < len(values)
        winners = values[leaves].argmax(axis=2) if is_few else values.argmax(axis=2)[leaves]
        columns = [
            classes[own] for classes, own in zip(self._class_lists(), winners.T, strict=True)
        ]
        return np.column_stack(columns) if self.n_outputs_ > 1 else columns[0]

    def predict_proba(self, X: Table, check_input: bool = True) -> Any:
        """The classes' shares of each row's leaf; a list of such arrays for several outputs."""
        leaves = self.apply(X)
        shares = [
            self.tree_.value[leaves, k, : len(own)] for k, own in enumerate(self._class_lists())
        ]
        return shares if self.n_outputs_ > 1 else shares[0]

    def predict_log_proba(self, X: Table) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return [np.log(each) for each in shares] if self.n_outputs_ > 1 else np.log(shares)

    def _class_lists(self) -> list[Array]:
        return self.classes_ if self.n_outputs_ > 1 else [self.classes_]

    def _weigh(self, classes: list[Array], labels: Index, weights: Vector) -> Vector:
        given = self.class_weight
        if given is None:
            return weights
        each = given if isinstance(given, list) else [given] * len(classes)
        if len(each) != len(classes) or (isinstance(given, dict) and len(classes) > 1):
            raise ValueError(
                f"class_weight must be a list with a dict for each of {len(classes)} outputs."
            )
        outputs = zip(each, classes, labels.T, strict=True)
        factors = [read_class_weights(*output, weights)[output[2]] for output in outputs]
        if not (weights := weights * np.prod(factors, axis=0)).any():
            raise ValueError("class_weight leaves no row with any weight.")
        return weights
