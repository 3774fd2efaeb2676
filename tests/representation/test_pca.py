import statistics
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize, sparse, stats
from sklearn import decomposition

import likelier as lk


def by_svd(X, count):
    _, values, vectors = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return values**2 / (len(X) - 1), vectors[:count]


def assert_is_pca_of(model, X, rtol=1e-8):
    count = model.n_components_
    variances, vectors = by_svd(X, count)
    assert_allclose(model.explained_variance_, variances[:count], rtol=rtol)
    assert_allclose(model.explained_variance_ratio_, variances[:count] / variances.sum(), rtol=rtol)
    assert_allclose(np.abs(model.components_ @ vectors.T), np.eye(count), atol=1e-5)
    noise = variances[count:].sum() / max(X.shape[1] - count, 1)
    assert model.noise_variance_ == pytest.approx(noise, rel=1e-6, abs=1e-25 * variances[0])


def with_spectrum(rng, n_rows, n_columns, values):
    left = rng.normal(size=(n_rows, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    return left * values @ np.linalg.qr(rng.normal(size=(n_columns, len(values))))[0].T


def test_trap_2a_time_stamps(rng):
    X = rng.normal(size=(500, 3)) * [3, 2, 1] + [1.7e9, 5e6, 0]
    assert_allclose(lk.PCA().fit(X).explained_variance_, [8.65508, 3.66446, 1.04077], rtol=5e-6)


def test_trap_2b_float32_coordinates(rng):
    X = (rng.normal(size=(500, 2)) * [0.02, 0.01] + [48.85, 122.3]).astype("f4")
    assert_allclose(lk.PCA().fit(X).explained_variance_, [3.8837e-4, 9.3776e-5], rtol=2e-5)


def test_trap_2c_a_million_float32_rows(rng):
    model = lk.PCA().fit(rng.normal(200, 1, size=(1_000_000, 2)).astype("f4"))
    assert_allclose(model.explained_variance_, [1.001, 0.998], atol=6e-4)
    assert_allclose(model.mean_, [200.0018, 200.0], atol=6e-5)


@given(st.integers(0, 999), st.integers(3, 40), st.integers(1, 40), st.booleans())
def test_any_shape_with_weights_is_the_svd_of_repeated_rows(seed, n_rows, n_columns, is_sparse):
    rng = np.random.default_rng(seed)
    X, counts = rng.normal(size=(n_rows, n_columns)) + 9, rng.integers(0, 4, n_rows)
    counts[:3] += 1
    count = int(rng.integers(1, min(np.count_nonzero(counts) - 1, n_columns) + 1))
    model = lk.PCA(count).fit(sparse.csr_array(X) if is_sparse else X, sample_weight=counts)
    assert_is_pca_of(model, X.repeat(counts, 0))


@pytest.mark.parametrize("shape", [(3000, 70), (2000, 250), (60, 4000), (700, 700)], ids=str)
@pytest.mark.parametrize("count", [2, 11])
def test_components_ten_digits_below_the_first_are_right(rng, shape, count):
    values = 10.0 ** -np.arange(12)
    model = lk.PCA(count).fit(with_spectrum(rng, *shape, values))
    assert_allclose(model.singular_values_, values[:count], rtol=1e-5)
    left_out = model.noise_variance_ * (shape[0] - 1) * (shape[1] - count)
    assert left_out == pytest.approx((values[count:] ** 2).sum(), rel=1e-4, abs=0)
    assert_allclose(model.components_ @ model.components_.T, np.eye(count), atol=1e-12)


def test_units_twenty_digits_apart_keep_the_determinant_and_whiten(rng):
    Z = rng.normal(size=(400, 40)) @ (np.eye(40) + 0.1 * rng.normal(size=(40, 40)))
    units = 10.0 ** rng.permutation(np.linspace(-10, 10, 40))
    model = lk.PCA(whiten=True).fit(Z * units)
    expected = np.linalg.slogdet(np.cov(Z.T))[1] + 2 * np.log(units).sum()
    assert np.log(model.explained_variance_).sum() == pytest.approx(expected, abs=1e-6)
    assert_allclose(np.cov(model.transform(Z * units).T), np.eye(40), atol=1e-6)


@pytest.mark.parametrize("shape", [(900, 500), (500, 900)], ids=str)
@pytest.mark.parametrize("scale", [1, 1e6])
def test_a_few_components_of_thin_sparse_rows(rng, shape, scale):
    X = sparse.random_array(shape, density=0.02, rng=rng).toarray()
    X[:, 7] = 1e9 + np.round(scale * rng.normal(size=len(X)) * 64) / 64
    model = lk.PCA(4).fit(sparse.csr_array(X))
    assert_is_pca_of(model, X - X[0], rtol=1e-6)
    assert_allclose(model.score_samples(sparse.csr_array(X)), model.score_samples(X), rtol=1e-6)


@pytest.mark.parametrize("shape", [(6, 30), (50, 8)], ids=str)
def test_components_past_the_rank_are_orthonormal_and_whiten_to_zero(rng, shape):
    X = with_spectrum(rng, *shape, [3.0, 2.0, 1.0])
    model = lk.PCA(whiten=True).fit(X)
    assert_allclose(model.components_ @ model.components_.T, np.eye(min(shape)), atol=1e-12)
    assert not model.transform(X)[:, 3:].any()
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)
    assert np.isfinite(model.score_samples(X)).all()
    assert (model.score_samples(X + rng.normal(size=shape)) == -np.inf).all()


@pytest.mark.parametrize("shape", [(50, 9), (9, 50)], ids=str)
@pytest.mark.parametrize(("share", "count"), [(0.4, 1), (0.6, 2), (0.85, 3), (0.999, 4)])
def test_a_share_of_the_variance(rng, shape, share, count):
    X = with_spectrum(rng, *shape, np.sqrt([0.5, 0.3, 0.15, 0.05]))
    assert lk.PCA(share).fit(X).n_components_ == count


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_minkas_choice_finds_the_rank_in_any_units(rng, rank):
    X = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 12)) + rng.normal(0, 0.3, (300, 12))
    assert lk.PCA("mle").fit(X * 1e-12).n_components_ == rank
    weak = rng.normal(size=(60, 12)) * np.linspace(1, 1 + rank, 12) ** 2
    assert lk.PCA("mle").fit(weak).n_components_ == decomposition.PCA("mle").fit(weak).n_components_


