"""Start-up, in fresh processes. Seconds, as the median of several."""

import os
import statistics
import subprocess
import sys
import tempfile

_IMPORT = """
import time; start = time.perf_counter()
import likelier
print(time.perf_counter() - start)
"""
_FIT = """
import time; start = time.perf_counter()
import numpy as np
from {module} import {name} as Model
X = np.random.default_rng(0).normal(size={shape})
y = (X[:, 0] > 0) + 1 * (X[:, 1] > 0)
imported = time.perf_counter()
model = Model().fit(X, y)
if hasattr(model, "kneighbors"):  # whose work is in the query
    model.predict(X[:9])
print(time.perf_counter() - {since})
"""
# Each estimator, and its namesake's module.
_ESTIMATORS = [
    ("SVC", "sklearn.svm"),
    ("SVR", "sklearn.svm"),
    ("LogisticRegression", "sklearn.linear_model"),
    ("Lasso", "sklearn.linear_model"),
    ("KNeighborsClassifier", "sklearn.neighbors"),
    ("KMeans", "sklearn.cluster"),
    ("GaussianMixture", "sklearn.mixture"),
    ("DecisionTreeClassifier", "sklearn.tree"),
    ("SGDClassifier", "sklearn.linear_model"),
    ("MLPClassifier", "sklearn.neural_network"),
    ("PCA", "sklearn.decomposition"),
    ("DictionaryLearning", "sklearn.decomposition"),
    ("Isomap", "sklearn.manifold"),
]
_SMALL, _LARGE = (150, 4), (7000, 10)


def _seconds(script, cache):
    environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def _cold(script):
    with tempfile.TemporaryDirectory() as cache:
        return _seconds(script, cache)


def run(only):
    print(f"\n{__doc__}\n")
    print(
        f"import likelier: {statistics.median(_cold(_IMPORT) for _ in range(5)):.4f} (budget 0.1)"
    )
    for name, peer in _ESTIMATORS:
        if only not in name:
            continue
        for shape in (_SMALL, _LARGE):
            script = _FIT.format(module="likelier", name=name, shape=shape, since="imported")
            first = statistics.median(_cold(script) for _ in range(3))
            print(f"{name}, first fit ever, {shape[0]:,} rows: {first:.2f} (budget 5)")

        scripts = [
            _FIT.format(module=m, name=name, shape=_SMALL, since="start")
            for m in ("likelier", peer)
        ]
        with tempfile.TemporaryDirectory() as cache:
            runs = [[_seconds(script, cache) for script in scripts] for _ in range(10)][1:]
        ours, theirs = map(statistics.median, zip(*runs, strict=True))
        print(
            f"{name}, import and fit in a later process: {ours:.2f}; scikit-learn {theirs:.2f}; "
            f"difference {ours - theirs:.2f} (budget 0.4)",
            flush=True,
        )
