"""Checks of a fitted machine from its public attributes and plain float64 NumPy."""

from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def rbf(X, Y, gamma):
    return np.exp(-gamma * cdist(dense(X), dense(Y), "sqeuclidean"))


def classifier_violation(model, K, y, costs):
    """The worst violation of the optimality conditions, over all pairs of classes."""
    dual, worst = dense(model.dual_coef_), 0.0
    pairs = combinations(range(len(model.classes_)), 2)
    for (a, b), intercept in zip(pairs, model.intercept_, strict=True):
        in_a, in_b = y == model.classes_[a], y == model.classes_[b]
        beta = np.zeros(len(y))
        beta[model.support_] = dual[b - 1] * in_a[model.support_] + dual[a] * in_b[model.support_]
        sign = (1.0 * in_a - in_b) * (-1 if len(model.classes_) == 2 else 1)
        alpha, rows = beta * sign, (in_a | in_b) & (costs > 0)
        assert (alpha >= 0).all()
        assert (alpha <= costs * (1 + 1e-12)).all()
        assert abs(beta.sum()) <= 1e-9 * alpha.sum()
        margin = sign * (K @ beta + intercept)
        could_grow = rows & (alpha < costs * (1 - 1e-12))
        worst = max(worst, (1 - margin)[could_grow].max(initial=0), (margin - 1)[alpha > 0].max())
    return worst


def regressor_violation(model, K, y, costs):
    beta = np.zeros(len(y))
    beta[model.support_] = dense(model.dual_coef_)[0]
    assert (np.abs(beta) <= costs * (1 + 1e-12)).all()
    assert abs(beta.sum()) <= 1e-9 * np.abs(beta).sum()
    error = y - K @ beta - model.intercept_[0]
    worst = 0.0
    for sign in (1, -1):
        excess, alpha = sign * error - model.epsilon, sign * beta
        could_grow = (alpha < costs * (1 - 1e-12)) & (costs > 0)
        worst = max(worst, excess[could_grow].max(initial=0), (-excess)[alpha > 0].max(initial=0))
    return worst
