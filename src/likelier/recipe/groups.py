"""Minimising a smooth cost plus the lengths of groups of its parameters: the group lasso."""

from collections import deque
from collections.abc import Callable

import numpy as np

from likelier.core.threads import checkpoint
from likelier.core.types import Index, Vector

#: From parameters to a cost and its gradient.
Cost = Callable[[Vector], tuple[float, Vector]]

_MEMORY = 8  # a step must improve on the worst of this many costs


def with_ridge(cost: Cost, strength: float) -> Cost:
    def penalised(theta: Vector) -> tuple[float, Vector]:
        value, gradient = cost(theta)
        return value + strength / 2 * float(theta @ theta), gradient + strength * theta

    return penalised


def group_lengths(values: Vector, groups: Index, count: int) -> Vector:
    return np.sqrt(np.bincount(groups, values**2, count))


def minimise_groups(
    cost: Cost, theta: Vector, groups: Index, strengths: Vector, tol: float, max_iter: int
) -> tuple[Vector, bool]:
    """Proximal gradient steps of Barzilai and Borwein's length (Wright and others, 2009).

    `groups` has each parameter's group. It has converged when no force over `tol` is left.
    """

    def shrunk(values: Vector, curvature: float) -> Vector:
        lengths = np.maximum(group_lengths(values, groups, len(strengths)), 1e-300)
        return values * (np.maximum(lengths - strengths / curvature, 0) / lengths)[groups]

    def whole(theta: Vector) -> tuple[float, Vector]:
        value, gradient = cost(theta)
        return value + float(strengths @ group_lengths(theta, groups, len(strengths))), gradient

    (value, gradient), curvature = whole(theta), 1.0
    recent = deque([value], _MEMORY)
    for _ in range(max_iter):
        checkpoint()
        if np.abs(shrunk(theta - gradient, 1.0) - theta).max(initial=0) <= tol:
            return theta, True
        moved = shrunk(theta - gradient / curvature, curvature)
        step, (value, after) = moved - theta, whole(moved)
        if value <= max(recent) - 1e-4 * curvature * (step @ step):
            turn = after - gradient
            curvature = max(float(turn @ turn) / max(float(step @ turn), 1e-300), 1e-6)
            theta, gradient = moved, after
            recent.append(value)
        else:
            curvature *= 3
    return theta, False
