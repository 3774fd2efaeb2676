"""Every estimator beside its scikit-learn namesake, at default settings, on many kinds of input.

A ratio is scikit-learn's time over ours. Defaults differ in how well they converge, so this shows
where time goes, and the families' benchmarks compare at equal quality. `startup` has the cold and
warm starts.
"""

import statistics
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.utils import all_estimators, get_tags

import likelier as lk

_SECONDS = 0.03  # of repeats, for a quick call
#: The most rows and cells, for those whose time is quadratic or whose peer takes minutes.
_SCALED_DOWN = {
    "BayesianGaussianMixture": (200_000, 2e6),
    "DecisionTreeClassifier": (200_000, 1e6),
    "DecisionTreeRegressor": (200_000, 1e6),
    "DictionaryLearning": (300, 2e4),
    "FastICA": (200_000, 1e6),
    "GaussianMixture": (200_000, 2e6),
    "Isomap": (1500, 1e6),
    "KMeans": (200_000, 1e7),
    "KNeighborsClassifier": (200_000, 5e6),
    "KNeighborsRegressor": (200_000, 5e6),
    "KernelDensity": (10_000, 5e5),
    "KernelPCA": (1500, 1e6),
    "KernelRidge": (4000, 2e6),
    "LinearSVC": (200_000, 2e6),
    "LocallyLinearEmbedding": (2000, 1e6),
    "MLPClassifier": (5000, 5e5),
    "MLPRegressor": (5000, 5e5),
    "NearestNeighbors": (200_000, 5e6),
    "SGDClassifier": (200_000, 2e6),
    "SGDRegressor": (200_000, 1e7),
    "SVC": (6000, 1.5e6),
    "SVR": (6000, 1.5e6),
}
_FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "Fortran": np.asfortranarray,
    "DataFrame": lambda X: pd.DataFrame(X).add_prefix("x"),
    "sparse": lambda X: sparse.csr_matrix(X * (np.abs(X) > 1.8)),
}


def _table(n_rows, width):
    """Correlated columns that are not normal, and a target that is not linear in them."""
    rng = np.random.default_rng(n_rows + width)
    X = rng.laplace(0, 0.6, (n_rows, width))
    X += rng.uniform(-1, 1, (n_rows, 3)) @ rng.normal(0, 0.5, (3, width))
    return X, X[:, 0] - X[:, 1] + np.sin(2 * X[:, 2]) + rng.normal(0, 0.7, n_rows)


def _target(model, y):
    if is_classifier(model):
        return np.digitize(y, [-0.7, 0.7])
    return np.floor(np.exp(y / 4)) if get_tags(model).target_tags.positive_only else y


def _inputs(name, model):
    most_rows, most_cells = _SCALED_DOWN.get(name, (200_000, 2e7))
    for n_rows, width in ((200, 3), (200, 500), (200_000, 3), (200_000, 500)):
        yield "", *_table(int(min(n_rows, most_rows, most_cells // width)), width)
    X, y = _table(int(min(10_000, most_rows // 2, most_cells // 40)), 40)
    for form, convert in _FORMS.items():
        if form != "sparse" or get_tags(model).input_tags.sparse:
            yield f" {form}", convert(X), y


def _seconds(call):
    times = []
    while sum(times) < _SECONDS or (len(times) < 2 and sum(times) < 0.5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _times(model, X, y):
    use = next(
        n for n in ("predict", "transform", "score_samples", "kneighbors") if hasattr(model, n)
    )
    is_search = hasattr(model, "kneighbors") or use == "score_samples"
    batch, row = X[: 1000 if is_search else 20_000], X[:1]
    time.sleep(0.02)  # for the other library's threads to stop spinning
    return {
        "fit": _seconds(lambda: model.fit(X, y)),
        "batch": _seconds(lambda: getattr(model, use)(batch)),
        "one row": _seconds(lambda: getattr(model, use)(row)),
    }


def _in_a_search(model):
    X, y = _table(1500, 20)
    key = next(
        key
        for key in model.get_params()
        if key in ("tol", "max_depth", "n_neighbors", "alpha", "fit_intercept")
    )
    search = GridSearchCV(model, {key: [model.get_params()[key]] * 2}, cv=3, n_jobs=2)
    fit = partial(search.fit, X, _target(model, y))
    fit()  # the workers import and load
    return {"in GridSearchCV": _seconds(fit)}


def _cases(name, ours, theirs):
    for form, X, y in _inputs(name, ours):
        label, y = f"{X.shape[0]:,} x {X.shape[1]}{form}", _target(ours, y)
        try:
            peer = _times(clone(theirs), X, y)
        except (ValueError, TypeError) as error:
            print(f"  ({name} of scikit-learn fails on {label}: {str(error)[:60]})")
            continue
        clone(ours).fit(X, y)  # which may compile or load code
        yield label, _times(clone(ours), X, y), peer
    if is_classifier(ours) or is_regressor(ours):
        yield "1,500 x 20", _in_a_search(ours), _in_a_search(theirs)


def run(only):
    print(f"\n{__doc__}")
    warnings.simplefilter("ignore")
    lines = []
    for name, peer in all_estimators():
        if name not in lk.__all__ or not any(text in name for text in only.split(",")):
            continue
        own = [
            (theirs[job] / seconds, f"{name}, {job}, {label}", seconds)
            for label, ours, theirs in _cases(name, getattr(lk, name)(), peer())
            for job, seconds in ours.items()
        ]
        ratios = [ratio for ratio, *_ in own]
        mean = statistics.geometric_mean(ratios)
        print(f"{name:28}{mean:7.1f}x, from {min(ratios):.2f}x to {max(ratios):.0f}x", flush=True)
        lines += own
    slower = sum(ratio < 1 for ratio, *_ in lines)
    mean = statistics.geometric_mean(ratio for ratio, *_ in lines)
    print(f"\nGeometric mean of {len(lines)}: {mean:.1f}x. Slower in {slower}. From the worst:\n")
    for ratio, label, seconds in sorted(lines)[: slower + 10]:
        print(f"{ratio:6.2f}x  {label:64}{1e3 * seconds:10.2f} ms")
