"""Kernels that compare every position of one string with every position of another.

Each vector lane holds one pair of strings. A panel is as many strings as there are lanes,
transposed and padded with NaN, which equals nothing. Strings of like length share a panel.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numba import intp

from likelier.core.jit import jit, step
from likelier.core.simd.lanes import (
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
_CELLS_PER_TASK = 2**26
_SPAN = 32
_NARROWING = 0.5  # what a panel of one string adds to the time, by its transposing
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
            out[columns] = self._sweep(self, columns[:0], columns, _LANES)[0]

        parallel_map(run, blocks(len(self._order), _LANES)[::-1])
        return out

    def products(self, other: Self) -> Matrix:
        """The kernel of the strings of `other`, one a row, with these."""
        out = np.zeros((len(other._lengths), len(self._lengths)))
        # Few strings of uneven length waste less padding if the lanes hold several of each side.
        across = min(
            (_LANES >> k for k in range(_LANES.bit_length())),
            key=lambda n: self._padded(n) * other._padded(_LANES // n) * (1 + _NARROWING / n),
        )

        def run(task: tuple[slice, int, int]) -> None:
            panel, first, last = task
            rows, columns = other._order[first:last], self._order[panel]
            values = self._sweep(other, rows, columns, across)
            if other is not self:
                out[np.ix_(rows, columns)] = values
                return
            i, j = np.nonzero(np.tri(len(rows), len(columns), first - panel.start, bool))
            out[rows[i], columns[j]] = out[columns[j], rows[i]] = values[i, j]

        tasks, before = [], np.append(0, np.cumsum(other._lengths[other._order]))
        for panel in blocks(len(self._order), across):
            cells = self._lengths[self._order[panel.stop - 1]] * self._comparison.length * across
            first = panel.start if other is self else 0
            while first < len(other._order):
                last = int(before.searchsorted(before[first] + _CELLS_PER_TASK // cells + 1))
                last += (first - last) % (_LANES // across)
                tasks.append((panel, first, last))
                first = last
        parallel_map(run, tasks[::-1])
        return out

    def _padded(self, count: int) -> float:
        """The total length of panels of `count` strings."""
        return float(self._lengths[self._order[::-count]].sum())

    def _sweep(self, other: Self, rows: Index, columns: Index, across: int) -> Matrix:
        """The strings `rows` of `other` by up to `across` of these. With none, each by itself."""
        widest, length = self._lengths[columns].max(), self._comparison.length
        tallest = other._lengths[rows].max() if len(rows) else widest
        lines = widest, tallest, (_SPAN + 1) * length, tallest * (length - 1)
        scratch = tuple(aligned(count * _LANES, np.float64) for count in lines)
        out = np.empty((-(-max(len(rows), 1) * across // _LANES), _LANES))
        sides = other._letters, rows, self._letters, columns
        _compare(*sides, across, self._comparison, scratch, out)
        return out.reshape(-1, across)[: max(len(rows), 1), : len(columns)]


@step
def _transpose(found: Letters, index: Index, count: int, run: int, panel: Vector) -> int:
    """Deal `count` strings to the lanes, in runs, and return how much of the panel they fill.

    `index` is in order of length, and its last string stands in for any that it lacks.
    """
    as_written()
    lanes, starts = width(panel), found.starts
    longest = starts[index[-1] + 1] - starts[index[-1]]
    for k in range(longest):
        store(panel, k * lanes, found.codes[starts[index[-1]] + k])
    for lane in range(lanes if len(index) > 1 else 0):
        string = index[min(lane // run % count, len(index) - 1)]
        start, size = starts[string], starts[string + 1] - starts[string]
        for k in range(longest):
            panel[k * lanes + lane] = found.codes[start + k] if k < size else np.nan
    return longest * lanes


@jit
def _compare(
    down: Letters,
    rows: Index,
    strings: Letters,
    columns: Index,
    across: int,
    comparison: Comparison,
    scratch: tuple[Vector, ...],
    out: Matrix,
) -> None:
    """Lane `l` of `out[r]` is for column `l % across` and row `(r * lanes + l) // across`."""
    as_written()
    right, room, work, edges = scratch
    _transpose(strings, columns, across, intp(1), right)
    left, count = right, width(right) // across
    for r in range(len(out)):
        if len(rows):
            left = room[: _transpose(down, rows[r * count : (r + 1) * count], count, across, room)]
        if len(comparison.weights):
            _near_substrings(left, right, comparison.length, comparison.weights, out[r])
        else:
            _subsequences(left, right, comparison.length, comparison.decay, work, edges, out[r])


@step
def _subsequences(
    left: Vector, right: Vector, length: int, decay: float, work: Vector, edges: Vector, out: Vector
) -> None:
    """The recurrence of Lodhi and others (2002), on a span of `right` that stays in the cache.

    Row p - 1 of `work` holds, for each prefix of `right`, the sum over the common subsequences of
    length p so far, decayed to the end of both prefixes. `edges` carries on to the next span the
    part of those sums that ends at each character of `left`.
    """
    as_written()
    lanes, stride = width(right), (_SPAN + 1) * width(right)
    total, zero, one = fill(right, 0.0), fill(right, 0.0), fill(right, 1.0)
    for first in range(0, len(right), _SPAN * lanes):
        for at in range(0, (length - 1) * stride, lanes):
            store(work, at, 0.0)
        span = min(_SPAN * lanes, len(right) - first)
        for i in range(0, len(left), lanes):
            letter = load(left, i)
            for level in range(length - 1, -1, -1):  # each needs the one below as it was before
                own, edge, run = level * stride, i * (length - 1) + level * lanes, zero
                if first and level < length - 1:
                    run = load(edges, edge)
                    store(work, own, decay * load(work, own) + run)
                for j in range(0, span, lanes):
                    shorter = load(work, own - stride + j) if level else one
                    ending = where(
                        magnitude(letter - load(right, first + j)) < 0.5, shorter, _FLOOR
                    )
                    if level == length - 1:
                        total += ending
                    else:
                        run = decay * run + ending
                        store(work, own + lanes + j, decay * load(work, own + lanes + j) + run)
                if level < length - 1:
                    store(edges, edge, run)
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
