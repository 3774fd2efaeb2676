"""The ten nearest rows: build an index, then query it."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report

K = 10
_CHECKED_QUERIES = 100


def normal(n_rows, n_queries, n_columns):
    rows = np.random.default_rng(0).normal(size=(n_rows + n_queries, n_columns))
    return rows[:n_rows], rows[n_rows:]


def real(load):
    data = load()
    return data.X, data.X_test


def estimator(module, dtype, algorithm, data):
    Model, (X, Q) = import_module(module).NearestNeighbors, (part.astype(dtype) for part in data)
    return lambda: Model(n_neighbors=K, algorithm=algorithm, n_jobs=-1).fit(X).kneighbors(Q)[1]


def faiss_flat(data):
    import faiss

    X, Q = (part.astype(np.float32) for part in data)

    def job():
        index = faiss.IndexFlatL2(X.shape[1])
        index.add(X)
        return index.search(Q, K)[1]

    return job


def scipy_tree(data):
    from scipy.spatial import cKDTree

    X, Q = data
    return lambda: cKDTree(X, balanced_tree=False, compact_nodes=False).query(Q, K, workers=-1)[1]


def recall(data, rows):
    """The share of the neighbours found that are as near as the true tenth, to five digits."""
    distances = cdist(data[1][:_CHECKED_QUERIES], data[0])
    tenth = np.partition(distances, K - 1)[:, K - 1, None]
    return float(np.mean(np.take_along_axis(distances, rows[: len(tenth)], 1) <= tenth * 1.00001))


def workload(name, data, n_columns):
    """Trees are left out on wide data, and brute force on narrow: they are far behind there."""
    contenders = {OURS: partial(estimator, "likelier", np.float64, "auto")}
    algorithms = ["kd_tree"] * (n_columns <= 16) + ["brute"] * (n_columns > 3)
    for algorithm in algorithms:
        for peer, module in (("scikit-learn", "sklearn"), ("intelex", "sklearnex")):
            dtype = np.float64 if (module, algorithm) == ("sklearn", "kd_tree") else np.float32
            label = f"{peer}, {algorithm}, {dtype.__name__}"
            contenders[label] = partial(estimator, f"{module}.neighbors", dtype, algorithm)
    if "kd_tree" in algorithms:
        contenders["SciPy cKDTree"] = scipy_tree
    if "brute" in algorithms:
        contenders["faiss, flat"] = faiss_flat
    return Workload(name, data, contenders, recall)


def run(only):
    workloads = [
        workload("normal, 200,000 x 3, 50,000 queries", partial(normal, 200_000, 50_000, 3), 3),
        workload("normal, 50,000 x 9, 5,000 queries", partial(normal, 50_000, 5000, 9), 9),
        workload("letter, 16,000 x 16, 4,000 queries", partial(real, datasets.letter), 16),
        workload("spambase, 3,680 x 57, 921 queries", partial(real, datasets.spambase), 57),
        workload("normal, 50,000 x 128, 5,000 queries", partial(normal, 50_000, 5000, 128), 128),
        workload("MNIST, 4,000 x 784, 1,000 queries", partial(real, datasets.mnist), 784),
    ]
    report(__doc__, workloads, only, metric="recall", is_as_good=lambda a, b: a >= b - 0.002)
