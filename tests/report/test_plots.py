import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import likelier as lk


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.draw_without_rendering()  # a name that is taken for a formula fails here
    plt.close("all")


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(80, 2)), columns=[r"$\bad{$", "_b"])
    return X, X.to_numpy() @ [1, -2] + rng.normal(size=80)


def test_prior_and_posterior_are_their_densities(ax):
    lk.plot_posterior(lk.Bernoulli(stats.beta(2, 3)).fit([1, 1, 0, 1]), ax=ax)
    for line, density in zip(ax.lines, [stats.beta(2, 3), stats.beta(5, 4)], strict=True):
        assert_allclose(line.get_ydata(), density.pdf(line.get_xdata()))
    normal = lk.Normal(stats.normal_inverse_gamma(0, 1, 3, 2)).fit([1.0, 2.0, 4.0])
    prior = lk.plot_posterior(normal, "var").lines[0]
    assert_allclose(prior.get_ydata(), stats.invgamma(3, scale=2).pdf(prior.get_xdata()))
    with pytest.raises(ValueError, match="has a prior"):
        lk.plot_posterior(lk.Normal().fit([1.0, 2.0]))


def test_coefficients_have_their_intervals(ax, table):
    model = lk.LinearRegression().fit(*table)
    ends = np.array(lk.plot_coefficients(model, 0.9, ax=ax).collections[0].get_segments())[..., 0]
    assert_allclose(ends, model.summary(0.9)[["lower", "upper"]][1:])


def test_a_path_names_every_term(ax, table):
    path = lk.coefficient_path(lk.Lasso(), *table)
    assert len(lk.plot_path(path, ax=ax).get_legend().texts) == 2
    assert_allclose(ax.lines[0].get_ydata(), path["_b"])


def test_curves_show_their_tables(ax, table):
    sweep = lk.bias_variance(
        lk.Ridge(), *table, param_name="alpha", param_range=[1, 100], n_repeats=1
    )
    lines = lk.plot_bias_variance(sweep, ax=ax).lines
    assert_allclose([line.get_ydata() for line in lines], sweep.T)
    result = lk.compare(*table, models="ridge")
    assert_allclose(lk.plot_comparison(result).lines[0].get_xdata(), result.table["score"])
    assert lk.plot_learning_curve(lk.Ridge(), *table).lines[1].get_ydata()[-1] > 0.7


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_calibration_lies_near_the_diagonal(ax, rng, cuts):
    X = rng.normal(size=(8000, 1))
    y = np.array(list("abc"))[np.digitize(X[:, 0] + rng.logistic(size=8000), cuts)]
    line = lk.plot_calibration(lk.LogisticRegression().fit(X, y), X, y, ax=ax, n_bins=4).lines[-1]
    assert_allclose(line.get_ydata(), line.get_xdata(), atol=0.06)


def test_a_machines_margins_pass_through_its_support_vectors(ax):
    X, y = pd.DataFrame({"$": [0.0, -1, 2, 3], "b": [0.0, 1, 0, 1]}), ["no", "no", "yes", "yes"]
    lk.plot_boundary(lk.SVC(kernel="linear", C=1e3, tol=1e-6).fit(X, y), X, y, ax=ax)
    rings, contours = ax.collections[-2:]
    assert_allclose(rings.get_offsets(), [[0, 0], [2, 0]])
    assert_allclose(
        [path.vertices[:, 0].mean() for path in contours.get_paths()], [0, 1, 2], atol=1e-3
    )
