"""Point 3: right at default settings, whatever the dtype, layout, offset or units."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import get_tags

import likelier as lk
from tests.contract.subjects import assert_same, each, refit, sample, takes_any_number


@each(takes_any_number)
@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int32,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: np.repeat(X, 2, 1)[:, ::2],
    ],
    ids=["float32", "int32", "fortran", "lists", "strided"],
)
def test_the_same_values_give_the_same_fit(estimator, convert):
    X, y = sample(estimator)
    X = np.round(4 * X)
    assert_same(refit(estimator, convert(X), y), refit(estimator, X, y))


@each(lambda e: takes_any_number(e) and not isinstance(e, lk.DictionaryLearning))  # no intercept
def test_the_origin_does_not_matter(estimator):
    X, y = sample(estimator)
    assert_same(
        refit(estimator, X + np.array([1.7e9, 0, -5e6, 100]), y), refit(estimator, X, y), 1e-5
    )


@each(lambda estimator: get_tags(estimator).input_tags.sparse)
def test_the_origin_does_not_matter_in_a_sparse_matrix(estimator):
    X, y = sample(estimator, n_columns=60)
    X[:, 2:] *= np.abs(X[:, 2:]) > 2.6
    X[:58, 2:] += np.eye(58)
    shifted = sparse.csr_array(X + 1.7e9 * np.eye(60)[0])
    assert_same(refit(estimator, shifted, y), refit(estimator, X, y), 1e-5)


@each(takes_any_number)
@pytest.mark.parametrize("units", [[1e5, 1, 1e-5, 1], [1e-30] * 4, [1e30] * 4], ids=str)
def test_extreme_units_converge_to_finite_answers(estimator, units):
    X, y = sample(estimator)
    for values in refit(estimator, X * units, y).values():
        assert np.isfinite(values).all()


@each(lambda estimator: "max_iter" in estimator.get_params())
def test_a_fit_that_is_cut_short_says_so(estimator):
    X, y = sample(estimator)
    expected = refit(estimator, X, y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = refit(estimator.set_params(max_iter=1), X, y)
    if caught:
        assert caught[0].category is ConvergenceWarning
        assert "max_iter" in str(caught[0].message)
    else:  # one iteration was all that it needed
        assert_same(found, expected, 1e-3)


@each()
def test_a_bad_parameter_is_refused_by_name(estimator):
    X, y = sample(estimator)
    for name, default in estimator.get_params(deep=False).items():
        if name not in ("verbose", "random_state"):
            with pytest.raises(ValueError, match=name):
                estimator.set_params(**{name: "nonsense"}).fit(X, y)
            estimator.set_params(**{name: default})
