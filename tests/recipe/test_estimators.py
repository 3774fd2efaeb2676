import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.model_selection import GridSearchCV

import likelier as lk
from likelier.recipe import (
    L1,
    L1L2,
    L2,
    LBFGS,
    SGD,
    Adam,
    Classifier,
    Hinge,
    Huber,
    Layers,
    Linear,
    Logistic,
    Loss,
    Newton,
    Poisson,
    Regressor,
)
from tests.recipe.oracles import LOSSES, Quantile, estimator_for, mean_loss, target

STOCHASTIC = [
    SGD(),
    SGD(batch_size=16, momentum=0.9),
    SGD(schedule="optimal", average=True, tol=None, max_iter=100),
    Adam(),
]


def unscaled(rng, kind, n_rows=300):
    Z = rng.normal(size=(n_rows, 3)) @ (np.eye(3) + 0.2)
    return Z * [1000, 1, 0.2] + [5e4, 0, 3], target(rng, Z @ [1, -1, 0], kind)


@pytest.mark.parametrize("name", [name for name in LOSSES if name != "quantile"])
@pytest.mark.parametrize("penalty", [L2(0.02), L1L2(0.02)], ids=repr)
def test_all_optimisers_reach_the_same_optimum(rng, name, penalty):
    loss, kind, _ = LOSSES[name]
    (X, y), weights = unscaled(rng, kind), 5 * rng.random(300)
    l1, l2 = 0.02 * penalty.l1_ratio, 0.02 * (1 - penalty.l1_ratio)

    def cost(coef, intercept):
        return (
            mean_loss(name, X @ coef.T + intercept, y, weights)
            + l1 * abs(coef).sum()
            + l2 * (coef**2).sum() / 2
        )

    exact = [Newton(), *([] if l1 else [LBFGS()])] if loss.is_smooth else []
    models = [
        estimator_for(kind)(Linear(), loss, penalty, optimizer, random_state=0).fit(X, y, weights)
        for optimizer in exact + STOCHASTIC
    ]
    costs = [cost(model.coef_, model.intercept_) for model in models]
    assert_allclose(costs, min(costs), rtol=0.005)
    assert_allclose(costs[: len(exact)], min(costs), rtol=1e-5)
    assert models[0].loss_ == pytest.approx(costs[0], rel=0.01)

    # A general optimiser, in standardised columns, finds nothing better nearby.
    best, mean, spread = models[np.argmin(costs)], X.mean(axis=0), X.std(axis=0)

    def moved(change):
        change = change.reshape(-1, 4)
        return cost(
            best.coef_ + change[:, 1:] / spread,
            best.intercept_ + change[:, 0] - change[:, 1:] @ (mean / spread),
        )

    found = optimize.minimize(moved, np.zeros(4 * len(best.intercept_)), options={"maxiter": 10})
    assert found.fun > min(costs) * (1 - (1e-6 if exact else 1e-3))


@pytest.mark.parametrize("optimizer", [Newton(), SGD(), Adam()], ids=repr)
def test_l1_leaves_exact_zeros(rng, optimizer):
    X = rng.normal(size=(1000, 12))
    y = 2 * X[:, 0] - X[:, 1] + 0.1 * rng.normal(size=1000)
    coef = Regressor(penalty=L1(0.2), optimizer=optimizer, random_state=0).fit(X, y).coef_
    assert_array_equal(np.flatnonzero(coef), [0, 1])


@pytest.mark.parametrize("optimizer", [None, SGD(batch_size=32)], ids=repr)
def test_a_users_quantile_loss_reaches_the_linear_programmes_optimum(rng, optimizer):
    x = rng.uniform(0, 1000, 400)
    y = 5000 + 3 * x + x * rng.normal(size=400)
    equalities = sparse.hstack([np.c_[x, np.ones(400)], sparse.eye(400), -sparse.eye(400)])
    prices = np.r_[0, 0, np.full(400, 0.8), np.full(400, 0.2)] / 400
    exact = optimize.linprog(prices, A_eq=equalities, b_eq=y).fun
    model = Regressor(loss=Quantile(0.8), optimizer=optimizer, random_state=0).fit(x[:, None], y)
    assert mean_loss("quantile", model.predict(x[:, None]), y) == pytest.approx(exact, rel=1e-3)


