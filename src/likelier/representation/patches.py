"""What each neighbourhood asks of an embedding: linear constraints on its rows' coordinates.

A patch is a row and then its neighbours. Each method gives an array of patches by constraints by
members, and every constraint sums to zero.
"""

from collections.abc import Callable

import numpy as np

from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Array, Index, Matrix

_CELLS = 2**16
_MIN_REG = 1e-13


def over_patches(use: Callable[[Array], Array], X: Matrix, rows: Matrix, nearest: Index) -> Array:
    """`use` of the inner products among the offsets from each row of X to its `nearest` rows."""

    def run(part: slice) -> Array:
        offsets = rows[nearest[part]]
        offsets -= X[part, None]
        grams = offsets @ offsets.mT
        traces = np.trace(grams, axis1=1, axis2=2)
        return use(grams / np.where(traces > 0, traces, 1.0)[:, None, None])

    size = _CELLS // (nearest.shape[1] * max(nearest.shape[1], X.shape[1]))
    return np.concatenate(parallel_map(run, blocks(len(X), max(size, 8))))


def barycentres(grams: Array, reg: float) -> Matrix:
    """The weights, summing to 1, that best rebuild each row from its neighbours."""
    size = grams.shape[1]
    weights = np.linalg.solve(grams + max(reg, _MIN_REG) * np.eye(size), np.ones(size))
    return weights / weights.sum(axis=1, keepdims=True)


def standard(grams: Array, reg: float) -> Array:
    """Roweis and Saul: a row is its neighbours' barycentre."""
    return _rebuilding(barycentres(grams, reg)[:, None])


def tangents(grams: Array, count: int, is_curved: bool) -> Array:
    """Coordinates are affine in the patch's tangent plane.

    Zhang and Zha's alignment forbids all else; Donoho and Grimes's Hessian, the quadratic terms.
    """
    grams = np.pad(grams, ((0, 0), (1, 0), (1, 0)))
    grams = grams - grams.mean(axis=1, keepdims=True)
    grams = grams - grams.mean(axis=2, keepdims=True)
    plane = np.linalg.eigh(grams)[1][:, :, -count:]
    terms = [np.ones_like(plane[:, :, :1]), plane]
    if is_curved:
        first, second = np.triu_indices(count)
        terms.append(plane[:, :, first] * plane[:, :, second])
    basis = np.linalg.qr(np.concatenate(terms, axis=2), "reduced" if is_curved else "complete")[0]
    return basis[:, :, count + 1 :].mT


def modified(grams: Array, count: int, reg: float, tol: float) -> Array:
    """Zhang and Wang: a barycentre for each direction in which the patch is nearly flat.

    This needs all patches at once, since flatness is judged against the median patch.
    """
    size, (values, vectors) = grams.shape[1], np.linalg.eigh(grams)
    faint = np.cumsum(values * (values > 1e-14), axis=1)[:, : size - count]
    ratios = faint / np.maximum(1 - faint, 1e-300)
    is_flat = (ratios < np.median(ratios[:, -1])) | (ratios == 0)
    is_flat[:, 0] = True
    vectors = vectors[:, :, : size - count].mT * is_flat[:, :, None]
    # A reflection gives all those vectors the same sum.
    sums = vectors.sum(axis=2)
    common = np.linalg.norm(sums, axis=1, keepdims=True) / np.sqrt(is_flat.sum(1, keepdims=True))
    normal = common * is_flat - sums
    length = np.linalg.norm(normal, axis=1, keepdims=True)
    normal = (normal / np.where(length > tol, length, np.inf))[:, :, None]
    vectors -= 2 * normal * (normal.mT @ vectors)
    weights = vectors + ((1 - common) * barycentres(grams, reg))[:, None]
    return _rebuilding(weights) * is_flat[:, :, None]


def _rebuilding(weights: Array) -> Array:
    return np.concatenate([np.ones_like(weights[:, :, :1]), -weights], axis=2)
