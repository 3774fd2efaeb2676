"""The best split of a node, over every cut of a number and the subsets of a column's levels."""

import math

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written
from likelier.core.types import Index, Matrix, Vector
from likelier.tree.presort import BLANKS, COLUMN, END, FALLING, NEW, POSITION, RISING
from likelier.tree.state import (
    COUNT,
    CUT,
    GAIN,
    HAS_BLANKS,
    IMPURITY,
    LEVELS,
    N_DRAWN,
    N_RUNS,
    N_SLOTS,
    OFFSET,
    PART,
    RUN,
    TIE,
    TOP,
    WEIGHT,
    Levels,
    Rows,
    Rules,
    Scratch,
    Stack,
)

#: With more levels in a node than this, several classes or outputs get a heuristic search.
MAX_ENUMERATED = 12

_LEAST_SHARE = 1e-13  # of a sum, under which the rest of it is rounding


@step
def search(
    first: int, last: int, rules: Rules, rows: Rows, stack: Stack, scratch: Scratch, levels: Levels
) -> None:
    """Improve `scratch.best` from some of the top node's columns. A tie keeps the earlier split."""
    as_written()
    top, best, side = stack.counters[TOP], scratch.best, scratch.side
    count = stack.nodes[top, COUNT]
    n_runs = stack.nodes[top, N_RUNS]
    n_slots = stack.counters[N_SLOTS]
    whole, tie = stack.facts[WEIGHT], stack.facts[TIE]
    entries = rows.entries
    values = rows.values
    shares = rows.shares
    factor = whole * stack.means[2, 0]
    is_scalar = n_slots == 1 and rules.n_outputs == 1
    for turn in range(first, last):
        is_settled = turn >= stack.counters[N_DRAWN] and best[RUN] >= 0
        if is_settled or best[GAIN] + tie > stack.facts[IMPURITY]:
            break
        run = turn + stack.counters[OFFSET]
        run -= n_runs if run >= n_runs else 0
        if levels is not None:  # noqa: SIM102 (Numba leaves this out only if it stands alone)
            if levels.is_level[stack.runs[top, run, COLUMN]]:
                _search_levels(run, rules, rows, stack, scratch, levels)
                continue
        blanks, end = stack.runs[top, run, BLANKS], stack.runs[top, run, END]
        # Each part is cut with the blanks on the right, then on the left. Last, the blanks alone.
        for way in range(5 if end > blanks else 2):
            part, has_blanks = BLANKS if way == 4 else RISING + way % 2, way in (1, 2, 4)
            start, stop = stack.runs[top, run, part], stack.runs[top, run, part + 1]
            if start == stop:
                continue
            for slot in range(n_slots):
                side[slot] = 0.0
            weight, n_before, bar = 0.0, 0, best[GAIN] + tie
            if has_blanks and part != BLANKS:
                weight, n_before = _add(rules, rows, blanks, end, side, is_scalar), end - blanks
            cut = start
            while cut < stop:
                if is_scalar:  # pass over the cuts whose gain, or a bound on it, is too small
                    centred = side[0]
                    while True:
                        at = np.uintp(entries[np.uintp(cut)] & POSITION)
                        centred, weight, cut = centred + values[at], weight + shares[at], cut + 1
                        is_better = centred * centred * factor > bar * weight * (whole - weight)
                        if (cut == stop) | (is_better & (entries[np.uintp(cut)] >= NEW)):
                            break
                    side[0] = centred
                elif rules.n_outputs == 1:  # classes, whose value is the weight
                    while True:
                        at = np.uintp(entries[np.uintp(cut)] & POSITION)
                        side[np.uintp(rows.slots[at])] += shares[at]
                        weight, cut = weight + shares[at], cut + 1
                        if (cut == stop) | (entries[np.uintp(cut)] >= NEW):
                            break
                else:
                    group = cut
                    cut = _end_of_group(entries, cut, stop)
                    weight += _add(rules, rows, group, cut, side, is_scalar)
                if part != BLANKS and cut - start == count - (end - blanks):
                    break  # no number is left for the other side
                size = n_before + cut - start
                gain = _gain(rules, stack.means, n_slots, side, weight, whole, size, count, bar)
                if gain > bar:
                    best[GAIN], best[RUN], best[PART], best[CUT] = gain, run, part, cut
                    best[HAS_BLANKS] = has_blanks
                    bar = gain - tie if part == FALLING else gain + tie  # the lowest of tied cuts


@inline
def _end_of_group(entries: Vector, start: int, limit: int) -> int:
    stop = start + 1
    while stop < limit and entries[np.uintp(stop)] < NEW:
        stop += 1
    return stop


@inline
def _add(rules: Rules, rows: Rows, start: int, stop: int, side: Vector, is_scalar: bool) -> float:
    """Add some entries to the sums of a side, and give their weight."""
    weight = 0.0
    for entry in range(start, stop):
        at = rows.entries[np.uintp(entry)] & POSITION
        weight += rows.shares[np.uintp(at)]
        cell, end = np.uintp(at * rules.n_outputs), np.uintp((at + 1) * rules.n_outputs)
        while cell < end:
            side[np.uintp(0 if is_scalar else rows.slots[cell])] += rows.values[cell]
            cell += np.uintp(1)
    return weight


