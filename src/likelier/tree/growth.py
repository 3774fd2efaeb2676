"""The compiled steps that take a node off a stack and put its children on."""

import math

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.lanes import as_written
from likelier.tree.presort import BLANKS, COLUMN, END, FALLING, NEW, RISING
from likelier.tree.splits import search
from likelier.tree.state import (
    BLANKS_GO_LEFT,
    COUNT,
    CUT,
    DEPTH,
    FEATURE,
    GAIN,
    HAS_BLANKS,
    HIGH_ROW,
    IMPURITY,
    LEVELS,
    LOW_ROW,
    N_DRAWN,
    N_LEVELS,
    N_LISTED,
    N_RECORDS,
    N_RUNS,
    N_SLOTS,
    OFFSET,
    PART,
    RUN,
    SEED,
    START,
    TIE,
    TOP,
    WEIGHT,
    Levels,
    Rows,
    Rules,
    Scratch,
    Stack,
)

#: The steps of a node, as flags. `SEARCH` and `DIVIDE` can be shared among threads by column.
OPEN, SEARCH, CHOOSE, DIVIDE, PUSH = (1 << bit for bit in range(5))
EVERY_STEP = 2 * PUSH - 1

_POSITION = NEW - 1
_TIE = 1e-11  # of a node's impurity


@jit
def work(
    steps: int,
    first: int,
    last: int,
    budget: int,
    rules: Rules,
    rows: Rows,
    stack: Stack,
    scratch: Scratch,
    levels: Levels,
) -> bool:
    """Take `steps` on the top node and its columns `first` to `last`; say if it is still to split.

    It goes on through the stack while `budget`, in entries, and the room for records last.
    """
    as_written()
    counters = stack.counters
    while True:
        top = counters[TOP]
        n_runs = stack.nodes[top, N_RUNS]
        stop = last if last < n_runs else n_runs
        budget -= stack.nodes[top, COUNT] * (n_runs + 4)
        is_open = _open(rules, rows, stack) if steps & OPEN else True
        if steps & OPEN:
            scratch.best[GAIN], scratch.best[RUN] = rules.min_gain - 2 * stack.facts[TIE], -1
        if is_open and steps & SEARCH:
            search(first, stop, rules, rows, stack, scratch, levels)
        if is_open and steps & CHOOSE:
            is_open = scratch.best[RUN] >= 0
            if is_open:
                _choose(rows, stack, scratch, levels)
        if is_open and steps & DIVIDE:
            _divide(first, stop, rules, rows, stack, scratch)
        if is_open and steps & PUSH:
            _push(stack)
        if not is_open:
            counters[TOP] -= 1
        if budget <= 0 or counters[TOP] < 0 or not has_room(stack):
            return is_open


@inline
def has_room(stack: Stack) -> bool:
    """Whether one more node can be recorded."""
    counters = stack.counters
    return counters[N_RECORDS] < len(stack.records) and 2 * counters[N_LISTED] < len(stack.listed)


@inline
def _mix(seed: int) -> int:
    """The next of a sequence of 62 random bits, by the SplitMix64 generator."""
    x = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.intp((x ^ x >> np.uint64(31)) >> np.uint64(2)))


@inline
def _below(seed: int, limit: int) -> int:
    return (seed >> 31) * limit >> 31


@inline
def _can_split(rules: Rules, count: int, depth: int) -> bool:
    return count >= rules.min_split and depth < rules.max_depth


