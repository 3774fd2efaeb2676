"""`compare`, beside the same search built from scikit-learn: its models, grids and folds."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn import linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import likelier as lk
from benchmarks.datasets import reference
from benchmarks.harness import OURS, Workload, report

_FOR_CLASSES = ["logistic", "naive_bayes", "tree", "knn", "mlp", "svm"]
_FOR_NUMBERS = ["ridge", "lasso", "tree", "knn", "mlp", "svm"]
_NEIGHBOURS = {"n_neighbors": [1, 3, 10, 30, 100], "weights": ["uniform", "distance"]}


def case(name, n_rows):
    """At most 6,000 rows, up to which `compare` tunes on all of a training part."""
    frame = pd.read_csv(reference(f"tables/{name}.csv.gz")).sample(frac=1, random_state=0)[:n_rows]
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    splitter = KFold if name == "california_housing" else StratifiedKFold
    return X, y, list(splitter(5).split(X, y)), splitter is KFold


def ours(data):
    X, y, folds, is_numbers = data
    models = _FOR_NUMBERS if is_numbers else _FOR_CLASSES
    return lambda: lk.compare(X, y, models=models, cv=folds).table["score"].iloc[0]


def _searches(X, y, is_numbers, encoder):
    coded = encoder.fit_transform(X)
    gammas = np.array([0.2, 1, 3]) / (coded.shape[1] * coded.var())
    loss = "neg_mean_squared_error" if is_numbers else "neg_log_loss"
    search = partial(GridSearchCV, cv=3, scoring=loss)
    is_large = 0.8 * len(y) >= 2000
    steps = {"early_stopping": True, "n_iter_no_change": 3} if is_large else {"max_iter": 120}
    alphas = {"alpha": [10, 2, 0.3, 0.01]}
    if is_numbers:
        strongest = np.abs(coded.T @ (y - y.mean())).max() / len(y) / y.std()
        network = neural_network.MLPRegressor(hidden_layer_sizes=(64, 64), **steps)
        models = [
            linear_model.RidgeCV(np.logspace(-3, 6, 19)),
            search(linear_model.Lasso(), {"alpha": strongest * np.geomspace(1, 1e-4, 9)}),
            search(tree.DecisionTreeRegressor(), {"ccp_alpha": np.geomspace(1e-4, 0.03, 6)}),
            search(neighbors.KNeighborsRegressor(), _NEIGHBOURS),
            network if is_large else search(network, alphas),
            search(svm.SVR(cache_size=2000), {"C": [0.3, 3, 30], "gamma": gammas}),
        ]
        return [TransformedTargetRegressor(model, transformer=StandardScaler()) for model in models]
    network = neural_network.MLPClassifier(128, **steps)
    return [
        search(linear_model.LogisticRegression(max_iter=1000), {"C": np.logspace(-3, 2, 6)}),
        naive_bayes.GaussianNB(),
        search(tree.DecisionTreeClassifier(), {"ccp_alpha": np.geomspace(1e-4, 0.03, 6)}),
        search(neighbors.KNeighborsClassifier(), _NEIGHBOURS),
        network if is_large else search(network, alphas),
        _LateProbabilities(svm.SVC(cache_size=2000), {"C": [1, 10, 100], "gamma": gammas}, cv=3),
    ]


class _LateProbabilities(GridSearchCV):
    """As in `compare`, only the chosen setting pays for probabilities."""

    def fit(self, X, y):
        GridSearchCV.fit(self.set_params(refit=False), X, y)
        self.refit, settings = True, self.estimator.get_params() | self.best_params_
        self.best_estimator_ = svm.SVC(**settings | {"probability": True}).fit(X, y)
        return self

    def predict_proba(self, X):
        return self.best_estimator_.predict_proba(X)


def theirs(data):
    X, y, folds, is_numbers = data
    numbers = X.select_dtypes("number").columns
    encoder = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
            numbers,
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    scoring = "neg_root_mean_squared_error" if is_numbers else "neg_log_loss"

    def job():
        models = [make_pipeline(encoder, each) for each in _searches(X, y, is_numbers, encoder)]
        scores = [cross_val_score(m, X, y, cv=folds, scoring=scoring, n_jobs=-1) for m in models]
        losses = -np.mean(scores, axis=1)
        models[losses.argmin()].fit(X, y)
        return losses.min()

    return job


def best_score(_, score):
    return score


def _is_as_good(a, b):
    return a <= 1.05 * b


def run(only):
    tables = ("penguins", 344), ("adult", 3000), ("spambase", 2000), ("california_housing", 3000)
    workloads = [
        Workload(
            f"{name}, {n_rows:,} rows",
            partial(case, name, n_rows),
            {OURS: ours, "scikit-learn": theirs},
            best_score,
        )
        for name, n_rows in tables
    ]
    report(__doc__, workloads, only, metric="best loss", is_as_good=_is_as_good, any_peer=True)
