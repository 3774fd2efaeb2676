"""The scales of the columns and the target, which default steps follow.

A tally has a column for each of X's, then one for each target. Its sums are taken about the first
value seen, so an offset costs no digits, and a stream only adds to it. For sparse rows it is in
Fortran order, so that a column's numbers share a cache line.
"""

import math
from typing import Any

import numpy as np

from likelier.core.jit import in_order, inline, jit, step
from likelier.core.simd.lanes import as_written, lesser, prefetch, where
from likelier.core.simd.registers import copies, read_doubles, read_some, span, write_some, zero
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe import formulas

#: A tally's rows. `COUNT` is of the values that equal the least; if sparse, of those stored.
PIVOT, SUM, SQUARES, LEAST, COUNT = range(5)
#: A clock's entries: rows tallied, seen and learnt from; the weight seen; updates made; rows in the
#: average; and what stalls have left of the rate.
TALLIED, SEEN, ROWS, WEIGHT, STEPS, AVERAGED, CUT = range(7)
#: The rows of the scaling: a column is read as (x - origin) * factor, and an output is scored as
#: origin + factor * value. `GAIN` is 1 over the size of that output's slopes.
ORIGIN, FACTOR, GAIN = range(3)

_FLAGS = "is_sparse is_regression is_linear is_raw has_intercept has_own_units nesterov"
_INTEGERS = (
    "loss n_columns n_targets n_outputs schedule period row_length rule code_layer seed n_row_tasks"
)
_NUMBERS = (
    "corner rate power l1 l2 average momentum beta_2 epsilon noise sparsity own_pull "
    "unit pull baseline mean_norm n_used stiffness cost last_cost share"
)
#: What compiled loops know of a recipe, and what they find out about the data.
SETTINGS = np.dtype(
    [(name, np.int64) for name in f"{_FLAGS} {_INTEGERS}".split()]
    + [(name, np.float64) for name in _NUMBERS.split()]
)
_BLOCK_ROWS, _AHEAD = 32, 48


@jit
def observe(
    X: Vector, columns: Any, starts: Any, y: Vector, order: Index, settings: Any, clock: Vector,
    tally: Matrix, scaling: Matrix,
) -> bool:  # fmt: skip
    """Tally the rows in `order`, and renew the scaling. False if a sum is not finite."""
    as_written()
    s, is_first = settings[0], clock[TALLIED] == 0
    if starts is None:
        _tally_dense(X, s.n_columns, order, tally, zero(), is_first)
        if s.is_regression:
            _tally_dense(y, s.n_targets, order, tally, s.n_columns, is_first)
    else:
        for i in range(len(order)):
            row = order[i]
            for entry in range(starts[row], starts[row + 1]):
                if entry + _AHEAD < len(columns):
                    prefetch(tally, columns[np.uintp(entry + _AHEAD)] * len(tally) + SQUARES, 1)
                _tally_one(tally, np.uintp(columns[np.uintp(entry)]), X[np.uintp(entry)])
            for c in range(s.n_targets if s.is_regression else 0):
                _tally_one(tally, np.uintp(s.n_columns + c), y[row * s.n_targets + c])
    clock[TALLIED] += len(order)
    _scale_outputs(s, clock[TALLIED], tally, scaling)
    return _scale_columns(s, clock[TALLIED], tally, scaling) + s.baseline < np.inf


@step
def _tally_dense(
    X: Vector, n_columns: int, order: Index, tally: Matrix, first: int, is_first: bool
) -> None:
    as_written()
    size = tally.shape[1]
    for j in range(n_columns if is_first else 0):
        tally[PIVOT, first + j] = tally[LEAST, first + j] = X[order[0] * n_columns + j]
    for start in range(0, len(order), _BLOCK_ROWS):
        end = start + _BLOCK_ROWS if start + _BLOCK_ROWS < len(order) else len(order)
        for j in range(0, n_columns, span(tally)):
            at, n = first + j, n_columns - j
            pivot, sums = read_some(tally, at, n), read_some(tally, at + SUM * size, n)
            squares = read_some(tally, at + SQUARES * size, n)
            least, tied = (
                read_some(tally, at + LEAST * size, n),
                read_some(tally, at + COUNT * size, n),
            )
            for i in range(start, end):
                if i + _BLOCK_ROWS < len(order):
                    prefetch(X, order[i + _BLOCK_ROWS] * n_columns + j, 1)
                x = read_doubles(X, order[i] * n_columns + j, n)
                sums += x - pivot
                squares += (x - pivot) * (x - pivot)
                tied = where(x < least, copies(tally, 1), where(x <= least, tied + 1.0, tied))
                least = lesser(x, least)
            write_some(tally, at + SUM * size, n, sums)
            write_some(tally, at + SQUARES * size, n, squares)
            write_some(tally, at + LEAST * size, n, least)
            write_some(tally, at + COUNT * size, n, tied)


