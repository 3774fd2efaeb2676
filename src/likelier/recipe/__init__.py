"""The parts of a learning algorithm: a model, a cost (loss plus penalty) and an optimiser.

>>> model = Regressor(Linear(), Squared(), L2(0.25), Newton())
>>> model.fit([[0.0], [1.0]], [0.0, 4.0]).coef_
array([2.])

The parts are in `models`, `losses`, `penalties` and `optimizers`, and `combination` refuses those
that do not suit each other. A `learner.Learner` fits the rest, and `tasks` gives it numbers or
classes; `estimators` and the named presets are its subclasses. It has two kinds of solver:

- Those in `stochastic` step after each row or mini-batch, in loops written with `registers` and the
  losses' `formulas`.
- Those that `full_batch` calls see all the rows. A linear model on them is a `design.Design`; with
  a loss and a penalty it makes an `objective.Objective`. `newton` minimises smooth objectives,
  `proximal` those with an L1 term or signs to keep, and `least_squares` solves the squared loss
  directly. Their parameters are a matrix `theta` with a row for each output: the intercept first,
  if there is one, then a weight for each column.
"""

from likelier.recipe.estimators import Classifier, Regressor
from likelier.recipe.losses import (
    EpsilonInsensitive,
    Hinge,
    Huber,
    Logistic,
    Loss,
    ModifiedHuber,
    Poisson,
    Softmax,
    Squared,
    SquaredEpsilonInsensitive,
    SquaredHinge,
)
from likelier.recipe.models import Layers, Linear
from likelier.recipe.optimizers import LBFGS, SGD, Adam, Newton
from likelier.recipe.penalties import L1, L1L2, L2

__all__ = [
    "L1",
    "L1L2",
    "L2",
    "LBFGS",
    "SGD",
    "Adam",
    "Classifier",
    "EpsilonInsensitive",
    "Hinge",
    "Huber",
    "Layers",
    "Linear",
    "Logistic",
    "Loss",
    "ModifiedHuber",
    "Newton",
    "Poisson",
    "Regressor",
    "Softmax",
    "Squared",
    "SquaredEpsilonInsensitive",
    "SquaredHinge",
]
