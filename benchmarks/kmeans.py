"""k-means: from the same random rows, or a default fit with its own seeding."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report


def normal(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def blobs(n_rows, n_columns, k):
    return make_blobs(n_rows, n_columns, centers=k, cluster_std=8, random_state=0)[0]


def real(load):
    data = load()
    return np.vstack([data.X, data.X_test])


def start(X, k):
    return X[np.random.default_rng(0).choice(len(X), k, replace=False)]


def estimator(module, dtype, algorithm, k, is_seeded, X):
    KMeans, X = import_module(module).KMeans, X.astype(dtype)
    init = "k-means++" if is_seeded else start(X, k)
    return lambda: KMeans(k, init=init, algorithm=algorithm, random_state=0).fit(X).cluster_centers_


def faiss_kmeans(k, X):
    """It has no test of convergence, so it runs its default 25 iterations, on all the rows."""
    import faiss

    X = X.astype(np.float32)

    def job():
        model = faiss.Kmeans(X.shape[1], k, max_points_per_centroid=len(X))
        model.train(X, init_centroids=start(X, k))
        return model.centroids

    return job


def inertia(X, centres):
    return float(np.square(pairwise_distances_argmin_min(X, centres.astype(float))[1]).mean())


def workload(name, data, k, is_seeded=False):
    ways = {
        OURS: ("likelier", np.float64, "lloyd"),
        "scikit-learn, Lloyd, float32": ("sklearn.cluster", np.float32, "lloyd"),
        "scikit-learn, Elkan, float32": ("sklearn.cluster", np.float32, "elkan"),
        "intelex, float32": ("sklearnex.cluster", np.float32, "lloyd"),
    }
    contenders = {label: partial(estimator, *way, k, is_seeded) for label, way in ways.items()}
    name = f"{name}, k = {k:,}{', k-means++' * is_seeded}"
    return Workload(name, data, contenders | {"faiss": partial(faiss_kmeans, k)}, inertia)


def run(only):
    workloads = [
        workload("normal, 200,000 x 2", partial(normal, 200_000, 2), 8),
        workload("normal, 50,000 x 8", partial(normal, 50_000, 8), 1000),
        workload("letter, 20,000 x 16", partial(real, datasets.letter), 26, is_seeded=True),
        workload("blobs, 100,000 x 50", partial(blobs, 100_000, 50, 100), 100, is_seeded=True),
        workload("spambase, 4,601 x 57", partial(real, datasets.spambase), 8),
        workload("MNIST, 5,000 x 784", partial(real, datasets.mnist), 10),
        workload("MNIST, 5,000 x 784", partial(real, datasets.mnist), 100, is_seeded=True),
    ]
    report(__doc__, workloads, only, metric="inertia a row", is_as_good=lambda a, b: a <= b * 1.005)
