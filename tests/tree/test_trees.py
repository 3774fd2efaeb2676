import pickle
import tracemalloc
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import likelier as lk


def noisy(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    return X, 3.0 * (X[:, 0] > 0) + (X[:, 1] > 0.5) + rng.normal(size=n_rows) * np.where(
        X[:, 0] > 0, 2, 0.3
    )


def least_cost(tree, alpha, node=0):
    """The least impurity plus alpha a leaf, of all prunings under a node."""
    own = tree.impurity[node] * tree.weighted_n_node_samples[node] / tree.weighted_n_node_samples[0]
    children = tree.children_left[node], tree.children_right[node]
    return min(
        own + alpha,
        np.inf if children[0] < 0 else sum(least_cost(tree, alpha, c) for c in children),
    )


def leaf_impurity(tree):
    is_leaf, weights = tree.children_left < 0, tree.weighted_n_node_samples
    return tree.impurity[is_leaf] @ weights[is_leaf] / weights[0]


@pytest.mark.parametrize("Model", [lk.DecisionTreeClassifier, lk.DecisionTreeRegressor])
def test_pruning_minimises_cost_plus_complexity_along_its_path(Model):
    X, y = noisy(120)
    whole = Model().fit(X, y.round()).tree_
    path = Model().cost_complexity_pruning_path(X, y.round())
    assert path.ccp_alphas[0] == 0
    assert (np.diff(path.ccp_alphas) >= 0).all()
    for alpha in path.ccp_alphas[1:]:
        tree = Model(ccp_alpha=alpha).fit(X, y.round()).tree_
        assert leaf_impurity(tree) + alpha * tree.n_leaves == pytest.approx(
            least_cost(whole, alpha)
        )
        assert leaf_impurity(tree) == pytest.approx(path.impurities[path.ccp_alphas <= alpha][-1])
    assert tree.n_leaves == 1


def test_the_stopping_rules():
    X, y = noisy()

    def grown(**options):
        return lk.DecisionTreeRegressor(**options).fit(X, y).tree_

    assert grown(max_depth=3).max_depth == 3
    tree = grown(min_samples_split=0.1)
    assert (
        tree.n_node_samples[tree.children_left > 0].min()
        >= 30
        > tree.n_node_samples[tree.children_left < 0].max()
    )
    tree, gains = grown(min_impurity_decrease=0.02), grown().gains()
    assert tree.gains()[tree.children_left > 0].min() >= 0.02
    assert 1 < tree.n_leaves <= 1 + (gains >= 0.02).sum()
    for n_leaves in range(2, 9):  # one more leaf splits the leaf that has most to gain
        leaves = lk.DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(X, y).apply(X)
        stumps = [
            lk.DecisionTreeRegressor(max_depth=1).fit(X[leaves == k], y[leaves == k]).tree_
            for k in set(leaves)
        ]
        best = max(stump.gains()[0] * stump.n_node_samples[0] / 300 for stump in stumps)
        before, after = (leaf_impurity(grown(max_leaf_nodes=n_leaves + more)) for more in (0, 1))
        assert before - after == pytest.approx(best)


def test_cross_validation_finds_the_true_leaves_and_importances():
    model = lk.DecisionTreeRegressor(ccp_alpha="cv").fit(*noisy(3000))
    assert model.get_n_leaves() == 4
    assert_allclose(model.feature_importances_, np.array([2.25, 0.1875, 0]) / 2.4375, atol=0.02)
    X, y = noisy(1000)
    assert lk.DecisionTreeClassifier(ccp_alpha="cv").fit(X[:, 2:], y > 1).get_n_leaves() <= 2


def test_smoothing_shrinks_each_step_and_is_never_certain():
    X, y = noisy()
    plain = lk.DecisionTreeClassifier().fit(X, y > 1)
    model = lk.DecisionTreeClassifier(smoothing=4).fit(X, y > 1)
    values, weights = plain.tree_.value[:, 0], plain.tree_.n_node_samples
    for path, found in zip(
        plain.decision_path(X).tolil().rows, model.predict_proba(X), strict=True
    ):
        steps = np.diff(values[path], axis=0) / (1 + 4 / weights[path[:-1], None])
        assert_allclose(found, values[0] + steps.sum(axis=0))
    assert 0 < model.predict_proba(X).min() < model.predict_proba(X).max() < 1


@pytest.mark.parametrize("options", [{"ccp_alpha": "cv"}, {"intervals": True}])
def test_intervals_cover_in_quiet_and_in_noisy_leaves(options):
    covered, is_noisy = [], []
    for seed in range(10):
        X, y = noisy(3000, seed)
        model = lk.DecisionTreeRegressor(**options).fit(X[:1500], y[:1500])
        lower, upper = model.predict_interval(X[1500:], level=0.9).T
        covered += [*(lower <= y[1500:]) & (y[1500:] <= upper)]
        is_noisy += list(X[1500:, 0] > 0)
    assert_allclose(pd.Series(covered).groupby(is_noisy).mean(), 0.9, atol=0.025)
    assert not hasattr(lk.DecisionTreeRegressor(), "predict_interval")


def test_blanks_and_new_levels_have_a_route():
    table = pd.DataFrame({"x": [1, 2, 8, 9, 9, np.nan], "word": list("aabbbb")})
    learned = lk.DecisionTreeClassifier().fit(table[["x"]], [0, 0, 1, 1, 1, 0])
    assert learned.predict(pd.DataFrame({"x": [np.nan]})) == 0
    new = pd.DataFrame({"word": ["z", None]})
    model = lk.DecisionTreeClassifier()
    assert model.fit(table[["word"]], [0, 0, 1, 1, 1, 1]).predict(new).tolist() == [1, 1]
    assert model.fit(table[["word"]], [0, 0, 1, 1, 1, 1], [9, 9, 1, 1, 1, 1]).predict(
        new
    ).tolist() == [0, 0]


def test_class_weights_multiply_the_rows_weights():
    X, y = noisy()
    weighted = lk.DecisionTreeClassifier(max_depth=3).fit(
        X, y > 3, sample_weight=np.where(y > 3, 5, 1)
    )
    model = lk.DecisionTreeClassifier(max_depth=3, class_weight={True: 5}).fit(X, y > 3)
    assert_allclose(model.predict_proba(X), weighted.predict_proba(X))
    assert_allclose(model.set_params(class_weight="balanced").fit(X, y > 3).tree_.value[0], 0.5)


@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("Model", [lk.DecisionTreeClassifier, lk.DecisionTreeRegressor])
def test_one_oblique_split_follows_a_diagonal(draw, Model):
    Z = getattr(np.random.default_rng(0), draw)(size=(5500, 5))
    X = Z * [1, 1e6, 1e-3, 1, 1] + [1.7e9, 0, 0, 0, 0]
    y = 1 * (Z.sum(axis=1) > np.median(Z.sum(axis=1)))
    model = Model(oblique=True, max_depth=1).fit(X[:500], y[:500])
    assert np.mean(model.predict(X[500:]).round() == y[500:]) >= 0.97
    assert_allclose(model.feature_importances_, 0.2, atol=0.03)
    assert_array_equal(np.bincount(model.apply(X[:500]))[1:], model.tree_.n_node_samples[1:])


def test_an_oblique_tree_keeps_a_plain_split_that_is_as_good():
    X, y = noisy(1000)
    assert (
        lk.DecisionTreeRegressor(oblique=True, max_depth=1).fit(X, y).rules().startswith("x0 <= ")
    )


def test_a_tree_10_000_levels_deep(tmp_path):
    X, y = np.arange(10_001.0)[:, None], np.arange(10_001) % 2
    model = lk.DecisionTreeClassifier(smoothing=1e-9, ccp_alpha=1e-9).fit(X, y)
    assert model.get_depth() == 10_000
    lk.save(model, tmp_path / "deep.lk")
    for copy in (lk.load(tmp_path / "deep.lk"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(X), y)
    assert model.decision_path(X[-1:]).nnz == 10_001
    assert model.rules().endswith("and splits further")


def test_a_tree_that_points_nowhere_is_refused():
    tree = lk.DecisionTreeRegressor().fit(*noisy(9)).tree_
    for name in ("children_right", "feature"):
        with pytest.raises(ValueError, match="do not exist"):
            replace(tree, **{name: getattr(tree, name) + 99})


def test_memory_beyond_the_data_is_less_than_the_data():
    X = np.random.default_rng(0).normal(size=(60_000, 40))
    lk.DecisionTreeRegressor().fit(X[:99], X[:99, 0])  # compiling allocates too
    tracemalloc.start()
    lk.DecisionTreeClassifier(n_jobs=2).fit(X, X[:, 0] * X[:, 1] > X[:, 2])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_rules_speak_of_names_levels_dates_and_blanks():
    def rules(column, y=("no", "no", "yes", "yes")):
        return lk.DecisionTreeClassifier().fit(pd.DataFrame({"it": column}), y).rules().splitlines()

    assert rules([1.7e9, 1.7e9 + 1, 1.7e9 + 2, np.nan]) == [
        "it <= 1700000001.5: no (100% of 2 rows)",
        "it > 1700000001.5 or blank: yes (100% of 2 rows)",
    ]
    assert rules([1, 2, np.nan, np.nan])[1].startswith("it is blank: yes")
    assert rules([False, False, True, True])[1].startswith("it is true: yes")
    assert rules(pd.date_range("2024-02-27", periods=4))[0].startswith("it <= 2024-02-28 12:00:00")
    assert rules(pd.date_range("1970-01-01", periods=4, tz="Asia/Tokyo"))[0].startswith(
        "it <= 1970-01-02 03:00:00 UTC"
    )
    assert rules(pd.to_timedelta([0, 1000, 2000, 3000], "D"))[0].startswith("it <= 1500 days")
    assert sorted(rules(["a", None, "b", "c"])) == [
        "it = a or blank: no (100% of 2 rows)",
        "it in {b, c}: yes (100% of 2 rows)",
    ]


def test_a_drawing_of_depth_4_has_legible_text_that_stays_in_its_boxes():
    mpl.use("Agg")
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "cost in $ and $\\oops": rng.normal(size=900),
            "trade": rng.choice([f"Trade number {k}" for k in range(30)], 900),
        }
    )
    ax = lk.DecisionTreeClassifier().fit(table, rng.choice(["stays", "leaves"], 900)).plot()
    ax.figure.canvas.draw()
    boxes = [patch.get_window_extent() for patch in ax.patches]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for text in (text for text in ax.texts if text.get_text() != "…"):
        assert text.get_fontsize() >= 8
        assert any(box.count_contains(text.get_window_extent().corners()) == 4 for box in boxes)
    mpl.pyplot.close(ax.figure)


