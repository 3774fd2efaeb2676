import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import likelier as lk


def waves(rng, n_rows=600):
    X = rng.uniform(-2, 2, (n_rows, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 0] * X[:, 1]


def test_letter_scores_95_percent_unscaled(data_folder):
    table = pd.read_csv(data_folder / "tables/letter.csv.gz")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    model = lk.MLPClassifier((128, 128), early_stopping=True, random_state=0)
    assert model.fit(X[:16_000], y[:16_000]).score(X[16_000:], y[16_000:]) >= 0.95


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_each_solver_learns_a_curve_in_any_units(rng, solver):
    X, y = waves(rng)
    X, y = X * [1e6, 1e-6] + [1.7e9, 0], 1e5 * y + 1e7
    model = lk.MLPRegressor(
        hidden_layer_sizes=(24, 12), activation="tanh", solver=solver, max_iter=2000, random_state=0
    )
    assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.98


def test_units_do_not_change_the_fit(rng):
    X, y = waves(rng)
    model = lk.MLPRegressor(max_iter=20, tol=None, random_state=0)
    targets, units = np.c_[y, X[:, 0]], np.array([2.0**30, 2.0**-30])
    plain = model.fit(X, targets).predict(X)
    assert_allclose(
        model.fit(X * units, targets * units).predict(X * units) / units, plain, atol=1e-9
    )


def test_the_public_weights_are_the_model(rng):
    X, y = waves(rng)
    model = lk.MLPRegressor(hidden_layer_sizes=5, max_iter=3, tol=None).fit(X + 100, y)
    (first, second), (a, b) = model.coefs_, model.intercepts_
    assert_allclose(model.predict(X), (np.maximum(X @ first + a, 0) @ second + b)[:, 0])
    model.intercepts_[1] += 50
    assert model.partial_fit(X + 100, y).predict(X + 100).mean() > 45


def test_counts_have_their_mean(rng):
    X = rng.uniform(-2, 2, (4000, 1))
    mean = 50 * np.exp(-(X[:, 0] ** 2))
    model = lk.MLPRegressor("poisson", random_state=0).fit(X, rng.poisson(mean))
    assert np.abs(model.predict(X) - mean).mean() < 1


def test_each_of_several_labels_is_learnt(rng):
    X = rng.normal(size=(800, 2))
    labels = np.c_[X[:, 0] * X[:, 1] > 0, X[:, 0] > 0]
    model = lk.MLPClassifier(20, tol=1e-3, random_state=0).fit(X, labels)
    assert model.score(X, labels) > 0.95
    assert_array_equal(model.predict_proba(X) > 0.5, model.predict(X))


def test_weights_count_as_repeated_rows():
    X, y, counts = np.array([[0.0], [0.0], [1.0], [1.0]]), [0, 1, 0, 1], [1, 3, 4, 1]
    model = lk.MLPClassifier(5, random_state=0, tol=1e-6, max_iter=2000).fit(X, y, counts)
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [0.75, 0.2], atol=0.01)


def test_wide_sparse_rows_are_learnt(rng):
    X = sparse.random_array((1500, 2000), density=0.002, rng=rng).tolil()
    a, b = rng.integers(2, size=(2, 1500))
    X[:, :2] = np.c_[a, b]
    X, y = X.tocsr(), a ^ b
    model = lk.MLPClassifier(
        16, alpha=1.0, max_iter=100, tol=None, learning_rate_init=0.01, random_state=0
    )
    assert model.fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.95


def test_threads_that_share_a_batch_change_no_bit(rng):
    X, y, found = rng.normal(size=(1500, 150)), rng.integers(4, size=1500), []
    for n_jobs in (1, 2, 5):
        model = lk.MLPClassifier(
            (130, 70), max_iter=3, tol=None, random_state=0, n_jobs=n_jobs
        ).fit(X, y)
        found.append(np.concatenate([*map(np.ravel, model.coefs_), model.loss_curve_]))
    assert_array_equal(found[1], found[0])
    assert_array_equal(found[2], found[0])


@pytest.mark.parametrize("kind", [lk.SGDRegressor, lk.MLPRegressor])
def test_many_float32_rows_are_not_copied_and_give_the_same_fit(rng, kind):
    X = rng.random((14_000, 301), np.float32) + 100
    model, y = kind(max_iter=1, tol=None, random_state=0), X[:, 0] - X[:, -1]
    expected = model.fit(X.astype(np.float64), y).predict(X[:50])
    assert_allclose(model.fit(X, y).predict(X[:50]), expected, atol=1e-4)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_early_stopping_keeps_the_best_weights(rng):
    X, y = rng.normal(size=(300, 20)), rng.normal(size=300)
    model = lk.MLPRegressor(early_stopping=True, random_state=0).fit(X, y)
    kept, best = model.predict(X), np.argmax(model.validation_scores_) + 1
    assert model.n_iter_ == len(model.loss_curve_) > best
    assert_array_equal(model.set_params(max_iter=best, tol=None).fit(X, y).predict(X), kept)


def test_a_warm_start_goes_on(rng):
    X, y = waves(rng)
    model = (
        lk.MLPRegressor(max_iter=10, tol=None, warm_start=True, random_state=0).fit(X, y).fit(X, y)
    )
    assert len(model.loss_curve_) == 20
    assert model.loss_curve_[10] < model.loss_curve_[0] / 2
    with pytest.raises(ValueError, match="warm_start needs the same"):
        model.set_params(hidden_layer_sizes=7).fit(X, y)


def test_a_stream_of_single_unscaled_rows_is_learnt(rng):
    X, y = waves(rng, 4000)
    X, y, model = (
        1e3 * X + 1e6,
        100 * y + 1e4,
        lk.MLPRegressor(hidden_layer_sizes=(40, 40), random_state=0),
    )
    for i in range(3000):
        model.partial_fit(X[i : i + 1], y[i : i + 1])
    assert model.score(X[3000:], y[3000:]) > 0.9


@pytest.mark.parametrize(("solver", "rate"), [("sgd", 5.0), ("adam", 100.0)])
def test_divergence_is_an_error(rng, solver, rate):
    with pytest.raises(ValueError, match=r"diverged.*learning_rate_init"):
        lk.MLPRegressor(solver=solver, learning_rate_init=rate, random_state=0).fit(*waves(rng))


@pytest.mark.parametrize("model", [lk.SGDRegressor(), lk.MLPRegressor(activation="tanh")])
@pytest.mark.parametrize("n_columns", [3, 300])
def test_every_form_of_many_rows_gets_the_same_predictions(rng, model, n_columns):
    X = rng.normal(size=(1500, n_columns)).astype(np.float32)
    wide = X.astype(np.float64)
    model = clone(model).partial_fit(wide, X[:, 0])
    expected = np.concatenate([model.predict(part) for part in np.split(wide, 10)])
    for form in (wide, X, np.asfortranarray(X), sparse.csr_array(X)):
        assert_allclose(model.predict(form), expected, atol=1e-12)
    X[1400, 2] = np.inf  # which tanh would hide
    for form in (X, X.astype(np.float64), sparse.csr_array(X)):
        with pytest.raises(ValueError, match=r"Column 2 has an infinite value.*row 1400"):
            model.predict(form)
