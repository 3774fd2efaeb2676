"""Finding the terms that have no finite maximum-likelihood estimate.

Under separation the likelihood keeps rising along some direction, ever more slowly. Newton's steps
then stay large when their gain is already negligible, and that direction's information vanishes.
"""

import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.placement.devices import OnDevice
from likelier.core.types import Array, Matrix, Vector
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.design import Design

#: A gain in log-likelihood so small that only a separated fit still takes large steps for it.
LEAST_GAIN = 1e-11
_LARGE_STEP = 0.1  # in the score of one row
_VANISHED = 1e3  # a standard error, as a multiple of what the columns alone would give


def is_diverging(design: Design, R: Matrix, step: Matrix) -> bool:
    """Whether the last step moved the scores of a design, whose triangular factor is `R`."""
    lightest = design.weights[design.weights > 0].min()
    return bool(np.linalg.norm(R @ step.T) > _LARGE_STEP * np.sqrt(lightest))


def separated_terms(fitted: Uncertainty, columns_root: Matrix) -> Array:
    """For each output and term, whether its information has vanished."""
    plain = Uncertainty(fitted.origin, fitted.intercept, columns_root[None], {})
    return fitted.std_errors() > _VANISHED * plain.std_errors()


def lone_separators(design: Design, classes: list[Vector]) -> Vector:
    """The terms in which one of the classes, each a mask, lies wholly to one side of the rest."""

    def extent(rows: Vector) -> tuple[Vector, Vector]:
        chosen = rows & (design.weights > 0)
        X = np.asarray(design.X)[chosen] if isinstance(design.X, OnDevice) else design.X[chosen]
        return as_dense(X.min(axis=0)).ravel(), as_dense(X.max(axis=0)).ravel()

    is_lone = np.zeros(design.n_terms, bool)
    for is_inside in classes:
        (low, high), (least, most) = extent(is_inside), extent(~is_inside)
        is_above, is_below = (low >= most) & (high > least), (high <= least) & (low < most)
        is_lone[design.intercept :] |= is_above | is_below
    return is_lone
