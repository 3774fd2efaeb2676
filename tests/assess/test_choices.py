"""`compare` with the user's own models, scorers, folds and limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, cross_val_score

import likelier as lk
from likelier.assess import comparison, screening
from likelier.assess.trials import Contest, Outcome


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("no licence\nsecond line")


@pytest.fixture
def line(rng):
    X = rng.normal(size=(120, 3))
    return X, X @ [1, 2, 0] + rng.normal(size=120)


def test_a_given_model_scorer_and_splitter_are_used_as_they_are(line):
    cv, name = ShuffleSplit(7, test_size=0.25, random_state=0), "neg_mean_absolute_error"
    result = lk.compare(*line, models=[LinearRegression(), "tree"], scoring=name, cv=cv)
    expected = cross_val_score(LinearRegression(), *line, scoring=name, cv=cv)
    assert list(result.table.index) == ["LinearRegression", "tree", "baseline"]
    assert_allclose(result.scores.iloc[0], expected)
    error = expected.std(ddof=1) * np.sqrt(1 / 7 + 30 / 90)
    assert result.table["std_error"].iloc[0] == pytest.approx(error)
    assert (result.table["difference"] >= 0).all()
    assert isinstance(result.best_.regressor_, LinearRegression)
    assert "higher is better" in repr(result)


def test_a_foreign_model_gets_a_table_with_text_and_blanks_encoded(line):
    X = pd.DataFrame({"x": line[0][:, 1], "kind": ["a", "b", None] * 40})
    models = {"votes": RidgeClassifier(), "ours": "logistic"}
    assert "no probabilities" in lk.compare(X, line[1] > 0, models=models).skipped["votes"]
    result = lk.compare(X, line[1] > 0, models=models, scoring="accuracy")
    assert result.table.loc["votes", "score"] == result.table.loc["votes", "accuracy"] > 0.7


def test_a_failure_is_listed_with_its_reason(line):
    result = lk.compare(*line, models=[Broken(), "ridge"])
    assert result.skipped == {"Broken": "RuntimeError: no licence"}
    assert "Skipped Broken" in repr(result)
    with pytest.raises(ValueError, match=r"'Broken' could not be scored.*no licence"):
        lk.compare(*line, models=[Broken()])


def test_equal_models_are_tied(line):
    result = lk.compare(*line, models={"a": "ridge", "b": "lasso"})
    assert set(result.tied) == {"a", "b"}
    assert "cannot be told from" in result.verdict()


def test_groups_stop_a_model_from_recognising_rows(rng):
    groups = np.repeat(np.arange(40), 6)
    X = rng.normal(size=(40, 3))[groups] + 0.01 * rng.normal(size=(240, 3))
    y = rng.normal(size=40)[groups]
    assert lk.compare(X, y, models="knn").beats_baseline
    for cv in (5, GroupKFold(4)):
        result = lk.compare(X, y, models="knn", groups=groups.astype(str), cv=cv)
        assert not result.beats_baseline
        assert np.ptp(result.best_.predict_interval(X[:1], 0.9)) > 2
    with pytest.raises(ValueError, match="a group on both sides"):
        lk.compare(X, y, groups=groups, cv=list(KFold(shuffle=True, random_state=0).split(X)))


def test_time_trains_only_on_earlier_rows(line, rng):
    days = pd.Series(pd.Timestamp("2027-01-01") + pd.to_timedelta(rng.integers(30, size=120), "D"))
    result = lk.compare(*line, models="ridge", time=days)
    assert len(result.folds) == 5
    assert all(days[train].max() < days[test].min() for train, test in result.folds)
    with pytest.raises(ValueError, match="Text may not sort"):
        lk.compare(*line, time=days.astype(str))


def test_held_out_rows_reach_neither_the_encoder_nor_the_tuning(line):
    X, y = line
    cv = list(KFold(3).split(X))
    changed, other = X.copy(), y.copy()
    changed[81:], other[80:] = 1e3, -5
    for name in ("svm", "knn", "lasso"):
        first, second = (lk.compare(*each, models=name, cv=cv) for each in (line, (changed, other)))
        assert first.held_out.loc[2, 80].item() == second.held_out.loc[2, 80].item()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_pure_noise_beats_the_baseline_in_at_most_one_run_of_ten(task):
    wins = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(100, 5)), rng.normal(size=100)
        wins += lk.compare(X, y > 0 if task == "classification" else y).beats_baseline
    assert wins <= 1


def test_costly_models_are_skipped_with_the_reason(rng, monkeypatch):
    X, y = rng.normal(size=(60_000, 2)), rng.normal(size=60_000)
    now = [0.0]

    def run(self, candidate, fold, keeps_model):
        seconds = {"knn": 1e-6 * len(fold[0]) ** 2}.get(candidate.name, 1e-6 * len(fold[0]))
        now[0] += seconds
        return Outcome(1.0 + (candidate.name != "ridge"), 0.0, seconds, 0 * y[fold[1]], None)

    monkeypatch.setattr(Contest, "run", run)
    monkeypatch.setattr(comparison.clock, "monotonic", lambda: now[0])
    skipped = lk.compare(X, y, time_budget=100).skipped
    assert set(skipped) == {"svm", "knn"}
    assert "square of the 48,000 rows" in skipped["svm"]
    assert "budget" in skipped["knn"]
    assert now[0] < 100


def test_identifiers_constants_and_giveaways_are_found(rng):
    y = rng.normal(size=300)
    frame = pd.DataFrame(
        {
            "row": np.arange(300.0),
            "customer_id": rng.permutation(10**6)[:300],
            "name": [f"p{k}" for k in range(300)],
            "one": 1.5,
            "nothing": np.nan,
            "price": rng.permutation(10**6)[:300],
            "flag": np.where(y > 1, "x", None),
            "copy": np.exp(y),
            "hint": y + rng.normal(size=300),
        }
    )
    assert list(screening.set_aside(frame)) == ["row", "customer_id", "name", "one", "nothing"]
    assert screening.giveaways(frame.iloc[:, 5:], y, "regression") == ["copy"]
    assert screening.giveaways(frame.iloc[:, 5:8], y > 1, "classification")[0] == "flag"


def test_a_target_of_dates_is_refused(rng):
    with pytest.raises(ValueError, match="dates or durations"):
        lk.compare(rng.normal(size=(50, 2)), pd.Series(pd.date_range("2027-01-01", periods=50)))
