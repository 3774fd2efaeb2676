import itertools

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import likelier as lk
from tests.graphical.oracles import grid, joint, marginal, random_model

STATES = {"rain": ["no", "yes"], "grass": ["dry", "wet"]}


def lawn(parents=None, **tables):
    tables = {"rain": [0.8, 0.2], "grass": [[0.75, 0.25], [0, 1]]} | tables
    return lk.BayesianNetwork(STATES, parents or {"grass": ["rain"]}, tables)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"wet": [1, 0.25], "dry": [0, 0.75]}, ["yes", "no"]),
        {
            "yes": pd.Series({"wet": 1, "dry": 0}),
            "no": lk.Factor({"grass": ["wet", "dry"]}, [0.25, 0.75]),
        },
        {"yes": {"wet": 1, "dry": 0}, ("no",): [0.75, 0.25]},
        lk.Factor({"grass": ["wet", "dry"], "rain": ["yes", "no"]}, [[1, 0.25], [0, 0.75]]),
    ],
)
def test_tables_are_matched_by_name(table):
    assert lawn(grass=table).tables["grass"].values.tolist() == [[0.75, 0.25], [0, 1]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lawn({"grass": "rain", "rain": "grass"}), "cycle: '.*' -> '.*' -> "),
        (lambda: lawn(grass=[[0.75, 0.25], [0.1, 1]]), "'grass' for rain=yes sum to 1.1"),
        (lambda: lawn(rain=[0.5, 0.49]), "sum to 0.99"),
        (lambda: lawn(rain=[1.5, -0.5]), "has -0.5"),
        (lambda: lawn(grass={"no": [1, 0]}), "no line for rain=yes"),
        (
            lambda: lawn(grass={"nope": [1, 0]}),
            "'rain' has no state 'nope'. Its states are 'no', 'yes'",
        ),
        (lambda: lawn(grass=[0.5, 0.5]), r"shape \(2,\).*\(2, 2\)"),
        (lambda: lawn({"grass": "snow"}), "no variable 'snow'. The variables are 'rain', 'grass'"),
        (lambda: lawn().query("rain", {"grass": 1}), "'grass' has no state 1"),
        (lambda: lawn().query("rain", {"grass": {"wet": 1}}), "no number for the state 'dry'"),
        (lambda: lawn().query(["rain", "rain"]), "'rain' twice"),
        (
            lambda: lawn().predict_proba(pd.DataFrame({"gras": ["wet"]}), "rain"),
            "no variable 'gras'",
        ),
        (lambda: lawn().predict_proba(pd.DataFrame({"grass": ["wet", "x"]}), "rain"), "Row 1.*'x'"),
        (lambda: lk.Factor({"a": ["x", "x"]}, [1, 1]), "'x' twice"),
        (lambda: lk.Factor(STATES, pd.DataFrame(np.eye(2))), "has labels"),
        (lambda: lk.Factor({"a": "xy"}, [1, 1]), "must be a list"),
        (lambda: lk.Factor({"a": [1, 2]}, [1, 1]) * lk.Factor({"a": [2, 3]}, [1, 1]), "in another"),
    ],
)
def test_mistakes_are_refused_by_name(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_rounding_is_taken_out_and_nothing_can_be_changed():
    given = np.array([0.3333, 0.6666])
    net = lawn(rain=given)
    given[:] = 0
    assert net.query("rain")["no"] == pytest.approx(1 / 3, abs=1e-15)
    with pytest.raises(AttributeError):
        net.states = {}
    with pytest.raises(TypeError):
        net.states["rain"] = ()
    with pytest.raises(ValueError, match="read-only"):
        net.tables["rain"].values[0] = 1


def test_booleans_and_numbers_from_a_csv_find_their_states():
    states = {"a": ["TRUE", "FALSE"], "b": ["2", "1"], "c": ["x", "y"]}
    table = np.array([[[1, 0], [0.9, 0.1]], [[0.2, 0.8], [0, 1]]])
    net = lk.BayesianNetwork(
        states, {"c": ["a", "b"]}, {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": table}
    )
    rows = pd.DataFrame({"a": [True, False], "b": [1.0, np.nan]}, index=[7, 3])
    assert net.predict_proba(rows, "c")["x"].to_dict() == pytest.approx({7: 0.9, 3: 0.1})


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_separation_in_the_graph_is_independence_in_the_joint_table(directed, seed):
    model, pairs = random_model(seed, directed, n=5)
    weights, names = joint(model, pairs), model.variables
    for a, b in itertools.combinations(range(5), 2):
        for size in range(4):
            for known in itertools.combinations(sorted(set(range(5)) - {a, b}), size):
                p = marginal(weights, a, b, *known)
                holds = np.allclose(p * p.sum((0, 1)), p.sum(1)[:, None] * p.sum(0), 1e-9, 0)
                is_separated = model.is_independent(names[a], names[b], [names[v] for v in known])
                assert holds == is_separated or (holds and 1 in weights.shape)
        rest = [name for name in names if name not in (names[a], names[b])]
        assert (names[b] in model.markov_blanket(names[a])) != model.is_independent(
            names[a], names[b], rest
        )


def test_a_collider_and_its_moral_graph():
    tables = {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": np.eye(2)[[[0, 1], [1, 1]]], "d": np.eye(2)}
    net = lk.BayesianNetwork(dict.fromkeys("abcd", (0, 1)), {"c": ["a", "b"], "d": ["c"]}, tables)
    assert net.is_independent("a", "b")
    assert not net.is_independent("a", "b", given="d")
    assert net.edges == (("a", "c"), ("b", "c"), ("c", "d"))
    assert net.moralize().edges == (("a", "b"), ("a", "c"), ("b", "c"), ("c", "d"))
    assert_allclose(net.moralize().query("a", {"d": 1}).values, [1 / 3, 2 / 3])


@pytest.mark.parametrize("model", [random_model(3, True, n=12)[0], grid(3, 1)])
def test_a_drawing_has_separate_boxes_whose_bars_are_the_marginals(model):
    mpl.use("Agg")
    evidence = {model.variables[1]: model.states[model.variables[1]][0]}
    ax = model.plot(evidence)
    rectangles = [patch for patch in ax.patches if isinstance(patch, mpl.patches.Rectangle)]
    boxes = [patch.get_bbox() for patch in rectangles if patch.get_width() > 1]
    bars = [patch.get_width() for patch in rectangles if patch.get_width() < 1]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(model.variables)
    assert_allclose(2 * np.array(bars), model.marginals(evidence).to_frame()["probability"])
    assert len(ax.patches) - len(rectangles) == len(model.edges)
    mpl.pyplot.close(ax.figure)


def test_tuples_can_name_variables_and_give_soft_evidence():
    field = lk.MarkovRandomField([lk.Factor({(0, 0): [0, 1], (0, 1): [0, 1]}, np.eye(2))])
    assert field.query((0, 0), {(0, 1): (1, 3)})[True] == 0.75
    assert not field.is_independent((0, 0), (0, 1))
    assert_allclose(field.log_probability(field.sample(2)), np.log(0.5))


def test_a_state_that_pandas_read_as_a_blank_is_noticed():
    field = lk.MarkovRandomField([lk.Factor({"flow": ["None", "Some"]}, [1, 1])])
    with pytest.warns(UserWarning, match="never its state 'None'"):
        field.log_probability(pd.DataFrame({"flow": ["Some", None]}))
