"""Point 7: every estimator saves."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

import likelier as lk
from tests.contract.subjects import (
    assert_same,
    each,
    mixed_table,
    outputs,
    sample,
    takes_categories,
)


def without_addresses(estimator):
    return re.sub(r"0x\w+", "", repr(estimator))


@each()
@pytest.mark.parametrize("form", [np.asarray, mixed_table, sparse.csr_array])
def test_a_loaded_model_is_whole(estimator, form, tmp_path):
    X, y = sample(estimator)
    takes = {
        sparse.csr_array: get_tags(estimator).input_tags.sparse,
        mixed_table: takes_categories(estimator),
    }
    X = form(X) if takes.get(form) else X
    expected = outputs(estimator.fit(X, y), X)
    lk.save(estimator, tmp_path / "model.lk")
    loaded = lk.load(tmp_path / "model.lk")

    assert without_addresses(loaded) == without_addresses(estimator)
    assert loaded.__getstate__().keys() == estimator.__getstate__().keys()
    assert_same(outputs(loaded, X), expected, 0)
    assert_same(outputs(clone(loaded).fit(X, y), X), expected, 0)


@each(lambda estimator: hasattr(estimator, "partial_fit"))
def test_partial_fit_goes_on_after_loading(estimator, tmp_path):
    X, y = sample(estimator)
    lk.save(estimator.partial_fit(X[:50], y[:50]), tmp_path / "model.lk")
    loaded = lk.load(tmp_path / "model.lk").partial_fit(X[50:], y[50:])
    assert_same(outputs(loaded, X), outputs(estimator.partial_fit(X[50:], y[50:]), X), 0)
