"""Markov random fields from samples."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import likelier as lk

Learner = lk.MarkovRandomFieldLearner
CLIQUES = [(0, 1), (3, 1, 2), (3, 0)]
SIZES = (2, 3, 2, 2)
STATES = np.array(list(product(*map(range, SIZES))))
FEATURES = np.hstack(
    [np.eye(12)[np.ravel_multi_index(STATES[:, c].T, np.take(SIZES, c))] for c in CLIQUES]
)


def rows_of(blanks):
    rng = np.random.default_rng(0)
    rows = STATES[rng.choice(len(STATES), 600, p=rng.dirichlet(np.full(len(STATES), 4)))]
    return np.where(rng.random(rows.shape) < blanks, np.nan, rows)


def fitting_states(rows):
    return ((rows[:, None] == STATES) | np.isnan(rows[:, None])).all(axis=2)


def best_joint(cost):
    found = optimize.minimize(lambda x: cost(np.exp(FEATURES @ x)), np.zeros(36), tol=1e-8).x
    return np.exp(FEATURES @ found) / np.exp(FEATURES @ found).sum()


@pytest.mark.parametrize("blanks", [0, 0.25])
def test_exact_fit_is_the_maximum_of_the_enumerated_likelihood(blanks):
    rows = rows_of(blanks)
    fits = fitting_states(rows)
    expected = best_joint(lambda weights: -np.log(fits @ weights / weights.sum()).mean())
    learner = Learner(CLIQUES, alpha=0).fit(rows)
    assert learner.method_ == "likelihood"
    assert_allclose(np.exp(learner.score_samples(STATES)), expected, atol=2e-5)


def test_pseudo_likelihood_is_the_maximum_of_the_enumerated_conditionals():
    rows = rows_of(0)
    own = fitting_states(rows)
    others = [fitting_states(np.where(np.arange(4) == v, np.nan, rows)) for v in range(4)]
    expected = best_joint(lambda w: -sum(np.log(own @ w / (o @ w)).mean() for o in others))
    learner = Learner(CLIQUES, method="pseudo-likelihood", alpha=0).fit(rows)
    assert_allclose(np.exp(learner.score_samples(STATES)), expected, atol=2e-5)


def ising(side):
    rng, cells = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    pairs = [*zip(cells[:-1].flat, cells[1:].flat, strict=True)]
    pairs += zip(cells[:, :-1].flat, cells[:, 1:].flat, strict=True)
    strengths = {(int(a), int(b)): rng.uniform(0.25, 0.6) * rng.choice([-1, 1]) for a, b in pairs}
    spins = np.array([-1, 1])
    factors = [lk.Factor({int(v): spins}, np.exp(rng.normal(0, 0.2) * spins)) for v in cells.flat]
    for pair, strength in strengths.items():
        factors.append(
            lk.Factor(dict.fromkeys(pair, spins), np.exp(strength * np.outer(spins, spins)))
        )
    return lk.MarkovRandomField(factors), strengths


@pytest.mark.parametrize(
    ("side", "method", "blanks"),
    [(5, "auto", 0), (3, "auto", 0.15), (3, "pseudo-likelihood", 0.15)],
)
def test_an_ising_grids_edges_and_strengths_are_recovered(side, method, blanks):
    field, strengths = ising(side)
    rows = field.sample(5000, random_state=0)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < blanks)
    found = Learner(method=method).fit(rows).network_
    assert set(found.edges) == set(strengths)
    for factor in found.factors[side * side :]:
        assert np.log(factor[1, 1]) == pytest.approx(strengths[factor.variables], abs=0.08)


def test_independent_columns_get_no_edges():
    rng = np.random.default_rng(0)
    tables = [rng.integers([2, 3, 5] * 4, size=(400, 12)) for _ in range(10)]
    assert sum(bool(Learner().fit(rows).network_.edges) for rows in tables) <= 1


def test_a_graph_too_dense_for_inference_gets_the_pseudo_likelihood():
    rows = np.random.default_rng(0).integers(2, size=(500, 30))
    learner = Learner([(a, b) for a in range(30) for b in range(a)]).fit(rows)
    assert learner.method_ == "pseudo-likelihood"
    assert np.abs([np.log(f[1, 1]) for f in learner.network_.factors[30:]]).max() < 0.3
