"""Representations: a fit of PCA, ICA, a dictionary, Isomap or a locally linear embedding."""

from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, make_sparse_coded_signal, make_swiss_roll
from sklearn.decomposition import sparse_encode
from sklearn.manifold import trustworthiness

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report


def factors(n_rows, n_columns):
    """Thirty factors of falling strength, and noise."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(30, n_columns)) / np.arange(1, 31)[:, None]
    return rng.normal(size=(n_rows, 30)) @ loadings + 0.3 * rng.normal(size=(n_rows, n_columns))


def mixtures(n_rows, n_sources):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(n_rows, n_sources))
    sources[:, ::2] = rng.uniform(-2, 2, sources[:, ::2].shape)
    return sources @ rng.normal(size=(n_sources, n_sources))


def mnist(n_rows=5000):
    data = datasets.mnist()
    return np.vstack([data.X, data.X_test])[:n_rows]


def varying_pixels():
    """scikit-learn's FastICA ends in NaN on MNIST, whose first column is constant."""
    X = mnist()
    return X[:, X.std(axis=0) > 0]


def digits():
    return load_digits().data / 16


def signals():
    X, _, _ = make_sparse_coded_signal(
        1000, n_components=40, n_features=30, n_nonzero_coefs=3, random_state=0
    )
    return X


def roll(n_rows):
    return make_swiss_roll(n_rows, noise=0.05, random_state=0)[0]


def job(module, name, dtype, options, X):
    model, X = getattr(import_module(module), name)(**options), X.astype(dtype)
    return lambda: model.fit(X)


def variance_kept(X, model):
    centred = X - X.mean(axis=0)
    axes = np.linalg.qr(model.components_.T.astype(float))[0]
    return float(np.square(centred @ axes).sum() / np.square(centred).sum())


def non_gaussianity(X, model):
    """The mean distance of E log cosh from its value for a standard normal."""
    sources = X @ model.components_.T.astype(float)
    sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
    return float(np.abs(np.log(np.cosh(sources)).mean(axis=0) - 0.374567).mean())


def cost_saved(X, model):
    """The share of the cost of all-zero codes that the best codes save."""
    atoms = model.components_.astype(float)
    codes = sparse_encode(X, atoms, algorithm="lasso_cd", alpha=model.alpha)
    cost = np.square(X - codes @ atoms).sum() + 2 * model.alpha * np.abs(codes).sum()
    return float(1 - cost / np.square(X).sum())


def paths_kept(X, model):
    """The correlation of embedded distances with path lengths, among 1,000 rows."""
    paths = model.dist_matrix_[:1000, :1000][np.triu_indices(1000, 1)]
    return float(np.corrcoef(pdist(model.embedding_[:1000]), paths)[0, 1])


def neighbours_kept(X, model):
    return float(trustworthiness(X[:2000], model.embedding_[:2000]))


def workload(title, data, name, quality, peers, **options):
    """`peers` maps a label to a module, a dtype and further options."""
    ways = {OURS: ("likelier", np.float64, {}), **peers}
    contenders = {
        label: partial(job, module, name, dtype, options | more)
        for label, (module, dtype, more) in ways.items()
    }
    return Workload(title, data, contenders, quality)


def pca(title, data, count, solvers):
    peers = {
        f"scikit-learn, {solver[:10]}, float32": (
            "sklearn.decomposition",
            np.float32,
            {"svd_solver": solver},
        )
        for solver in solvers
    }
    if "covariance_eigh" in solvers:  # intelex has no other method
        options = {"svd_solver": "covariance_eigh"}
        peers["intelex, float32"] = "sklearnex.decomposition", np.float32, options
    title = f"PCA, {title}, {count} components"
    return workload(title, data, "PCA", variance_kept, peers, n_components=count, random_state=0)


def ica(title, data, count):
    peers = {
        f"scikit-learn, {solver}, float32": (
            "sklearn.decomposition",
            np.float32,
            {"whiten_solver": solver},
        )
        for solver in ("svd", "eigh")
    }
    options = {"n_components": count, "random_state": 0}
    return workload(f"ICA, {title}", data, "FastICA", non_gaussianity, peers, **options)


def dictionary(title, data, count, alpha):
    peers = {"scikit-learn, cd": ("sklearn.decomposition", np.float64, {"fit_algorithm": "cd"})}
    options = {"n_components": count, "alpha": alpha, "tol": 1e-4, "random_state": 0}
    title = f"dictionary, {title}, {count} atoms"
    return workload(title, data, "DictionaryLearning", cost_saved, peers, **options)


def manifold(name, title, data):
    peers = {"scikit-learn": ("sklearn.manifold", np.float64, {"n_jobs": -1})}
    label, quality = ("Isomap", paths_kept) if name == "Isomap" else ("LLE", neighbours_kept)
    return workload(f"{label}, {title}", data, name, quality, peers, n_neighbors=12)


def run(only):
    tall, wide = ["covariance_eigh"], ["randomized", "arpack"]
    workloads = [
        pca("1,000,000 x 20", partial(factors, 1_000_000, 20), 5, tall),
        pca("200,000 x 100", partial(factors, 200_000, 100), 10, tall),
        pca("MNIST, 5,000 x 784", mnist, 50, tall + wide),
        pca("500 x 20,000", partial(factors, 500, 20_000), 10, wide),
        pca("4,000 x 5,000", partial(factors, 4000, 5000), 10, wide),
        ica("200,000 x 10", partial(mixtures, 200_000, 10), 10),
        ica("MNIST, 5,000 rows, 30 sources", varying_pixels, 30),
        dictionary("1,000 x 30", signals, 40, 0.1),
        dictionary("digits, 1,797 x 64", digits, 32, 0.3),
        manifold("Isomap", "Swiss roll, 3,000 x 3", partial(roll, 3000)),
        manifold("Isomap", "MNIST, 2,000 x 784", partial(mnist, 2000)),
        manifold("LocallyLinearEmbedding", "Swiss roll, 10,000 x 3", partial(roll, 10_000)),
        manifold("LocallyLinearEmbedding", "MNIST, 2,000 x 784", partial(mnist, 2000)),
    ]
    report(__doc__, workloads, only, metric="quality", is_as_good=lambda a, b: a >= b * 0.995)
