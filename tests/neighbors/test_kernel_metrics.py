import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import likelier as lk
from likelier.kernels import RBF, Cosine, Laplacian, Linear, Polynomial, Spectrum

KERNELS = [
    Linear(),
    RBF(),
    Polynomial(2),
    Laplacian(),
    Cosine(),
    2 * RBF(0.3) + Linear(),
    RBF() * Linear(),
]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neighbours_are_nearest_in_the_kernels_feature_space(rng, kernel, form):
    X = rng.normal(size=(90, 3))
    K = kernel(X)
    expected = np.sqrt(K.diagonal() + K.diagonal()[:, None] - 2 * K)[:20]
    assert_allclose(kernel.distance(form(X[:20]), form(X)), expected, atol=1e-10)

    model = lk.NearestNeighbors(metric=kernel).fit(form(X))
    distances, rows = model.kneighbors(form(X[:20]))
    assert_array_equal(rows, np.argsort(expected)[:, :5])
    assert_allclose(distances, np.sort(expected)[:, :5], atol=1e-10)
    for radius in (np.quantile(expected, 0.21), np.inf):
        graph = model.radius_neighbors_graph(form(X[:20]), radius)
        assert_array_equal(graph.toarray(), expected <= radius)


@pytest.mark.parametrize(
    "kernel", [Linear(), RBF(1e3), RBF(1e-20), RBF(1.0) + 2 * Linear()], ids=str
)
def test_offsets_and_extreme_widths_do_not_change_who_is_nearest(rng, kernel):
    X = rng.normal(size=(60, 4)) + 1.7e9
    rows = lk.NearestNeighbors(metric=kernel).fit(X).kneighbors(X)[1]
    assert_array_equal(rows, np.argsort(cdist(X, X))[:, :5])


def test_an_empty_string_is_no_ones_near_neighbour():
    model = lk.KNeighborsClassifier(1, metric=Spectrum(3))
    model.fit(["", "no", "a cat on a mat", "stock prices fell"], ["?", "no", "pets", "money"])
    assert model.predict(["my cat", "rising prices", "no"]).tolist() == ["pets", "money", "no"]
