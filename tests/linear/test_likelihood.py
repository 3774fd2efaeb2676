import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from sklearn.datasets import load_breast_cancer

import likelier as lk
from likelier.linear import averaging

NONE = float("inf")


def test_heart_disease_table_of_the_elements_of_statistical_learning(data_folder):
    expected = json.loads((data_folder / "esl/expected.json").read_text())["table_4_2"]
    data = pd.read_csv(data_folder / "esl/saheart.csv")
    table = lk.LogisticRegression(C=NONE).fit(data[expected["terms"][1:]], data["chd"]).summary()
    assert_allclose(table["estimate"], expected["recomputed"]["coef"], rtol=1e-8)
    assert_allclose(table["std_error"], expected["recomputed"]["std_error"], rtol=1e-8)
    assert table.attrs["log_likelihood"] == pytest.approx(expected["recomputed"]["log_likelihood"])
    assert table.attrs["modelled_class"] == 1


def test_trap_5_units_and_offsets(rng):
    Z = rng.normal(size=(300, 2))
    y = rng.random(300) < 1 / (1 + np.exp(-Z @ [1, 1.5]))
    table = lk.LogisticRegression(C=NONE).fit(Z * [3e6, 1] + [1.7e9, 0], y).summary()[1:]
    assert_allclose(table["estimate"], [2.7988966e-7, 1.4629821], rtol=1e-7)
    assert_allclose(table["std_error"], [5.4034506e-8, 0.19537289], rtol=1e-7)


@pytest.fixture
def quasi_separated():
    return np.r_[np.zeros(20), np.ones(6)][:, None], np.r_[np.tile([0, 1], 10), np.ones(6)]


def test_trap_13_separation_is_named(quasi_separated):
    with pytest.warns(
        lk.SeparationWarning, match="'x0' have no finite estimate: 'x0' alone.*firth"
    ) as caught:
        table = lk.LogisticRegression(C=NONE).fit(*quasi_separated).summary()
    assert caught[0].filename == __file__
    assert list(table["problem"]) == ["", "separated"]
    assert table.loc["x0", ["estimate", "std_error", "p_value"]].isna().all()
    assert table.loc["intercept", "estimate"] == pytest.approx(0, abs=1e-6)
    assert table.loc["intercept", "std_error"] == pytest.approx(0.44721, abs=1e-5)


def test_firth_adds_half_to_each_cell_of_a_two_by_two_table(quasi_separated):
    model = lk.LogisticRegression(firth=True).fit(*quasi_separated)
    assert_allclose([model.intercept_[0], model.coef_[0, 0]], [0, np.log(6.5 / 0.5)], atol=1e-5)
    assert model.summary().attrs["prior"] == "Jeffreys"


def test_firth_maximises_the_likelihood_times_jeffreys_prior(rng):
    X = rng.normal(size=(25, 2))
    A, y = np.c_[np.ones(25), X], X[:, 0] + X[:, 1] > 0

    def cost(theta):
        p = special.expit(A @ theta)
        return -stats.bernoulli(p).logpmf(y).sum() - np.linalg.slogdet(A.T * p * (1 - p) @ A)[1] / 2

    expected = optimize.minimize(cost, np.zeros(3), method="Nelder-Mead", tol=1e-10).x
    table = lk.LogisticRegression(firth=True).fit(X, y).summary()
    assert_allclose(table["estimate"], expected, atol=1e-4)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(40, 2), (60_000, 2), (90, 3)])
def test_separation_by_a_combination_is_found(rng, n_rows, n_classes):
    X = rng.normal(size=(n_rows, 2))
    y = np.digitize(X[:, 0] - X[:, 1], [0.0, 1.0][: n_classes - 1])
    with pytest.warns(lk.SeparationWarning, match="'x0', 'x1'.*a combination"):
        assert lk.LogisticRegression(C=NONE).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "model", [lk.LogisticRegression(C=NONE), lk.PoissonRegressor(alpha=0)], ids=repr
)
def test_a_rare_level_without_events_is_the_only_one_named(rng, model):
    frame = pd.DataFrame({"x": rng.normal(size=80_000), "site": "a"})
    y = 1 * (rng.random(80_000) < special.expit(frame["x"].to_numpy()))
    frame.loc[:2, "site"], y[:3] = "b", 0
    with pytest.warns(lk.SeparationWarning, match="terms 'site=b' have"):
        assert list(model.fit(frame, y).summary()["problem"]) == ["", "", "separated"]


