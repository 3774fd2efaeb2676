"""The families, against numerical integration, exact arithmetic and optimality conditions."""

import statistics
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.base import clone

import likelier as lk

# An estimator, its parameter, the likelihood of values at a parameter, data, and new values.
ONE_PARAMETER = {
    "Bernoulli": (lk.Bernoulli(stats.beta(2, 3.5)), "p", stats.bernoulli.pmf, [1, 1, 0, 1], [0, 1]),
    "Poisson": (lk.Poisson(stats.gamma(2, scale=3)), "rate", stats.poisson.pmf, [4, 0, 7], [0, 9]),
    "Exponential": (
        lk.Exponential(stats.gamma(a=2, scale=0.5)),
        "rate",
        lambda x, rate: rate * np.exp(-rate * np.asarray(x)),
        [0.5, 3.0, 1.2],
        [0.0, 8.0],
    ),
    "Normal": (
        lk.Normal(stats.norm(1, 2), var=4),
        "mean",
        lambda x, mean: stats.norm.pdf(x, mean, 2),
        [0.5, 3.0, -1.2],
        [0.0, 8.0],
    ),
}


@pytest.mark.parametrize("name", ONE_PARAMETER)
def test_posterior_predictive_and_evidence_agree_with_quadrature(name):
    estimator, parameter, likelihood, data, new = ONE_PARAMETER[name]
    model, limits = clone(estimator).fit(data), estimator.prior.support()

    def joint(theta):
        return estimator.prior.pdf(theta) * np.prod(likelihood(data, theta))

    def average(function, upper=limits[1]):
        return integrate.quad(lambda t: function(t) * joint(t), limits[0], upper, epsabs=0)[0]

    evidence = average(lambda t: 1)
    assert model.log_evidence_ == pytest.approx(np.log(evidence), abs=1e-8)
    assert model.posterior_.pdf(0.3) == pytest.approx(joint(0.3) / evidence)
    predictive = [average(lambda t, x=x: likelihood(x, t)) / evidence for x in new]
    assert_allclose(np.exp(model.score_samples(new)), predictive, rtol=1e-7)

    mean = average(lambda t: t) / evidence
    row = model.summary(0.9).loc[parameter]
    assert getattr(model, f"{parameter}_") == row["estimate"] == pytest.approx(mean)
    assert row["std_error"] ** 2 == pytest.approx(average(lambda t: (t - mean) ** 2) / evidence)
    assert average(lambda t: 1, row["upper"]) / evidence == pytest.approx(0.95)
    mode = getattr(model.set_params(estimate="map").fit(data), f"{parameter}_")
    assert joint(mode) > max(joint(mode - 1e-5), joint(mode + 1e-5))


def test_the_normal_inverse_gamma_posterior_agrees_with_a_grid():
    prior, data = stats.normal_inverse_gamma(1, 0.5, 3, 4), np.array([0.5, 3.0, -1.2, 2.2, 0.1])
    mean, var = np.meshgrid(np.linspace(-25, 25, 1001), np.geomspace(0.05, 3000, 500))
    joint = prior.pdf(mean, var) * stats.norm.pdf(data[:, None, None], mean, var**0.5).prod(axis=0)
    mass = joint * var * 0.05 * np.log(var[1, 0] / var[0, 0])
    model = lk.Normal(prior).fit(data)
    assert model.log_evidence_ == pytest.approx(np.log(mass.sum()), abs=1e-7)
    mass /= mass.sum()
    assert_allclose([model.mean_, model.var_], [(mass * mean).sum(), (mass * var).sum()], 1e-5)
    assert np.exp(model.score([6.0])) == pytest.approx(
        (mass * stats.norm.pdf(6, mean, var**0.5)).sum()
    )
    assert model.summary().loc["mean", "std_error"] ** 2 == pytest.approx(
        (mass * (mean - model.mean_) ** 2).sum(), rel=1e-5
    )
    assert_allclose(
        model.posterior_.pdf(mean, var) * np.exp(model.log_evidence_), joint, atol=1e-15
    )
    model.set_params(estimate="map").fit(data)
    assert model.posterior_.pdf(model.mean_, model.var_) >= model.posterior_.pdf(mean, var).max()