@pytest.mark.parametrize("n_batches", [1, 7, 120])
def test_partial_fit_is_exact_far_from_the_origin(rng, n_batches):
    X, model = rng.normal(size=(120, 5)) * [3, 2, 1, 1e-2, 1] + 1.7e9, lk.PCA(2)
    for batch in np.array_split(X, n_batches):
        model.partial_fit(batch)
    assert_is_pca_of(model, X - X[0], rtol=1e-12)
    exact = sum(statistics.variance(map(Fraction, column)) for column in X.T)
    assert np.trace(model.get_covariance()) == pytest.approx(float(exact), rel=1e-12)


def test_partial_fit_goes_on_from_fit_or_says_why_not(rng):
    X = rng.normal(size=(60, 20))
    assert_is_pca_of(lk.PCA(3).fit(X[:40]).partial_fit(X[40:]), X)
    assert_is_pca_of(lk.PCA().fit(X[:9]).partial_fit(X[9:]), X)
    with pytest.raises(ValueError, match="only its leading"):
        lk.PCA(3).fit(X[:9]).partial_fit(X[9:])


def test_weights_that_sum_to_one_are_not_counts(rng):
    X = rng.normal(size=(30, 3))
    assert_is_pca_of(lk.PCA().fit(X, sample_weight=np.full(30, 1 / 30)), X)


@pytest.mark.parametrize(("width", "count"), [(5, 0), (5, 2), (5, 5), (40, 3)])
def test_the_density_and_the_blanks_follow_the_gaussian(rng, width, count):
    X = rng.normal(size=(30 if width > 5 else 99, width)) * rng.uniform(1, 3, width) + 5
    model = lk.PCA(count, whiten=True).fit(X)
    mean, cov = model.mean_, model.get_covariance()
    assert np.trace(cov) == pytest.approx(X.var(axis=0, ddof=1).sum())
    assert_allclose(model.get_precision() @ cov, np.eye(width), atol=1e-10)
    assert_allclose(model.score_samples(X), stats.multivariate_normal(mean, cov).logpdf(X))

    holed, filled = X.copy(), X.copy()
    holed[:, :2] = np.nan
    filled[:, :2] = mean[:2] + (X - mean)[:, 2:] @ linalg.solve(cov[2:, 2:], cov[2:, :2])
    marginal = stats.multivariate_normal(mean[2:], cov[2:, 2:])
    assert_allclose(model.score_samples(holed), marginal.logpdf(X[:, 2:]))
    assert_allclose(model.transform(holed), model.transform(filled), atol=1e-8)


