"""Warnings, such as that a question has no answer."""

import inspect
import warnings

from sklearn.exceptions import ConvergenceWarning


class CollinearityWarning(UserWarning):
    """Some columns are combinations of others, so the data cannot tell their coefficients apart."""


class SeparationWarning(ConvergenceWarning):
    """Some columns predict some rows perfectly, so their coefficients have no finite estimate."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called into likelier."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("likelier."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
