"""90% intervals cover 88-92%: at a fixed truth without a penalty, and over the prior with one."""

import numpy as np
import pytest
from scipy import special

import likelier as lk

N_TERMS = 5


def normal(rng, X, scores):
    return scores + rng.normal(size=len(X))


def uneven(rng, X, scores):
    return scores + (0.2 + np.abs(X[:, 0])) * rng.normal(size=len(X))


def coin(rng, X, scores):
    return rng.random(len(X)) < special.expit(scores)


def count(rng, X, scores):
    return rng.poisson(np.exp(scores))


@pytest.mark.parametrize(
    ("model", "draw", "n_rows", "prior_sd"),
    [
        (lk.LinearRegression(), normal, 12, None),
        (lk.LinearRegression(std_errors="robust"), uneven, 300, None),
        (lk.LogisticRegression(C=np.inf), coin, 300, None),
        (lk.LogisticRegression(firth=True), coin, 300, None),
        (lk.PoissonRegressor(alpha=0), count, 100, None),
        (lk.Ridge(4.0), normal, 8, 0.5),
        (lk.BayesianRidge(), normal, 40, 1.0),
        (lk.LogisticRegression(C=0.25), coin, 40, 0.5),
        (lk.BayesianLogisticRegression(method="variational"), coin, 40, 1.0),
        (lk.PoissonRegressor(alpha=0.1), count, 40, 0.5),
    ],
    ids=lambda value: "".join(repr(value).split()) if hasattr(value, "fit") else "",
)
def test_intervals_for_the_weights(rng, model, draw, n_rows, prior_sd):
    covered = []
    for _ in range(700):
        truth = (
            np.linspace(-0.5, 0.5, N_TERMS)
            if prior_sd is None
            else prior_sd * rng.normal(size=N_TERMS)
        )
        X = rng.normal(size=(n_rows, N_TERMS))
        table = model.fit(X, draw(rng, X, X @ truth)).summary(level=0.9).to_numpy()
        covered.append((table[1:, 2] <= truth) & (truth <= table[1:, 3]))
    assert 0.88 <= np.mean(covered) <= 0.92


def test_clustered_intervals_where_plain_ones_fail(rng):
    groups, covered = np.repeat(np.arange(60), 5), []
    for _ in range(700):
        X = rng.normal(size=(60, N_TERMS))[groups]
        y = rng.normal(size=60)[groups] + rng.normal(size=300)
        fits = (lk.LinearRegression().fit(X, y, clusters=given) for given in (None, groups))
        covered.append([fit.summary()["p_value"].to_numpy()[1:] > 0.1 for fit in fits])
    plain, clustered = np.mean(covered, axis=(0, 2))
    assert plain < 0.75
    assert 0.86 <= clustered <= 0.92  # the usual correction falls a little short with 60 clusters


@pytest.mark.parametrize(
    "model", [lk.LinearRegression(), lk.Ridge(1.0), lk.BayesianRidge()], ids=repr
)
def test_intervals_for_new_targets_from_few_rows(rng, model):
    covered = []
    for _ in range(400):
        X = rng.normal(size=(65, N_TERMS))
        y = normal(rng, X, X @ rng.normal(size=N_TERMS))
        lower, upper = model.fit(X[:15], y[:15]).predict_interval(X[15:], 0.9).T
        covered.append((lower <= y[15:]) & (y[15:] <= upper))
    assert 0.88 <= np.mean(covered) <= 0.92


@pytest.mark.parametrize("shape", [1e6, 2.0])
def test_intervals_for_counts_even_if_overdispersed(rng, shape):
    X = rng.normal(size=(20_000, 2))
    y = rng.poisson(np.exp(3 + 0.3 * X[:, 0]) * rng.gamma(shape, 1 / shape, 20_000))
    lower, upper = lk.PoissonRegressor(alpha=0).fit(X[:2000], y[:2000]).predict_interval(X, 0.9).T
    assert 0.88 <= np.mean((lower <= y) & (y <= upper)) <= 0.95
