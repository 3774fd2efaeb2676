"""Stochastic gradient descent and perceptrons: the same epochs, judged on held-out rows."""

import time
from functools import partial
from importlib import import_module

import numpy as np
import psutil
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import normalize

from benchmarks import datasets
from benchmarks.harness import OURS, Workload, report

_STREAM_ROWS = 1000


def two_classes():
    X, y = make_classification(220_000, 50, n_informative=20, flip_y=0.03, random_state=0)
    return datasets.split(X, y, 200_000)


def numbers():
    X, y = make_regression(120_000, 100, n_informative=30, noise=100, random_state=0)
    return datasets.split(X, y, 100_000)


def housing():
    X, y = datasets.table("california_housing")
    return datasets.split(X, (y - y.mean()) / y.std(), 16_000, shuffle=True)


def documents(n_classes, n_rows=110_000, n_words=50_000, length=80):
    """Rows of unit length whose columns are as unevenly used as words are."""
    rng = np.random.default_rng(0)
    words = (n_words ** rng.random(n_rows * length)).astype(np.int32) - 1
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    X = sparse.csr_array(
        (np.log(words + 2.0), (rows, rng.permutation(n_words).astype(np.int32)[words]))
    )
    X = normalize(X)
    y = (
        X @ rng.normal(size=(X.shape[1], n_classes)) + rng.normal(0, 0.2, (n_rows, n_classes))
    ).argmax(1)
    return datasets.Split(X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:])


def fit(module, name, dtype, parameters, data):
    model, (X, y, *_) = getattr(import_module(module), name), data.astype(dtype)
    y = y.astype(dtype) if y.dtype.kind == "f" else y
    return lambda: model(random_state=0, **parameters).fit(X, y)


def stream(module, name, parameters, data):
    """A call for each row, after a first one."""
    model = getattr(import_module(module), name)
    first = {"classes": np.unique(data.y)} if name.endswith("Classifier") else {}
    rows = [(data.X[i : i + 1], data.y[i : i + 1]) for i in range(_STREAM_ROWS)]

    def job():
        learner = model(random_state=0, **parameters).partial_fit(*rows[0], **first)
        for row in rows[1:]:
            learner.partial_fit(*row)
        return learner

    return job


class Torch:
    """scikit-learn's perceptron in PyTorch, with fused Adam on tensors that are made beforehand."""

    def __init__(self, threads, parameters, data):
        import torch

        torch.set_num_threads(threads or torch.get_num_threads())
        torch.set_flush_denormal(True)
        self.is_regression, self.parameters = data.y.dtype.kind == "f", parameters
        self.X = torch.tensor(data.X, dtype=torch.float32)
        self.y = torch.tensor(data.y[:, None].astype("f4") if self.is_regression else data.y)

    def __call__(self):
        import torch
        from torch import nn

        torch.manual_seed(0)
        X, y, layers = self.X, self.y, []
        widths = [X.shape[1], *self.parameters["hidden_layer_sizes"]]
        for n_in, n_out in zip(
            widths, [*widths[1:], 1 if self.is_regression else int(y.max()) + 1], strict=True
        ):
            layers += [nn.Linear(n_in, n_out), nn.ReLU()]
            nn.init.xavier_uniform_(layers[-2].weight)
        self.net = nn.Sequential(*layers[:-1])
        adam = torch.optim.Adam(
            self.net.parameters(), self.parameters["learning_rate_init"], fused=True
        )
        loss = nn.MSELoss() if self.is_regression else nn.CrossEntropyLoss()
        for _ in range(self.parameters["max_iter"]):
            for rows in torch.randperm(len(X)).split(200):
                adam.zero_grad()
                loss(self.net(X[rows]), y[rows]).backward()
                adam.step()
        return self

    def predict(self, X):
        import torch

        scores = self.net(torch.tensor(X, dtype=torch.float32)).detach().numpy()
        return scores[:, 0] if self.is_regression else scores.argmax(axis=1)


def held_out(data, model):
    score = r2_score if data.y.dtype.kind == "f" else accuracy_score
    return float(score(data.y_test, model.predict(data.X_test)))