@step
def _open(rules: Rules, rows: Rows, stack: Stack) -> bool:
    """Record the top node as a leaf. If it may split, ready its rows and draw its columns."""
    as_written()
    top, record, m = stack.counters[TOP], stack.counters[N_RECORDS], rules.n_outputs
    start, count, depth = stack.nodes[top, START], stack.nodes[top, COUNT], stack.nodes[top, DEPTH]
    records, out, means = stack.records, stack.values, stack.means
    records[record, START], records[record, COUNT], records[record, DEPTH] = start, count, depth
    records[record, FEATURE], records[record, N_LEVELS] = -1, 0
    stack.counters[N_RECORDS] += 1

    width, whole, first_row = out.shape[1] - 2, 0.0, rows.order[start]
    for slot in range(width):
        out[record, 2 + slot] = 0.0
    for at in range(start, start + count):
        row = rows.order[np.uintp(at)]
        weight = rows.shares[np.uintp(at)] = rows.weights[np.uintp(row)]
        whole += weight
        for o in range(m):  # numbers are measured from the first row's, so an offset costs nothing
            target = rows.targets[np.uintp(row * m + o)]
            if rules.is_classes:
                out[record, np.uintp(2 + int(target))] += weight
            else:
                rows.values[np.uintp(at * m + o)] = (
                    target - rows.targets[np.uintp(first_row * m + o)]
                )
                out[record, 2 + o] += weight * rows.values[np.uintp(at * m + o)]

    impurity, n_slots = 0.0, 0
    for slot in range(width):  # only the classes that are present get a slot
        mean = out[record, 2 + slot] / whole
        if rules.is_classes and mean > 0:
            impurity += whole * mean * (-math.log(mean) if rules.is_logarithmic else 1.0 - mean)
        means[3, slot] = n_slots if rules.is_classes else mean
        out[record, 2 + slot] = mean = (
            mean if rules.is_classes else mean + rows.targets[first_row * m + slot]
        )
        if mean > 0 or not rules.is_classes:
            means[0, n_slots], means[1, n_slots] = mean, mean * rules.is_classes
            means[2, n_slots] = 1.0 if not rules.is_logarithmic else 1.0 / mean if mean > 0 else 0.0
            n_slots += 1
    is_pure, is_two = rules.is_classes and n_slots == m, rules.is_classes and n_slots == 2 == m + 1
    if is_two:  # the second class mirrors the first
        n_slots, means[1, 0], means[2, 0] = 1, 0.0, means[2, 0] + means[2, 1]

    for at in range(start, start if is_pure else start + count):
        row, weight = rows.order[np.uintp(at)], rows.shares[np.uintp(at)]
        for o in range(m):
            cell, target = np.uintp(at * m + o), rows.targets[np.uintp(row * m + o)]
            if rules.is_classes:
                rows.slots[cell] = slot = int(means[3, np.uintp(target)])
                rows.values[cell] = weight * ((slot == 0) - means[0, 0] if is_two else 1.0)
                continue
            excess = rows.values[cell] - means[3, o]
            rows.slots[cell], rows.values[cell] = o, weight * excess
            if not rules.is_logarithmic:
                impurity += weight * excess * excess
            else:
                impurity += weight * (
                    target * math.log(target / means[0, o]) if target > 0 and excess != 0 else 0.0
                )
    out[record, 0], out[record, 1] = whole, 0.0 if is_pure else impurity
    stack.facts[WEIGHT], stack.facts[IMPURITY], stack.facts[TIE] = whole, impurity, _TIE * impurity
    stack.counters[N_SLOTS] = n_slots
    if is_pure or not impurity > 0 or not _can_split(rules, count, depth):
        return False

    # Where columns tie, the first wins, so each node starts from a different one. A sample of the
    # columns counts those that are constant here too.
    seed, n_runs, n_drawn = stack.nodes[top, SEED], stack.nodes[top, N_RUNS], 0
    is_sampled = rules.max_features < rules.n_features
    for draw in range(rules.max_features if is_sampled else 0):
        seed = _mix(seed)
        n_drawn += _below(seed, rules.n_features - draw) < n_runs - n_drawn
    for run in range((n_drawn + 8 if n_drawn + 8 < n_runs else n_runs) if is_sampled else 0):
        seed = _mix(seed)
        other = run + _below(seed, n_runs - run)
        for field in range(END + 1):
            kept = stack.runs[top, run, field]
            stack.runs[top, run, field] = stack.runs[top, other, field]
            stack.runs[top, other, field] = kept
    stack.counters[N_DRAWN] = n_drawn if is_sampled else n_runs
    stack.counters[OFFSET] = 0 if is_sampled else _below(seed, n_runs)
    return True


@step
def _choose(rows: Rows, stack: Stack, scratch: Scratch, levels: Levels) -> None:
    """Record the best split, move the rows to their children's positions, and stack the children.

    The left child takes the node's place, and the right goes on top of it.
    """
    as_written()
    top, record, best = stack.counters[TOP], stack.counters[N_RECORDS] - 1, scratch.best
    start, count, run = stack.nodes[top, START], stack.nodes[top, COUNT], int(best[RUN])
    entries, order, moves, records, runs = (
        rows.entries,
        rows.order,
        rows.moves,
        stack.records,
        stack.runs,
    )
    part, cut, blanks, end = (
        int(best[PART]),
        int(best[CUT]),
        runs[top, run, BLANKS],
        runs[top, run, END],
    )
    inside = 0 if part == RISING else 1  # the side, 1 for right, of the entries before the cut
    blank_side = inside if best[HAS_BLANKS] else 1 - inside
    for at in range(start, start + count):
        moves[np.uintp(at)] = 1 - inside
    for entry in range(runs[top, run, part], cut if part != LEVELS else -1):
        moves[np.uintp(entries[np.uintp(entry)] & _POSITION)] = inside

    if levels is not None:
        level = -1
        for entry in range(runs[top, run, RISING], end if part == LEVELS else -1):
            at, is_new = entries[np.uintp(entry)] & _POSITION, entries[np.uintp(entry)] >= NEW
            level += is_new
            moves[np.uintp(at)] = blank_side = 1 - levels.marks[2, level]
            if is_new and entry < blanks:
                stack.listed[stack.counters[N_LISTED]] = 2 * order[at] + 1 - blank_side
                stack.counters[N_LISTED] += 1
                records[record, N_LEVELS] += 1
    for entry in range(blanks, end):
        moves[np.uintp(entries[np.uintp(entry)] & _POSITION)] = blank_side

    near = far = -2  # no threshold
    if part in (RISING, FALLING):
        near, far = order[entries[cut - 1] & _POSITION], -1
        if cut < runs[top, run, part + 1]:
            far = order[entries[cut] & _POSITION]
        elif end - runs[top, run, RISING] == count:  # no row has the common value
            far = order[
                entries[runs[top, run, BLANKS if part == RISING else FALLING] - 1] & _POSITION
            ]
    records[record, FEATURE] = runs[top, run, COLUMN]
    records[record, LOW_ROW], records[record, HIGH_ROW] = (far, near) if inside else (near, far)
    records[record, BLANKS_GO_LEFT] = 1 - blank_side if end > blanks else -1

    n_left, n_right = count, 0
    for at in range(start, start + count):
        n_left -= moves[np.uintp(at)]
    for at in range(count):
        is_right = moves[np.uintp(start + at)]
        place = n_left + n_right if is_right else at - n_right
        scratch.spare[np.uintp(place)] = order[np.uintp(start + at)]
        moves[np.uintp(start + at)] = start + place
        n_right += is_right
    for at in range(count):
        order[np.uintp(start + at)] = scratch.spare[at]

    nodes, seed = stack.nodes, stack.nodes[top, SEED]
    nodes[top + 1, START], nodes[top + 1, COUNT], nodes[top, COUNT] = (
        start + n_left,
        n_right,
        n_left,
    )
    nodes[top + 1, DEPTH] = nodes[top, DEPTH] = nodes[top, DEPTH] + 1
    nodes[top + 1, SEED], nodes[top, SEED] = _mix(seed ^ 1), _mix(seed ^ 2)
    nodes[top + 1, N_RUNS] = nodes[top, N_RUNS]


