"""Firth's correction: the logistic likelihood times Jeffreys's prior, which is always finite."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special
from scipy.linalg import lapack

from likelier.core.types import Data, Matrix, Vector
from likelier.recipe.objective import Objective, Point


@dataclass(frozen=True)
class FirthObjective(Objective):
    """The logistic loss minus half the log determinant of its Hessian, which stands for both."""

    has_exact_hessian: ClassVar[bool] = False

    def at(self, theta: Matrix, hessian: bool = False) -> Point:
        point, design = super().at(theta, True), self.design
        factor, failed = lapack.dpotrf(point.hessian)
        if failed:
            return point._replace(value=np.inf)
        root = lapack.dtrtri(factor)[0]

        def summarise(block: Data, weights: Vector) -> tuple[Matrix]:
            p = special.expit(design.scores(block, theta))
            spread = [
                np.square(design.dense(block[part]) @ root).sum(axis=1)
                for part in design.pieces(block, len(root))
            ]
            leverage = weights * p * (1 - p) * np.concatenate(spread)
            return (design.adjoint(block, leverage * (p - 0.5)),)

        return point._replace(
            value=point.value - np.log(factor.diagonal()).sum(),
            gradient=point.gradient + design.sum(summarise)[0],
        )
