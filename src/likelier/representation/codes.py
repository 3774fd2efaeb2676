"""Sparse codes of rows in a dictionary, whose atoms are its rows."""

import math

import numpy as np

from likelier.core.jit import jit
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Index, Matrix, Vector
from likelier.recipe.quadratic import _sweep, minimise_quadratic

_EXACT = 1e-22  # a gain under this share of a row's squared length is none
_SWEEPS = 400  # after these, solving for the support is quicker
_DEPENDENT = 1e-12


class Lasso:
    """Minimises |x - code @ atoms|² / 2 + alpha |code|₁ by the solver of the linear models."""

    def __init__(self, atoms: Matrix, alpha: float, positive: bool) -> None:
        self.atoms, self.gram = atoms, atoms @ atoms.T
        self._l1 = np.full(len(atoms), float(alpha))
        self._floor = np.full(len(atoms), 0.0 if positive else -np.inf)

    def improve(self, X: Matrix, codes: Matrix, small: Vector, limit: int) -> tuple[Matrix, Index]:
        """Sweep in place until a row gains under its `small`. Gives the slopes and the sweeps."""
        slopes, sweeps = X @ -self.atoms.T, np.empty(len(X), np.intp)
        _sweep_rows(self.gram, slopes, codes, self._l1, self._floor, small, limit, sweeps)
        return slopes, sweeps

    def solve(self, X: Matrix, max_sweeps: int) -> tuple[Matrix, bool]:
        """The codes, and whether all of them are the minimum."""
        codes, small = np.zeros((len(X), len(self.atoms))), _EXACT * np.vecdot(X, X)
        limit = min(max_sweeps, _SWEEPS)
        slopes, sweeps = self.improve(X, codes, small, limit)
        is_done = sweeps <= limit
        for i in np.flatnonzero(~is_done & (max_sweeps > limit)):
            codes[i], _, is_done[i] = minimise_quadratic(
                self.gram, slopes[i], codes[i], self._l1, self._floor, small[i]
            )
        return codes, bool(is_done.all())


def row_blocks(n_rows: int, n_atoms: int) -> list[slice]:
    """Runs of rows that are worth a thread, whatever the number of threads."""
    return blocks(n_rows, int(np.clip(n_rows // 8 + 1, 2**12 // n_atoms + 8, 2**15 // n_atoms + 8)))


def lasso_codes(
    X: Matrix, atoms: Matrix, alpha: float, positive: bool, max_sweeps: int
) -> tuple[Matrix, bool]:
    lasso = Lasso(atoms, alpha, positive)
    parts = row_blocks(len(X), len(atoms))
    codes, done = zip(*parallel_map(lambda p: lasso.solve(X[p], max_sweeps), parts), strict=True)
    return np.vstack(codes), all(done)


def pursuit_codes(X: Matrix, atoms: Matrix, count: int) -> Matrix:
    """Orthogonal matching pursuit: least squares on `count` atoms, chosen greedily."""
    gram, codes = atoms @ atoms.T, np.zeros((len(X), len(atoms)))

    def run(part: slice) -> None:
        room = np.empty((count, len(atoms))), np.empty(count, np.intp), np.empty(count)
        _pursue(gram, X[part] @ atoms.T, codes[part], *room)

    parallel_map(run, row_blocks(len(X), len(atoms)))
    return codes


def threshold_codes(X: Matrix, atoms: Matrix, alpha: float, positive: bool) -> Matrix:
    products = X @ atoms.T
    return products - products.clip(-np.inf if positive else -alpha, alpha)


@jit
def _sweep_rows(
    gram: Matrix,
    slopes: Matrix,
    codes: Matrix,
    l1: Vector,
    floor: Vector,
    small: Vector,
    limit: int,
    sweeps: Index,
) -> None:
    for i in range(len(codes)):
        slope, code = slopes[i], codes[i]
        for j in range(len(code)):
            start = code[j]
            if start != 0.0:
                for k in range(len(code)):
                    slope[k] += start * gram[j, k]
        sweeps[i] = _sweep(gram, slope, code, l1, floor, small[i], limit)


@jit
def _pursue(
    gram: Matrix, products: Matrix, codes: Matrix, basis: Matrix, chosen: Index, along: Vector
) -> None:
    """`basis[t]` is every atom's product with the t-th chosen one, once orthonormalised."""
    for i in range(len(codes)):
        left, used, floor = products[i], 0, 0.0
        for t in range(len(chosen)):
            best, top = 0, 0.0
            for k in range(len(left)):
                if abs(left[k]) > top:
                    best, top = k, abs(left[k])
            if top <= floor:
                break
            floor = top * _DEPENDENT if t == 0 else floor
            for k in range(len(left)):
                basis[t, k] = gram[best, k]
            for s in range(t):
                share = basis[s, best]
                for k in range(len(left)):
                    basis[t, k] -= share * basis[s, k]
            if basis[t, best] <= _DEPENDENT * gram[best, best]:
                break
            scale = 1 / math.sqrt(basis[t, best])
            length = left[best] * scale
            for k in range(len(left)):
                basis[t, k] *= scale
                left[k] -= length * basis[t, k]
            chosen[t], along[t], used = best, length, t + 1
        for t in range(used - 1, -1, -1):
            rest = along[t]
            for s in range(t + 1, used):
                rest -= basis[t, chosen[s]] * codes[i, chosen[s]]
            codes[i, chosen[t]] = rest / basis[t, chosen[t]]
