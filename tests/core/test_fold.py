import statistics
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import likelier as lk
from likelier.core.fold import fold
from likelier.core.moments import moments


class Seen(NamedTuple):
    """A merge that is associative and not commutative."""

    rows: list

    def merge(self, other):
        return Seen(self.rows + other.rows)


@pytest.mark.parametrize("n_rows", [0, 1, 5000])
def test_every_row_is_merged_once_and_in_order(n_rows):
    X = np.broadcast_to(0.0, (n_rows, 10_000))
    with lk.config(threads=3):
        assert fold(lambda _, ids: Seen(list(ids)), X, range(n_rows)).rows == list(range(n_rows))


@given(st.sampled_from([0.0, 1.7e9, -1e12]), st.sampled_from([1, 2, 300]), st.integers(0, 99))
def test_weighted_variance_matches_exact_arithmetic(offset, n_rows, seed):
    rng = np.random.default_rng(seed)
    X = offset + rng.normal(size=(n_rows, 1000))  # wide, so that there are many blocks
    counts = rng.integers(0, 4, n_rows) * (np.arange(n_rows) >= n_rows // 3)
    counts[-1] = 1
    found, column = moments(X, 1.0 * counts), X[:, 0].repeat(counts).tolist()
    assert found.mean[0] == pytest.approx(statistics.mean(column), rel=1e-14, abs=1e-14)
    assert found.variance[0] == pytest.approx(
        statistics.pvariance(column), rel=1e-12 + abs(offset) * 1e-16
    )


def test_sparse_moments_count_the_zeros(rng):
    X = rng.normal(size=(40_000, 5)) * (rng.random((40_000, 5)) < [0.0, 0.1, 0.5, 0.9, 1.0])
    X[:, 4] += 1e6
    weights = rng.random(40_000)
    found = moments(sparse.csr_array(X), weights)
    assert_allclose(found.mean, np.average(X, 0, weights), atol=1e-12)
    assert_allclose(found.variance, np.cov(X.T, aweights=weights, ddof=0).diagonal(), rtol=1e-8)


def test_a_constant_column_has_no_variance_at_all(rng):
    assert_array_equal(moments(np.full((100_000, 3), 0.1), rng.random(100_000)).variance, 0)


def test_a_memory_map_gives_the_same_bits_on_any_thread_count(rng, tmp_path):
    X = rng.normal(size=(200_000, 8))
    np.save(tmp_path / "X.npy", X)
    with lk.config(threads=1):
        expected = moments(X, np.ones(len(X)))
    with lk.config(threads=4):
        found = moments(np.load(tmp_path / "X.npy", mmap_mode="r"), np.ones(len(X)))
    assert_array_equal(found.scatter, expected.scatter)