@inline
def _gain(
    rules: Rules,
    means: Matrix,
    n_slots: int,
    side: Vector,
    weight: float,
    whole: float,
    size: int,
    count: int,
    bar: float,
) -> float:
    """The fall in total impurity from cutting off a side; -inf if it is barred or under `bar`.

    The quadratic form is the gain itself or, for the logarithmic criteria, chi-squared, which is
    never less than it. That spares most of the logarithms.
    """
    rest, squares = whole - weight, 0.0
    for slot in range(n_slots):
        squares += (side[slot] - means[1, slot] * weight) ** 2 * means[2, slot]
    if not squares * whole > bar * weight * rest:
        return -np.inf
    is_small = size < rules.min_leaf or count - size < rules.min_leaf
    if (
        is_small
        or weight < rules.min_weight
        or rest < rules.min_weight
        or rest < _LEAST_SHARE * whole
    ):
        return -np.inf
    if not rules.is_logarithmic:
        return squares * whole / (weight * rest)
    return _deviance(means, n_slots, side, weight, rest, rules.is_classes)


@step
def _deviance(
    means: Matrix, n_slots: int, side: Vector, weight: float, rest: float, is_classes: bool
) -> float:
    gain = 0.0
    for term in range(4 if is_classes and n_slots == 1 else 2 * n_slots):
        slot = term // 2 if n_slots > 1 else 0
        mean, excess = means[0, slot], side[slot] - means[1, slot] * weight
        if slot != term // 2:  # the second of two classes has no slot
            mean, excess = 1.0 - mean, -excess
        expected, excess = (mean * rest, -excess) if term % 2 else (mean * weight, excess)
        if expected + excess > _LEAST_SHARE * mean * (weight + rest):
            gain += (expected + excess) * math.log1p(excess / expected)
        elif mean > 0 and not is_classes:
            return -np.inf  # a Poisson mean must be positive
    return gain


@step
def _search_levels(
    run: int, rules: Rules, rows: Rows, stack: Stack, scratch: Scratch, levels: Levels
) -> None:
    """Blanks count as one more level.

    With one slot, the best subset is a prefix of the levels in the order of their means (Fisher,
    1958), unless a least size of leaf bars that. With several, or if so barred, every subset is
    tried; with too many levels for that, the prefixes of each slot's order.
    """
    as_written()
    top, n_slots, whole = stack.counters[TOP], stack.counters[N_SLOTS], stack.facts[WEIGHT]
    best, side, count = scratch.best, scratch.side, stack.nodes[top, COUNT]
    sums, keys, marks, n_levels = levels.sums, levels.keys, levels.marks, 0
    start, end = stack.runs[top, run, RISING], stack.runs[top, run, END]
    while start < end:
        stop = _end_of_group(rows.entries, start, end)
        for slot in range(n_slots):
            side[slot] = 0.0
        sums[n_levels, n_slots] = _add(rules, rows, start, stop, side, n_slots == 1)
        sums[n_levels, n_slots + 1] = stop - start
        for slot in range(n_slots):
            sums[n_levels, slot] = side[slot]
        start, n_levels = stop, n_levels + 1

    is_barred = (
        rules.min_leaf > 1
        or rules.min_weight > 0
        or (rules.is_logarithmic and not rules.is_classes)
    )
    is_enumerated = n_levels <= MAX_ENUMERATED and (n_slots > 1 or is_barred)
    for key in range(1 if is_enumerated else n_slots):
        for level in range(n_levels):
            # Rounded, so that the order of equal means does not hang on their last digits.
            scale = math.sqrt(stack.means[2, key] * whole / stack.facts[IMPURITY]) * 2.0**36
            keys[level] = np.rint(sums[level, key] / sums[level, n_slots] * scale)
            marks[0, level], marks[1, level] = level, 0
        _sort(marks[0], keys, 0 if is_enumerated else n_levels)
        for slot in range(n_slots + 2):
            side[slot] = 0.0
        found = 0
        for trial in range(1, 1 << (n_levels - 1) if is_enumerated else n_levels):
            level = 0 if is_enumerated else marks[0, trial - 1]
            while is_enumerated and not trial >> level & 1:  # the Gray code changes one at a time
                level += 1
            sign, marks[1, level] = 1 - 2 * marks[1, level], 1 - marks[1, level]
            for slot in range(n_slots + 2):
                side[slot] += sign * sums[level, slot]
            weight, size, bar = side[n_slots], int(side[n_slots + 1]), best[GAIN] + stack.facts[TIE]
            gain = _gain(rules, stack.means, n_slots, side, weight, whole, size, count, bar)
            if gain > bar:
                best[GAIN], best[RUN], best[PART], found = gain, run, LEVELS, trial
        for place in range(n_levels if found else 0):
            is_in = (found ^ found >> 1) >> place & 1 if is_enumerated else 1 * (place < found)
            marks[2, marks[0, place]] = is_in


@inline
def _sort(order: Index, keys: Vector, count: int) -> None:
    """Shell's sort by key, then by level."""
    gap = count
    while gap > 1:
        gap = (gap * 5 - 1) // 11 if gap > 4 else 1
        for i in range(gap, count):
            level, at = order[i], i
            while at >= gap and (keys[order[at - gap]], order[at - gap]) > (keys[level], level):
                order[at] = order[at - gap]
                at -= gap
            order[at] = level
