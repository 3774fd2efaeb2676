"""`Independent`, `Mixture` and `BayesClassifier`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import softmax

import likelier as lk


def survey(n_rows=3000, seed=0, blank=0.1):
    rng = np.random.default_rng(seed)
    group = 1 * (rng.random(n_rows) < 0.3)
    table = pd.DataFrame(
        {
            "visits": rng.poisson(np.array([2, 6])[group]),
            "plan": np.where(rng.random(n_rows) < np.array([0.1, 0.8])[group], "paid", "free"),
            "age": rng.normal(np.array([30, 45])[group], 6),
            "active": 1.0 * (rng.random(n_rows) < np.array([0.3, 0.9])[group]),
        }
    )
    return table.mask(rng.random(table.shape) < blank), group


def test_independent_columns_are_the_sum_of_their_own_densities():
    table = survey(200)[0]
    model = lk.Independent({"visits": lk.Poisson(), ("age", 3): lk.MultivariateNormal()}).fit(table)
    parts = {
        ("visits",): lk.Poisson(),
        ("age", "active"): lk.MultivariateNormal(),
        ("plan",): lk.Categorical(1.0),
    }
    expected = [
        density.fit(table[[*key]]).score_samples(table[[*key]]) for key, density in parts.items()
    ]
    assert_allclose(model.score_samples(table), sum(expected))
    assert_allclose(
        [d.score_samples(table[[*key]]) for key, d in model.densities_.items()], expected
    )
    assert lk.entropy(model) == pytest.approx(sum(map(lk.entropy, parts.values())))
    assert set(model.sample(50, random_state=0)["plan"]) == {"free", "paid"}


def test_a_poisson_mixture_is_at_the_maximum_that_an_optimiser_finds():
    x = survey(500, blank=0)[0]["visits"]
    model = lk.Mixture(lk.Poisson(), tol=1e-13, max_iter=5000, random_state=0).fit(x)

    def cost(v):
        return -np.log(
            v[0] * stats.poisson.pmf(x, v[1]) + (1 - v[0]) * stats.poisson.pmf(x, v[2])
        ).mean()

    best = optimize.minimize(
        cost, [0.5, 1, 8], bounds=[(0.01, 0.99), (0.1, 20), (0.1, 20)], tol=1e-14
    )
    assert model.score(x) == pytest.approx(-best.fun, abs=1e-10)
    assert_allclose(sorted(each.rate_ for each in model.components_), best.x[1:], rtol=1e-4)
    assert model.aic(x) == pytest.approx(1000 * best.fun + 6)


def test_latent_classes_of_a_mixed_table_with_blanks():
    table, group = survey()
    model = lk.Mixture({"visits": lk.Poisson()}, random_state=0).fit(table)
    small = model.weights_.argmin()
    assert np.diff(model.lower_bounds_).min() > 0
    assert np.mean((model.predict(table) == small) == group) > 0.95
    found = model.components_[small].summary()["estimate"]
    assert_allclose(
        found[["rate[visits]", "p[plan=paid]", "mean[age]", "p[active=1]"]], [6, 0.8, 45, 0.9], 0.04
    )
    unseen, blank = (table[:5].assign(plan=plan) for plan in ("trial", None))
    assert_allclose(model.predict_proba(unseen), model.predict_proba(blank))
    rows, labels = model.sample(4000)
    assert rows["age"][labels == small].mean() == pytest.approx(45, abs=1)


@pytest.mark.parametrize(
    "density",
    [
        lk.Normal(stats.normal_inverse_gamma(0, 0.1, 2, 2)),
        lk.Normal(stats.norm(0, 3), var=1),
        lk.MultivariateNormal(),
        lk.MultivariateNormal(lk.NormalInverseWishart([0, 0], 0.1, 4, np.eye(2))),
        lk.Exponential(stats.gamma(2)),
        lk.Gamma(),
        lk.Beta(),
    ],
)
def test_em_never_lowers_the_objective_of_any_family(density):
    X = np.random.default_rng(0).beta([[2, 5], [9, 1]], 3, (100, 2, 2)).reshape(200, 2)
    X[::9, 0] = np.nan
    model = lk.Mixture(density, n_init=1, tol=1e-5, random_state=0).fit(X)
    assert np.diff(model.lower_bounds_).min() > -1e-12


def test_a_mixture_names_what_it_cannot_do():
    with pytest.raises(ValueError, match="Within one of the components: The data is constant"):
        lk.Mixture(lk.Normal(), random_state=0).fit([0] * 9 + [50, 51, 52])
    with pytest.raises(ValueError, match="asks for 'bayes'"):
        lk.Mixture(lk.Poisson(stats.gamma(2), estimate="bayes")).fit([0, 1, 9])


def test_naive_bayes_by_hand_with_blanks_and_unseen_levels():
    table = pd.DataFrame({"sky": ["sun", "sun", "rain", "rain", None], "wind": [0, 1, 1, 1, 1]})
    model = lk.BayesClassifier().fit(table, ["go", "go", "go", "stay", "stay"])
    new = pd.DataFrame({"sky": ["sun", "snow", None], "wind": [0, 0, np.nan]})
    joint = np.array([[0.6 * 0.6 * 0.4, 0.4 / 3 / 4], [0.6 * 0.4, 0.4 / 4], [0.6, 0.4]])
    assert_allclose(model.predict_proba(new), joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(np.exp(model.predict_log_proba(new)), model.predict_proba(new))
    assert_allclose(
        model.set_params(priors=[0.1, 0.9]).fit(table, [0, 0, 0, 1, 1]).predict_proba(new)[2],
        [0.1, 0.9],
    )


@pytest.mark.parametrize("density", [lk.MultivariateNormal(), lk.GaussianMixture()])
def test_one_gaussian_for_each_class_is_quadratic_discriminant_analysis(density):
    X, y = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 4 % 3
    normals = [
        stats.multivariate_normal(X[y == c].mean(0), np.cov(X[y == c].T, bias=True))
        for c in range(3)
    ]
    joint = [np.log(np.mean(y == c)) + normal.logpdf(X) for c, normal in enumerate(normals)]
    model = lk.BayesClassifier(density).fit(X, y)
    assert_allclose(model.predict_proba(X), softmax(joint, axis=0).T)
    assert_allclose(model.densities_[2].score_samples(X), normals[2].logpdf(X))


def test_naive_bayes_is_calibrated_when_it_is_true_and_ignores_units():
    table, group = survey(20_000)
    table = table.drop(columns="visits")
    p = lk.BayesClassifier().fit(table[:3000], group[:3000]).predict_proba(table)[:, 1]
    for k in range(5):
        is_in = np.floor(p * 5) == k
        assert group[is_in].mean() == pytest.approx(p[is_in].mean(), abs=0.05)
    scaled = table.assign(age=table["age"] * 1e-9)
    assert_allclose(
        lk.BayesClassifier().fit(scaled[:3000], group[:3000]).predict_proba(scaled)[:, 1], p
    )


def test_lone_rows_and_constant_or_empty_columns_need_the_default_prior():
    table = pd.DataFrame({"x": [2.0, 2, 5], "same": 7.0, "none": np.nan, "words": None})
    assert lk.BayesClassifier().fit(table, list("aab")).predict(table).tolist() == list("aab")
    with pytest.raises(ValueError, match="Within the class 'a': Column 'x' is constant"):
        lk.BayesClassifier(lk.Normal()).fit(table[["x"]], list("aab"))
    with pytest.raises(ValueError, match="Row 0 has density 0 under every class"):
        lk.BayesClassifier(lk.Bernoulli()).fit([[0, 1], [1, 0]], [0, 1]).predict([[1, 1]])


def test_it_joins_compare_on_the_raw_table():
    table, group = survey(600)
    result = lk.compare(table, group, models=["naive_bayes"])
    assert result.table.loc["naive_bayes", "accuracy"] > 0.9
    assert result.best_[0].schema_.columns[1].levels == ("free", "paid")


def test_a_constant_column_is_no_evidence():
    y = np.arange(200) >= 190
    x = np.random.default_rng(0).normal(size=(200, 1)) + 5 * y[:, None]
    expected = lk.BayesClassifier().fit(x, y).predict_proba(x)
    model = lk.BayesClassifier().fit(np.c_[x, np.zeros((200, 9))], y)
    assert_allclose(model.predict_proba(np.c_[x, np.eye(200, 9)]), expected)


def test_a_value_that_the_start_does_not_sample_is_still_possible():
    x = np.r_[np.arange(200_000) % 2, 7]
    assert np.isfinite(lk.Mixture(lk.Categorical(), n_init=1, random_state=0).fit(x).score(x))


def test_a_mixture_for_each_class_gets_the_table_itself():
    table, group = survey(400)
    density = lk.Mixture({"visits": lk.Poisson()}, n_components=1, n_init=1)
    expected = lk.BayesClassifier(lk.Independent({"visits": lk.Poisson()}, estimate="map"))
    table = table[["visits", "plan"]]
    assert_allclose(
        lk.BayesClassifier(density).fit(table, group).predict_proba(table),
        expected.fit(table, group).predict_proba(table),
    )
