import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from likelier import recipe
from likelier.recipe.combination import Recipe
from likelier.recipe.models import Bottleneck, Weights
from likelier.recipe.stochastic.batches import BatchDescent
from likelier.recipe.stochastic.descent import Examples, Problem, new_history
from tests.recipe.oracles import (
    ACTIVATIONS,
    LOSSES,
    estimator_for,
    mean_loss,
    slopes_by_differences,
    target,
)


def solver(model, loss, X, y, n_outputs, weights, is_regression=True):
    """The mini-batch loops, set to add up their gradients in float64."""
    parts = Recipe(model, loss, recipe.L2(0.1), recipe.LBFGS()).for_outputs(y.shape[1], n_outputs)
    widths = X.shape[1], *(size for size, _ in model.hidden()), n_outputs
    problem = Problem(
        parts, widths, parts.activations, y.shape[1], is_regression, sparse.issparse(X)
    )
    descent = BatchDescent(problem, 1, True)
    descent.begin(None, new_history(problem, 0), Examples(X, y, weights, np.arange(len(y))))
    return descent


def layers_at(descent, theta, X):
    """Every layer's values, from the weights that a user would see."""
    descent.parameters[0, : len(theta)] = theta
    values = [X]
    for coef, intercept, name in zip(
        *Weights.of(descent.theta(), descent.widths), descent.problem.activations, strict=True
    ):
        values.append(ACTIVATIONS[name](values[-1] @ coef + intercept))
    return values


def check_gradient(descent, loss_at, rng):
    def cost(theta):
        squares = sum((coef**2).sum() for coef in Weights.of(theta, descent.widths).coefs)
        return loss_at(theta) / (descent.s["unit"] * descent.s["pull"]) + 0.1 * squares / 2

    theta = 0.5 * rng.normal(size=descent.size)
    value, gradient = descent.gradient(theta)
    assert value == pytest.approx(cost(theta), rel=1e-9)
    assert_allclose(gradient, slopes_by_differences(cost, theta), atol=1e-6 * max(1, value))


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_layers_have_the_gradient_of_their_cost(rng, name, activation):
    (loss, kind, _), Z, weights = LOSSES[name], rng.normal(size=(40, 3)), rng.random(40)
    X, y = Z * [50, 1, 0.1] + [300, 0, 0], target(rng, Z[:, 0], kind)
    coded = (2.0 * y - 1 if kind == "two" else 1.0 * y)[:, None]
    model, k = recipe.Layers((5, 3), activation), 3 if kind == "three" else 1
    descent = solver(model, loss, X, coded, k, weights, kind in ("number", "count"))
    check_gradient(
        descent, lambda theta: mean_loss(name, layers_at(descent, theta, X)[-1], y, weights), rng
    )


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from([1, 7, 8, 9, 31, 32, 33, 70]), min_size=3, max_size=3),
    st.sampled_from([3, 6, 7, 250]),
    st.booleans(),
)
def test_any_widths_and_batches_have_the_right_slope(seed, widths, n_rows, is_sparse):
    rng, k = np.random.default_rng(seed), widths[2] + 2
    X = rng.normal(size=(n_rows, widths[0])) * (rng.random((n_rows, widths[0])) < 0.4)
    y, given = rng.integers(k, size=n_rows), sparse.csr_array(X) if is_sparse else X
    descent = solver(
        recipe.Layers(widths[1:], "tanh"),
        recipe.Softmax(),
        given,
        1.0 * y[:, None],
        k,
        np.ones(n_rows),
        False,
    )
    theta, direction = 0.2 * rng.normal(size=(2, descent.size))

    def cost(move):
        moved = theta + move * direction
        squares = sum((coef**2).sum() for coef in Weights.of(moved, descent.widths).coefs)
        return mean_loss("softmax", layers_at(descent, moved, X)[-1], y) + 0.1 * squares / 2

    expected = slopes_by_differences(cost, np.zeros(1))[0]
    assert descent.gradient(theta)[1] @ direction == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("code", ["identity", "relu"])
