"""Kernel methods other than the support vector classifier, and string kernels."""

from functools import partial, reduce
from importlib import import_module
from operator import add

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import r2_score

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report


def first(data, n_train, n_test):
    X, y, X_test, y_test = data()
    return datasets.Split(X[:n_train], y[:n_train], X_test[:n_test], y_test[:n_test])


def regression(X, y, n_train, n_test):
    data = partial(datasets.split, X, (y - y.mean()) / y.std(), n_train, shuffle=True)
    return first(data, n_train, n_test)


def california(n_train):
    frame = pd.read_csv(datasets.reference("tables/california_housing.csv.gz")).dropna()
    y = frame.pop("median_house_value").to_numpy()
    return regression(pd.get_dummies(frame).to_numpy(float), y, n_train, n_train // 4)


def friedman(n_train, n_columns):
    X, y = make_friedman1(n_train * 5 // 4, n_columns, noise=1.0, random_state=0)
    return regression(X, y, n_train, n_train // 4)


def digits():
    X, y = load_digits(return_X_y=True)
    return datasets.split(X / 16, y, 1400, shuffle=True, scale=False)


def model_for(module, name, data, parameters):
    gamma = 1 / float(data.X.var(axis=0).sum())
    return partial(getattr(import_module(module), name), kernel="rbf", gamma=gamma, **parameters)


def regressor(module, name, parameters, data, dtype=np.float64):
    model, (X, y, X_test, _) = model_for(module, name, data, parameters), data.astype(dtype)
    return lambda: model().fit(X, y.astype(dtype)).predict(X_test)


def r2(data, predictions):
    return float(r2_score(data.y_test, predictions))


def svr(name, data, C):
    roomy = {"C": C, "cache_size": 4000}
    intelex = partial(regressor, "sklearnex.svm", "SVR", roomy)
    contenders = {
        OURS: partial(regressor, "likelier", "SVR", {"C": C}),
        "scikit-learn": partial(regressor, "sklearn.svm", "SVR", roomy),
        "scikit-learn-intelex": intelex,
        "scikit-learn-intelex, float32": partial(intelex, dtype=np.float32),
    }
    return Workload(f"SVR, {name}", data, contenders, r2)


def ridge(name, data, alpha):
    contenders = {
        OURS: partial(regressor, "likelier", "KernelRidge", {"alpha": alpha}),
        "scikit-learn": partial(regressor, "sklearn.kernel_ridge", "KernelRidge", {"alpha": alpha}),
    }
    return Workload(f"KernelRidge, {name}", data, contenders, r2)


def projector(module, parameters, data):
    model = model_for(module, "KernelPCA", data, parameters)

    def job():
        fitted = model()
        return fitted.fit_transform(data.X), fitted.transform(data.X_test)

    return job


def captured(data, scores):
    return float(scores[0].var(axis=0).sum())


def pca(name, data, count):
    contenders = {OURS: partial(projector, "likelier", {"n_components": count})}
    for solver in ("arpack", "randomized", "dense"):
        parameters = {"n_components": count, "eigen_solver": solver, "random_state": 0}
        if (
            solver != "dense" or count > 10
        ):  # for a few components it is far behind, and slow to run
            contenders[f"scikit-learn, {solver}"] = partial(
                projector, "sklearn.decomposition", parameters
            )
    return Workload(f"KernelPCA, {name}, {count} components", data, contenders, captured)


def strings(name, count):
    return pd.read_csv(datasets.reference(f"tables/{name}.csv.gz")).iloc[:count, 0].tolist()


def genes():
    """Without the few that have ambiguity codes, which the peer's spectrum does not count."""
    return [gene for gene in strings("splice", 500) if set(gene) <= set("ACGT")][:400]


def proteins():
    rng = np.random.default_rng(0)
    return [
        "".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), n)) for n in rng.integers(50, 200, 150)
    ]


def summed(name, longest, X):
    """strkernels adds up all lengths to the one given, so this is the same matrix."""
    kind = getattr(import_module("likelier.kernels"), name)
    kernel = reduce(add, (kind(length, normalize=False) for length in range(1, longest + 1)))
    return lambda: kernel(X)


def by_strkernels(name, longest, X):
    length = {"order" if name == "Spectrum" else "maxlen": longest}
    kernel = getattr(import_module("strkernels"), f"{name}StringKernel")(None, **length)
    return lambda: kernel(X, X)


def by_counting(longest, X):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.metrics.pairwise import linear_kernel

    counter = CountVectorizer(analyzer="char", ngram_range=(1, longest), lowercase=False)
    return lambda: linear_kernel(counter.fit_transform(X))


def gram(kernel, longest, name, data):
    contenders = {
        OURS: partial(summed, kernel, longest),
        "strkernels": partial(by_strkernels, kernel, longest),
    }
    if kernel == "Spectrum":
        contenders["scikit-learn, CountVectorizer"] = partial(by_counting, longest)
    return Workload(f"strings, {kernel} to {longest}, {name}", data, contenders, mean_value)


def mean_value(data, matrix):
    return float(matrix.mean())


def run(only):
    mnist = "MNIST, 4,000 x 784", datasets.mnist
    machines = [
        svr("California, 16,000 x 13", partial(california, 16_000), C=1),
        svr("digits, 1,400 x 64", digits, C=10),
        svr(*mnist, C=10),
        svr("generated, 10,000 x 10", partial(friedman, 10_000, 10), C=1),
    ]
    ridges = [
        ridge("California, 8,000 x 13", partial(california, 8000), alpha=1.0),
        ridge("digits, 1,400 x 64", digits, alpha=0.1),
        ridge(*mnist, alpha=0.1),
        ridge("generated, 5,000 x 10", partial(friedman, 5000, 10), alpha=0.1),
    ]
    projections = [
        pca("letter, 8,000 x 16", partial(first, datasets.letter, 8000, 2000), 10),
        pca("digits, 1,400 x 64", digits, 2),
        pca(*mnist, 50),
        pca("generated, 5,000 x 10", partial(friedman, 5000, 10), 5),
    ]
    matrices = [
        gram("Subsequence", 4, "splice, 400 x 60", genes),
        gram("Subsequence", 3, "Reuters, 40 texts", partial(strings, "reuters", 40)),
        gram("Subsequence", 3, "generated, 150 x 50 to 200", proteins),
        gram("Spectrum", 3, "splice, 400 x 60", genes),
    ]
    for title, workloads, metric, is_as_good in [
        ("An RBF SVR: fit, then predict.", machines, "R²", lambda a, b: a >= b - 1e-3),
        ("RBF kernel ridge: fit, then predict.", ridges, "R²", lambda a, b: a >= b - 1e-6),
        (
            "RBF kernel PCA: fit, then transform.",
            projections,
            "variance",
            lambda a, b: a >= b * (1 - 1e-4),
        ),
        ("A Gram matrix of strings.", matrices, "mean", lambda a, b: abs(a - b) <= 1e-9 * b),
    ]:
        if any(only in workload.name for workload in workloads):
            report(title, workloads, only, metric=metric, is_as_good=is_as_good)
