import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import likelier as lk
from tests.awkward import KINDS, awkward_rows


def squares(X, centres):
    return np.stack([((X - centre) ** 2).sum(axis=1) for centre in centres], axis=1)


def plain_lloyd(X, centres, weights):
    """The labels and centres at rest, or None if a cluster empties."""
    labels = None
    while not np.array_equal(labels, labels := squares(X, centres).argmin(axis=1)):
        members = (labels == np.arange(len(centres))[:, None]) * weights
        if not members.sum(axis=1).all():
            return None
        centres = np.array(
            [c + w @ (X - c) / w.sum() for c, w in zip(centres, members, strict=True)]
        )
    return labels, centres


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from([kind for kind in KINDS if kind not in ("integers", "decimals")]),
    n_rows=st.sampled_from([65, 300, 1500]),
    n_columns=st.sampled_from([1, 2, 5, 37]),
    k=st.sampled_from([1, 3, 13, 70]),
)
def test_it_reaches_the_labels_of_plain_lloyd_iterations(form, seed, kind, n_rows, n_columns, k):
    X, rng = awkward_rows(seed, kind, n_rows, n_columns), np.random.default_rng(seed)
    start, weights = rng.permutation(np.unique(X, axis=0))[:k], rng.uniform(0.5, 2, n_rows)
    expected = plain_lloyd(X, start, weights)
    assume(expected is not None)
    model = lk.KMeans(len(start), init=start, tol=0).fit(form(X), sample_weight=weights)
    assert_array_equal(model.labels_, expected[0])
    assert_array_equal(model.predict(form(X)), expected[0])
    distances = squares(X, model.cluster_centers_)
    assert_allclose(model.inertia_, weights @ distances.min(axis=1), rtol=1e-9)
    assert_allclose(model.score(form(X), sample_weight=weights), -model.inertia_, rtol=1e-9)
    assert_allclose(model.transform(form(X)), np.sqrt(distances), rtol=1e-9)


@pytest.mark.parametrize(("n_columns", "k"), [(2, 150), (12, 40)])
def test_skipped_tiles_change_no_label_over_a_long_run(n_columns, k):
    X = np.random.default_rng(0).normal(size=(9000, n_columns))
    model = lk.KMeans(k, init=X[:k], tol=0).fit(X)
    labels, centres = plain_lloyd(X, X[:k], np.ones(len(X)))
    assert model.n_iter_ > 48
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centres, atol=1e-12)


def test_exact_ties_go_to_the_lowest_centre():
    X = np.random.default_rng(0).integers(0, 4, (9000, 6)).astype(float)
    model = lk.KMeans(30, random_state=0).fit(X)
    model.cluster_centers_ = X[:30]
    assert_array_equal(model.predict(X), squares(X, X[:30]).argmin(axis=1))


def greedy_plus_plus(X, k, weights, random):
    chosen = [random.choice(len(X), p=weights / weights.sum())]
    for _ in range(k - 1):
        closest = squares(X, X[chosen]).min(axis=1)
        running = np.cumsum(weights * closest)
        trials = np.searchsorted(running, random.uniform(size=2 + int(np.log(k))) * running[-1])
        chosen.append(trials[(weights @ np.minimum(squares(X, X[trials]).T, closest).T).argmin()])
    return X[chosen]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["plain", "offset", "units"])
def test_the_seeds_are_those_of_greedy_k_means_plus_plus(form, kind):
    X, weights = awkward_rows(0, kind, 3000, 6), np.arange(3000) % 4
    start = greedy_plus_plus(X, 20, weights, np.random.RandomState(1))
    seeded = lk.KMeans(20, random_state=1).fit(form(X), sample_weight=weights)
    assert_array_equal(
        seeded.labels_, lk.KMeans(20, init=start).fit_predict(X, None, sample_weight=weights)
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("tol", [0, 1e-4])
def test_trap_19a_fewer_distinct_rows_than_clusters(form, init, tol):
    X = np.repeat([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]], 50, axis=0)
    with pytest.warns(ConvergenceWarning, match="Only 3 distinct clusters"):
        model = lk.KMeans(5, init=init, tol=tol, random_state=0).fit(form(X))
    assert model.n_iter_ < 10
    assert model.inertia_ <= (0 if form is np.asarray else 1e-28)


def test_trap_21b_the_thread_count_changes_nothing():
    X = np.random.default_rng(0).normal(size=(3000, 5)).astype("f4")
    for rows in (X, np.tile(X, (5, 10))):
        first, *others = (lk.KMeans(20, random_state=0, n_jobs=n).fit(rows) for n in (1, 2, 5))
        for other in others:
            assert other.inertia_ == first.inertia_
            assert_array_equal(other.cluster_centers_, first.cluster_centers_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_empty_cluster_restarts_at_the_farthest_row_that_has_weight(form):
    X = form([[0.0], [1], [2], [20], [50]])
    model = lk.KMeans(2, init=[[1.0], [-1e30]]).fit(X, sample_weight=[1, 1, 1, 1, 0])
    assert_allclose(model.cluster_centers_, [[1], [20]])
    assert model.labels_.tolist() == [0, 0, 0, 1, 1]


def test_restarts_keep_the_best():
    X, random = np.random.default_rng(0).normal(size=(300, 2)), np.random.RandomState(0)
    single = [lk.KMeans(9, random_state=random).fit(X).inertia_ for _ in range(6)]
    assert lk.KMeans(9, n_init=6, random_state=0).fit(X).inertia_ == min(single) < max(single)


def test_batches_keep_each_centre_at_the_mean_of_its_rows():
    rng = np.random.default_rng(0)
    groups, weights = rng.integers(0, 3, 900), rng.uniform(size=900)
    X = rng.normal(size=(900, 2)) + 1e6 + 50 * groups[:, None]
    model = lk.KMeans(3, random_state=0)
    for part in np.array_split(np.arange(900), [100, 101, 500]):
        model.partial_fit(X[part], sample_weight=weights[part])
    means = [np.average(X[groups == g], 0, weights[groups == g]) for g in range(3)]
    assert_allclose(np.sort(model.cluster_centers_, axis=0), means, rtol=1e-14)
    assert model.cluster_weights_.sum() == pytest.approx(weights.sum())


def test_memory_does_not_grow_with_rows_times_centres():
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    lk.KMeans(20).fit(X[:2000])  # compiling allocates too
    tracemalloc.start()
    lk.KMeans(500, random_state=0, tol=1e-2).fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(X)


def test_a_frame_of_centres_is_read_like_the_rows():
    table = pd.DataFrame({"x": [0.0, 1, 9], "word": ["a", "a", "b"]})
    assert lk.KMeans(2, init=table[1:]).fit_predict(table).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="feature names"):
        lk.KMeans(2, init=table[["word", "x"]][1:]).fit(table)
