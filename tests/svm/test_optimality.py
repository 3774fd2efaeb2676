"""The dual is solved: its optimality conditions hold within `tol` when checked in float64."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import likelier as lk
from likelier.kernels import RBF, Linear, Polynomial
from tests.svm.oracles import classifier_violation, rbf, regressor_violation

KERNELS = {
    "rbf": lambda X, g: (RBF(g), rbf(X, X, g)),
    "linear": lambda X, g: (Linear(), X @ X.T),
    "poly": lambda X, g: (Polynomial(2, g, 1.0), (g * X @ X.T + 1) ** 2),
    "sum": lambda X, g: (RBF(g) + 0.1 * Linear(), rbf(X, X, g) + 0.1 * X @ X.T),
    "callable": lambda X, g: (lambda A, B: rbf(A, B, g), rbf(X, X, g)),
    "precomputed": lambda X, g: ("precomputed", rbf(X, X, g)),
}


@st.composite
def problems(draw):
    """Rows with duplicates, zeros and outliers, and settings that lead down every path."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d = draw(st.sampled_from([12, 70, 300, 700])), draw(st.sampled_from([1, 3, 20, 90]))
    X = rng.standard_t(draw(st.sampled_from([3, 30])), size=(n, d))
    X *= rng.random((n, d)) < draw(st.sampled_from([0.2, 1.0]))
    X[: n // 10] = X[n // 10 : 2 * (n // 10)]
    signal = (
        X[:, 0] + np.sin(2 * X[:, -1]) + draw(st.sampled_from([0.05, 1.0])) * rng.normal(size=n)
    )
    weights = rng.choice([0.0, 0.5, 1.0, 7.0], n) if draw(st.booleans()) else np.ones(n)

    name = draw(st.sampled_from(sorted(KERNELS)))
    kernel, K = KERNELS[name](X, draw(st.sampled_from([0.1, 1.0, 5.0])) / d)
    rows = K if name == "precomputed" else sparse.csr_array(X) if draw(st.booleans()) else X
    parameters = {
        "kernel": kernel,
        "C": draw(st.sampled_from([0.01, 1.0, 100.0])),
        "tol": draw(st.sampled_from([1e-3, 1e-3, 1e-6])),
        "cache_size": draw(st.sampled_from([1, 200])),
        "shrinking": draw(st.booleans()),
    }
    return rows, K, signal, weights, parameters


@settings(max_examples=120)
@given(problems(), st.integers(2, 4))
def test_classifier_reaches_the_optimum(problem, n_classes):
    X, K, signal, weights, parameters = problem
    order = signal.argsort()
    y = order.argsort() * n_classes // len(signal)
    weights[order[[0, -1]]] = 1.0
    model = lk.SVC(**parameters).fit(X, y, sample_weight=weights)
    assert classifier_violation(model, K, y, model.C * weights) <= model.tol


@settings(max_examples=120)
@given(problems(), st.sampled_from([0.0, 0.1, 2.0]))
def test_regressor_reaches_the_optimum(problem, epsilon):
    X, K, y, weights, parameters = problem
    weights[0] = 1.0
    model = lk.SVR(epsilon=epsilon, **parameters).fit(X, y, sample_weight=weights)
    assert regressor_violation(model, K, y, model.C * weights) <= model.tol
    expansion = K[:, model.support_] @ sparse.csr_array(model.dual_coef_).toarray()[0]
    assert_allclose(model.predict(X), expansion + model.intercept_, atol=1e-6)


@pytest.mark.parametrize(("n_columns", "n_classes"), [(5, 2), (100, 2), (100, 5)])
def test_working_sets_and_a_shared_matrix_reach_the_optimum(rng, n_columns, n_classes):
    X = rng.normal(size=(5000, n_columns))
    y = (X[:, :n_classes] + rng.normal(size=(5000, n_classes))).argmax(axis=1)
    model = lk.SVC(C=5, gamma=1 / n_columns).fit(X, y)
    assert classifier_violation(model, rbf(X, X, 1 / n_columns), y, np.full(5000, 5.0)) <= 1e-3


@pytest.mark.parametrize("apart", [30.0, 3000.0, 1e9])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_groups_far_apart_keep_their_digits(rng, apart, form):
    X = rng.normal(size=(600, 5))
    y = X[:, 1] + 0.5 * rng.normal(size=600) > 0
    X[::2, 0] += apart
    model = lk.SVC(gamma=0.5).fit(form(X), y)
    K = rbf(X, X, 0.5)
    assert classifier_violation(model, K, y, np.ones(600)) <= 1e-3
    expected = K[:, model.support_] @ sparse.csr_array(model.dual_coef_).toarray()[0]
    assert_allclose(model.decision_function(form(X)), expected + model.intercept_, atol=1e-9)


@pytest.mark.parametrize("cls", [lk.SVC, lk.SVR])
@pytest.mark.parametrize("gamma", ["scale", 0.3])
def test_an_rbf_fit_does_not_change_when_all_rows_are_shifted(rng, cls, gamma):
    X = np.round(rng.normal(size=(1500, 4)) * 1024) / 1024
    y = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=1500) > 0
    shifted = X + np.array([1.7e9, -4e6, 0.0, 250.0])
    here, there = cls(gamma=gamma).fit(X, y), cls(gamma=gamma).fit(shifted, y)
    assert_array_equal(there.support_, here.support_)
    assert_allclose(there.dual_coef_, here.dual_coef_, atol=1e-9)
    assert_allclose(1.0 * there.predict(shifted), 1.0 * here.predict(X), atol=1e-9)


