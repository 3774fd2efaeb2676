"""Fits on memory maps and Dask's collections equal those in memory, and never hold the rows."""

import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import likelier as lk
from tests.contract.subjects import (
    OUTPUTS,
    assert_same,
    each,
    mixed_table,
    outputs,
    sample,
    takes_categories,
)

UNEVEN = (0, 70, 1, 0, 29, 20, 0)
FREE = float("inf")


@pytest.fixture
def estimator(request):
    return clone(request.param)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def cut(X, counts=UNEVEN):
    return da.from_array(X, (counts, *X.shape[1:]))


def cut_frame(frame, counts=UNEVEN):
    ends = np.cumsum(counts)
    parts = [dask.delayed(frame[end - n : end]) for end, n in zip(ends, counts, strict=True)]
    return dd.from_delayed(parts, frame[:0])


def streams(estimator):
    if isinstance(estimator, lk.BayesClassifier):
        return estimator.density is None
    return estimator._streams and not isinstance(estimator, lk.BayesianNetworkLearner)


def weights_for(estimator):
    return {} if isinstance(estimator, lk.TableEncoder) else {"sample_weight": np.arange(120) % 3}


@each(streams)
def test_a_fit_on_uneven_and_empty_parts_equals_the_fit_in_memory(estimator):
    (X, y), weights = sample(estimator), weights_for(estimator)
    expected = outputs(clone(estimator).fit(X, y, **weights), X)
    lazy = {name: da.from_array(values, 50) for name, values in weights.items()}
    assert_same(outputs(estimator.fit(cut(X), da.from_array(y, 33), **lazy), X), expected, 1e-7)


@each(lambda estimator: streams(estimator) and takes_categories(estimator))
def test_a_frame_may_have_a_level_in_one_part_alone(estimator):
    X, y = sample(estimator)
    table = mixed_table(X)
    table.loc[110:113, "colour"] = "amber"
    expected = outputs(clone(estimator).fit(table, y), table)
    whole = cut_frame(table.assign(y=y))
    assert_same(outputs(estimator.fit(whole[list(table)], whole["y"]), table), expected, 1e-6)


@each(lambda estimator: not streams(estimator))
def test_the_others_say_that_they_need_all_rows(estimator):
    X, y = sample(estimator)
    with pytest.raises(ValueError, match="needs all the rows at once"):
        estimator.fit(cut(X), y)


@each(lambda estimator: any(hasattr(estimator, name) for name in OUTPUTS))
def test_every_output_is_lazy(estimator):
    X, y = sample(estimator)
    table = mixed_table(X) if takes_categories(estimator) else X
    for rows, parts in ((X, cut(X)), (table, cut(X) if table is X else cut_frame(table))):
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("It computed.")):
            lazy = outputs(estimator.fit(rows, y), parts)
        assert all(isinstance(result, da.Array) for result in lazy.values())
        assert_same(*dask.compute(lazy), outputs(estimator, rows), 1e-5)


@pytest.mark.parametrize(
    "model",
    [
        lk.LinearRegression(std_errors="robust"),
        lk.LinearRegression(positive=True),
        lk.LogisticRegression(C=FREE, class_weight="balanced"),
        lk.LogisticRegression(firth=True),
        lk.PoissonRegressor(alpha=0, std_errors="robust"),
        lk.BayesianLogisticRegression(method="variational"),
        lk.BayesianRidge(),
    ],
    ids=repr,
)
def test_summaries_are_the_same_far_from_the_origin(model):
    X, y = sample(model)
    X, y = (
        X + np.array([1.7e9, 0, 0, 0]),
        np.where(y > 0, "yes", "no") if is_classifier(model) else y,
    )
    ours, expected = clone(model).fit(cut(X), y), clone(model).fit(X, y)
    np.testing.assert_allclose(ours.coef_, expected.coef_, 1e-7, 1e-10)
    assert ours.score(cut(X), cut(y)) == pytest.approx(expected.score(X, y), 1e-6)
    if expected.uncertainty_ is not None:
        pd.testing.assert_frame_equal(ours.summary(), expected.summary(), rtol=1e-6)


def test_separation_and_collinearity_are_named():
    X, y = np.r_[np.zeros(114), np.ones(6)][:, None], np.r_[np.tile([0, 1], 57), np.ones(6)]
    with pytest.warns(lk.SeparationWarning, match="'x0' alone separates"):
        lk.LogisticRegression(C=FREE).fit(cut(X), y)
    with pytest.warns(lk.CollinearityWarning):
        lk.LinearRegression().fit(cut(np.hstack([X, X])), y)


@pytest.mark.parametrize(
    "model",
    [lk.GaussianMixture(2, random_state=0), lk.MultivariateNormal(), lk.Normal(), lk.PCA(2)],
    ids=repr,
)
def test_blanks(model):
    X = sample(model)[0]
    X[::7, 1] = X[::5, 2] = np.nan
    assert_same(outputs(clone(model).fit(cut(X)), X), outputs(model.fit(X), X), 1e-6)


@pytest.mark.parametrize("model", [lk.Ridge(), lk.KMeans(2), lk.PCA(), lk.Normal()], ids=repr)
def test_a_bad_cell_is_named_by_its_row_in_the_whole(model):
    X, y = sample(model)
    X[105, 2] = np.inf
    with pytest.raises(ValueError, match=r"Column 2 has an infinite value \(inf\) in row 105\."):
        model.fit(cut(X), y)


