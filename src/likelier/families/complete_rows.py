"""The E step and the sums of the M step on rows without blanks, while a block is in the cache.

A block is transposed into panels, so that rows fill the vector lanes however few the columns.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import intp

from likelier.core.jit import inline, jit, read_only, step
from likelier.core.simd.lanes import (
    aligned,
    as_written,
    bits,
    exp2,
    fill,
    greater,
    lanes_of,
    load,
    pop,
    root,
    store,
    total,
    where,
)
from likelier.core.types import Array, Matrix, Vector

BLOCK = 256
#: A component's share of a row counts as 0 under this.
NEGLIGIBLE = 2.0**-52

_LANES = lanes_of(np.float64)
_LOG2_E = math.log2(math.e)
_LOGS, _EXPECT, _SHARE = range(3)
_NOTHING = np.empty(0)


class _Model(NamedTuple):
    offsets: Vector
    means: Vector
    roots: Vector
    anchors: Vector
    height: int
    is_full: bool


class _Room(NamedTuple):
    """A block's `rows`; them `centred`, after a line for the weight; each component's `shares`."""

    rows: Vector
    centred: Vector
    shares: Vector
    norms: Vector
    depth: int  # lines in a panel of `centred`


def pad(roots: Array) -> Array:
    """Triangular roots, with rows of zeros up to a multiple of four."""
    if roots.ndim == 2 or roots.shape[1] % 4 == 0:
        return roots
    out = np.zeros((len(roots), _by_fours(roots.shape[1]), roots.shape[1]))
    out[:, : roots.shape[1]] = roots
    return out


def new_sums(means: Matrix, is_full: bool) -> Array:
    size = _by_fours(means.shape[1] + 1)
    return np.zeros((len(means), size if is_full else 2, size))


def log_joint(X: Matrix, offsets: Vector, means: Matrix, roots: Array) -> Matrix:
    """NaN for a row with a blank."""
    out = np.empty((len(means), len(X) + -len(X) % _LANES))
    _run(_LOGS, X, _NOTHING, offsets, means, pad(roots), means, roots.ndim == 3, out)
    return out[:, : len(X)]


def expect(
    X: Matrix, weights: Vector, offsets: Vector, means: Matrix, padded: Array, anchors: Matrix
) -> tuple[float, Array]:
    sums = new_sums(means, padded.ndim == 3)
    return _run(_EXPECT, X, weights, offsets, means, padded, anchors, padded.ndim == 3, sums), sums


def share(X: Matrix, weights: Matrix, anchors: Matrix, is_full: bool) -> Array:
    sums = new_sums(anchors, is_full)
    _run(_SHARE, X, weights, np.zeros(len(anchors)), anchors, _NOTHING, anchors, is_full, sums)
    return sums


def _by_fours(count: int) -> int:
    return count + -count % 4


def _run(
    task: int,
    X: Matrix,
    weights: Array,
    offsets: Vector,
    means: Matrix,
    roots: Array,
    anchors: Matrix,
    is_full: bool,
    out: Array,
) -> float:
    height, count = X.shape[1], min(BLOCK, len(X) + -len(X) % _LANES)
    depth = _by_fours(height + 1)
    buffer = aligned((height + depth) * count + (len(means) + 2) * BLOCK, np.float64)
    a, b = height * count, (height + depth) * count
    buffer[a:b] = 0
    room = _Room(buffer[:a], buffer[a:b], buffer[b + 2 * BLOCK :], buffer[b : b + 2 * BLOCK], depth)
    model = _Model._make([*map(read_only, (offsets, means, roots, anchors)), height, is_full])
    return _pass(task, read_only(X), read_only(weights), model, room, out.ravel())


@jit
def _pass(task: int, X: Vector, weights: Vector, model: _Model, room: _Room, out: Vector) -> float:
    as_written()
    height, n_components = model.height, len(model.offsets)
    n_rows, likelihood = len(X) // height, 0.0
    for first in range(0, n_rows, BLOCK):
        count = BLOCK if first + BLOCK < n_rows else n_rows - first
        n_panels = (count + _LANES - 1) // _LANES
        for r in range(n_panels * _LANES):
            at, row = r // _LANES * height * _LANES + r % _LANES, first + (r if r < count else 0)
            for j in range(height):
                room.rows[np.uintp(at + j * _LANES)] = X[np.uintp(row * height + j)]

        if task == _SHARE:
            for k in range(n_components):
                for r in range(n_panels * _LANES):
                    room.shares[k * BLOCK + r] = weights[k * n_rows + first + r] if r < count else 0
        else:
            for k in range(n_components):
                logs, at = room.shares, k * BLOCK
                if task == _LOGS:
                    logs, at = out, k * (len(out) // n_components) + first
                _log_densities(model, k, room, n_panels, logs, at)
        if task == _EXPECT:
            likelihood += _normalise(room, n_components, weights, first, count)
        for k in range(n_components if task != _LOGS else 0):
            _add_products(model, k, room, _centre(model, k, room, X, first, n_panels), out)
    return likelihood


@step
def _log_densities(model: _Model, k: int, room: _Room, n_panels: int, out: Vector, at: int) -> None:
    as_written()
    height, roots, centred = model.height, model.roots, room.centred
    zero, padded_height = fill(centred, 0.0), len(roots) // len(model.means)
    for panel in range(n_panels):
        distance = zero
        for j in range(height):
            line = load(room.rows, (panel * height + j) * _LANES)
            line = line - model.means[np.uintp(k * height + j)]
            if model.is_full:
                store(centred, j * _LANES, line)
            else:
                line = line * roots[np.uintp(k * height + j)]
                distance += line * line
        for i in range(0, height if model.is_full else 0, 4):  # four rows of the root at a time
            top = (k * padded_height + i) * height
            a = b = c = d = zero
            for j in range(i + 4 if i + 4 < height else height):
                line = load(centred, j * _LANES)
                a += roots[np.uintp(top + j)] * line
                b += roots[np.uintp(top + height + j)] * line
                c += roots[np.uintp(top + 2 * height + j)] * line
                d += roots[np.uintp(top + 3 * height + j)] * line
            distance = distance + a * a + b * b + c * c + d * d
        store(out, at + panel * _LANES, model.offsets[k] - 0.5 * distance)


@step
def _normalise(room: _Room, n_components: int, weights: Vector, first: int, count: int) -> float:
    """Turn log densities into shares of each row's weight, and give the rows' log likelihood."""
    as_written()
    shares, norms, likelihood = room.shares, room.norms, 0.0
    for at in range(0, count, _LANES):
        top, whole = load(shares, at), fill(shares, 0.0)
        for k in range(1, n_components):
            top = greater(top, load(shares, k * BLOCK + at))
        for k in range(n_components):
            odds = exp2((load(shares, k * BLOCK + at) - top) * _LOG2_E)
            store(shares, k * BLOCK + at, where(odds > NEGLIGIBLE, odds, 0.0))
            whole += odds
        store(norms, 0, top)
        store(norms, BLOCK, whole)
        # One logarithm serves a run of rows of equal weight. Each factor is at most n_components.
        product, weight = 1.0, weights[first + at]
        for lane in range(_LANES):
            own = weights[np.uintp(first + at + lane)] if at + lane < count else 0.0
            if own != weight or product > 1e290:
                likelihood, product, weight = likelihood + weight * math.log(product), 1.0, own
            if own > 0:
                likelihood, product = likelihood + own * norms[lane], product * norms[BLOCK + lane]
            norms[lane] = own
        likelihood += weight * math.log(product)
        factor = load(norms, 0) / greater(whole, 1.0)
        for k in range(n_components):
            store(shares, k * BLOCK + at, factor * load(shares, k * BLOCK + at))
    return likelihood


@step
def _centre(model: _Model, k: int, room: _Room, X: Vector, first: int, n_panels: int) -> int:
    """Write sqrt(share) * [1, x - anchor] as panels, and count them.

    If few of the rows have any share in the component, only those are written.
    """
    as_written()
    height, centred, shares, size = model.height, room.centred, room.shares, room.depth * _LANES
    n_shared = 0.0
    for panel in range(n_panels):
        n_shared += total(where(load(shares, k * BLOCK + panel * _LANES) > 0.0, fill(shares, 1), 0))
    # Picking a row out costs about as much as the products of 24 of its columns.
    is_few = n_shared * (height + 24) < n_panels * _LANES * (height if model.is_full else 2)
    if is_few:
        count = intp(0)
        for panel in range(n_panels):
            hits = bits(load(shares, k * BLOCK + panel * _LANES) > 0.0)
            while hits:
                lane, hits = pop(hits)
                at, r = count // _LANES * size + count % _LANES, panel * _LANES + lane
                for j in range(height + 1 if count % _LANES == 0 else 0):
                    store(centred, at + j * _LANES, 0.0)
                centred[np.uintp(at)] = shares[np.uintp(k * BLOCK + r)]
                for j in range(height):
                    centred[np.uintp(at + (j + 1) * _LANES)] = X[np.uintp((first + r) * height + j)]
                count += 1
        n_panels = (count + _LANES - 1) // _LANES

    rows, stride, skip = (centred, size, _LANES) if is_few else (room.rows, height * _LANES, 0)
    for panel in range(n_panels):
        weight = load(centred, panel * size) if is_few else load(shares, k * BLOCK + panel * _LANES)
        weight = root(weight)
        store(centred, panel * size, weight)
        for j in range(height):
            line = load(rows, panel * stride + skip + j * _LANES)
            line = (line - model.anchors[np.uintp(k * height + j)]) * weight
            store(centred, panel * size + (j + 1) * _LANES, line)
    return n_panels


@inline
def _add_products(model: _Model, k: int, room: _Room, n_panels: int, sums: Vector) -> None:
    centred, depth, zero = room.centred, room.depth, fill(room.centred, 0.0)
    end, size = n_panels * depth * _LANES, depth * _LANES
    for j in range(model.height + 1 if n_panels and not model.is_full else 0):
        a = b = zero
        for at in range(0, end, size):
            line = load(centred, at + j * _LANES)
            a, b = a + line * load(centred, at), b + line * line
        sums[np.uintp(2 * k * depth + j)] += total(a)
        sums[np.uintp((2 * k + 1) * depth + j)] += total(b)
    for i in range(0, model.height + 1 if n_panels and model.is_full else 0, 4):
        for j in range(i + 4 if i + 3 < model.height else model.height + 1):
            a = b = c = d = zero
            for at in range(0, end, size):
                line = load(centred, at + j * _LANES)
                a += line * load(centred, at + i * _LANES)
                b += line * load(centred, at + (i + 1) * _LANES)
                c += line * load(centred, at + (i + 2) * _LANES)
                d += line * load(centred, at + (i + 3) * _LANES)
            top = (k * depth + i) * depth + j
            sums[np.uintp(top)] += total(a)
            sums[np.uintp(top + depth)] += total(b)
            sums[np.uintp(top + 2 * depth)] += total(c)
            sums[np.uintp(top + 3 * depth)] += total(d)
