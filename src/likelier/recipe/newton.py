"""Minimising a smooth cost: Newton's method, with quasi-Newton steps between Hessians.

A Hessian costs as much as several passes over the data, so it is kept as the preconditioner of
L-BFGS for about that many steps. On tall data the start and the first Hessian come from a sample of
the rows. With too many parameters for a Hessian, its diagonal is estimated instead.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from likelier.core.placement.partitioned import SAMPLE_CELLS, Partitioned
from likelier.core.threads import checkpoint
from likelier.core.types import Matrix, Vector
from likelier.recipe.objective import Minimum, Objective, Point

Solve = Callable[[Vector], Vector]

STEPS_PER_DIAGONAL = 50
_MEMORY = 12
_SAMPLE_ROWS_PER_TERM, _SAMPLE_ROWS_PER_PARAMETER, _MIN_SAMPLE = 60, 6, 8000
_MAX_HALVINGS = 60
_COSTLY, _NEAR = 4, 100  # a Hessian worth more passes than the first is not repeated for so little


def minimise(
    objective: Objective,
    theta: Matrix,
    tol: float,
    max_iter: int,
    *,
    use_hessian: bool,
    absolute: float | None = None,
) -> Minimum:
    """Stop when the gain that a Newton step promises is a small share of the cost.

    The share is `tol`² with a Hessian, and `tol` / 100 without. `absolute` is an amount instead.
    The step is then taken too. An iteration is one Hessian or diagonal, and its steps.
    """
    share = tol**2 if use_hessian else tol / 100
    patience = steps_per_hessian(objective) if use_hessian else STEPS_PER_DIAGONAL
    solve = None
    if use_hessian:
        theta, solve = _from_a_sample(objective, theta)
    point = objective.first(theta, use_hessian and solve is None)
    solve = solve or _preconditioner(objective, point)
    floor = 1e-10 * point.value  # a perfect fit has no cost to take a share of
    history: deque[tuple[Vector, Vector, float]] = deque(maxlen=_MEMORY)
    iterations, age, previous, values = 1, 0, np.inf, []

    while True:
        checkpoint()
        step = _direction(point.gradient.ravel(), history, solve, rescale=not use_hessian)
        promise = float(step @ point.gradient.ravel())
        small = share * max(point.value, floor) if absolute is None else absolute
        # Only a fresh Hessian's promise is trusted. A diagonal's falls short by a factor that grows
        # with the steps it needs, so the last quarter of those must have gained as little.
        values.append(point.value)
        has_levelled = values[max(len(values) * 3 // 4 - 1, 0)] - point.value <= 10 * small
        is_trusted = point.hessian is not None if use_hessian else has_levelled
        step = step.reshape(theta.shape)
        if point.hessian is not None and patience > _COSTLY and absolute is None:
            small *= _NEAR  # the step about to be taken gains all but a sliver of this
        if promise <= 0 or (promise <= small and is_trusted):
            return Minimum(point.theta - step, point, iterations, True)

        age += 1
        rate = min(promise / previous or 1.0, 1.0)
        is_overdue = age >= patience and (
            promise * rate ** (patience / 2) > small or age + 1 >= 2 * patience
        )
        # The last Hessian is timed to be the one that confirms the optimum.
        renew = is_overdue or (use_hessian and promise * rate <= small)
        after, is_whole = _line_search(objective, point, step, promise, renew and use_hessian)
        if after is None:  # rounding hides whatever gain is left
            return Minimum(point.theta, point, iterations, promise <= 1e4 * small)
        if renew and iterations >= max_iter:
            return Minimum(after.theta, after, iterations, False)
        if (
            use_hessian
            and not is_whole
            and after.hessian is None
            and (renew or 4 * age >= patience)
        ):
            after, renew = objective.at(after.theta, True), True

        if renew:
            solve, iterations, age = _preconditioner(objective, after), iterations + 1, 0
        if after.hessian is not None and objective.has_exact_hessian:
            history.clear()
        else:
            moved = (after.theta - point.theta).ravel()
            turned = (after.gradient - point.gradient).ravel()
            if (bend := float(moved @ turned)) > 0:
                history.append((moved, turned, 1 / bend))
        point, previous = after, promise


def cholesky(hessian: Matrix, n_outputs: int = 1) -> Matrix:
    """The upper factor of a Hessian, nudged if rounding has made it singular.

    With several outputs, adding one number to a term in all of them changes no probability. That
    direction is given a curvature, which leaves steps and contrasts as they are.
    """
    diagonal = hessian.diagonal()
    if n_outputs > 1:
        typical = diagonal.reshape(n_outputs, -1).mean(axis=0) / n_outputs
        hessian = hessian + np.tile(np.diag(typical), (n_outputs, n_outputs))
        diagonal = hessian.diagonal()
    factor, failed = lapack.dpotrf(hessian)
    nudge = 1e-15
    while failed and nudge < 1:
        nudge *= 10
        factor, failed = lapack.dpotrf(
            hessian + np.diag(np.where(diagonal > 0, nudge * diagonal, 1.0))
        )
    return factor


def _preconditioner(objective: Objective, point: Point) -> Solve:
    if point.hessian is not None:
        factor = cholesky(point.hessian, len(point.theta))
        return lambda vector: lapack.dpotrs(factor, vector)[0]
    diagonal = point.mean_curvature * objective.design.scatter + objective.penalty.l2
    inverse = np.tile(1 / np.where(diagonal > 0, diagonal, np.inf), len(point.theta))
    return lambda vector: inverse * vector


def _direction(gradient: Vector, history: deque, solve: Solve, rescale: bool) -> Vector:
    """The two-loop recursion of L-BFGS: the gradient times an estimate of the inverse Hessian."""
    vector, shares = gradient.copy(), []
    for moved, turned, weight in reversed(history):
        shares.append(weight * (moved @ vector))
        vector -= shares[-1] * turned
    vector = solve(vector)
    if rescale and history:
        _, turned, weight = history[-1]
        vector /= weight * (turned @ solve(turned))
    for (moved, turned, weight), share in zip(history, reversed(shares), strict=True):
        vector += (share - weight * (turned @ vector)) * moved
    return vector


def _line_search(
    objective: Objective, point: Point, step: Matrix, promise: float, hessian: bool
) -> tuple[Point | None, bool]:
    """The first length that gains enough, and whether that was the whole step."""
    length, rounding = 1.0, 1e-14 * abs(point.value)
    for attempt in range(_MAX_HALVINGS):
        trial = objective.at(point.theta - length * step, hessian and not attempt)
        excess = trial.value - point.value + length * promise
        if trial.value <= point.value - 1e-4 * length * promise + rounding:
            return trial, not attempt
        # To the minimum of the parabola through both ends, within limits.
        length *= (
            min(max(length * promise / (2 * excess), 0.05), 0.5) if np.isfinite(excess) else 0.1
        )
    return None, False


def steps_per_hessian(objective: Objective) -> int:
    """How many passes cost as much as a Hessian, from rough times in nanoseconds."""
    size, n_rows = objective.n_parameters, objective.design.n_rows
    cells = objective.design.X.size * (3 if objective.design.is_sparse else 1)
    gradient = (
        60e3
        + 15 * n_rows * objective.loss.n_outputs
        + cells * (0.4 + 0.05 * objective.loss.n_outputs)
    )
    hessian = n_rows * size * (0.5 + 0.012 * size) + 0.01 * size**3
    return 1 + int(2 * hessian / gradient)


def _from_a_sample(objective: Objective, theta: Matrix) -> tuple[Matrix, Solve | None]:
    """A better start than `theta` and a Hessian near it, if a sample of the rows can give them."""
    design = objective.design
    size = max(
        _SAMPLE_ROWS_PER_TERM * design.n_terms,
        _SAMPLE_ROWS_PER_PARAMETER * objective.n_parameters,
        _MIN_SAMPLE // objective.loss.n_outputs,
        design.n_rows // 24,
    )
    if isinstance(design.X, Partitioned):  # the sample has to be fetched
        size = min(size, SAMPLE_CELLS // design.n_terms)
    if 5 * size > design.n_rows or size < 10 * design.n_terms or design.basis is not None:
        return theta, None
    rows = np.sort(np.random.default_rng(0).integers(design.n_rows, size=size))
    sample = objective.on_rows(rows)
    if not sample.design.weights.any():
        return theta, None
    # One row's worth of shrinkage, since a rare column may separate the sample's classes.
    extra = sample.first(theta).mean_curvature * sample.design.scatter / size
    extra[: sample.design.intercept] = 0.0
    sample = replace(sample, penalty=sample.penalty._replace(l2=sample.penalty.l2 + extra))
    found = minimise(sample, theta, 3e-2, 12, use_hessian=True)
    return (found.theta, _preconditioner(sample, found.point)) if found.converged else (theta, None)