@pytest.mark.parametrize(("width", "count"), [(4, 1), (3, 3), (26, 2)])
def test_em_reaches_a_maximum_of_the_observed_likelihood(rng, width, count):
    X = rng.normal(size=(80, 2)) @ rng.normal(size=(2, width)) + rng.normal(4, 0.5, (80, width))
    patterns = rng.random((4, width)) > 0.25
    patterns[0], patterns[:, 0] = True, True
    X[~patterns.repeat(20, 0)] = np.nan

    def cost(theta):
        loadings = theta[width:-1].reshape(count, width)
        cov = loadings.T @ loadings + theta[-1] ** 2 * np.eye(width)
        return -sum(
            stats.multivariate_normal(theta[:width][p], cov[p][:, p]).logpdf(rows[:, p]).sum()
            for p, rows in zip(patterns, np.split(X, 4), strict=True)
        )

    model = lk.PCA(count, tol=1e-13).fit(X)
    variances, noise = model.explained_variance_ * 79 / 80, model.noise_variance_ * 79 / 80
    loadings = np.sqrt(variances - noise)[:, None] * model.components_
    theta = np.r_[model.mean_, loadings.ravel(), np.sqrt(noise)]
    assert np.abs(optimize.approx_fprime(theta, cost, 1e-7)).max() < 5e-3


def test_blanks_in_wide_rows_are_recovered(rng):
    clean = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 200))
    holed = np.where(rng.random(clean.shape) < 0.3, np.nan, clean + 1e6)
    model = lk.PCA(3).fit(holed)
    assert_allclose(model.inverse_transform(model.transform(holed)) - 1e6, clean, atol=1e-4)
    with pytest.raises(ValueError, match="Give a count under 39"):
        lk.PCA().fit(holed)


def test_a_table_with_blanks_among_numbers_and_levels(data_folder):
    penguins = pd.read_csv(data_folder / "tables/penguins.csv.gz")
    for count in (2, 0.99, None):
        assert np.isfinite(lk.PCA(count).fit_transform(penguins)).all()
    with pytest.raises(ValueError, match="'empty' has only blanks"):
        lk.PCA(2).fit(penguins.assign(empty=np.nan))


@pytest.mark.parametrize("form", [np.asarray, np.float32, np.asfortranarray, pd.DataFrame, "map"])
def test_tall_rows_are_not_copied(rng, form, tmp_path):
    X = rng.random((100_000, 40))
    if form == "map":
        np.save(tmp_path / "X.npy", X)
    given = np.load(tmp_path / "X.npy", "r") if form == "map" else form(X)
    expected = lk.PCA(3).fit(X).explained_variance_
    with lk.config(threads=2):
        tracemalloc.start()
        model = lk.PCA(3).fit(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 6
    assert_allclose(model.explained_variance_, expected, rtol=1e-6)


@pytest.mark.parametrize("values", [[9, 9, 9, 9, 9, 4, 3], [9, 5, 1e-3, 0, 0, 0, 0]])
def test_equal_and_missing_variances_among_many_columns(rng, values):
    left = np.linalg.qr(np.c_[np.ones(420), rng.normal(size=(420, 7))])[0][:, 1:]
    X = left * values @ np.linalg.qr(rng.normal(size=(400, 7)))[0].T
    assert_allclose(lk.PCA(6).fit(X).singular_values_, values[:6], rtol=1e-9, atol=1e-12)


def test_bad_input_is_named(rng):
    X = rng.normal(size=(9, 3))
    with pytest.raises(ValueError, match="n_components=4"):
        lk.PCA(4).fit(X)
    with pytest.raises(ValueError, match="too large"):
        lk.PCA().fit(X * 1e200)
    with pytest.raises(ValueError, match="needs the 2"):
        lk.PCA(2).fit(X).inverse_transform(X)
    assert not lk.PCA(whiten=True).fit_transform(np.ones((5, 3))).any()
