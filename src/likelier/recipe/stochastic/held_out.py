"""Setting rows aside for early stopping."""

from collections.abc import Callable

import numpy as np

from likelier.core.types import Index, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.combination import Recipe
from likelier.recipe.models import Weights
from likelier.recipe.stochastic.descent import Examples, Problem


def hold_out(
    examples: Examples,
    problem: Problem,
    fraction: float,
    random: np.random.RandomState,
    judge: Callable[[Matrix, Matrix, Vector, Recipe], float],
) -> tuple[Examples, Callable[[Vector], float]]:
    """The examples to learn from, and a function that scores flat weights on the others.

    Those are every so many of the shuffled rows, which a classifier first sorts by class.
    """
    X, y, weights, order = examples
    rows: Index = random.permutation(order)
    if not problem.is_regression:
        rows = rows[np.argsort(y[rows, 0], kind="stable")]
    is_held = np.diff(np.floor(np.arange(len(rows) + 1) * fraction + 0.5)) > 0
    if is_held.sum() < 2 or is_held.all():
        raise ValueError(
            f"validation_fraction={fraction} holds out {is_held.sum()} of {len(rows)} samples. "
            "Early stopping needs at least two, and one to learn from."
        )
    held = np.sort(rows[is_held])
    X, y, weights = X[held], y[held], weights[held] if len(weights) else np.ones(len(held))

    @np.errstate(all="ignore")
    def validate(theta: Vector) -> float:
        scores = Weights.of(theta, problem.widths).apply(X, problem.activations)
        return judge(scores, y, weights, problem.recipe)

    return examples._replace(order=np.sort(rows[~is_held])), validate


def share_explained(scores: Matrix, y: Matrix, weights: Vector, recipe: Recipe) -> float:
    """1 minus the loss over that of the targets' mean. For the squared loss it is R²."""
    mean = weights @ y / weights.sum()
    if recipe.loss.code == formulas.POISSON:
        mean = np.log(mean + 1e-300)
    own, plain = (
        weights @ recipe.loss.of_rows(s, y)[0] for s in (scores, np.tile(mean, (len(y), 1)))
    )
    return float(1 - own / (plain or 1.0))
