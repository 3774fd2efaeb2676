import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import likelier as lk

PLAIN = {"penalty": None, "learning_rate": "constant", "eta0": 0.05, "shuffle": False}


@pytest.fixture
def trap_10(rng):
    X = rng.uniform(50, 250, (200, 1))
    return X, 3 * X[:, 0] + rng.normal(size=200)


def thin(rng, n_rows, n_columns=100):
    return rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.08)


@pytest.mark.parametrize("seed", range(5))
def test_trap_10_unscaled_data_gives_the_slope(trap_10, seed):
    assert lk.SGDRegressor(random_state=seed).fit(*trap_10).coef_ == pytest.approx(2.9987, abs=2e-3)


@pytest.mark.parametrize("rate", [1.0, 0.01, 2e-4])
def test_trap_10_a_users_rate_that_diverges_is_an_error(trap_10, rate):
    with pytest.raises(ValueError, match=rf"diverged.*eta0={rate:g} is too large"):
        lk.SGDRegressor(eta0=rate, learning_rate="constant", random_state=0).fit(*trap_10)


def test_a_single_step_that_blows_up_is_refused_and_forgotten(trap_10):
    X, y = trap_10
    model = lk.SGDRegressor(eta0=1e-5, learning_rate="constant").partial_fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="diverged"):
        model.partial_fit(1000 * X[:1], y[:1])
    assert pickle.dumps(model) == before


def test_a_classifiers_rate_that_only_bounces_is_reported(trap_10, rng):
    with pytest.warns(ConvergenceWarning, match="eta0=1 is too large"):
        lk.SGDClassifier(eta0=1, learning_rate="constant").fit(trap_10[0], rng.random(200) < 0.5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [0, 2, 5, 11])
def test_the_update_is_the_rate_times_the_error_times_the_row(rng, form, n_classes):
    X, weights = thin(rng, 300), rng.random(300)
    y = rng.integers(n_classes, size=300) if n_classes else rng.normal(size=300)
    model = lk.SGDClassifier("log_loss", **PLAIN) if n_classes else lk.SGDRegressor(**PLAIN)
    targets = y[:, None] == np.arange(n_classes) if n_classes > 2 else y[:, None]
    f, w = special.expit if n_classes else np.asarray, np.zeros((targets.shape[1], 101))
    for x, target, weight in zip(np.c_[X, np.ones(300)], targets, weights, strict=True):
        w += 0.05 * weight * np.outer(target - f(w @ x), x)
    for rows in np.split(np.arange(300), [290, *range(291, 300)]):
        model.partial_fit(form(X[rows]), y[rows], sample_weight=weights[rows])
    assert_allclose(np.c_[np.atleast_2d(model.coef_), model.intercept_], w, atol=1e-13)
    assert model.t_ == 301


