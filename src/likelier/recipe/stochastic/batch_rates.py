"""The rate of an epoch's mini-batches."""

import math

from likelier.recipe import formulas
from likelier.recipe.optimizers import Adam
from likelier.recipe.stochastic.descent import Descent
from likelier.recipe.stochastic.scaling import CUT, ROWS, STEPS


def batch_rate(descent: Descent, batch: float, is_whole_set: bool) -> float:
    """The user's rate, or one for batches of that many rows, as the schedule has left it."""
    own, clock, optimizer = descent.own_rate, descent.clock, descent.optimizer
    rate = own or _default_rate(descent, batch, is_whole_set)
    if optimizer.schedule == "invscaling":
        rate /= (1 + (clock[ROWS] if own else clock[STEPS] / 100)) ** optimizer.power
    elif optimizer.schedule == "optimal" and own:
        rate /= 1 + rate * descent.s["l2"] * clock[STEPS]
    elif optimizer.schedule == "optimal":
        rate /= math.sqrt(1 + clock[STEPS] / 100)
    return float(rate * clock[CUT])


def _default_rate(descent: Descent, batch: float, is_whole_set: bool) -> float:
    """Longer steps for narrow layers, for large batches, and where an epoch has few steps."""
    s, hidden = descent.s, descent.widths[1:-1]
    if isinstance(descent.optimizer, Adam):
        rate = (0.03 if hidden else 0.1) / math.sqrt(max(s["mean_norm"], 9, *hidden))
        few = min(max(math.sqrt(2000 / len(descent.order)), 1), 3) if is_whole_set else 1
        return float(rate * few * min(max(math.sqrt(batch / 200), 0.3), 1))
    if not hidden:
        reach = 4 if s["loss"] in (formulas.LOGISTIC, formulas.SOFTMAX) else 1
        return float(reach * min(0.1 * batch * (1 - s["momentum"]), 0.5) / s["mean_norm"])
    rate = 0.4 * (1 - s["momentum"]) * min(math.sqrt(batch / 200), 1)
    return float(rate / math.sqrt(max(s["mean_norm"] / 4, 4)))
