"""Refusals that name the argument, the offending value and the remedy."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

_ALWAYS_AVAILABLE = 2**27  # bytes; smaller requests are not worth a system call


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    infinite: bool = False,
) -> None:
    """Refuse anything but a real number within the given limits."""
    if not (
        isinstance(value, Real)
        and (math.isfinite(value) or (infinite and value == math.inf))
        and (above is None or float(value) > above)
        and (at_least is None or float(value) >= at_least)
        and (at_most is None or float(value) <= at_most)
        and (below is None or float(value) < below)
    ):
        limits = {"above": above, "of at least": at_least, "below": below, "at most": at_most}
        rule = " and".join(f" {word} {x}" for word, x in limits.items() if x is not None)
        kind = "number" if infinite else "finite number"
        raise ValueError(f"{name} must be a {kind}{rule}, not {value!r}.")


def check_integer(name: str, value: Any, *, at_least: int | None = None) -> None:
    """Refuse anything but a whole number of at least `at_least`."""
    if not isinstance(value, Integral) or (at_least is not None and int(value) < at_least):
        rule = "" if at_least is None else f" of at least {at_least}"
        raise ValueError(f"{name} must be an integer{rule}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse anything but one of `choices`."""
    if not (value is None or np.isscalar(value)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def available_memory(needed: float) -> float:
    """Bytes that are free; infinite if so few are `needed` that it is not worth asking."""
    if needed < _ALWAYS_AVAILABLE:
        return math.inf
    import psutil

    return psutil.virtual_memory().available


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse work that needs `size` bytes, before it starts, if they are not available."""
    if size > (available := available_memory(size)):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB of memory "
            f"is available. {remedy}".strip()
        )
