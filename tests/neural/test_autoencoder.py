import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import likelier as lk


@pytest.fixture(scope="module")
def digits():
    X = np.random.default_rng(0).permutation(load_digits().data)
    return X[:1350], X[1350:]


def principal_error(train, test, n_components):
    axes = np.linalg.svd(train - train.mean(axis=0), full_matrices=False)[2][:n_components]
    centred = test - train.mean(axis=0)
    return np.mean((centred - centred @ axes.T @ axes) ** 2)


@pytest.mark.parametrize(
    ("settings", "most"), [({}, 1.0), ({"hidden_layer_sizes": 256, "noise": 0.2}, 0.8)]
)
def test_a_code_of_8_beats_8_principal_components(digits, settings, most):
    train, test = digits
    model = lk.Autoencoder(8, random_state=0, **settings).fit(train)
    errors = np.mean((model.inverse_transform(model.transform(test)) - test) ** 2, axis=1)
    assert errors.mean() <= most * principal_error(train, test, 8)
    assert_allclose(model.reconstruction_error(test), errors)


def test_without_hidden_layers_it_finds_the_principal_components(rng):
    X = rng.normal(size=(500, 5)) * [500, 300, 100, 50, 10] + 1e4
    model = lk.Autoencoder(2, (), alpha=0, random_state=0).fit(X)
    assert -model.score(X) == pytest.approx(principal_error(X, X, 2), rel=0.02)


def test_noise_teaches_the_best_linear_shrinkage(rng):
    """A column of variance 1 under noise of variance 1 / 4 is best shrunk to 4 / 5."""
    X = 30 * rng.normal(size=(4000, 1))
    model = lk.Autoencoder(1, (), noise=0.5, alpha=0, random_state=0).fit(X)
    ends = model.inverse_transform(model.transform([[0.0], [1.0]]))
    assert np.ptp(ends) == pytest.approx(0.8, abs=0.02)


def test_sparsity_switches_code_units_off(digits):
    model = lk.Autoencoder(32, (), code_activation="relu", tol=1e-3, random_state=0)
    plain, sparse = (
        (model.set_params(sparsity=s).fit_transform(digits[0]) == 0).mean() for s in (0, 2)
    )
    assert sparse > max(0.5, plain + 0.3)


def test_shuffled_pixels_are_outliers(digits, rng):
    train, test = digits
    model = lk.Autoencoder(8, tol=1e-3, random_state=0).fit(train)
    odd = rng.permuted(test, axis=0)  # each column keeps its distribution
    assert np.mean(model.score_samples(odd)[:, None] < model.score_samples(test)) > 0.97


def test_a_code_of_another_length_is_refused(rng):
    model = lk.Autoencoder(2, 4).partial_fit(rng.normal(size=(20, 3)))
    with pytest.raises(ValueError, match="3 columns, and a code has 2"):
        model.inverse_transform(np.zeros((1, 3)))
