import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from likelier.recipe import losses
from likelier.recipe.design import Design
from likelier.recipe.objective import Objective
from likelier.recipe.penalties import Penalty

SIGNS = np.resize([1.0, -1.0], 60)


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        (losses.Squared(), np.arange(60.0)),
        (losses.Logistic(), SIGNS),
        (losses.Softmax(3), np.arange(60) % 3),
        (losses.Poisson(), np.arange(60.0) % 4),
        (losses.SquaredHinge(), SIGNS),
        (losses.RoundedHinge(0.7), np.c_[SIGNS, np.ones(60)]),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("density", [1.0, 0.03])
@pytest.mark.parametrize("intercept", [True, False])
def test_gradient_and_hessian_match_finite_differences(rng, loss, y, density, intercept):
    X = rng.normal(size=(60, 5)) * (rng.random((60, 5)) < density)
    design = Design(X if density == 1 else sparse.csr_array(X), rng.random(60), intercept)
    objective = Objective(design, y, loss, Penalty.on_weights(5, intercept, l2=0.3))
    theta = 0.3 * rng.normal(size=(loss.n_outputs, design.n_terms))
    point = objective.at(theta, True)
    for k, step in enumerate(1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)):
        above, below = objective.at(theta + step), objective.at(theta - step)
        assert (above.value - below.value) / 2e-6 == pytest.approx(point.gradient.flat[k], abs=1e-4)
        assert_allclose(
            (above.gradient - below.gradient).ravel() / 2e-6, point.hessian[k], atol=1e-5
        )
