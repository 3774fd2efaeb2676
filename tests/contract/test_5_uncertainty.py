"""Point 5: uncertainty has one vocabulary."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import likelier as lk
from tests.contract.subjects import each, sample

with_intervals = each(lambda estimator: hasattr(estimator, "predict_interval"))


@with_intervals
def test_intervals_cover_what_they_claim(estimator):
    covered = []
    for seed in range(40):
        X, y = sample(estimator, n_rows=400, seed=seed)
        lower, upper = estimator.fit(X[:200], y[:200]).predict_interval(X[200:], level=0.9).T
        covered.append((lower <= y[200:]) & (y[200:] <= upper))
    assert 0.88 <= np.mean(covered) <= 0.92


@with_intervals
def test_intervals_reach_through_pipelines_and_searches(estimator):
    X, y = sample(estimator)
    search = GridSearchCV(make_pipeline(FunctionTransformer(np.negative), estimator), {}, cv=2)
    expected = estimator.fit(-X, y).predict_interval(-X, level=0.8)
    assert expected.shape == (len(X), 2)
    assert_allclose(lk.predict_interval(search.fit(X, y), X, level=0.8), expected)


@with_intervals
def test_a_level_in_percent_is_refused(estimator):
    X, y = sample(estimator)
    with pytest.raises(ValueError, match=r"level.*90"):
        estimator.fit(X, y).predict_interval(X, level=90)


@each(lambda estimator: hasattr(estimator, "predict_proba"))
def test_probabilities_agree_with_predictions_and_come_true(estimator):
    X, y = sample(estimator, n_rows=12_000)
    probabilities = estimator.fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(
        estimator.classes_[probabilities.argmax(axis=1)], estimator.predict(X[2000:])
    )

    happened = estimator.classes_ == y[2000:, None]
    bins = np.digitize(probabilities, [0.2, 0.4, 0.6, 0.8])
    for k in np.unique(bins):
        assert happened[bins == k].mean() == pytest.approx(
            probabilities[bins == k].mean(), abs=0.04
        )
