import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import likelier as lk

X = [[0], [1], [3], [3], [10]]


def test_votes_by_hand():
    y = ["a", "b", "b", "a", "c"]
    uniform = lk.KNeighborsClassifier(2).fit(X, y)
    assert uniform.predict([[0.9]]) == "a"  # a tie goes to the first class
    weighted = lk.KNeighborsClassifier(3, weights="distance").fit(X, y)
    votes = np.array([1 / 0.5, 1 / 0.5 + 1 / 2.5, 0])
    assert_allclose(weighted.predict_proba([[0.5], [3]]), [votes / votes.sum(), [0.5, 0.5, 0]])
    smoothed = lk.KNeighborsClassifier(2, smoothing=1).fit(X, y)
    assert_allclose(smoothed.predict_proba([[0.9]]), [[11 / 24, 11 / 24, 2 / 24]])


def test_means_by_hand_for_several_targets():
    y = np.array([[0, 1], [4, 1], [8, 1], [10, 1], [99, 1]])
    model = lk.KNeighborsRegressor(2, weights="distance").fit(X, y)
    assert_allclose(model.predict([[0.25], [3], [1]]), [[1, 1], [9, 1], [4, 1]])
    assert_allclose(model.set_params(weights=np.exp).predict([[0.5]]), [[2, 1]])


def test_several_targets_have_classes_of_their_own():
    y = np.array([["a", "x"], ["a", "y"], ["b", "z"], ["b", "z"], ["b", "x"]])
    model = lk.KNeighborsClassifier(1).fit(X, y)
    assert model.predict([[1.2]]).tolist() == [["a", "y"]]
    assert [p.tolist() for p in model.predict_proba([[1.2]])] == [[[1, 0]], [[0, 1, 0]]]


def refitted_without_each(model, method, X, y):
    others = ~np.eye(len(X), dtype=bool)
    fits = (clone(model).fit(X[rest], y[rest]) for rest in others)
    return np.vstack([getattr(fit, method)(X[i : i + 1]) for i, fit in enumerate(fits)])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_leave_one_out_equals_refitting_without_each_row(weights):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 5, (40, 2)), rng.integers(0, 3, 40)  # with ties and duplicates
    classifier = lk.KNeighborsClassifier(weights=weights, smoothing=0.5).fit(X, y)
    regressor = lk.KNeighborsRegressor(weights=weights).fit(X, y)
    votes, means = classifier.leave_one_out(100), regressor.leave_one_out(9)
    assert list(votes.index) == list(range(1, 40))
    for k in (1, 4, 9):
        p = refitted_without_each(classifier.set_params(n_neighbors=k), "predict_proba", X, y)
        expected = np.mean(p.argmax(axis=1) == y), -np.log(p[np.arange(40), y]).mean()
        assert_allclose(votes.loc[k], expected)
        predictions = refitted_without_each(regressor.set_params(n_neighbors=k), "predict", X, y)
        error = np.mean((predictions.ravel() - y) ** 2)
        assert_allclose(means.loc[k], [1 - error / y.var(), error**0.5])
        assert_allclose(regressor.predict(None), predictions.ravel())


def test_in_compare_it_is_tuned_and_never_certain():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (800, 2))
    y = np.floor(X).sum(axis=1) % 2 == 0
    result = lk.compare(X, y, models=["knn"])
    assert result.table.loc["knn", "accuracy"] > 0.85
    assert result.best_.predict_proba(X).min() > 0
    assert result.best_.predict_proba(X).max() < 1
    noisy = lk.compare(X, X[:, 0] + 3 * rng.normal(size=800), models=["knn"])
    assert noisy.best_.regressor_[-1].n_neighbors > 25
