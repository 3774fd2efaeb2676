import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import likelier as lk


@pytest.fixture
def penguins(likelier):
    table = pd.read_csv(files("likelier.cli") / "data/penguins.csv")[::3]
    table.to_csv("penguins.csv", index=False)
    return table


@pytest.fixture
def fitted(likelier, penguins):
    assert likelier("fit penguins.csv --target species --model svm").status == 0
    return penguins


def test_the_demo_runs_and_leaves_nothing_behind(likelier):
    run = likelier("demo")
    assert run.status == 0
    assert "baseline" in run.out
    assert "p_Gentoo" in run.out
    assert list(Path().iterdir()) == []


def test_classes_come_with_probabilities(likelier, fitted):
    table = likelier("predict model.lk penguins.csv --keep species").table
    assert list(table) == ["prediction", "p_Adelie", "p_Chinstrap", "p_Gentoo", "species"]
    assert (table["prediction"] == fitted["species"].to_numpy()).mean() > 0.97
    assert_allclose(
        table.iloc[:, 1:4], lk.load("model.lk").predict_proba(fitted.drop(columns="species"))
    )


def test_numbers_come_with_intervals_and_blank_targets_are_counted(likelier, penguins):
    run = likelier("fit penguins.csv --target body_mass_g --ignore year --json --out mass.lk")
    report = json.loads(run.out)
    assert (report["task"], report["rows"], run.err) == (
        "regression",
        114,
        "Left out 1 row where 'body_mass_g' is blank.\n",
    )
    assert "year" not in report["features"]

    wide, narrow = (
        likelier(f"predict mass.lk penguins.csv --level {level}").table for level in (0.9, 0.5)
    )
    assert list(wide) == ["prediction", "lower", "upper"]
    assert (wide["lower"] < narrow["lower"]).all()
    assert (
        penguins["body_mass_g"].reset_index(drop=True).between(wide["lower"], wide["upper"]).mean()
        > 0.85
    )


@pytest.mark.parametrize("name", ["data.csv.gz", "data.parquet"])
def test_every_format_gives_the_same_model_and_output(likelier, fitted, name):
    expected = likelier("predict model.lk penguins.csv").table
    fitted.to_parquet(name) if name.endswith("parquet") else fitted.to_csv(name, index=False)
    assert likelier(f"fit {name} --target species --model svm").status == 0
    assert likelier(f"predict model.lk {name} --out out.{name}") == (0, "", "")
    assert_frame_equal(
        (pd.read_parquet if name.endswith("parquet") else pd.read_csv)(f"out.{name}"), expected
    )


def test_columns_match_by_name_and_kept_ones_are_copied_as_they_are(likelier, fitted):
    expected = likelier("predict model.lk penguins.csv").table
    shuffled = fitted.iloc[:, ::-1].rename(columns=str.upper).assign(tag="007")
    shuffled.to_csv("shuffled.csv", index=False)
    run = likelier("predict model.lk shuffled.csv --keep tag")
    assert_frame_equal(run.table.drop(columns="tag"), expected)
    assert run.out.endswith(",007\n")


def test_a_single_row_of_blanks_and_strangers_is_predicted(likelier, fitted):
    fitted[:1].assign(island="Atlantis", sex=None, bill_depth_mm=None).to_csv(
        "one.csv", index=False
    )
    run = likelier("predict model.lk one.csv")
    assert len(run.table) == 1
    assert "'island'" in run.err
    assert "'Atlantis'" in run.err


def test_whole_numbers_as_classes_are_written_as_whole_numbers(likelier, penguins):
    likelier("fit penguins.csv --target year --model baseline")
    assert likelier("predict model.lk penguins.csv").out.startswith(
        "prediction,p_2007,p_2008,p_2009\n2008,"
    )


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["007", "01"], ""),
        (["1.1", "1.10"], "--task classification"),
        (["1", "3+"], "--task classification"),
    ],
)
def test_classes_keep_their_spelling(likelier, labels, options):
    Path("t.csv").write_text("x,y\n" + f"0,{labels[0]}\n1,{labels[1]}\n" * 10)
    assert likelier(f"fit t.csv --target y --model baseline {options}").status == 0
    assert likelier("predict model.lk t.csv").out.startswith(
        "prediction,p_{},p_{}\n".format(*labels)
    )


def test_an_empty_row_between_others_is_counted_aloud(likelier):
    lk.save(lk.SVR().fit(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), [0, 1]), "model.lk")
    Path("t.csv").write_text("a,b\n0,0\n,\n1,1\n,\n")
    run = likelier("predict model.lk t.csv")
    assert (len(run.table), run.err[:20]) == (2, "Skipped 1 empty row ")


def test_names_from_the_file_cannot_steer_the_terminal(likelier, penguins):
    penguins.rename(columns={"sex": "\x1b[2J[bold]"}).to_csv("odd.csv", index=False)
    run = likelier("fit odd.csv --target nothing")
    assert "\x1b" not in run.err
    assert "[bold]" in run.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv --target species --out kept", "absent.csv: No such file"),
        (
            "fit penguins.csv --target specie --out kept",
            "no column 'specie'. Did you mean 'species'?",
        ),
        ("fit penguins.csv --target species --ignore wings --out kept", "no column 'wings'"),
        ("fit penguins.csv --target species --model oracle --out kept", "not 'oracle'"),
        ("fit penguins.csv --target species --out nowhere/model.lk", "nowhere: No such folder"),
        ("fit penguins.csv --target species --out penguins.csv", "would replace an input"),
        (
            "fit cut.csv.gz --target species --out kept",
            "cut.csv.gz cannot be read as a table: it is damaged",
        ),
        ("fit cut.parquet --target species --out kept", "cut.parquet is damaged"),
        ("predict absent.lk penguins.csv --out kept", "absent.lk: No such file"),
        ("predict cut.lk penguins.csv --out kept", "Cannot load cut.lk"),
        ("predict penguins.csv penguins.csv --out kept", "Cannot load penguins.csv"),
        ("predict model.lk narrow.csv --out kept", "no column 'island'"),
        ("predict model.lk penguins.csv --level 90 --out kept", "--level"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(likelier, penguins, line, cause):
    lk.save(lk.SVC().fit(penguins[["island", "year"]], penguins["species"]), "model.lk")
    penguins[["year", "sex"]].to_csv("narrow.csv", index=False)
    penguins.to_csv("cut.csv.gz")
    penguins.to_parquet("cut.parquet")
    for cut, whole in [("cut.lk", "model.lk"), ("cut.csv.gz",) * 2, ("cut.parquet",) * 2]:
        Path(cut).write_bytes(Path(whole).read_bytes()[:-100])
    Path("kept").write_text("earlier output")
    before = {path: path.read_bytes() for path in Path().iterdir()}

    run = likelier(line)
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert cause in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_letter_on_its_usual_split(likelier, data_folder):
    table = pd.read_csv(data_folder / "tables/letter.csv.gz")
    table[:16000].to_csv("train.csv", index=False)
    table[16000:].to_csv("test.csv", index=False)
    assert likelier("fit train.csv --target lettr --model svm").status == 0
    found = likelier("predict model.lk test.csv --keep lettr").table
    assert np.mean(found["prediction"] == found["lettr"]) >= 0.97
