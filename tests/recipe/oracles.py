"""Each loss and activation as its textbook formula, and a loss that a user might write."""

import numpy as np
from scipy import special

from likelier import recipe


class Quantile(recipe.Loss):
    def __init__(self, level=0.5):
        self.level = level

    def value(self, score, y):
        return np.maximum(self.level * (y - score), (self.level - 1) * (y - score))

    def slope(self, score, y):
        return np.where(score > y, 1 - self.level, -self.level)


def _signs(s, y):
    """±1 for each output: the second of two classes, or each class against the rest."""
    return 2.0 * (y[:, None] == np.arange(s.shape[1]) + (s.shape[1] == 1)) - 1


def _modified_huber(margin):
    return np.where(margin < -1, -4 * margin, np.maximum(1 - margin, 0) ** 2)


#: A loss, the kind of target that it takes, and its formula on rows of scores.
LOSSES = {
    "squared": (recipe.Squared(), "number", lambda s, y: (s - y[:, None]) ** 2 / 2),
    "huber": (recipe.Huber(0.7), "number", lambda s, y: special.huber(0.7, s - y[:, None])),
    "poisson": (recipe.Poisson(), "count", lambda s, y: special.kl_div(y[:, None], np.exp(s))),
    "insensitive": (
        recipe.EpsilonInsensitive(0.3),
        "number",
        lambda s, y: np.maximum(abs(s - y[:, None]) - 0.3, 0),
    ),
    "squared insensitive": (
        recipe.SquaredEpsilonInsensitive(0.3),
        "number",
        lambda s, y: np.maximum(abs(s - y[:, None]) - 0.3, 0) ** 2,
    ),
    "quantile": (Quantile(0.8), "number", lambda s, y: (y[:, None] - s) * (0.8 - (y[:, None] < s))),
    "logistic": (recipe.Logistic(), "two", lambda s, y: np.logaddexp(0, -_signs(s, y) * s)),
    "softmax": (
        recipe.Softmax(),
        "three",
        lambda s, y: -special.log_softmax(s, axis=1) * (_signs(s, y) > 0),
    ),
    "hinge": (recipe.Hinge(), "three", lambda s, y: np.maximum(1 - _signs(s, y) * s, 0)),
    "squared hinge": (
        recipe.SquaredHinge(),
        "three",
        lambda s, y: np.maximum(1 - _signs(s, y) * s, 0) ** 2,
    ),
    "modified huber": (
        recipe.ModifiedHuber(),
        "two",
        lambda s, y: _modified_huber(_signs(s, y) * s),
    ),
}
ACTIVATIONS = {
    "identity": np.asarray,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": special.expit,
}


def estimator_for(kind):
    return recipe.Classifier if kind in ("two", "three") else recipe.Regressor


def target(rng, signal, kind):
    if kind == "count":
        return 1.0 * rng.poisson(np.exp(1 + signal / 3))
    noisy = signal + rng.logistic(size=len(signal))
    return noisy + 3 if kind == "number" else np.digitize(noisy, [0] if kind == "two" else [-1, 1])


def mean_loss(name, scores, y, weights=None):
    return np.average(LOSSES[name][2](scores.reshape(len(y), -1), y).sum(axis=1), weights=weights)


def slopes_by_differences(cost, theta, h=1e-6):
    return np.array(
        [cost(theta + step) - cost(theta - step) for step in h * np.eye(len(theta))]
    ) / (2 * h)
