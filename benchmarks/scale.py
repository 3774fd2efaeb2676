"""Past memory: an 8 GB file, and a Dask cluster of two workers beside dask-ml."""

import statistics
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil

import likelier as lk

_ROWS, _COLUMNS, _GROUPS = 10_000_000, 100, 8
_MODELS = {
    "ridge": lambda: lk.Ridge(),
    "logistic": lambda: lk.LogisticRegression(),
    "PCA": lambda: lk.PCA(10),
    "k-means": lambda: lk.KMeans(_GROUPS, random_state=0),
}


def block(seed, n_rows, width):
    """Rows around a few centres, a number that depends on them, and a class."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
    centres, slopes = fixed.normal(size=(_GROUPS, width)), fixed.normal(size=width) / width**0.5
    X = rng.standard_normal((n_rows, width), np.float32) + centres[rng.integers(0, _GROUPS, n_rows)]
    return X, X @ slopes + rng.logistic(size=n_rows)


def _target(name, y):
    return y > 0 if name == "logistic" else y


def _from_file(folder, name, n_rows):
    """Seconds, and the peak of private memory, with the interpreter and libraries counted."""
    X, y = np.load(folder / "X.npy", "r"), _target(name, np.load(folder / "y.npy", "r")[:n_rows])
    _MODELS[name]().fit(X[:100_000], y[:100_000])
    process, done, sizes = psutil.Process(), threading.Event(), []

    def watch():
        while not done.wait(0.01):
            memory = process.memory_info()
            sizes.append(memory.rss - memory.shared)

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    try:
        _MODELS[name]().fit(X[:n_rows], y)
    finally:
        done.set()
    return time.perf_counter() - start, max(sizes) / 1e6


def on_a_file():
    sizes = (_ROWS // 10, _ROWS // 5, _ROWS // 2, _ROWS)
    print(f"\nA memory map of {_ROWS:,} x {_COLUMNS}: seconds, by rows\n")
    print(f"{'':10}", *(f"{size:12,}" for size in sizes), "  private MB")
    with tempfile.TemporaryDirectory() as name:
        folder, step = Path(name), _ROWS // 100
        X = np.lib.format.open_memmap(folder / "X.npy", "w+", float, (_ROWS, _COLUMNS))
        y = np.empty(_ROWS)
        for start in range(0, _ROWS, step):
            X[start : start + step], y[start : start + step] = block(start, step, _COLUMNS)
        X.flush()
        np.save(folder / "y.npy", y)
        del X
        for model in _MODELS:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                runs = [process.submit(_from_file, folder, model, n).result() for n in sizes]
            print(
                f"{model:10}", *(f"{s:12.2f}" for s, _ in runs), f"{runs[-1][1]:12.0f}", flush=True
            )


def _peers(name):
    from dask_ml import cluster, decomposition, linear_model

    if name in ("ridge", "logistic"):
        kind = linear_model.LinearRegression if name == "ridge" else linear_model.LogisticRegression
        # Its default solver, ADMM, is many times slower than these.
        return {solver: kind(solver=solver) for solver in ("lbfgs", "newton")}
    if name == "PCA":
        return {
            s: decomposition.PCA(10, svd_solver=s, random_state=0) for s in ("full", "randomized")
        }
    return {"k-means||": cluster.KMeans(_GROUPS, random_state=0)}


def _loss(name, model, X, y):
    """For each row, on new rows."""
    if name == "k-means":
        return np.mean(np.min([((X - c) ** 2).sum(axis=1) for c in model.cluster_centers_], axis=0))
    if name == "PCA":
        return X.var(axis=0).sum() - (X @ np.asarray(model.components_).T).var(axis=0).sum()
    scores = X @ np.ravel(model.coef_) + model.intercept_
    return np.mean((scores - y) ** 2 if name == "ridge" else np.logaddexp(0, scores) - y * scores)


def on_a_cluster(only):
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    print(f"\nOn two worker processes that hold the rows\n\n{'':34}{'seconds':>10}{'loss':>12}")
    ratios, settings = [], {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(2, **settings) as workers, Client(workers):
        for n_parts, height, width in ((16, 125_000, 20), (8, 50_000, 100)):
            parts = [dask.delayed(block, nout=2)(k, height, width) for k in range(n_parts)]
            X = da.vstack([da.from_delayed(X, (height, width), float) for X, _ in parts]).persist()
            y = da.hstack([da.from_delayed(y, (height,), float) for _, y in parts]).persist()
            lk.LogisticRegression().fit(X, y > 0)  # the workers import and load
            X_new, y_new = block(n_parts, 50_000, width)
            for name in (name for name in _MODELS if only in f"cluster {name}"):
                print(f"{name}, {n_parts * height:,} x {width}")
                target, found = _target(name, y).persist(), {}
                for label, model in {"likelier": _MODELS[name](), **_peers(name)}.items():
                    seconds = _best_time(model, X, target)
                    found[label] = seconds, _loss(name, model, X_new, _target(name, y_new))
                    print(f"  {label:32}{seconds:10.2f}{found[label][1]:12.6g}", flush=True)
                ours, loss = found.pop("likelier")
                rivals = [s for s, other in found.values() if other <= loss * (1 + 1e-3)]
                is_equal = rivals and all(loss <= other * (1 + 1e-3) for _, other in found.values())
                ratios += [min(rivals) / ours] if is_equal else []
                print(f"  {ratios[-1]:.1f}x" if is_equal else "  at another quality: not counted")
    print(
        f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x. Lowest: {min(ratios):.1f}x."
    )


def _best_time(model, X, y):
    """The better of two fits; the first also loads code. A very slow one is not repeated."""
    times = []
    while len(times) < 2 and sum(times) < 4:
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def run(only):
    if only in "file":
        on_a_file()
    if any(only in f"cluster {name}" for name in _MODELS):
        on_a_cluster(only)
