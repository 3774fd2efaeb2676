"""Complete rows as bit sets, and their division into the cells of a table.

Each state has a bit for each row. A *piece* is some rows of one 64-bit word that weigh the same,
and a *cell* is the list of pieces in one configuration of some variables. Only cells that have rows
exist, so time and memory follow the configurations seen, and never exceed one piece for each row.
"""

from typing import NamedTuple

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.jit import inline, jit, step
from likelier.core.simd.count_lanes import count_common, count_ones
from likelier.core.simd.lanes import Lanes, aligned, as_written, fill, lanes_of, load, padded
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector
from likelier.graphical.graph import starts_of

LANES = lanes_of(np.float64)


class Rows(NamedTuple):
    """`bits` is by strip of `LANES` states, then word, then state. A strip has `stride` entries.

    `sizes` counts only the states that occur. `offsets`, `masks` and `weights` describe the *runs*:
    the pieces before any division.
    """

    bits: Index
    stride: int
    sizes: Index
    starts: Index
    offsets: Index
    masks: Index
    weights: Vector
    total: float


class Cells(NamedTuple):
    """Room for several divisions of the rows, called levels.

    A piece is its run and its mask. Of a level's `counts[level]` cells, each has its first piece in
    `bounds`, and in `origins` the cell that it was split from.
    """

    runs: Matrix
    masks: Matrix
    bounds: Matrix
    origins: Matrix
    counts: Index


def pack(codes: Matrix, sizes: Index, weights: Vector) -> Rows:
    """`codes` has a line for each variable, and no blank."""
    if weights.min() < weights.max():
        order = np.argsort(weights, kind="stable")
        codes, weights = codes.take(order, axis=1), weights[order]
    n_rows, n_words = len(weights), -(-len(weights) // 64)
    check_memory(
        16.0 * sizes.sum() * n_words, "The table's bit sets", "Merge or drop columns' rare levels."
    )
    starts = starts_of(sizes)
    lines = np.zeros((starts[-1], n_words), np.int64)
    parallel_map(
        lambda part: _set_bits(codes[part], starts[part], lines), tasks(len(sizes), n_rows)
    )
    is_seen = lines.any(axis=1)
    sizes = np.add.reduceat(is_seen, starts[:-1], dtype=np.intp)
    seen = np.flatnonzero(is_seen)
    strips = aligned(padded(len(seen), np.float64) * n_words, np.int64).reshape(-1, n_words, LANES)
    np.take(lines, np.resize(seen, (len(strips), LANES)), 0, strips.transpose(0, 2, 1), "clip")

    firsts = np.union1d(np.arange(0, n_rows, 64), np.flatnonzero(np.diff(weights)) + 1)
    lengths = np.diff(firsts, append=n_rows).astype(np.uint64)
    masks = (np.uint64(2**64 - 1) >> (64 - lengths) << (firsts % 64).astype(np.uint64)).view(int)
    offsets = firsts // 64 * LANES
    runs = offsets, masks, weights[firsts], float(weights.sum())
    return Rows(strips.ravel(), n_words * LANES, sizes, starts_of(sizes), *runs)


def new_cells(rows: Rows, n_levels: int) -> Cells:
    """Level 0 is one cell of all the rows."""
    shape, n_runs = (n_levels, 64 * (rows.stride // LANES) + 2), len(rows.masks)
    cells = Cells(
        np.empty(shape, np.uint32),
        np.empty(shape, np.int64),
        np.empty(shape, np.uint32),
        np.empty(shape, np.uint32),
        np.ones(n_levels, np.intp),
    )
    cells.runs[0, :n_runs], cells.masks[0, :n_runs] = np.arange(n_runs), rows.masks
    cells.bounds[:, 0], cells.bounds[0, 1], cells.origins[0, 0] = 0, n_runs, 0
    return cells


@jit
def _set_bits(codes: Matrix, starts: Index, lines: Matrix) -> None:
    n_rows = codes.shape[1]
    for v in range(len(codes)):
        for bit in range(64):  # neighbouring rows would wait for each other's word
            for word in range((n_rows + 63 - bit) >> 6):
                state = np.uintp(starts[v] + codes[v, np.uintp(64 * word + bit)])
                lines[state, np.uintp(word)] |= 1 << bit


@step
def split(rows: Rows, cells: Cells, source: int, level: int, v: int) -> None:
    """Divide the cells of the level `source` by a variable's states, into `level`."""
    as_written()
    runs, masks, bounds = cells.runs, cells.masks, cells.bounds
    a, b, used, count = np.uintp(source), np.uintp(level), np.uintp(0), 0
    for cell in range(cells.counts[a]):
        for state in range(rows.starts[v], rows.starts[v + 1]):
            place, before = state // LANES * rows.stride + state % LANES, used
            for piece in range(bounds[a, cell], bounds[a, cell + 1]):
                run = runs[a, piece]
                mask = masks[a, piece] & rows.bits[np.uintp(place + rows.offsets[run])]
                runs[b, used], masks[b, used] = run, mask
                used += np.uintp(mask != 0)
            bounds[b, count + 1], cells.origins[b, count] = used, cell
            count += int(used > before)
    cells.counts[b] = count


@inline
def weight_of(rows: Rows, cells: Cells, level: int, cell: int) -> float:
    at, total = np.uintp(level), 0.0
    for piece in range(cells.bounds[at, cell], cells.bounds[at, cell + 1]):
        total += rows.weights[cells.runs[at, piece]] * count_ones(cells.masks[at, piece])
    return total


@inline
def weights_by_state(rows: Rows, cells: Cells, level: int, cell: int, strip: int) -> Lanes:
    """The weight of a cell's rows that have each of a strip's states."""
    at, totals = np.uintp(level), fill(rows.weights, 0.0)
    for piece in range(cells.bounds[at, cell], cells.bounds[at, cell + 1]):
        run, masks = cells.runs[at, piece], fill(rows.bits, cells.masks[at, piece])
        words = load(rows.bits, strip * rows.stride + rows.offsets[run])
        totals += count_common(words, masks) * rows.weights[run]
    return totals
