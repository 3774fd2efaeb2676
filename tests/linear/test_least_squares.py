import json
import re
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

import likelier as lk


def exact_ridge(X, y, alpha=0, weights=None):
    """The intercept and weights, by Gauss-Jordan elimination in rational arithmetic."""
    A = np.vectorize(Fraction, otypes=[object])(np.c_[np.ones(len(y)), X, y])
    counts = np.ones(len(y), int) if weights is None else weights
    system = (A[:, :-1].T * counts.astype(object)) @ A
    for k in range(len(system)):
        system[k, k] += Fraction(alpha) * (k > 0)
    for k in range(len(system)):
        system[k] /= system[k, k]
        for other in set(range(len(system))) - {k}:
            system[other] -= system[other, k] * system[k]
    return system[:, -1].astype(float)


@pytest.mark.parametrize(
    ("name", "degree"),
    [
        ("Norris", 1),
        ("Pontius", 2),
        ("Longley", 1),
        ("Wampler1", 5),
        ("Wampler3", 5),
        ("NoInt1", 1),
    ],
)
def test_nist_certified_values(data_folder, name, degree):
    lines = (data_folder / f"nist/{name}.dat").read_text().splitlines()
    certified = np.array(
        [line.split()[1:] for line in lines if re.match(r"\s+B\d+\s+-?\d", line)], float
    )
    data = np.loadtxt(lines[60:])
    X = np.hstack([data[:, 1:] ** power for power in range(1, degree + 1)])
    table = lk.LinearRegression(fit_intercept=name != "NoInt1").fit(X, data[:, 0]).summary()
    error = np.abs(table[["estimate", "std_error"]].to_numpy() - certified)
    assert (error <= 1e-8 * np.where(certified == 0, 1, np.abs(certified))).all()


def test_prostate_table_of_the_elements_of_statistical_learning(data_folder):
    expected = json.loads((data_folder / "esl/expected.json").read_text())["table_3_2"]
    data = pd.read_csv(data_folder / "esl/prostate.csv")
    X = data[expected["terms"][1:]]
    X, train = (X - X.mean()) / X.std(), data["train"] == 1
    table = lk.LinearRegression().fit(X[train], data["lpsa"][train]).summary()
    assert list(table.index) == expected["terms"]
    assert_allclose(table["estimate"], expected["recomputed"]["coef"], rtol=1e-8)
    assert_allclose(table["std_error"], expected["recomputed"]["std_error"], rtol=1e-8)
    assert_allclose(
        table["p_value"], 2 * stats.t(58).sf(np.abs(expected["recomputed"]["z"])), rtol=1e-6
    )
    assert table.attrs["log_likelihood"] == pytest.approx(expected["recomputed"]["log_likelihood"])
    assert table.attrs["bic"] - table.attrs["aic"] == pytest.approx(9 * (np.log(67) - 2))


def test_trap_4a_columns_in_very_different_units(rng):
    X = np.c_[rng.uniform(1e6, 9e7, 100), rng.uniform(0, 1, 100)]
    y = 2e-7 * X[:, 0] + 5 * X[:, 1] + rng.normal(0, 0.1, 100)
    table = lk.LinearRegression().fit(X, y).summary()[1:]
    assert_allclose(table["estimate"], [1.9976299e-7, 5.0044833], rtol=1e-7)
    assert_allclose(table["std_error"], [4.2964788e-10, 0.03871824], rtol=2e-7)


def test_trap_4b_time_stamps(rng):
    t = 1.7e12 + 6e4 * np.arange(100.0)
    y = 3 + 1e-6 * (t - t[0]) + rng.normal(0, 0.1, 100)
    slope = lk.LinearRegression().fit(t[:, None], y).summary().loc["x0"]
    assert_allclose(slope[["estimate", "std_error"]], [1.0024509e-6, 5.606075e-9], rtol=1e-7)


def test_trap_14_collinear_columns_are_named_and_the_others_stay_right(rng):
    g, x = np.arange(60) % 3, rng.normal(size=60)
    X, y = np.c_[x, np.eye(3)[g]], x + g + rng.normal(size=60)
    with pytest.warns(lk.CollinearityWarning, match="'intercept', 'x1', 'x2', 'x3' are collinear"):
        model = lk.LinearRegression().fit(X, y)
    table = model.summary()
    assert_allclose(
        table.loc["x0", ["estimate", "std_error"]].astype(float), [0.8336533, 0.1391032], rtol=5e-7
    )
    assert (table.attrs["residual_dof"], model.rank_) == (56, 3)
    assert table.drop("x0")["std_error"].isna().all()
    assert set(table.drop("x0")["problem"]) == {"not identifiable"}


