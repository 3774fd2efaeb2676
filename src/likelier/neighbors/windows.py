"""The kernels of a density estimate, as functions of the distance r in bandwidths."""

import math

import numpy as np
from scipy.special import betaln, gammaln

from likelier.core.types import Matrix, Vector

#: Compiled code knows a kernel by its position here. All after the first two end at r = 1.
WINDOWS = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")
GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE = range(len(WINDOWS))

#: sin(pi s / 2) = s * (SINE[0] + SINE[1] s² + ...), which is the cosine kernel at s = 1 - r.
SINE = np.array(
    [(-1) ** j * (np.pi / 2) ** (2 * j + 1) / math.factorial(2 * j + 1) for j in range(11)]
)


def log_ball_volume(dimension: int, p: float) -> float:
    """The volume of the unit ball of a Minkowski norm."""
    return dimension * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + dimension / p)


def log_mass(window: int, dimension: int, p: float) -> float:
    """The integral of a kernel over all space."""
    return math.log(dimension) + log_ball_volume(dimension, p) + _log_moment(window, dimension)


def spread(window: int, dimension: int, p: float) -> float:
    """The standard deviation of one coordinate under a kernel."""
    radial = _log_moment(window, dimension + 2) - _log_moment(window, dimension)
    if p == np.inf:  # on the surface of a cube, one coordinate is 1 and the others are uniform
        return math.sqrt(math.exp(radial) * (dimension + 2) / (3 * dimension))
    on_sphere = gammaln(np.array([3, 1, dimension, dimension + 2]) / p) @ [1, -1, 1, -1]
    return math.exp((radial + on_sphere) / 2)


def draw(
    window: int, count: int, dimension: int, p: float, random: np.random.RandomState
) -> Matrix:
    """Points from a kernel, as a direction on the unit sphere of the norm times a radius."""
    shape = count, dimension
    sizes = (
        random.uniform(size=shape) if p == np.inf else random.gamma(1 / p, size=shape) ** (1 / p)
    )
    directions = random.choice([-1, 1], shape) * sizes / np.linalg.norm(sizes, p, 1, keepdims=True)
    return directions * _radii(window, count, dimension, random)[:, None]


def _log_moment(window: int, m: int) -> float:
    """The integral of K(r) r**(m - 1) over positive r."""
    if window == GAUSSIAN:
        return (m / 2 - 1) * math.log(2) + math.lgamma(m / 2)
    if window == EXPONENTIAL:
        return math.lgamma(m)
    if window == COSINE:
        return math.log(SINE @ np.exp(betaln(2 * np.arange(len(SINE)) + 2, m)))
    return -math.log({TOPHAT: m, EPANECHNIKOV: m * (m + 2) / 2, LINEAR: m * (m + 1)}[window])


def _radii(window: int, count: int, dimension: int, random: np.random.RandomState) -> Vector:
    if window == GAUSSIAN:
        return np.sqrt(random.chisquare(dimension, count))
    if window == EXPONENTIAL:
        return random.gamma(dimension, size=count)
    if window in (TOPHAT, LINEAR):
        return random.beta(dimension, 1 if window == TOPHAT else 2, count)
    radii = np.sqrt(random.beta(dimension / 2, 2, count))
    if window == COSINE:  # by rejection: the Epanechnikov kernel lies just above it
        is_rejected = random.uniform(size=count) * (1 - radii**2) > np.cos(np.pi / 2 * radii)
        if is_rejected.any():
            radii[is_rejected] = _radii(window, int(is_rejected.sum()), dimension, random)
    return radii
