"""Cross-validation of a tree. Five trees score every strength of pruning and of smoothing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelier.core.types import Index, Matrix, Vector
from likelier.tree.builder import Problem
from likelier.tree.pruning import smoothed, summed_upward, weakest_links
from likelier.tree.structure import Tree

N_FOLDS = 5
#: In rows of average weight.
SMOOTHINGS = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)


class Fold(NamedTuple):
    """A tree, the strengths from which its nodes are pruned, and the rows that it has not seen."""

    tree: Tree
    alphas: Vector
    rows: Index


def make_folds(problem: Problem, weights: Vector, grow: Callable[[Vector], Tree]) -> list[Fold]:
    """The folds are shuffled, and balanced on the first target."""
    rows = np.random.default_rng(problem.seed).permutation(np.flatnonzero(weights))
    if len(rows) < 2:
        raise ValueError("Cross-validation needs two or more rows, and there is 1 sample.")
    rows, folds = rows[np.argsort(problem.targets[rows, 0], kind="stable")], []
    for k in range(min(N_FOLDS, len(rows))):
        held_out, trained = np.sort(rows[k::N_FOLDS]), weights.copy()
        trained[held_out] = 0
        tree = grow(trained)
        folds.append(Fold(tree, weakest_links(tree).alphas, held_out))
    return folds


def strengths_to_try(tree: Tree) -> Vector:
    """One strength for each tree of the pruning path, from the middle of its range."""
    alphas = weakest_links(tree).alphas
    steps = np.unique(alphas[alphas > 0])
    steps = steps[np.diff(steps, append=np.inf) > 1e-9 * steps]
    return np.concatenate([[0], np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), 2 * steps[-1:]])


def choose(
    folds: list[Fold],
    problem: Problem,
    weights: Vector,
    is_classes: bool,
    alphas: Vector,
    smoothings: Vector,
) -> tuple[float, float]:
    """The pair with the least held-out loss; in a tie, the strongest.

    The loss is log loss for smoothed classes, and otherwise squared error.
    """
    losses = np.zeros((len(smoothings), len(alphas)))
    for tree, own, rows in folds:
        # A node is a leaf from its own strength up to its parent's. The strength 0 prunes nothing.
        own = np.where(own == 0, np.finfo(float).tiny, own)
        first, last = np.searchsorted(alphas, [own, np.append(np.inf, own[tree.parents()[1:]])])
        sums = _held_out(tree, problem, rows, weights[rows], is_classes)
        for line, strength in zip(losses, smoothings, strict=True):
            values = smoothed(tree, strength).value.reshape(tree.node_count, -1)
            if is_classes and strength:
                by_node = -(sums[:, 1:] * np.log(values.clip(min=1e-15))).sum(axis=1)
            else:  # apart from a constant
                values = values if is_classes else values - tree.value[0].ravel()
                by_node = (values * (sums[:, :1] * values - 2 * sums[:, 1:])).sum(axis=1)
            changes = (np.bincount(at, by_node, len(alphas) + 1) for at in (first, last))
            line += np.cumsum(np.subtract(*changes))[:-1]
    is_best = losses.min() + 1e-10 * np.abs(losses).max() >= losses.T
    alpha, smoothing = np.argwhere(is_best)[-1]
    return float(alphas[alpha]), float(smoothings[smoothing])


def _held_out(
    tree: Tree, problem: Problem, rows: Index, weights: Vector, is_classes: bool
) -> Matrix:
    """For each node, the weight of the rows that reach it, then their sums, laid out as `value`."""
    leaves, sums = tree.apply(problem.X[rows]), np.zeros((tree.node_count, 1 + tree.value[0].size))
    np.add.at(sums[:, 0], leaves, weights)
    for output, targets in enumerate(problem.targets[rows].T):
        at = 1 + output * tree.value.shape[2]
        if is_classes:
            classes = targets.astype(np.intp) - sum(problem.sizes[:output])
            np.add.at(sums, (leaves, at + classes), weights)
        else:
            np.add.at(sums[:, at], leaves, weights * (targets - tree.value[0, output, 0]))
    return summed_upward(tree, sums)