def test_a_string_column_has_a_reference_level(rng):
    frame = pd.DataFrame({"arm": np.repeat(["b", "a", "c"], 10)})
    y = rng.normal(size=30)
    table = lk.LinearRegression().fit(frame, y).summary()
    b, a, c = y.reshape(3, 10).mean(axis=1)
    assert table["estimate"].to_dict() == pytest.approx(
        {"intercept": a, "arm=b": b - a, "arm=c": c - a}
    )
    assert table.attrs["reference_levels"] == {"arm": "a"}


@given(
    st.integers(0, 10**6),
    st.sampled_from([0.0, 1e-9, 1.0, 1e4]),
    st.sampled_from([1.0, 1e-2, 1e-5]),
    st.sampled_from([np.asarray, sparse.csr_array]),
    st.sampled_from([1, 4]),
)
def test_fits_and_streams_match_exact_arithmetic(seed, alpha, independence, form, n_batches):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(24, 1)) + independence * rng.normal(size=(24, 3))
    X = (Z + rng.choice([0, 1e3], 3)) * 10.0 ** rng.integers(-4, 5, 3)
    y, counts = Z.sum(axis=1) + rng.normal(size=24), rng.integers(1, 4, 24)
    model = lk.Ridge(alpha) if alpha else lk.LinearRegression()
    for rows in np.array_split(np.arange(24), n_batches):
        (model.fit if n_batches == 1 else model.partial_fit)(form(X[rows]), y[rows], counts[rows])
    exact = exact_ridge(X, y, alpha, counts)[1:] * X.std(axis=0)
    assert_allclose(model.coef_ * X.std(axis=0), exact, atol=1e-7 * np.abs(exact).max())


def test_a_stream_refuses_a_level_that_it_was_not_told_of():
    first, second = pd.DataFrame({"g": list("aab")}), pd.DataFrame({"g": list("bcc")})
    with pytest.raises(ValueError, match="'g' has a new level"):
        lk.LinearRegression().partial_fit(first, [1, 1, 2]).partial_fit(second, [2, 5, 5])
    declared = first.astype(pd.CategoricalDtype(list("abc")))
    model = lk.LinearRegression().partial_fit(declared, [1, 1, 2]).partial_fit(second, [2, 5, 5])
    assert_allclose(model.coef_, [1, 4])


@pytest.mark.parametrize("shape", [(40, 3), (30, 400)])
@pytest.mark.filterwarnings("ignore::likelier.CollinearityWarning")
def test_least_squares_follows_a_change_of_units(rng, shape):
    X = rng.normal(size=shape)
    y = rng.normal(size=shape[0])
    units = 10.0 ** rng.integers(-8, 9, shape[1])
    plain, scaled = lk.LinearRegression().fit(X, y), lk.LinearRegression().fit(X * units, 1e5 * y)
    assert_allclose(scaled.coef_ * units, 1e5 * plain.coef_, rtol=1e-8)
    assert shape[0] > shape[1] or plain.score(X, y) == pytest.approx(1)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("stretch", [1.0, 1e6])
