import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp, softmax

import likelier as lk

KINDS = ["full", "tied", "diag", "spherical"]
kinds = pytest.mark.parametrize("kind", KINDS)
both = pytest.mark.parametrize("Model", [lk.GaussianMixture, lk.BayesianGaussianMixture])
cut_short = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def clusters(seed=0, n_rows=300, n_columns=3, k=3, apart=3.0, blank=0.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(n_rows) % k
    mixing = np.eye(n_columns) + rng.normal(size=(n_columns,) * 2) / (2 + n_columns)
    X = (
        rng.normal(size=(n_rows, n_columns)) @ mixing
        + apart * rng.normal(size=(k, n_columns))[labels]
    )
    return np.where(rng.random(X.shape) < blank, np.nan, X)


def matrices(model):
    (k, d), given = model.means_.shape, model.covariances_
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(given, (k, d, d))
    return given.reshape(k, -1, 1) * np.eye(d)


def by_rows(model, X):
    """The textbook E step: log joints, and each row's mean and covariance given each component."""
    (k, d), n = model.means_.shape, len(X)
    logs, means, spreads = np.zeros((k, n)), np.repeat(X[None], k, 0), np.zeros((k, n, d, d))
    for c, (mean, S) in enumerate(zip(model.means_, matrices(model), strict=True)):
        for m in np.unique(np.isnan(X), axis=0):
            rows, o = np.flatnonzero((np.isnan(X) == m).all(axis=1)), ~m
            if o.any():
                logs[c, rows] = stats.multivariate_normal(mean[o], S[o][:, o]).logpdf(X[rows][:, o])
            slopes = np.linalg.solve(S[o][:, o], S[o][:, m])
            means[c][np.ix_(rows, m)] = mean[m] + (X[rows][:, o] - mean[o]) @ slopes
            spreads[c][np.ix_(rows, m, m)] = S[m][:, m] - S[m][:, o] @ slopes
    return logs + np.log(model.weights_)[:, None], means, spreads


@kinds
@cut_short
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(33, 1), (257, 2), (300, 3), (130, 4), (600, 5), (700, 38)]),
    k=st.sampled_from([1, 2, 5]),
    apart=st.sampled_from([0.5, 30]),
    blank=st.sampled_from([0, 0, 0.2]),
)
def test_a_step_is_the_textbook_em_step(kind, seed, shape, k, apart, blank):
    X = clusters(seed, *shape, k, apart, blank if shape[1] < 9 else 0)
    weights = np.random.default_rng(seed).choice([0, 1, 1, 1, 2.5], len(X))
    model = lk.GaussianMixture(
        k, covariance_type=kind, reg_covar=0.01, max_iter=1, warm_start=True, random_state=0
    )
    logs, means, spreads = by_rows(model.fit(X, sample_weight=weights), X)
    assert_allclose(model.score_samples(X), logsumexp(logs, axis=0), rtol=1e-10, atol=1e-10)
    assert_allclose(model.predict_proba(X), softmax(logs, axis=0).T, atol=1e-10)
    assert_allclose(model.impute(X), np.einsum("kn,knd->nd", softmax(logs, axis=0), means), 1e-9)

    shares = softmax(logs, axis=0) * weights
    totals = shares.sum(axis=1)
    centres = np.einsum("kn,knd->kd", shares, means) / totals[:, None]
    gaps = means - centres[:, None]
    scatters = (gaps.mT * shares[:, None]) @ gaps + np.einsum("kn,knij->kij", shares, spreads)
    variances = np.einsum("kii->ki", scatters) / totals[:, None] + 0.01
    expected = {
        "full": scatters / totals[:, None, None] + 0.01 * np.eye(shape[1]),
        "tied": scatters.sum(axis=0) / totals.sum() + 0.01 * np.eye(shape[1]),
        "diag": variances,
        "spherical": variances.mean(axis=1),
    }
    model.fit(X, sample_weight=weights)
    assert model.lower_bound_ == pytest.approx(np.average(logsumexp(logs, axis=0), 0, weights))
    assert_allclose(model.weights_, totals / totals.sum(), atol=1e-12)
    assert_allclose(model.means_, centres, atol=1e-9)
    assert_allclose(model.covariances_, expected[kind], atol=1e-9)


