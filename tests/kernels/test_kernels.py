import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

import likelier as lk
from likelier.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid


def gaussian(X, Y):
    return np.exp(-0.3 * cdist(X, Y, "sqeuclidean"))


FORMULAS = [
    (Linear(), lambda X, Y: X @ Y.T),
    (Polynomial(3, 0.5, -1.0), lambda X, Y: (0.5 * X @ Y.T - 1) ** 3),
    (RBF(0.3), gaussian),
    (Sigmoid(0.2, 1.0), lambda X, Y: np.tanh(0.2 * X @ Y.T + 1)),
    (RBF(0.3) + Linear(), lambda X, Y: gaussian(X, Y) + X @ Y.T),
    (RBF(0.3) * Linear(), lambda X, Y: gaussian(X, Y) * (X @ Y.T)),
    (np.float64(2) * RBF(0.3) * 3, lambda X, Y: 6 * gaussian(X, Y)),
]
FORMS = [np.asarray, sparse.csr_array]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS, ids=lambda x: type(x).__name__)
@pytest.mark.parametrize("left", FORMS)
@pytest.mark.parametrize("right", FORMS)
def test_a_kernel_is_its_formula(rng, kernel, formula, left, right):
    X, Y = (rng.normal(size=(n, 6)) * (rng.random((n, 6)) < 0.4) + np.eye(6)[0] for n in (70, 9))
    assert_allclose(kernel(left(X), right(Y)), formula(X, Y), atol=1e-12)
    assert_allclose(clone(kernel)(left(X)), formula(X, X), atol=1e-12)


@given(
    st.sampled_from([0.0, 1e3, 1.7e9]),
    st.sampled_from([0.0, 50.0, 3000.0, 1e12]),
    st.integers(0, 99),
)
def test_rbf_keeps_its_digits_with_offsets_and_far_groups(offset, apart, seed):
    X = np.random.default_rng(seed).normal(size=(40, 3)) + offset
    X[::2] += apart
    assert_allclose(RBF(0.3)(X[:25], X[10:]), gaussian(X[:25], X[10:]), rtol=1e-9, atol=1e-300)


def test_the_quadratic_kernel_is_an_inner_product_of_monomials(rng):
    X = rng.normal(size=(10, 3))
    lifted = np.c_[X, np.ones(10)]
    features = (lifted[:, :, None] * lifted[:, None, :]).reshape(10, -1)
    assert_allclose(Polynomial(degree=2)(X), features @ features.T, atol=1e-12)


def test_scale_is_the_spread_of_the_rows(rng):
    X, ones = rng.normal(size=(50, 3)) * [1, 2, 3] + [0, 10, 100], np.ones(50)
    assert RBF().fitted(X, ones).gamma == pytest.approx(1 / X.var(axis=0).sum())
    assert Polynomial(gamma="scale").fitted(X, ones).gamma == pytest.approx(1 / (3 * X.var()))
    assert RBF("auto").fitted(X, ones).gamma == 1 / 3
    for form in FORMS:
        for kernel in (RBF(), Polynomial(gamma="scale")):
            assert kernel.fitted(form(np.full((50, 3), 0.1)), ones).gamma == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: -1 * RBF(), "factor must be .* above 0"),
        (lambda: RBF(-1.0)([[0.0]]), "gamma"),
        (lambda: Polynomial(1.5)([[0.0]]), "degree"),
        (lambda: Linear()([[0.0]], [[0.0, 1.0]]), "1 columns and Y has 2"),
        (lambda: Linear()([[np.nan]]), "blank"),
        (lambda: RBF()([[1e200], [0.0]]), "too large"),
    ],
)
def test_what_is_not_a_kernel_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_gram_matrix_too_large_for_memory_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"32,000\.0 GB"):
        Linear()(np.zeros((2_000_000, 1)))


def test_a_new_kernel_needs_only_its_formula(rng):
    class Laplacian(Kernel):
        def __init__(self, rate=1.0):
            self.rate = rate

        def matrix(self, X, Y):
            return np.exp(-self.rate * cdist(X, Y, "cityblock"))

    X, y = rng.normal(size=(50, 2)), rng.normal(size=50)
    K = np.exp(-0.5 * cdist(X, X, "cityblock")) + X @ X.T
    expected = lk.SVR(kernel="precomputed").fit(K, y).predict(K)
    assert_allclose(
        lk.SVR(kernel=Laplacian(0.5) + Linear()).fit(X, y).predict(X), expected, atol=1e-7
    )