@step
def _divide(
    first: int, last: int, rules: Rules, rows: Rows, stack: Stack, scratch: Scratch
) -> None:
    """Divide some runs between the children, in order. One that is constant gets the column -1."""
    top, nodes, runs = stack.counters[TOP], stack.nodes, stack.runs
    entries, moves, spare = rows.entries, rows.moves, scratch.spare
    border = np.uintp(nodes[top + 1, START])
    n_left, n_right = nodes[top, COUNT], nodes[top + 1, COUNT]
    is_needed = _can_split(rules, n_left if n_left > n_right else n_right, nodes[top, DEPTH])
    for run in range(first, last):
        start = runs[top, run, RISING]
        left, right, one = np.uintp(start), np.uintp(0), np.uintp(1)
        for part in range(FALLING, END + 1 if is_needed else 0):
            stop = runs[top, run, part]
            left_new = right_new = np.uintp(0)
            for entry in range(start, stop):  # without a branch, which would be mispredicted
                value = entries[np.uintp(entry)]
                at, is_new = np.uintp(moves[np.uintp(value & _POSITION)]), np.uintp(value & NEW)
                goes_right = np.uintp(at >= border)
                left_new, right_new = left_new | is_new, right_new | is_new
                entries[left], spare[right] = at | left_new, at | right_new
                left, right = left + one - goes_right, right + goes_right
                left_new, right_new = left_new & -goes_right, right_new & (goes_right - one)
            runs[top, run, part], runs[top + 1, run, part], start = left, right, stop
        for entry in range(np.intp(right)):
            entries[left + np.uintp(entry)] = spare[entry]
        runs[top + 1, run, COLUMN], runs[top + 1, run, RISING] = runs[top, run, COLUMN], left
        for part in range(FALLING, END + 1):
            runs[top + 1, run, part] += np.intp(left)
        for child in range(top, top + 2):
            entry, end = runs[child, run, RISING] + 1, runs[child, run, END]
            has_common = end - entry + 1 < nodes[child, COUNT]
            while not has_common and is_needed and entry < end and entries[np.uintp(entry)] < NEW:
                entry += 1
            if not is_needed or entry > end - (not has_common):
                runs[child, run, COLUMN] = -1


@step
def _push(stack: Stack) -> None:
    """Drop the children's constant runs. The smaller goes on top, which keeps the stack short."""
    as_written()
    top, nodes, runs = stack.counters[TOP], stack.nodes, stack.runs
    n_runs, lower = nodes[top, N_RUNS], 1 * (nodes[top, COUNT] < nodes[top + 1, COUNT])
    n_lower = n_upper = 0
    for run in range(n_runs):
        is_lower, is_upper = (
            runs[top + lower, run, COLUMN] >= 0,
            runs[top + 1 - lower, run, COLUMN] >= 0,
        )
        for field in range(END + 1):
            below, above = runs[top + lower, run, field], runs[top + 1 - lower, run, field]
            runs[top, n_lower, field], runs[top + 1, n_upper, field] = below, above
        n_lower, n_upper = n_lower + is_lower, n_upper + is_upper
    for field in range(N_RUNS):
        below, above = nodes[top + lower, field], nodes[top + 1 - lower, field]
        nodes[top, field], nodes[top + 1, field] = below, above
    nodes[top, N_RUNS], nodes[top + 1, N_RUNS] = n_lower, n_upper
    stack.counters[TOP] += 1
