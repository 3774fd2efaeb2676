import array_api_strict as xp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from likelier.core.threads import blocks
from likelier.kernel_methods import conjugate, lanczos
from likelier.kernel_methods.cholesky import Cholesky
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.symmetric import Symmetric


def gram(n, d=3, gamma=0.3, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, d))
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def standard(K):
    """Strips in a library that has the array API and nothing else."""
    return Symmetric([xp.asarray(K[part, : part.stop]) for part in blocks(len(K), 200)])


def numpy(array):
    return np.from_dlpack(array)


@given(st.integers(1, 700), st.sampled_from([1, 3, 40]))
def test_the_compiled_product_and_its_array_expression_are_the_product(n, count):
    rng = np.random.default_rng(n)
    K, vectors = gram(n), rng.normal(size=(count, n))
    matrix, index = Symmetric.of_kernel(None, K), np.unique(rng.integers(n, size=9))
    assert_allclose(matrix.times(vectors), vectors @ K, atol=1e-12)
    assert_allclose(numpy(standard(K).times(xp.asarray(vectors))), vectors @ K, atol=1e-12)
    assert_allclose(matrix.rows(index), K[index], rtol=0)


@pytest.mark.parametrize(
    ("d", "gamma", "ridge", "factors"),
    [(3, 0.1, 0.1, []), (1, 0.1, 1e-6, []), (10, 0.1, 1e-3, [32]), (2, 0.3, 1e-9, [64])],
)
def test_each_rung_of_the_solver_reaches_float64s_answer(
    rng, monkeypatch, d, gamma, ridge, factors
):
    K, used = gram(2010, d, gamma), []
    targets = np.r_[rng.normal(size=(1, len(K))) @ K * 1e60, np.zeros((1, len(K)))]

    def record(matrix, *arguments):
        used.append(matrix.xp.finfo(matrix.diagonal.dtype).bits)
        return Cholesky(matrix, *arguments)

    monkeypatch.setattr(conjugate, "Cholesky", record)
    for found in (
        conjugate.solve(Symmetric.of_kernel(None, K), ridge, targets),
        numpy(conjugate.solve(standard(K), ridge, xp.asarray(targets))),
    ):
        assert_allclose(found @ K + ridge * found, targets, atol=1e-9 * targets[0].std())
    assert used == 2 * factors


def test_the_factor_gives_the_inverses_diagonal_and_refuses_a_singular_matrix():
    K = gram(600)
    expected = np.linalg.inv(K + 1e-5 * np.eye(600)).diagonal()
    for matrix in (Symmetric.of_kernel(None, K), standard(K)):
        assert_allclose(
            numpy(Cholesky(matrix.copy(matrix.xp.float64), 1e-5).inverse_diagonal()),
            expected,
            rtol=1e-6,
        )
        system = Eigensystem.of_gram(matrix)
        found = system.inverse_diagonal(matrix.xp.asarray([1e-5]))
        assert_allclose(numpy(found)[0], expected, rtol=1e-6)
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky(Symmetric.of_kernel(None, gram(300, d=1)), 0.0)


def test_the_best_ridge_is_the_same_in_any_array_library(rng):
    K = gram(80)
    targets = rng.normal(size=(1, 80)) @ K + rng.normal(size=80)
    expected = Eigensystem.of_gram(Symmetric.of_kernel(None, K)).best_ridge(targets)
    assert Eigensystem.of_gram(standard(K)).best_ridge(xp.asarray(targets)) == pytest.approx(
        expected
    )


def cube(d):
    corners = (np.arange(2**d)[:, None] >> np.arange(d)) & 1
    return np.exp(-0.2 * cdist(corners, corners, "sqeuclidean"))


@pytest.mark.parametrize(
    "K",
    [gram(500), gram(500, 1, 1e-3), cube(9), np.eye(400), np.ones((400, 400)), 0.5 - gram(500)],
    ids=["smooth", "low rank", "nine equal values", "identity", "constant", "indefinite"],
)
def test_lanczos_finds_the_leading_eigenvalues(K):
    centred = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()
    expected = np.linalg.eigvalsh(centred)[::-1][:11]
    for matrix in (Symmetric.of_kernel(None, K), standard(K)):
        system = lanczos.centred_leading(matrix, 11, 1e-10, len(K))
        if system is None:  # it gave way to the dense method
            system = Eigensystem.of_gram(matrix, centre=True)
        values, vectors = (
            numpy(system.values)[:11],
            numpy(matrix.xp.asarray(system.vectors, copy=True))[:11],
        )
        assert_allclose(values, expected, rtol=1e-10, atol=1e-11)
        assert_allclose(vectors @ centred, values[:, None] * vectors, atol=1e-8)
        assert_allclose(vectors @ vectors.T, np.eye(11), atol=1e-12)
