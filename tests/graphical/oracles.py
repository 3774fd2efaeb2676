"""Small random models, and their joint table by enumeration."""

import itertools

import numpy as np

import likelier as lk


def random_model(seed, directed, zeros=0.0, n=6, is_tree=False):
    """The model, and its (scope, table) pairs by position."""
    rng = np.random.default_rng(seed)
    sizes, order = rng.choice([1, 2, 2, 3, 4], n), rng.permutation(n)
    states = {f"v{v}": [f"s{k}" for k in range(size)] for v, size in enumerate(sizes)}
    pairs = []
    for place, v in enumerate(order):
        count = min(place, 1 if is_tree else rng.integers(4))
        scope = [*rng.choice(order[:place], count, replace=False), v] if count else [v]
        table = rng.gamma(0.7, size=sizes[scope]) * (rng.random(sizes[scope]) >= zeros)
        table[..., 0] += table.sum(axis=-1) == 0
        pairs.append((scope, table / table.sum(axis=-1, keepdims=True) if directed else 9 * table))
    if not directed:
        factors = [lk.Factor({f"v{v}": states[f"v{v}"] for v in s}, table) for s, table in pairs]
        return lk.MarkovRandomField(factors, states), pairs
    parents = {f"v{s[-1]}": [f"v{v}" for v in s[:-1]] for s, _ in pairs}
    return lk.BayesianNetwork(states, parents, {f"v{s[-1]}": table for s, table in pairs}), pairs


def joint(model, pairs, evidence=None, do=None):
    """Each joint state's weight."""
    names = list(model.variables)
    weights = np.zeros([len(model.states[name]) for name in names])
    for codes in itertools.product(*map(range, weights.shape)):
        weight = 1.0
        row = {name: model.states[name][k] for name, k in zip(names, codes, strict=True)}
        for scope, table in pairs:
            if names[scope[-1]] not in (do or {}):
                weight *= table[tuple(codes[v] for v in scope)]
        for name, given in [*(evidence or {}).items(), *(do or {}).items()]:
            weight *= given[row[name]] if isinstance(given, dict) else given == row[name]
        weights[codes] = weight
    return weights


def marginal(weights, *axes):
    return np.einsum(weights, range(weights.ndim), axes) / weights.sum()


def random_question(seed, model):
    """Hard and soft evidence and, for a Bayesian network, interventions."""
    rng, evidence, do = np.random.default_rng(seed + 1), {}, {}
    for name, states in model.states.items():
        kind = rng.integers(9)
        if kind == 0:
            evidence[name] = str(rng.choice(states))
        elif kind == 1:
            evidence[name] = dict(zip(states, rng.choice([0, 0.3, 2, 5], len(states)), strict=True))
        elif kind == 2 and isinstance(model, lk.BayesianNetwork):
            do[name] = str(rng.choice(states))
    return evidence, do


def grid(side, strength, seed=0):
    """A square Ising model with random fields and couplings."""
    rng, spins = np.random.default_rng(seed), np.array([-1, 1])
    factors = [lk.Factor({v: [0, 1]}, np.exp(rng.normal(0, 0.5) * spins)) for v in range(side**2)]
    for v in range(side**2):
        for u in [v + 1] * (v % side < side - 1) + [v + side] * (v + side < side**2):
            table = np.exp(rng.normal(0, strength) * np.outer(spins, spins))
            factors.append(lk.Factor({v: [0, 1], u: [0, 1]}, table))
    return lk.MarkovRandomField(factors)
