"""What the two tree estimators share."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from numbers import Integral, Real
from typing import Any, ClassVar

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Estimator
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import as_graph, check_finite, read_columns
from likelier.core.progress import progress
from likelier.core.schema import UNSEEN, Schema, as_frame
from likelier.core.threads import using
from likelier.core.types import Data, Index, Matrix, Table, Vector
from likelier.tree import pruning, validation
from likelier.tree.builder import Problem, grow
from likelier.tree.state import Rules
from likelier.tree.structure import Tree
from likelier.tree.wording import Wording, as_text

_MANY_LEVELS = 30


class BaseTree(MultiOutputMixin, Estimator):
    #: For each criterion, whether it is logarithmic, and its unit in nats or squares.
    _criteria: ClassVar[dict[str, tuple[bool, float]]]
    _is_classes: ClassVar[bool]

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: Any
    monotonic_cst: Any
    smoothing: Any
    oblique: bool
    min_level_size: int
    verbose: bool
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self.oblique is not True
        return tags

    @property
    def feature_importances_(self) -> Vector:
        check_is_fitted(self)
        return self.tree_.importances()

    def get_depth(self) -> int:
        """The most splits on any row's way."""
        check_is_fitted(self)
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return self.tree_.n_leaves

    def apply(self, X: Table, check_input: bool = True) -> Index:
        """The node number of each row's leaf. The input is always checked."""
        if not hasattr(self, "tree_"):
            check_is_fitted(self)
        X = self._read(X, reset=False)
        if X.shape[1] != self.tree_.n_features:
            raise ValueError(f"X has {X.shape[1]} columns, and tree_ has {self.tree_.n_features}.")
        with using(self.n_jobs):
            return self.tree_.apply(X)

    def decision_path(self, X: Table, check_input: bool = True) -> Any:
        """A CSR matrix with a 1 for each node on each row's way."""
        leaves = self.apply(X)
        nodes, starts = self.tree_.paths(leaves)
        return as_graph(np.ones(len(nodes), np.intp), nodes, starts, self.tree_.node_count)

    def cost_complexity_pruning_path(self, X: Table, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which a tree of these rows shrinks, and its leaves' `impurities`."""
        whole = clone(self).set_params(ccp_alpha=0.0, smoothing=0.0).fit(X, y, sample_weight)
        alphas, impurities = pruning.pruning_path(whole.tree_)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def rules(self, max_depth: int | None = 10) -> str:
        """The tree as indented text, in the names of the columns, the levels and the classes."""
        return as_text(self._wording(max_depth))

    def plot(self, max_depth: int | None = 4, ax: Any = None) -> Any:
        """Draw the tree from left to right, on Matplotlib axes, which are returned."""
        from likelier.tree.drawing import draw

        return draw(self._wording(max_depth), ax)

    def _wording(self, max_depth: int | None) -> Wording:
        check_is_fitted(self)
        if max_depth is not None:
            check_integer("max_depth", max_depth, at_least=0)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        classes = self._class_lists() if self._is_classes else None
        return Wording(self.tree_, list(names), self.schema_, classes, max_depth)

    def _read(self, X: Table, reset: bool) -> Data:
        """Numbers and codes of levels, in the order in memory that they came in."""
        frame, X = as_frame(X) if reset else None, read_columns(self, X, reset=reset)
        if frame is not None and self.schema_ is None and nw.Boolean in frame.schema.values():
            self.schema_: Any = Schema.infer(frame)  # so that rules say true and false
        names = getattr(self, "feature_names_in_", None)
        check_finite(X, type(self).__name__, names, allow_blanks=True)
        if sparse.issparse(X):
            return X
        return X if X.flags.f_contiguous else np.ascontiguousarray(X)

    def _grow(
        self,
        X: Data,
        targets: Matrix,
        sizes: tuple[int, ...],
        weights: Vector,
        needs_folds: bool = False,
    ) -> list[validation.Fold]:
        """Set the fitted attributes, and give the folds if there were any."""
        self._check_parameters(X)
        self.n_outputs_, self.max_features_ = len(sizes), self._count_features(X.shape[1])
        is_random = self.random_state is not None or self.max_features_ < X.shape[1]
        seed = int(check_random_state(self.random_state).randint(2**31 - 1)) if is_random else 0
        n_levels = np.zeros(X.shape[1], np.intp)
        if self.schema_ is not None:
            self._pool_rare_levels(X, weights)
            n_levels[:] = [(c.kind == "category") + len(c.levels) for c in self.schema_.columns]
        problem = Problem(
            X, np.array(targets, np.float64, order="C"), sizes, n_levels, bool(self.oblique), seed
        )

        is_tuned = "cv" in (self.ccp_alpha, self.smoothing)
        n_trees = 1 + validation.N_FOLDS * (is_tuned or needs_folds)
        with progress(type(self).__name__, n_trees * (1 - 1e-9), bool(self.verbose)) as advance:
            tree, folds = self._one_tree(problem, weights, advance), []
            if n_trees > 1:
                folds = validation.make_folds(
                    problem, weights, lambda w: self._one_tree(problem, w, advance)
                )
        alphas, smoothings = np.array([self.ccp_alpha]), np.array([self.smoothing])
        if self.ccp_alpha == "cv":
            alphas = validation.strengths_to_try(tree)
        if self.smoothing == "cv":
            smoothings = weights[weights > 0].mean() * np.array(validation.SMOOTHINGS)
        self.ccp_alpha_, self.smoothing_ = validation.choose(
            folds if is_tuned else [], problem, weights, self._is_classes, alphas, smoothings
        )
        self.tree_ = self._simplified(tree)
        return folds

    def _pool_rare_levels(self, X: Matrix, weights: Vector) -> None:
        """In a column of many levels, give the rare ones the code of a level never seen.

        Otherwise an identifier would win the root, and leave nothing for other columns to explain.
        """
        columns, counts = list(self.schema_.columns), weights / min(weights[weights > 0].mean(), 1)
        for j, column in enumerate(columns):
            if len(column.levels) > _MANY_LEVELS:
                rows = np.flatnonzero(~np.isnan(X[:, j]))
                codes = X[rows, j].astype(np.intp)
                is_kept = (
                    np.bincount(codes, counts[rows], len(column.levels)) > self.min_level_size - 0.5
                )
                X[rows, j] = np.where(is_kept, np.cumsum(is_kept) - 1, UNSEEN)[codes]
                columns[j] = replace(column, levels=tuple(compress(column.levels, is_kept)))
        self.schema_ = Schema(tuple(columns))

    def _simplified(self, tree: Tree) -> Tree:
        if self.ccp_alpha_ > 0:
            tree = tree.cut(pruning.weakest_links(tree).alphas > self.ccp_alpha_)
        return pruning.smoothed(tree, self.smoothing_)

    def _one_tree(
        self, problem: Problem, weights: Vector, advance: Callable[[float], None]
    ) -> Tree:
        is_logarithmic, unit = self._criteria[self.criterion]
        n_rows = np.count_nonzero(weights)
        whole = float(weights.sum())
        n_outputs = len(problem.sizes)
        leaf, split = (
            int(size) if isinstance(size, Integral) else math.ceil(size * n_rows)
            for size in (self.min_samples_leaf, self.min_samples_split)
        )
        rules = Rules(
            self._is_classes,
            is_logarithmic,
            n_outputs,
            int(min(self.max_depth or n_rows, (self.max_leaf_nodes or n_rows + 1) - 1)),
            max(split, 2 * leaf),
            leaf,
            self.min_weight_fraction_leaf * whole * (1 - 1e-12),
            self.min_impurity_decrease * whole * n_outputs * unit,
            self.max_features_,
            problem.X.shape[1],
        )
        tree = grow(problem, weights, rules, advance)
        if not np.isfinite(tree.impurity[0] * whole * whole):
            raise ValueError("The target or the weights are too large for float64. Rescale them.")
        tree.impurity[:] /= tree.weighted_n_node_samples * (n_outputs * unit)
        return pruning.best_first(tree, self.max_leaf_nodes) if self.max_leaf_nodes else tree

    def _count_features(self, width: int) -> int:
        given = self.max_features
        if given is None or isinstance(given, str):
            check_choice("max_features, unless it is a number,", given, ("sqrt", "log2", None))
            return max(
                1, int({"sqrt": math.sqrt(width), "log2": math.log2(width), None: width}[given])
            )
        _check_count_or_share("max_features", given, 1)
        return min(int(given), width) if isinstance(given, Integral) else max(1, int(given * width))

    def _check_parameters(self, X: Data) -> None:
        check_choice("criterion", self.criterion, self._criteria)
        check_choice("splitter", self.splitter, ("best",))
        check_choice("monotonic_cst", self.monotonic_cst, (None,))
        check_integer("min_level_size", self.min_level_size, at_least=1)
        check_choice("oblique", self.oblique, (True, False))
        if self.oblique and sparse.issparse(X):
            raise TypeError("oblique=True does not take sparse input. Pass X.toarray().")
        for name, least in (("max_depth", 1), ("max_leaf_nodes", 2)):
            if getattr(self, name) is not None:
                check_integer(name, getattr(self, name), at_least=least)
        _check_count_or_share("min_samples_split", self.min_samples_split, 2)
        _check_count_or_share("min_samples_leaf", self.min_samples_leaf, 1)
        check_number(
            "min_weight_fraction_leaf", self.min_weight_fraction_leaf, at_least=0, at_most=0.5
        )
        check_number("min_impurity_decrease", self.min_impurity_decrease, at_least=0)
        for name in ("ccp_alpha", "smoothing"):
            if not (isinstance(value := getattr(self, name), str) and value == "cv"):
                check_number(f'{name}, unless it is "cv",', value, at_least=0)


def _check_count_or_share(name: str, value: Any, least: int) -> None:
    if isinstance(value, Real) and not isinstance(value, Integral):
        check_number(f"{name}, as a share,", value, above=0, at_most=1)
    else:
        check_integer(name, value, at_least=least)
