import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp

import likelier as lk
from likelier.graphical import exact
from tests.graphical.oracles import grid, joint, marginal, random_model, random_question

models = {"seed": st.integers(0, 10**6), "zeros": st.sampled_from([0, 0.3])}
kinds = pytest.mark.parametrize("directed", [True, False])
BINARY = [0, 1]


@kinds
@pytest.mark.parametrize("easy", [2**18, 0], ids=["own order", "searched anew"])
@given(**models)
def test_every_query_agrees_with_enumeration(directed, easy, seed, zeros):
    model, pairs = random_model(seed, directed, zeros)
    evidence, do = random_question(seed, model)
    weights, asked = joint(model, pairs, evidence, do), {"evidence": evidence, "do": do}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "EASY", easy)
        assert np.exp(model.log_partition(**asked)) == pytest.approx(weights.sum(), rel=1e-12)
        if not weights.any():
            for ask in (model.marginals, model.most_probable, lambda **a: model.query("v0", **a)):
                with pytest.raises(lk.ImpossibleEvidence):
                    ask(**asked)
            return
        found = model.marginals(**asked)
        assert (found.method, found.exact) == ("exact", True)
        for v, name in enumerate(model.variables):
            assert_allclose(found[name].values, marginal(weights, v), atol=1e-13)
            assert_allclose(model.query(name, **asked).values, marginal(weights, v), atol=1e-13)
        several = model.query(["v4", "v0", "v2"], **asked)
        assert_allclose(several.values, marginal(weights, 4, 0, 2), atol=1e-13)
        best = evidence | do | model.most_probable(**asked)
        codes = tuple(model.states[name].index(best[name]) for name in model.variables)
        assert weights[codes] == pytest.approx(weights.max(), rel=1e-12)


@kinds
@given(**models)
def test_rows_with_blanks_agree_with_enumeration(directed, seed, zeros):
    model, pairs = random_model(seed, directed, zeros)
    if not (whole := joint(model, pairs).sum()):
        return
    rows = model.sample(6, random_state=seed).astype(object).drop(columns="v5")
    rows = rows.mask(np.random.default_rng(seed).random(rows.shape) < 0.5)
    seen = [row.dropna().to_dict() for _, row in rows.iterrows()]
    expected = [joint(model, pairs, each).sum() / whole for each in seen]
    assert_allclose(np.exp(model.log_probability(rows)), expected, rtol=1e-12)
    others = ({name: s for name, s in each.items() if name != "v1"} for each in seen)
    expected = [marginal(joint(model, pairs, each), 1) for each in others]
    assert_allclose(model.predict_proba(rows, "v1"), expected, atol=1e-13)


@kinds
@pytest.mark.parametrize("seed", range(6))
def test_samples_follow_the_joint_distribution(directed, seed):
    model, pairs = random_model(seed, directed, 0.2, n=4)
    evidence, do = (
        random_question(seed, model) if seed % 2 else ({}, {"v1": "s0"} if directed else {})
    )
    weights = joint(model, pairs, evidence, do)
    if not weights.any():
        evidence, weights = {}, joint(model, pairs, None, do)
    rows = model.sample(20_000, evidence, do=do, random_state=0)
    counts = np.zeros_like(weights)
    np.add.at(counts, tuple(rows[name].cat.codes for name in rows), 1)
    assert not counts[weights == 0].any()
    assert stats.binom.sf(counts - 1, 20_000, weights / weights.sum()).min() > 1e-5


