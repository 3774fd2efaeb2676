"""Kernels that compare every position of one string with every position of another.

Each vector lane holds one pair of strings. A panel is as many strings as there are lanes,
transposed and padded with NaN, which equals nothing. Strings of like length share a panel.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from likelier.core.jit import jit, step
from likelier.core.lanes import (
    aligned,
    as_written,
    bits,
    fill,
    lanes_of,
    lesser,
    load,
    magnitude,
    store,
    where,
    width,
)
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.kernels.text import Letters, letters

_LANES = lanes_of(np.float64)
_CELLS_PER_TASK = 2**21
# Sums decay toward the first and not toward 0, since subnormal numbers are slow.
_FLOOR, _NEGLIGIBLE = 1e-280, 1e-200


class Comparison(NamedTuple):
    """With `weights`, a sum over pairs of substrings of the weight at their Hamming distance.

    Without, a sum over pairs of equal subsequences of `decay` to the power of their gaps.
    """

    length: int
    decay: float
    weights: Vector


class Sweeps:
    """Some strings, ready for a `Comparison`."""

    def __init__(self, text: Array, comparison: Comparison) -> None:
        self._letters, self._comparison = letters(text), comparison
        self._lengths = np.diff(self._letters.starts)
        order = np.argsort(self._lengths, kind="stable")
        self._order = order[self._lengths[order] >= comparison.length]  # the others give zeros

    @cached_property
    def diagonal(self) -> Vector:
        out = np.zeros(len(self._lengths))

        def run(panel: slice) -> None:
            columns = self._order[panel]
            out[columns] = self._sweep(self, columns[:0], columns)[0]

        parallel_map(run, blocks(len(self._order), _LANES)[::-1])
        return out

    def products(self, other: Self) -> Matrix:
        """The kernel of the strings of `other`, one a row, with these."""
        out = np.zeros((len(other._lengths), len(self._lengths)))

        def run(task: tuple[slice, int, int]) -> None:
            panel, first, last = task
            rows, columns = other._order[first:last], self._order[panel]
            values = self._sweep(other, rows, columns)
            if other is not self:
                out[np.ix_(rows, columns)] = values
                return
            i, j = np.nonzero(np.tri(len(rows), len(columns), first - panel.start, bool))
            out[rows[i], columns[j]] = out[columns[j], rows[i]] = values[i, j]

        tasks, before = [], np.append(0, np.cumsum(other._lengths[other._order]))
        for panel in blocks(len(self._order), _LANES):
            cells = self._lengths[self._order[panel.stop - 1]] * self._comparison.length
            first = panel.start if other is self else 0
            while first < len(other._order):
                last = int(before.searchsorted(before[first] + _CELLS_PER_TASK // cells + 1))
                tasks.append((panel, first, last))
                first = last
        parallel_map(run, tasks[::-1])
        return out

    def _sweep(self, other: Self, rows: Index, columns: Index) -> Matrix:
        """The strings `rows` of `other` by a panel of these. With no rows, each by itself."""
        across, down = self._lengths[columns].max(), other._lengths[rows].max(initial=0)
        lines = across, down, (across + 1) * self._comparison.length
        right, left, work = (aligned(count * _LANES, np.float64) for count in lines)
        out = np.empty((max(len(rows), 1), _LANES))
        _compare(
            other._letters, rows, self._letters, columns, self._comparison, left, right, work, out
        )
        return out[:, : len(columns)]


@jit
def _compare(
    down: Letters,
    rows: Index,
    across: Letters,
    columns: Index,
    comparison: Comparison,
    left: Vector,
    right: Vector,
    work: Vector,
    out: Matrix,
) -> None:
    as_written()
    lanes = width(right)
    for at in range(0, len(right), lanes):
        store(right, at, np.nan)
    for lane in range(len(columns)):
        start = across.starts[columns[lane]]
        for k in range(across.starts[columns[lane] + 1] - start):
            right[k * lanes + lane] = across.codes[start + k]

    for r in range(len(out)):
        facing = right
        if len(rows):
            start = down.starts[rows[r]]
            facing = left[: (down.starts[rows[r] + 1] - start) * lanes]
            for k in range(len(facing) // lanes):
                store(facing, k * lanes, down.codes[start + k])
        if len(comparison.weights):
            _near_substrings(facing, right, comparison.length, comparison.weights, out[r])
        else:
            _subsequences(facing, right, comparison.length, comparison.decay, work, out[r])


@step
def _subsequences(
    left: Vector, right: Vector, length: int, decay: float, work: Vector, out: Vector
) -> None:
    """The recurrence of Lodhi and others (2002), a character of `left` at a time.

    Row p - 1 of `work` holds, for each prefix of `right`, the sum over the common subsequences of
    length p so far, decayed to the end of both prefixes.
    """
    as_written()
    lanes, stride = width(right), len(right) + width(right)
    for at in range(0, (length - 1) * stride, lanes):
        store(work, at, 0.0)
    total, one = fill(right, 0.0), fill(right, 1.0)
    for i in range(0, len(left), lanes):
        letter = load(left, i)
        for level in range(length - 1, -1, -1):  # each needs the one below as it was before
            run, own = fill(right, 0.0), level * stride + lanes
            for j in range(0, len(right), lanes):
                shorter = load(work, (level - 1) * stride + j) if level else one
                ending = where(magnitude(letter - load(right, j)) < 0.5, shorter, _FLOOR)
                if level == length - 1:
                    total += ending
                else:
                    run = decay * run + ending
                    store(work, own + j, decay * load(work, own + j) + run)
    store(out, 0, where(total < _NEGLIGIBLE, 0.0, total))


@step
def _near_substrings(
    left: Vector, right: Vector, length: int, weights: Vector, out: Vector
) -> None:
    """Slide a window along each diagonal. Padding turns its distance to NaN for good."""
    as_written()
    lanes, span = width(right), (length - 1) * width(right)
    total = fill(right, 0.0)
    for shift in range(span + lanes - len(left), len(right) - span, lanes):
        first, distance = max(-shift, 0), fill(right, 0.0)
        for i in range(first, min(len(left), len(right) - shift), lanes):
            distance += lesser(1.0, magnitude(load(left, i) - load(right, i + shift)))
            if i - span >= first:
                if bits(distance < len(weights)):
                    weight = fill(right, 0.0)
                    for most in range(len(weights) - 1, -1, -1):
                        weight = where(distance <= most, weights[most], weight)
                    total += weight
                leaving = load(left, i - span) - load(right, i - span + shift)
                distance = distance - lesser(1.0, magnitude(leaving))
    store(out, 0, total)
