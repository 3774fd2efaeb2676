"""Choosing the optimiser from the cost and the shape of the data."""

from dataclasses import replace

import numpy as np

from likelier.core.types import Matrix
from likelier.recipe.newton import STEPS_PER_DIAGONAL, minimise, steps_per_hessian
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.proximal import minimise_sparse
from likelier.recipe.row_space import RowSpace

# Hessians are used from the start up to the first number of parameters, and up to the second if
# there are as many rows. Up to the third they are turned to if progress without them is slow.
_ALWAYS_HESSIAN, _TALL_HESSIAN, MAX_HESSIAN = 256, 640, 4000
# Beyond this, the rows' inner products cost more than the passes that they save.
_MAX_REDUCED_ROWS = 2500


def find_optimum(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    """Minimise a cost whose penalty is the same for every column, from `theta` where that helps.

    The result of a smooth cost has a Hessian if its size, and not the course of the fit, says so.
    """
    design, size = objective.design, objective.n_parameters
    if not objective.penalty.is_smooth:
        return minimise_sparse(objective, theta, tol, max_iter)
    if size <= max(_ALWAYS_HESSIAN, min(design.n_rows, _TALL_HESSIAN)):
        return minimise(objective, theta, tol, max_iter, use_hessian=True)

    terms = np.flatnonzero(design.scatter > 0) if design.is_sparse else np.arange(design.n_terms)
    if (
        design.intercept < len(terms) < design.n_terms / 2
    ):  # hashed features leave most columns empty
        found = find_optimum(objective.on_terms(terms), theta[:, terms], tol, max_iter)
        theta = np.zeros_like(theta)
        theta[:, terms] = found.theta
        return _without_hessian(found, theta)

    # Without a penalty, the span of the rows would choose among equal fits by the columns' units.
    is_wide = design.is_whole and design.n_rows + 1 < min(design.n_terms, _MAX_REDUCED_ROWS)
    is_wide &= objective.penalty.l2[-1] > 0
    if is_wide and not design.is_sparse and 2 * design.n_rows <= design.n_terms:
        return _reduced_optimum(objective, tol, max_iter)

    can_do_better = is_wide or size <= min(MAX_HESSIAN, (design.n_rows + 1) * len(theta))
    patience = 1 + (2 if is_wide else 3 * steps_per_hessian(objective) // STEPS_PER_DIAGONAL)
    found = minimise(
        objective,
        theta,
        tol,
        min(patience, max_iter) if can_do_better else max_iter,
        use_hessian=False,
    )
    if found.converged or found.iterations >= max_iter or not can_do_better:
        return found
    if is_wide:
        return _reduced_optimum(objective, tol, max_iter)
    found = minimise(objective, found.theta, tol, max_iter, use_hessian=True)
    return _without_hessian(found, found.theta)


def in_row_space(objective: Objective) -> tuple[RowSpace, Objective]:
    space, design = RowSpace.of(objective.design)
    penalty = objective.penalty.of_terms(np.arange(design.n_terms))
    return space, replace(objective, design=design, penalty=penalty)


def _reduced_optimum(objective: Objective, tol: float, max_iter: int) -> Minimum:
    space, reduced = in_row_space(objective)
    found = find_optimum(reduced, reduced.start(), tol, max_iter)
    return _without_hessian(found, space.expand(found.theta))


def _without_hessian(found: Minimum, theta: Matrix) -> Minimum:
    return found._replace(theta=theta, point=found.point._replace(hessian=None))