def test_collinear_columns_leave_the_others_right(rng):
    X = rng.normal(size=(200, 2))
    y = rng.random(200) < special.expit(X[:, 0] - X[:, 1])
    with pytest.warns(lk.CollinearityWarning, match="terms 'x1', 'x2' are"):
        table = lk.LogisticRegression(C=NONE).fit(np.c_[X, 3 * X[:, 1]], y).summary()
    expected = lk.LogisticRegression(C=NONE).fit(X, y).summary()
    assert_allclose(table[expected.columns][:2], expected[:2], rtol=1e-7)
    assert table.attrs["aic"] == pytest.approx(expected.attrs["aic"])


def test_a_saturated_multinomial_model_has_the_log_ratios_of_its_table():
    counts = np.array([[10, 20, 5], [7, 3, 30]])
    frame = pd.DataFrame({"g": np.repeat(["u", "v"], 3)})
    table = lk.LogisticRegression(C=NONE).fit(frame, list("abcabc"), counts.ravel()).summary()
    assert table.attrs["reference_class"] == "a"
    row = table.loc["c", "g=v"]
    assert row["odds_ratio"] == pytest.approx((30 / 7) / (5 / 10))
    assert row["std_error"] ** 2 == pytest.approx(1 / 30 + 1 / 7 + 1 / 5 + 1 / 10)
    assert table.attrs["aic"] == pytest.approx(
        8 - 2 * (counts * np.log(counts / counts.sum(1, keepdims=True))).sum()
    )


def test_poisson_rates_with_exposures():
    events, years = np.array([3, 9, 20, 20]), np.array([1.5, 4.5, 2.5, 5.5])
    table = lk.PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], events, exposure=years).summary()
    assert_allclose(table["rate_ratio"], [2, 2.5])
    assert_allclose(table["std_error"] ** 2, [1 / 12, 1 / 12 + 1 / 40])


def test_whole_number_exposures_are_not_repeated_rows(rng):
    X, exposure = rng.normal(size=(200, 1)), rng.integers(100, 5000, 200)
    y = rng.poisson(exposure * np.exp(0.3 * X[:, 0] - 4))
    model = lk.PoissonRegressor(alpha=0, std_errors="robust").fit(X, y, exposure=exposure)
    table, mean = model.summary(), exposure * model.predict(X)
    assert table.attrs["observations"] == 200
    assert table.attrs["log_likelihood"] == pytest.approx(stats.poisson(mean).logpmf(y).sum())
    assert_allclose(table["std_error"], y.sum() ** -0.5, rtol=0.2)


def test_tiny_rates_are_not_separation_and_a_bad_warm_start_is_dropped(rng):
    X = rng.normal(size=(100, 1))
    y = rng.poisson(np.exp(X[:, 0]))
    slope = lk.PoissonRegressor(alpha=0).fit(X, y).coef_
    assert_allclose(lk.PoissonRegressor(alpha=0).fit(X, 1e-12 * y).coef_, slope)
    warm = lk.PoissonRegressor(alpha=1e-9, warm_start=True).fit(X, y).fit(1000 * X, y)
    assert_allclose(1000 * warm.coef_, slope, rtol=1e-6)


def test_collinearity_does_not_hide_separation(rng):
    x = rng.normal(size=50)
    with (
        pytest.warns(lk.CollinearityWarning),
        pytest.warns(lk.SeparationWarning, match="'x0', 'x1' have"),
    ):
        lk.LogisticRegression(C=NONE).fit(np.c_[x, x], x > 0)


def test_firth_converges_on_separable_real_data():
    X, y = load_breast_cancer(return_X_y=True)
    assert np.isfinite(lk.LogisticRegression(firth=True).fit(X, y).summary()["std_error"]).all()


def test_poisson_log_likelihood_and_robust_errors(rng):
    X = rng.normal(size=(200, 2))
    y = rng.poisson(np.exp(1 + X[:, 0] / 2) * rng.gamma(2, 0.5, 200))
    model = lk.PoissonRegressor(alpha=0, std_errors="robust").fit(X, y)
    A, mean, table = np.c_[np.ones(200), X], model.predict(X), model.summary()
    scores = A * (y - mean)[:, None] @ np.linalg.inv(A.T * mean @ A)
    assert_allclose(table["std_error"] ** 2, (scores**2).sum(axis=0) * 200 / 197, rtol=1e-7)
    assert table.attrs["log_likelihood"] == pytest.approx(stats.poisson(mean).logpmf(y).sum())
    assert table.attrs["overdispersion"] > 1.5


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lk.LogisticRegression(std_errors="robust"), {}, "without a penalty"),
        (lk.LogisticRegression(firth=True, C=5), {}, "takes the place"),
        (lk.LogisticRegression(C=NONE), {"clusters": [0] * 8}, "two or more clusters"),
        (lk.LogisticRegression(C=NONE), {"clusters": [0, 1]}, "shape"),
    ],
)
def test_what_has_no_meaning_is_refused(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1]] * 4, [0, 0, 0, 1, 1, 1, 1, 0], **options)