def test_a_subclass_of_a_built_in_loss_is_not_replaced_by_its_formula(rng):
    class Shifted(lk.recipe.Squared):
        def __call__(self, scores, y):
            return super().__call__(scores, y + 1)

    X, y = unscaled(rng, "number")
    model = Regressor(loss=Shifted(), optimizer=Adam(), random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean() + 1, abs=0.02)


def test_a_users_smooth_loss_works_with_newton(rng):
    class Double(Loss):
        def value(self, score, y):
            return (score - y) ** 2

        def slope(self, score, y):
            return 2 * (score - y)

        def curvature(self, score, y):
            return 2.0

    X, y = unscaled(rng, "number")
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert_allclose(Regressor(loss=Double()).fit(X, y).coef_, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Regressor(loss=Logistic()), "Logistic is for classification"),
        (Classifier(loss=Poisson()), "Poisson is for regression"),
        (Classifier(loss=Hinge(), optimizer=Newton()), "Newton needs a smooth loss"),
        (Regressor(penalty=L1(), optimizer=LBFGS()), "LBFGS needs a smooth penalty"),
        (Regressor(Layers(), optimizer=Newton()), "Newton needs a convex cost"),
        (Regressor(loss=Quantile(), optimizer=LBFGS()), "curvature.*Quantile lacks"),
        (Regressor(loss=Loss()), "must define value"),
        (Regressor(loss=Huber), r"loss must be a Loss, such as Huber\(\)"),
        (Regressor(loss=Huber(-1)), "delta must be"),
        (Regressor(Layers((4, 0))), "sizes must be"),
        (Regressor(optimizer=SGD(momentum=1)), "momentum must be"),
    ],
)
def test_a_misfit_is_refused_before_the_data_is_read(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(None, None)


def test_only_stochastic_optimisers_stream():
    assert not hasattr(Regressor(), "partial_fit")
    assert not hasattr(Classifier(loss=Hinge()), "predict_proba")
    assert hasattr(Regressor(Layers()), "partial_fit")


@pytest.mark.parametrize(
    "parts",
    [
        (Linear(), Huber(), L1L2(0.01), SGD(average=30)),
        (Linear(False), Huber(), L1(0.01), SGD(batch_size=4, momentum=0.5, average=30)),
        (Layers((5, 4), "tanh"), Huber(), L2(), Adam(batch_size=8)),
    ],
)
def test_a_stream_goes_on_exactly_after_saving(rng, parts, tmp_path):
    X, y = unscaled(rng, "number")
    whole, broken = Regressor(*parts, random_state=0), Regressor(*parts, random_state=0)
    for rows in np.split(np.arange(100), [1, 2, 20, 50, 51]):
        whole.partial_fit(X[rows], y[rows])
        lk.save(broken.partial_fit(X[rows], y[rows]), tmp_path / "model.lk")
        broken = lk.load(tmp_path / "model.lk")
    assert_array_equal(broken.predict(X), whole.predict(X))
    assert repr(broken) == repr(whole)


def test_a_history_of_another_shape_is_refused(rng):
    X, y = unscaled(rng, "number")
    model = pickle.loads(pickle.dumps(Regressor(optimizer=SGD()).partial_fit(X, y)))
    model.history_["tally"] = np.zeros((5, 1))
    with pytest.raises(ValueError, match="history_ does not belong"):
        model.partial_fit(X, y)


def test_a_stream_follows_a_change_to_a_part(rng):
    X, y = unscaled(rng, "number")
    model = Regressor(optimizer=SGD()).partial_fit(X, y).set_params(optimizer__rate=1.0)
    with pytest.raises(ValueError, match=r"diverged.*rate=1 "):
        model.partial_fit(X, y)


def test_parts_are_searched_by_their_paths(rng):
    search = GridSearchCV(Regressor(penalty=L2()), {"penalty__alpha": [1e6, 1e-3]}, cv=2)
    assert search.fit(*unscaled(rng, "number")).best_params_ == {"penalty__alpha": 1e-3}


def test_a_default_rate_that_diverges_is_shortened(rng):
    X = rng.normal(size=(2000, 30))
    X[:40] = 40 * rng.normal(size=(40, 1))
    y = X.sum(axis=1)
    model = Regressor(optimizer=SGD(batch_size=5), random_state=0).fit(X, y)
    assert model.score(X, y) > 0.99
