import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import likelier as lk
from likelier.assess.folds import shuffled_folds
from likelier.assess.results import tabulate
from likelier.assess.tasks import choose_task


@pytest.fixture
def table(rng):
    """Strings, blanks and a column in large units."""
    x, group = rng.normal(size=240), rng.choice(["a", "b"], 240)
    signal = np.sin(2 * x) + (group == "a") + 0.2 * rng.normal(size=240)
    frame = pd.DataFrame({"x": 1e6 * x, "group": group, "noise": rng.normal(size=240)})
    frame.loc[::20, ["group", "noise"]] = None
    return frame, signal


def test_classes_sorted_in_the_file_are_learned_and_the_baseline_scores_the_entropy(table):
    X, signal = table
    order = signal.argsort()
    X, y = X.iloc[order], np.repeat(["low", "high"], [180, 60])
    result = lk.compare(X, y)
    assert (result.task, result.metric, result.table.index[-1]) == (
        "classification",
        "log loss",
        "baseline",
    )
    assert result.table.loc["baseline", "score"] == pytest.approx(stats.entropy([0.75, 0.25]))
    assert result.table.loc["baseline", "accuracy"] == 0.75
    assert result.table.loc["baseline", "lower"] > 0
    assert result.best_.score(X, y) > 0.9
    assert result.best_.predict_proba(X).shape == (240, 2)


def test_regression_follows_the_units_of_the_target_and_has_intervals(table):
    X, y = table
    plain, scaled = lk.compare(X, y), lk.compare(X, 1e5 * y + 1e9)
    assert plain.table["r2"].iloc[0] > 0.7
    assert_allclose(scaled.table["score"], 1e5 * plain.table["score"], rtol=5e-3)
    lower, upper = plain.best_.predict_interval(X, level=0.9).T
    assert np.mean((lower <= y) & (y <= upper)) >= 0.88


def test_noise_is_not_mistaken_for_signal(rng):
    X, y = rng.normal(size=(100, 40)), np.arange(100) % 2
    table = lk.compare(X, y).table
    assert table.loc["baseline", "lower"] <= 0
    assert table["accuracy"].max() < 0.65


def test_the_result_depends_on_the_seed_alone(table):
    X, y = table
    with lk.config(threads=1):
        first = lk.compare(X, y, cv=3).table["score"]
    polars = pl.DataFrame({name: [None if pd.isna(v) else v for v in X[name]] for name in X})
    assert_allclose(lk.compare(polars, pl.Series(y), cv=3).table["score"], first, rtol=1e-9)
    assert not np.allclose(lk.compare(X, y, cv=3, random_state=1).table["score"], first)


def test_a_named_model_is_kept_even_if_the_baseline_wins(rng):
    result = lk.compare(rng.normal(size=(40, 2)), rng.normal(size=40), models=["svm"], cv=2)
    assert set(result.table.index) == {"svm", "baseline"}
    assert isinstance(result.best_.regressor_[-1], lk.SVR)


def test_a_class_of_one_row_does_not_stop_the_comparison(table):
    X, signal = table
    y = np.where(signal > 0.5, "high", "low")
    y[0] = "odd"
    result = lk.compare(X, y, cv=3)
    assert np.isfinite(result.table["score"]).all()
    assert list(result.best_.classes_) == ["high", "low", "odd"]


@pytest.mark.parametrize("rest", [None, 1])
def test_one_rare_word_does_not_stop_the_comparison(rng, rest):
    X = pd.DataFrame(
        {"x": rng.normal(size=40), "note": pd.Series([rest] * 39 + ["3+"], dtype=object)}
    )
    y = pd.Series(X["x"] > 0, dtype=object)
    assert lk.compare(X, y, models=["svm"], cv=2).best_.score(X, X["x"] > 0) > 0.9


def test_a_bad_cell_is_named_by_its_row_in_the_whole_table(table):
    X, y = table
    X.loc[200, "x"] = np.inf
    with pytest.raises(ValueError, match=r"'x' has an infinite value \(inf\) in row 200"):
        lk.compare(X, y)


def test_standard_errors_are_corrected_for_overlapping_folds():
    scores = np.array([[2.0, 4.0, 6.0, 8.0], [1.0, 2.0, 3.0, 4.0]])
    table = tabulate(pd.DataFrame(scores, ["worse", "better"]), 1, 1 / 3)
    error = np.sqrt((1 / 4 + 1 / 3) * 5 / 3)
    assert list(table.index) == ["better", "worse"]
    assert_allclose(table["std_error"], [error, 2 * error])
    assert_allclose(table["upper"], [0, 2.5 + 3.182446 * error], rtol=1e-6)


def test_folds_partition_the_rows_and_balance_each_class():
    labels = np.repeat([0, 1, 2], [50, 12, 1])
    folds = shuffled_folds(63, 5, 0, labels)
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(63))
    counts = np.array([np.bincount(labels[test], minlength=3) for _, test in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert all(len({*train, *test}) == len(train) + len(test) == 63 for train, test in folds)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b"] * 20, "classification"),
        ([True, False] * 20, "classification"),
        ([0.0, 1.0, 2.0] * 20, "classification"),
        (pd.Categorical(range(40)), "classification"),
        ([0.5, 1.5] * 20, "regression"),
        (list(range(20)) * 2, "regression"),
    ],
)
def test_the_task_follows_the_target(y, task):
    assert choose_task(None, y).name == task


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b"] * 10, {"models": ["oracle"]}, "'svm'.*not 'oracle'"),
        (["a", "b"] * 10, {"task": "regression"}, "needs numbers"),
        (["a", "b"] * 10, {"cv": 11}, "22 rows"),
        (["a", "b"] * 9 + ["a", None], {}, "blank .* row 19"),
        (["a"] * 20, {}, "two or more classes"),
        (["a", "b"], {}, "20 and 2"),
    ],
)
def test_mistakes_are_named(rng, y, options, message):
    with pytest.raises(ValueError, match=message):
        lk.compare(rng.normal(size=(20, 2)), y, **options)
