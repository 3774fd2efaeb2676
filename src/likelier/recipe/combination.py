"""A model, a loss, a penalty and an optimiser that suit each other."""

from typing import Any, NamedTuple

from likelier.recipe import formulas
from likelier.recipe.losses import Logistic, Loss, Softmax, Squared
from likelier.recipe.models import Layers, Linear
from likelier.recipe.optimizers import LBFGS, SGD, Adam, Newton, Optimizer, Stochastic
from likelier.recipe.part import NOT_NEGATIVE, check_parameters
from likelier.recipe.penalties import L2, Shrinkage

_KINDS = {
    "model": ((Linear, Layers), "Linear() or Layers()"),
    "loss": (Loss, "a Loss, such as Huber()"),
    "penalty": (Shrinkage, "L1(), L2() or L1L2()"),
    "optimizer": (Optimizer, "SGD(), Adam(), LBFGS() or Newton()"),
}


class Recipe(NamedTuple):
    model: Any
    loss: Loss
    penalty: Shrinkage
    optimizer: Any
    #: Whether the penalty is weighed against the sum of a batch's losses, and not their mean.
    is_summed: bool = False

    @property
    def is_linear(self) -> bool:
        return isinstance(self.model, Linear)

    @property
    def is_stochastic(self) -> bool:
        return isinstance(self.optimizer, Stochastic)

    @property
    def is_online(self) -> bool:
        """Whether a step is one row times a number, which has a loop of its own."""
        optimizer = self.optimizer
        is_plain = (
            isinstance(optimizer, SGD) and optimizer.batch_size == 1 and not optimizer.momentum
        )
        return self.is_linear and is_plain and self.loss.code != formulas.OWN

    @property
    def activations(self) -> list[str]:
        return [*(activation for _, activation in self.model.hidden()), "identity"]

    def for_outputs(self, n_targets: int, n_outputs: int) -> "Recipe":
        """Softmax is for three or more classes of one target. Otherwise it is the logistic loss."""
        if type(self.loss) is not Softmax:
            return self
        return self._replace(loss=Softmax(n_outputs) if n_targets < n_outputs else Logistic())


def combine(task: str, model: Any, loss: Any, penalty: Any, optimizer: Any) -> Recipe:
    """Check the parts that a user gave, choose those that are None, and refuse a misfit."""
    for name, part in zip(_KINDS, (model, loss, penalty, optimizer), strict=True):
        kind, examples = _KINDS[name]
        if part is not None and not isinstance(part, kind):  # type: ignore[arg-type]
            raise ValueError(f"{name} must be {examples} from likelier.recipe, not {part!r}.")
        if part is not None and getattr(part, "code", None) != formulas.OWN:
            check_parameters(
                part, **({"tol": NOT_NEGATIVE} if isinstance(part, LBFGS | Newton) else {})
            )
    model = Linear() if model is None else model
    if loss is None:
        loss = Squared() if task == "regression" else Softmax()
    if optimizer is None:
        optimizer = Newton() if isinstance(model, Linear) and loss.has_curvature else Adam()
    recipe = Recipe(model, loss, L2(0.0) if penalty is None else penalty, optimizer)
    if problem := _misfit(recipe, task):
        raise ValueError(problem)
    return recipe


def _misfit(recipe: Recipe, task: str) -> str | None:
    loss, optimizer = recipe.loss, recipe.optimizer
    name, method = type(loss).__name__, type(optimizer).__name__
    if type(loss).__call__ is Loss.__call__ and not (
        hasattr(loss, "value") and hasattr(loss, "slope")
    ):
        return f"The loss {name} must define value(score, y) and slope(score, y)."
    if loss.task not in (None, task):
        other = "Regressor" if loss.task == "regression" else "Classifier"
        return f"The loss {name} is for {loss.task}. Use it in a {other}."
    if recipe.is_stochastic:
        return None
    if not loss.is_smooth:
        return f"{method} needs a smooth loss, and {name} has a corner. Use SGD or Adam."
    if isinstance(optimizer, LBFGS) and recipe.penalty.strengths[0]:
        others = "Newton, SGD or Adam" if recipe.is_linear else "SGD or Adam"
        return f"LBFGS needs a smooth penalty, and L1 has a corner. Use {others}."
    if isinstance(optimizer, Newton) and not recipe.is_linear:
        return "Newton needs a convex cost, and that of Layers is not. Use Adam, SGD or LBFGS."
    if recipe.is_linear and not loss.has_curvature:
        return f"{method} needs curvature(score, y), which {name} lacks. Use SGD or Adam."
    return None
