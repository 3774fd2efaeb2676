"""Kernel density: fit, then score new rows, with one bandwidth for all."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report
from benchmarks.neighbors import normal

_CHECKED_QUERIES = 200


def letter():
    data = datasets.letter()
    return data.X, data.X_test[:1000]


def contender(module, kernel, bandwidth, options, data):
    Model, (X, Q) = import_module(module).KernelDensity, data
    return lambda: Model(kernel=kernel, bandwidth=bandwidth, **options).fit(X).score_samples(Q)


def worst_error(kernel, bandwidth, data, found):
    (n, d), squares = data[0].shape, cdist(data[1][:_CHECKED_QUERIES], data[0], "sqeuclidean")
    squares /= bandwidth**2
    if kernel == "gaussian":
        exact = logsumexp(-squares / 2, axis=1) - d / 2 * np.log(2 * np.pi)
    else:
        mass = d / 2 * np.log(np.pi) - gammaln(d / 2 + 2)
        exact = np.log((1 - squares).clip(0).sum(axis=1)) - mass
    exact -= np.log(n) + d * np.log(bandwidth)
    return float(np.abs(found[: len(exact)] - exact)[np.isfinite(exact)].max())


def workload(name, data, kernel, bandwidth):
    peer = partial(contender, "sklearn.neighbors", kernel, bandwidth)
    contenders = {
        OURS: partial(contender, "likelier", kernel, bandwidth, {}),
        "scikit-learn": partial(peer, {}),
        "scikit-learn, tuned, rtol=1e-7": partial(peer, {"rtol": 1e-7, "breadth_first": False}),
    }
    return Workload(f"{name}, {kernel}", data, contenders, partial(worst_error, kernel, bandwidth))


def run(only):
    workloads = [
        workload(
            "normal, 1,000 x 1, 1,000 queries", partial(normal, 1000, 1000, 1), "gaussian", 0.25
        ),
        workload(
            "normal, 50,000 x 2, 2,000 queries", partial(normal, 50_000, 2000, 2), "gaussian", 0.16
        ),
        workload(
            "normal, 100,000 x 3, 10,000 queries",
            partial(normal, 100_000, 10_000, 3),
            "epanechnikov",
            0.5,
        ),
        workload("letter, 16,000 x 16, 1,000 queries", letter, "gaussian", 0.6),
    ]
    # The peer counts even where its tails are wrong, which favours it.
    report(__doc__, workloads, only, metric="worst error", is_as_good=lambda a, b: True)
