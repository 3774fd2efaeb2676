"""A linear model that learns from one row at a time."""

import math
from typing import Any

import numpy as np

from likelier.core.lanes import aligned
from likelier.core.threads import blocks, checkpoint
from likelier.core.types import Vector
from likelier.recipe.descent import Descent, Examples, Problem
from likelier.recipe.registers import whole_registers
from likelier.recipe.row_steps import CURRENT, MEAN, OWED, PAID, descend, get, put
from likelier.recipe.scaling import AVERAGED, ORIGIN, SEEN

_PERIOD, _FEW_ROWS = 16, 256
_CELLS_PER_CALL = 2**25
_TALLIES_PER_DOUBLING = 4


class OnlineDescent(Descent):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        d, k = self.widths
        if self.is_sparse:
            self.stride = 1 if k == 1 else whole_registers(k, np.float64)
            size = whole_registers((d + 1) * self.stride, np.float64)
        else:
            self.stride = whole_registers(d + 1, np.float64)
            size = (k + -(k - 1) % 3) * self.stride
        #: The planes that are part of the history. An average is reported in place of the weights.
        self._kept = {"current": CURRENT} if self.is_averaged else {}
        if self.s["l1"]:
            self._kept |= {"l1_paid": PAID, "l1_owed": OWED}
        n_planes = 1 + (OWED if self.s["l1"] else MEAN if self.is_averaged else 1)
        self.planes = _zeros(n_planes, size)
        self.lines = _zeros(6, whole_registers(max(d + 1, k + 2), np.float64))
        self._place = self.stride, self.settings, self.scaling

    def begin(self, theta: Vector | None, history: dict[str, Any], examples: Examples) -> None:
        (d, k), n_rows = self.widths, len(examples.order)
        is_tallied = not self.is_sparse or _is_due(history["clock"][SEEN], n_rows)
        self._take(history, examples, is_tallied)
        if self.is_sparse:
            self._cells = max(examples.X.nnz / examples.X.shape[0], 1.0)
            self.set(period=max(_PERIOD, 2 * d / self._cells), row_length=self._cells)
        else:
            self._cells = d
            is_exact = n_rows < _FEW_ROWS or (self.is_averaged and self.own_rate)
            self.s["period"] = 1 if is_exact else _PERIOD
        if theta is None:
            theta = np.concatenate([np.zeros(d * k), self.scaling[ORIGIN, d:]])
        put(theta, self.planes, MEAN if self.is_averaged else CURRENT, *self._place, self.lines)
        for name, plane in self._kept.items():
            kept = history.get(name) if plane != CURRENT or self.clock[AVERAGED] else None
            start = theta if plane == CURRENT else np.zeros(len(theta))
            put(start if kept is None else kept, self.planes, plane, *self._place, self.lines)

    def run(self) -> float:
        order, cost = self.order, 0.0
        size = int(_CELLS_PER_CALL / (self._cells * self.widths[1])) + 1
        for part in [order] if len(order) <= size else [order[p] for p in blocks(len(order), size)]:
            checkpoint()
            cost += descend(
                *self.X, self.y, self.weights, part, self.settings, self.clock, self.planes,
                self.stride, self.lines,
            )  # fmt: skip
        return cost / len(order)

    def theta(self) -> Vector:
        return self._get(MEAN if self.is_averaged and self.clock[AVERAGED] else CURRENT)

    def finish(self) -> dict[str, Any]:
        for name, plane in self._kept.items():
            self.history[name] = self._get(plane)
        return super().finish()

    def _get(self, plane: int) -> Vector:
        theta = np.empty(self.size)
        get(theta, self.planes, plane, *self._place)
        return theta


def _zeros(n_rows: int, n_columns: int) -> Any:
    array = aligned(n_rows * n_columns, np.float64).reshape(n_rows, n_columns)
    array[:] = 0.0
    return array


def _is_due(seen: float, n_rows: int) -> bool:
    """Whether a sparse batch renews the scales. That visits every column, so it gets rarer."""
    before, after = (int(_TALLIES_PER_DOUBLING * math.log2(n + 1)) for n in (seen, seen + n_rows))
    return after > before
