"""The compiled loop over mini-batches, which threads share.

A batch is tasks for its rows, which go forward and back, and then tasks for blocks of weights,
which take their gradient and are updated while it is in cache.
"""

import math
from typing import Any

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.lanes import as_written, greater, lesser, magnitude, root, where
from likelier.core.simd.registers import (
    TILE_ROWS,
    copies,
    product,
    read,
    read_some,
    span,
    write_some,
    zero,
)
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.stochastic.backpropagation import (
    backward,
    forward,
    judge,
    sparse_gradient,
    sparse_outputs,
    stage,
)
from likelier.recipe.stochastic.descent import scrambled
from likelier.recipe.stochastic.scaling import (
    AVERAGED,
    FACTOR,
    GAIN,
    ORIGIN,
    ROWS,
    SEEN,
    STEPS,
    WEIGHT,
)
from likelier.recipe.stochastic.tickets import DONE, TAKEN, add_one, look, take

#: What is done with a gradient. `SUM` adds it up over the batches, and takes no step.
MOMENTUM, ADAM, SUM = range(3)
#: The rows of the parameters: the weights; the velocity or summed gradient; and Adam's mean square,
#: or the average of the weights.
THETA, FIRST, SECOND = range(3)
#: How much of a batch a call does. A user's loss is taken in Python, between the two halves.
WHOLE, FORWARD, BACKWARD = range(3)
_MAX_SPINS = 2**19