def by_transfer_matrix(model, side):
    """A grid's log Z, a row of it at a time."""
    rows, logs = np.arange(2**side)[:, None] >> np.arange(side) & 1, np.zeros(2**side)
    for line in range(side):
        step = np.zeros((2**side, 2**side))
        for factor in (f for f in model.factors if f.variables[-1] // side == line):
            at = [
                rows[:, v % side][(..., None) if v // side < line else None]
                for v in factor.variables
            ]
            step = step + np.log(factor.values)[tuple(at)]
        logs = logsumexp(logs[:, None] + step, axis=0) if line else step[0]
    return logsumexp(logs)


@pytest.mark.parametrize("strength", [1, 60])
def test_tables_of_many_blocks_in_numbers_and_in_logarithms(strength):
    model = grid(10, strength)
    whole = model.log_partition()
    assert whole == pytest.approx(by_transfer_matrix(model, 10), rel=1e-13)
    found = model.marginals()
    for v in (0, 44, 97):
        assert found[v][1] == pytest.approx(np.exp(model.log_partition({v: 1}) - whole), abs=1e-11)
    corners = model.query([0, 99])[0, 1]
    assert corners == pytest.approx(np.exp(model.log_partition({0: 0, 99: 1}) - whole), abs=1e-11)


def test_a_variable_of_thousands_of_states():
    table = np.random.default_rng(0).random((3000, 3))
    model = lk.MarkovRandomField([lk.Factor({"a": range(3000), "b": range(3)}, table)])
    assert_allclose(model.marginals()["a"].values, table.sum(axis=1) / table.sum())


@pytest.mark.parametrize("half", [100, 2000])
def test_trap_12_much_evidence(half):
    children = [f"x{k}" for k in range(2 * half)]
    lines = [[0.99, 0.01], [0.98, 0.02]]
    net = lk.BayesianNetwork(
        dict.fromkeys(["C", *children], BINARY),
        dict.fromkeys(children, "C"),
        {"C": [0.3, 0.7]}
        | {name: lines[:: 1 if k < half else -1] for k, name in enumerate(children)},
    )
    evidence = dict.fromkeys(children, 1)
    assert_allclose(net.query("C", evidence).values, [0.3, 0.7], rtol=1e-9)
    assert net.log_partition(evidence) == pytest.approx(half * np.log(0.0002))
    assert net.most_probable(evidence) == {"C": 1}
    assert net.sample(4000, evidence, random_state=0)["C"].astype(int).mean() == pytest.approx(
        0.7, abs=0.03
    )
    assert_allclose(
        net.predict_proba(pd.DataFrame([evidence] * 2), "C"), [[0.3, 0.7]] * 2, rtol=1e-9
    )


def test_trap_15_impossible_evidence_away_from_the_query():
    tables = {"A": [0.5, 0.5], "B": np.eye(2), "C": [[0.9, 0.1], [0.2, 0.8]]}
    net = lk.BayesianNetwork(dict.fromkeys("ABC", BINARY), {"B": "A", "C": "B"}, tables)
    for method in ("exact", "loopy", "mean-field", "gibbs", "likelihood-weighting"):
        with pytest.raises(lk.ImpossibleEvidence, match="A=0, B=1 has probability 0"):
            net.query("C", {"A": 0, "B": 1}, method=method)
    with pytest.raises(lk.ImpossibleEvidence, match="Row 1: The evidence A=0, B=1"):
        net.predict_proba(pl.DataFrame({"A": [0, 0], "B": [None, 1]}), "C")
    assert net.log_partition({"A": 0, "B": 1}) == -np.inf
    assert net.query("C", {"A": 0}, do={"B": 1})[1] == pytest.approx(0.8)


def test_trap_20_repeated_factors_and_states_in_another_order():
    twice = lk.MarkovRandomField([lk.Factor({"A": BINARY, "B": BINARY}, [[3, 1], [1, 1]])] * 2)
    assert (np.exp(twice.log_partition()), twice.query("A")[0]) == pytest.approx((12, 5 / 6))
    f = lk.Factor({"A": ["lo", "hi"]}, [0.3, 0.7])
    g = lk.Factor({"A": ["hi", "lo"], "B": BINARY}, [[0.2, 0.8], [0.9, 0.1]])
    assert_allclose(lk.MarkovRandomField([f, g]).query("B").values, [0.41, 0.59])
    assert_allclose((f * g).marginal("B").values, [0.41, 0.59])


@pytest.mark.parametrize("length", [40, 20_000])
def test_trap_23_the_most_probable_state_of_a_chain(length):
    tables = {0: [0.6, 0.4]} | dict.fromkeys(range(1, length), ((0.9, 0.1), (0.2, 0.8)))
    net = lk.BayesianNetwork(
        dict.fromkeys(tables, BINARY), {v: v - 1 for v in range(1, length)}, tables
    )
    best = net.most_probable()
    assert best == dict.fromkeys(range(length), 0)
    assert net.log_partition(best) == pytest.approx(np.log(0.6) + (length - 1) * np.log(0.9))


@pytest.mark.parametrize(
    ("side", "options", "size"),
    [(12, {"memory": 1e5}, r"0\.00"), (35, {}, r"[\d,]+"), (80, {}, "more than")],
)
def test_too_large_a_tree_is_refused_with_its_size_and_the_other_methods(side, options, size):
    with pytest.raises(
        MemoryError, match=rf"would take {size}.* GB.*'loopy', 'mean-field' or 'gibbs'"
    ):
        grid(side, 1).marginals(**options)


def test_evidence_can_make_a_large_model_easy():
    model = grid(70, 1)
    evidence = {v: 1 for v in range(4900) if v % 70 % 5 == 0}
    rows = pd.DataFrame([evidence] * 2)
    assert_allclose(model.predict_proba(rows, 72).iloc[1], model.marginals(evidence)[72].values)


def test_threads_and_copies_share_a_model():
    model = grid(8, 1)
    expected = [model.marginals({v: 1})[63].values for v in range(16)]
    with ThreadPoolExecutor(4) as pool:
        copy = pickle.loads(pickle.dumps(model))
        assert_allclose(
            list(pool.map(lambda v: copy.marginals({v: 1})[63].values, range(16))), expected
        )
    rows = model.sample(3000, random_state=0).iloc[:, ::3]
    with lk.config(threads=1):
        alone = model.predict_proba(rows, 1)
    with lk.config(threads=3):
        assert model.predict_proba(rows, 1).equals(alone)


def test_many_leaves_do_not_inflate_the_memory_that_is_asked_for():
    hubs = lk.Factor(dict.fromkeys(range(11), BINARY), np.ones([2] * 11))
    leaves = [lk.Factor({v % 11: BINARY, v: BINARY}, np.eye(2)) for v in range(11, 5000)]
    assert lk.MarkovRandomField([hubs, *leaves]).query(99, memory=1e7)[0] == pytest.approx(0.5)