def test_adult_as_it_is(data_folder):
    table = pd.read_csv(data_folder / "tables/adult.csv.gz")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    model = lk.DecisionTreeClassifier(ccp_alpha="cv").fit(X[:32_561], y[:32_561])
    assert model.score(X[32_561:], y[32_561:]) >= 0.855


def test_it_joins_compare():
    X, y = noisy(600)
    table = pd.DataFrame({"side": np.where(X[:, 0] > 0, "up", None), "x": X[:, 1]})
    classes = lk.compare(table, y > 1.5, models=["tree"]).best_
    assert classes.predict_proba(table).min() > 0
    assert classes[-1].rules().startswith("side is")
    assert lk.compare(table, y, models=["tree"]).table.loc["tree", "r2"] > 0.45


def test_an_identifier_wins_no_split_and_rare_levels_join_new_ones():
    X, y = noisy(1000)
    table = pd.DataFrame({"id": np.arange(1000).astype(str), "x": X[:, 0]})
    assert lk.DecisionTreeRegressor(ccp_alpha="cv").fit(table, y).feature_importances_[0] == 0
    words = table["id"].where(X[:, 0] > 0.5, "common").to_frame()
    model = lk.DecisionTreeClassifier().fit(words, X[:, 0] > 0.5)
    assert model.predict(pd.DataFrame({"id": ["common", "new"]})).tolist() == [False, True]
    assert "id = (any other): True" in model.rules()


