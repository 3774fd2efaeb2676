"""A proximal Newton step on sparse columns by coordinate descent, without forming the Hessian."""

import numpy as np

from likelier.core.jit import jit
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe.objective import Objective
from likelier.recipe.quadratic import coordinate_minimum

_MAX_SWEEPS = 300
_REDUCTION = 1e-4  # of the first sweep's gain: the next Newton step corrects what is left


def descend_columns(objective: Objective, theta: Matrix, small: float) -> tuple[Matrix, bool]:
    """The minimum of the cost's quadratic model at `theta`, and whether the sweeps settled.

    Each column moves together with the intercept, as if it were centred.
    """
    design, lead = objective.design, int(objective.design.intercept)
    _, slope, curvature = objective.loss(design.all_scores(theta), objective.y)
    slope, curvature, X = slope[0] * design.weights, curvature[0] * design.weights, design.by_column
    total = max(curvature.sum(), np.finfo(float).tiny)
    sums = curvature @ X
    means = lead * sums / total
    columns = X.data, X.indices.astype(np.uint32), X.indptr.astype(np.intp)
    geometry = curvature, sums, means, curvature @ X.power(2) - means * sums
    penalty, weights = tuple(field[lead:] for field in objective.penalty), theta[0, lead:].copy()

    enough, is_settled = None, False
    for _ in range(_MAX_SWEEPS):
        checkpoint()
        gain = _sweep(columns, geometry, penalty, slope, slope.sum(), weights)
        enough = enough or max(_REDUCTION * gain, small)
        if is_settled := gain <= enough:
            break
    intercept = theta[0, 0] + design.rest @ (weights - theta[0, lead:]) - slope.sum() / total
    return np.append(intercept, weights)[None, 1 - lead :], is_settled


@jit
def _sweep(
    columns: tuple[Vector, Vector, Index],
    geometry: tuple[Vector, Vector, Vector, Vector],
    penalty: tuple[Vector, ...],
    slope: Vector,
    total_slope: float,
    weights: Vector,
) -> float:
    values, rows, starts = columns
    curvature, sums, means, bends = geometry
    l1, l2, floor = penalty
    gain = 0.0
    for j in range(len(weights)):
        gradient = l2[j] * weights[j] - means[j] * total_slope
        for entry in range(starts[j], starts[j + 1]):
            gradient += values[np.uintp(entry)] * slope[rows[np.uintp(entry)]]
        new = coordinate_minimum(weights[j], gradient, bends[j] + l2[j], l1[j], floor[j])
        change, weights[j] = new - weights[j], new
        if change != 0.0:
            gain += (bends[j] + l2[j]) * change * change
            total_slope += change * sums[j]
            for entry in range(starts[j], starts[j + 1]):
                i = rows[np.uintp(entry)]
                slope[i] += change * curvature[i] * values[np.uintp(entry)]
    return gain