@jit
def serve(
    X: Vector, columns: Any, starts: Any, y: Vector, weights: Vector, order: Index, settings: Any,
    clock: Vector, net: Any, board: Index, gradient: Vector, n_batches: int, half: int, budget: int,
) -> bool:  # fmt: skip
    """Do up to `budget` tasks, or until a long wait. True if none is left."""
    as_written()
    layers, blocks, scaling, parameters, work, notes = net
    s, factors, losses, theta = settings[0], notes[0], notes[1], parameters[THETA]
    n_parts, n, spins = s.n_row_tasks, len(order), 0
    n_tasks = n_parts + (0 if half == FORWARD else len(blocks))
    while budget > 0 and spins < _MAX_SPINS:
        ticket = look(board, TAKEN)
        batch, task = ticket // n_tasks, ticket % n_tasks
        if batch >= n_batches:
            return True
        needed = batch * n_tasks + (0 if task < n_parts else n_parts)
        while look(board, DONE) < needed and spins < _MAX_SPINS:
            spins += 1
        if spins >= _MAX_SPINS or not take(board, TAKEN, ticket):
            continue
        before = batch * n // n_batches
        rows = order[before : (batch + 1) * n // n_batches]
        if task < n_parts:
            size = ((len(rows) - 1) // (n_parts * TILE_ROWS) + 1) * TILE_ROWS
            first = task * size if task * size < len(rows) else len(rows)
            last = first + size if first + size < len(rows) else len(rows)
            if half != BACKWARD:
                if starts is None:
                    seed = np.int64(scrambled(s.seed + (np.int64(clock[STEPS] + batch) << 31)))
                    stage(X, rows, first, last, layers[0], scaling, work, s.noise, seed)
                else:
                    sparse_outputs(
                        X, columns, starts, rows, first, last, layers[0], scaling, theta, work
                    )
                forward(layers, s.is_sparse != 0, first, last, theta, work)
            scale = clock[SEEN] / clock[WEIGHT] / (s.share if s.rule == SUM else len(rows))
            for i in range(first, last if half != BACKWARD else first):
                factors[i] = scale * weights[rows[i]] if len(weights) else scale
                if s.loss != formulas.OWN:
                    output = layers[len(layers) - 1]
                    losses[i] = factors[i] * judge(
                        y, rows[i], i, factors[i], s, output, scaling, work
                    )
            if half != FORWARD:
                backward(layers, first, last, s, work, factors, losses)
        else:
            if task == n_parts:
                for i in range(len(rows)):
                    s.cost += losses[i] * (s.share if s.rule == SUM else len(rows))
            index, first, last = (
                blocks[task - n_parts, 0],
                blocks[task - n_parts, 1],
                blocks[task - n_parts, 2],
            )
            layer = layers[index]
            if index > 0 or not s.is_sparse:
                layout = (
                    zero(),
                    layer.n_out,
                    layer.inputs + first,
                    np.intp(1),
                    layer.in_stride,
                    layer.slopes,
                    layer.out_stride,
                )
                product(gradient, work, work, layout, last - first, layer.n_out, len(rows))
            elif starts is not None:
                sparse_gradient(
                    X, columns, starts, rows, first, last, layer, scaling, work, gradient
                )
            share = _share_of_average(s, clock, before + len(rows), len(rows))
            steps = clock[STEPS] + batch + 1
            _update_block(layer, first, last, s, scaling, parameters, gradient, steps, share)
            if index > 0 and s.rule != SUM:
                _transpose(layer, first, last, theta, work)
        add_one(board, DONE)
        budget, spins = budget - 1, 0
    return False


@inline
def _share_of_average(s: Any, clock: Vector, done: int, n_rows: int) -> float:
    """The share of the average that the weights get after a batch that ends at row `done`."""
    past = clock[ROWS] + done + 1 - s.average
    if s.average == 0 or past <= 0:
        return 0.0
    counted = clock[AVERAGED] + (past if past < done else done)
    return (past if past < n_rows else n_rows) / counted


@inline
def linear_strengths(l1: float, l2: float, scaling: Matrix, row: Any, n_in: int) -> tuple[Any, Any]:
    """A linear model's penalty is for the columns as given. This is it on rows of own weights."""
    factor = scaling[FACTOR, row] * scaling[GAIN, n_in]
    return l1 * factor, l2 * factor * scaling[FACTOR, row] * scaling[FACTOR, n_in]


@step
def _update_block(
    layer: Any, first: int, last: int, s: Any, scaling: Matrix, parameters: Matrix,
    gradient: Vector, steps: float, share: float,
) -> None:  # fmt: skip
    as_written()
    size, rule, momentum, rate = parameters.shape[1], s.rule, s.momentum, s.rate
    beta_2, epsilon, nesterov = s.beta_2, s.epsilon, s.nesterov
    if rule == ADAM:
        rate *= math.sqrt(1 - math.pow(beta_2, steps)) / (1 - math.pow(momentum, steps))
    # What decays in a dead unit would become subnormal, and slow.
    tiny = 0.0 if s.is_linear else 1e-10
    row, last = first, last - (last > layer.n_in and not s.has_intercept)
    while row < last:
        l1, l2 = s.l1, s.l2
        if row == layer.n_in:
            l1 = l2 = 0.0
        elif s.is_linear:
            l1, l2 = linear_strengths(l1, l2, scaling, row, layer.n_in)
        end = row + 1 if s.is_linear or row == layer.n_in else last - (last > layer.n_in)
        start, count = layer.weights + row * layer.n_out, (end - row) * layer.n_out
        for j in range(0, count, span(gradient)):
            at, n = start + j, count - j
            g, v = (
                read(gradient, (row - first) * layer.n_out + j),
                read_some(parameters, size + at, n),
            )
            if rule == SUM:
                write_some(parameters, size + at, n, v + g)
                continue
            w = read_some(parameters, at, n)
            g += l2 * w
            if rule == ADAM:
                square = (
                    beta_2 * read_some(parameters, SECOND * size + at, n) + (1 - beta_2) * g * g
                )
                write_some(parameters, SECOND * size + at, n, greater(1e-30, square))
                v = momentum * v + (1 - momentum) * g
                reach = rate / (root(square) + epsilon)
                w = w - reach * v
            else:
                v = momentum * v - rate * g
                reach = copies(gradient, rate / (1 - momentum))
                w = w + (momentum * v - rate * g if nesterov else v)
            if l1 > 0:
                w = w - lesser(l1 * reach, greater(-l1 * reach, w))
            write_some(parameters, size + at, n, where(magnitude(v) < tiny * tiny, 0.0, v))
            write_some(parameters, at, n, where(magnitude(w) < tiny, 0.0, w))
            if share > 0:
                mean = read_some(parameters, SECOND * size + at, n)
                write_some(parameters, SECOND * size + at, n, mean + share * (w - mean))
        row = end


@step
def _transpose(layer: Any, first: int, last: int, theta: Vector, work: Vector) -> None:
    as_written()
    source, n_out = layer.weights, layer.n_out
    for c in range(n_out):
        to = layer.transposed + c * layer.in_stride
        for j in range(first, last - (last > layer.n_in)):
            work[np.uintp(to + j)] = theta[np.uintp(source + j * n_out + c)]


@jit
def convert(raw: Vector, own: Vector, layers: Any, scaling: Matrix, is_outward: bool) -> None:
    """Between float64 weights for the data as given and the solver's `own`, for standardised data.

    Going inward changes `raw`, and leaves the weights of constant columns as they were.
    """
    as_written()
    d, last = layers[0].n_in, layers[len(layers) - 1]
    n_out, k, intercepts = layers[0].n_out, last.n_out, last.weights + last.n_in * last.n_out
    for at in range(len(raw) if is_outward else 0):
        raw[at] = own[at]
    for j in range(d):
        origin, factor = scaling[ORIGIN, j], scaling[FACTOR, j]
        for c in range(n_out):
            weight, intercept = np.uintp(j * n_out + c), np.uintp(d * n_out + c)
            if is_outward:
                raw[weight] *= factor
                raw[intercept] -= origin * raw[weight]
            else:
                raw[intercept] += origin * raw[weight]
                raw[weight] = raw[weight] / factor if factor > 0 else own[weight]
    for c in range(k):
        origin, unit = scaling[ORIGIN, d + c], scaling[FACTOR, d + c]
        raw[intercepts + c] -= 0.0 if is_outward else origin
        for at in range(last.weights + c, intercepts + k, k):
            raw[at] *= unit if is_outward else 1 / unit
        raw[intercepts + c] += origin if is_outward else 0.0
    for at in range(0 if is_outward else len(raw)):
        own[at] = raw[at]
