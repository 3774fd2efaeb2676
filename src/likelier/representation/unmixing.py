"""The fixed-point iterations of FastICA, with shorter steps where full ones would oscillate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelier.core.fold import Sums, fold
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.core.types import Matrix, Vector
from likelier.representation.rows import Rows

#: From sources by rows, which it may overwrite: g of them, and each source's mean of g'.
Contrast = Callable[[Matrix], tuple[Matrix, Vector]]

_CELLS = 2**16
_SMALL_PRODUCT = 10**6  # multiply-adds, up to which BLAS does not copy the factors
_SINGLE_FLOOR = 1e-7  # of 1 - cosine, under which float32 steps are not trusted
_FREE_STEPS = 10


def logcosh(sources: Matrix, alpha: float = 1.0) -> tuple[Matrix, Vector]:
    g = np.tanh(sources if alpha == 1 else alpha * sources, out=sources)
    return g, alpha * (1 - np.vecdot(g, g) / g.shape[1])


def gauss(sources: Matrix) -> tuple[Matrix, Vector]:
    bell = np.exp(np.maximum(np.square(sources) * -0.5, -60))  # subnormal numbers are slow
    g = sources * bell
    return g, (bell.sum(axis=1) - np.vecdot(g, sources)) / g.shape[1]


def cube(sources: Matrix) -> tuple[Matrix, Vector]:
    return sources * sources * sources, 3 * np.vecdot(sources, sources) / sources.shape[1]


CONTRASTS: dict[str, Contrast] = {"logcosh": logcosh, "exp": gauss, "cube": cube}


class Unmixing(NamedTuple):
    turn: Matrix
    n_iter: int
    converged: bool


class White:
    """Whitened rows. If they `may_round`, float32 serves until float64 has to confirm the end."""

    def __init__(self, rows: Rows, forward: Matrix, contrast: Contrast, may_round: bool) -> None:
        n_rows, width = rows.X.shape
        self._contrast, self._exact = contrast, np.empty((len(forward), n_rows))
        self.may_round = bool(may_round) and self._exact.size > _CELLS // 16
        self._rounded = np.empty(self._exact.shape if self.may_round else 0, np.float32)
        at_mean = (forward @ rows.offset)[:, None]

        def whiten(part: slice) -> None:
            white = forward @ (rows.X[part] - rows.origin).T
            np.subtract(white, at_mean, out=self._exact[:, part])
            if self.may_round:
                self._rounded[:, part] = self._exact[:, part]

        parallel_map(whiten, blocks(n_rows, max(_CELLS // width, 64)))

    def step(self, turn: Matrix, is_rough: bool) -> Matrix:
        """E[g(w'z) z] - E[g'(w'z)] w, for each row w."""
        white = self._rounded if is_rough else self._exact
        vectors = turn.astype(white.dtype)

        def summarise(block: Matrix) -> Sums:
            g, slopes = self._contrast(vectors @ block.T)
            return Sums(((g @ block).astype(float), np.asarray(slopes, float) * len(block)))

        cells = _CELLS * (1 + is_rough)
        if (small := _SMALL_PRODUCT // len(turn)) >= _CELLS // 2:
            cells = min(cells, small)
        pull, slopes = fold(summarise, white.T, cells=cells, is_costly=True)
        new = (pull - np.reshape(slopes, (-1, 1)) * turn) / len(white.T)
        if not np.isfinite(new).all():
            raise ValueError("fun gave values that are not finite. Are the rows white?")
        return new


def together(white: White, start: Matrix, tol: float, max_iter: int) -> Unmixing:
    """All vectors at once, kept orthonormal."""
    return _iterate(white, start, _nearest_rotation, tol, max_iter)


def one_by_one(white: White, start: Matrix, tol: float, max_iter: int) -> Unmixing:
    """Each vector in turn, at right angles to those before."""
    turn, n_iter, converged = start[:0], 0, True

    def constrain(vector: Matrix) -> Matrix:
        return _nearest_rotation(vector @ free.T) @ free

    for vector in start:
        free = np.linalg.qr(turn.T, "complete")[0].T[len(turn) :]
        found = _iterate(white, vector[None], constrain, tol, max_iter)
        turn = np.vstack([turn, found.turn])
        n_iter, converged = max(n_iter, found.n_iter), converged and found.converged
    return Unmixing(turn, n_iter, converged)


def _nearest_rotation(vectors: Matrix) -> Matrix:
    squares, axes = np.linalg.eigh(vectors @ vectors.T)
    if squares[0] > 1e-6 * squares[-1]:
        return (axes / np.sqrt(squares)) @ (axes.T @ vectors)
    left, _, right = np.linalg.svd(vectors, full_matrices=False)
    return left @ right


def _iterate(
    white: White, start: Matrix, constrain: Callable[[Matrix], Matrix], tol: float, max_iter: int
) -> Unmixing:
    turn, is_rough, length, last = constrain(start), white.may_round, 1.0, 0 * start
    for n_iter in range(1, max_iter + 1):
        checkpoint()
        new = constrain(white.step(turn, is_rough))
        if is_rough and 1 - np.abs(np.vecdot(new, turn)).min() < max(tol, _SINGLE_FLOOR):
            new, is_rough = constrain(white.step(turn, False)), False
        cosines = np.vecdot(new, turn)
        if 1 - np.abs(cosines).min() < tol:
            return Unmixing(new, n_iter, True)
        signs = np.where(cosines < 0, -1.0, 1.0)[:, None]
        move = new * signs - turn
        if n_iter > _FREE_STEPS:
            is_reversed = np.vdot(move, last) < 0 and np.vdot(move, move) > np.vdot(last, last) / 2
            length = length / 2 if is_reversed else min(length * 1.1, 1.0)
        turn, last = new if length == 1 else constrain(turn + length * move) * signs, move * signs
    return Unmixing(turn, max_iter, False)
