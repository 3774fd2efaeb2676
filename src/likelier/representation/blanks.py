"""Probabilistic PCA on rows with blanks: maximum likelihood by EM, and the blanks' means.

With few columns or many axes the E step works on the whole covariance, and the M step is an
ordinary PCA of the expected scatter. Otherwise both work on the latent scores, and no square matrix
of the columns is formed.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.placement.partitioned import per_row
from likelier.core.types import Array, Matrix, Vector
from likelier.families import incomplete_rows
from likelier.families.column_moments import moments_with_blanks
from likelier.representation.axes import Axes, Choice, axes_of_root, completed, principal_axes
from likelier.representation.probabilistic import LOG_2PI, Gaussian
from likelier.representation.rows import Rows
from likelier.representation.spread import root_of

_FEW_COLUMNS = 24
_FLOOR = 1e-11  # a share of the variance that keeps the likelihood of collinear columns finite


class Estimate(NamedTuple):
    """The model of greatest likelihood, the steps taken, and whether they were enough."""

    model: Gaussian
    n_iter: int
    converged: bool


def estimate(
    X: Matrix, weights: Vector, wanted: int | Choice, tol: float, max_iter: int
) -> Estimate:
    """EM from the PCA of rows filled with the columns' means, until a row gains under `tol`.

    A `Choice` is made from the full covariance.
    """
    width, weights = X.shape[1], weights / weights.sum()
    origin = moments_with_blanks(X, weights).mean
    X, count = X - origin, wanted if isinstance(wanted, int) else width
    start = principal_axes(Rows(per_row(np.nan_to_num, X), weights), count)
    model, before = _gaussian(np.zeros(width), start), -math.inf
    improve = _covariance_step if _is_broad(model) else _latent_step
    n_iter, converged = 0, not model.variances.any() and not model.noise
    while n_iter < max_iter and not converged:
        model, likelihood = improve(X, weights, model)
        n_iter, converged, before = n_iter + 1, likelihood - before < tol, likelihood
    if not isinstance(wanted, int):
        count = wanted(model.variances)
        kept = Axes(model.variances[:count], model.axes[:count], model.variances[count:].sum())
        model = _gaussian(model.mean, kept)
    return Estimate(model._replace(mean=origin + model.mean), n_iter, converged)


def expect(X: Matrix, model: Gaussian) -> tuple[Matrix, Vector]:
    """The rows with their blanks' conditional means, and the log density of the other cells."""
    posterior = (_by_covariance if _is_broad(model) else _by_scores)(model)

    def summarise(block: Matrix) -> Sums:
        filled, logs, _ = posterior(block, None)
        return Sums(([filled], [logs]))

    filled, logs = fold(summarise, X, cells=_cells(model), is_costly=True)
    return np.vstack(filled), np.concatenate(logs)


#: From a block and its weights: the filled rows, their log densities and, given weights, sums.
Posterior = Callable[[Matrix, Any], tuple[Matrix, Vector, tuple]]


def _is_broad(model: Gaussian) -> bool:
    count, width = model.axes.shape
    return width <= _FEW_COLUMNS or 2 * count > width


