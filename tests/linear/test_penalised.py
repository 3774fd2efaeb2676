"""Penalised fits reach their objective's optimum, on unscaled columns of any shape."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special

import likelier as lk


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d = draw(st.sampled_from([(30, 4), (300, 40), (60, 700), (800, 300), (50_000, 4)]))
    Z = rng.normal(size=(n, d)) + draw(st.sampled_from([0.0, 2.0])) * rng.normal(size=(n, 1))
    is_sparse = draw(st.booleans())
    Z *= rng.random((n, d)) < (0.03 if is_sparse and d > 100 else 0.8)
    X = Z * 10.0 ** rng.integers(-2, 3, d) if draw(st.booleans()) else Z
    signal = Z[:, :3].sum(axis=1) + rng.normal(size=n)
    weights = rng.choice([0.5, 1.0, 3.0], n) if draw(st.booleans()) else np.ones(n)
    return sparse.csr_array(X) if is_sparse else X, X, signal, weights


def relative_gap(X, weights, W, losses, slopes, conjugates, l1, l2):
    """The duality gap as a share of the cost, at the dual point that the loss's slopes give.

    `conjugates(share)` is each row's convex conjugate of the loss at `share * slopes`.
    """
    cost = weights @ losses + l1 * np.abs(W).sum() + l2 / 2 * (W**2).sum()
    pulls = weights[:, None] * slopes
    assert np.abs(pulls.sum(axis=0)).max() <= 2e-3 * np.abs(pulls).sum() / np.sqrt(len(X)) + 1e-9
    force = np.abs((X - X.mean(axis=0)).T @ pulls)
    share = 1.0 if l2 else min(1.0, l1 / force.max())
    of_penalty = (np.maximum(force - l1, 0) ** 2).sum() / (2 * l2) if l2 else 0.0
    return (cost + weights @ conjugates(share) + of_penalty) / cost


@settings(max_examples=60)
@given(tables(), st.sampled_from([0.5, 0.05, 0.005]), st.sampled_from([1.0, 0.5]))
def test_elastic_net(table, alpha, l1_ratio):
    given, X, y, weights = table
    model = lk.ElasticNet(alpha, l1_ratio=l1_ratio).fit(given, y, weights)
    error, total = model.predict(X) - y, alpha * weights.sum()
    gap = relative_gap(
        X,
        weights,
        model.coef_,
        error**2 / 2,
        error[:, None],
        lambda share: share * error * (share * error / 2 + y),
        total * l1_ratio,
        total * (1 - l1_ratio),
    )
    assert abs(gap) < 1e-4


@settings(max_examples=60)
@given(
    tables(),
    st.sampled_from([0.01, 1.0]),
    st.sampled_from([0.0, 0.5, 1.0]),
    st.sampled_from([2, 3]),
)
def test_logistic_regression(table, C, l1_ratio, n_classes):
    given, X, signal, weights = table
    y = signal.argsort().argsort() * n_classes // len(signal)
    model = lk.LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-8).fit(given, y, weights)
    p, own = model.predict_proba(X), np.eye(n_classes)[y]
    gap = relative_gap(
        X,
        weights,
        model.coef_,
        -np.log(p[own > 0]),
        (p - own)[:, n_classes == 2 :],
        lambda share: -special.entr(own + share * (p - own)).sum(axis=1),
        l1_ratio / C,
        (1 - l1_ratio) / C,
    )
    assert abs(gap) < 1e-4

    default = lk.LogisticRegression(C=C, l1_ratio=l1_ratio).fit(given, y, weights)

    def cost(fit):
        penalty = l1_ratio * np.abs(fit.coef_).sum() + (1 - l1_ratio) / 2 * (fit.coef_**2).sum()
        return penalty - C * weights @ fit.predict_log_proba(X)[own > 0]

    assert cost(default) <= cost(model) * (1 + 1e-4)


@given(tables(), st.sampled_from(["l1", "l2"]))
def test_squared_hinge(table, penalty):
    given, X, signal, weights = table
    sign = np.sign(signal - np.median(signal))
    model = lk.LinearSVC(penalty, C=0.1, tol=1e-8).fit(given, sign, weights)
    short = np.maximum(1 - sign * model.decision_function(X), 0)
    gap = relative_gap(
        X,
        weights,
        model.coef_,
        short**2,
        (-2 * sign * short)[:, None],
        lambda share: share * short * (share * short - 2),
        *((10, 0) if penalty == "l1" else (0, 10)),
    )
    assert abs(gap) < 1e-4


@pytest.mark.parametrize("units", [[1, 1, 1], [1e5, 1, 30]])
def test_the_hinge_reaches_the_optimum_of_the_dual_solver(rng, units):
    Z = rng.normal(size=(500, 3))
    X, sign = Z * units, np.sign(Z[:, 0] + Z[:, 1] + rng.normal(size=500))

    def cost(model):
        hinge = np.maximum(1 - sign * model.fit(X, sign).decision_function(X), 0)
        return (model.coef_**2).sum() / 2 + hinge.sum()

    assert cost(lk.LinearSVC(loss="hinge")) == pytest.approx(
        cost(lk.SVC(kernel="linear", tol=1e-6)), rel=2e-4
    )


@given(tables())
def test_poisson_regression(table):
    given, X, signal, weights = table
    y = np.floor(np.exp(signal / signal.std()))
    model = lk.PoissonRegressor(alpha=0.1, tol=1e-8).fit(given, y, weights)
    mean = model.predict(X)
    gap = relative_gap(
        X,
        weights,
        model.coef_,
        special.kl_div(y, mean),
        (mean - y)[:, None],
        lambda _: special.entr(y) + y - special.entr(mean) - mean,
        0,
        0.1 * weights.sum(),
    )
    assert abs(gap) < 1e-4


@pytest.mark.parametrize("shape", [(60, 700), (800, 700), (300, 900)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_unscaled_columns_reach_the_optimum_at_default_settings(rng, shape, form):
    Z = (rng.normal(size=shape) + 2 * rng.normal(size=(shape[0], 1))) * (rng.random(shape) < 0.1)
    X, y = Z * 10.0 ** rng.integers(-2, 3, shape[1]), rng.poisson(np.exp(Z[:, 0] / 3))
    model = lk.PoissonRegressor(alpha=0.1).fit(form(X), y)
    A = np.c_[np.ones(len(X)), X]
    mean = model.predict(X)
    ridge = np.r_[0, np.full(shape[1], 0.1 * len(X))]
    weights = np.r_[0, model.coef_]
    gradient = A.T @ (mean - y) + ridge * weights
    cost = special.kl_div(y, mean).sum() + ridge @ weights**2 / 2
    assert gradient @ np.linalg.solve(A.T * mean @ A + np.diag(ridge), gradient) / 2 < 1e-5 * cost


@pytest.mark.parametrize("degree", [2, 3, 4, 5])
@pytest.mark.parametrize("alpha", [0.0, 1e-6, 0.01])
def test_the_lasso_on_powers_of_a_year_converges_or_says_that_it_has_not(rng, degree, alpha):
    year = rng.uniform(1990, 2020, 300)
    X, y = year[:, None] ** np.arange(1, degree + 1), np.sin(year / 4) + 0.1 * rng.normal(size=300)

    def cost(model):
        return (
            np.mean((model.fit(X, y).predict(X) - y) ** 2) / 2 + alpha * np.abs(model.coef_).sum()
        )

    reachable = min(cost(lk.Ridge(10.0**k)) for k in range(-12, 6))
    with warnings.catch_warnings(record=True, action="always") as caught:
        reached = cost(lk.Lasso(alpha))
    assert reached <= reachable * (1 + 1e-4) or (
        degree > 2 and "collinear" in str(caught[0].message)
    )


def test_a_warm_start_needs_fewer_iterations_for_the_same_answer(rng):
    X = rng.normal(size=(300, 5))
    y = X[:, 0] + 0.3 * rng.normal(size=300) > 0
    cold = lk.LogisticRegression(C=11).fit(X, y)
    warm = lk.LogisticRegression(C=10, warm_start=True).fit(X, y).set_params(C=11).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.coef_, cold.coef_, atol=1e-6)


def test_the_lasso_path_of_orthogonal_columns_is_soft_thresholding():
    X = pd.DataFrame({"a": [1, 1, -1, -1], "b": [1, -1, 1, -1]})
    path = lk.coefficient_path(lk.Lasso(), X, X @ [3, -1] + 5)
    alphas = path.index.to_numpy()
    assert alphas[0] == pytest.approx(3)
    assert_allclose(
        path,
        np.c_[np.full(30, 5), np.maximum(3 - alphas, 0), -np.maximum(1 - alphas, 0)],
        atol=1e-9,
    )
    same, weights, gaps = lk.Lasso.path(X, X @ [3, -1], l1_ratio=1.0, alphas=30)
    assert_allclose(
        np.c_[same, weights.T, gaps], np.c_[alphas, path[["a", "b"]], np.zeros(30)], atol=1e-9
    )


@pytest.mark.parametrize(
    "model",
    [lk.Ridge(), lk.PoissonRegressor(), lk.LogisticRegression(), lk.LogisticRegression(l1_ratio=1)],
    ids=repr,
)
def test_a_path_runs_from_next_to_nothing_to_next_to_the_free_fit(rng, model):
    X = rng.normal(size=(400, 2)) * 1000
    y = 1 * (X[:, 0] + 2000 * rng.normal(size=400) > 0)
    slopes = lk.coefficient_path(model, X, y)["x0"].to_numpy()
    assert (np.diff(slopes) > 0).all()
    assert slopes[0] < 0.06 * slopes[-1]
    assert slopes[-2] == pytest.approx(slopes[-1], rel=1e-3)


def test_an_elastic_net_penalty_needs_its_ratio():
    with pytest.raises(ValueError, match="needs an l1_ratio"):
        lk.LogisticRegression("elasticnet", l1_ratio=None).fit([[0], [1]], [0, 1])
