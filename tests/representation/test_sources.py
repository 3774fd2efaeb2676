"""Independent sources and sparse codes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_sparse_coded_signal

import likelier as lk


def sources(rng, n_rows=3000):
    time = np.linspace(0, 40, n_rows)
    return np.column_stack(
        [np.sin(2 * time), np.sign(np.sin(3.3 * time)), rng.laplace(size=n_rows)]
    )


def quartic(x, power):
    return x**power, (power * x ** (power - 1)).mean(axis=-1)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize("fun", ["logcosh", "exp", "cube", quartic])
def test_ica_unmixes_known_sources_in_any_units(rng, algorithm, fun):
    S = sources(rng)
    X = S @ rng.normal(size=(3, 3)) * [1e-6, 1, 1e6] + [0, 1.7e9, 0]
    options = {"fun": fun, "fun_args": {"power": 3}, "algorithm": algorithm, "random_state": 0}
    model = lk.FastICA(**options).fit(X)
    found = model.transform(X)
    assert np.abs(np.corrcoef(S.T, found.T)[:3, 3:]).max(axis=1).min() > 0.99
    assert_allclose(np.cov(found.T, ddof=0), np.eye(3), atol=1e-7)
    assert_allclose((model.inverse_transform(found) - X) / X.std(axis=0), 0, atol=1e-6)


def test_ica_ends_at_a_stationary_point_in_float64(rng):
    X = sources(rng) @ rng.normal(size=(3, 3))
    S = lk.FastICA(tol=1e-15, random_state=0).fit_transform(X)
    moments = np.tanh(S).T @ S / len(S)
    signed = np.sign(moments.diagonal() - (1 - np.tanh(S) ** 2).mean(axis=0))[:, None] * moments
    assert_allclose(signed, signed.T, atol=1e-8)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_ica_gives_scikit_learns_sources_up_to_their_signs(rng, algorithm):
    from sklearn.decomposition import FastICA

    X = rng.laplace(size=(2000, 3)) @ rng.normal(size=(3, 3))
    options = {"algorithm": algorithm, "tol": 1e-10, "random_state": 0}
    ours, theirs = (kind(**options).fit_transform(X) for kind in (lk.FastICA, FastICA))
    assert_allclose(np.abs(ours), np.abs(theirs), atol=1e-3)


def test_ica_stops_at_the_rank(rng):
    X = sources(rng) @ rng.normal(size=(3, 6))
    assert lk.FastICA(random_state=0).fit(X).components_.shape == (3, 6)
    with pytest.warns(UserWarning, match="n_components=5 becomes 3"):
        lk.FastICA(5, random_state=0).fit(X)


def test_ica_on_rows_that_are_white_already(rng):
    S = sources(rng)
    white = lk.PCA(whiten=True).fit_transform(S @ rng.normal(size=(3, 3)))
    found = lk.FastICA(whiten=False, w_init=np.eye(3)).fit_transform(white)
    assert np.abs(np.corrcoef(S.T, found.T)[:3, 3:]).max(axis=1).min() > 0.99


def coder(atoms, **options):
    model = lk.DictionaryLearning(len(atoms), tol=1, **options).fit(atoms)
    model.components_ = atoms
    return model


def random_atoms(rng, count, width, likeness=0):
    atoms = rng.normal(size=(count, width)) + likeness
    return atoms / np.linalg.norm(atoms, axis=1, keepdims=True)


@given(st.integers(0, 999), st.integers(1, 25), st.sampled_from([0, 8]), st.booleans())
def test_lasso_codes_meet_the_optimality_conditions(seed, count, likeness, positive):
    rng = np.random.default_rng(seed)
    atoms, X = random_atoms(rng, count, 10, likeness), rng.normal(size=(6, 10))
    options = {"transform_algorithm": "lasso_lars", "alpha": 0.05, "positive_code": positive}
    codes = coder(atoms, **options).transform(X)
    pull = (X - codes @ atoms) @ atoms.T
    assert_allclose(pull[codes != 0], 0.05 * np.sign(codes[codes != 0]), atol=1e-8)
    assert (pull if positive else np.abs(pull)).max() <= 0.05 + 1e-8
    assert not positive or codes.min() >= 0


@given(st.integers(0, 999), st.integers(1, 8))
def test_pursuit_is_greedy_least_squares(seed, count):
    rng = np.random.default_rng(seed)
    atoms, x = random_atoms(rng, 20, 9), rng.normal(size=9)
    chosen, expected = [], np.zeros(20)
    for _ in range(count):
        chosen.append(np.abs(atoms @ (x - expected @ atoms)).argmax())
        expected[chosen] = np.linalg.lstsq(atoms[chosen].T, x)[0]
    found = coder(atoms, transform_n_nonzero_coefs=count).transform([x])
    assert_allclose(found[0], expected, atol=1e-9)


def test_thresholded_codes_split_by_sign():
    model = coder(np.eye(3), transform_algorithm="threshold", split_sign=True)
    assert_allclose(model.transform([[3, -2, 0.5]]), [[2, 0, 0, 0, 1, 0]])
    assert_allclose(model.inverse_transform([[2, 0, 0, 0, 1, 0]]), [[2, -1, 0]])


def test_a_planted_dictionary_is_found_and_the_cost_never_rises():
    X, atoms, _ = make_sparse_coded_signal(
        800, n_components=24, n_features=16, n_nonzero_coefs=2, random_state=0
    )
    model = lk.DictionaryLearning(24, alpha=0.1, transform_algorithm="lasso_cd", random_state=0)
    codes = model.fit_transform(X)
    assert np.mean(np.abs(atoms @ model.components_.T).max(axis=1) > 0.99) > 0.9
    assert np.diff(model.error_).max() <= 1e-9
    cost = np.square(X - codes @ model.components_).sum() / 2 + 0.1 * np.abs(codes).sum()
    assert model.error_[-1] == pytest.approx(cost, rel=1e-6)


def test_positive_atoms_and_codes(rng):
    options = {"positive_code": True, "positive_dict": True, "transform_algorithm": "lasso_cd"}
    X, model = rng.random((60, 8)), lk.DictionaryLearning(5, alpha=0.1, random_state=0, **options)
    assert model.fit_transform(X).min() == model.components_.min() == 0
    assert_allclose(np.linalg.norm(model.components_, axis=1), 1)


def test_a_dictionary_lowers_the_error_of_noisy_digits(rng):
    digits = load_digits().data / 16
    clean = digits[1000:1300]
    noisy = clean + rng.normal(0, 0.25, clean.shape)
    model = lk.DictionaryLearning(
        40, alpha=0.2, tol=1e-4, transform_algorithm="lasso_cd", random_state=0
    ).fit(digits[:1000])
    restored = model.inverse_transform(model.transform(noisy))
    assert np.square(restored - clean).mean() < 0.5 * np.square(noisy - clean).mean()
