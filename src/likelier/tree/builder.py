"""Growing a tree on every core: large nodes by sharing their columns, then whole subtrees."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import uncompiled
from likelier.core.threads import Backlog, blocks, checkpoint, parallel_map, thread_count
from likelier.core.types import Array, Data, Index, Matrix, Vector
from likelier.tree import oblique
from likelier.tree.assembly import Records, assemble
from likelier.tree.growth import CHOOSE, DIVIDE, EVERY_STEP, OPEN, PUSH, SEARCH, has_room, work
from likelier.tree.presort import END, NEW, RISING, presort
from likelier.tree.state import (
    COUNT,
    CUT,
    DEPTH,
    GAIN,
    IMPURITY,
    N_DRAWN,
    N_LISTED,
    N_RECORDS,
    N_RUNS,
    PART,
    RUN,
    START,
    TIE,
    TOP,
    Levels,
    Rows,
    Rules,
    Scratch,
    Stack,
)
from likelier.tree.structure import Tree

_ALL = 2**62
_ENTRIES_PER_CALL = (2**16, 2**23)  # between chances to share work, and for Ctrl-C
_SHARED_ENTRIES = 2**19  # from which a node's columns are worth sharing among threads
_TASK_ENTRIES = 2**14  # for each thread, at least
_NUMBERS_PER_BUFFER = 2**18


class Problem(NamedTuple):
    """What to grow a tree on. `targets` has a column for each output.

    A class's target counts on from the classes of the earlier outputs, whose numbers are `sizes`;
    a number has the size 1. `n_levels` is 0 for a column of numbers.
    """

    X: Data
    targets: Matrix
    sizes: tuple[int, ...]
    n_levels: Index
    is_oblique: bool
    seed: int


class _Node(NamedTuple):
    fields: Index
    runs: Matrix
    size: int  # its entries


def grow(problem: Problem, weights: Vector, rules: Rules, advance: Callable[[float], None]) -> Tree:
    """The tree of the rows that have weight. `advance` is told shares of the work that sum to 1."""
    return _Builder(problem, weights, rules, advance).build()


class _Builder:
    def __init__(
        self, problem: Problem, weights: Vector, rules: Rules, advance: Callable[[float], None]
    ) -> None:
        X, present = problem.X, np.flatnonzero(weights)
        n, m = len(present), rules.n_outputs
        if X.shape[0] >= NEW // 2:
            raise ValueError(f"A tree takes fewer than {NEW // 2:,} rows.")
        self._width, self._most_levels = sum(problem.sizes), min(int(problem.n_levels.max()), n) + 1
        size = (
            4.0 * X.size
            + n * (40 + 12 * m)
            + 8.0 * self._most_levels * self._width * thread_count()
        )
        check_memory(size, "Growing this tree", "Use fewer rows, columns or levels.")
        self._problem, self._rules, self._advance = problem, rules, advance
        self._is_level = np.append(problem.n_levels > 0, False)  # the last is an oblique one
        entries, runs, self._common = presort(
            X, present, self._is_level[:-1], n * problem.is_oblique
        )
        self._rows = Rows(
            entries,
            problem.targets.ravel(),
            weights,
            present.astype(np.int32),
            np.empty(n),
            np.empty(n * m, np.int32),
            np.empty(n * m),
            np.empty(n, np.int32),
        )
        self._root = _node(np.array([0, n, 0, problem.seed, len(runs)]), runs)
        self._records: list[Records] = []
        self._obliques: dict[tuple[int, int], oblique.Split] = {}

    def build(self) -> Tree:
        threads, waiting, subtrees = thread_count(), [self._root], []
        largest = max(self._root.size // threads, _SHARED_ENTRIES) if threads > 1 else _ALL
        while waiting:
            checkpoint()
            node = waiting.pop()
            is_oblique = self._problem.is_oblique and node.fields[COUNT] >= oblique.MIN_ROWS
            if is_oblique or node.size > largest:
                waiting += self._split(node)
            else:
                subtrees.append(node)
        backlog = Backlog(sorted(subtrees, key=lambda node: node.size))
        backlog.clear(
            lambda node: self._finish(node, backlog), 1 + self._root.size // _TASK_ENTRIES
        )
        del self._rows
        return assemble(
            self._problem.X, self._common, self._problem.sizes, self._records, self._obliques
        )

    def _finish(self, node: _Node, backlog: Backlog[_Node]) -> None:
        """Grow a subtree. While a thread is idle, hand it the largest of the nodes that wait."""
        stack, room = self._stack(node, 2 * node.fields[COUNT]), self._room(node)
        budget = int(np.clip(self._root.size // (8 * thread_count()), *_ENTRIES_PER_CALL))
        while stack.counters[TOP] >= 0:
            checkpoint()
            work(EVERY_STEP, 0, _ALL, budget, self._rules, self._rows, stack, *room)
            top = stack.counters[TOP]
            if top > 0 and backlog.is_idle:
                backlog.add(_copy(stack, 0))
                stack.nodes[:top], stack.runs[:top] = (
                    stack.nodes[1 : top + 1],
                    stack.runs[1 : top + 1],
                )
                stack.counters[TOP] -= 1
            if top < 0 or not uncompiled(has_room)(stack):
                self._collect(stack)

    def _split(self, node: _Node) -> list[_Node]:
        """Split one node, and give its children."""
        stack, room = self._stack(node, 1), self._room(node)
        n_parts = min(3 * thread_count(), node.size // (_SHARED_ENTRIES // 4)) or 1

        def do(steps: int, room: tuple, part: slice = slice(0, _ALL), stack: Stack = stack) -> bool:
            return work(steps, part.start, part.stop, 0, self._rules, self._rows, stack, *room)

        def search(part: slice) -> tuple:
            own = self._room(node, room[0].spare)
            own[0].best[:] = room[0].best
            do(SEARCH, own, part)
            return own

        if do(OPEN, room):
            n_drawn, tie = stack.counters[N_DRAWN], stack.facts[TIE]
            for found in parallel_map(search, blocks(n_drawn, -(-n_drawn // n_parts))):
                room = found if found[0].best[GAIN] > room[0].best[GAIN] + tie else room
            do(SEARCH, room, slice(n_drawn, _ALL))  # only if none of the drawn columns can split
            chosen = self._try_oblique(node, stack, room, do) if self._problem.is_oblique else stack
            if do(CHOOSE, room, stack=chosen):
                parts = blocks(len(node.runs), -(-len(node.runs) // n_parts))
                parallel_map(lambda part: do(DIVIDE, self._room(node), part), parts)
                do(PUSH, room)
        self._collect(stack)
        return [_copy(stack, place) for place in range(stack.counters[TOP] + 1)]

    def _try_oblique(
        self, node: _Node, stack: Stack, room: tuple, do: Callable[..., bool]
    ) -> Stack:
        """If a combination of columns is better, make it the best in `room`, and give its stack."""
        start, count = node.fields[[START, COUNT]]
        rows = self._rows.order[start : start + count]
        entries = self._rows.entries
        best = room[0].best
        first, column = len(entries) - 1 - count, len(self._is_level) - 1
        drawn = stack.runs[0, : max(stack.counters[N_DRAWN], 1), 0]
        beside, trial = stack._replace(runs=np.empty_like(stack.runs[:1])), self._room(node)

        def cut(values: Vector) -> tuple[float, Index, Index]:
            """The best gain along some values of the node's rows, and those on either side."""
            order, n_known = np.argsort(values), np.count_nonzero(~np.isnan(values))
            is_new = np.diff(np.nan_to_num(values[order], nan=1e300), prepend=-np.inf) > 0
            entries[first:-1] = start + order + NEW * is_new
            beside.runs[:] = column, first, first + n_known, first + n_known, first + count
            trial[0].best[[GAIN, RUN]] = self._rules.min_gain, -1
            do(SEARCH, trial, slice(0, 1), beside)
            is_cut = trial[0].best[RUN] >= 0 and trial[0].best[PART] == RISING
            place = int(trial[0].best[CUT]) - first if is_cut else 0
            return trial[0].best[GAIN] * is_cut, order[:place], order[place:n_known]

        problem, weights = self._problem, self._rows.weights[rows]
        numbers = np.sort(drawn[~self._is_level[drawn]])
        targets = oblique.as_numbers(problem.targets[rows], self._rules.is_classes)
        gains = max(best[GAIN], 0) + stack.facts[TIE], stack.facts[IMPURITY]
        found = oblique.best_split(problem.X, rows, numbers, targets, weights, cut, *gains)
        if found is None:
            return stack
        best[:], self._obliques[start, node.fields[DEPTH]] = trial[0].best, found
        return beside

    def _stack(self, node: _Node, n_records: int) -> Stack:
        height = int(n_records).bit_length() + 1
        n_records = min(n_records, _NUMBERS_PER_BUFFER // (self._width + 6) + 1)
        stack = Stack(
            np.empty((height, 5), np.intp),
            np.empty((height, len(node.runs), END + 1), np.intp),
            np.zeros(6, np.intp),
            np.empty(3),
            np.empty((4, self._width)),
            np.empty((n_records, 8), np.int32),
            np.empty((n_records, 2 + self._width)),
            np.empty(2 * (self._most_levels + n_records), np.int32),
        )
        stack.nodes[0], stack.runs[0] = node.fields, node.runs
        return stack

    def _room(self, node: _Node, spare: Array | None = None) -> tuple[Scratch, Any]:
        spare = np.empty(node.fields[COUNT] + 1, np.uint32) if spare is None else spare
        scratch = Scratch(np.zeros(5), np.empty(self._width + 2), spare)
        if not self._is_level.any():
            return scratch, None
        size = min(self._most_levels, node.fields[COUNT])
        sums, marks = np.empty((size, self._width + 2)), np.empty((3, size), np.intp)
        return scratch, Levels(self._is_level, sums, np.empty(size), marks)

    def _collect(self, stack: Stack) -> None:
        count, n_listed = stack.counters[N_RECORDS], stack.counters[N_LISTED]
        found = Records(
            stack.records[:count].copy(),
            stack.values[:count].copy(),
            stack.listed[:n_listed].copy(),
        )
        stack.counters[N_RECORDS] = stack.counters[N_LISTED] = 0
        self._records.append(found)
        self._advance(found.rows_in_leaves() / self._root.fields[COUNT])


def _copy(stack: Stack, place: int) -> _Node:
    return _node(stack.nodes[place].copy(), stack.runs[place, : stack.nodes[place, N_RUNS]].copy())


def _node(fields: Index, runs: Matrix) -> _Node:
    return _Node(fields, runs, int((runs[:, END] - runs[:, RISING]).sum()))
