"""Minimising a cost with an L1 penalty or signs to keep: proximal Newton steps on working sets.

A working set holds the terms that are not zero and those that most want to leave it. Hessians are
formed on it alone, so memory follows the size of the answer and not the number of columns.
"""

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.types import Matrix
from likelier.recipe.objective import Minimum, Objective, Point
from likelier.recipe.quadratic import minimise_quadratic

_ALL_AT_ONCE = 128  # parameters
_FIRST_WORKING_SET = 64
_MAX_HALVINGS = 40


def minimise_sparse(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    """Stop when no step can gain more than `tol`² of the cost."""
    design, penalty = objective.design, objective.penalty
    theta = np.maximum(theta, penalty.floor)
    if objective.n_parameters <= _ALL_AT_ONCE:
        return _proximal_newton(objective, theta, tol, max_iter)

    iterations, is_solved = 0, False
    while True:
        point = objective.first(theta)
        # What a term at zero would gain, alone, by moving.
        force = np.where(penalty.floor == 0, -point.gradient, np.abs(point.gradient)) - penalty.l1
        kept = theta.any(axis=0)
        kept[: design.intercept] = True
        bend = point.mean_curvature * design.scatter + penalty.l2
        gain = np.maximum(force, 0).max(axis=0) ** 2 / np.where(bend > 0, bend, np.inf) * ~kept
        is_complete = gain.sum() <= tol**2 * point.value / 100
        if (is_complete and is_solved) or iterations >= max_iter:
            return Minimum(theta, point, iterations, is_complete and is_solved)

        count = min(max(_FIRST_WORKING_SET, int(kept.sum())), int(np.count_nonzero(gain)))
        kept[np.argpartition(gain, -count)[len(gain) - count :]] = True
        terms = np.flatnonzero(kept)
        if not len(terms):
            return Minimum(theta, point, 1, True)
        # While the set still grows, a rough answer is enough to choose the next.
        is_rough = gain.sum() > 1e-3 * point.value and not objective.loss.is_quadratic
        part = _proximal_newton(
            objective.on_terms(terms),
            theta[:, terms],
            0.1 if is_rough else tol,
            max_iter - iterations,
        )
        theta = np.zeros_like(theta)
        theta[:, terms] = part.theta
        iterations, is_solved = iterations + part.iterations, part.converged and not is_rough


def _proximal_newton(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    penalty, size = objective.penalty, objective.n_parameters
    check_memory(
        40.0 * size**2, f"The Hessian of {size:,} active coefficients", "Use a stronger penalty."
    )
    l1, floor = np.tile(penalty.l1, len(theta)), np.tile(penalty.floor, len(theta))
    point = objective.first(theta, True)
    for iteration in range(1, max_iter + 1):
        assert point.hessian is not None
        cost = point.value + penalty.corners(point.theta)
        small = tol**2 * cost
        found = minimise_quadratic(
            point.hessian, point.gradient.ravel(), point.theta.ravel(), l1, floor, 1e-4 * small
        )
        target, slope = found[0].reshape(theta.shape), found[1].reshape(theta.shape)
        step = target - point.theta
        promise = (
            penalty.corners(point.theta) - penalty.corners(target) - np.vdot(point.gradient, step)
        )
        if objective.loss.is_quadratic or promise <= small:
            value = point.value + np.vdot(point.gradient + slope, step) / 2
            return Minimum(
                target,
                point._replace(theta=target, value=value, gradient=slope),
                iteration,
                found[2],
            )
        after = _line_search(objective, point, step, cost, promise)
        if after is None:
            return Minimum(point.theta, point, iteration, promise <= 1e4 * small)
        point = after
    return Minimum(point.theta, point, max_iter, False)


def _line_search(
    objective: Objective, point: Point, step: Matrix, cost: float, promise: float
) -> Point | None:
    for length in 0.5 ** np.arange(_MAX_HALVINGS):
        trial = objective.at(point.theta + length * step, length == 1)
        if trial.value + objective.penalty.corners(trial.theta) <= cost - 1e-4 * length * promise:
            return trial if length == 1 else objective.at(trial.theta, True)
    return None
