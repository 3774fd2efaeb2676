"""The cost of a linear model: its weighted loss over the rows, plus a penalty."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from likelier.core.types import Array, Data, Index, Matrix, Vector
from likelier.recipe.design import Design, NotFiniteError
from likelier.recipe.losses import Loss
from likelier.recipe.penalties import Penalty


class Point(NamedTuple):
    """The smooth part of a cost at `theta`. The Hessian is by the entries of `theta.ravel()`."""

    theta: Matrix
    value: float
    gradient: Matrix
    mean_curvature: float
    hessian: Matrix | None

    @property
    def matrix(self) -> Matrix:
        """The Hessian of a point that was evaluated with one."""
        assert self.hessian is not None
        return self.hessian


class Minimum(NamedTuple):
    """`point` is the last one evaluated: `theta` itself, or one small step before it."""

    theta: Matrix
    point: Point
    iterations: int
    converged: bool


@dataclass(frozen=True)
class Objective:
    design: Design
    y: Array
    loss: Loss
    penalty: Penalty
    #: Whether `at` gives the true Hessian, and not just a matrix to steer by.
    has_exact_hessian: ClassVar[bool] = True

    @property
    def n_parameters(self) -> int:
        return self.loss.n_outputs * self.design.n_terms

    def start(self) -> Matrix:
        """The best model without weights. The design must have no basis."""
        theta = np.zeros((self.loss.n_outputs, self.design.n_terms))
        if self.design.intercept:
            theta[:, 0] = self.loss.constant(self.y, self.design.weights)
        return theta

    def cost(self, theta: Matrix) -> float:
        return self.at(theta).value + self.penalty.corners(theta)

    def first(self, theta: Matrix, hessian: bool = False) -> Point:
        """`at`, for a point at which only bad data could give anything but finite numbers."""
        point = self.at(theta, hessian)
        if not (
            np.isfinite(point.gradient).all()
            and (point.hessian is None or np.isfinite(point.hessian.trace()))
        ):
            raise NotFiniteError
        return point

    def at(self, theta: Matrix, hessian: bool = False) -> Point:
        """One pass over the rows."""
        design, loss, l2 = self.design, self.loss, self.penalty.l2

        def summarise(block: Data, weights: Vector, y: Array) -> tuple:
            value, slope, curvature = loss(design.scores(block, theta), y)
            own = curvature - curvature * curvature if loss.is_coupled else curvature
            second = self._hessian(block, weights, curvature) if hessian else 0.0
            return (
                value @ weights,
                design.adjoint(block, slope * weights),
                (own @ weights).sum(),
                weights.sum(),
                second,
            )

        size = self.n_parameters ** (2 if hessian else 1)
        value, gradient, bend, total, second = design.sum(
            summarise, self.y, size=size, n_outputs=len(theta)
        )
        if hessian:
            second = np.ascontiguousarray(second)
            second.flat[:: len(second) + 1] += np.tile(l2, len(theta))
        pull = l2 * theta
        value += np.vdot(pull, theta) / 2
        return Point(
            theta, value, gradient + pull, bend / total / len(theta), second if hessian else None
        )

    def on_rows(self, index: Index) -> Self:
        """An estimate of this cost from a sample of its rows."""
        weights = self.design.weights[index] * (self.design.n_rows / len(index))
        return replace(self, design=self.design.of_rows(index, weights), y=self.y[index])

    def on_terms(self, terms: Index) -> Self:
        """This cost with all other terms at zero. `terms` is sorted, and has the intercept."""
        lead = int(self.design.intercept)
        return replace(
            self,
            design=self.design.of_columns(terms[lead:] - lead),
            penalty=self.penalty.of_terms(terms),
        )

    def _hessian(self, block: Data, weights: Vector, curvature: Matrix) -> Matrix:
        if not self.loss.is_coupled:
            return self.design.gram(block, weights * curvature[0])
        # diag(c) - ccᵀ is the sum over pairs a < b of c[a] c[b] (e[a] - e[b]) (e[a] - e[b])ᵀ.
        n_outputs, n_terms = len(curvature), self.design.n_terms
        a, b = np.triu_indices(n_outputs, 1)
        if len(a) <= n_terms:
            grams = [
                self.design.gram(block, weights * curvature[i] * curvature[j])
                for i, j in zip(a, b, strict=True)
            ]
        else:
            grams = list(self._many_grams(block, weights, curvature))
        total, own = np.zeros((n_outputs, n_outputs, n_terms, n_terms)), np.arange(n_outputs)
        total[a, b] = total[b, a] = np.negative(grams)
        total[own, own] = -total.sum(axis=1)
        return total.transpose(0, 2, 1, 3).reshape(self.n_parameters, -1)

    def _many_grams(self, block: Data, weights: Vector, curvature: Matrix) -> Array:
        """The Gram matrix for every pair of outputs, as one product of pairs by pairs of terms."""
        n_terms, n_pairs = self.design.n_terms, math.comb(len(curvature), 2)
        j, k = np.triu_indices(n_terms)
        sums = np.zeros((n_pairs, len(j)))
        for piece in self.design.pieces(block, n_pairs):
            columns = np.asarray(self.design.dense(block[piece], np.sqrt(weights[piece]))).T.copy()
            sums += _pair_products(curvature[:, piece], 1) @ _pair_products(columns, 0).T
        grams = np.empty((n_pairs, n_terms, n_terms))
        grams[:, j, k] = grams[:, k, j] = sums
        return grams


def _pair_products(lines: Matrix, gap: int) -> Matrix:
    """`lines[a] * lines[b]` for all b >= a + gap."""
    out, at = np.empty((math.comb(len(lines) + 1 - gap, 2), lines.shape[1])), 0
    for a, line in enumerate(lines):
        later = lines[a + gap :]
        np.multiply(line, later, out=out[at : at + len(later)])
        at += len(later)
    return out