def _cells(model: Gaussian) -> int:
    count, width = model.axes.shape
    return (
        max(2**22 // width, width)
        if _is_broad(model) and width > 64
        else max(width * min(2**20 // (count + 1) ** 2, 2**16 // width), 16 * width)
    )


def _gaussian(mean: Vector, axes: Axes) -> Gaussian:
    n_others = len(mean) - len(axes.squares)
    return Gaussian(mean, axes.vectors, axes.squares, axes.left_out / max(n_others, 1))


def _sums(X: Matrix, weights: Vector, model: Gaussian, posterior: Posterior, size: int) -> Sums:
    check_memory(48.0 * size, "EM for the blanks", "Use fewer components, or fill the blanks in.")

    def summarise(block: Matrix, weights: Vector) -> Sums:
        _, logs, sums = posterior(block, weights)
        return Sums((weights @ logs, *sums))

    return fold(summarise, X, weights, cells=_cells(model), size=size, is_costly=True)


def _by_covariance(model: Gaussian) -> Posterior:
    covariance = model.covariance()
    variances = covariance.diagonal()
    scales = np.sqrt(np.where(variances > 0, variances, _FLOOR * variances.max() or 1.0))
    correlation = covariance / scales / scales[:, None] + _FLOOR * np.eye(len(scales))
    factor = linalg.cholesky(correlation, lower=True)
    root = np.ascontiguousarray(linalg.lapack.dtrtri(factor, lower=True)[0] / scales)
    offset = np.log(root.diagonal()).sum(keepdims=True) - len(root) * LOG_2PI / 2

    def posterior(block: Matrix, weights: Any) -> tuple[Matrix, Vector, tuple]:
        weights = np.zeros(len(block)) if weights is None else weights
        found = incomplete_rows.expect(block, weights, offset, model.mean[None], root[None])
        return found.filled, found.logs[0], (found.sums[0],)

    return posterior


def _covariance_step(X: Matrix, weights: Vector, model: Gaussian) -> tuple[Gaussian, float]:
    count, width = model.axes.shape
    likelihood, sums = _sums(X, weights, model, _by_covariance(model), width**2)
    lower, move = np.tril(sums[1 : width + 1, 1 : width + 1]), sums[1 : width + 1, 0]
    scatter = lower + np.tril(lower, -1).T - np.outer(move, move)
    axes = completed(axes_of_root(root_of(scatter), count), count)
    return _gaussian(model.mean + move, axes), likelihood


def _by_scores(model: Gaussian) -> Posterior:
    """x = mean + loadings @ z + noise, where z is standard normal."""
    count, width = model.axes.shape
    noise = max(model.noise, _FLOOR * model.variances.sum() / width) or _FLOOR
    loadings = model.axes.T * np.sqrt((model.variances - noise).clip(0))
    pairs = _outer(loadings).reshape(width, -1) / noise

    def posterior(block: Matrix, weights: Any) -> tuple[Matrix, Vector, tuple]:
        is_seen = ~np.isnan(block)
        seen, values = is_seen.astype(float), np.where(is_seen, block - model.mean, 0.0)
        precisions = (seen @ pairs).reshape(len(block), count, count) + np.eye(count)
        covariances = np.linalg.inv(precisions)
        scores = (covariances @ (values @ loadings / noise)[..., None])[..., 0]
        fitted = scores @ loadings.T
        misses = values - fitted * seen
        twice = seen.sum(axis=1) * (LOG_2PI + math.log(noise)) + np.linalg.slogdet(precisions)[1]
        logs = -(twice + np.vecdot(misses, misses) / noise + np.vecdot(scores, scores)) / 2
        if weights is None:
            return np.where(is_seen, block, fitted + model.mean), logs, ()
        terms = np.column_stack([np.ones(len(block)), scores])
        seconds = _outer(terms)
        seconds[:, 1:, 1:] += covariances
        seconds = seconds.reshape(len(block), -1) * weights[:, None]
        crossed = values.T @ (terms * weights[:, None])
        squares = weights @ np.vecdot(values, values)
        return block, logs, (seen.T @ seconds, crossed, squares, seconds.sum(axis=0))

    return posterior


def _latent_step(X: Matrix, weights: Vector, model: Gaussian) -> tuple[Gaussian, float]:
    size, width = len(model.axes) + 1, X.shape[1]
    likelihood, seconds, crossed, squares, prior = _sums(
        X, weights, model, _by_scores(model), width * size**2
    )
    seconds, prior = seconds.reshape(width, size, size), prior.reshape(size, size)
    slopes = np.linalg.solve(seconds, crossed[..., None])[..., 0]
    noise = max(squares - np.vdot(slopes, crossed), 0.0) / seconds[:, 0, 0].sum()
    # Fitting the scores' own mean and covariance too (parameter expansion) saves most of the steps.
    slopes = slopes @ np.linalg.cholesky(prior)
    _, lengths, axes = np.linalg.svd(slopes[:, 1:].T, full_matrices=False)
    return Gaussian(model.mean + slopes[:, 0], axes, lengths**2 + noise, noise), likelihood


def _outer(vectors: Matrix) -> Array:
    return vectors[:, :, None] * vectors[:, None, :]
