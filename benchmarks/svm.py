"""An RBF support vector classifier: fit, then predict the test rows."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.datasets import make_classification

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report


def generated():
    X, y = make_classification(25_000, 40, n_informative=20, flip_y=0.03, random_state=0)
    return datasets.split(X, y, 20_000)


def contender(module, dtype, parameters, data):
    SVC, (X, y, X_test, _) = import_module(module).SVC, data.astype(dtype)
    gamma = 1 / (X.shape[1] * float(data.X.var()))  # scikit-learn's default, for all
    return lambda: SVC(gamma=gamma, **parameters).fit(X, y).predict(X_test)


def accuracy(data, predictions):
    return float(np.mean(predictions == data.y_test))


def workload(name, data, C):
    roomy = {"C": C, "cache_size": 4000}
    contenders = {
        OURS: partial(contender, "likelier", np.float64, {"C": C}),
        "scikit-learn": partial(contender, "sklearn.svm", np.float64, roomy),
        "scikit-learn-intelex": partial(contender, "sklearnex.svm", np.float64, roomy),
        "scikit-learn-intelex, float32": partial(contender, "sklearnex.svm", np.float32, roomy),
    }
    return Workload(name, data, contenders, accuracy)


def run(only):
    workloads = [
        workload("letter, 16,000 x 16, 26 classes", datasets.letter, C=10),
        workload("spambase, 3,680 x 57", datasets.spambase, C=10),
        workload("adult, 32,561 x 105", datasets.adult, C=1),
        workload("MNIST, 4,000 x 784, 10 classes", datasets.mnist, C=10),
        workload("generated, 20,000 x 40", generated, C=1),
    ]
    report(
        __doc__, workloads, only, metric="accuracy", is_as_good=lambda a, b: a >= b - 0.002 - 1e-12
    )
