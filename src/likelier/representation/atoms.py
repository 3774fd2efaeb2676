"""Learning atoms: the codes and the dictionary improve in turn, with momentum on the dictionary."""

import math
from collections.abc import Iterator

import numpy as np

from likelier.core.fold import Sums, fold
from likelier.core.jit import jit
from likelier.core.types import Matrix, Vector
from likelier.representation.axes import principal_axes
from likelier.representation.codes import Lasso, row_blocks
from likelier.representation.eigen import with_signs
from likelier.representation.rows import Rows

_SWEEPS = 12
_ATOM_SWEEPS = 3
_FINER = 0.01  # a sweep is worth making if it gains this share of what the last iteration did


def first_atoms(X: Matrix, count: int, positive: bool, random: np.random.RandomState) -> Matrix:
    """The leading singular vectors, and after them random rows."""
    axes = principal_axes(Rows(X, centre=False), min(count, *X.shape))
    atoms = with_signs(axes.vectors[axes.squares > 0])
    return unit(np.vstack([atoms, _random_atoms(X, count - len(atoms), random)]), positive)


def unit(atoms: Matrix, positive: bool) -> Matrix:
    atoms = atoms.clip(0) if positive else atoms
    lengths = np.linalg.norm(atoms, axis=1, keepdims=True)
    return np.ascontiguousarray(atoms / np.where(lengths > 0, lengths, 1.0))


def learn(
    X: Matrix,
    atoms: Matrix,
    codes: Matrix,
    alpha: float,
    positive: tuple[bool, bool],
    random: np.random.RandomState,
) -> Iterator[tuple[Matrix, Matrix, float]]:
    """Atoms, codes and their cost, which never rises. `positive` is for atoms, then codes."""
    squares, cost, gain, streak = float(np.vdot(X, X)), math.inf, 0.0, 0
    before, spare = atoms, np.empty_like(codes)
    cells = row_blocks(len(X), len(atoms))[0].stop * X.shape[1]

    def summarise(block: Matrix, start: Matrix, out: Matrix) -> Sums:
        out[:] = start
        lasso.improve(block, out, np.full(len(out), _FINER * gain / len(X)), _SWEEPS)
        return Sums((out.T @ out, out.T @ block, np.abs(out).sum()))

    while True:
        momentum = min(streak / (streak + 2), 0.95)
        trial = unit(atoms + momentum * (atoms - before), positive[0])
        lasso = Lasso(trial, alpha, positive[1])
        usage, pull, length = fold(
            summarise, X, codes, spare, cells=cells, size=atoms.size, is_costly=True
        )
        _improve_atoms(usage, pull, trial, np.empty(X.shape[1]), positive[0])
        misfit = squares - np.vdot(trial, 2 * pull - usage @ trial)
        if misfit < 1e-6 * squares:  # that cancelled
            misfit = np.square(X - spare @ trial).sum()
        new = float(misfit / 2 + alpha * length)
        if new > cost and streak:
            streak = 0
            continue
        gain, streak = max(cost - new, 0.0) if cost < math.inf else 1e-3 * new, streak + 1
        before, atoms, codes, spare, cost = atoms, trial, spare, codes, new
        if len(unused := np.flatnonzero(usage.diagonal() == 0)):
            atoms[unused] = unit(_random_atoms(X, len(unused), random), positive[0])
            before[unused] = atoms[unused]
        yield atoms, codes, cost


def _random_atoms(X: Matrix, count: int, random: np.random.RandomState) -> Matrix:
    """Rows with a little noise, so that no two are the same."""
    rows = unit(X[random.randint(len(X), size=count)], False)
    return rows + random.normal(0, 0.01 / X.shape[1] ** 0.5, rows.shape)


@jit
def _improve_atoms(usage: Matrix, pull: Matrix, atoms: Matrix, new: Vector, positive: bool) -> None:
    """Each atom in turn becomes the best in the unit ball, given the codes and the others."""
    for _ in range(_ATOM_SWEEPS):
        for j in range(len(atoms)):
            if usage[j, j] == 0.0:
                continue
            for c in range(len(new)):
                new[c] = pull[j, c]
            for k in range(len(atoms)):
                shared = usage[j, k]
                if k != j and shared != 0.0:
                    for c in range(len(new)):
                        new[c] -= shared * atoms[k, c]
            squares, inverse = 0.0, 1 / usage[j, j]
            for c in range(len(new)):
                new[c] = 0.0 if positive and new[c] < 0 else new[c] * inverse
                squares += new[c] * new[c]
            scale = 1 / math.sqrt(squares) if squares > 1 else 1.0
            for c in range(len(new)):
                atoms[j, c] = new[c] * scale
