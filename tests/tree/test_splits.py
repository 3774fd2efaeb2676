"""Every split against an exhaustive search that shares no code with the tree."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import xlogy

import likelier as lk

CRITERIA = ["gini", "entropy", "squared_error", "poisson"]


def tree_for(criterion, **options):
    Model = lk.DecisionTreeClassifier if criterion in CRITERIA[:2] else lk.DecisionTreeRegressor
    return Model(criterion=criterion, **options)


def impurity(criterion, y, w):
    mean, p = np.average(y, weights=w), np.bincount(y, w) / w.sum()
    if criterion == "poisson":
        return np.average(xlogy(y, y / mean), weights=w) if mean else np.inf
    if criterion == "squared_error":
        return np.average((y - mean) ** 2, weights=w)
    return 1 - p @ p if criterion == "gini" else -xlogy(p, p).sum() / np.log(2)


def cost(criterion, Y, w):
    return w.sum() * np.mean([impurity(criterion, y, w) for y in Y.T])


def divisions(column):
    """Every way to send a column's rows left, with its blanks on either side."""
    is_blank, values = column.isna().to_numpy(), sorted(set(column.dropna()))
    if column.dtype == float:
        subsets = [values[:size] for size in range(1, len(values) + 1)]
    else:
        subsets = [
            s for size in range(1, len(values) + 1) for s in itertools.combinations(values, size)
        ]
    for subset in subsets:
        yield from (column.isin(subset).to_numpy() | extra for extra in (False, is_blank))


def random_table(rng, n_rows):
    table = pd.DataFrame(
        {
            "smooth": rng.normal(size=n_rows),
            "few": 1.0 * rng.integers(-2, 3, n_rows),
            "zeros": rng.normal(size=n_rows) * (rng.random(n_rows) < 0.4),
            "word": rng.choice(list("abcde"), n_rows),
        }
    )
    return table.mask(rng.random(table.shape) < rng.choice([0, 0.2], 4))


@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 10**6),
    n_values=st.sampled_from([2, 4]),
    n_outputs=st.sampled_from([1, 1, 2]),
    min_leaf=st.sampled_from([1, 1, 3]),
    min_share=st.sampled_from([0, 0, 0.11]),
)
def test_each_split_is_the_best_of_all(criterion, seed, n_values, n_outputs, min_leaf, min_share):
    rng = np.random.default_rng(seed)
    table, Y = random_table(rng, 24), rng.integers(0, n_values, (24, n_outputs))
    w = rng.choice([0, 1, 2, 0.37], 24) if seed % 2 else np.ones(24)
    model = tree_for(criterion, min_samples_leaf=min_leaf, min_weight_fraction_leaf=min_share)
    tree = model.fit(table, Y, sample_weight=w).tree_
    members = model.decision_path(table).toarray().T.astype(bool) & (w > 0)

    for node, rows in enumerate(members):
        own = cost(criterion, Y[rows], w[rows])
        assert tree.impurity[node] * w[rows].sum() == pytest.approx(own, abs=1e-10)
        assert (tree.n_node_samples[node], tree.weighted_n_node_samples[node]) == pytest.approx(
            (rows.sum(), w[rows].sum())
        )
        costs = [
            sum(cost(criterion, Y[rows][side], w[rows][side]) for side in (left, ~left))
            for name in table
            for left in divisions(table[name][rows])
            if all(
                s.sum() >= min_leaf and w[rows][s].sum() >= min_share * w.sum()
                for s in (left, ~left)
            )
        ]
        if tree.children_left[node] < 0:
            assert own < 1e-12 or min(costs, default=np.inf) == np.inf
        else:
            sides = members[[tree.children_left[node], tree.children_right[node]]]
            assert sum(cost(criterion, Y[s], w[s]) for s in sides) == pytest.approx(
                min(costs), abs=1e-9
            )


