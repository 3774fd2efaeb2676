"""A linear model that learns from one row at a time."""

from typing import Any

import numpy as np

from likelier.core.simd.registers import aligned_zeros, whole_registers
from likelier.core.threads import blocks, checkpoint
from likelier.core.types import Vector
from likelier.recipe.stochastic.descent import Descent, Examples, Problem
from likelier.recipe.stochastic.row_steps import (
    CURRENT,
    MEAN,
    MOBILITY,
    OWED,
    PAID,
    descend,
    get,
    put,
)
from likelier.recipe.stochastic.scaling import AVERAGED, FACTOR, ORIGIN, SEEN

_PERIOD, _FEW_ROWS, _SPILL = 16, 256, 8
_CELLS_PER_CALL = 2**25


class OnlineDescent(Descent):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        d, k = self.widths
        if self.is_sparse:
            self.stride, size = k, whole_registers(self.size + _SPILL, np.float64)
        else:
            self.stride = whole_registers(d + 1, np.float64)
            size = (k + -(k - 1) % 3) * self.stride
        #: The planes that are part of the history. An average is reported in place of the weights.
        self._kept = {"current": CURRENT} if self.is_averaged else {}
        if self.s["l1"]:
            self._kept |= {"l1_paid": PAID, "l1_owed": OWED}
        n_planes = 1 + (OWED if self.s["l1"] else MEAN if self.is_averaged else 1)
        self.planes = aligned_zeros((n_planes, size), np.float64)
        length = whole_registers(max(self.stride, k + 2), np.float64)
        self.lines = aligned_zeros((6, length), np.float64)
        self._moved_by: Any = None
        #: For each sparse row, its product with the direction of its step, or 0 if not yet known.
        self._norms = np.zeros(0)

    def begin(self, theta: Vector | None, history: dict[str, Any], examples: Examples) -> None:
        (d, k), n_rows = self.widths, len(examples.order)
        is_tallied = not self.is_sparse or _is_due(history["clock"][SEEN], n_rows)
        self._take(history, examples, is_tallied)
        if self.is_sparse:
            self._norms = np.zeros(examples.X.shape[0])
            self._cells = max(examples.X.nnz / examples.X.shape[0], 1.0)
            self.set(period=max(_PERIOD, 2 * d / self._cells), row_length=self._cells)
        else:
            self._cells = d
            is_exact = n_rows < _FEW_ROWS or (self.is_averaged and self.own_rate)
            self.s["period"] = 1 if is_exact else _PERIOD
        if theta is None:
            theta = np.zeros(self.size)
            theta[-k:] = self.scaling[ORIGIN, d:]
        self._put(theta, MEAN if self.is_averaged else CURRENT)
        for name, plane in self._kept.items():
            kept = history.get(name) if plane != CURRENT or self.clock[AVERAGED] else None
            start = theta if plane == CURRENT else np.zeros(len(theta))
            self._put(start if kept is None else kept, plane)

    def run(self) -> float:
        order, cost = self.order, 0.0
        size = int(_CELLS_PER_CALL / (self._cells * self.widths[1])) + 1
        for part in [order] if len(order) <= size else [order[p] for p in blocks(len(order), size)]:
            checkpoint()
            cost += descend(
                *self.X, self.y, self.weights, part, self.settings, self.clock, self.planes,
                self.stride, self.lines, self._norms,
            )  # fmt: skip
        return cost / len(order)

    def theta(self) -> Vector:
        return self._get(MEAN if self.is_averaged and self.clock[AVERAGED] else CURRENT)

    def finish(self) -> dict[str, Any]:
        for name, plane in self._kept.items():
            self.history[name] = self._get(plane)
        self._norms = self._norms[:0].copy()
        return super().finish()

    def _put(self, theta: Vector, plane: int) -> None:
        if not self.is_sparse:
            put(theta, self.planes, plane, self.stride, self.scaling, self.lines, self.settings)
            return
        d, k = self.widths
        if self._moved_by is not self.history["tally"]:
            mobility = self.planes[MOBILITY, : d * k].reshape(d, k)
            np.square(self.scaling[FACTOR, :d, None], out=mobility)
            self._moved_by = self.history["tally"]
        self.planes[plane, : self.size] = theta
        self.planes[plane, d * k : self.size] = (
            theta[d * k :] + self._at_origin(theta) if plane <= MEAN else 0.0
        )

    def _get(self, plane: int) -> Vector:
        if self.is_sparse:
            theta = self.planes[plane, : self.size].copy()
            theta[-self.widths[1] :] -= self._at_origin(theta)
        else:
            theta = np.empty(self.size)
            get(theta, self.planes, plane, self.stride, self.scaling, *self.widths)
        return theta

    def _at_origin(self, theta: Vector) -> Any:
        if not len(self.shifted):
            return 0.0
        return self.scaling[ORIGIN, self.shifted] @ theta.reshape(-1, self.widths[1])[self.shifted]


def _is_due(seen: float, n_rows: int) -> bool:
    """Whether a sparse batch renews the scales. That visits every column, so it waits till the
    rows have doubled.
    """
    return int(seen + n_rows).bit_length() > int(seen).bit_length()
