import numpy as np
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor

import likelier as lk


def test_least_squares_has_the_variance_of_its_formula_and_no_bias(rng):
    X = rng.normal(size=(500, 10))
    y = X.sum(axis=1) + 2 * rng.normal(size=500)
    parts = lk.bias_variance(lk.LinearRegression(), X, y, truth=lambda X: X.sum(axis=1))
    assert parts["variance"] == pytest.approx(4 * 11 / (200 - 12), rel=0.2)
    assert parts["bias"] == pytest.approx(0, abs=0.1)
    assert parts["noise"] == pytest.approx(4, rel=0.15)
    assert parts["error"] == pytest.approx(parts[["variance", "bias", "noise"]].sum())


def test_without_the_truth_bias_and_noise_stay_together(rng):
    parts = lk.bias_variance(
        DummyRegressor(), np.zeros((50, 1)), y := rng.normal(size=50), n_repeats=200
    )
    assert list(parts.index) == ["error", "variance", "bias_plus_noise"]
    assert parts["variance"] == pytest.approx(y.var(ddof=1) / 20, rel=0.15)
    assert parts["bias_plus_noise"] == pytest.approx(y.var(ddof=1), rel=0.02)


def test_capacity_trades_bias_for_variance(rng):
    X = rng.uniform(-3, 3, (400, 1))
    sweep = {"param_name": "max_depth", "param_range": [1, 3, None], "n_repeats": 3}
    y, tree = np.sin(X[:, 0]) + 0.3 * rng.normal(size=400), lk.DecisionTreeRegressor()
    table = lk.bias_variance(tree, X, y, truth=np.sin(X[:, 0]), **sweep)
    assert list(table.index) == [1, 3, None]
    assert table["variance"].iloc[2] > 3 * table["variance"].iloc[1]
    assert table["bias"].iloc[0] > 3 * table["bias"].iloc[1]
    assert table["error"].idxmin() == 3


def test_net_variance_counts_lucky_guesses_against_unlucky_ones():
    # Guessing b a fifth of the time costs 0.2 on the a rows, and gains 0.2 on the b rows.
    y, guesser = np.repeat(["a", "b"], [800, 200]), DummyClassifier(strategy="stratified")
    np.random.seed(0)  # noqa: NPY002
    parts = lk.bias_variance(guesser, np.zeros((1000, 1)), y, truth=np.repeat("a", 1000))
    expected = {"error": 0.32, "variance": 0.12, "bias_plus_noise": 0.2, "bias": 0, "noise": 0.2}
    assert parts.to_dict() == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("source", [stats.norm(5, 3), lk.Normal().fit([2.0, 8.0])])
def test_the_maximum_likelihood_variance_is_short_by_one_nth(source):
    found = lk.estimator_error(np.var, source, 6, truth=9)
    assert found["bias"] == pytest.approx(-9 / 6, abs=3 * found["bias_error"])
    assert found["variance"] == pytest.approx(2 * 81 * 5 / 36, rel=0.05)
    assert found["mse"] == pytest.approx(found["bias"] ** 2 + found["std_error"] ** 2)


def test_a_statistic_of_several_numbers_has_a_row_for_each():
    table = lk.estimator_error(np.sort, stats.uniform(), 3, [0, 0.5, 1], n_simulations=5000)
    assert table["bias"].tolist() == pytest.approx([0.25, 0, -0.25], abs=0.01)
