"""The compiled steps that take a node off a stack and put its children on."""

import numpy as np

from likelier.core.jit import inline, jit, step
from likelier.core.simd.lanes import as_written
from likelier.tree.opening import can_split, mix, open_node
from likelier.tree.presort import BLANKS, COLUMN, END, FALLING, NEW, POSITION, RISING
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
    LEVELS,
    LOW_ROW,
    N_LEVELS,
    N_LISTED,
    N_RECORDS,
    N_RUNS,
    PART,
    RUN,
    SEED,
    START,
    TIE,
    TOP,
    Levels,
    Rows,
    Rules,
    Scratch,
    Stack,
)

#: The steps of a node, as flags. `SEARCH` and `DIVIDE` can be shared among threads by column.
OPEN, SEARCH, CHOOSE, DIVIDE, PUSH = (1 << bit for bit in range(5))
EVERY_STEP = 2 * PUSH - 1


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
        is_open = open_node(rules, rows, stack) if steps & OPEN else True
        if steps & OPEN:
            scratch.best[GAIN], scratch.best[RUN] = rules.min_gain - 2 * stack.facts[TIE], -1
        if is_open and steps & SEARCH:
            search(first, stop, rules, rows, stack, scratch, levels)
        if is_open and steps & CHOOSE:
            is_open = scratch.best[RUN] >= 0
            if is_open:
                _choose(rows, stack, scratch, levels)
                _renumber(rows, stack, scratch)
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


@step
def _choose(rows: Rows, stack: Stack, scratch: Scratch, levels: Levels) -> None:
    """Record the best split, and put each row's side in `moves`."""
    as_written()
    top, record, best = stack.counters[TOP], stack.counters[N_RECORDS] - 1, scratch.best
    start, count, run = stack.nodes[top, START], stack.nodes[top, COUNT], int(best[RUN])
    entries = rows.entries
    order = rows.order
    moves = rows.moves
    records = stack.records
    runs = stack.runs
    part = int(best[PART])
    cut = int(best[CUT])
    blanks = runs[top, run, BLANKS]
    end = runs[top, run, END]
    inside = 0 if part == RISING else 1  # the side, 1 for right, of the entries before the cut
    blank_side = inside if best[HAS_BLANKS] else 1 - inside
    for at in range(start, start + count):
        moves[np.uintp(at)] = 1 - inside
    for entry in range(runs[top, run, part], cut if part != LEVELS else -1):
        moves[np.uintp(entries[np.uintp(entry)] & POSITION)] = inside

    if levels is not None:
        level = -1
        for entry in range(runs[top, run, RISING], end if part == LEVELS else -1):
            at, is_new = entries[np.uintp(entry)] & POSITION, entries[np.uintp(entry)] >= NEW
            level += is_new
            moves[np.uintp(at)] = blank_side = 1 - levels.marks[2, level]
            if is_new and entry < blanks:
                stack.listed[stack.counters[N_LISTED]] = 2 * order[at] + 1 - blank_side
                stack.counters[N_LISTED] += 1
                records[record, N_LEVELS] += 1
    for entry in range(blanks, end):
        moves[np.uintp(entries[np.uintp(entry)] & POSITION)] = blank_side

    near = far = -2  # no threshold
    if part in (RISING, FALLING):
        near, far = order[entries[cut - 1] & POSITION], -1
        if cut < runs[top, run, part + 1]:
            far = order[entries[cut] & POSITION]
        elif end - runs[top, run, RISING] == count:  # no row has the common value
            other_end = runs[top, run, BLANKS if part == RISING else FALLING]
            far = order[entries[other_end - 1] & POSITION]
    records[record, FEATURE] = runs[top, run, COLUMN]
    records[record, LOW_ROW], records[record, HIGH_ROW] = (far, near) if inside else (near, far)
    records[record, BLANKS_GO_LEFT] = 1 - blank_side if end > blanks else -1


@step
def _renumber(rows: Rows, stack: Stack, scratch: Scratch) -> None:
    """Move the rows to their children's positions, and stack the children.

    The left child takes the node's place, and the right goes on top of it.
    """
    as_written()
    top, order, moves = stack.counters[TOP], rows.order, rows.moves
    start, count = stack.nodes[top, START], stack.nodes[top, COUNT]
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
    nodes[top + 1, START] = start + n_left
    nodes[top + 1, COUNT] = n_right
    nodes[top, COUNT] = n_left
    nodes[top + 1, DEPTH] = nodes[top, DEPTH] = nodes[top, DEPTH] + 1
    nodes[top + 1, SEED], nodes[top, SEED] = mix(seed ^ 1), mix(seed ^ 2)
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
    is_needed = can_split(rules, n_left if n_left > n_right else n_right, nodes[top, DEPTH])
    for run in range(first, last):
        start = runs[top, run, RISING]
        left, right, one = np.uintp(start), np.uintp(0), np.uintp(1)
        for part in range(FALLING, END + 1 if is_needed else 0):
            stop = runs[top, run, part]
            left_new = right_new = np.uintp(0)
            for entry in range(start, stop):  # without a branch, which would be mispredicted
                value = entries[np.uintp(entry)]
                at, is_new = np.uintp(moves[np.uintp(value & POSITION)]), np.uintp(value & NEW)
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
        is_lower = runs[top + lower, run, COLUMN] >= 0
        is_upper = runs[top + 1 - lower, run, COLUMN] >= 0
        for field in range(END + 1):
            below, above = runs[top + lower, run, field], runs[top + 1 - lower, run, field]
            runs[top, n_lower, field], runs[top + 1, n_upper, field] = below, above
        n_lower, n_upper = n_lower + is_lower, n_upper + is_upper
    for field in range(N_RUNS):
        below, above = nodes[top + lower, field], nodes[top + 1 - lower, field]
        nodes[top, field], nodes[top + 1, field] = below, above
    nodes[top, N_RUNS], nodes[top + 1, N_RUNS] = n_lower, n_upper
    stack.counters[TOP] += 1
