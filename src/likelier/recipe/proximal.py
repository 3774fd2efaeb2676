"""Minimising a cost with an L1 penalty or signs to keep: proximal Newton steps on working sets.

A working set holds the terms that are not zero and those that most want to leave it. Hessians are
formed on it alone, so memory follows the size of the answer and not the number of columns.
"""

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.types import Matrix
from likelier.recipe.column_descent import descend_columns
from likelier.recipe.least_squares import is_beyond_gram
from likelier.recipe.newton import cholesky
from likelier.recipe.objective import Minimum, Objective, Point
from likelier.recipe.quadratic import minimise_quadratic

_ALL_AT_ONCE = 128  # parameters
_FIRST_WORKING_SET = 192
_MAX_FALLBACK = 4000
_INNER_SHARE = 1e-4
_MIN_PIVOT = 1e-10
_MAX_HALVINGS = 40


def minimise_sparse(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    """Stop when no step can gain more than `tol`² of the cost."""
    theta = np.maximum(theta, objective.penalty.floor)
    if objective.n_parameters > _ALL_AT_ONCE:
        return _working_sets(objective, theta, tol, max_iter)
    return _proximal_newton(objective, theta, tol, max_iter)


def _working_sets(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    design, penalty = objective.design, objective.penalty
    iterations, is_solved, terms = 0, False, np.empty(0, np.intp)
    while True:
        point = objective.first(theta)
        # What a term at zero would gain, alone, by moving.
        force = np.where(penalty.floor == 0, -point.gradient, np.abs(point.gradient)) - penalty.l1
        kept = np.count_nonzero(theta, axis=0) > 0
        kept[: design.intercept] = True
        bend = point.mean_curvature * design.scatter + penalty.l2
        gain = np.maximum(force, 0).max(axis=0) ** 2 / np.where(bend > 0, bend, np.inf) * ~kept
        is_complete = np.delete(gain, terms).sum() <= tol**4 * point.value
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
        if not (part.converged or is_rough) and is_complete:  # the same set would fail again
            return Minimum(theta, objective.at(theta), iterations, False)


def _proximal_newton(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    penalty, size = objective.penalty, objective.n_parameters
    by_columns = objective.design.is_thin and len(theta) == 1 and size > _ALL_AT_ONCE
    point = _with_hessian(objective, theta) if not by_columns else objective.first(theta)
    for iteration in range(1, max_iter + 1):
        cost = point.value + penalty.corners(point.theta)
        small = tol**2 * cost
        if by_columns:
            target, is_settled = descend_columns(objective, point.theta, _INNER_SHARE * small)
            end = point._replace(theta=target)
        else:
            end, is_settled = _model_minimum(objective, point, _INNER_SHARE * small)
        step = end.theta - point.theta
        promise = (
            penalty.corners(point.theta)
            - penalty.corners(end.theta)
            - np.vdot(point.gradient, step)
        )
        if by_columns and not is_settled and size <= _MAX_FALLBACK:  # the columns are too alike
            by_columns, point = False, _with_hessian(objective, point.theta)
        elif (objective.loss.is_quadratic and not by_columns) or promise <= small:
            return Minimum(end.theta, end, iteration, is_settled and _is_resolved(objective, end))
        elif (after := _line_search(objective, point, step, cost, promise)) is None:
            return Minimum(point.theta, point, iteration, promise <= 1e4 * small)
        else:
            point = after
    return Minimum(point.theta, point, max_iter, False)


def _is_resolved(objective: Objective, point: Point) -> bool:
    """Whether the Hessian has the digits to tell the terms that are in use apart."""
    is_used = (point.theta[0] != 0) | (np.arange(point.theta.shape[1]) < objective.design.intercept)
    terms = np.flatnonzero(is_used)
    if point.hessian is None or len(point.theta) > 1 or not 1 < len(terms) <= _ALL_AT_ONCE:
        return True
    block = point.hessian[terms][:, terms]
    is_clear = (cholesky(block).diagonal() ** 2 > _MIN_PIVOT * block.diagonal()).all()
    if is_clear:
        return True
    sample = np.arange(0, objective.design.n_rows, max(1, objective.design.n_rows // 1000))
    return not is_beyond_gram(objective.on_rows(sample).on_terms(terms).design)


def _with_hessian(objective: Objective, theta: Matrix) -> Point:
    what = f"The Hessian of {theta.size:,} active coefficients"
    check_memory(40.0 * theta.size**2, what, "Use a stronger penalty.")
    return objective.first(theta, True)


def _model_minimum(objective: Objective, point: Point, small: float) -> tuple[Point, bool]:
    """The minimum of the quadratic model at `point`, with the model's value and gradient there."""
    l1, _, floor = np.tile(objective.penalty, len(point.theta))
    hessian = point.matrix
    if objective.loss.is_coupled and objective.design.intercept:
        # Moving all intercepts together changes nothing, so rounding alone would drive them off.
        hessian, intercepts = hessian.copy(), slice(None, None, objective.design.n_terms)
        hessian[intercepts, intercepts] += hessian.diagonal()[intercepts].mean()
    *found, is_exact = minimise_quadratic(
        hessian, point.gradient.ravel(), point.theta.ravel(), l1, floor, small
    )
    theta, gradient = np.reshape(found, (2, *point.theta.shape))
    value = point.value + np.vdot(point.gradient + gradient, theta - point.theta) / 2
    return point._replace(theta=theta, value=value, gradient=gradient), is_exact


def _line_search(
    objective: Objective, point: Point, step: Matrix, cost: float, promise: float
) -> Point | None:
    """The first length that gains enough. The result has a Hessian if `point` has one."""
    hessian = point.hessian is not None
    for length in 0.5 ** np.arange(_MAX_HALVINGS):
        trial = objective.at(point.theta + length * step, hessian and length == 1)
        if trial.value + objective.penalty.corners(trial.theta) <= cost - 1e-4 * length * promise:
            return objective.at(trial.theta, True) if hessian and length < 1 else trial
    return None