def test_bad_targets_and_settings_are_refused():
    X, y = sample(lk.Ridge())
    with pytest.raises(ValueError, match="y has 119 rows, and X has 120"):
        lk.Ridge().fit(cut(X), da.from_array(y[1:]))
    with pytest.raises(ValueError, match=r"y has a blank \(NaN\) in row 99"):
        lk.Ridge().fit(cut(X), np.where(np.arange(120) == 99, np.nan, y))
    with pytest.raises(ValueError, match="With these settings LinearRegression needs all"):
        lk.LinearRegression().fit(cut(X), y, clusters=np.arange(120) % 9)
    with pytest.raises(ValueError, match="needs all the rows at once"):
        lk.compare(cut(X), y)


@pytest.mark.parametrize("init", ["k-means++", "random", np.full((5, 4), 9.0)], ids=str)
def test_k_means_takes_the_same_steps(init):
    X = np.random.default_rng(1).normal(size=(120, 4)) + 1e6
    model = lk.KMeans(5, init=init, n_init=1, random_state=0, tol=0)
    expected, labels = clone(model).fit(X), model.fit_predict(cut(X))
    assert model.n_iter_ == expected.n_iter_
    assert model.inertia_ == pytest.approx(expected.inertia_)
    np.testing.assert_array_equal(labels.compute(), expected.labels_)


def test_network_tables_are_counted_from_parts():
    table = mixed_table(sample(lk.Ridge())[0])
    table.loc[::9, "colour"] = None
    model = lk.BayesianNetworkLearner([("colour", "a"), ("a", "flag"), ("b", "flag")])
    ours = clone(model).fit(cut_frame(table))
    np.testing.assert_allclose(ours.counts_, model.fit(table).counts_)
    assert ours.network_.states == model.network_.states


def test_a_level_that_the_sample_misses_is_found(monkeypatch):
    monkeypatch.setattr("likelier.core.placement.sampling.SAMPLE_CELLS", 1)
    frame = pd.DataFrame({"g": ["a", "b"] * 50_000, "k": np.arange(100_000) % 3})
    frame.loc[77_777] = "rare", 7
    parts = dd.from_pandas(frame, 3)
    assert lk.TableEncoder().fit(parts).schema_.columns[0].levels == ("a", "b", "rare")
    learner = lk.BayesianNetworkLearner([("g", "k")]).fit(parts)
    assert list(learner.network_.states["k"]) == [0, 1, 2, 7]


def test_a_pipeline_stays_lazy_and_may_give_frames():
    X, y = sample(lk.Ridge())
    table = mixed_table(X).mask(np.arange(480).reshape(120, 4) % 44 == 0)
    model = make_pipeline(lk.TableEncoder(), lk.Ridge()).set_output(transform="pandas")
    found = clone(model).fit(cut_frame(table), y)
    assert isinstance(found[0].transform(cut_frame(table)), dd.DataFrame)
    np.testing.assert_allclose(found.predict(cut_frame(table)), model.fit(table, y).predict(table))


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("map") / "X.npy"
    groups = rng.integers(0, 2, 400_000)
    np.save(path, (rng.normal(size=(400_000, 16)) + 3 * groups[:, None]).astype(np.float32))
    return np.load(path, mmap_mode="r"), 1.0 * (groups ^ (rng.random(400_000) < 0.1))


@pytest.mark.parametrize(
    "model",
    [
        lk.Ridge(),
        lk.Lasso(0.01),
        lk.LogisticRegression(),
        lk.PCA(3),
        lk.KMeans(2, random_state=0),
        lk.GaussianMixture(2, random_state=0),
        lk.BayesianGaussianMixture(n_components=2, random_state=0, tol=1),
        lk.MultivariateNormal(),
        lk.Normal(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_memory_map_is_not_loaded(model, mapped, monkeypatch):
    monkeypatch.setattr("likelier.core.placement.routing._CELLS_PER_PART", 2**17)
    X, y = mapped
    expected = outputs(clone(model).fit(np.array(X), y), X[:50])
    tracemalloc.start()
    with lk.config(threads=2):
        model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.6
    assert_same(outputs(model, X[:50]), expected, 1e-6)


def test_a_memory_map_is_read_whole_for_settings_that_need_that(mapped):
    X, y = mapped
    found = lk.LinearRegression().fit(X, y, clusters=np.arange(len(y)) % 20)
    assert "clustered in 20 groups" in found.summary().attrs["method"]


@pytest.mark.parametrize("move", ["shuffle", "sort_values", "set_index"])
def test_x_and_y_keep_one_order_through_a_shuffle(move, rng):
    frame = pd.DataFrame({"key": rng.integers(0, 50, 4000), "x": rng.normal(size=4000)})
    with dask.config.set(scheduler="threads"):
        moved = getattr(dd.from_pandas(frame.assign(y=2 * frame["x"]), 12), move)("key")
        model = lk.LinearRegression().fit(moved[["x"]], moved["y"])
        assert model.coef_ == pytest.approx([2])
        assert model.score(moved[["x"]], moved["y"]) == pytest.approx(1)
        clusters = lk.KMeans(2, random_state=0).fit(frame[["x"]])
        assert clusters.score(moved[["x"]]) == pytest.approx(-clusters.inertia_)
