"""Parametric densities, their mixtures, and the classifier that has one for each class."""
