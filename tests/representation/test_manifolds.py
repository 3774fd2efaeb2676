import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

import likelier as lk


@pytest.fixture(scope="module")
def roll():
    """Rows, and their places on the flat sheet."""
    X, turn = make_swiss_roll(1800, random_state=0)
    return X, np.column_stack([(turn * np.hypot(1, turn) + np.arcsinh(turn)) / 2, X[:, 1]])


def explained(places, embedding):
    """The share of each true coordinate's variance that is linear in the embedding."""
    terms = np.column_stack([np.ones(len(places)), embedding])
    return 1 - (places - terms @ np.linalg.lstsq(terms, places)[0]).var(axis=0) / places.var(axis=0)


def floyd_warshall(direct, is_edge):
    paths = np.where(is_edge | is_edge.T, direct, np.inf)
    for k in range(len(paths)):
        paths = np.minimum(paths, paths[:, k, None] + paths[k])
    return paths


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (lk.Isomap(n_neighbors=10), [0.999, 0.97]),
        (lk.Isomap(n_neighbors=10, n_landmarks=60), [0.999, 0.97]),
        (lk.Isomap(n_neighbors=None, radius=3.0), [0.999, 0.97]),
        (lk.LocallyLinearEmbedding(n_neighbors=12), [0.95, 0.5]),
        *[
            (lk.LocallyLinearEmbedding(n_neighbors=12, method=method), [0.99, 0.97])
            for method in ("modified", "hessian", "ltsa")
        ],
    ],
    ids=repr,
)
def test_the_swiss_roll_unrolls_and_new_rows_follow(roll, model, least):
    X, places = roll
    embedding = np.vstack([model.fit_transform(X[:1500]), model.transform(X[1500:])])
    assert (explained(places, embedding) > least).all()
    assert (explained(places[1500:], embedding[1500:]) > least).all()
    assert_allclose(model.transform(X[:1500]), model.embedding_, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The graph of neighbours")
@given(st.integers(0, 999), st.integers(6, 110), st.integers(1, 5), st.integers(1, 4))
def test_paths_are_floyd_and_warshalls_and_join_every_row(seed, n_rows, k, width):
    X = np.random.default_rng(seed).normal(size=(n_rows, width))
    direct = cdist(X, X)
    expected = floyd_warshall(direct, direct <= np.sort(direct)[:, k, None])
    found = lk.Isomap(n_neighbors=k).fit(X).dist_matrix_
    assert np.isfinite(found).all()
    assert (found >= direct - 1e-12).all()
    assert (found <= expected + 1e-12).all()
    assert not np.isfinite(expected).all() or np.allclose(found, expected, rtol=1e-12)
    few = lk.Isomap(n_neighbors=k, n_landmarks=n_rows // 2).fit(X)
    assert_allclose(few.dist_matrix_, found[:, few.landmarks_])


def test_isomap_is_classical_scaling_of_its_paths(roll):
    model = lk.Isomap(n_neighbors=9, n_components=3).fit(roll[0][:400])
    centring = np.eye(400) - 1 / 400
    values, vectors = np.linalg.eigh(centring @ model.dist_matrix_**2 @ centring / -2)
    expected = (vectors[:, -3:] * np.sqrt(values[-3:]))[:, ::-1]
    assert_allclose(np.abs(model.embedding_), np.abs(expected), atol=1e-7)
    assert model.reconstruction_error() == pytest.approx(np.linalg.norm(values[:-3]) / 400)


@pytest.mark.parametrize("n_landmarks", [None, 9])
def test_isomap_on_a_complete_graph_is_pca(rng, n_landmarks):
    X = rng.normal(size=(40, 3)) * [3, 2, 1]
    found = lk.Isomap(n_neighbors=39, n_components=4, n_landmarks=n_landmarks).fit_transform(X)
    assert_allclose(np.abs(found[:, :3]), np.abs(lk.PCA().fit_transform(X)), atol=1e-8)
    assert_allclose(found[:, 3], 0, atol=1e-8)


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_trap_19b_a_gap_is_named_and_keeps_its_length(form):
    X = np.r_[0:10, 100:110][:, None] * [1.0, 0]
    given = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": cdist(X, X)}[form]
    model = lk.Isomap(n_neighbors=3, metric=form if form == "precomputed" else "minkowski")
    with pytest.warns(UserWarning, match="2 connected components.*n_neighbors"):
        model.fit(given)
    assert_allclose(model.dist_matrix_, cdist(X, X))
    assert_allclose(model.transform(given), model.embedding_, atol=1e-9)


def test_duplicates_are_at_distance_zero_and_a_far_row_uses_its_nearest():
    model = lk.Isomap(n_neighbors=None, radius=1.5, n_components=1).fit([[0], [0], [1], [2]])
    assert_allclose(model.dist_matrix_[0], [0, 0, 1, 2])
    assert_allclose(model.transform([[9], [0], [-5]]).ravel(), [8.25, -0.75, -5.75])


@pytest.mark.parametrize(("n_rows", "width"), [(60, 3), (500, 3), (1100, 20)])
def test_lle_gives_the_least_eigenvectors_of_its_cost(rng, n_rows, width):
    X, cost = rng.normal(size=(n_rows, width)), np.eye(n_rows)
    for i, nearest in enumerate(np.argsort(cdist(X, X))[:, 1:11]):
        gram = (X[nearest] - X[i]) @ (X[nearest] - X[i]).T
        weights = linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(10), np.ones(10))
        cost[i, nearest] = -weights / weights.sum()
    _, values, vectors = linalg.svd(cost)
    model = lk.LocallyLinearEmbedding(n_neighbors=10).fit(X)
    assert_allclose(np.abs(vectors[[-2, -3]] @ model.embedding_), np.eye(2), atol=1e-4)
    assert model.reconstruction_error_ == pytest.approx((values[-3:-1] ** 2).sum(), rel=1e-6, abs=0)


@pytest.mark.parametrize("method", ["hessian", "ltsa"])
def test_tangent_methods_recover_a_plane_exactly(rng, method):
    places = rng.random((200, 2))
    model = lk.LocallyLinearEmbedding(n_neighbors=9, method=method)
    assert_allclose(explained(places, model.fit_transform(places @ rng.normal(size=(2, 5)))), 1)


def test_modified_lle_agrees_with_scikit_learn(roll):
    options = {"n_neighbors": 12, "method": "modified", "random_state": 0}
    ours = lk.LocallyLinearEmbedding(**options).fit_transform(roll[0][:601])
    theirs = manifold.LocallyLinearEmbedding(**options).fit_transform(roll[0][:601])
    assert explained(theirs, ours).min() > 0.99


def test_lle_names_groups_that_are_apart(rng):
    X = rng.normal(size=(200, 2)) + 100 * (np.arange(200) % 2)[:, None]
    with pytest.warns(UserWarning, match="2 groups.*n_neighbors"):
        lk.LocallyLinearEmbedding(n_neighbors=12).fit(X)


def test_the_swiss_roll_has_two_dimensions_whatever_its_units_or_repeats(roll):
    found = lk.intrinsic_dimension(roll[0])
    assert found.estimate == pytest.approx(2, abs=0.1)
    assert found.lower < found.estimate < found.upper < found.lower + 0.15
    assert_allclose(lk.intrinsic_dimension(roll[0].repeat(3, 0) * 1e-9), found)


@pytest.mark.parametrize(("dimension", "k"), [(1, 10), (2, 3), (2, 10), (2, 20), (3, 10)])
def test_the_dimensions_standard_error_and_interval_hold(rng, dimension, k):
    found = []
    for _ in range(150):
        X = rng.normal(size=(600, dimension + 1))
        found.append(lk.intrinsic_dimension(X / np.linalg.norm(X, axis=1)[:, None], k, level=0.9))
    estimates, errors, lower, upper = np.transpose(found)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.2)
    assert 0.8 <= np.mean((lower < dimension) & (dimension < upper)) <= 0.97


def test_concentration_grows_with_real_dimensions_only(rng):
    noise = rng.normal(size=(250, 400))
    found, distances = lk.distance_concentration(noise), np.sort(cdist(noise, noise))[:, 1:]
    assert found.contrast == pytest.approx(distances.mean() / distances[:, 0].mean())
    assert found.spread == pytest.approx(1 / np.sqrt(2 * 400), rel=0.1)
    assert found.is_concentrated
    assert lk.distance_concentration(noise.repeat(2, 0)) == found
    assert not lk.distance_concentration(noise[:, :3] @ noise[:3]).is_concentrated


def test_too_few_distinct_rows_are_refused():
    with pytest.raises(ValueError, match="more than 10 distinct rows"):
        lk.intrinsic_dimension(np.eye(3).repeat(9, 0))
