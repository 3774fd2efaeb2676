"""A fully grown decision tree: fit, then predict the test rows."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import r2_score

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report


def generated():
    X, y = make_classification(220_000, 40, n_informative=20, flip_y=0.03, random_state=0)
    return datasets.split(X, y, 200_000)


def california():
    return datasets.split(*datasets.table("california_housing"), 16_512, shuffle=True)


def contender(module, name, dtype, data):
    Model, (X, y, X_test, _) = getattr(import_module(module), name), data.astype(dtype)
    return lambda: Model(random_state=0).fit(X, y).predict(X_test)


def score(data, predictions):
    if predictions.dtype.kind == "f":
        return float(r2_score(data.y_test, predictions))
    return float(np.mean(predictions == data.y_test))


def workload(title, data, name="DecisionTreeClassifier"):
    contenders = {
        OURS: partial(contender, "likelier", name, np.float64),
        "scikit-learn, float32": partial(contender, "sklearn.tree", name, np.float32),
    }
    return Workload(title, data, contenders, score)


def run(only):
    workloads = [
        workload("letter, 16,000 x 16, 26 classes", datasets.letter),
        workload("generated, 200,000 x 40", generated),
        workload("MNIST, 4,000 x 784, 10 classes", datasets.mnist),
        workload("California housing, 16,512 x 13", california, "DecisionTreeRegressor"),
    ]
    # Equal splits are many in a full tree, and which one wins moves either library's score so far.
    report(__doc__, workloads, only, metric="score", is_as_good=lambda a, b: a >= b - 0.02)
