"""The compiled passes of a mini-batch through layers, forward and back.

Each layer's input has a column of ones, so its intercepts are one more row of its weights.
"""

from typing import Any

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written, exp2, greater, magnitude, prefetch, total, where
from likelier.core.simd.registers import copies, places, product, read, span, write
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.part import ACTIVATIONS
from likelier.recipe.stochastic.descent import scrambled
from likelier.recipe.stochastic.scaling import FACTOR, GAIN, ORIGIN

#: A layer's widths; where its weights lie; where its `inputs`, `outputs`, the slopes by those
#: outputs and its transposed weights lie in the work space; and the row strides there.
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            "n_in",
            "n_out",
            "activation",
            "weights",
            "inputs",
            "outputs",
            "slopes",
            "transposed",
            "in_stride",
            "out_stride",
        )
    ]
)
_IDENTITY, _RELU, _TANH = (ACTIVATIONS.index(name) for name in ("identity", "relu", "tanh"))
# Four uniform 16-bit numbers add up to a bell with this mean and standard deviation.
_BELL_MEAN, _BELL_SPREAD = 2 * 65535.0, 65536 / 3**0.5


@step
def stage(
    X: Vector, rows: Index, first: int, last: int, layer: Any, scaling: Matrix, work: Vector,
    noise: float, seed: Any,
) -> None:  # fmt: skip
    """Standardise some dense rows of the batch, as the first layer's input."""
    d, origin, factor = layer.n_in, scaling[ORIGIN], scaling[FACTOR]
    for i in range(first, last):
        if i + 4 < last:
            prefetch(X, rows[i + 4] * d, d)
        source, at = rows[i] * d, layer.inputs + i * layer.in_stride
        for j in range(d):
            work[np.uintp(at + j)] = (X[np.uintp(source + j)] - origin[j]) * factor[j]
        if noise > 0:
            _disturb(work, at, d, noise, seed + i * d)


@step
def _disturb(work: Vector, at: int, count: int, noise: float, seed: int) -> None:
    for j in range(count):
        bits = np.int64(scrambled(seed + j))
        bell = (bits & 65535) + (bits >> 16 & 65535) + (bits >> 32 & 65535) + (bits >> 48 & 65535)
        work[np.uintp(at + j)] += (bell - _BELL_MEAN) * (noise / _BELL_SPREAD)


@step
def sparse_outputs(
    X: Vector, columns: Index, starts: Index, rows: Index, first: int, last: int, layer: Any,
    scaling: Matrix, theta: Vector, work: Vector,
) -> None:  # fmt: skip
    """The first layer's product, for sparse rows."""
    as_written()
    for i in range(first, last):
        at = layer.outputs + i * layer.out_stride
        for c in range(0, layer.n_out, span(work)):
            write(work, at + c, read(theta, layer.n_in * layer.n_out + c))
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            x, source = X[entry] * scaling[FACTOR, columns[entry]], columns[entry] * layer.n_out
            for c in range(0, layer.n_out, span(work)):
                write(work, at + c, read(work, at + c) + x * read(theta, source + c))


@step
def sparse_gradient(
    X: Vector, columns: Index, starts: Index, rows: Index, first: int, last: int, layer: Any,
    scaling: Matrix, work: Vector, gradient: Vector,
) -> None:  # fmt: skip
    """The gradient by some rows of the first layer's weights, for a sparse batch."""
    as_written()
    n_out = layer.n_out
    for at in range(0, (last - first) * n_out, span(work)):
        write(gradient, at, copies(work, 0))
    for i in range(len(rows)):
        end, source = starts[rows[i] + 1], layer.slopes + i * layer.out_stride
        for entry in range(starts[rows[i]], end + 1):
            j = columns[entry] if entry < end else layer.n_in
            if first <= j < last:  # the slopes are padded with zeros, so a spill adds nothing
                x, at = X[entry] * scaling[FACTOR, j] if entry < end else 1.0, (j - first) * n_out
                for c in range(0, n_out, span(work)):
                    write(gradient, at + c, read(gradient, at + c) + x * read(work, source + c))