def test_the_dirichlet_posterior_agrees_with_quadrature():
    prior = stats.dirichlet([2, 1, 3])
    model = lk.Categorical(prior, categories=["x", "b", "c"]).fit(["x", "c", "x", None])

    def average(f):
        def inside(b, a):
            return f(a, b) * 60 * a * (1 - a - b) ** 2 * a * a * (1 - a - b)

        return integrate.dblquad(inside, 0, 1, 0, lambda a: 1 - a)[0]

    evidence = average(lambda a, b: 1)
    assert model.log_evidence_ == pytest.approx(np.log(evidence))
    assert np.exp(model.score(["b"])) == pytest.approx(average(lambda a, b: b) / evidence)
    assert model.posterior_.alpha.tolist() == [4, 1, 4]
    assert model.score_samples(["never", None]).tolist() == [-np.inf, 0]
    assert list(model.summary().index) == ["p[x]", "p[b]", "p[c]"]


@given(
    st.sampled_from([0.3, 1, 1.5, 4]),
    st.sampled_from([0.3, 1, 1.5, 4]),
    st.integers(0, 2),
    st.integers(0, 2),
)
def test_the_bernoulli_mode_is_inside_or_on_the_boundary_or_refused(a, b, ones, zeros):
    model = lk.Bernoulli(stats.beta(a, b), estimate="map")
    data = [1] * ones + [0] * zeros + [np.nan]
    a, b = a + ones, b + zeros
    if a == b == 1 or max(a, b) < 1:
        with pytest.raises(ValueError, match="no unique mode"):
            model.fit(data)
    else:
        expected = (a - 1) / (a + b - 2) if min(a, b) > 1 else float(a > b)
        assert model.fit(data).p_ == pytest.approx(expected)


FAMILIES = {
    "Bernoulli": (lk.Bernoulli(), stats.bernoulli(0.3), [0.3]),
    "Categorical": (lk.Categorical(), stats.binom(2, 0.4), [0.36, 0.48, 0.16]),
    "Poisson": (lk.Poisson(), stats.poisson(2.5), [2.5]),
    "Exponential": (lk.Exponential(), stats.expon(scale=0.25), [4]),
    "Normal": (lk.Normal(), stats.norm(3, 2), [3, 4]),
    "MultivariateNormal": (lk.MultivariateNormal(), stats.norm(3, 2), [3, 4]),
    "Gamma": (lk.Gamma(), stats.gamma(2.5, scale=4), [2.5, 0.25]),
    "Beta": (lk.Beta(), stats.beta(0.7, 3), [0.7, 3]),
}
WITH_PRIORS = [each[0] for each in ONE_PARAMETER.values()] + [
    lk.Categorical(0.5),
    lk.Normal(stats.normal_inverse_gamma(0, 1, 2, 2)),
    lk.MultivariateNormal(lk.NormalInverseWishart([0, 0], 1, 4, np.eye(2))),
]
everything = pytest.mark.parametrize(
    "estimator",
    [each[0] for each in FAMILIES.values()] + WITH_PRIORS,
    ids=lambda e: f"{type(e).__name__}-{type(e.prior).__name__}",
)


def rows_for(estimator, n_rows, seed=0):
    return FAMILIES[type(estimator).__name__][1].rvs((n_rows, 2), random_state=seed).astype(float)


@pytest.mark.parametrize("name", FAMILIES)
def test_intervals_cover_what_they_claim(name):
    estimator, truth, values = FAMILIES[name]
    X = truth.rvs((150, 3000), random_state=0)
    table = pd.concat(clone(estimator).fit(part).summary(0.9) for part in np.hsplit(X, 60))
    expected = (
        np.tile(values, 3000) if name == "Categorical" else np.tile(np.repeat(values, 50), 60)
    )
    assert 0.88 <= np.mean((table["lower"] <= expected) & (expected <= table["upper"])) <= 0.92
    assert ((table["estimate"] - expected) / table["std_error"]).std() == pytest.approx(1, abs=0.07)


