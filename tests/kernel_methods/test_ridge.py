from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.estimator_checks import check_estimator

import likelier as lk
from likelier.core.threads import serial_blas
from likelier.kernels import RBF


def gaussian(X, Y):
    return np.exp(-0.5 * cdist(X, Y, "sqeuclidean"))


def wave(rng, n, noise=0.1):
    X = rng.uniform(-3, 3, (n, 2))
    return X, np.sin(X[:, 0]) * X[:, 1] + noise * rng.normal(size=n)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "cosine", "sigmoid"])
@pytest.mark.parametrize("shape", [(300, 3), (40, 9), (200, 520)], ids=["tall", "squat", "wide"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_fit_solves_the_weighted_equations(rng, kernel, shape, form):
    X, new = rng.normal(size=shape), rng.normal(size=(7, shape[1]))
    Y, weights = rng.normal(size=(len(X), 3)), rng.uniform(0, 2, len(X)).round(1)
    alphas, K = [0.1, 2.0, 0.1], pairwise_kernels(X, metric=kernel)
    dual = np.column_stack(
        [
            np.linalg.solve(weights[:, None] * K + alpha * np.eye(len(X)), weights * y)
            for alpha, y in zip(alphas, Y.T, strict=True)
        ]
    )
    model = lk.KernelRidge(alphas, kernel=kernel).fit(form(X), Y, weights)
    assert_allclose(model.dual_coef_, dual, rtol=1e-7, atol=1e-8)
    assert_allclose(model.predict(form(new)), pairwise_kernels(new, X, kernel) @ dual, atol=1e-7)


def test_the_default_passes_scikit_learns_checks():
    # It has no intercept, so it depends on the origin and cannot be a subject of the contract.
    check_estimator(lk.KernelRidge(), on_skip=None)


def test_a_function_of_two_rows_is_a_kernel(rng):
    X, y = wave(rng, 40)
    model = lk.KernelRidge(
        kernel=lambda a, b, rate: np.exp(-rate * ((a - b) ** 2).sum()), kernel_params={"rate": 0.5}
    )
    expected = lk.KernelRidge(kernel="precomputed").fit(gaussian(X, X), y).predict(gaussian(X, X))
    assert_allclose(model.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("n", [12, 200])
def test_a_linear_kernel_keeps_its_digits_beside_a_column_of_time_stamps(rng, n):
    X = rng.normal(size=(n, 2)) + np.array([1.7e9, 0])
    y = 3 + 2 * X[:, 1] + 0.1 * rng.normal(size=n)
    exact, target = (np.vectorize(Fraction)(array) for array in (X, y))
    ((a, b), (_, c)), (p, q) = exact.T @ exact + np.eye(2, dtype=int), exact.T @ target
    weights = np.array([c * p - b * q, a * q - b * p]) / (a * c - b * b)
    model = lk.KernelRidge().fit(X, y)
    assert_allclose(model.predict(X), (exact @ weights).astype(float), atol=1e-6)
    assert 0.05 < np.median(model.predict_dist(X).std()) < 0.6


@pytest.mark.parametrize(("alpha", "unit"), [(0, 1.0), (1, 1e30)])
def test_a_linear_kernel_with_no_ridge_to_speak_of_has_the_spread_of_least_squares(
    rng, alpha, unit
):
    X, y = wave(rng, 100)
    hat = X @ np.linalg.pinv(X)
    noise = np.mean((y - hat @ y) ** 2 / (1 - hat.diagonal()))
    found = lk.KernelRidge(alpha).fit(X * unit, y).predict_dist(X * unit)
    assert_allclose(found.var(), noise * (1 + hat.diagonal()) * 100 / 98)


def test_without_a_ridge_it_interpolates_or_says_why_not(rng):
    X, y = wave(rng, 20)
    assert_allclose(lk.KernelRidge(0, kernel=RBF(2.0)).fit(X, y).predict(X), y)
    with pytest.warns(lk.CollinearityWarning, match="Raise alpha"):
        model = lk.KernelRidge(0, kernel=RBF(2.0)).fit(np.r_[X, X], np.r_[y, y + 1])
    assert_allclose(model.predict(X), y + 0.5)
    with pytest.raises(ValueError, match="not a Gaussian process"):
        model.predict_interval(X)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_leave_one_out_is_what_refitting_gives(rng, kernel):
    (X, y), weights = wave(rng, 25), rng.uniform(0.5, 2, 25)
    Y = np.c_[y, X[:, 0]]
    table = lk.KernelRidge(kernel=kernel).fit(X, Y, weights).leave_one_out([0.01, 3.0])
    for alpha in table.index:
        model = lk.KernelRidge(alpha, kernel=kernel)
        errors = [
            Y[i] - model.fit(X, Y, weights * (np.arange(25) != i)).predict(X[[i]])[0]
            for i in range(25)
        ]
        squares = np.average(np.square(errors), 0, weights)
        spread = np.cov(Y.T, aweights=weights, ddof=0).trace()
        assert_allclose(table.loc[alpha], [1 - squares.sum() / spread, np.sqrt(squares.mean())])


@pytest.mark.parametrize("noise", [1e-3, 0.1, 3.0])
def test_loo_picks_the_best_strength_whatever_the_noise(rng, noise):
    X, y = wave(rng, 200, noise)
    model = lk.KernelRidge("loo", kernel=RBF()).fit(X, y)
    best = model.leave_one_out(np.logspace(-9, 3, 200))["rmse"].min()
    assert model.leave_one_out()["rmse"].idxmin() == pytest.approx(model.alpha_)
    assert model.leave_one_out(model.alpha_)["rmse"].item() < best * 1.0001
    assert_allclose(
        model.predict(X), lk.KernelRidge(model.alpha_, kernel=RBF()).fit(X, y).predict(X), atol=1e-6
    )


@pytest.mark.parametrize(
    ("kernel", "formula"), [(RBF(0.5), gaussian), ("linear", lambda X, Y: X @ Y.T)]
)
def test_the_predictive_variance_is_the_gaussian_processs(rng, kernel, formula):
    (X, y), weights, new = wave(rng, 300), rng.uniform(0.5, 2, 300), 3 * rng.normal(size=(20, 2))
    inverse, k = np.linalg.inv(formula(X, X) + np.diag(0.3 / weights)), formula(new, X)
    variance = 0.3 + np.diag(formula(new, new) - k @ inverse @ k.T)
    scale = np.mean((inverse @ y) ** 2 / inverse.diagonal())
    found = lk.KernelRidge(0.3, kernel=kernel).fit(X, y, weights).predict_dist(new)
    assert_allclose(found.mean(), k @ inverse @ y, atol=1e-9)
    assert_allclose(found.var(), scale * variance * 300 / 298)


@pytest.mark.parametrize("alpha", [0.01, 1.0, "loo"])
def test_intervals_cover_draws_from_the_process_even_with_the_wrong_ridge(rng, alpha):
    covered = []
    for _ in range(60):
        X = rng.uniform(-3, 3, (200, 2))
        with serial_blas():
            y = 40 * np.linalg.cholesky(gaussian(X, X) + 0.01 * np.eye(200)) @ rng.normal(size=200)
        model = lk.KernelRidge(alpha, kernel=RBF(0.5)).fit(X[:120], y[:120])
        lower, upper = model.predict_interval(X[120:], 0.9).T
        covered.append((lower < y[120:]) & (y[120:] < upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_too_many_rows_are_refused_with_a_way_out_that_works(rng):
    X, y = wave(rng, 600_000)
    for model in (lk.KernelRidge(kernel="rbf"), lk.KernelPCA(2, kernel="rbf")):
        with pytest.raises(MemoryError, match=r"600,000 rows.* GB.*Nystroem"):
            model.fit(X, y)
    features = lk.Nystroem(gamma=0.1, n_components=30, random_state=0).fit_transform(X)
    assert lk.Ridge(1e-3).fit(features, y).score(features, y) > 0.98


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lk.KernelRidge([1.0, 2.0]), "one for each of 1 targets"),
        (lk.KernelRidge(-1), "alpha"),
        (lk.KernelRidge(kernel="chi2"), "kernel must be one of"),
        (lk.KernelRidge(kernel=RBF(), gamma=2.0), "kernel__gamma"),
        (lk.KernelRidge(kernel="rbf", kernel_params={"gamma": 2.0}), "kernel_params"),
        (lk.KernelRidge(kernel="poly", degree=400), "overflow"),
        (lk.KernelRidge(kernel="precomputed"), "symmetric"),
    ],
)
def test_what_has_no_answer_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1.0, 20.0], [3.0, 4.0]], [0.0, 1.0])
