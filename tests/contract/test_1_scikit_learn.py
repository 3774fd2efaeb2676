"""Point 1: scikit-learn's estimator contract."""

import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks, get_tags

from likelier.core.inputs import read_columns
from likelier.density import parametric
from tests.contract.subjects import (
    INSTANCES,
    INTO_SUPPORT,
    assert_same,
    each,
    expected_failures,
    outputs,
    refit,
    sample,
)


@pytest.fixture
def valid_data(monkeypatch):
    """The checks make their own data. Map it into a family's support as it is read."""

    def read(estimator, X, **options):
        raw = read_columns(estimator, X, **options)
        finite = np.nan_to_num(raw, posinf=0, neginf=0)
        return np.where(
            np.isfinite(raw), INTO_SUPPORT.get(type(estimator), np.asarray)(finite), raw
        )

    monkeypatch.setattr(parametric, "read_columns", read)


def with_checks(estimators):
    """`parametrize_with_checks`, without the memory addresses that it would put in the names."""
    mark = estimator_checks.parametrize_with_checks(
        estimators, expected_failed_checks=expected_failures
    )
    name = mark.kwargs["ids"]
    return pytest.mark.parametrize(*mark.args, ids=lambda x: re.sub("0x[0-9a-f]+", "", name(x)))


@with_checks(INSTANCES)
@pytest.mark.usefixtures("valid_data")
def test_estimator_checks(estimator, check):
    check(estimator)


@each()
@pytest.mark.usefixtures("valid_data")
def test_feature_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@each()
def test_no_check_is_escaped_through_a_tag(estimator):
    tags = get_tags(estimator)
    assert not any([tags.no_validation, tags.non_deterministic, tags._skip_test])
    assert tags.input_tags.two_d_array
    assert not getattr(tags.classifier_tags or tags.regressor_tags, "poor_score", False)


@each()
def test_works_in_a_pipeline_in_a_search_and_through_pickle(estimator):
    X, y = sample(estimator)
    pipeline = make_pipeline(FunctionTransformer(), estimator)
    search = GridSearchCV(pipeline, {}, cv=3, scoring=lambda *_: 0.0, error_score="raise").fit(X, y)
    fitted = search.best_estimator_[-1]
    expected = outputs(fitted, X)

    assert_same(expected, refit(estimator, X, y))
    assert_same(outputs(pickle.loads(pickle.dumps(fitted)), X), expected, 0)


@each(lambda estimator: hasattr(estimator, "transform"))
@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_gives_named_columns(estimator, library, frame):
    X, y = sample(estimator)
    out = estimator.set_output(transform=library).fit_transform(X, y)
    assert isinstance(out, frame)
    assert list(out.columns) == list(estimator.get_feature_names_out())


@each()
def test_a_second_fit_keeps_nothing_of_the_first(estimator):
    first, (X, y) = sample(estimator, n_columns=6, seed=1), sample(estimator)
    outputs(estimator.fit(*first), first[0])
    assert_same(outputs(estimator.fit(X, y), X), refit(estimator, X, y), 0)
    assert vars(estimator.fit(X, y)).keys() == vars(clone(estimator).fit(X, y)).keys()
