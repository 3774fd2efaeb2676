"""Optimisers that see all the rows at every step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from likelier.core.checks import check_memory
from likelier.core.inputs import as_data
from likelier.core.types import Array, Vector
from likelier.recipe.design import Design
from likelier.recipe.newton import STEPS_PER_DIAGONAL, minimise
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.optimizers import Newton
from likelier.recipe.optimum import find_optimum
from likelier.recipe.penalties import Penalty
from likelier.recipe.stochastic.batch_steps import THETA
from likelier.recipe.stochastic.batches import BatchDescent
from likelier.recipe.stochastic.descent import Examples, Problem
from likelier.recipe.stochastic.epochs import Course


def fit_linear(problem: Problem, examples: Examples, start: Vector | None) -> Course:
    """One problem for a softmax, and otherwise one for each output."""
    (X, y, weights, _), recipe, (d, k) = examples, problem.recipe, problem.widths
    weights = weights if len(weights) else np.ones(len(y))
    design = Design(as_data(X), weights, recipe.model.fit_intercept)
    l1, l2 = (weights.sum() * strength for strength in recipe.penalty.strengths)
    penalty = Penalty.on_weights(d, design.intercept, l1, l2)
    targets: list[Array] = list(y.T)
    if recipe.loss.is_coupled:
        targets = [y[:, 0].astype(np.intp)]
    elif y.shape[1] < k:
        targets = [np.where(y[:, 0] == c, 1.0, -1.0) for c in range(k)]

    found, cost = [], 0.0
    for c, target in enumerate(targets):
        objective = Objective(design, np.ascontiguousarray(target), recipe.loss, penalty)
        theta = objective.start()
        if start is not None:
            earlier = start.reshape(d + 1, k).T[c : c + len(theta)]
            theta = design.parameters(earlier[:, :d], earlier[:, d])
        found.append(_minimum(objective, theta, recipe.optimizer))
        cost += objective.cost(found[-1].theta) / weights.sum()
    coef, intercept = design.coefficients(np.vstack([each.theta for each in found]))
    n_iter, converged = max(each.iterations for each in found), all(e.converged for e in found)
    return Course(np.append(coef.T, intercept), [cost], None, n_iter, converged)


def _minimum(objective: Objective, theta: Array, optimizer: Any) -> Minimum:
    if isinstance(optimizer, Newton):
        return find_optimum(objective, theta, optimizer.tol, optimizer.max_iter)
    runs = -(-optimizer.max_iter // STEPS_PER_DIAGONAL)
    return minimise(objective, theta, optimizer.tol, runs, use_hessian=False)


def fit_layers(descent: BatchDescent, advance: Callable[[float], None]) -> Course:
    optimizer, unit = descent.optimizer, descent.s["unit"] * descent.s["pull"]
    check_memory(240.0 * descent.size, f"L-BFGS on {descent.size:,} weights", "Use Adam.")
    costs: list[float] = []

    def note(intermediate_result: Any) -> None:
        costs.append(float(intermediate_result.fun * unit))
        advance(1)

    found = optimize.minimize(
        descent.gradient,
        descent.parameters[THETA, : descent.size].copy(),
        jac=True,
        method="L-BFGS-B",
        callback=note,
        options={"maxiter": optimizer.max_iter, "maxfun": optimizer.max_fun, "gtol": optimizer.tol},
    )
    advance(optimizer.max_iter - len(costs))
    descent.parameters[THETA, : descent.size] = found.x
    # Status 2 is a line search that can gain no more, as at the corner of a ReLU.
    return Course(
        descent.theta(), costs or [float(found.fun * unit)], None, found.nit, found.status != 1
    )
