"""A convex quadratic with an L1 penalty and signs to keep, minimised exactly.

Coordinate descent finds which entries are zero, at a speed that no scaling of the columns affects.
Correlation does slow it, so between sweeps the other entries are solved for as a linear system.
"""

import numpy as np
from scipy.linalg import lapack

from likelier.core.jit import jit, step
from likelier.core.threads import checkpoint
from likelier.core.types import Matrix, Vector
from likelier.recipe.newton import cholesky

_MAX_ROUNDS = 500
_MAX_DROPS = 8
_MAX_IDLE = 3
_MAX_REFINEMENTS = 30
_CHEAP_SYSTEM = 200


def minimise_quadratic(
    hessian: Matrix, gradient: Vector, start: Vector, l1: Vector, floor: Vector, small: float
) -> tuple[Vector, Vector, bool]:
    """The minimum, the quadratic's gradient there, and whether it was reached.

    `gradient` is the quadratic's at `start`. A gain under `small` counts as none.
    """
    x, slope, is_solved, n_idle = start.copy(), gradient.copy(), False, 0
    for _ in range(_MAX_ROUNDS):
        checkpoint()
        size, signs = int(np.count_nonzero(x)), np.sign(x)
        limit = max(20, size // 4)
        sweeps = _sweep(hessian, slope, x, l1, floor, small, limit)
        # An entry that gains next to nothing alone may gain much together with those like it.
        # But at a tie, rounding alone moves it in and out.
        n_idle = n_idle + 1 if sweeps == 1 and is_solved else 0
        is_exact = n_idle > (0 if (signs == np.sign(x)).all() else _MAX_IDLE)
        # A large system is not worth solving if the sweeps alone have settled quickly.
        if is_exact or (size > _CHEAP_SYSTEM and sweeps <= limit // 2):
            return x, slope, True
        if sweeps <= limit or np.count_nonzero(x) <= max(2 * size, _CHEAP_SYSTEM):
            is_solved = any(_solve_support(hessian, slope, x, l1, floor) for _ in range(_MAX_DROPS))
    return x, slope, False


def _solve_support(hessian: Matrix, slope: Vector, x: Vector, l1: Vector, floor: Vector) -> bool:
    """Move toward the minimum at the present signs. False if an entry reached zero on the way."""
    has_corner = (l1 > 0) | (floor == 0)
    support = np.flatnonzero(((x != 0) | ~has_corner) & (hessian.diagonal() > 0))
    if not len(support):
        return True
    rows, present = hessian[support], x[support]
    block = rows[:, support]
    # The support may have more entries than the rank, so the factor is damped and the move refined.
    factor = cholesky(block + np.diag(1e-13 * block.diagonal()))
    pull, move = -(slope[support] + l1[support] * np.sign(present)), np.zeros(len(support))
    for _ in range(_MAX_REFINEMENTS):
        left = pull - block @ move
        correction = lapack.dpotrs(factor, left)[0]
        move += correction
        if correction @ left <= 1e-12 * (move @ pull):
            break
    crossing = np.flatnonzero(has_corner[support] & (present * (present + move) < 0))
    if len(crossing):
        first = crossing[np.argmax(present[crossing] / move[crossing])]
        move *= -present[first] / move[first]
        move[first] = -present[first]
    x[support] = np.maximum(present + move, floor[support])
    slope += move @ rows
    return not len(crossing)


@step
def coordinate_minimum(x: float, slope: float, bend: float, l1: float, floor: float) -> float:
    """Soft thresholding: the best value of one entry, given the slope and curvature at `x`."""
    pull, new = bend * x - slope, 0.0
    if bend > 0 and abs(pull) > l1:
        new = (pull - l1 if pull > 0 else pull + l1) / bend
    return floor if new < floor else new


@jit
def _sweep(
    hessian: Matrix, slope: Vector, x: Vector, l1: Vector, floor: Vector, small: float, limit: int
) -> int:
    """Sweep until one gains under `small`, and return how many that took."""
    for sweeps in range(1, limit + 1):
        gain = 0.0
        for j in range(len(x)):
            bend = hessian[j, j]
            new = coordinate_minimum(x[j], slope[j], bend, l1[j], floor[j])
            change = new - x[j]
            if change != 0.0:
                x[j] = new
                gain += bend * change * change
                for k in range(len(x)):
                    slope[k] += change * hessian[j, k]
        if gain <= small:
            return sweeps
    return limit + 1