@pytest.mark.parametrize("mean", [-25.0, -3.0, 0.5])
@pytest.mark.parametrize("variance", [0.0, 0.3, 40.0])
def test_averages_over_a_normal_score_match_quadrature(mean, variance):
    def expected(f):
        return integrate.quad(
            lambda z: f(mean + variance**0.5 * z) * stats.norm.pdf(z), -12, 12, limit=200
        )[0]

    arguments = np.array([mean]), np.array([variance])
    assert np.exp(averaging.log_mean_sigmoid(*arguments)) == pytest.approx(
        expected(special.expit), abs=1e-7
    )
    assert averaging.mean_sigmoid_slope(*arguments) == pytest.approx(
        expected(stats.logistic.pdf), abs=1e-6
    )
    assert averaging.mean_softplus(*arguments) == pytest.approx(
        expected(special.softplus), abs=1e-6
    )


def test_both_posteriors_against_the_exact_one_on_a_grid(rng):
    x = rng.normal(size=15)
    y = rng.random(15) < special.expit(2 * x)
    w = np.linspace(-10, 15, 5001)
    density = np.exp(special.log_expit(np.outer(w, x * (2 * y - 1))).sum(axis=1) - w**2 / 18)
    density /= density.sum()
    fits = {
        m: lk.BayesianLogisticRegression(C=9, method=m, fit_intercept=False).fit(x[:, None], y)
        for m in ("laplace", "variational")
    }
    assert fits["laplace"].coef_[0, 0] == pytest.approx(w[density.argmax()], abs=0.005)
    assert fits["variational"].coef_[0, 0] == pytest.approx(density @ w, rel=0.02)

    def divergence(guess):
        q = stats.norm(guess[0], np.exp(guess[1])).pdf(w)
        return stats.entropy(q, density)

    mean, log_sd = optimize.minimize(divergence, [1.0, 0.0]).x
    found = fits["variational"].summary().loc["x0", ["estimate", "std_error"]]
    assert_allclose(found, [mean, np.exp(log_sd)], rtol=1e-3)
    assert fits["variational"].predict_proba([[1.0]])[0, 1] == pytest.approx(
        density @ special.expit(w), abs=0.01
    )


@pytest.mark.parametrize(("n_columns", "n_classes"), [(2, 3), (300, 2), (300, 3)])
def test_averaged_probabilities_match_draws_from_the_laplace_posterior(rng, n_columns, n_classes):
    X, y = rng.normal(size=(30, n_columns)), np.arange(30) % n_classes
    model = lk.BayesianLogisticRegression(C=0.1, fit_intercept=False).fit(X, y)
    point = lk.LogisticRegression(C=0.1, fit_intercept=False, tol=1e-9).fit(X, y)
    p, new = point.predict_proba(X)[:, n_classes == 2 :], 2 * rng.normal(size=n_columns)
    hessian = 10 * np.eye(point.coef_.size) + sum(
        np.kron(np.diag(q) - np.outer(q, q), np.outer(x, x)) for q, x in zip(p, X, strict=True)
    )
    row = np.kron(np.eye(len(point.coef_)), new)
    scores = rng.multivariate_normal(
        point.coef_ @ new, row @ np.linalg.solve(hessian, row.T), 200_000
    )
    expected = special.softmax(np.pad(scores, ((0, 0), (int(n_classes == 2), 0))), axis=1).mean(
        axis=0
    )
    assert_allclose(model.predict_proba([new])[0], expected, atol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_fits_of_one_iteration_each_reach_the_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    X, model = X[:, :3], lk.LogisticRegression(max_iter=1, warm_start=True)
    for _ in range(15):
        model.fit(X, y)
    assert_allclose((y - model.predict_proba(X)[:, 1]) @ X, model.coef_[0], atol=1e-4)
