"""Making a grown tree smaller or smoother."""

import heapq
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.types import Index, Matrix, Vector
from likelier.tree.structure import LEAF, Tree


class WeakestLinks(NamedTuple):
    """The strength `alpha` from which each node is a leaf or gone: -inf for a leaf as grown.

    Where a node is the highest of those that go together, `losses` has the impurity that they add,
    and is otherwise NaN.
    """

    alphas: Vector
    losses: Vector


def weakest_links(tree: Tree) -> WeakestLinks:
    """Breiman's cost-complexity pruning, for all strengths in O(n log n)."""
    losses, count = tree.gains(), tree.node_count
    alphas, heaps = np.full(count, -np.inf), np.full((3, count), -1)
    _link(tree.children_right, losses, np.ones(count), alphas, *heaps)
    losses[tree.kind == LEAF] = np.nan
    return WeakestLinks(alphas, losses)


def pruning_path(tree: Tree) -> tuple[Vector, Vector]:
    """The strengths at which the tree shrinks, from 0, and its leaves' impurity at each."""
    alphas, losses = weakest_links(tree)
    nodes = np.flatnonzero(~np.isnan(losses))
    nodes = nodes[np.argsort(alphas[nodes])]
    costs = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    return np.append(0, alphas[nodes]), np.cumsum([costs[tree.kind == LEAF].sum(), *losses[nodes]])


def best_first(tree: Tree, n_leaves: int) -> Tree:
    """The tree that always splitting the leaf with the greatest gain reaches at `n_leaves`."""
    if tree.n_leaves <= n_leaves:
        return tree
    gains = tree.gains()
    losses = -np.round(gains / (gains.max() or 1), 12)  # equal gains go by the order of the nodes
    is_split, waiting = np.zeros(tree.node_count, bool), [(0.0, 0)]
    for _ in range(n_leaves - 1):
        _, node = heapq.heappop(waiting)
        is_split[node] = True
        for child in (node + 1, int(tree.children_right[node])):
            if tree.kind[child] != LEAF:
                heapq.heappush(waiting, (losses[child], child))
    return tree.cut(is_split)


def smoothed(tree: Tree, strength: float) -> Tree:
    """Divide each step from a parent's value to a child's by 1 + strength / the parent's weight.

    This is the hierarchical shrinkage of Agarwal and others (2022). A value becomes an average of
    its own and its ancestors', in which the root always has a share.
    """
    if not strength:
        return tree
    values, weights = tree.value.reshape(tree.node_count, -1), tree.weighted_n_node_samples
    out = np.empty_like(values)
    _shrink(tree.parents(), weights / (weights + strength), values, np.zeros_like(values), out)
    return replace(tree, value=out.reshape(tree.value.shape))


def summed_upward(tree: Tree, values: Matrix) -> Matrix:
    """Change values by leaf, in place, into their sums under every node."""
    _sum_upward(tree.parents(), values)
    return values


@jit
def _link(
    rights: Index,
    losses: Vector,
    sizes: Vector,
    alphas: Vector,
    tops: Index,
    firsts: Index,
    seconds: Index,
) -> None:
    """Each subtree has a skew heap of its groups of splits, with the last to go on top.

    A node takes in the groups that would outlast it, since they go when it does.
    """
    for node in range(len(rights) - 1, -1, -1):
        if rights[node] < 0:
            continue
        top = _merge(tops[node + 1], tops[rights[node]], alphas, firsts, seconds)
        while top >= 0 and alphas[top] >= losses[node] / sizes[node] * (1 - 1e-10):
            losses[node], sizes[node] = losses[node] + losses[top], sizes[node] + sizes[top]
            losses[top], alphas[top] = np.nan, np.inf
            top = _merge(firsts[top], seconds[top], alphas, firsts, seconds)
        alphas[node], firsts[node], tops[node] = losses[node] / sizes[node], top, node
    for node in range(len(rights)):
        for child in (node + 1, rights[node]):
            if rights[node] >= 0 and alphas[child] > alphas[node]:
                alphas[child] = alphas[node]


@step
def _merge(a: int, b: int, alphas: Vector, firsts: Index, seconds: Index) -> int:
    top = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and alphas[b] > alphas[a]):
            a, b = b, a
        if last < 0:
            top = a
        else:
            firsts[last] = a
        if b < 0:
            break
        last, a = a, seconds[a]
        seconds[last] = firsts[last]
    return top


@jit
def _shrink(parents: Index, trust: Vector, values: Matrix, above: Matrix, out: Matrix) -> None:
    """As a sum of positive terms: `above` is the ancestors' part, and the node has the rest."""
    for node in range(len(parents)):
        parent = parents[node]
        own = trust[parent] if node else 1.0
        for j in range(values.shape[1]):
            inherited = above[parent, j] if node else 0.0
            out[node, j] = inherited + own * values[node, j]
            above[node, j] = inherited + (own - trust[node]) * values[node, j]


@jit
def _sum_upward(parents: Index, values: Matrix) -> None:
    for node in range(len(parents) - 1, 0, -1):
        for j in range(values.shape[1]):
            values[parents[node], j] += values[node, j]