@inline
def _tally_one(tally: Matrix, j: np.uintp, x: float) -> None:
    count, pivot = tally[COUNT, j], tally[PIVOT, j]
    if count == 0:
        pivot = tally[PIVOT, j] = x
    sums, squares = tally[SUM, j] + (x - pivot), tally[SQUARES, j] + (x - pivot) * (x - pivot)
    tally[SUM, j], tally[SQUARES, j], tally[COUNT, j] = sums, squares, count + 1


@step
def _scale_outputs(s: Any, n_rows: float, tally: Matrix, scaling: Matrix) -> None:
    """Also the typical `unit` of a score and `pull` of a slope, and the cost of a blind guess."""
    as_written()
    units = pulls = squares = 0.0
    for j in range(s.n_columns, s.n_columns + s.n_outputs):
        origin, unit, pull = 0.0, 1.0, 1.0
        if s.is_regression:
            offset = tally[SUM, j] / n_rows
            origin, variance = (
                tally[PIVOT, j] + offset,
                tally[SQUARES, j] / n_rows - offset * offset,
            )
            squares += variance + origin * origin
            if not s.has_intercept:
                origin, variance = 0.0, variance + origin * origin
            unit = math.sqrt(variance) if variance > 0 else 1e-6 * abs(origin)
            unit += s.has_own_units and unit == 0
            pull = 2 * unit if s.loss == formulas.SQUARED_INSENSITIVE else unit
            if s.loss == formulas.POISSON:
                pull = origin if origin > 0 else 1.0
                origin, unit = math.log(pull), 1.0
            elif s.loss == formulas.INSENSITIVE:
                pull = 1.0
            elif s.loss == formulas.HUBER and s.corner < unit:
                pull = s.corner
        if s.loss == formulas.OWN and s.own_pull > 0:
            pull = s.own_pull
        scaling[ORIGIN, j], scaling[FACTOR, j], scaling[GAIN, j] = origin, unit, 1 / pull
        units, pulls = units + unit * unit, pulls + pull * pull
    s.unit = math.sqrt(units / s.n_outputs) if units > 0 else 1.0
    s.pull = math.sqrt(pulls / s.n_outputs) if pulls > 0 else 1.0
    s.baseline = s.unit * s.pull * s.n_outputs
    if s.is_regression and s.is_raw:  # it starts from zero
        s.baseline += formulas.terms(s.loss, s.corner, 0.0, math.sqrt(squares))[0]
    s.baseline += 0 * squares  # not finite, if they are not
    for j in range(s.n_columns, s.n_columns + s.n_outputs):
        if s.is_raw:
            scaling[ORIGIN, j], scaling[FACTOR, j], scaling[GAIN, j] = 0.0, 1.0, 1.0
        elif not s.has_own_units:
            scaling[FACTOR, j], scaling[GAIN, j] = s.unit, 1 / s.pull


@step
def _scale_columns(s: Any, n_rows: float, tally: Matrix, scaling: Matrix) -> float:
    """A column's scale is its spread among the rows that do not share its least value.

    The standard deviation would make a rare indicator or a border pixel huge. A sparse column
    keeps its zeros unless nearly all its values are far from zero.
    """
    as_written()
    # A linear model's penalty is on the raw weights, so it stiffens columns in small units.
    extra = s.l2 * s.unit / s.pull if s.is_linear else 0.0
    checked = used = norm = stiffness = 0.0
    for j in range(s.n_columns):
        checked += tally[SQUARES, j] + 0 * tally[PIVOT, j]
        count = tally[COUNT, j] if s.is_sparse else n_rows
        origin = factor = 0.0
        if count > 0:
            pivot, offset, share = tally[PIVOT, j], tally[SUM, j] / count, count / n_rows
            mean = share * (pivot + offset)
            variance = share * (tally[SQUARES, j] / count - offset * offset)
            if not s.is_sparse:
                share = 1 - (tally[COUNT, j] - 1) / n_rows
            else:
                variance += mean * (pivot + offset) * (1 - share)
            if not s.has_intercept or (s.is_sparse and mean * mean < 9 * variance):
                variance += mean * mean
            elif count < n_rows:
                origin = mean
            else:
                origin = pivot + (_coarse(offset, math.sqrt(variance)) if variance > 0 else 0.0)
            if variance > 0:
                factor = 1 / math.sqrt(variance / share + extra)
                used, norm = used + 1, norm + variance * factor * factor
                stiffness += variance * factor * factor * factor * factor
        scaling[ORIGIN, j], scaling[FACTOR, j] = (0.0, 1.0) if s.is_raw else (origin, factor)
    s.n_used, s.mean_norm = used + 1, norm + (s.has_intercept or norm == 0)
    s.stiffness = 1.0 if s.is_raw or norm == 0 else stiffness / norm
    if s.is_sparse and s.is_linear and not s.is_raw:  # a stream may yet bring the other columns
        for j in range(s.n_columns):
            if tally[COUNT, j] == 0:
                scaling[FACTOR, j] = math.sqrt(s.stiffness)
    return checked


@in_order
def _coarse(offset: float, spread: float) -> float:
    """`offset` to 1/500 of `spread`, so that adding it to a distant pivot is exact."""
    return (offset + 2.0**43 * spread) - 2.0**43 * spread
