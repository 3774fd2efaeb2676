"""Class probabilities averaged over normally distributed scores."""

from functools import cache

import numpy as np
from scipy import optimize, special, stats

from likelier.core.types import Array, Matrix, Vector

_LOG2_DRAWS = 9


@cache
def _probit_mixture() -> tuple[Vector, Vector]:
    """Slopes s and weights p with Σ p Φ(s x) within 1e-8 of the logistic function of x.

    The logistic distribution is a scale mixture of normals, and a probit's average is known.
    """
    slopes, x = np.geomspace(0.08, 2.0, 20), np.linspace(-30, 0, 600)
    emphasis = special.expit(x) ** -0.5  # keeps the far tail in proportion
    weights = optimize.nnls(
        special.ndtr(np.outer(x, slopes)) * emphasis[:, None],
        special.expit(x) * emphasis,
        maxiter=2000,
    )[0]
    return slopes[weights > 0], weights[weights > 0] / weights.sum()


def _shrunk_slopes(variance: Vector) -> tuple[Matrix, Vector]:
    slopes, weights = _probit_mixture()
    return slopes / np.sqrt(1 + np.outer(variance, slopes**2)), weights


def log_mean_sigmoid(mean: Vector, variance: Vector) -> Vector:
    """log E[σ(score)]."""
    slopes, weights = _shrunk_slopes(variance)
    averaged = special.logsumexp(special.log_ndtr(slopes * mean[:, None]), axis=1, b=weights)
    # Averaging never makes the rarer class rarer, and that bound is tight where the mixture ends.
    return np.where(mean < 0, np.maximum(averaged, special.log_expit(mean)), averaged)


def mean_sigmoid_slope(mean: Vector, variance: Vector) -> Vector:
    """E[σ'(score)]."""
    slopes, weights = _shrunk_slopes(variance)
    return (slopes * np.exp(-((slopes * mean[:, None]) ** 2) / 2)) @ weights / np.sqrt(2 * np.pi)


def mean_softplus(mean: Vector, variance: Vector) -> Vector:
    """E[log(1 + exp(score))]."""
    slopes, weights = _shrunk_slopes(variance)
    z = slopes * mean[:, None]
    return ((z * special.ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)) / slopes) @ weights


@cache
def _draws(dimension: int) -> Matrix:
    half = special.ndtri(stats.qmc.Sobol(dimension, rng=0).random_base2(_LOG2_DRAWS - 1).clip(1e-9))
    return np.hstack([half.T, -half.T])


def log_mean_softmax(mean: Matrix, covariance: Array) -> Matrix:
    """log E[softmax(0, scores)], by a fixed quasi-random rule that is good to about 0.003."""
    jitter = 1e-12 * covariance.diagonal(0, 1, 2)[:, None, :] + 1e-300
    scores = mean[:, :, None] + np.linalg.cholesky(
        covariance + jitter * np.eye(mean.shape[1])
    ) @ _draws(mean.shape[1])
    scores = np.pad(scores, ((0, 0), (1, 0), (0, 0)))
    return np.log(np.maximum(special.softmax(scores, axis=1).mean(axis=2), np.finfo(float).tiny))
