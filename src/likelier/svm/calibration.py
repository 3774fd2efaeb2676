"""Probabilities from decision values.

Each pair's value becomes log-odds by a line fitted to cross-validated values (Platt, 1999). If the
log-odds z of all pairs agree with one distribution, then p[a] = 1 / Σ_b exp(-z[a, b]), with
z[a, a] = 0. That formula (Price, Knerr, Personnaz and Dreyfus, 1994) couples them, and one
temperature, also fitted to held-out rows, corrects for their disagreement.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from likelier.core.types import Index, Matrix, Vector
from likelier.svm.pairs import Pairs
from likelier.svm.training import Training

FOLDS = 5
_MAX_TEMPERATURE_ROWS, _MAX_TEMPERATURE_CELLS = 3000, 2**21
_MIN_SLOPE = 1e-3  # a slope of zero or less would erase or reverse the machine's own ranking


class Calibration(NamedTuple):
    """Each pair's log-odds are `slope * value + offset`."""

    slope: Vector
    offset: Vector
    temperature: float = 1.0

    def log_probabilities(self, pairs: Pairs, values: Matrix) -> Matrix:
        return special.log_softmax(self._coupled(pairs, values) / self.temperature, axis=1)

    def _coupled(self, pairs: Pairs, values: Matrix) -> Matrix:
        against = pairs.facing(-(values * self.slope + self.offset))
        peak = against.max(axis=2, keepdims=True)
        return -peak[:, :, 0] - np.log(np.exp(against - peak).sum(axis=2))


def calibrate(
    training: Training,
    pairs: Pairs,
    members: list[Index],
    costs: Vector,
    weights: Vector,
    random: np.random.RandomState,
) -> Calibration:
    """Fit to the classes' frequencies under `weights`, by stratified cross-validation."""
    folds, labels = np.zeros(len(weights), np.intp), np.zeros(len(weights), np.intp)
    for label, rows in enumerate(members):
        folds[random.permutation(rows)], labels[rows] = np.arange(len(rows)) % FOLDS, label
    # A class of one row cannot be held out.
    kept = [[rows[(folds[rows] != k) | (len(rows) == 1)] for rows in members] for k in range(FOLDS)]
    n_probes = min(_MAX_TEMPERATURE_ROWS, _MAX_TEMPERATURE_CELLS // len(pairs)) * (len(pairs) > 1)
    probes = random.permutation(np.concatenate(members))[:n_probes]

    def fit_pair(pair: int) -> tuple[float, float, Vector]:
        whole = pairs.problem(pair, members, costs)
        rows = np.concatenate((whole.index, probes))
        values = np.empty(len(rows))
        for k in range(FOLDS):
            problem, held_out = pairs.problem(pair, kept[k], costs), folds[rows] == k
            values[held_out] = training.decide(training.solve(problem), rows[held_out])
        own, probed = np.split(values, [len(whole.index)])
        return *_platt(own, whole.target > 0, weights[whole.index]), probed

    slope, offset, probed = map(
        np.array, zip(*training.map(fit_pair, range(len(pairs))), strict=True)
    )
    calibration = Calibration(slope, offset)
    if not len(probes):
        return calibration
    scores = calibration._coupled(pairs, probed.T)
    return calibration._replace(temperature=_temperature(scores, labels[probes], weights[probes]))


def _platt(values: Vector, is_positive: Vector, weights: Vector) -> tuple[float, float]:
    """A logistic regression on one column, by damped Newton steps."""
    weights = weights / weights.mean()
    n_positive = is_positive.sum()
    n_negative = (~is_positive).sum()
    # Laplace's rule as the targets keeps the fit finite when the values separate the classes.
    target = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    centre, spread = values.mean(), values.std() or 1.0
    design = np.stack([(values - centre) / spread, np.ones(len(values))])

    def loss(theta: Vector) -> float:
        z = theta @ design
        return float(weights @ (np.logaddexp(0.0, z) - target * z))

    base_rate = np.array([0.0, special.logit(weights @ target / weights.sum())])
    theta, current = base_rate, loss(base_rate)
    for _ in range(100):
        p = special.expit(theta @ design)
        gradient = design @ (weights * (p - target))
        hessian = (design * (weights * p * (1 - p))) @ design.T + 1e-12 * np.eye(2)
        move = np.linalg.solve(hessian, gradient)
        if move @ gradient < 1e-10 * weights.sum():
            break
        while (trial := loss(theta - move)) > current:
            move /= 2
        theta, current = theta - move, trial
    slope, offset = theta if theta[0] > _MIN_SLOPE else (_MIN_SLOPE, base_rate[1])
    return slope / spread, offset - slope * centre / spread


def _temperature(scores: Matrix, labels: Index, weights: Vector) -> float:
    """The most probable temperature, under a log-normal prior that matters only for few rows."""
    weights, rows = weights / weights.mean(), np.arange(len(labels))

    def cost(log_temperature: float) -> float:
        log_p = special.log_softmax(scores * np.exp(-log_temperature), axis=1)
        return float(8 * log_temperature**2 - weights @ log_p[rows, labels])

    best = optimize.minimize_scalar(cost, bounds=(-2.0, 2.0), options={"xatol": 1e-3})
    return float(np.exp(best.x))
