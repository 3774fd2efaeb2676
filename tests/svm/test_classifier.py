from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import likelier as lk
from likelier.kernels import RBF, Linear
from tests.svm.oracles import classifier_violation, rbf

HARD = float("inf")


@pytest.fixture
def blobs(rng):
    y = np.repeat([0, 1, 2], 20)
    return rng.normal(size=(60, 2)) + 4 * np.eye(3)[y, :2], y


@pytest.mark.parametrize("gamma", [0.5, "scale"])
@pytest.mark.parametrize("weights", [np.repeat([0, 1, 1], 20), np.arange(60) % 3], ids=["a", "b"])
def test_trap_17_weights_give_the_fit_on_repeated_rows(blobs, weights, gamma):
    X, y = blobs
    weighted = lk.SVC(gamma=gamma).fit(X, y, sample_weight=weights)
    repeated = lk.SVC(gamma=gamma).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_array_equal(weighted.classes_, repeated.classes_)
    assert_array_equal(weighted.predict(X), repeated.predict(X))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)


def test_trap_18_predictions_probabilities_and_scores_agree(rng):
    y = 1 * (np.arange(100) < 15)
    X = rng.normal(size=(100, 2)) + y[:, None]
    model = lk.SVC(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert_allclose(special.expit(model.decision_function(X)), model.predict_proba(X)[:, 1])


def test_many_classes_probabilities_and_both_shapes_of_scores_agree(blobs):
    X, y = blobs
    model = lk.SVC(probability=True, random_state=0).fit(X, y)
    p = model.predict_proba(X)
    assert_allclose(np.exp(model.decision_function(X)), p)
    odds = np.column_stack([p[:, a] / p[:, b] for a, b in combinations(range(3), 2)])
    assert_allclose(
        np.exp(model.set_params(decision_function_shape="ovo").decision_function(X)), odds
    )


def test_probabilities_approach_the_true_ones(rng):
    y = rng.random(4000) < 0.25
    X = rng.normal(size=(4000, 1)) + 2 * y[:, None]
    model = lk.SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    grid = np.linspace(-2, 4, 13)
    truth = special.expit(2 * grid - 2 + special.logit(0.25))
    assert_allclose(model.predict_proba(grid[:, None])[:, 1], truth, atol=0.04)


def test_probabilities_on_noise_stay_near_the_base_rate(rng):
    X, y = rng.normal(size=(400, 20)), np.arange(400) % 4 == 0
    p = lk.SVC(C=100, probability=True, random_state=0).fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(p, 0.25, atol=0.12)


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (3, 3, 3), (1, 30, 30)])
def test_probabilities_with_very_few_rows_keep_obvious_predictions(rng, counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = 10.0 * y[:, None] + rng.normal(size=(len(y), 2))
    model = lk.SVC(C=10, probability=True, random_state=0).fit(X, y)
    assert ((model.predict_proba(X) > 0) & (model.predict_proba(X) < 1)).all()
    assert model.score(X, y) > 0.98


def test_probabilities_must_be_asked_for_before_the_fit(blobs):
    model = lk.SVC().fit(*blobs)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        model.set_params(probability=True).predict_proba(blobs[0])


def test_pairwise_values_are_the_two_class_machines(rng):
    X, y = rng.normal(size=(160, 3)), np.arange(160) % 4
    model = lk.SVC(gamma=0.5, decision_function_shape="ovo").fit(X, y)
    values, votes = model.decision_function(X), np.zeros((160, 4))
    for k, (a, b) in enumerate(combinations(range(4), 2)):
        rows = (y == a) | (y == b)
        alone = lk.SVC(gamma=0.5).fit(X[rows], y[rows]).decision_function(X)
        assert_allclose(values[:, k], -alone, atol=1e-7)
        votes[np.arange(160), np.where(alone > 0, b, a)] += 1

    scores = model.set_params(decision_function_shape="ovr").decision_function(X)
    assert_array_equal(scores.round(), votes)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 5.0}])
def test_class_weights_multiply_the_cost(rng, class_weight):
    X, y = rng.normal(size=(120, 2)), np.where(np.arange(120) < 20, "a", "b")
    factors = np.where(y == "a", *((3.0, 0.6) if class_weight == "balanced" else (5.0, 1.0)))
    model = lk.SVC(gamma=1.0, class_weight=class_weight).fit(X, y)
    assert classifier_violation(model, rbf(X, X, 1.0), y, factors) <= 1e-3


