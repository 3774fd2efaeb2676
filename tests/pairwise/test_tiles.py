"""Tiles against direct float64 arithmetic, at sizes that straddle lanes and tiles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from likelier.core.origin import typical_row
from likelier.kernels import RBF, Polynomial
from likelier.kernels.gram import TiledGram
from likelier.pairwise import reducers
from likelier.pairwise.source import prepare, take
from likelier.pairwise.tile import GAUSSIAN, GAUSSIAN_DIRECT, POWER, Profile
from likelier.pairwise.wide import is_wide

sizes = st.sampled_from([1, 3, 4, 5, 31, 33, 64, 65, 200])


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_columns = draw(st.sampled_from([1, 2, 17, 300]))
    X = rng.standard_t(3, size=(250, n_columns))
    X *= rng.random(X.shape) < draw(st.sampled_from([0.02, 0.2, 1.0]))
    kind, scale = draw(st.sampled_from([POWER, GAUSSIAN, GAUSSIAN_DIRECT])), 0.5 / n_columns
    given = sparse.csr_array(X) if draw(st.booleans()) else X
    if kind == POWER:
        degree = draw(st.integers(0, 4))
        source = prepare(given, None)
        profile = Profile(kind, scale, 1.0, degree)
        K = (scale * X @ X.T + 1) ** degree
    else:
        source, profile = prepare(given, typical_row(given)), Profile(kind, scale)
        K = np.exp(-scale * cdist(X, X, "sqeuclidean"))
    rows, columns = rng.integers(250, size=draw(sizes)), rng.integers(250, size=draw(sizes))
    return source, profile, K, rows, columns, rng


@settings(max_examples=150)
@given(cases())
def test_every_reducer_equals_the_direct_formula(case):
    source, profile, K, rows, columns, rng = case
    taken, block = take(source, rows, np.float64), K[np.ix_(rows, columns)]
    close = {"rtol": 1e-11, "atol": 1e-13 * np.abs(K).max()}

    found = reducers.matrix(taken, source, columns, profile, False)
    assert_allclose(found[:, : len(columns)], block, **close)
    found = reducers.matrix(taken, source, rows, profile, True)
    assert_allclose(found[:, : len(rows)], K[np.ix_(rows, rows)], **close)

    weights = rng.random((len(rows), 3)) * (rng.random((len(rows), 3)) < 0.5)
    found = reducers.product(taken, source, columns, profile, weights[:, 0])
    assert_allclose(found, weights[:, 0] @ block, **close)
    found = reducers.products(taken, source, columns, profile, sparse.csr_array(weights))
    assert_allclose(found, block.T @ weights, **close)


@settings(max_examples=150)
@given(cases())
def test_float32_stays_within_its_error_bound(case):
    source, profile, K, rows, columns, rng = case
    gram, weights = TiledGram(source, profile), rng.normal(size=len(columns))
    if profile.kind != GAUSSIAN_DIRECT:
        error = (
            gram.product(rows, columns, weights, np.float32) - K[np.ix_(rows, columns)] @ weights
        )
        bound = gram.error(rows, columns, weights, np.float32)
        assert (np.abs(error) <= bound).all()


@pytest.mark.parametrize(("dtype", "floor"), [(np.float32, 64), (np.float64, 1000)])
def test_the_exponential_is_right_to_rounding_over_its_whole_range(dtype, floor):
    # These squares are exact in float32, and the scale turns exp into a power of 2.
    x = np.arange(2048.0)[:, None] / 64
    source, profile = prepare(x, None), Profile(GAUSSIAN_DIRECT, float(np.log(2)))
    found = reducers.product(
        take(source, np.arange(1), dtype), source, np.arange(2048), profile, np.ones(1)
    )
    expected = np.where(x[:, 0] ** 2 < floor, np.exp2(-(x[:, 0] ** 2)), 0)
    assert found[0] == 1
    assert_allclose(found, expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("kernel", [RBF(1e-3), Polynomial(2, 0.01, -1.0)], ids=str)
def test_the_array_expression_of_wide_tiles_equals_the_compiled_one(rng, kernel):
    X, Y = rng.normal(3, 1, (7, 600)), rng.normal(3, 1, (40, 600))
    assert is_wide(*kernel.tiles(Y))
    np.testing.assert_allclose(kernel.against(Y)(X), kernel.matrix(X, Y), rtol=1e-12)
