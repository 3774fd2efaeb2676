"""The first step on a node: its sums and impurity, its rows' values, and its columns."""

import math

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written
from likelier.tree.presort import END
from likelier.tree.state import (
    COUNT,
    DEPTH,
    FEATURE,
    IMPURITY,
    N_DRAWN,
    N_LEVELS,
    N_RECORDS,
    N_RUNS,
    N_SLOTS,
    OFFSET,
    SEED,
    START,
    TIE,
    TOP,
    WEIGHT,
    Rows,
    Rules,
    Stack,
)

_TIE = 1e-11  # of a node's impurity


@inline
def mix(seed: int) -> int:
    """The next of a sequence of 62 random bits, by the SplitMix64 generator."""
    x = np.uint64(seed) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int(np.intp((x ^ x >> np.uint64(31)) >> np.uint64(2)))


@inline
def _below(seed: int, limit: int) -> int:
    return (seed >> 31) * limit >> 31


@inline
def can_split(rules: Rules, count: int, depth: int) -> bool:
    return count >= rules.min_split and depth < rules.max_depth


@step
def open_node(rules: Rules, rows: Rows, stack: Stack) -> bool:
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
                excess = target - rows.targets[np.uintp(first_row * m + o)]
                rows.values[np.uintp(at * m + o)] = excess
                out[record, 2 + o] += weight * excess

    impurity, n_slots = 0.0, 0
    for slot in range(width):  # only the classes that are present get a slot
        mean = out[record, 2 + slot] / whole
        if rules.is_classes and mean > 0:
            impurity += whole * mean * (-math.log(mean) if rules.is_logarithmic else 1.0 - mean)
        means[3, slot] = n_slots if rules.is_classes else mean
        mean += 0.0 if rules.is_classes else rows.targets[first_row * m + slot]
        out[record, 2 + slot] = mean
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
            elif target > 0 and excess != 0:
                impurity += weight * target * math.log(target / means[0, o])
    out[record, 0], out[record, 1] = whole, 0.0 if is_pure else impurity
    stack.facts[WEIGHT], stack.facts[IMPURITY], stack.facts[TIE] = whole, impurity, _TIE * impurity
    stack.counters[N_SLOTS] = n_slots
    if is_pure or not impurity > 0 or not can_split(rules, count, depth):
        return False
    _draw_columns(rules, stack)
    return True


@step
def _draw_columns(rules: Rules, stack: Stack) -> None:
    """Where columns tie, the first wins, so each node starts from a different one.

    A sample of the columns counts those that are constant here too.
    """
    as_written()
    top = stack.counters[TOP]
    seed, n_runs, n_drawn = stack.nodes[top, SEED], stack.nodes[top, N_RUNS], 0
    is_sampled = rules.max_features < rules.n_features
    for draw in range(rules.max_features if is_sampled else 0):
        seed = mix(seed)
        n_drawn += _below(seed, rules.n_features - draw) < n_runs - n_drawn
    for run in range((n_drawn + 8 if n_drawn + 8 < n_runs else n_runs) if is_sampled else 0):
        seed = mix(seed)
        other = run + _below(seed, n_runs - run)
        for field in range(END + 1):
            kept = stack.runs[top, run, field]
            stack.runs[top, run, field] = stack.runs[top, other, field]
            stack.runs[top, other, field] = kept
    stack.counters[N_DRAWN] = n_drawn if is_sampled else n_runs
    stack.counters[OFFSET] = 0 if is_sampled else _below(seed, n_runs)
