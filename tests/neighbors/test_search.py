"""Every search gives the answer of direct float64 differences."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import likelier as lk
from likelier.neighbors.tile_search import TileSearch
from likelier.neighbors.tree_search import TreeSearch
from tests.awkward import KINDS, awkward_rows


def direct(Q, X, p=2):
    gaps = np.abs(np.asarray(Q, float)[:, None] - np.asarray(X, float))
    if p == np.inf:
        return gaps.max(axis=2)
    sums = np.cumsum(gaps**p, axis=2)[..., -1]  # from left to right
    return np.sqrt(sums) if p == 2 else sums ** (1 / p)


def assert_nearest(found, distances):
    order = np.argsort(distances, axis=1, kind="stable")[:, : found[1].shape[1]]
    assert_array_equal(found[1], order)
    assert_allclose(found[0], np.take_along_axis(distances, order, 1), rtol=1e-13)


cases = {
    "seed": st.integers(0, 10**6),
    "kind": st.sampled_from(KINDS),
    "n_rows": st.sampled_from([1, 2, 31, 33, 64, 65, 300, 1100]),
    "n_columns": st.sampled_from([1, 2, 3, 7, 20, 65]),
    "p": st.sampled_from([2, 2, 2, 1, np.inf]),
}
methods = pytest.mark.parametrize("method", ["kd_tree", "brute", "sparse"])


def fitted(method, X, **options):
    if method == "sparse":
        return lk.NearestNeighbors(**options).fit(sparse.csr_array(X))
    return lk.NearestNeighbors(algorithm=method, **options).fit(X)


@methods
@given(**cases, k=st.integers(1, 40))
def test_the_nearest_rows_are_those_of_direct_differences(
    method, seed, kind, n_rows, n_columns, p, k
):
    rows = awkward_rows(seed, kind, n_rows + 20, n_columns)
    X, Q = rows[:n_rows], rows[-30:]
    assert_nearest(fitted(method, X, p=p).kneighbors(Q, min(k, n_rows)), direct(Q, X, p))


@methods
@given(**cases, share=st.floats(0, 1))
def test_a_radius_holds_the_rows_up_to_and_on_its_edge(
    method, seed, kind, n_rows, n_columns, p, share
):
    rows = awkward_rows(seed, kind, n_rows + 20, n_columns)
    X, Q = rows[:n_rows], rows[-30:]
    expected = direct(Q, X, p)
    radius = np.quantile(expected, share**4, method="lower")
    distances, found = fitted(method, X, p=p).radius_neighbors(Q, radius)
    for i, line in enumerate(expected):
        assert_array_equal(found[i], np.flatnonzero(line <= radius))
        assert_array_equal(distances[i], line[line <= radius])


@methods
@pytest.mark.parametrize("p", [0.5, 1.5, 3, 7.5])
def test_any_minkowski_power(method, p):
    X = awkward_rows(0, "offset", 500, 5)
    assert_nearest(fitted(method, X, p=p).kneighbors(X[:40] + 0.1), direct(X[:40] + 0.1, X, p))


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("far", [1e3, 1e12, 1e25, 1e100])
def test_queries_and_rows_far_from_the_rest(algorithm, far):
    X, Q = np.random.default_rng(0).normal(size=(2, 200, 9))
    Q[::7] *= far
    assert_nearest(fitted(algorithm, X).kneighbors(Q), direct(Q, X))
    assert_nearest(fitted(algorithm, Q).kneighbors(X), direct(X, Q))


def test_a_tree_of_several_levels_and_many_pairs():
    X = np.random.default_rng(0).integers(0, 60, (70_000, 3))
    model, expected = lk.NearestNeighbors().fit(X), direct(X[:60] + 0.5, X)
    assert_nearest([a[:60] for a in model.kneighbors(X[:2000] + 0.5, 12)], expected)
    graph = model.radius_neighbors_graph(X[:60] + 0.5, 25.0, "distance")
    assert graph.nnz > 500_000
    assert_array_equal(graph.toarray(), expected * (expected <= 25))


def test_trap_1a_a_column_of_time_stamps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 20))
    X[:, 0] += 1.7e9
    Q = X[:50] + 0.01 * rng.normal(size=(50, 20))
    found = lk.NearestNeighbors(n_neighbors=3).fit(X).kneighbors(Q)
    assert_nearest(found, direct(Q, X))
    assert found[1][0].tolist() == [0, 146, 138]
    assert_allclose(found[0][0], [0.03803, 3.48965, 4.03327], atol=1e-5)


@pytest.mark.parametrize("repeats", [1, 40])
def test_trap_1b_two_groups_far_apart(repeats):
    X = np.random.default_rng(0).normal(size=(200, 20)).astype("f4")
    X[::2] += 3000
    X[1::2] -= 3000
    found = lk.NearestNeighbors(n_neighbors=3).fit(X).kneighbors(np.tile(X, (repeats, 1)))
    assert_nearest(found, np.tile(direct(X, X), (repeats, 1)))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_trap_21a_ties_go_to_the_lowest_row_on_any_thread_count(threads):
    X = np.random.default_rng(0).integers(0, 2, (2000, 20)).astype(float)
    found = lk.NearestNeighbors(n_jobs=threads).fit(X).kneighbors(X)
    assert_nearest([a[:100] for a in found], direct(X[:100], X))


def test_a_fitted_row_is_not_its_own_neighbour_but_its_copies_are():
    model = lk.NearestNeighbors(n_neighbors=2, radius=1.0).fit([[0], [0], [0], [0], [1], [5]])
    assert model.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1], [4, 0]]
    distances, rows = model.radius_neighbors(sort_results=True)
    assert [each.tolist() for each in rows[3:]] == [[0, 1, 2, 4], [0, 1, 2, 3], []]
    assert distances[3].tolist() == [0, 0, 0, 1]
    assert model.radius_neighbors_graph(mode="distance").nnz == 20  # zeros are stored
    assert_array_equal(model.kneighbors_graph(mode="distance").toarray()[5], [5, 0, 0, 0, 4, 0])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_with_rows_of_zeros_and_tiny_angles(form):
    X = np.array([[1, 0], [0, 2], [-3, 0], [0, 0], [5, 5e-9]])
    model = lk.NearestNeighbors(n_neighbors=5, metric="cosine").fit(form(X))
    distances, rows = model.kneighbors(form([[7.0, 0], [0, 0]]))
    assert rows[0].tolist() == [0, 4, 1, 3, 2]
    assert_allclose(distances, [[0, 5e-19, 1, 1, 2], [1] * 5], rtol=1e-12)
    assert model.radius_neighbors(form([[7.0, 0]]), 0.5)[1][0].tolist() == [0, 4]


def haversine(a, b):
    half = np.sin((a - b) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(half[0] + np.cos(a[0]) * np.cos(b[0]) * half[1]))


@pytest.mark.parametrize(
    ("options", "formula"),
    [
        ({"metric": "haversine"}, haversine),
        ({"metric": haversine}, haversine),
        ({"metric": "sqeuclidean"}, lambda a, b: sum((a - b) ** 2)),
        ({"metric": "canberra"}, lambda a, b: sum(abs(a - b) / (abs(a) + abs(b)))),
        ({"p": 1, "metric_params": {"w": [3, 1]}}, lambda a, b: abs(a - b) @ [3, 1]),
        (
            {"metric": "mahalanobis", "metric_params": {"VI": np.diag([4.0, 1])}},
            lambda a, b: np.hypot(*((a - b) * [2, 1])),
        ),
    ],
)
def test_other_metrics_follow_their_formulas(options, formula):
    X, Q = np.random.default_rng(0).uniform(0.1, 1.5, (2, 40, 2))
    expected = np.array([[formula(q, x) for x in X] for q in Q])
    model = lk.NearestNeighbors(**options).fit(X)
    assert_nearest(model.kneighbors(Q), expected)
    assert_array_equal(model.radius_neighbors_graph(Q, 0.4).toarray(), expected <= 0.4)


def test_precomputed_distances():
    X, Q = np.random.default_rng(0).normal(size=(2, 40, 2))
    model = lk.NearestNeighbors(metric="precomputed").fit(direct(X, X))
    assert_nearest(model.kneighbors(direct(Q[:7], X)), direct(Q[:7], X))


def test_the_method_follows_the_data_and_not_its_width():
    def method(X):
        return type(lk.NearestNeighbors().fit(X)._search._searcher)

    rng = np.random.default_rng(0)
    noise = rng.normal(size=(40_000, 24))
    assert method(noise) is TileSearch
    assert method(noise[:, :2] @ rng.normal(size=(2, 24))) is TreeSearch
    assert method(noise + 1e6 * rng.integers(0, 3, (40_000, 1))) is TreeSearch


@pytest.mark.parametrize("n_columns", [3, 20])
def test_memory_does_not_grow_with_queries_times_rows(n_columns):
    X = np.random.default_rng(0).normal(size=(20_000, n_columns))
    lk.NearestNeighbors().fit(X).kneighbors(X[:500])  # compiling allocates too
    tracemalloc.start()
    lk.NearestNeighbors().fit(X).kneighbors(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes + 250 * len(X)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_neighbors": 3}, np.eye(3), "n_neighbors=3 is more than the 2 rows"),
        ({"n_neighbors": 1}, 1e200 * np.eye(3), "too large for float64"),
        ({"metric": "mahalanobis"}, np.eye(9), r"takes \['VI'\]"),
        ({"metric": "haversine"}, np.eye(9), "latitude and longitude"),
        ({"metric": "precomputed"}, np.ones((9, 2)), "square"),
        ({"metric": lambda a, b: np.nan}, np.eye(9), "gave nan"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_questions_without_an_answer_are_refused(options, X, message):
    with pytest.raises(ValueError, match=message):
        lk.NearestNeighbors(**options).fit(X).kneighbors()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_is_exactly_0_in_proportion_and_exactly_1_at_right_angles(form):
    X = np.array([[1, 2, 3, 0], [3, 6, 9, 0], [7, 14, 21, 0], [0, 0, 0, 5.0]])
    distances, rows = lk.NearestNeighbors(metric="cosine").fit(form(X)).radius_neighbors(form(X))
    assert (rows[1].tolist(), distances[1].tolist()) == ([0, 1, 2, 3], [0, 0, 0, 1])


@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_a_high_power_neither_vanishes_nor_overflows(unit):
    model = lk.NearestNeighbors(n_neighbors=2, p=100).fit(unit * np.array([[0], [1], [3]]))
    assert_nearest(model.kneighbors([[3 * unit]]), unit * np.array([[3, 2, 0]]))


def test_metrics_of_sets_read_any_non_zero_as_a_member():
    model = lk.NearestNeighbors(n_neighbors=3, metric="dice").fit([[2, 0, 1], [1, 3, 0], [0, 0, 0]])
    assert_allclose(model.kneighbors([[0.1, 0, 0.5], [0, 0, 0]])[0], [[0, 0.5, 1], [0, 1, 1]])