def test_a_misspelt_class_weight_is_refused(blobs):
    with pytest.raises(ValueError, match=r"class_weight names \['1'\]"):
        lk.SVC(class_weight={"1": 2.0}).fit(*blobs)


@pytest.mark.parametrize("n_rows", [20, 6000])
@pytest.mark.parametrize("stretch", [1.0, 1e5])
def test_the_hard_margin_is_half_the_gap(rng, n_rows, stretch):
    # Two nearest points face each other across a slab of width 0.5, far from the origin.
    y = np.arange(n_rows) % 2
    X = np.c_[
        (2 * y - 1) * (0.25 + rng.exponential(size=n_rows)), stretch * rng.normal(size=n_rows)
    ]
    X[:2] = [[-0.25, 0.0], [0.25, 0.0]]
    model = lk.SVC(kernel="linear", C=HARD).fit(X + 1e6, y)
    assert model.margin_ == pytest.approx(0.25, rel=2e-3)
    assert ((2 * y - 1) * model.decision_function(X + 1e6)).min() >= 1 - 1e-3


def test_the_hard_margin_in_feature_space():
    # Two points at a distance of sqrt(2 - 2k).
    model = lk.SVC(gamma=1.0, C=HARD).fit([[0.0], [1.0]], [0, 1])
    assert model.margin_ == pytest.approx(np.sqrt(2 - 2 / np.e) / 2)


@pytest.mark.parametrize(
    ("kernel", "n_rows", "n_columns"),
    [
        ("linear", 4, 1),
        ("linear", 5000, 5),
        ("linear", 600, 200),
        ("poly", 300, 2),
        ("rbf", 300, 1),
    ],
)
def test_overlapping_classes_have_no_hard_margin(rng, kernel, n_rows, n_columns):
    X = (
        np.sort(rng.normal(size=(n_rows, n_columns)), axis=0)
        if n_columns == 1
        else rng.normal(size=(n_rows, n_columns))
    )
    with pytest.raises(ValueError, match="'no' and 'yes' cannot be separated"):
        lk.SVC(kernel=kernel, C=HARD).fit(X, np.resize(["no", "yes"], n_rows))


def test_one_row_with_two_labels_has_no_hard_margin(rng):
    X, y = rng.normal(size=(500, 10)), np.arange(500) % 2
    assert lk.SVC(C=HARD).fit(X, y).score(X, y) == 1
    X[1] = X[0]
    with pytest.raises(ValueError, match="cannot be separated"):
        lk.SVC(C=HARD).fit(X, y)


def test_a_kernel_beyond_float64_says_what_to_do(rng):
    X, y = rng.normal(size=(80, 2)) * [1e5, 1.0], np.arange(80) % 2
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        assert lk.SVC(kernel="poly", gamma=1.0).fit(X, y).fit_status_ == 1


def test_kernel_parameters_can_be_searched(rng):
    X = rng.normal(size=(200, 2))
    y = np.hypot(*X.T) > 1.2
    grid = {"kernel__left__gamma": [1e-6, 1.0], "kernel__right__scale": [0.1]}
    search = GridSearchCV(lk.SVC(kernel=RBF() + 2 * Linear()), grid).fit(X, y)
    assert search.best_estimator_.kernel_.left.gamma == 1.0
    assert search.best_score_ > 0.9


def test_gamma_beside_a_kernel_object_is_refused(blobs):
    with pytest.raises(ValueError, match="kernel__gamma"):
        lk.SVC(kernel=RBF(), gamma=0.1).fit(*blobs)


def test_a_precomputed_kernel_can_be_cross_validated(blobs):
    X, y = blobs
    scores = cross_val_score(lk.SVC(kernel="precomputed"), rbf(X, X, 0.5), y)
    assert_array_equal(scores, cross_val_score(lk.SVC(gamma=0.5), X, y))


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda A, B: A @ A.T[:, :1], "returned shape"), (lambda A, B: A @ B.T * np.nan, "NaN")],
)
def test_a_faulty_kernel_function_is_named(blobs, function, message):
    with pytest.raises(ValueError, match=message):
        lk.SVC(kernel=function).fit(*blobs)


def test_letter_recognition(data_folder):
    table = pd.read_csv(data_folder / "tables/letter.csv.gz")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    assert lk.SVC(C=10, gamma=0.03).fit(X[:16000], y[:16000]).score(X[16000:], y[16000:]) > 0.975
