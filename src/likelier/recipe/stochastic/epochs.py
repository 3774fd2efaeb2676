"""Running epochs until the cost stalls, and telling when it has diverged."""

import math
from collections.abc import Callable
from typing import NamedTuple

from likelier.core.types import Vector
from likelier.recipe import formulas
from likelier.recipe.stochastic.descent import Descent
from likelier.recipe.stochastic.scaling import CUT

_CUT, _MAX_CUTS = 5, 5
# Multiples of the cost of knowing nothing: at any time, and at the end of a fit.
_EXPLODED, _USELESS, _WILD = 1e4, 2.0, 20.0
# With these a linear classifier's weights can be far too large and still classify well.
_BOUNDED = (formulas.HINGE, formulas.LOGISTIC, formulas.SOFTMAX, formulas.MODIFIED_HUBER)


class DivergedError(ArithmeticError):
    """The steps are too long. The argument is the cost that showed it."""


class Course(NamedTuple):
    """The weights that a fit ends with, and each epoch's cost and held-out score."""

    theta: Vector
    costs: list[float]
    scores: list[float] | None
    n_iter: int
    converged: bool


def checked_epoch(descent: Descent) -> float:
    cost, s = descent.epoch(), descent.s
    baseline = s["baseline"]
    # The last step moved a score by `last_cost` units, which its square may cost.
    jump = s["last_cost"] * s["last_cost"] * s["unit"] * s["pull"] if descent.own_rate else 0.0
    if not cost + jump <= _EXPLODED * baseline and (_can_explode(descent) or not cost < math.inf):
        raise DivergedError(cost + jump)
    return cost


def _can_explode(descent: Descent) -> bool:
    recipe = descent.problem.recipe
    if recipe.is_online and not descent.own_rate:  # no step overshoots
        return False
    return not (recipe.is_linear and recipe.loss.code in _BOUNDED)


def is_bouncing(descent: Descent, cost: float, n_rows: int) -> bool:
    """Whether a rate is far too large for a loss under which the weights cannot explode."""
    s = descent.s
    if not descent.own_rate or (s["loss"] == formulas.HINGE and s["corner"] == 0):
        return False  # a perceptron's cost is in units of its rate
    return bool(cost > s["baseline"] * (_WILD + _EXPLODED / n_rows))


def run_epochs(
    descent: Descent, validate: Callable[[Vector], float] | None, advance: Callable[[float], None]
) -> Course:
    """With `validate`, it is the held-out score that stalls, and the best weights are kept."""
    optimizer, scores = descent.optimizer, []
    costs: list[float] = []
    is_precise = descent.problem.recipe.is_linear and descent.problem.is_regression
    cost_unit = descent.cost_unit
    best, kept, n_idle, n_cuts, has_stalled = math.inf, None, 0, 0, False
    while len(costs) < optimizer.max_iter and not has_stalled:
        costs.append(checked_epoch(descent))
        advance(1)
        if validate is None:
            value, unit = costs[-1], cost_unit
            if is_precise:  # a fit that leaves little unexplained must go on for smaller gains
                unit = math.sqrt(unit * min(max(value, 0.0), unit))
        else:
            theta = descent.theta()
            scores.append(validate(theta))
            value, unit = -scores[-1], 1.0
            kept = theta if value < best or kept is None else kept
        is_idle = optimizer.tol is not None and value >= best - optimizer.tol * unit
        best, n_idle = min(best, value), n_idle + 1 if is_idle else 0
        if n_idle >= optimizer.patience:
            has_stalled = optimizer.schedule != "adaptive" or n_cuts == _MAX_CUTS
            if not has_stalled:
                descent.clock[CUT] /= _CUT
                # A low that momentum swung through must not make steady gains look like a stall.
                best, n_idle, n_cuts = value if validate is None else best, 0, n_cuts + 1
    advance(optimizer.max_iter - len(costs))

    is_stuck = len(costs) > 1 and costs[-1] > 0.9 * min(costs[:-1])
    if is_stuck and costs[-1] > _USELESS * descent.s["baseline"] and _can_explode(descent):
        raise DivergedError(costs[-1])
    theta = descent.theta() if kept is None else kept
    converged = has_stalled or optimizer.tol is None
    return Course(theta, costs, None if validate is None else scores, len(costs), converged)
