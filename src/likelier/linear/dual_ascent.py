"""Coordinate ascent on the dual of a linear SVM (Hsieh et al., 2008).

On well-scaled wide or sparse rows it needs a few cheap sweeps. On others it crawls, so it gives up
after a fixed amount of work and leaves its answer as the start for Newton's method. The intercept
is the multiplier of the constraint that the signed dual variables sum to zero.
"""

import numpy as np

from likelier.core.jit import jit, read_only
from likelier.core.threads import checkpoint
from likelier.core.types import Index, Vector
from likelier.recipe.objective import Minimum, Objective

_MAX_PASSES = 400  # over the data, or as much work on fewer rows
_SWEEPS_PER_ROUND = 3
_SLACK = 0.05  # a row at a bound is left out of a round if its margin is this much to the good


def ascend(
    objective: Objective, is_squared: bool, gap_share: float, max_rounds: int
) -> tuple[Minimum, Vector]:
    """The answer so far, and each row's dual variable as a share of its cost."""
    design, sign = objective.design, objective.y
    X, costs = design.X, design.weights / objective.penalty.l2[-1]
    if design.is_sparse:
        origin, columns, starts = np.zeros(0), X.indices.astype(np.uint32), X.indptr.astype(np.intp)
    else:
        origin = design.origin
        columns = np.zeros(0, np.uint32)
        starts = np.arange(len(X) + 1) * X.shape[1]
    rows = read_only(X.data if design.is_sparse else X), columns, starts, origin
    # The squared hinge's dual has no upper bound, and a ridge of its own instead.
    upper = np.where(costs > 0, np.inf, 0.0) if is_squared else costs
    ridge = np.divide(is_squared, 2 * costs, out=np.zeros(len(costs)), where=costs > 0)
    stiffness = design.intercept * design.scatter[1:].sum() / design.weights.sum() / 30

    alpha, weights, intercept = np.zeros(len(sign)), np.zeros(X.shape[1]), np.zeros(2)
    random, active, work = np.random.default_rng(0), np.flatnonzero(costs), 0.0
    for rounds in range(1, max_rounds + 1):
        checkpoint()
        for _ in range(min(_SWEEPS_PER_ROUND * len(sign) // len(active), 10 * rounds)):
            _sweep(
                rows,
                random.permutation(active),
                sign,
                (upper, ridge, stiffness),
                alpha,
                weights,
                intercept,
            )
            work += len(active) / len(sign)
        at_origin = intercept[0] + (design.rest @ weights if design.is_sparse else 0.0)
        theta = np.append(at_origin, weights)[None, 1 - design.intercept :]
        shortfall = 1 - sign * design.all_scores(theta)[0]
        loss = costs @ np.maximum(shortfall, 0.0) ** (1 + is_squared)
        gap = (
            loss
            - alpha @ (shortfall - ridge * alpha / 2)
            + design.intercept * abs(intercept[1]) / 10
        )
        converged = gap <= gap_share * (loss + weights @ weights / 2)
        is_settled = ((alpha == 0) & (shortfall < -_SLACK)) | (
            (alpha == upper) & (shortfall > _SLACK)
        )
        active = np.flatnonzero(~is_settled & (costs > 0))
        if converged or not (work < _MAX_PASSES and gap < np.inf and len(active)):
            break
    pull = np.divide(alpha, costs, out=np.zeros(len(costs)), where=costs > 0)
    return Minimum(theta, objective.first(theta), rounds, bool(converged)), pull


@jit
def _sweep(
    rows: tuple[Vector, Vector, Index, Vector],
    order: Index,
    sign: Vector,
    settings: tuple[Vector, Vector, float],
    alpha: Vector,
    weights: Vector,
    intercept: Vector,
) -> None:
    """`intercept` holds the intercept and the sum of the signed dual variables."""
    values, columns, starts, origin = rows
    upper, ridge, stiffness = settings
    for n in range(len(order)):
        i = order[n]
        start, score, norm = starts[i], intercept[0] + stiffness * intercept[1], 0.0
        for k in range(len(origin)):
            value = values[np.uintp(start + k)] - origin[k]
            score += weights[k] * value
            norm += value * value
        for entry in range(start + len(origin), starts[i + 1]):
            value = values[np.uintp(entry)]
            score += weights[columns[np.uintp(entry)]] * value
            norm += value * value
        new = alpha[i] + (1 - sign[i] * score - ridge[i] * alpha[i]) / (
            norm + stiffness + ridge[i] + 1e-300
        )
        new = 0.0 if new < 0 else upper[i] if new > upper[i] else new
        change, alpha[i] = sign[i] * (new - alpha[i]), new
        if change != 0.0:
            intercept[1] += change
            for k in range(len(origin)):
                weights[k] += change * (values[np.uintp(start + k)] - origin[k])
            for entry in range(start + len(origin), starts[i + 1]):
                weights[columns[np.uintp(entry)]] += change * values[np.uintp(entry)]
    intercept[0] += stiffness * intercept[1]
