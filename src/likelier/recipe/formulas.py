"""The built-in losses for one row, as compiled loops call them."""

import math

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.lanes import as_written, exp2, greater, largest, total, where
from likelier.core.simd.registers import copies, places, read, span, write
from likelier.core.types import Matrix, Vector

(
    OWN,
    SQUARED,
    LOGISTIC,
    SOFTMAX,
    HINGE,
    HUBER,
    POISSON,
    SQUARED_HINGE,
    MODIFIED_HUBER,
    INSENSITIVE,
    SQUARED_INSENSITIVE,
) = range(11)

LOG2_E = 1 / math.log(2)


@inline
def terms(code: int, corner: float, score: float, y: float) -> tuple[float, float]:
    """A loss and its slope. `corner` is its parameter, if it has one; classes are y = ±1."""
    if code == SQUARED:
        return (score - y) * (score - y) / 2, score - y
    if code == HINGE:
        shortfall = corner - y * score
        return (0.0, 0.0) if shortfall < 0 else (shortfall, -y)
    if code == LOGISTIC:
        margin = y * score
        odds = math.exp(-abs(margin))
        value = math.log(1 + odds) - (margin if margin < 0 else 0.0)
        return value, -y * (1.0 if margin < 0 else odds) / (1 + odds)
    return _rarer_terms(code, corner, score, y)


@step
def _rarer_terms(code: int, corner: float, score: float, y: float) -> tuple[float, float]:
    if code == POISSON:
        mean = math.exp(score)
        return mean - y + (y * (math.log(y) - score) if y > 0 else 0.0), mean - y
    if code == SQUARED_HINGE or code == MODIFIED_HUBER:  # noqa: SIM109
        shortfall = 1 - y * score
        if code == MODIFIED_HUBER and shortfall > 2:
            return 4 * (shortfall - 1), -4 * y
        return (0.0, 0.0) if shortfall < 0 else (shortfall * shortfall, -2 * y * shortfall)
    size, sign = abs(score - y), 1.0 if score > y else -1.0
    if code == HUBER:
        pull = corner if size > corner else size
        return pull * (size - pull / 2), sign * pull
    if size <= corner:
        return 0.0, 0.0
    size -= corner
    return (size, sign) if code == INSENSITIVE else (size * size, 2 * sign * size)


@step
def softmax(scores: Vector, at: int, count: int, label: int, slopes: Vector, to: int) -> float:
    """The loss of one row's scores. Its slopes are written, padded with zeros to a register."""
    as_written()
    top = copies(scores, -np.inf)
    for k in range(0, count, span(scores)):
        top = greater(top, where(places(scores) < count - k, read(scores, at + k), top))
    peak, own, sums = largest(top), scores[at + label], copies(scores, 0)
    for k in range(0, count, span(scores)):
        odds = where(places(scores) < count - k, exp2((read(scores, at + k) - peak) * LOG2_E), 0.0)
        write(slopes, to + k, odds)
        sums += odds
    whole = total(sums)
    share = 1 / whole
    for k in range(0, count, span(scores)):
        write(slopes, to + k, read(slopes, to + k) * share)
    slopes[to + label] -= 1
    return math.log(whole) + (peak - own)


@inline
def target(y: Vector, row: int, n_targets: int, n_outputs: int, output: int) -> float:
    """With fewer targets than outputs, y is a class, and each output is one against the rest."""
    if n_targets < n_outputs:
        return 1.0 if y[np.uintp(row)] == output else -1.0
    return y[np.uintp(row * n_targets + output)]


@jit
def fill_terms(code: int, corner: float, scores: Vector, y: Vector, out: Matrix) -> None:
    for i in range(len(y)):
        out[0, i], out[1, i] = terms(code, corner, scores[i], y[i])
