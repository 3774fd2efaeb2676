"""Gaussian mixtures, from the same start, for at most 20 iterations."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report

_ITERATIONS = 20


def overlapping(n_rows, n_columns, k):
    """Correlated clusters, about four standard deviations apart, so that all share many rows."""
    rng = np.random.default_rng(0)
    parts = []
    for centre in rng.normal(size=(k, n_columns)) * 3 / np.sqrt(n_columns):
        mixing = np.eye(n_columns) + rng.normal(size=(n_columns, n_columns)) / (2 * n_columns)
        parts.append(centre + rng.normal(size=(n_rows // k, n_columns)) @ mixing)
    return datasets.split(np.vstack(parts), np.zeros(n_rows), n_rows, shuffle=True).X


def letter():
    return datasets.letter().X


def contender(module, name, k, kind, X):
    """Both draw the same rows as the first means, and start the variances at `reg_covar`."""
    model = getattr(import_module(module), name)(
        n_components=k,
        covariance_type=kind,
        init_params="random_from_data",
        reg_covar=1e-3,
        max_iter=_ITERATIONS,
        random_state=0,
    )
    return lambda: model.fit(X)


def likelihood(X, model):
    """Of the plain mixture with the fitted weights, means and covariances, by one common code."""
    from sklearn.mixture import GaussianMixture

    plain = GaussianMixture(len(model.weights_), covariance_type=model.covariance_type)
    for name in ("weights_", "means_", "precisions_cholesky_"):
        setattr(plain, name, getattr(model, name))
    return float(plain.score(X))


def workload(model, title, data, k, kind="full"):
    contenders = {
        OURS: partial(contender, "likelier", model, k, kind),
        "scikit-learn": partial(contender, "sklearn.mixture", model, k, kind),
    }
    return Workload(f"{model}, {title}, {k} {kind}", data, contenders, likelihood)


def generated(model, n_rows, n_columns, k, kind="full"):
    data = partial(overlapping, n_rows, n_columns, k)
    return workload(model, f"{n_rows:,} x {n_columns}", data, k, kind)


def run(only):
    for model in ("GaussianMixture", "BayesianGaussianMixture"):
        narrow = [
            generated(model, 100_000, 2, 5),
            generated(model, 2000, 4, 4),
            generated(model, 50_000, 10, 8),
            generated(model, 50_000, 10, 8, "diag"),
            workload(model, "letter, 16,000 x 16", letter, 26),
            generated(model, 20_000, 40, 8),
        ]
        for title, workloads in (("2 to 40", narrow), ("200", [generated(model, 10_000, 200, 4)])):
            report(
                f"{__doc__} {title} columns.",
                workloads,
                only,
                metric="log density",
                is_as_good=lambda a, b: a >= b - 1e-3,
            )