@pytest.mark.parametrize("criterion", CRITERIA)
def test_sorting_many_levels_finds_the_best_subset(criterion):
    rng = np.random.default_rng(0)
    codes, y = np.arange(300) % 14, rng.integers(0, 2, 300)
    model = tree_for(criterion, max_depth=1).fit(pd.DataFrame({"level": pd.Categorical(codes)}), y)
    left = (np.arange(1, 2**13)[:, None] >> np.arange(14) & 1).astype(float)
    best = 0
    for side in (left, 1 - left):
        n, p = side @ np.bincount(codes), side @ np.bincount(codes, y) / (side @ np.bincount(codes))
        entropy = -(xlogy(p, p) + xlogy(1 - p, 1 - p)) / np.log(2)
        best += (
            n
            * dict(
                zip(CRITERIA, [2 * p * (1 - p), entropy, p * (1 - p), -xlogy(p, p)], strict=True)
            )[criterion]
        )
    assert model.tree_.impurity[1:] @ model.tree_.n_node_samples[1:] == pytest.approx(best.min())


def assert_same_shape(a, b):
    for name in ("children_right", "feature", "n_node_samples", "missing_go_to_left"):
        assert_array_equal(getattr(a.tree_, name), getattr(b.tree_, name))


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    "options", [{}, {"max_features": 2, "random_state": 0}, {"oblique": True}, {"ccp_alpha": "cv"}]
)
def test_units_and_origins_change_no_split(criterion, options):
    rng = np.random.default_rng(0)
    table = random_table(rng, 400).assign(other=rng.normal(size=400))
    y = (table["other"] + table["few"].fillna(0) + rng.normal(size=400)).round().clip(-2, 2) + 2
    moved = table.assign(
        smooth=table["smooth"] * 1e-30, few=table["few"] + 1.7e9, zeros=table["zeros"] * 7 - 3
    )
    targets = {"squared_error": [y * 1e-7, y + 1.7e9, 0.1 * y + 30], "poisson": [y * 1e-7]}
    expected = tree_for(criterion, **options).fit(table, y)
    for target in targets.get(criterion, [y]):
        assert_same_shape(tree_for(criterion, **options).fit(moved, target), expected)


def test_trap_6_time_stamps_and_neighbouring_floats():
    X, y = 1.7e9 + np.arange(40.0)[:, None], np.arange(40) >= 20
    model = lk.DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.score(X, y), model.tree_.threshold[0]) == (
        2,
        1,
        1.7e9 + 19.5,
    )
    X = np.array([-1.7e308, 1 + 2.0**-52, 1 + 2.0**-51, 1.6e308, 1.7e308])[:, None]
    assert model.fit(X, [0, 1, 0, 1, 0]).predict(X).tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_threads_layouts_and_sparsity_give_the_same_large_tree(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 40)) * (rng.random((30_000, 40)) < np.linspace(0.05, 1.5, 40))
    y = (X[:, 10] + X[:, 30] * X[:, 39] + rng.normal(size=30_000)).round().clip(-2, 2)
    X[::9, 30] = np.nan
    expected = tree_for(criterion, n_jobs=1).fit(X, y)
    assert expected.score(X, y) == 1
    for rows, n_jobs in [(X, 2), (np.asfortranarray(X), 5), (sparse.csr_array(X), 3)]:
        found = tree_for(criterion, n_jobs=n_jobs).fit(rows, y)
        assert_same_shape(found, expected)
        assert_allclose(found.tree_.threshold, expected.tree_.threshold, rtol=0)
        assert_array_equal(found.apply(rows), expected.apply(X))


def test_columns_are_drawn_evenly_and_a_useless_draw_is_not_the_end():
    X, y = np.random.default_rng(0).normal(size=(50, 4)), np.arange(50) % 2
    stumps = (
        lk.DecisionTreeClassifier(max_features=1, max_depth=1, random_state=s) for s in range(400)
    )
    assert_allclose(
        np.bincount([stump.fit(X, y).tree_.feature[0] for stump in stumps]), 100, atol=30
    )
    X[:, 1:] = 0
    assert lk.DecisionTreeClassifier(max_features=1).fit(X, y).score(X, y) == 1