@both
@kinds
@cut_short
@pytest.mark.parametrize("blank", [0, 0.15])
@pytest.mark.parametrize("reg_covar", [0, "auto"])
def test_the_objective_never_falls(Model, kind, blank, reg_covar):
    model = Model(
        n_components=4,
        covariance_type=kind,
        reg_covar=reg_covar,
        tol=0,
        max_iter=60,
        random_state=0,
    )
    bounds = model.fit(
        clusters(apart=1, blank=blank), sample_weight=np.linspace(0.5, 2, 300)
    ).lower_bounds_
    assert len(bounds) == 60
    assert np.diff(bounds).min() > -1e-12 * abs(bounds[-1])


@kinds
def test_trap_3_time_stamps(kind):
    rng = np.random.default_rng(0)
    X = 1.7e9 + np.r_[rng.normal(0, 5, 100), rng.normal(600, 20, 100)][:, None]
    variances = np.ravel(lk.GaussianMixture(2, covariance_type=kind).fit(X).covariances_)
    expected = [194.2445] if kind == "tied" else [23.1424, 365.3466]
    assert_allclose(np.sort(variances), expected, atol=1e-4)


@both
@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_units_change_no_cluster(Model, kind):
    X, units = clusters(apart=1.5), np.array([1e-8, 1, 1e7])
    model = Model(n_components=3, covariance_type=kind, random_state=0)
    expected = model.fit(X).predict_proba(X)
    assert_allclose(model.fit(X * units).predict_proba(X * units), expected, atol=1e-8)


def test_groups_very_far_apart_and_a_wild_row_keep_their_own_spreads():
    X = np.random.default_rng(0).normal(size=(401, 2))
    X[200:400] += 1e7
    X[400] = -1e12
    model = lk.GaussianMixture(
        3, random_state=0, means_init=[[0, 0], [8e6, 8e6], [-1e12, -1e12]]
    ).fit(X)
    assert_allclose(
        model.covariances_[:2], [np.cov(p.T, bias=True) for p in (X[:200], X[200:400])], 1e-7
    )


@both
@kinds
def test_constant_repeated_and_dependent_columns_have_a_floor(Model, kind):
    X = clusters().round()
    X = np.column_stack([X, X[:, 0] - X[:, 1], np.full(300, 1.7e9)])
    model = Model(n_components=3, covariance_type=kind, random_state=0)
    assert np.isfinite(model.fit(X).score_samples(X)).all()
    if kind != "spherical":
        with pytest.raises(ValueError, match=r"Column [34] is constant, or a combination"):
            model.set_params(reg_covar=0).fit(X)


def test_criteria_count_the_parameters_and_pick_the_true_number():
    X = clusters(n_rows=900, apart=4)
    fits = [lk.GaussianMixture(k, random_state=0).fit(X) for k in range(1, 6)]
    assert np.argmin([model.bic(X) for model in fits]) == 2
    for kind, count in zip(KINDS, [29, 17, 20, 14], strict=True):
        model = lk.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
        assert model.aic(X) == pytest.approx(2 * count - 1800 * model.score(X))
        assert model.bic(X) - model.aic(X) == pytest.approx(count * (np.log(900) - 2))


@kinds
def test_conditioning_divides_the_joint_density_by_the_marginal(kind):
    table = pd.DataFrame(clusters(apart=1), columns=list("abc"))
    model = lk.GaussianMixture(3, covariance_type=kind, random_state=0).fit(table)
    rows = table[:9].assign(b=0.7)
    marginal = model.score_samples(rows.assign(a=np.nan, c=np.nan))
    found = model.condition({"b": 0.7}).score_samples(rows[["a", "c"]])
    assert_allclose(found, model.score_samples(rows) - marginal)


@kinds
def test_samples_have_their_components_moments(kind):
    model = lk.GaussianMixture(2, covariance_type=kind, random_state=0).fit(clusters())
    X, labels = model.sample(100_000)
    assert_allclose(np.bincount(labels) / 100_000, model.weights_, atol=0.006)
    assert_allclose(X[labels == 1].mean(axis=0), model.means_[1], atol=0.04)
    assert_allclose(np.cov(X[labels == 1].T), matrices(model)[1], atol=0.06, rtol=0.03)


@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
def test_impute_fills_a_frames_numbers_and_leaves_the_rest(Frame):
    columns = {"kind": ["a", "b"] * 20, "x": [None, None] + [1.0, 9.0] * 19, "n": range(40)}
    filled = lk.GaussianMixture().fit(Frame(columns)).impute(Frame(columns))
    assert isinstance(filled, Frame)
    assert list(filled["kind"]) == columns["kind"]
    assert_allclose(filled["x"][:4], [1, 9, 1, 9], atol=0.05)


