"""Warnings that a question has no answer."""

from sklearn.exceptions import ConvergenceWarning


class CollinearityWarning(UserWarning):
    """Some columns are combinations of others, so the data cannot tell their coefficients apart."""


class SeparationWarning(ConvergenceWarning):
    """Some columns predict some rows perfectly, so their coefficients have no finite estimate."""
