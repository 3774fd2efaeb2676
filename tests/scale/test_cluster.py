"""On worker processes: the same results, from summaries alone, also when a worker dies."""

import json
import os
import signal
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import get_task_stream
from sklearn.base import clone, is_classifier
from typer.testing import CliRunner

import likelier as lk
from likelier.cli.commands import app
from tests.contract.subjects import assert_same, outputs

COUNTS = (0, 30_000, 1, 0, 9_999, 20_000)
MODELS = [
    lk.Ridge(),
    lk.LogisticRegression(C=float("inf")),
    lk.PCA(2),
    lk.KMeans(3, random_state=0),
    lk.GaussianMixture(2, random_state=0),
    lk.MultivariateNormal(),
]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 6)) + 6 * rng.integers(0, 3, (60_000, 1))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=60_000)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_cluster_gives_the_fit_in_memory(model, rows, client):
    X, y = rows[0], rows[1] > 0 if is_classifier(model) else rows[1]
    parts = da.from_array(X, (COUNTS, 6)).persist()
    with get_task_stream(client) as stream:
        found = clone(model).fit(parts, y)
    merged = [task["nbytes"] for task in stream.data if "likelier" in str(task["key"])]
    assert np.median(merged) < 5000
    lazy = {name: values.compute() for name, values in outputs(found, parts).items()}
    assert_same(lazy, outputs(clone(model).fit(X, y), X), 1e-7)


def test_a_worker_may_be_killed_in_the_middle_of_a_fit(rows, client, tmp_path):
    X, y = rows[0], rows[1] > 0
    visits, done = str(tmp_path / "visits"), str(tmp_path / "killed")

    def load(part):
        with Path(visits).open("a") as log:
            log.write(".")
        if Path(visits).stat().st_size > 14 and not Path(done).exists():
            Path(done).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    parts = da.from_array(X, (COUNTS, 6)).map_blocks(load, meta=X[:0])
    found = lk.LogisticRegression().fit(parts, y)
    assert Path(done).exists()
    np.testing.assert_allclose(found.coef_, lk.LogisticRegression().fit(X, y).coef_, 1e-9)
    client.wait_for_workers(2)


def test_compare_spreads_its_folds(rows, client):
    X, y = rows[0][:500], rows[1][:500]
    with joblib.parallel_config("dask"), get_task_stream(client) as stream:
        found = lk.compare(X, y, models=["ridge"])
    assert len(stream.data) >= 2
    pd.testing.assert_frame_equal(found.scores, lk.compare(X, y, models=["ridge"]).scores)


@pytest.fixture
def folder(rows, tmp_path, monkeypatch):
    X, y = rows[0][:6000], rows[1][:6000]
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(g=np.where(y > 2, "p", "q"), y=y)
    frame.loc[::50, "a"] = frame.loc[:6, "y"] = np.nan
    frame["label"] = np.where(y > 0, "up", "down")
    dd.from_pandas(frame, 4).to_parquet(tmp_path / "parts", write_index=False)
    monkeypatch.setattr("likelier.cli.streaming._SAMPLE_CELLS", 9000)
    monkeypatch.chdir(tmp_path)
    return frame


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize(
    ("target", "other", "model"), [("y", "label", "ridge"), ("label", "y", "logistic")]
)
def test_the_command_streams_a_folder(folder, cluster, target, other, model, is_remote):
    words = f"fit parts --target {target} --ignore {other} --model {model} --json".split()
    words += ["--scheduler", cluster.scheduler.address] * is_remote
    result = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    known = folder.dropna(subset=target)
    assert result["rows"] < 1500 < result["rows_fitted"] == len(known)
    saved, X = lk.load("model.lk"), known[list("abcdefg")]
    expected = clone(getattr(saved, "regressor_", saved)).fit(X, known[target])
    name = "predict" if model == "ridge" else "predict_proba"
    np.testing.assert_allclose(getattr(saved, name)(X), getattr(expected, name)(X), atol=1e-7)


def test_a_model_that_cannot_stream_is_refused_a_cluster(folder):
    words = ["fit", "parts", "--target", "y", "--model", "tree", "--scheduler", "nowhere"]
    with pytest.raises(ValueError, match="among lasso, logistic, naive_bayes, ridge"):
        CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.parametrize("model", ["ridge", "tree"])
def test_subfolders_that_name_a_value_become_a_column(folder, model):
    folder[["b", "g", "y"]].to_parquet("by_key", partition_cols=["g"])
    words = f"fit by_key --target y --model {model} --json".split()
    result = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert result["features"] == ["b", "g"]
    low, high = lk.load("model.lk").predict(pd.DataFrame({"b": 0.0, "g": ["q", "p"]}))
    assert high > low + 2