def test_wide_ridge_reaches_the_optimum(rng, form, stretch):
    X, y = rng.normal(size=(50, 600)) * (rng.random((50, 600)) < 0.2), rng.normal(size=50)
    X[:, 0] = stretch * rng.normal(size=50)
    model = lk.Ridge(5.0, tol=1e-10).fit(form(X), y)
    centred = X - X.mean(axis=0)
    expected = np.linalg.lstsq(np.r_[centred, np.sqrt(5) * np.eye(600)], np.r_[y, np.zeros(600)])[0]
    assert_allclose(model.predict(X), centred @ expected + y.mean(), atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("units", [1.0, 1e-20, 1e20])
def test_wide_ridge_has_the_digits_of_float64(rng, fit_intercept, units):
    X, Y, weights = rng.normal(size=(60, 900)) + 1, rng.normal(size=(60, 2)), rng.integers(0, 3, 60)
    model = lk.Ridge(5 * units**2, fit_intercept=fit_intercept).fit(units * X, Y, weights)
    residuals = weights[:, None] * (Y - model.predict(units * X))
    assert_allclose(5 * units * model.coef_, residuals.T @ X, atol=1e-8)
    assert_allclose(fit_intercept * residuals.sum(axis=0), 0, atol=1e-9)


def test_several_targets_are_fitted_one_by_one(rng):
    X, Y = rng.normal(size=(40, 3)), rng.normal(size=(40, 2)) * [1, 100]
    both, second = lk.LinearRegression().fit(X, Y), lk.LinearRegression().fit(X, Y[:, 1])
    assert_allclose(both.summary().loc[1], second.summary())
    assert_allclose(both.predict_interval(X)[:, 1], second.predict_interval(X))
    assert_allclose(lk.Ridge([1.0, 50.0]).fit(X, Y).coef_[1], lk.Ridge(50.0).fit(X, Y[:, 1]).coef_)


def test_positive_weights_meet_the_optimality_conditions(rng):
    X, y = rng.normal(size=(60, 8)) + rng.normal(size=(60, 1)), rng.normal(size=60)
    model = lk.LinearRegression(positive=True).fit(X, y)
    slope = X.T @ (model.predict(X) - y)
    assert 0 < np.count_nonzero(model.coef_ > 0) == np.count_nonzero(model.coef_) < 8
    assert slope.min() > -1e-9
    assert_allclose(slope * model.coef_, 0, atol=1e-9)


def test_robust_and_clustered_errors_are_their_formulas(rng):
    X, groups = rng.normal(size=(90, 2)), rng.integers(9, size=90)
    y = X[:, 0] * (1 + rng.normal(size=90)) + groups
    A = np.c_[np.ones(90), X]
    scores = A * (y - A @ np.linalg.lstsq(A, y)[0])[:, None] @ np.linalg.inv(A.T @ A)
    robust = lk.LinearRegression(std_errors="robust").fit(X, y).summary()
    assert_allclose(robust["std_error"] ** 2, (scores**2).sum(axis=0) * 90 / 87)
    clustered = lk.LinearRegression().fit(X, y, clusters=groups.astype(str)).summary()
    totals = pd.DataFrame(scores).groupby(groups).sum()
    assert_allclose(clustered["std_error"] ** 2, (totals**2).sum() * 9 / 8 * 89 / 87)


@pytest.mark.parametrize("std_errors", ["model", "robust"])
def test_weights_are_counts_if_whole_and_precisions_if_not(rng, std_errors):
    X, y, counts = rng.normal(size=(30, 2)), rng.normal(size=30), rng.integers(0, 4, 30)
    model = lk.LinearRegression(std_errors=std_errors)
    assert_allclose(
        model.fit(X, y, counts).summary(),
        model.fit(X.repeat(counts, 0), y.repeat(counts)).summary(),
    )
    precisions = rng.random(30)
    assert_allclose(
        model.fit(X, y, precisions).summary(),
        model.fit(X, y, precisions / precisions.sum()).summary(),
    )


@pytest.mark.parametrize("shape", [(25, 4), (12, 300)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_leave_one_out_is_exact(rng, shape, fit_intercept, form):
    X, Y, weights = rng.normal(size=shape) + 1, rng.normal(size=(shape[0], 2)), rng.random(shape[0])
    alphas = [1e-3, 1.0, 300.0]
    model = lk.RidgeCV(alphas, fit_intercept=fit_intercept, store_cv_results=True).fit(
        form(X), Y, weights
    )

    def left_out(i, alpha):
        kept = np.arange(len(X)) != i
        x0, y0 = (fit_intercept * np.average(A[kept], 0, weights[kept]) for A in (X, Y))
        A = X[kept] - x0
        dual = np.linalg.solve(A @ A.T + alpha * np.diag(1 / weights[kept]), Y[kept] - y0)
        return weights[i] * (Y[i] - y0 - (X[i] - x0) @ A.T @ dual) ** 2

    expected = np.array([[left_out(i, alpha) for alpha in alphas] for i in range(len(X))])
    assert_allclose(model.cv_results_, expected.transpose(0, 2, 1), rtol=1e-5)
    assert model.alpha_ == alphas[expected.mean(axis=(0, 2)).argmin()]
    assert model.best_score_ == pytest.approx(-expected.mean(axis=(0, 2)).min())
    assert_allclose(
        model.coef_,
        lk.Ridge(model.alpha_, fit_intercept=fit_intercept).fit(X, Y, weights).coef_,
        atol=1e-8,
    )


def test_ridge_cv_takes_scorers_folds_and_a_strength_for_each_target(rng):
    X = rng.normal(size=(60, 5))
    Y = np.c_[X[:, 0] + 0.01 * rng.normal(size=60), rng.normal(size=60)]
    for options in ({}, {"scoring": "neg_mean_absolute_error"}):
        assert list(lk.RidgeCV([1e-3, 1e4], alpha_per_target=True, **options).fit(X, Y).alpha_) == [
            1e-3,
            1e4,
        ]
    assert lk.RidgeCV([1e-3, 1e4], cv=3).fit(X, Y[:, 0]).alpha_ == 1e-3


@pytest.mark.parametrize("shape", [(60, 5), (40, 300)])
def test_bayesian_ridge_maximises_the_evidence_and_keeps_its_posterior(rng, shape):
    X = rng.normal(size=shape) * np.geomspace(3, 0.01, shape[1])
    y = X @ rng.normal(size=shape[1]) + 3 * rng.normal(size=shape[0])
    model = lk.BayesianRidge(
        fit_intercept=False, tol=1e-8, max_iter=10_000, compute_score=True
    ).fit(X, y)

    def evidence(alpha, lambda_):
        return stats.multivariate_normal(cov=np.eye(len(y)) / alpha + X @ X.T / lambda_).logpdf(y)

    best = evidence(model.alpha_, model.lambda_)
    assert model.scores_[-1] == pytest.approx(best, abs=1e-3)
    for a, b in [(1.02, 1), (0.98, 1), (1, 1.02), (1, 0.98)]:
        assert evidence(a * model.alpha_, b * model.lambda_) < best + 1e-4
    sigma = np.linalg.inv(model.alpha_ * X.T @ X + model.lambda_ * np.eye(shape[1]))
    assert_allclose(model.sigma_, sigma, atol=1e-9)
    assert_allclose(model.coef_, model.alpha_ * sigma @ X.T @ y, atol=1e-9)
    assert_allclose(model.summary()["std_error"] ** 2, sigma.diagonal(), rtol=1e-6)
    new = rng.normal(size=(3, shape[1]))
    assert_allclose(
        model.predict(new, return_std=True)[1] ** 2,
        (new @ sigma * new).sum(axis=1) + 1 / model.alpha_,
    )


def test_bayesian_ridge_finds_a_predictor_beside_a_column_in_large_units(rng):
    X = np.c_[rng.normal(5e4, 2e4, 200), rng.normal(size=200)]
    model = lk.BayesianRidge().fit(X, 2 * X[:, 1] + rng.normal(size=200))
    assert model.coef_[1] == pytest.approx(2, abs=0.2)


def test_bayesian_ridge_intervals_on_wide_data(rng):
    covered = []
    for _ in range(150):
        X = rng.normal(size=(160, 400))
        y = X @ rng.normal(size=400) / 20 + rng.normal(size=160)
        lower, upper = lk.BayesianRidge().fit(X[:60], y[:60]).predict_interval(X[60:], 0.9).T
        covered.append((lower <= y[60:]) & (y[60:] <= upper))
    assert 0.88 <= np.mean(covered) <= 0.92


@pytest.mark.parametrize(
    "model", [lk.LinearRegression(), lk.Ridge(0), lk.LogisticRegression(C=np.inf)], ids=repr
)
def test_columns_that_differ_only_by_rounding_are_collinear(rng, model):
    start, duration = 1.7e9 + rng.uniform(0, 1e3, 100), rng.uniform(0, 10, 100)
    X = np.c_[
        start, duration, start + duration, rng.normal(size=100), np.resize([0.3, 0.1 + 0.2], 100)
    ]
    with pytest.warns(lk.CollinearityWarning, match="'x0', 'x1', 'x2', 'x4' are"):
        assert np.abs(model.fit(X, rng.integers(2, size=100)).coef_).max() < 1


def test_a_stream_counts_its_observations_as_one_fit_does(rng):
    X = rng.normal(size=(40, 2))
    y = rng.normal(size=40)
    weights = np.r_[rng.integers(1, 4, 39), 0.5]
    streamed = (
        lk.LinearRegression()
        .partial_fit(X[:20], y[:20], weights[:20])
        .partial_fit(X[20:], y[20:], weights[20:])
    )
    assert_allclose(streamed.summary(), lk.LinearRegression().fit(X, y, weights).summary())


def test_bayesian_ridge_follows_small_units(rng):
    X = rng.normal(size=(50, 3))
    y = X[:, 0] + rng.normal(size=50)
    small = lk.BayesianRidge().fit(1e4 * X, 1e-7 * y)
    assert_allclose(
        1e7 * small.predict_interval(1e4 * X),
        lk.BayesianRidge().fit(X, y).predict_interval(X),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    "model",
    [
        lk.LinearRegression(),
        lk.RidgeCV(),
        lk.Lasso(0.01),
        lk.LogisticRegression(),
        lk.LogisticRegression(C=np.inf),
        lk.PoissonRegressor(),
    ],
    ids=repr,
)
def test_tall_data_is_not_copied(rng, model):
    X = rng.normal(size=(200_000, 100))
    X[:, 0] += 1e6
    y = 1.0 * (X[:, 1] + rng.normal(size=len(X)) > 0)
    model.fit(X[:999], y[:999])
    tracemalloc.start()
    with lk.config(threads=2):
        model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 5


@pytest.mark.parametrize(
    "model",
    [lk.Ridge(), lk.RidgeCV(), lk.BayesianRidge(), lk.Lasso(0.1), lk.LogisticRegression()],
    ids=repr,
)
def test_wide_data_never_makes_a_matrix_of_columns_by_columns(rng, model):
    X = rng.normal(size=(40, 100_000))  # that matrix would be 80 GB
    X[:, 0] *= 300
    assert model.fit(X, 1.0 * (X[:, 0] > 0)).score(X, 1.0 * (X[:, 0] > 0)) > 0.5


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("width", [12, 40, 300])
def test_leave_one_out_is_right_on_wide_rows_in_large_units(width, intercept):
    # Every leverage is within rounding of 1, except that of the absent row.
    rng = np.random.default_rng(0)
    X, Y = 1e7 * rng.normal(size=(12, width)), rng.normal(size=(12, 2))
    weights, alphas = rng.uniform(0.5, 2, 12), [0.1, 10.0, 1e15]
    weights[3] = 0
    model = lk.RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True).fit(X, Y, weights)
    for row in range(12):
        rest = weights * (np.arange(12) != row)
        x0, y0 = (intercept * np.average(A, axis=0, weights=rest) for A in (X, Y))
        roots, rank = np.sqrt(rest)[:, None], np.count_nonzero(rest) - intercept
        left, values, right = np.linalg.svd(roots * (X - x0))
        for k, alpha in enumerate(alphas):
            factors = right[:rank].T * values[:rank] / (values[:rank] ** 2 + alpha)
            error = Y[row] - y0 - (X[row] - x0) @ factors @ left[:, :rank].T @ (roots * (Y - y0))
            assert_allclose(model.cv_results_[row, :, k], weights[row] * error**2, rtol=1e-6)


def test_cv_results_keep_the_axis_of_a_target_given_as_a_column():
    X, y = [[0], [1], [3], [4]], np.array([0.0, 2, 3, 7])
    flat = lk.RidgeCV(store_cv_results=True).fit(X, y).cv_results_
    column = lk.RidgeCV(store_cv_results=True).fit(X, y[:, None]).cv_results_
    assert (flat.shape, column.shape) == ((4, 3), (4, 1, 3))


@pytest.mark.parametrize("model", [lk.LinearRegression(), lk.Ridge(1e-9), lk.Lasso(1e-9)])
def test_an_intercept_has_the_methods_of_a_numpy_number(model):
    assert model.fit([[0], [1], [2]], [1, 3, 5]).intercept_.round(3) == 1


@pytest.mark.parametrize("model", [lk.Ridge(1e-9), lk.RidgeCV([1e-9]), lk.Lasso(1e-9)])
def test_a_target_given_as_a_column_has_a_list_of_one_intercept(model):
    model.fit([[0], [1], [2]], [[1], [3], [5]])
    assert (model.coef_.round(3).tolist(), model.intercept_.round(3).tolist()) == ([2], [1])
    assert model.predict([[3]]).round(3).tolist() == [7]
