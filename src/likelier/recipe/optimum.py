"""Choosing the optimiser from the cost and the shape of the data."""

from dataclasses import replace

import numpy as np

from likelier.core.types import Matrix
from likelier.recipe.newton import affords_hessian, minimise
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.proximal import minimise_sparse
from likelier.recipe.row_space import RowSpace

_MAX_REDUCED_ROWS = (
    2500  # beyond this, the rows' inner products cost more than the passes they save
)


def find_optimum(objective: Objective, theta: Matrix, tol: float, max_iter: int) -> Minimum:
    """Minimise a cost whose penalty is the same for every column, from `theta` where that helps."""
    design = objective.design
    if not objective.penalty.is_smooth:
        return minimise_sparse(objective, theta, tol, max_iter)
    if design.is_sparse and not affords_hessian(objective):
        terms = np.flatnonzero(design.scatter > 0)
        if 0 < len(terms) < design.n_terms / 2:  # as with hashed features, most columns are empty
            found = minimise(
                objective.on_terms(terms), theta[:, terms], tol, max_iter, use_hessian=False
            )
            theta = np.zeros_like(theta)
            theta[:, terms] = found.theta
            return found._replace(theta=theta)
    is_reducible = not design.is_sparse and design.n_rows <= min(
        _MAX_REDUCED_ROWS, design.n_terms / 2
    )
    if affords_hessian(objective) or not is_reducible:
        return minimise(objective, theta, tol, max_iter, use_hessian=affords_hessian(objective))

    space, reduced = in_row_space(objective)
    found = minimise(reduced, reduced.start(), tol, max_iter, use_hessian=affords_hessian(reduced))
    return found._replace(theta=space.expand(found.theta), point=found.point._replace(hessian=None))


def in_row_space(objective: Objective) -> tuple[RowSpace, Objective]:
    space, design = RowSpace.of(objective.design)
    return space, replace(
        objective, design=design, penalty=objective.penalty.of_terms(np.arange(design.n_terms))
    )
