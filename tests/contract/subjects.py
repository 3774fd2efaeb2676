"""The estimators under contract: every exported one, and the tables of their exceptions."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

import likelier as lk
from likelier import recipe
from likelier.density.em import BaseMixture
from likelier.density.parametric import ParametricDensity
from likelier.graphical.learning.base import Learner
from likelier.recipe.learner import Learner as RecipeLearner

# Instances for classes that need arguments, or whose options lead to other code.
VARIANTS = {
    "Autoencoder": [
        lk.Autoencoder(
            2,
            6,
            noise=0.1,
            learning_rate_init=0.02,
            learning_rate="constant",
            tol=0.01,
            random_state=0,
        )
    ],
    "BayesClassifier": [lk.BayesClassifier(), lk.BayesClassifier(lk.KernelDensity())],
    "BayesianGaussianMixture": [
        lk.BayesianGaussianMixture(n_components=2, random_state=0, tol=0.1)
    ],
    "Bernoulli": [lk.Bernoulli(stats.beta(2, 2))],
    "Categorical": [lk.Categorical(1.0)],
    "Conformal": [lk.Conformal(lk.SVR())],
    "DecisionTreeClassifier": [
        lk.DecisionTreeClassifier(min_weight_fraction_leaf=0.03, smoothing=5.0)
    ],
    "DecisionTreeRegressor": [
        lk.DecisionTreeRegressor(),
        lk.DecisionTreeRegressor(ccp_alpha="cv"),
        lk.DecisionTreeRegressor(min_weight_fraction_leaf=0.2, oblique=True),
    ],
    "DictionaryLearning": [
        lk.DictionaryLearning(3, tol=1e-3, transform_algorithm="lasso_cd", random_state=0)
    ],
    "FastICA": [lk.FastICA(2, random_state=0)],
    "Isomap": [lk.Isomap(n_landmarks=200)],
    "PCA": [lk.PCA(2)],
    "ElasticNet": [lk.ElasticNet(alpha=0.05)],
    "GaussianMixture": [
        lk.GaussianMixture(2, random_state=0),
        lk.GaussianMixture(2, covariance_type="diag", random_state=0),
    ],
    "KMeans": [lk.KMeans(4, random_state=0)],
    "KNeighborsClassifier": [lk.KNeighborsClassifier(weights="distance", smoothing=1.0)],
    "KernelPCA": [
        lk.KernelPCA(3),
        lk.KernelPCA(3, kernel=lk.kernels.RBF()),
    ],
    "KernelRidge": [lk.KernelRidge(0.3, kernel=lk.kernels.RBF())],
    "Lasso": [lk.Lasso(alpha=0.05)],
    "LogisticRegression": [lk.LogisticRegression(), lk.LogisticRegression(l1_ratio=0.5)],
    "MLPClassifier": [lk.MLPClassifier(8, learning_rate_init=0.05, tol=3e-3, random_state=0)],
    "MLPRegressor": [
        lk.MLPRegressor(
            hidden_layer_sizes=(6, 4),
            activation="tanh",
            learning_rate_init=0.05,
            tol=3e-3,
            random_state=0,
        )
    ],
    "Mixture": [lk.Mixture(random_state=0, n_init=1, tol=1e-3)],
    "MultivariateNormal": [lk.MultivariateNormal()],
    "Normal": [lk.Normal(stats.normal_inverse_gamma(0, 1e-30, 1, 1), estimate="map")],
    "Nystroem": [lk.Nystroem(n_components=8, random_state=0)],
    "Poisson": [lk.Poisson(stats.gamma(2, scale=3))],
    "PoissonRegressor": [lk.PoissonRegressor(alpha=0.01)],
    "SGDClassifier": [lk.SGDClassifier(random_state=0, tol=0.01)],
    "SGDRegressor": [lk.SGDRegressor(random_state=0)],
    "SVC": [lk.SVC(), lk.SVC(probability=True, random_state=0), lk.SVC(kernel="linear")],
    "SVR": [
        lk.SVR(),
        lk.SVR(kernel="linear"),
        lk.SVR(kernel=lk.kernels.RBF() + 0.5 * lk.kernels.RBF(gamma=2.0)),
    ],
}

CLASSES = [
    found
    for found in (getattr(lk, name) for name in lk.__all__)
    if isinstance(found, type) and issubclass(found, BaseEstimator)
]
INSTANCES = [each for cls in CLASSES for each in VARIANTS.get(cls.__name__) or [cls()]]
INSTANCES += [
    recipe.Classifier(penalty=recipe.L2(5e-4)),
    recipe.Regressor(
        recipe.Linear(),
        recipe.Huber(),
        recipe.L1(1e-3),
        recipe.SGD(batch_size=16, tol=0.01, patience=2),
        random_state=0,
    ),
]

# Families that take only some numbers, and a map from any number to one of those.
INTO_SUPPORT = {
    lk.Bernoulli: lambda X: 1.0 * (X > 0.5),
    lk.Beta: lambda X: 0.5 + np.round(64 * np.sin(X)) / 256,
    lk.Categorical: lambda X: 1.0 * (X > 0.5) + (X > -0.5),
    lk.Exponential: np.abs,
    lk.Gamma: lambda X: np.abs(X) + 1,
    lk.Poisson: lambda X: np.round(np.abs(X)),
}
_OF_NUMBERS = (*(set(INTO_SUPPORT) - {lk.Categorical}), lk.Normal, lk.MultivariateNormal)
_OF_PAIRS = (lk.KernelPCA, lk.KernelRidge)
_OF_LEVELS = (
    lk.Categorical,
    lk.Independent,
    lk.Mixture,
    lk.BayesClassifier,
    Learner,
    lk.DecisionTreeClassifier,
    lk.DecisionTreeRegressor,
)


def takes_any_number(estimator):
    return type(estimator) not in INTO_SUPPORT


def takes_categories(estimator):
    return not isinstance(estimator, _OF_NUMBERS)


def makes_indicators(estimator):
    return takes_categories(estimator) and not isinstance(estimator, _OF_LEVELS)


_WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def affordable(estimator, n_rows):
    """Fewer rows for the estimators that hold a number for every pair of them."""
    return min(n_rows, max(2500, n_rows // 10)) if isinstance(estimator, _OF_PAIRS) else n_rows


def holds_rows_out(estimator):
    return getattr(estimator, "probability", False) or getattr(estimator, "ccp_alpha", 0) == "cv"


def takes_random_steps(estimator):
    return isinstance(estimator, RecipeLearner) and hasattr(estimator, "partial_fit")


def expected_failures(estimator):
    """scikit-learn's checks that an estimator is known to fail, each with its reason."""
    if holds_rows_out(estimator):
        reason = "cross-validation holds out a weighted row whole, and its repeats one by one"
        return dict.fromkeys(_WEIGHT_CHECKS, reason)
    if takes_random_steps(estimator):
        reason = "the cost is that of repeated rows, but one heavy step is not several light ones"
        return dict.fromkeys(_WEIGHT_CHECKS, reason)
    failures = {}
    if isinstance(estimator, lk.MultivariateNormal):
        failures["check_array_api_input"] = "its columns are collinear, so they have no density"
    if isinstance(estimator, (lk.KMeans, BaseMixture)):
        reason = "the check shuffles the rows, which changes the random start"
        failures |= dict.fromkeys(_WEIGHT_CHECKS, reason)
    if isinstance(estimator, (ParametricDensity, lk.Mixture, lk.KernelDensity)):
        failures["check_fit1d"] = "a flat list is one column"
    return failures


