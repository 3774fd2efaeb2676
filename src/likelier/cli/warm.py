"""`likelier warm`: use every part of the library once, so that all its loops are compiled."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

import likelier as lk
from likelier.cli.terminal import say
from likelier.core.progress import progress

_USES = ("predict", "predict_proba", "score_samples", "transform", "kneighbors")
#: Methods are chosen by shape: few rows and columns, many rows, and many columns.
_SHAPES = (60, 3), (2500, 8), (300, 80)


def run() -> None:
    start, steps = time.monotonic(), list(exercises())
    with (
        warnings.catch_warnings(action="ignore"),
        progress("Compiling", len(steps), sys.stderr.isatty()) as advance,
    ):
        for step in steps:
            step()
            advance(1)
    say(f"Everything is compiled for this processor. It took {time.monotonic() - start:.0f} s.")


def exercises() -> Iterator[Callable[[], object]]:
    for model in _estimators():
        yield partial(_on_numbers, model)
    yield from (_on_wide_rows, _on_blanks, _on_strings, _on_networks)


def _estimators() -> Iterator[Any]:
    """Each that needs no argument and takes any number, and the settings that run other loops."""
    special = (lk.Conformal, lk.Bernoulli, lk.Beta, lk.Categorical, lk.Exponential, lk.Gamma)
    quick = {"max_iter": 3, "n_components": 2, "random_state": 0}
    for found in (getattr(lk, name) for name in lk.__all__):
        is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
        if is_estimator and found not in (*special, lk.Poisson, lk.MarkovRandomFieldLearner):
            model = found()
            yield model.set_params(**{k: quick[k] for k in quick.keys() & model.get_params()})
    yield lk.SVC(probability=True)
    yield lk.SVC(kernel="poly", max_iter=100)
    yield lk.LogisticRegression(l1_ratio=1, max_iter=3)
    yield lk.GaussianMixture(2, covariance_type="diag", max_iter=3)
    yield lk.KNeighborsClassifier(metric="manhattan")
    yield lk.KMeans(40, max_iter=3)
    yield lk.DecisionTreeClassifier(ccp_alpha="cv", smoothing="cv", max_depth=3)
    yield lk.DecisionTreeRegressor(oblique=True, max_depth=2)
    yield lk.Isomap(n_landmarks=20)
    yield lk.KernelPCA(2, kernel="rbf")
    yield lk.KernelRidge(kernel="rbf")
    yield lk.KNeighborsClassifier(metric=lk.kernels.Polynomial())
    yield lk.recipe.Regressor(loss=lk.recipe.Huber())


def _on_numbers(model: Any) -> None:
    random = np.random.default_rng(0)
    for shape in _SHAPES:
        X = random.normal(size=shape)
        y = np.digitize(X[:, 0] + X[:, 1], [-1, 1]) if is_classifier(model) else np.abs(X[:, 0])
        _use(model, X, y)
        if get_tags(model).input_tags.sparse and shape == _SHAPES[-1]:
            with suppress(TypeError, ValueError):  # some settings take dense rows only
                _use(model, sparse.csr_array(X * (X > 1.5)), y)


def _use(model: Any, X: Any, y: Any) -> Any:
    model = clone(model).fit(X, y)
    for name in _USES:
        if hasattr(model, name):
            getattr(model, name)(X)
            getattr(model, name)(X[:1])
    return model


def _on_wide_rows() -> None:
    X = sparse.random_array((400, 1200), density=0.02, format="csr", rng=0)
    y = np.arange(400) % 2
    for model in (lk.LinearSVC(), lk.Lasso(1e-4), lk.SVC()):
        _use(model, X, y)
    _use(lk.SVC(), X.toarray(), y)
    _use(lk.Ridge(), X.toarray()[:, :300], y)
    _use(lk.SGDRegressor(max_iter=3), X.toarray().astype(np.float32), y)


def _table() -> pd.DataFrame:
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 1)) + random.normal(size=(300, 4))
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame = frame.assign(c=np.where(frame["c"] > 0, "p", "q"), d=np.where(frame["d"] > 0, "r", "s"))
    return frame.mask(random.random(frame.shape) < 0.05)


def _on_blanks() -> None:
    from likelier.assess.exploration import explore

    frame = _table()
    for target in "ad":
        known = frame.dropna(subset=target)
        lk.compare(known.drop(columns=target), known[target], cv=2)
    for model in (lk.GaussianMixture(2), lk.MultivariateNormal(), lk.PCA(1)):
        _use(model, frame[["a", "b"]], None)
    explore(frame)


def _on_strings() -> None:
    texts = ["abcab", "bcabc", "aabbc", "cabca"]
    for kernel in (lk.kernels.Spectrum(2), lk.kernels.Mismatch(3, 1), lk.kernels.Subsequence(2)):
        _use(lk.SVC(kernel=kernel), texts, [0, 1, 0, 1])


def _on_networks() -> None:
    frame = _table()
    for structure in ("pc", "exact"):
        _use(lk.BayesianNetworkLearner(structure=structure), frame, None)
    lk.MarkovRandomFieldLearner().fit(frame).sample(5)
    network = lk.BayesianNetworkLearner().fit(frame).network_
    network.most_probable()
    network.sample(5, evidence={"c": "p"})
    network.predict_proba(frame.drop(columns="d"), "d")
    for method in ("mean-field", "loopy", "gibbs"):
        network.marginals(evidence={"c": "p"}, method=method)