@pytest.mark.parametrize(
    ("schedule", "rate"),
    [
        ("invscaling", lambda t: 0.05 / t**0.25),
        ("optimal", lambda t: 0.05 / (1 + 0.05 * 0.1 * (t - 1))),
    ],
)
@pytest.mark.parametrize("average", [False, True, 40])
def test_schedules_and_averages_are_as_stated(rng, schedule, rate, average):
    X, y, path = rng.normal(size=(100, 3)), rng.normal(size=100), [np.zeros(3)]
    for t, (x, target) in enumerate(zip(X, y, strict=True), 1):
        path.append((path[-1] + rate(t) * (target - path[-1] @ x) * x) / (1 + 0.1 * rate(t)))
    model = lk.SGDRegressor(
        alpha=0.1,
        eta0=0.05,
        learning_rate=schedule,
        average=average,
        shuffle=False,
        fit_intercept=False,
    )
    for rows in np.split(np.arange(100), [10, 70]):
        model.partial_fit(X[rows], y[rows])
    assert_allclose(model.coef_, np.mean(path[average:], axis=0) if average else path[-1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_unscaled_weighted_rows_reach_the_ridge_solution_of_repeated_rows(rng, form):
    Z = np.c_[rng.normal(size=(3000, 2)), thin(rng, 3000)]
    y, counts = 1e4 * (Z @ rng.normal(size=102) + rng.normal(size=3000)), rng.integers(0, 5, 3000)
    X = Z * np.r_[1e6, 1, 10.0 ** rng.integers(-2, 3, 100)] + np.r_[1.7e9, 5, np.zeros(100)]
    A, b = X.repeat(counts, axis=0), y.repeat(counts)
    centred, mean = A - A.mean(axis=0), b.mean()
    exact = np.linalg.solve(
        centred.T @ centred / len(b) + 0.05 * np.eye(102), centred.T @ b / len(b)
    )
    model = lk.SGDRegressor(alpha=0.05, learning_rate="adaptive", tol=1e-4, random_state=0).fit(
        form(X), y, sample_weight=counts
    )
    assert np.std(model.predict(A) - mean - centred @ exact) < 0.01 * b.std()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_stream_of_single_unscaled_rows_converges(rng, form):
    Z = np.c_[rng.normal(size=(3000, 2)), thin(rng, 3000, 64)]
    X, y = (
        Z * np.r_[1e3, np.ones(65)] + np.r_[1e6, np.zeros(65)],
        500 + 100 * (Z[:, 0] - Z[:, 1] + Z[:, 5]),
    )
    model, rows = lk.SGDRegressor(), form(X)
    for i in range(1200):
        model.partial_fit(rows[i : i + 1], y[i : i + 1])
    assert model.score(X[2000:], y[2000:]) > 0.98


@pytest.mark.parametrize("model", [lk.SGDRegressor(), lk.MLPRegressor(hidden_layer_sizes=4)])
def test_memory_does_not_grow_with_a_stream(rng, model):
    X, y, sizes = rng.normal(size=(1100, 3)), rng.normal(size=1100), []
    model.partial_fit(X, y)
    tracemalloc.start()
    for _ in range(2):
        for i in range(1100):
            model.partial_fit(X[i : i + 1], y[i : i + 1])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 8 * 1100  # less than a pointer for each call
    assert len(model.loss_curve_) == 1000


def test_a_streams_classes_are_fixed_by_its_first_call():
    model = lk.SGDClassifier().partial_fit([[0.0]], ["b"], classes=["c", "b", "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    with pytest.raises(ValueError, match="class 'd', which is not among"):
        model.partial_fit([[1.0]], ["d"])
    with pytest.raises(ValueError, match=r"classes is \['a', 'b'\]"):
        model.partial_fit([[1.0]], ["a"], classes=["a", "b"])
    with pytest.raises(ValueError, match=r"1 class.*classes="):
        lk.SGDClassifier().partial_fit([[1.0]], ["a"])


def test_a_blank_in_a_stream_is_named_and_changes_nothing(rng):
    table, y = pd.DataFrame(rng.normal(size=(50, 2)), columns=["a", "b"]), rng.normal(size=50)
    model = lk.SGDRegressor().partial_fit(table, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="'b' has a blank"):
        model.partial_fit(table.assign(b=np.nan), y)
    assert pickle.dumps(model) == before


def test_a_batch_without_weight_changes_nothing():
    model = lk.SGDClassifier(class_weight={0: 0.0}).partial_fit([[1.0], [2.0]], [1, 2], [0, 1, 2])
    before = pickle.dumps(model)
    assert pickle.dumps(model.partial_fit([[1.0]], [0])) == before


def test_class_weights_move_the_odds(rng):
    X, y = np.zeros((2000, 1)), rng.random(2000) < 0.1
    model = lk.SGDClassifier(
        "log_loss", class_weight="balanced", learning_rate="adaptive", random_state=0
    )
    assert model.fit(X, y).predict_proba(X[:1])[0, 1] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
def test_probabilities_come_true(rng, loss):
    X, chance = np.tile([[0.0], [1.0]], (3000, 1)), np.tile([0.2, 0.7], 3000)
    model = lk.SGDClassifier(loss, random_state=0, average=True).fit(X, rng.random(6000) < chance)
    assert_allclose(model.predict_proba(X[:2]), [[0.8, 0.2], [0.3, 0.7]], atol=0.03)


def test_a_fit_starts_from_given_or_earlier_weights(trap_10):
    X, y = trap_10
    model = lk.SGDRegressor(eta0=1e-30, max_iter=1, tol=None).fit(X, y, [3.0], [0.5])
    assert_allclose([*model.coef_, *model.intercept_], [3.0, 0.5])
    assert_array_equal(model.set_params(warm_start=True).fit(X, y).coef_, [3.0])
    with pytest.raises(ValueError, match="coef_init must be"):
        model.fit(X, y, [1.0, 2.0])