def descent(title, data, name, epochs, **options):
    ours = {"max_iter": epochs, "tol": None, **options}
    theirs = ours | ({"n_jobs": -1} if name == "SGDClassifier" else {})
    peer = partial(fit, "sklearn.linear_model", name)
    contenders = {
        OURS: partial(fit, "likelier", name, np.float64, ours),
        "scikit-learn": partial(peer, np.float64, theirs),
        "scikit-learn, float32": partial(peer, np.float32, theirs),
    }
    return Workload(f"SGD: {title}, {epochs} epochs", data, contenders, held_out)


def perceptron(title, data, name, epochs, sizes, rate):
    """The peers' `rate` is near what "auto" takes, since their default of 0.001 learns less."""
    ours = {"max_iter": epochs, "n_iter_no_change": epochs, "hidden_layer_sizes": sizes}
    theirs, peer = ours | {"learning_rate_init": rate}, partial(fit, "sklearn.neural_network", name)
    contenders = {
        OURS: partial(fit, "likelier", name, np.float64, ours),
        "scikit-learn": partial(peer, np.float64, theirs),
        "scikit-learn, float32": partial(peer, np.float32, theirs),
        "PyTorch": partial(Torch, None, theirs),
        "PyTorch, one thread": partial(Torch, 1, theirs),
    }
    return Workload(f"MLP: {title}, {epochs} epochs", data, contenders, held_out)


def one_row(title, data, module, name, **options):
    contenders = {
        OURS: partial(stream, "likelier", name, options),
        "scikit-learn": partial(stream, f"sklearn.{module}", name, options),
    }
    return Workload(f"one row: {name}, {title}", data, contenders, held_out)


DESCENTS = [
    descent("hinge, 200,000 x 50", two_classes, "SGDClassifier", 10),
    descent("squared, 100,000 x 100", numbers, "SGDRegressor", 10),
    descent("logistic, adult", datasets.adult, "SGDClassifier", 20, loss="log_loss"),
    descent("hinge, spambase", datasets.spambase, "SGDClassifier", 20),
    descent("26 classes, letter", datasets.letter, "SGDClassifier", 10),
    descent("10 classes, MNIST", datasets.mnist, "SGDClassifier", 10),
    descent("sparse, 100,000 x 50,000", partial(documents, 2), "SGDClassifier", 10),
    descent("sparse, 8 classes", partial(documents, 8), "SGDClassifier", 10),
]
PERCEPTRONS = [
    perceptron("16-100-26, letter", datasets.letter, "MLPClassifier", 20, (100,), 0.003),
    perceptron("57-32-16, spambase", datasets.spambase, "MLPClassifier", 30, (32, 16), 0.003),
    perceptron("13-64-64, housing", housing, "MLPRegressor", 20, (64, 64), 0.003),
    perceptron("784-256-64, MNIST", datasets.mnist, "MLPClassifier", 10, (256, 64), 0.001),
]
STREAMS = [
    one_row("spambase", datasets.spambase, "linear_model", "SGDClassifier"),
    one_row("100 columns", numbers, "linear_model", "SGDRegressor"),
    one_row("spambase", datasets.spambase, "neural_network", "MLPClassifier"),
    one_row("housing", housing, "neural_network", "MLPRegressor"),
]


def long_stream():
    import likelier as lk

    X, y, *_ = numbers()
    model, sizes, start = lk.SGDRegressor(), [], time.perf_counter()
    for _ in range(3):
        for i in range(len(y)):
            model.partial_fit(X[i : i + 1], y[i : i + 1])
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    print(
        f"\nA stream of {3 * len(y):,} single rows took {time.perf_counter() - start:.1f} s. After "
        f"the first {len(y):,}, the process grew by {sizes[-1] - sizes[0]:.1f} MB."
    )


def run(only):
    # One seed's score differs from another's by about this much. After 1,000 rows it is chance.
    for title, workloads, slack in [
        ("Linear models by stochastic gradient descent: fit.", DESCENTS, 0.005),
        ("Multi-layer perceptrons with Adam: fit.", PERCEPTRONS, 0.01),
        (f"partial_fit on each of {_STREAM_ROWS:,} rows.", STREAMS, np.inf),
    ]:
        if any(only in workload.name for workload in workloads):
            report(
                title,
                workloads,
                only,
                metric="accuracy, R²",
                is_as_good=lambda a, b, slack=slack: a >= b - slack,
                any_peer=True,
            )
    if only in "long stream":
        long_stream()
