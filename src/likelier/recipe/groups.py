"""Minimising a smooth cost plus the lengths of groups of its parameters: the group lasso."""

from collections.abc import Callable

import numpy as np

from likelier.core.threads import checkpoint
from likelier.core.types import Index, Vector

#: From parameters to a cost and its gradient.
Cost = Callable[[Vector], tuple[float, Vector]]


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
    """Accelerated proximal gradient steps, with backtracking and restarts. Curvature is about 1.

    `groups` has each parameter's group. It has converged when no force over `tol` is left.
    """
    ahead, pace, curvature = theta, 1.0, 1.0
    for _ in range(max_iter):
        checkpoint()
        value, gradient = cost(ahead)
        while True:
            moved = ahead - gradient / curvature
            lengths = np.maximum(group_lengths(moved, groups, len(strengths)), 1e-300)
            moved *= (np.maximum(lengths - strengths / curvature, 0) / lengths)[groups]
            step = moved - ahead
            if cost(moved)[0] <= value + step @ (gradient + curvature / 2 * step) + 1e-13 * abs(
                value
            ):
                break
            curvature *= 2
        if curvature * np.abs(step).max(initial=0) <= tol:
            return moved, True
        pace = 1.0 if step @ (moved - theta) < 0 else pace
        before, pace = pace, (1 + np.sqrt(1 + 4 * pace**2)) / 2
        theta, ahead, curvature = (
            moved,
            moved + (before - 1) / pace * (moved - theta),
            curvature * 0.9,
        )
    return theta, False
