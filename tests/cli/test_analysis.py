"""What `fit`, `predict` and `explore` notice about a table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from likelier.io import table_file


@pytest.fixture
def sales(likelier, rng):
    days = rng.integers(700, size=200)
    table = pd.DataFrame(
        {
            "id": np.arange(200),
            "country": "NZ",
            "day": (pd.Timestamp("2025-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
            "shop": rng.choice(list("ABCDEFGH"), 200),
            "amount": (days / 100 + rng.normal(size=200)).round(2),
        }
    )
    table.to_csv("sales.csv", index=False)
    return table


def test_useless_columns_are_set_aside_dates_are_used_and_a_leak_is_pointed_out(likelier, sales):
    run = likelier("fit sales.csv --target amount --model ridge --json")
    found = json.loads(run.out)
    assert (found["features"], list(found["set_aside"])) == (["day", "shop"], ["id", "country"])
    assert "Set 'id' aside" in run.err
    assert found["table"][0]["r2"] > 0.7
    sales.assign(tax=0.15 * sales["amount"]).to_csv("leak.csv", index=False)
    run = likelier("fit leak.csv --target amount --model ridge --use id --json")
    assert "'tax' alone all but gives 'amount' away" in run.err
    assert "id" in json.loads(run.out)["features"]


def test_folds_follow_a_group_or_time(likelier, sales):
    def fit(options):
        return json.loads(
            likelier(f"fit sales.csv --target amount --model tree --json {options}").out
        )

    assert fit("--group shop --time-budget 60")["features"] == ["day"]
    assert fit("--time day")["table"][0]["r2"] < 0.1 < fit("")["table"][0]["r2"]


@pytest.mark.parametrize("model", ["logistic", "tree", "tan", "naive_bayes"])
def test_labels_that_differ_by_case_are_settled_by_the_user(likelier, sales, model):
    sales.assign(amount=sales["amount"] > 3).to_csv("clean.csv", index=False)
    sales.loc[7, "shop"] = sales.loc[7, "shop"].lower()
    sales.assign(amount=sales["amount"] > 3).to_csv("typed.csv", index=False)
    line = f"fit typed.csv --target amount --model {model}"
    assert "in data row 8" in likelier(line).err
    assert likelier(line, "--case", "merge").status == 0
    assert "--case merge" in likelier("predict model.lk typed.csv").err
    expected = likelier("predict model.lk clean.csv").table
    assert_frame_equal(likelier("predict model.lk typed.csv --case merge").table, expected)
    assert "does not know in 1 row" in likelier("predict model.lk typed.csv --case keep").err


def test_totals_without_a_label_are_noticed(likelier, sales):
    table = sales[["shop", "amount"]].assign(amount=sales["amount"].abs())
    table.loc[200] = None, table["amount"].sum()
    table.to_csv("totals.csv", index=False)
    assert "the sum of the others" in likelier("fit totals.csv --target amount").err
    run = likelier("fit totals.csv --target amount --skip-last 1 --model ridge --json")
    assert json.loads(run.out)["rows"] == 200


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_batches_give_the_whole_files_predictions(likelier, sales, monkeypatch, out):
    likelier("fit sales.csv --target amount --model ridge")
    expected = likelier("predict model.lk sales.csv --keep id").table
    monkeypatch.setattr(table_file, "_CELLS_PER_BATCH", 1)
    sales.loc[150:, "shop"] = None
    sales.to_csv("sales.csv", index=False)
    assert likelier(f"predict model.lk sales.csv --keep id --skip-last 70 --out {out}").status == 0
    found = (pd.read_csv if out.endswith("csv") else pd.read_parquet)(out).astype({"id": int})
    assert_frame_equal(found, expected[:130])
    Path("sales.csv").write_text(Path("sales.csv").read_text() + "1,NZ,soon,A,1\n")
    assert "'soon' in data row 201" in likelier(f"predict model.lk sales.csv --out {out}").err
    assert len((pd.read_csv if out.endswith("csv") else pd.read_parquet)(out)) == 130


def test_explore_finds_what_was_planted(likelier, rng):
    kind = rng.random(600) < 0.3
    x, z = rng.normal(size=(2, 600)) + 6 * kind
    table = pd.DataFrame({"x": x, "y": x + 0.01 * rng.normal(size=600), "z": z, "kind": kind})
    table["coin"] = rng.choice(["heads", "tails"], 600)
    table.loc[41, "z"] = -9
    table.to_csv("t.csv", index=False)
    found = json.loads(likelier("explore t.csv --json").out)
    assert found["cluster_shares"] == pytest.approx([0.7, 0.3], abs=0.05)
    assert found["least_likely_rows"][0] == 42
    assert found["intrinsic_dimension"]["estimate"] == pytest.approx(2, abs=0.4)
    assert found["variance_shares"][2] < 1e-3
    edges = [set(edge) for edge in found["directed"] + found["undirected"]]
    assert {"x", "y"} in edges
    assert not any("coin" in edge for edge in edges)
    table[["kind", "coin"]].to_csv("words.csv", index=False)
    assert "no clusters" in likelier("explore words.csv --report words.html").out


def test_intervals_cover_nine_tenths_of_california(likelier, data_folder):
    table = pd.read_csv(data_folder / "tables/california_housing.csv.gz").sample(
        frac=1, random_state=0
    )
    table[:5000].to_csv("train.csv", index=False)
    table[5000:].to_csv("test.csv", index=False)
    assert likelier("fit train.csv --target median_house_value").status == 0
    found = likelier("predict model.lk test.csv --keep median_house_value").table
    assert (
        0.88 <= found["median_house_value"].between(found["lower"], found["upper"]).mean() <= 0.92
    )


def test_help_explains_and_completion_is_offered(likelier):
    assert "--show-completion" in likelier("--help").out
    assert "Reading the table" in likelier("explore --help").out
