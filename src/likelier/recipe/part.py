"""What the parts of a recipe share: parameters that can be searched, and the rules for them."""

from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from likelier.core.checks import check_choice, check_integer, check_number

Rule = Callable[[str, Any], None]

ACTIVATIONS = ("identity", "relu", "tanh", "logistic")
SCHEDULES = ("constant", "adaptive", "invscaling", "optimal")


class Part(BaseEstimator):
    """A model, loss, penalty or optimiser. It holds settings, and is never fitted."""


def one_of(*choices: Any) -> Rule:
    return partial(check_choice, choices=choices)


def either(special: Any, rule: Rule) -> Rule:
    """`rule`, with one more value allowed."""

    def check(name: str, value: Any) -> None:
        if not (isinstance(value, type(special)) and value == special):
            rule(f"{name}, unless it is {special!r},", value)

    return check


def _check_sizes(name: str, sizes: Any) -> None:
    for size in sizes if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]:
        check_integer(f"Each of {name}", size, at_least=1)


POSITIVE, NOT_NEGATIVE = partial(check_number, above=0), partial(check_number, at_least=0)
COUNT, FRACTION = partial(check_integer, at_least=1), partial(check_number, at_least=0, below=1)
_SHARE = partial(check_number, above=0, below=1)
_FLAGS = ("shuffle", "warm_start", "early_stopping", "nesterov", "nesterovs_momentum")
_AMOUNTS = ("alpha", "power", "power_t", "margin", "tolerance", "noise", "sparsity")

#: A parameter of one of these names obeys the same rule in every part and preset.
_RULES: dict[str, Rule] = {
    **dict.fromkeys((*_FLAGS, "fit_intercept"), one_of(True, False)),
    **dict.fromkeys(_AMOUNTS, NOT_NEGATIVE),
    **dict.fromkeys(("delta", "epsilon"), POSITIVE),
    **dict.fromkeys(("max_iter", "max_fun", "batch_size", "n_components"), COUNT),
    **dict.fromkeys(("rate", "eta0", "learning_rate_init"), either("auto", POSITIVE)),
    **dict.fromkeys(("momentum", "beta_1", "beta_2"), FRACTION),
    **dict.fromkeys(("patience", "n_iter_no_change"), either(np.inf, COUNT)),
    **dict.fromkeys(("activation", "code_activation"), one_of(*ACTIVATIONS)),
    **dict.fromkeys(("schedule", "learning_rate"), one_of(*SCHEDULES)),
    **dict.fromkeys(("sizes", "hidden_layer_sizes"), _check_sizes),
    "average": partial(check_integer, at_least=0),
    "l1_ratio": partial(check_number, at_least=0, at_most=1),
    "tol": either(None, NOT_NEGATIVE),
    "validation_fraction": _SHARE,
}


def parameter_names(owner: Any) -> tuple[str, ...]:
    return _names_in(owner.__class__)


@cache
def _names_in(cls: type) -> tuple[str, ...]:
    return tuple(signature(cls).parameters)


def check_parameters(owner: Any, **own_rules: Rule) -> None:
    """Refuse any parameter of a part or an estimator that breaks the rule for its name."""
    for name in parameter_names(owner):
        if rule := own_rules.get(name, _RULES.get(name)):
            rule(name, getattr(owner, name))
