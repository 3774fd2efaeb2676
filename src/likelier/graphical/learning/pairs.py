"""The edges of a pairwise field, by pseudo-likelihood with a group lasso on each pair.

A pair's penalty is the force that noise alone would rarely exert on it. Only pairs whose force
exceeds that enter the model. Later stages lift the penalty from strong edges (the minimax concave
penalty), since shrinking those is what makes their neighbours look joined.
"""

import numpy as np
from scipy import sparse
from scipy.special import chdtri

from likelier.core.checks import check_memory
from likelier.core.fold import Sums
from likelier.core.types import Matrix, Vector
from likelier.graphical.learning.field_costs import by_blocks, conditionals, pseudo_likelihood
from likelier.graphical.learning.potentials import Potentials
from likelier.recipe.groups import group_lengths, minimise_groups, with_ridge

_STAGES, _MOST_ADDITIONS, _MOST_STEPS = 4, 10, 200
_CONCAVITY = 3.0
_LEAST_VARIANCE = 0.02


def select(
    model: Potentials, theta: Vector, codes: Matrix, weights: Vector, significance: float
) -> tuple[Potentials, Vector]:
    """From a start. Independent variables get any edge with a chance of about `significance`."""
    sizes, n_rows = model.graph.sizes, weights.sum()
    check_memory(40.0 * sizes.sum() ** 2, "The forces on all pairs", "Give the structure.")
    freedom = np.maximum(np.outer(sizes - 1, sizes - 1), 1)
    kinds, places = np.unique(freedom, return_inverse=True)
    quantiles = np.sqrt(chdtri(kinds, significance / max(sizes.size * (sizes.size - 1) / 2, 1)))
    noise, relief = quantiles[places] / np.sqrt(n_rows), np.zeros(freedom.shape)

    for _ in range(_STAGES):
        for turn in range(_MOST_ADDITIONS):
            forces, variances = _forces(model, theta, codes, weights)
            if not turn:
                limits = noise * np.add.outer(np.sqrt(variances), np.sqrt(variances))
            excess = np.triu(forces / limits, 1)
            for pair in model.cliques:
                excess[pair] = 0
            best = np.argsort(-excess, axis=None, kind="stable")[
                : max(len(sizes), len(model.cliques))
            ]
            new = [divmod(k, len(sizes)) for k in best[excess.flat[best] > 1.001].tolist()]
            if turn and not new:
                break
            wider = Potentials(model.contrasts, sorted(model.cliques + new))
            strengths = np.zeros(len(wider.terms))
            strengths[len(sizes) :] = [limits[pair] * (1 - relief[pair]) for pair in wider.cliques]
            cost = pseudo_likelihood(wider, codes, weights)
            found = minimise_groups(
                with_ridge(cost, 1 / n_rows),
                wider.carry(model, theta),
                wider.groups,
                strengths,
                0.05 / np.sqrt(n_rows),
                _MOST_STEPS,
            )[0]
            lengths = group_lengths(found, wider.groups, len(strengths))[len(sizes) :]
            kept = {
                pair: length for pair, length in zip(wider.cliques, lengths, strict=True) if length
            }
            model = Potentials(model.contrasts, list(kept))
            theta = model.carry(wider, found)
        relief[:] = 0
        for (u, v), length in kept.items():
            relief[u, v] = min(
                length * (variances[u] + variances[v]) / limits[u, v] / _CONCAVITY, 1
            )
    return model, theta


def _forces(
    model: Potentials, theta: Vector, codes: Matrix, weights: Vector
) -> tuple[Matrix, Vector]:
    """The gradient's length for every pair, and the variance that each variable has left."""
    graph, logs = model.graph, model.basis @ theta
    contrasts = sparse.block_diag([own.T for own in model.contrasts], "csr")

    def summarise(block: Matrix, shares: Vector) -> Sums:
        own = np.array(block.T, order="C")
        slopes = contrasts @ conditionals(graph, logs, own)[1]
        features = np.vstack([c[line].T for c, line in zip(model.contrasts, own, strict=True)])
        return Sums(((slopes * shares) @ features.T, slopes**2 @ shares))

    size = contrasts.shape[0]
    products, squares = by_blocks(summarise, codes, weights / weights.sum(), size**2)
    owners = np.repeat(np.arange(len(codes)), graph.sizes - 1)
    members = sparse.csr_array((np.ones(size), (owners, np.arange(size))), (len(codes), size))
    forces = np.sqrt(members @ (products + products.T) ** 2 @ members.T)
    return forces, np.maximum(members @ squares / np.maximum(graph.sizes - 1, 1), _LEAST_VARIANCE)
