"""Point 6: threads, forks, Ctrl-C, progress, the caller's arrays and memory."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import likelier as lk
from likelier.core import threads
from tests.contract.subjects import (
    affordable,
    assert_same,
    each,
    makes_indicators,
    outputs,
    refit,
    sample,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@each()
@pytest.mark.parametrize("n_rows", [900, 7000])
def test_any_thread_count_gives_the_same_numbers(estimator, n_rows):
    X, y = sample(estimator, affordable(estimator, n_rows))
    results = []
    for count in (1, 2, 5):
        with lk.config(threads=count):
            results.append(refit(estimator, X, y, X[:900]))
    assert_same(results[1], results[0])
    assert_same(results[2], results[0])


@each()
@pytest.mark.parametrize("way", ["n_jobs", "config", "OMP_NUM_THREADS"])
def test_one_thread_means_one_thread(estimator, way, monkeypatch):
    monkeypatch.setattr(threads._pool, "executor", None)  # any use of it now fails
    if way == "n_jobs" and "n_jobs" in estimator.get_params():
        estimator.set_params(n_jobs=1)
    elif way != "config":
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with lk.config(threads=1 if way == "config" else None):
        assert refit(estimator, *sample(estimator, 2000))


@each()
def test_several_threads_can_fit_and_share_a_model(estimator):
    X, y = sample(estimator, 900)
    expected, shared = refit(estimator, X, y), clone(estimator).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(outputs, shared, X) for _ in range(4)]
        jobs += [pool.submit(refit, estimator, X, y) for _ in range(4)]
    for job in jobs:
        assert_same(job.result(), expected)


@posix_only
@each()
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_trap_22_a_forked_child_finishes(estimator):
    X, y = sample(estimator, 2000, 5)
    with lk.config(threads=2):
        expected = refit(estimator, X, y)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: assert_same(refit(estimator, X, y), expected), daemon=True
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0


@posix_only
@each()
def test_ctrl_c_stops_a_fit_and_leaves_no_half_model(estimator):
    refit(estimator, *sample(estimator, affordable(estimator, 7000), 30))  # compile first
    X, y = sample(estimator, affordable(estimator, 100_000), 30)
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def fit_for_ever():
        threading.Timer(0.25, interrupt).start()
        while True:
            estimator.fit(X, y)

    with pytest.raises(KeyboardInterrupt):
        fit_for_ever()
    assert time.monotonic() - sent[0] < 1
    assert not hasattr(estimator, "n_features_in_") or outputs(estimator, X[:5])


@each()
def test_a_failed_fit_keeps_the_earlier_one(estimator):
    X, y = sample(estimator)
    expected = outputs(estimator.fit(X, y), X)
    with pytest.raises(ValueError, match="inf"):
        estimator.fit(np.full((len(X), 2), np.inf), y)
    assert_same(outputs(estimator, X), expected, 0)


@each(lambda estimator: "verbose" in estimator.get_params())
def test_verbose_shows_a_bar_and_the_default_is_silent(estimator, capsys):
    estimator.fit(*sample(estimator))
    assert tuple(capsys.readouterr()) == ("", "")
    estimator.set_params(verbose=True).fit(*sample(estimator))
    assert "100%" in capsys.readouterr().err


@each()
def test_the_callers_arrays_are_neither_changed_nor_kept(estimator):
    X, y = sample(estimator)
    X_given, y_given = X.copy(), y.copy()
    expected = refit(estimator, X, y)
    outputs(estimator.fit(X_given, y_given), X_given)
    np.testing.assert_array_equal(X_given, X)
    np.testing.assert_array_equal(y_given, y)

    estimator.fit(X_given, y_given)
    X_given[:], y_given[:] = 0, 0
    assert_same(outputs(estimator, X), expected, 0)


@each(makes_indicators)
def test_work_that_cannot_fit_is_refused_with_its_size(estimator):
    X, y = sample(estimator, 250_000)
    table = pd.DataFrame({"x": X[:, 0], "id": np.arange(len(X)).astype(str)})
    with pytest.raises(MemoryError, match=r"'id' has 250,000 levels.* GB.*max_levels"):
        refit(estimator, table, y)