def test_a_sparse_code_has_the_gradient_of_its_cost(rng, code):
    X = rng.normal(size=(30, 4)) * [1, 2, 3, 4] + 5
    descent = solver(
        Bottleneck(3, "tanh", 2, code, 0.0, 0.3), recipe.Squared(), X, X, 4, np.ones(30)
    )

    def loss_at(theta):
        _, _, codes, _, rebuilt = layers_at(descent, theta, X)
        return (((rebuilt - X) ** 2).sum() / 2 + 0.3 * X.var(axis=0).mean() * abs(codes).sum()) / 30

    check_gradient(descent, loss_at, rng)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("n_rows", [1, 20])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_linear_step_is_the_rate_times_the_gradient(rng, name, n_rows, form):
    loss, kind, _ = LOSSES[name]
    X = rng.normal(size=(40, 70)) * (rng.random((40, 70)) < 0.1)
    y = target(rng, 3 * X.sum(axis=1), kind)
    steps = recipe.SGD(0.01, batch_size=n_rows, schedule="constant")
    model = estimator_for(kind)(loss=loss, optimizer=steps, random_state=0).partial_fit(form(X), y)
    model.coef_ = model.coef_ + 0.3 * rng.normal(size=model.coef_.shape)
    X, y, before = (
        X[:n_rows],
        y[:n_rows],
        np.vstack([model.coef_.T.reshape(70, -1), model.intercept_]),
    )

    def cost(theta):
        return mean_loss(name, np.c_[X, np.ones(n_rows)] @ theta.reshape(71, -1), y)

    model.partial_fit(form(X), y)
    moved = np.append(model.coef_.T, model.intercept_) - before.ravel()
    assert_allclose(moved / -0.01, slopes_by_differences(cost, before.ravel()), atol=1e-7)


@pytest.mark.parametrize("method", ["momentum", "nesterov", "adam"])
def test_updates_are_the_published_ones(rng, method):
    """Without an intercept, columns and a target of mean square 1 are already standardised."""
    table = rng.normal(size=(32, 3)) @ (np.eye(3) + 0.3)
    table /= np.sqrt(np.mean(table**2, axis=0))
    X, y = table[:, :2], table[:, 2]
    settings = {"batch_size": 32, "schedule": "constant", "max_iter": 20, "tol": None}
    optimizer = (
        recipe.Adam(0.05, epsilon=1e-30, **settings)
        if method == "adam"
        else recipe.SGD(0.05, momentum=0.8, nesterov=method == "nesterov", **settings)
    )
    model = recipe.Regressor(recipe.Linear(False), optimizer=optimizer).fit(X, y)
    w, m, v = np.zeros((3, 2))
    for t in range(1, 21):
        g = X.T @ (X @ w - y) / 32
        if method == "adam":
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            w = w - 0.05 * m / (1 - 0.9**t) / np.sqrt(v / (1 - 0.999**t))
        else:
            m = 0.8 * m - 0.05 * g
            w = w + (0.8 * m - 0.05 * g if method == "nesterov" else m)
    assert_allclose(model.coef_, w, rtol=1e-9)


def test_the_cost_of_mini_batches_counts_the_penalty_on_the_raw_weights(rng):
    X = rng.normal(size=(200, 3)) * [30, 1, 0.1]
    y = X @ [1, 30, 100] + rng.normal(size=200)
    steps = recipe.Adam(batch_size=50)
    model = recipe.Regressor(penalty=recipe.L1L2(0.1), optimizer=steps, random_state=0).fit(X, y)
    penalty = 0.05 * abs(model.coef_).sum() + 0.05 * (model.coef_**2).sum() / 2
    cost = mean_loss("squared", model.predict(X), y) + penalty
    assert model.loss_ == pytest.approx(cost, rel=1e-3)
