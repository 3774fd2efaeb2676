import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import logsumexp

import likelier as lk
from tests.awkward import KINDS, awkward_rows

LOG_KERNELS = {
    "gaussian": lambda r: -(r**2) / 2,
    "exponential": lambda r: -r,
    "tophat": lambda r: np.log(1.0 * (r < 1)),
    "epanechnikov": lambda r: np.log((1 - r**2).clip(0)),
    "linear": lambda r: np.log((1 - r).clip(0)),
    "cosine": lambda r: np.log(np.cos(np.pi / 2 * r) * (r < 1)),
}
NORMS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}
kernels = pytest.mark.parametrize("kernel", LOG_KERNELS)
metrics = pytest.mark.parametrize("metric", NORMS)


def gaussian(Q, X, h):
    return logsumexp(stats.norm.logpdf(Q[:, None] - X, scale=h).sum(axis=2), 1) - np.log(len(X))


@kernels
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(KINDS),
    n_rows=st.sampled_from([1, 33, 1100]),
    n_columns=st.sampled_from([1, 2, 9]),
    metric=st.sampled_from(list(NORMS)),
    h=st.sampled_from([0.0123, 1.0, 7.77]),
)
def test_it_is_the_sum_over_all_rows(kernel, seed, kind, n_rows, n_columns, metric, h):
    rows = awkward_rows(seed, kind, n_rows + 10, n_columns)
    X, Q, w = rows[:n_rows], rows[-20:], np.random.default_rng(seed).lognormal(0, 5, n_rows)
    model = lk.KernelDensity(kernel=kernel, metric=metric, bandwidth=h)
    peak = model.fit(X[:1]).score_samples(X[:1])
    with np.errstate(divide="ignore"):
        logs = LOG_KERNELS[kernel](np.linalg.norm(Q[:, None] - X, NORMS[metric], axis=2) / h)
    expected = peak + logsumexp(logs, axis=1, b=w / w.sum())
    found = model.fit(X, sample_weight=w).score_samples(Q)
    assert_allclose(found, expected, rtol=1e-13, atol=2e-9)


@kernels
@metrics
@pytest.mark.parametrize("n_columns", [1, 2, 5])
def test_a_kernel_integrates_to_one_and_samples_follow_it(kernel, metric, n_columns):
    model = lk.KernelDensity(kernel=kernel, metric=metric, bandwidth=2.0)
    model.fit(np.zeros((1, n_columns)))
    ball = {
        "euclidean": {1: 2, 2: np.pi, 5: 8 * np.pi**2 / 15},
        "manhattan": {1: 2, 2: 2, 5: 32 / 120},
        "chebyshev": {1: 2, 2: 4, 5: 32},
    }[metric][n_columns]
    r = np.linspace(0, 80 if kernel in ("gaussian", "exponential") else 2 - 1e-12, 4001)
    density = np.exp(model.score_samples(np.outer(r, np.eye(n_columns)[0])))
    shells = density * ball * n_columns * r ** (n_columns - 1)
    within = integrate.cumulative_simpson(shells, x=r, initial=0)
    assert within[-1] == pytest.approx(1, abs=1e-7)
    radii = np.linalg.norm(model.sample(4000, random_state=0), NORMS[metric], axis=1)
    assert stats.kstest(radii, lambda x: np.interp(x, r, within)).pvalue > 1e-3


@kernels
@metrics
def test_a_rule_gives_every_kernel_the_same_spread(kernel, metric):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 10, 100]
    width = lk.KernelDensity(kernel=kernel, metric=metric).fit(X).bandwidth_
    one = lk.KernelDensity(kernel=kernel, metric=metric, bandwidth=width).fit(np.zeros((1, 3)))
    drawn = one.sample(40_000, random_state=0)
    assert_allclose(drawn.std(axis=0), X.std(axis=0, ddof=1) * 50 ** (-1 / 7), rtol=0.02)


def test_trap_8_the_bandwidth_follows_the_units():
    X = np.random.default_rng(0).normal(0, 0.001, (200, 1))
    assert_allclose(lk.KernelDensity().fit(X).bandwidth_, 3.3395e-4, rtol=1e-4)
    assert_allclose(lk.KernelDensity().fit(1000 * X).bandwidth_, 0.33395, rtol=1e-4)
    silverman = lk.KernelDensity(bandwidth="silverman").fit(X)
    assert_allclose(silverman.bandwidth_, X.std(ddof=1) * (4 / 600) ** 0.2)


def test_trap_11_far_from_the_data():
    rng = np.random.default_rng(0)
    X, Q = rng.normal(size=(500, 5)), 3 * rng.normal(size=(100, 5))
    found = lk.KernelDensity(bandwidth=0.3).fit(X).score_samples(Q)
    assert found[99] == pytest.approx(-308.49945, abs=1e-5)
    assert_allclose(found, gaussian(Q, X, 0.3), rtol=0, atol=1e-9)


def test_columns_have_bandwidths_of_their_own_and_weights_any_scale():
    X = np.random.default_rng(0).normal(size=(300, 2)) * [1e-4, 1e4] + [0, 1.7e9]
    model = lk.KernelDensity().fit(X, sample_weight=np.full(300, 1 / 300))
    assert_allclose(model.bandwidth_, X.std(axis=0, ddof=1) * 300 ** (-1 / 6))
    assert model.score(X) == pytest.approx(gaussian(X, X, model.bandwidth_).mean(), abs=1e-9)


@pytest.mark.parametrize("decimals", [9, 1])
def test_loo_maximises_the_likelihood_of_rows_left_out_with_their_copies(decimals):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(150, 1)) + 30 * rng.integers(0, 2, (150, 1))).round(decimals)

    def likelihood(h):
        return logsumexp(stats.norm.logpdf(X - X.T, scale=h), axis=1, b=X != X.T).sum()

    (h,) = lk.KernelDensity(bandwidth="loo").fit(X).bandwidth_
    assert 0.2 < h < 1
    assert likelihood(h) >= max(map(likelihood, np.geomspace(0.01, 30, 150))) - 1e-4


def test_the_neighbour_density_is_k_over_n_volumes():
    X = np.random.default_rng(0).normal(size=(400, 3))
    radii = np.sort(np.linalg.norm(X[:9, None] / 2 - X, axis=2), axis=1)[:, 19]
    found = lk.KNeighborsDensity().fit(X).score_samples(X[:9] / 2)
    assert_allclose(np.exp(found), 20 / 400 / (4 / 3 * np.pi * radii**3))


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
def test_the_neighbour_density_approaches_the_truth_in_any_norm(p):
    X = np.random.default_rng(0).uniform(0, 2, (40_000, 2))
    score = lk.KNeighborsDensity(p=p).fit(X).score(X[:300] / 2 + 0.5)
    assert score == pytest.approx(np.log(1 / 4), abs=0.03)


def test_minkowski_is_the_euclidean_norm():
    model = lk.KernelDensity(bandwidth=1.0, metric="minkowski").fit([[0.0, 0.0]])
    assert_allclose(model.score_samples([[3.0, 4.0]]), [-12.5 - np.log(2 * np.pi)])
