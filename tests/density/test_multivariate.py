import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import likelier as lk

PRIOR = lk.NormalInverseWishart([1, 0], 0.7, 5, [[3, 1], [1, 2]])


def test_trap_7_columns_in_very_different_units():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * [5e4, 1e-2]
    assert lk.MultivariateNormal().fit(X).score([[0, 0]]) == pytest.approx(-8.0524852, abs=1e-7)


def test_the_posterior_is_the_prior_times_the_likelihood():
    X = np.random.default_rng(0).normal(size=(6, 2))
    model = lk.MultivariateNormal(PRIOR).fit(X)

    def log_density(belief, mean, covariance):
        given = stats.multivariate_normal(belief.mean, covariance / belief.count)
        return belief.covariance_marginal().logpdf(covariance) + given.logpdf(mean)

    def log_joint(mean, covariance):
        likelihood = stats.multivariate_normal(mean, covariance).logpdf(X).sum()
        return log_density(PRIOR, mean, covariance) + likelihood

    for point in [([0, 0], np.eye(2)), ([2, -1], np.array([[2, -1.0], [-1, 5]]))]:
        expected = log_joint(*point) - log_density(model.posterior_, *point)
        assert model.log_evidence_ == pytest.approx(expected)
    assert_allclose(model.covariance_, model.posterior_.covariance_marginal().mean())
    draws = model.posterior_.mean_marginal().rvs(100_000, random_state=0)
    assert_allclose(model.summary()["upper"][:2], np.quantile(draws, 0.975, axis=0), atol=0.02)
    mode = model.set_params(estimate="map").fit(X)
    nearby = (log_joint(mode.mean_, mode.covariance_ * f) for f in (0.999, 1.001))
    assert log_joint(mode.mean_, mode.covariance_) > max(nearby)


@pytest.mark.parametrize("prior", [None, PRIOR])
def test_a_blank_is_integrated_out(prior):
    model = lk.MultivariateNormal(prior).fit(np.random.default_rng(0).normal(size=(6, 2)))
    grid = np.arange(-200, 200, 0.02)
    along = model.score_samples(np.column_stack([grid, np.full(len(grid), 1.5)]))
    assert_allclose(
        model.score_samples([[np.nan, 1.5], [np.nan] * 2]), [logsumexp(along, b=0.02), 0], atol=1e-9
    )


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_em_reaches_the_closed_form_for_one_incomplete_column(offset):
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 300).T
    seen = x < 0.3  # so that the complete rows alone are biased
    slope, intercept = np.polyfit(x[seen], y[seen], 1)
    noise = np.var(y[seen] - slope * x[seen])
    model = lk.MultivariateNormal().fit(np.column_stack([x, np.where(seen, y, np.nan)]) + offset)
    tolerance = 1e-9 + 3e-14 * offset
    assert_allclose(model.mean_ - offset, [x.mean(), intercept + slope * x.mean()], atol=tolerance)
    expected = x.var() * np.outer([1, slope], [1, slope]) + np.diag([0, noise])
    assert_allclose(model.covariance_, expected, atol=tolerance)


def test_with_blanks_the_evidence_is_a_close_lower_bound():
    X = np.random.default_rng(0).normal(size=(30, 2))
    X[0, 0] = np.nan
    rest = lk.MultivariateNormal(PRIOR).fit(X[1:])
    gap = rest.log_evidence_ + rest.score(X[:1]) - lk.MultivariateNormal(PRIOR).fit(X).log_evidence_
    assert 0 < gap < 0.06
