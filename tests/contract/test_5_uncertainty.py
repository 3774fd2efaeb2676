"""Point 5: uncertainty has one vocabulary."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

import likelier as lk
from tests.contract.subjects import each, mixed_table, sample

with_intervals = each(lambda estimator: hasattr(estimator, "predict_interval"))


@with_intervals
def test_intervals_cover_what_they_claim(estimator):
    covered = []
    for seed in range(40):
        X, y = sample(estimator, n_rows=400, seed=seed)
        lower, upper = estimator.fit(X[:200], y[:200]).predict_interval(X[200:], level=0.9).T
        covered.append((lower <= y[200:]) & (y[200:] <= upper))
    is_count = get_tags(estimator).target_tags.positive_only  # whole numbers overshoot
    assert 0.88 <= np.mean(covered) <= (0.95 if is_count else 0.92)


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


@each(lambda estimator: hasattr(estimator, "predict_dist"))
def test_the_predictive_distribution_is_scipys_and_agrees_with_the_rest(estimator):
    X, y = sample(estimator)
    distribution = lk.predict_dist(make_pipeline(FunctionTransformer(), estimator).fit(X, y), X)
    assert isinstance(distribution, stats.distributions.rv_frozen)
    assert_allclose(distribution.mean(), estimator.predict(X), rtol=1e-6, atol=1e-9)
    assert_allclose(np.transpose(distribution.interval(0.8)), estimator.predict_interval(X, 0.8))


@each(lambda estimator: hasattr(estimator, "summary") and hasattr(estimator, "predict"))
def test_a_summary_has_the_common_columns_or_says_why_not(estimator, tmp_path):
    X, y = sample(estimator)
    model = make_pipeline(lk.TableEncoder(coding="reference"), estimator).fit(mixed_table(X), y)
    if estimator.uncertainty_ is None:
        with pytest.raises(ValueError, match=r"has no standard errors: \w"):
            lk.summary(model)
        return
    table = lk.summary(model, level=0.9)
    assert list(table.columns[:4]) == ["estimate", "std_error", "lower", "upper"]
    assert "colour=red" in table.index.get_level_values("term")
    assert table.attrs["method"] in repr(table)
    assert table.attrs["prior"] in repr(table)
    assert (table["lower"] > lk.summary(model)["lower"]).all()
    lk.save(model, tmp_path / "model.lk")
    assert repr(lk.summary(lk.load(tmp_path / "model.lk"), level=0.9)) == repr(table)


@each(lambda estimator: is_classifier(estimator) and hasattr(estimator, "predict_proba"))
def test_probabilities_agree_with_predictions_and_come_true(estimator):
    X, y = sample(estimator, n_rows=12_000)
    probabilities = estimator.fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(
        estimator.classes_[probabilities.argmax(axis=1)], estimator.predict(X[2000:])
    )

    if isinstance(estimator, lk.BayesClassifier):  # only as true as its density is
        return
    happened = estimator.classes_ == y[2000:, None]
    bins = np.digitize(probabilities, [0.2, 0.4, 0.6, 0.8])
    for k in np.unique(bins):
        assert happened[bins == k].mean() == pytest.approx(
            probabilities[bins == k].mean(), abs=0.04
        )
