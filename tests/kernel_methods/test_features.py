import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import likelier as lk
from likelier.kernels import RBF, Laplacian, Linear, Polynomial


def principal_scores(X, new, count):
    """By a plain SVD, with each component's largest score positive."""
    left, roots, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    signs = np.sign(left[np.abs(left).argmax(axis=0), np.arange(len(roots))])
    return ((new - X.mean(axis=0)) @ axes.T * signs)[:, :count], roots**2 / (len(X) - 1)


@pytest.mark.parametrize("shape", [(360, 5), (360, 60), (40, 30), (30, 80)], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_kernel_gives_pca(rng, shape, form):
    X, new = rng.normal(5, 1, shape), rng.normal(size=(9, shape[1]))
    expected, variances = principal_scores(X, np.r_[X, new], 4)
    model = lk.KernelPCA(4, fit_inverse_transform=True)
    assert_allclose(model.fit_transform(form(X)), expected[:-9], atol=1e-7)
    assert_allclose(model.transform(form(new)), expected[-9:], atol=1e-7)
    assert_allclose(model.explained_variance_, variances[:4])
    assert_allclose(model.explained_variance_ratio_, variances[:4] / variances.sum())
    axes = np.linalg.pinv(expected[:-9]) @ X
    assert_allclose(model.inverse_transform(expected), X.mean(axis=0) + expected @ axes, atol=1e-6)


def test_a_quadratic_kernel_gives_pca_of_the_monomials(rng):
    lifted = np.c_[rng.normal(size=(370, 3)), np.ones(370)]
    features = (lifted[:, :, None] * lifted[:, None, :]).reshape(370, -1)
    for count, rank in [(5, 5), (None, 9), (12, 9)]:
        model = lk.KernelPCA(count, kernel=Polynomial(2)).fit(lifted[:360, :3])
        found = model.transform(lifted[:, :3])
        assert found.shape[1] == (count or rank)
        assert_allclose(
            found[:, :rank], principal_scores(features[:360], features, rank)[0], atol=1e-7
        )
        assert not found[:, rank:].any()


def test_trap_2_variances_far_from_the_origin():
    X = np.random.default_rng(0).normal(size=(500, 3)) * [3, 2, 1] + [1.7e9, 5e6, 0]
    assert_allclose(lk.KernelPCA().fit(X).explained_variance_, [8.65508, 3.66446, 1.04077], 1e-5)
    X = np.random.default_rng(0).normal(size=(500, 2)) * [0.02, 0.01] + [48.85, 122.3]
    found = lk.KernelPCA().fit(X.astype("f4")).explained_variance_
    assert_allclose(found, [3.8837e-4, 9.3776e-5], 1e-4)


def test_a_faint_linear_component_keeps_its_digits(rng):
    X = rng.normal(size=(360, 40)) * np.r_[1e9, np.linspace(2, 1, 39)]
    expected, _ = principal_scores(X, X, 3)
    assert_allclose(lk.KernelPCA(3).fit(X).transform(X)[:, 1:], expected[:, 1:], atol=1e-5)


def test_an_rbf_result_does_not_depend_on_the_origin(rng):
    X, shift = np.round(64 * rng.normal(size=(400, 3))) / 64, np.array([1.7e9, -5e6, 0])
    K = np.exp(-0.4 * cdist(X, X, "sqeuclidean"))
    values, vectors = np.linalg.eigh(K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean())
    near, far = (
        lk.KernelPCA(5, kernel="rbf", gamma=0.4, fit_inverse_transform=True).fit(X + offset)
        for offset in (0, shift)
    )
    scores = far.transform(X + shift)
    assert_allclose(abs(scores), abs(vectors[:, :-6:-1]) * np.sqrt(values[:-6:-1]), atol=1e-8)
    assert_allclose(far.explained_variance_ratio_, values[:-6:-1] / values.sum())
    assert_allclose(scores, near.transform(X), atol=1e-8)
    assert_allclose(
        far.inverse_transform(scores) - shift, near.inverse_transform(scores), atol=1e-5
    )


@pytest.mark.parametrize(
    "options", [{"kernel": RBF()}, {"kernel": "rbf", "alpha": "loo"}, {"kernel": "rbf"}], ids=str
)
def test_it_lowers_the_error_of_noisy_digits(rng, options):
    clean = load_digits().data[:900] / 16
    noisy = clean + 0.3 * rng.normal(size=clean.shape)
    model = lk.KernelPCA(20, fit_inverse_transform=True, **options).fit(noisy[:700])
    restored = model.inverse_transform(model.transform(noisy[700:]))
    errors = [np.mean((rows - clean[700:]) ** 2) for rows in (restored, noisy[700:])]
    assert errors[0] < 0.5 * errors[1]


def test_a_fit_that_is_cut_short_says_so(rng):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        lk.KernelPCA(5, kernel="rbf", max_iter=2).fit(rng.normal(size=(400, 9)))


def test_an_inverse_that_cannot_exist_is_refused():
    with pytest.raises(NotFittedError, match="fit_inverse_transform=True"):
        lk.KernelPCA().fit(np.eye(3)).inverse_transform(np.eye(2))
    with pytest.raises(ValueError, match="rows of numbers"):
        lk.KernelPCA(kernel=lk.kernels.Spectrum(), fit_inverse_transform=True).fit(["abc", "abd"])


@pytest.mark.parametrize(
    "kernel", [RBF(0.2), Laplacian(), Linear(), RBF() * Polynomial(2)], ids=str
)
def test_nystroem_features_are_projections_on_the_landmarks(rng, kernel):
    X = rng.normal(size=(100, 4)).repeat(3, axis=0)  # some landmarks will be copies
    model = lk.Nystroem(kernel, n_components=40, random_state=0).fit(X)
    K, index, features = kernel(X), model.component_indices_, model.transform(X)
    expected = K[:, index] @ np.linalg.pinv(K[np.ix_(index, index)], 1e-11) @ K[index]
    assert_allclose(features @ features.T, expected, atol=1e-7)


def test_a_function_of_two_rows_sees_each_pair_once_and_takes_no_gamma(rng):
    X, pairs = rng.normal(size=(12, 2)), []
    lk.Nystroem(lambda x, y: pairs.append(1) or x @ y, n_components=10).fit(X)
    assert len(pairs) == 55
    with pytest.raises(ValueError, match="gamma has no effect"):
        lk.Nystroem(np.dot, gamma=2.0, n_components=10).fit(X)


def test_nystroem_refuses_a_blank_outside_its_landmarks(rng):
    X = rng.normal(size=(500, 2)).astype("f4")
    X[321, 1] = np.nan
    with pytest.raises(ValueError, match="row 321"):
        lk.Nystroem(n_components=2, random_state=0).fit(X)


def test_nystroem_takes_a_named_kernels_parameters_either_way(rng):
    X = rng.normal(size=(10, 2))
    with pytest.warns(UserWarning, match="all of them are landmarks"):
        features = lk.Nystroem("poly", degree=2, kernel_params={"gamma": 3.0}).fit_transform(X)
    assert_allclose(features @ features.T, (3 * X @ X.T + 1) ** 2, atol=1e-9)
