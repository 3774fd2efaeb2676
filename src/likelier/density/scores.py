"""From log densities by component to scores, probabilities and labels, a block at a time."""

from collections.abc import Callable

import numpy as np

from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Array, Index, Matrix, Vector

#: Maps rows to a line for each component: its log weight plus its log density.
LogJoint = Callable[[Matrix], Matrix]

_CELLS_PER_BLOCK = 2**16


def by_blocks(function: Callable[[Matrix], Array], X: Matrix, n_components: int) -> Array:
    size = max(_CELLS_PER_BLOCK // max(X.shape[1], n_components), 512)
    return np.concatenate(parallel_map(lambda part: function(X[part]), blocks(len(X), size)))


def normalise(joint: Matrix) -> tuple[Vector, Matrix]:
    """Each row's log density, and the components' shares of it; those are NaN if it is -inf."""
    top = joint.max(axis=0)
    top[np.isneginf(top)] = 0
    shares = np.exp(joint - top)
    whole = shares.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        shares /= whole
        return top + np.log(whole), shares


def log_densities(log_joint: LogJoint, X: Matrix, k: int) -> Vector:
    return by_blocks(lambda block: normalise(log_joint(block))[0], X, k)


def probabilities(log_joint: LogJoint, X: Matrix, k: int, what: str) -> Matrix:
    found = by_blocks(lambda block: normalise(log_joint(block))[1].T, X, k)
    _check_possible(~np.isnan(found[:, 0]), what)
    return found


def log_probabilities(log_joint: LogJoint, X: Matrix, k: int, what: str) -> Matrix:
    def of_block(block: Matrix) -> Matrix:
        joint = log_joint(block)
        with np.errstate(invalid="ignore"):
            return (joint - normalise(joint)[0]).T

    found = by_blocks(of_block, X, k)
    _check_possible(~np.isnan(found[:, 0]), what)
    return found


def winners(log_joint: LogJoint, X: Matrix, k: int, what: str) -> Index:
    def of_block(block: Matrix) -> Index:
        joint = log_joint(block)
        return np.where(joint.max(axis=0) > -np.inf, joint.argmax(axis=0), -1)

    found = by_blocks(of_block, X, k)
    _check_possible(found >= 0, what)
    return found


def _check_possible(is_possible: Array, what: str) -> None:
    if not is_possible.all():
        raise ValueError(
            f"Row {is_possible.argmin()} has density 0 under every {what}, so none is more likely "
            "than another. Give the density a prior, or a kernel without an edge."
        )