@step
def forward(
    layers: Any, is_begun: bool, first: int, last: int, theta: Vector, work: Vector
) -> None:
    """Every layer's outputs for some rows. `is_begun` says that the first product is there."""
    as_written()
    for index in range(len(layers)):
        layer = layers[index]
        start, stride = layer.outputs + first * layer.out_stride, layer.out_stride
        if index > 0 or not is_begun:
            source = layer.inputs + first * layer.in_stride
            layout = start, stride, source, layer.in_stride, np.intp(1), layer.weights, layer.n_out
            product(work, work, theta, layout, last - first, layer.n_out, layer.n_in + 1)
        end = start + (last - first) * stride
        for at in range(start, start if layer.activation == _IDENTITY else end, span(work)):
            write(work, at, _activated(read(work, at), layer.activation))
        for at in range(start + layer.n_out, end, stride):
            work[at] = 1.0


@inline
def _activated(x: Any, activation: int) -> Any:
    if activation == _RELU:
        return greater(0.0, x)
    if activation == _TANH:
        small = exp2(magnitude(x) * (-2 * formulas.LOG2_E))
        return where(x < 0.0, small - 1.0, 1.0 - small) / (1.0 + small)
    small = exp2(magnitude(x) * -formulas.LOG2_E)
    return where(x < 0.0, small, 1.0) / (1.0 + small)


@step
def judge(
    y: Vector, row: int, i: int, factor: float, s: Any, layer: Any, scaling: Matrix, work: Vector
) -> float:
    """A row's loss. Its slopes, times `factor`, are left in the work space."""
    k, d = layer.n_out, s.n_columns
    at, to = layer.outputs + i * layer.out_stride, layer.slopes + i * layer.out_stride
    if s.loss == formulas.SOFTMAX:
        value = formulas.softmax(work, at, k, int(y[row]), work, to)
        for c in range(0, k, span(work)):
            write(work, to + c, read(work, to + c) * factor)
        return value
    code, corner, m, value = s.loss, s.corner, s.n_targets, 0.0
    for c in range(k):
        j = np.uintp(d + c)
        score = scaling[ORIGIN, j] + scaling[FACTOR, j] * work[np.uintp(at + c)]
        part, slope = formulas.terms(code, corner, score, formulas.target(y, row, m, k, c))
        work[np.uintp(to + c)] = slope * scaling[GAIN, j] * factor
        value += part * scaling[GAIN, j] / scaling[FACTOR, j]
    return value


@step
def backward(
    layers: Any, first: int, last: int, s: Any, work: Vector, factors: Vector, losses: Vector
) -> None:
    """The slopes by every hidden layer's outputs, from those by the last layer's."""
    as_written()
    for index in range(len(layers) - 1, 0, -1):
        layer, before = layers[index], layers[index - 1]
        stride, offset = layer.in_stride, first * layer.in_stride
        source = layer.slopes + first * layer.out_stride
        layout = (
            before.slopes + offset,
            stride,
            source,
            layer.out_stride,
            np.intp(1),
            layer.transposed,
            stride,
        )
        product(work, work, work, layout, last - first, layer.n_in, layer.n_out)
        for i in range(first, last if index == s.code_layer else first):
            for c in range(0, layer.n_in, span(work)):
                at = i * stride + c
                code = where(places(work) < layer.n_in - c, read(work, before.outputs + at), 0.0)
                push = where(code > 0.0, 1.0, where(code < 0.0, -1.0, copies(work, 0)))
                slope = read(work, before.slopes + at) + push * (s.sparsity * factors[i])
                write(work, before.slopes + at, slope)
                losses[i] += s.sparsity * factors[i] * total(magnitude(code))
        for at in range(
            offset, offset if before.activation == _IDENTITY else last * stride, span(work)
        ):
            x, slope = read(work, before.outputs + at), read(work, before.slopes + at)
            if before.activation == _RELU:
                slope = where(x > 0.0, slope, 0.0)
            else:
                slope = slope * (1.0 - x * x if before.activation == _TANH else x - x * x)
            write(work, before.slopes + at, slope)
