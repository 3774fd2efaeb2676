"""Tables from counts and by EM, the reading of columns, and what a learned network is used for."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import likelier as lk
from likelier.graphical import batch
from likelier.graphical.batch import Batch

Learner = lk.BayesianNetworkLearner
EDGES = [("a", "c"), ("b", "c")]


def frame_of(*rows):
    cells = [[None if x == "?" else int(x) for x in row] for row in rows]
    return pd.DataFrame(cells, columns=list("abc"))


def random_rows(n_rows, seed=0, blanks=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, n_rows)) < [[0.3], [0.6]]
    c = rng.random(n_rows) < 0.1 + 0.5 * a + 0.3 * b
    rows = pd.DataFrame({"a": a, "b": b, "c": c}).astype(int)
    return rows.mask(rng.random(rows.shape) < blanks)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"estimate": "ml"}, 2 / 3),
        ({}, 3 / 5),
        ({"estimate": "map", "prior": 3}, 4 / 7),
        ({"prior": {"c": stats.dirichlet([1, 4])}}, 6 / 8),
    ],
)
def test_a_line_is_a_categorical(options, expected):
    rows = frame_of("001", "001", "000", "010", "100", "111")
    table = Learner(EDGES, **options).fit(rows).network_.tables["c"]
    assert table[0, 0, 1] == pytest.approx(expected)


def test_trap_16_an_unseen_line_is_named_and_gets_the_overall_distribution():
    with pytest.warns(UserWarning, match="'c' for a=1, b=1"):
        net = Learner(EDGES, estimate="ml").fit(frame_of("000", "011", "101", "101")).network_
    assert_allclose(net.tables["c"].values[1, 1], [0.25, 0.75])


@pytest.mark.parametrize("easy", [batch.EASY, 0])
@pytest.mark.parametrize("floor", [0.1, 1e-200])
def test_expected_counts_and_draws_follow_the_enumerated_posterior(easy, floor, monkeypatch):
    monkeypatch.setattr(batch, "EASY", easy)
    rng, sizes = np.random.default_rng(0), [2, 3, 2, 3]
    scopes = [(0, 1), (2, 1), (3, 0, 2), (1, 3), (3,)]
    tables = [rng.random([sizes[v] for v in scope]) + 0.1 for scope in scopes]
    tables[0][0, 0] = tables[1][0, 0] = tables[2][0, 0, 0] = tables[3][0, 0] = floor
    graph = lk.MarkovRandomField(
        [
            lk.Factor({v: range(sizes[v]) for v in s}, t)
            for s, t in zip(scopes, tables, strict=True)
        ],
        dict(enumerate(map(range, sizes))),
    )._graph
    rows = np.array([[-1, -1, -1, -1], [1, -1, -1, 2], [-1, 2, 1, -1], [1, 1, 1, 1]])
    weights, expected, log_sum = np.array([1.0, 2.0, 0.5, 3.0]), [0 * t for t in tables], 0
    for row, weight in zip(rows, weights, strict=True):
        states = [x for x in product(*map(range, sizes)) if ((row < 0) | (row == x)).all()]
        cells = [[tuple(x[v] for v in scope) for scope in scopes] for x in states]
        joint = np.array([np.prod([t[k] for t, k in zip(tables, c, strict=True)]) for c in cells])
        log_sum += weight * np.log(joint.sum())
        for own, p in zip(cells, joint / joint.sum(), strict=True):
            for counts, cell in zip(expected, own, strict=True):
                counts[cell] += weight * p
        if easy:
            drawn = Batch.of(graph, np.tile(row, (4000, 1))).complete(graph.tables, rng)
            shares = [(drawn == x).all(axis=1).mean() for x in states]
            assert_allclose(shares, joint / joint.sum(), atol=0.03)
    found = Batch.of(graph, rows).expected_counts(graph.tables, weights)
    assert found[0] == pytest.approx(log_sum)
    assert_allclose(found[1], np.concatenate(expected, axis=None), atol=1e-12)


def test_em_reaches_the_maximum_of_the_likelihood_of_what_was_seen():
    rows = random_rows(300, blanks=0.3)
    states = np.array(list(product((0, 1), repeat=3)))
    fits = ((rows.to_numpy()[:, None] == states) | rows.isna().to_numpy()[:, None]).all(axis=2)

    def cost(logits):
        p = special.expit(logits)
        ones = np.column_stack([np.full(8, p[0]), np.full(8, p[1]), np.repeat(p[2:], 2)])
        return -np.log(fits @ np.where(states, ones, 1 - ones).prod(axis=1)).mean()

    best = optimize.minimize(cost, np.zeros(6), tol=1e-9)
    learner = Learner(EDGES, estimate="ml", tol=1e-13).fit(rows)
    assert learner.score(rows) == pytest.approx(-best.fun, abs=1e-7)
    found = learner.network_.tables["c"].values[..., 1].ravel()
    assert_allclose(found, special.expit(best.x[2:]), atol=1e-4)
    assert learner.criterion_ == pytest.approx(-300 * best.fun - 3 * np.log(300), abs=1e-4)


@pytest.mark.parametrize("structure", [[("kind", v) for v in range(5)], "tabu"])
def test_a_hidden_cause_is_found(structure):
    rng = np.random.default_rng(0)
    kind = rng.random((3000, 1)) < 0.3
    rows = rng.random((3000, 5)) < np.where(kind, 0.9, 0.2)
    learner = Learner(structure, hidden={"kind": 2}).fit(1 * rows)
    assert sorted(learner.network_.query("kind").values) == pytest.approx([0.3, 0.7], abs=0.03)
    assert list(learner.sample(3, random_state=0).columns) == list(range(5))
    with pytest.raises(ValueError, match="hidden"):
        learner.query(0)


def test_batches_add_up_and_a_new_level_is_refused():
    rows = random_rows(300)
    learner = Learner(EDGES).partial_fit(rows[:100]).partial_fit(rows[100:])
    assert_allclose(learner.summary(), Learner(EDGES).fit(rows).summary())
    with pytest.raises(ValueError, match="'b' has the new level '7' in row 0"):
        learner.partial_fit(rows.assign(b=7))
    holed = random_rows(3000, blanks=0.3)
    learner = Learner(EDGES).partial_fit(holed[:1000]).partial_fit(holed[1000:])
    assert_allclose(learner.summary(), Learner(EDGES).fit(holed).summary(), atol=0.02)


def test_an_interval_of_one_line_is_its_beta():
    learner = Learner(EDGES).fit(frame_of("001", "001", "000", "010", "100", "111"))
    exact = stats.beta(3, 2)
    expected = [exact.mean(), exact.std(), *exact.interval(0.9)]
    assert_allclose(learner.summary(0.9).loc["c=1 | a=0, b=0"], expected)
    drawn = learner.query("c", {"a": 0, "b": 0}, level=0.9, n_draws=4000)
    assert_allclose(drawn.loc[1], expected, atol=0.02)


@pytest.mark.parametrize(("blanks", "most"), [(0, 0.96), (0.3, 1)])
def test_intervals_of_a_query_cover(blanks, most):
    truth = 0.3 * 0.78 / (0.3 * 0.78 + 0.7 * 0.28)
    tables = [
        Learner(EDGES)
        .fit(random_rows(300, seed, blanks))
        .query("a", {"c": 1}, level=0.9, n_draws=100)
        for seed in range(100)
    ]
    assert 0.82 <= np.mean([t["lower"][1] <= truth <= t["upper"][1] for t in tables]) <= most


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 500)
    return pd.DataFrame(
        {
            "age": age,
            "pay": np.where(rng.random(500) < 0.6, 0, age * 1000.5),
            "born": pd.Timestamp("2025-01-01") - pd.to_timedelta(365 * age, "D"),
            "stage": np.where(age < 43, "young", "old"),
            "band": pd.cut(age, [0, 43, 100], right=False),
            "children": rng.integers(3, size=500),
        }
    )


def test_numbers_and_dates_are_cut_into_named_bins_that_take_values(people, tmp_path):
    learner = Learner(bins={"age": 3}).fit(people)
    net = learner.network_
    assert net.states["children"] == (0, 1, 2)
    first, _, last = net.states["age"]
    low, high = (int(word) for word in (first.removeprefix("under "), last.split()[0]))
    assert net.states["age"] == (f"under {low}", f"{low} to {high}", f"{high} and over")
    assert (people["age"] < low).mean() == pytest.approx(1 / 3, abs=0.02)
    assert len(net.states["pay"]) == 5  # although most of it is 0
    lk.save(learner, tmp_path / "model.lk")
    assert_allclose(
        lk.load(tmp_path / "model.lk").score_samples(people), learner.score_samples(people)
    )
    for name in ("net.bif", "net.xdsl", "net.net", "net.xml"):
        net.write(tmp_path / name)
        read = lk.BayesianNetwork.read(tmp_path / name)
        for value, state in [(low - 0.5, first), (high, last), (str(high), last)]:
            assert read.query("age", {"age": value})[state] == 1
        assert read.query("stage", {"born": pd.Timestamp("1950-06-01")})["old"] > 0.9
    assert np.isfinite(learner.score_samples(learner.sample(20, random_state=0))).all()
    assert_allclose(net.log_probability(people), learner.score_samples(people))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_impute_fills_blanks_and_changes_nothing_else(people, library):
    is_blank = np.random.default_rng(1).random(people.shape) < 0.1
    holed = people.astype({"age": "Int64"}).mask(is_blank).set_axis(people.index[::-1])
    if library == "polars":
        table = pl.from_pandas(holed.astype({"band": "string"}))
        filled = Learner().fit(table).impute(table)
        assert filled.schema == table.schema
        filled = filled.to_pandas()
    else:
        filled = Learner().fit(holed).impute(holed)
        pd.testing.assert_frame_equal(filled.mask(is_blank), holed)
    assert not filled.isna().any(axis=None)
    assert (filled["stage"].to_numpy() == people["stage"])[is_blank[:, 3]].mean() > 0.9
    assert np.abs(filled["age"].to_numpy() - people["age"])[is_blank[:, 0]].mean() < 6


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"p{k}" for k in range(500)], "'x' has 500 different values in 500 rows"),
        (np.arange(500)[::-1] + 1001, "'x' numbers its rows"),
        ([None] * 500, "'x' is blank in every row"),
    ],
)
def test_a_column_that_cannot_be_a_variable_is_refused_by_name(people, column, message):
    with pytest.raises(ValueError, match=message):
        Learner().fit(people.assign(x=column))


def test_a_blank_is_never_a_state_and_a_new_level_has_no_probability():
    rows = pd.DataFrame(
        {"x": ["a", None, "b", np.nan, pd.NA], "y": [True, None, False, True, True]}
    )
    learner = Learner().fit(rows)
    assert dict(learner.network_.states) == {"x": ("a", "b"), "y": (False, True)}
    logs = learner.score_samples(pd.DataFrame({"x": [None, "z"], "y": [None, True]}))
    assert logs.tolist() == [0, -np.inf]
