"""Exact neighbour search, and the estimators that are built on it."""