def test_oblique_splits_survive_blanks_and_correlated_columns():
    X = np.random.default_rng(0).normal(size=(3000, 5))
    model, y = lk.DecisionTreeClassifier(oblique=True, max_depth=1), X.sum(axis=1) > 0
    times = 1000 * X[:, :1] + X[:, 1:3]
    assert model.fit(times, X[:, 1] > X[:, 2]).score(times, X[:, 1] > X[:, 2]) > 0.99
    X[np.arange(20), np.arange(20) % 5] = np.nan
    assert model.fit(X, y).score(X, y) > 0.99
    assert_array_equal(np.bincount(model.apply(X))[1:], model.tree_.n_node_samples[1:])


def test_the_scale_of_the_weights_does_not_change_what_cv_chooses():
    X, y = noisy()
    model = lk.DecisionTreeClassifier(smoothing="cv", ccp_alpha="cv")
    expected = model.fit(X, y > 1).predict_proba(X)
    assert_allclose(model.fit(X, y > 1, sample_weight=2.0**-15).predict_proba(X), expected)


def test_friedman_mse_is_the_squared_error():
    tree = lk.DecisionTreeRegressor(criterion="friedman_mse", max_depth=1)
    assert_allclose(tree.fit([[1], [2], [8]], [10, 12, 50]).predict([[0], [9]]), [11, 50])


def test_a_new_blank_goes_right_between_children_of_equal_weight():
    assert lk.DecisionTreeRegressor().fit([[0], [1]], [3, 7]).predict([[np.nan]]) == [7]
