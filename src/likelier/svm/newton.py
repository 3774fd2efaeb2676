"""The dual by Newton's method, for a kernel of low rank.

SMO's progress depends on conditioning: on unscaled columns, or with a very large C, it can take
billions of steps. Newton's does not. This is the proximal point method on the dual, which is the
augmented Lagrangian method on the primal. With K = GGᵀ, each round minimises a piecewise quadratic
in the weights and the intercept, whose gradient is (w, 0) - [G, 1]ᵀβ for

    β = clip(shrink(β_before + residual / width, epsilon / width), lower, upper).

The clip puts coefficients exactly on their bounds, so the answer is as sparse as SMO's.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from likelier.core.threads import checkpoint
from likelier.core.types import Matrix, Vector
from likelier.svm.dual import Problem, is_free

_MAX_ROUNDS = 60
_MAX_STEPS_PER_ROUND = 100
_NARROWING = 5.0
# Convex hulls closer than this share of every column's range count as touching.
_TOUCHING = 1e-11


class Primal(NamedTuple):
    beta: Vector
    weights: Vector
    steps: int
    #: True if the coefficients grow without limit: a hard margin between classes that overlap.
    unbounded: bool


def solve_low_rank(problem: Problem, features: Matrix, tol: float) -> Primal:
    """Solve `problem` for the Gram matrix `features @ features.T`."""
    design = np.column_stack([features, np.ones(len(features))])
    ranges = np.maximum(design.max(axis=0), -design.min(axis=0))
    theta, beta, steps = np.zeros(design.shape[1]), np.zeros(len(design)), 0
    # The first round's quadratic zone is about as wide as the targets' own spread.
    typical = 1 / (ranges**2).sum() if problem.is_hard else np.mean(problem.upper - problem.lower)
    width = np.ptp(problem.target) / typical

    for _ in range(_MAX_ROUNDS):
        before = beta
        beta, taken = _minimise(problem, design, theta, before, width)
        steps += taken
        if width * np.abs(beta - before).max() <= tol / 4:
            break
        if (
            problem.is_hard
            and (np.abs(beta @ design) <= _TOUCHING * np.abs(beta).sum() * ranges).all()
        ):
            return Primal(beta, theta[:-1], steps, True)
        width /= _NARROWING
    return Primal(beta, theta[:-1], steps, False)


def _minimise(
    problem: Problem, design: Matrix, theta: Vector, before: Vector, width: float
) -> tuple[Vector, int]:
    """One round. It moves `theta`, the weights and intercept, and returns β and the steps taken."""
    corner, bounds = problem.epsilon / width, (problem.lower, problem.upper)
    penalty = np.append(np.ones(len(theta) - 1), 0.0)

    def coefficients(z: Vector) -> Vector:
        return np.clip(z - np.clip(z, -corner, corner), *bounds)

    def slope(length: float, z: Vector, direction: Vector, shift: Vector) -> float:
        moved = theta + length * direction
        return float(
            (penalty * moved) @ direction - shift @ coefficients(z - length / width * shift)
        )

    # z is carried along, never recomputed: dividing a residual by the width magnifies its rounding.
    z = before + (problem.target - design @ theta) / width
    beta, exact_steps, steps = coefficients(z), 0, 0
    while exact_steps < 2 and steps < _MAX_STEPS_PER_ROUND:  # the second one refines the first
        checkpoint()
        free = is_free(beta, *bounds)
        # The Hessian is RᵀR. Forming it would square a condition number that may be 1e9 already.
        ridge = np.diag(np.sqrt(penalty * width + (1 - penalty) * 1e-12))
        R = np.linalg.qr(np.vstack([design[free], ridge]), mode="r")
        gradient = penalty * theta - beta @ design
        direction = -width * linalg.cho_solve((R, False), gradient, check_finite=False)
        line = z, direction, design @ direction

        length = 1.0
        whole = coefficients(z - line[2] / width)
        if (
            (is_free(whole, *bounds) == free).all()
            and (whole == beta)[~free].all()
            and (whole * beta >= 0).all()
        ):
            exact_steps += 1
        elif not slope(0.0, *line) < 0:
            break
        elif slope(1.0, *line) > 0:
            length = optimize.brentq(slope, 0, 1, line, xtol=1e-300, rtol=1e-12, disp=False)
        theta += length * direction
        z = z - length / width * line[2]
        beta, steps = coefficients(z), steps + 1
    return beta, steps