# Defaults that differ from those of the namesake in scikit-learn. The docs give the reasons.
OTHER_DEFAULTS = {
    "KernelDensity": {"bandwidth": "scott"},
    "SVC": {"probability": False},
    "SGDClassifier": {"eta0": "auto"},
    "SGDRegressor": {"eta0": "auto"},
    "MLPClassifier": {"learning_rate_init": "auto"},
    "MLPRegressor": {"learning_rate_init": "auto"},
    "GaussianMixture": {"reg_covar": "auto"},
    "BayesianGaussianMixture": {"reg_covar": "auto"},
}
# Methods and attributes that are not built, and settings under which a documented attribute exists.
MISSING_METHODS = {"LogisticRegression": ["set_callbacks"]}
MISSING_ATTRIBUTES = {"KernelDensity": ["tree_"], "Isomap": ["kernel_pca_"]}
FOR_ATTRIBUTES = {
    "KernelPCA": {"fit_inverse_transform": True},
    "RidgeCV": {"store_cv_results": True},
}

OUTPUTS = (
    "predict",
    "predict_proba",
    "decision_function",
    "predict_interval",
    "score_samples",
    "transform",
)


def each(condition=lambda estimator: True):
    """Run a test on a fresh clone of every instance that meets the condition."""
    chosen = [estimator for estimator in INSTANCES if condition(estimator)]
    return pytest.mark.parametrize(
        "estimator", chosen, ids=lambda e: re.sub(r"\s|<.*>", "", repr(e)), indirect=True
    )


def sample(estimator, n_rows=120, n_columns=4, seed=0):
    """Rows of multiples of 1/64, which shifts and float32 keep exactly, and a suitable target."""
    rng = np.random.default_rng(seed)
    X = np.round(64 * rng.normal(size=(n_rows, n_columns))) / 64
    signal = X[:, 0] - X[:, 1] + 0.5 * rng.normal(size=n_rows)
    X = INTO_SUPPORT.get(type(estimator), np.asarray)(X)
    if get_tags(estimator).target_tags.positive_only:
        return X, 1.0 * rng.poisson(np.exp(3 + (X[:, 0] - X[:, 1]) / 2))
    return X, np.digitize(signal, [-0.6, 0.6]) if is_classifier(estimator) else signal


def mixed_table(X):
    """A frame of two numbers, a string and a boolean."""
    colour = np.array(["blue", "green", "red"])[np.digitize(X[:, 2], [-0.5, 0.5])]
    return pd.DataFrame({"a": X[:, 0], "colour": colour, "b": X[:, 1], "flag": X[:, 3] > 0})


def outputs(model, X):
    found = {name: getattr(model, name)(X) for name in OUTPUTS if hasattr(model, name)}
    return found or {"kneighbors": model.kneighbors(X)[0]}


def refit(estimator, X, y, X_new=None, **fit_arguments):
    return outputs(clone(estimator).fit(X, y, **fit_arguments), X if X_new is None else X_new)


def assert_same(actual, expected, tolerance=1e-9):
    assert expected
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(
            actual[name], value, rtol=tolerance, atol=tolerance, err_msg=name
        )