@everything
def test_batches_weights_and_blanks_all_give_the_same_fit(estimator):
    X, counts = rows_for(estimator, 60), np.arange(60) % 3
    X[::7, 0] = X[3::11, 1] = np.nan
    whole, batched = clone(estimator).fit(X.repeat(counts, axis=0)), clone(estimator)
    for part in np.array_split(np.arange(60), [2, 3, 40]):
        batched.partial_fit(X[part], sample_weight=counts[part])
    assert_allclose(batched.summary(), whole.summary(), rtol=1e-8)
    assert_allclose(batched.score_samples(X), whole.score_samples(X), rtol=1e-8, atol=1e-12)
    assert getattr(batched, "log_evidence_", 0) == pytest.approx(getattr(whole, "log_evidence_", 0))
    if not isinstance(estimator, lk.MultivariateNormal):  # each column is fitted on its own cells
        alone = [clone(estimator).fit(x[~np.isnan(x)]) for x in X.repeat(counts, axis=0).T]
        expected = sum(model.score_samples(x) for model, x in zip(alone, X.T, strict=True))
        assert_allclose(whole.score_samples(X), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("estimator", WITH_PRIORS)
def test_the_evidence_is_the_product_of_the_predictions(estimator):
    X = rows_for(estimator, 9)
    if isinstance(estimator, lk.Categorical):
        estimator = clone(estimator).set_params(categories=[0, 1, 2])
    before, after = clone(estimator).fit(X[:8]), clone(estimator).fit(X)
    assert after.log_evidence_ - before.log_evidence_ == pytest.approx(before.score(X[8:]))


@everything
def test_samples_follow_the_density_whose_entropy_is_in_closed_form(estimator):
    model = clone(estimator).fit(rows_for(estimator, 6, seed=1))
    found, exact = lk.cross_entropy(model.sample(40_000, random_state=0), model), lk.entropy(model)
    assert (exact.method, exact.std_error) == ("closed form", 0)
    assert found == pytest.approx(exact, abs=4 * found.std_error + 1e-12)


@everything
def test_a_divergence_agrees_with_its_mean_over_samples(estimator):
    p, q = (clone(estimator).fit(rows_for(estimator, n, seed=n)) for n in (12, 25))
    rows, found = p.sample(40_000, random_state=1), lk.kl_divergence(p, q)
    gaps = p.score_samples(rows) - q.score_samples(rows)
    assert found == pytest.approx(gaps.mean(), abs=4 * (gaps.std() / 200 + found.std_error))
    assert estimator.prior is not None or found.method == "closed form"
    assert lk.kl_divergence(p, p) == pytest.approx(0, abs=1e-12)
    total = lk.cross_entropy(p, q)
    assert total == pytest.approx(lk.entropy(p) + found, abs=4 * total.std_error + 1e-12)


@pytest.mark.parametrize("name", FAMILIES)
def test_maximum_likelihood_minimises_the_cross_entropy_of_the_data(name):
    estimator, rng = FAMILIES[name][0], np.random.default_rng(0)
    X = rows_for(estimator, 80)
    best = lk.cross_entropy(X, clone(estimator).fit(X))
    for spread in [1e-3, 0.1, 1] * 5:  # other members of the family, near and far
        other = clone(estimator).fit(X, sample_weight=rng.lognormal(0, spread, 80))
        assert lk.cross_entropy(X, other) > best


@pytest.mark.parametrize("a", [0.02, 1, 40, 1e5])
@pytest.mark.parametrize("b", [0.3, 7, 1e9])
def test_gamma_and_beta_solve_their_likelihood_equations(a, b):
    x = stats.gamma(a, scale=b).rvs(200, random_state=0)
    model = lk.Gamma().fit(x)
    assert special.digamma(model.shape_) - np.log(model.rate_) == pytest.approx(
        np.log(x).mean(), abs=1e-11
    )
    assert_allclose(
        model.score_samples(x), stats.gamma.logpdf(x, model.shape_, scale=1 / model.rate_), 1e-8
    )
    x = stats.beta(a, b).rvs(200, random_state=0).clip(1e-300, 1 - 1e-15)
    model = lk.Beta().fit(x)
    means = special.digamma([model.a_, model.b_]) - special.digamma(model.a_ + model.b_)
    assert_allclose(means, [np.log(x).mean(), np.log1p(-x).mean()], rtol=1e-9, atol=1e-13)


def test_a_gamma_far_from_the_origin_is_the_normal_that_it_resembles():
    x = np.random.default_rng(0).normal(1.7e9, 3, 300)
    assert_allclose(lk.Gamma().fit(x).score_samples(x), lk.Normal().fit(x).score_samples(x), 1e-5)


@pytest.mark.parametrize("n_batches", [1, 7, 500])
def test_a_streamed_variance_matches_exact_arithmetic(n_batches):
    x, model = np.random.default_rng(0).normal(1e8, 1.0, 500), lk.Normal()
    for batch in np.array_split(x, n_batches):
        model.partial_fit(batch)
    assert model.var_ == pytest.approx(float(statistics.pvariance(map(Fraction, x))), rel=1e-7)


@pytest.mark.parametrize(
    ("name", "mean", "sd"), [("NumAcc1", 10_000_002, 1), ("NumAcc3", 1_000_000.2, 0.1)]
)
def test_nist_numerical_accuracy(data_folder, name, mean, sd):
    x = np.array(
        (data_folder / f"nist/{name}.dat").read_text().rsplit("---", 1)[1].strip("-").split(), float
    )
    model = lk.Normal().fit(x)
    assert model.mean_ == pytest.approx(mean, rel=1e-15)
    assert (model.var_ * len(x) / (len(x) - 1)) ** 0.5 == pytest.approx(sd, rel=1e-9)


def test_later_batches_may_bring_new_levels():
    table = pd.DataFrame({"word": ["m", "m", "z", "a", None], "number": [5, 5, 1, 9, 5]})
    model = (
        lk.Categorical(1.0).partial_fit(table[:2]).partial_fit(table[2:4]).partial_fit(table[4:])
    )
    assert [own.tolist() for own in model.categories_] == [["a", "m", "z"], [1, 5, 9]]
    assert_allclose(model.p_, [np.array([2, 3, 2]) / 7, np.array([2, 4, 2]) / 8])
    assert model.sample(3).dtypes["number"] == np.int64


@pytest.mark.parametrize(
    ("estimator", "X", "message"),
    [
        (lk.Bernoulli(), [0, 1, 2], "The data has 2 in row 2.*0 or 1"),
        (lk.Poisson(), pd.DataFrame({"a": [1, 2], "b": [1, 2.5]}), "'b' has 2.5 in row 1"),
        (lk.Exponential(), [[1, -3]], "Column 1 has -3"),
        (lk.Gamma(), [1, 0], "has 0 in row 1.*above 0"),
        (lk.Beta(), [0.5, 1], "has 1 in row 1"),
        (lk.Categorical(categories=["a"]), ["a", "b"], "has 'b' in row 1"),
        (lk.Categorical(stats.dirichlet([1, 1, 1])), [1, 2], "3 parameters.*categories"),
        (lk.Normal(), ["a", "b"], "holds categories"),
        (lk.Normal(), [[1, np.nan], [2, np.nan]], "Column 1 has only blanks"),
        (lk.Normal(), [2, 2], "is constant"),
        (lk.Gamma(), [2, 2], "fewer than two different values"),
        (lk.Exponential(), [0, 0], "only zeros"),
        (lk.Bernoulli(stats.beta(1, 1), estimate="ml"), [0, 1], "would ignore the prior"),
        (lk.Bernoulli(estimate="map"), [0, 1], "needs a prior"),
        (lk.Bernoulli(stats.uniform()), [0, 1], "scipy.stats.beta, not scipy.stats.uniform"),
        (lk.Poisson(stats.gamma(2, 3)), [0, 1], "shifted or stretched"),
        (lk.Normal(stats.norm()), [0, 1], "known variance as var"),
        (
            lk.MultivariateNormal(),
            [[0, 0], [1, 2], [2, 4]],
            "Column 1 is constant or a combination",
        ),
    ],
)
def test_what_has_no_answer_is_refused_by_its_cause(estimator, X, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X).score(X)


def test_divergences_between_families():
    x = np.random.default_rng(0).normal(5, 2, (200, 2)) @ [[1, 1], [0, 1]]
    joint, apart = lk.MultivariateNormal().fit(x), lk.Normal().fit(x)
    information = -np.log(1 - np.corrcoef(x.T)[0, 1] ** 2) / 2
    assert lk.kl_divergence(joint, apart) == pytest.approx(information)
    simulated = lk.kl_divergence(lk.GaussianMixture().fit(x), apart)
    assert simulated.method == "Monte Carlo"
    assert 0 < abs(simulated - information) < 4 * simulated.std_error < 0.02
    assert lk.kl_divergence(apart, lk.Exponential().fit(abs(x))) == np.inf
    assert lk.kl_divergence(
        lk.Categorical().fit(["b"]), lk.Categorical().fit(list("abbb"))
    ) == -np.log(0.75)
    assert lk.kl_divergence(lk.Categorical().fit(["b", "c"]), lk.Categorical().fit(["b"])) == np.inf
    with pytest.raises(ValueError, match="probabilities under one"):
        lk.kl_divergence(lk.Poisson().fit([1, 2]), lk.Normal().fit([1, 2]))


@pytest.mark.parametrize(
    "values",
    [
        np.ma.array([1.0, 3, 999], mask=[0, 0, 1]),
        np.array([1, 3, "NaT"], "m8[s]"),
        [1, 3, pd.NA],
        pl.Series([1_000_000, 3_000_000, None]).cast(pl.Duration("us")),
    ],
)
def test_every_kind_of_blank_is_a_blank(values):
    assert lk.Normal().fit(values).mean_ == 2


def test_levels_are_matched_by_name_and_kept_in_a_declared_order(tmp_path):
    ordered = pl.Series(["lo", "hi"], dtype=pl.Enum(["lo", "hi"]))
    assert lk.Categorical().fit(ordered).categories_.tolist() == ["lo", "hi"]
    numbers = lk.Categorical(categories=range(1, 4)).fit([1, 2, 3])
    assert (
        lk.kl_divergence(numbers, lk.Categorical().fit(pd.Series([1, 2, 3], dtype="category"))) == 0
    )
    assert lk.Categorical(1).fit(list("abc"), sample_weight=[1, 0, 1]).p_.tolist() == [0.5, 0.5]
    lk.save(numbers, tmp_path / "model.lk")
    assert lk.load(tmp_path / "model.lk").categories == [1, 2, 3]


def test_a_new_prior_changes_nothing_until_the_next_fit():
    model = lk.Bernoulli(stats.beta(2, 2)).fit([1, 1, 0]).set_params(prior=stats.beta(20, 20))
    assert model.partial_fit([1]).posterior_.args == (5, 3)


def test_supports_decide_a_divergence_and_hold_every_draw():
    assert lk.kl_divergence(lk.Normal().fit([4, 6]), lk.Gamma().fit([4, 6])) == np.inf
    for model in (lk.Beta().fit([1e-30, 0.5, 1 - 1e-15]), lk.Gamma().fit([1e-200, 1e-9, 1])):
        assert np.isfinite(model.score(model.sample(5000, random_state=0)))