def test_trap_9_unscaled_columns_reach_the_primal_optimum(rng):
    X = np.c_[rng.uniform(2e4, 2e5, 100), rng.uniform(20, 70, 100)]
    y = X[:, 1] + rng.normal(0, 10, 100) > 45
    model = lk.SVC(kernel="linear").fit(X, y)
    w = model.coef_[0]
    hinge = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    assert w @ w / 2 + hinge.sum() == pytest.approx(36.2024, abs=1e-4)
    assert_allclose(w, [9.68e-7, 0.1102], rtol=1e-3)
    assert classifier_violation(model, X @ X.T, y, np.ones(100)) <= 1e-3


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_unscaled_linear_regression_has_no_duality_gap(rng, n_rows):
    X = rng.normal(size=(n_rows, 3)) * [1e4, 1.0, 300.0]
    y = X @ [1e-4, 2.0, 0.01] + rng.normal(size=n_rows)
    model = lk.SVR(kernel="linear").fit(X, y)
    w, beta = model.coef_[0], model.dual_coef_[0]
    primal = w @ w / 2 + np.maximum(0, np.abs(y - model.predict(X)) - 0.1).sum()
    dual = (
        beta @ y[model.support_]
        - 0.1 * np.abs(beta).sum()
        - np.sum((beta @ model.support_vectors_) ** 2) / 2
    )
    assert dual == pytest.approx(primal, rel=1e-6)


@pytest.mark.parametrize(("name", "C"), [("rbf", 1e6), ("poly", 1e5), ("linear", 1e8)])
def test_a_huge_cost_on_overlapping_classes_converges(rng, name, C):
    X = rng.normal(size=(500, 2))
    y = X[:, 0] + rng.normal(size=500) > 0
    kernel, K = KERNELS[name](X, 0.2)
    assert classifier_violation(lk.SVC(kernel=kernel, C=C).fit(X, y), K, y, np.full(500, C)) <= 1e-3


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_regression_follows_the_units_and_origin_of_the_target(rng, unit):
    X = rng.normal(size=(400, 2))
    y = np.sin(X[:, 0]) + 0.1 * rng.normal(size=400)
    scaled = lk.SVR(C=unit, epsilon=0.1 * unit).fit(X, (y + 1e6) * unit)
    assert_allclose(scaled.predict(X) / unit - 1e6, lk.SVR().fit(X, y).predict(X), atol=5e-3)


@pytest.mark.parametrize(("cache_size", "n_classes"), [(10, 2), (10, 12), (200, 2)])
def test_memory_stays_within_the_cache_at_100_000_rows(rng, cache_size, n_classes):
    n = 100_000
    y = rng.integers(n_classes, size=n)
    X = rng.normal(size=(n, 60)) + 0.5 * rng.normal(size=(n_classes, 60))[y] * (
        1 + 2 * (n_classes > 2)
    )
    lk.SVC().fit(X[:6000], y[:6000])  # compiling allocates too
    tracemalloc.start()
    model = lk.SVC(cache_size=cache_size).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    itself = model.support_vectors_.nbytes + model.dual_coef_.nbytes
    assert peak - itself < cache_size * 1e6 + 200 * n  # the data takes 480 n
