"""Families of distributions: weighted statistics, conjugate updates and log densities.

They hold no data and no fit, so densities, mixtures and classifiers all use the same ones.
"""
