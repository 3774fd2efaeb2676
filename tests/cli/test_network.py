import json
from pathlib import Path

import pytest

import likelier as lk


@pytest.fixture(autouse=True)
def _lawn(likelier):
    states = {"rain": ["<1", ">=1"], "wet grass": ["no", "yes"]}
    tables = {"rain": [0.8, 0.2], "wet grass": [[0.75, 0.25], [0, 1]]}
    lk.BayesianNetwork(states, {"wet grass": "rain"}, tables).write("lawn.bif")


def test_a_query_is_a_table_or_json(likelier):
    shown = likelier("network", "query", "lawn.bif", "rain", "--evidence", "wet grass=yes").out
    assert shown.splitlines() == ["rain", "  <1   0.5000  ##########", "  >=1  0.5000  ##########"]
    found = json.loads(likelier("network", "query", "lawn.bif", "--do", "rain=>=1", "--json").out)
    assert found["exact"]
    assert found["marginals"]["wet grass"] == {"no": 0, "yes": 1}
    assert (
        "Approximate, by gibbs" in likelier("network", "query", "lawn.bif", "--method", "gibbs").out
    )


def test_a_converted_file_gives_the_same_answers(likelier):
    expected = likelier("network", "query", "lawn.bif").out
    assert likelier("network", "convert", "lawn.bif", "lawn.xdsl.gz").status == 0
    assert likelier("network", "query", "lawn.xdsl.gz").out == expected
    likelier("network", "convert", "lawn.bif", "lawn.uai")
    Path("lawn.evid").write_text("1 1 1")
    found = likelier("network", "query", "lawn.uai", "0", "--evidence-file", "lawn.evid", "--json")
    assert json.loads(found.out)["marginals"] == {"0": {"0": 0.5, "1": 0.5}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["query", "lawn.bif", "snow"], "no variable 'snow'"),
        (["query", "lawn.bif", "--evidence", "rain"], "VARIABLE=STATE"),
        (["query", "lawn.bif", "--evidence", "rain=2"], "Its states are '<1', '>=1'"),
        (["query", "lawn.bif", "--evidence", "rain=<1", "--evidence", "rain=>=1"], "two states"),
        (
            ["query", "lawn.bif", "--evidence", "rain=>=1", "--evidence", "wet grass=no"],
            "probability 0",
        ),
        (["query", "absent.bif"], "absent.bif: No such file"),
        (["convert", "lawn.bif", "lawn.bif"], "is the input"),
        (["convert", "lawn.bif", "lawn.csv"], "must end in"),
    ],
)
def test_a_mistake_is_one_line(likelier, arguments, message):
    run = likelier("network", *arguments)
    assert (run.status, run.out, len(run.err.splitlines())) == (1, "", 1)
    assert message in run.err


def test_a_network_is_learned_from_a_table_and_then_takes_numbers(likelier):
    rows = [f"{k},{k % 40 + 0.5},{'' if k % 9 == 0 else k % 40 >= 20}" for k in range(400)]
    Path("lawn.csv").write_text("\n".join(["id,rain,wet", *rows]))
    assert "'id' numbers its rows" in likelier("network learn lawn.csv --out net.xdsl").err
    line = "network learn lawn.csv --out net.xdsl --ignore id --bins 4"
    assert "  rain -- wet\n" in likelier(line, "--require", "Rain -> wet").out
    assert json.loads(likelier(line, "--json").out)["blanks"] == 45
    found = json.loads(likelier("network query net.xdsl wet --evidence rain=33 --json").out)
    assert found["marginals"]["wet"]["True"] > 0.95
    assert "'PARENT->CHILD'" in likelier(line, "--forbid", "rain-").err