@kinds
def test_with_one_component_the_bound_is_the_exact_evidence(kind):
    X = clusters(n_rows=20, n_columns=2, k=1)
    prior = {"mean_prior": [1, 0], "mean_precision_prior": 0.7}
    scale = {"diag": [3, 2], "spherical": 3}.get(kind, [[3, 1], [1, 2]])
    model = lk.BayesianGaussianMixture(
        covariance_type=kind,
        weight_concentration_prior_type="dirichlet_distribution",
        degrees_of_freedom_prior=5,
        covariance_prior=scale,
        **prior,
    )
    # The rows are jointly t, with one scale for each group of columns that shares a variance.
    across_rows, gaps = np.eye(20) + 1 / 0.7, X - [1, 0]
    if kind == "diag":
        expected = sum(
            stats.multivariate_t(None, across_rows * s / 5, 5).logpdf(g)
            for g, s in zip(gaps.T, scale, strict=True)
        )
    elif kind == "spherical":
        expected = stats.multivariate_t(None, np.kron(across_rows, np.eye(2)) * 3 / 5, 10).logpdf(
            gaps.ravel()
        )
    else:
        expected = (
            lk.MultivariateNormal(lk.NormalInverseWishart([1, 0], 0.7, 5, scale))
            .fit(X)
            .log_evidence_
        )
    assert model.fit(X).lower_bound_ == pytest.approx(expected)


@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
def test_for_clusters_far_apart_the_bound_is_the_evidence_of_that_one_division(prior):
    X = clusters(n_rows=30, n_columns=2, k=1) + 100 * (np.arange(30) >= 20)[:, None]
    belief = lk.NormalInverseWishart([50, 50], 1e-4, 4, np.eye(2))
    model = lk.BayesianGaussianMixture(
        n_components=2,
        weight_concentration_prior_type=prior,
        weight_concentration_prior=0.4,
        mean_prior=belief.mean,
        mean_precision_prior=belief.count,
        degrees_of_freedom_prior=belief.df,
        covariance_prior=belief.scale,
        random_state=0,
    )
    labels = model.fit_predict(X)
    sticks = [(stats.beta(0.4, 0.4), labels)]
    if prior == "dirichlet_process":
        sticks = [(stats.beta(1, 0.4), labels == 0), (stats.beta(1, 0.4), labels[labels == 1])]
    expected = sum(lk.Bernoulli(stick).fit(1.0 * seen).log_evidence_ for stick, seen in sticks)
    expected += sum(lk.MultivariateNormal(belief).fit(X[labels == c]).log_evidence_ for c in (0, 1))
    assert model.lower_bound_ == pytest.approx(expected)


@pytest.mark.parametrize("n_rows", [600, 30_000])
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
def test_spare_components_are_emptied_within_the_default_iterations(n_rows, prior):
    X = clusters(n_rows=n_rows, apart=5)
    model = lk.BayesianGaussianMixture(
        n_components=10, weight_concentration_prior_type=prior, random_state=0
    )
    assert len(np.unique(model.fit_predict(X))) == 3
    assert_allclose(np.sort(model.weights_)[-3:], 1 / 3, atol=0.01)


@both
def test_memory_does_not_grow_with_rows_times_components(Model):
    X = clusters(n_rows=400_000, n_columns=2, k=40, apart=100)
    model = Model(n_components=40, tol=1e9, random_state=0).fit(X[:9000])  # compiling allocates too
    tracemalloc.start()
    model.fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000 * 40 * 8 / 5


@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_leads_to_the_clusters(method):
    X = clusters(n_columns=1, k=1) + 9 * (np.arange(300) % 2)[:, None]
    model = lk.GaussianMixture(
        2, init_params=method, n_init=4, tol=1e-12, max_iter=9999, random_state=0
    )
    labels = model.fit_predict(X)
    assert_array_equal(labels != labels[0], np.arange(300) % 2)


@pytest.mark.parametrize("is_blank", [lambda x: np.arange(2000) % 33 > 0, lambda x: x > -0.5])
def test_much_missing_still_converges_to_the_maximum(is_blank):
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2000)
    X[is_blank(X[:, 0]), 1] = np.nan
    found, exact = lk.GaussianMixture().fit(X), lk.MultivariateNormal().fit(X)
    assert_allclose(found.covariances_[0], exact.covariance_, atol=0.05)
    assert_allclose(found.means_[0], exact.mean_, atol=0.03)


@both
def test_one_telling_column_among_many_is_found_from_any_seed(Model):
    X = np.random.default_rng(0).normal(size=(600, 12))
    X[:300, 0] += 8
    for seed in range(20):
        labels = Model(n_components=2, random_state=seed).fit_predict(X)
        assert_array_equal(labels == labels[0], np.arange(600) < 300)
