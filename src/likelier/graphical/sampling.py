"""Marginals from samples, with their standard errors: Gibbs chains, and likelihood weighting."""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import jit
from likelier.core.simd.lanes import as_written
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.graphical.constraints import feasible_state
from likelier.graphical.graph import UNKNOWN, Graph, Question
from likelier.graphical.tracing import draw

#: Chains agree if no state's R-hat is over this.
MAX_R_HAT = 1.05
#: Weighted samples are trusted from this effective number.
MIN_EFFECTIVE = 100
#: Sweeps between the samples that are kept from a chain.
THINNING = 10

_BATCHES = 10  # in a chain; an even number
_NUMBERS_PER_BLOCK = 2**19


class Estimates(NamedTuple):
    """`check` is the greatest R-hat, or the effective number of samples."""

    marginals: Vector
    std_errors: Vector
    converged: bool
    check: float
    log_sum: float = np.nan
    log_sum_error: float = np.nan


def gibbs(
    question: Question,
    allowed: Array,
    n_samples: int,
    n_chains: int,
    random: np.random.RandomState,
    keep: bool = False,
) -> tuple[Estimates, Matrix]:
    """Chains start from feasible states as unlike as they can be, so that a trapped one shows.

    Each runs a fifth more sweeps to forget its start. A marginal is the mean of the variable's
    conditional probabilities. With `keep`, the samples are returned too, `THINNING` sweeps apart.
    """
    graph, n = question.graph, len(question.codes)
    logs = graph.log_tables()
    per_batch = -(-n_samples // (n_chains * _BATCHES))
    sweeps = THINNING if keep else 1

    starts, uses = [], np.zeros(len(allowed))
    for seed in random.randint(2**31, size=n_chains).tolist():
        starts.append((seed, feasible_state(question, random.random_sample(len(uses)) - uses)[0]))
        uses[graph.state_starts[:-1] + starts[-1][1]] += 1

    def chain(start: tuple[int, Index]) -> tuple[Matrix, list[Matrix]]:
        own, states, kept = np.random.default_rng(start[0]), start[1], []
        sums, room = np.zeros((_BATCHES + 2, len(allowed))), np.empty(graph.sizes.max())
        for batch, line in enumerate(sums):
            count = per_batch if batch >= 2 else max(per_batch, 50 // sweeps)
            for part in blocks(count, _NUMBERS_PER_BLOCK // (n * sweeps)):
                checkpoint()
                uniforms = own.random(((part.stop - part.start) * sweeps, n))
                seen = np.empty(uniforms.shape, np.int32)
                _sweeps(graph, logs, allowed, question.active, uniforms, states, room, line, seen)
                kept += [seen[sweeps - 1 :: sweeps].copy()] if keep and batch >= 2 else []
        return sums[2:] / (per_batch * sweeps), kept

    means, kept = zip(*parallel_map(chain, starts), strict=True)
    batches = np.array(means)
    halves = batches.reshape(2 * n_chains, _BATCHES // 2, -1).mean(axis=1)
    within, between = (halves * (1 - halves)).mean(axis=0), halves.var(axis=0, ddof=1)
    r_hat = float(np.sqrt(1 + between / np.maximum(within, 1e-12)).max())
    by_batch = batches.var(axis=(0, 1), ddof=1) / (n_chains * _BATCHES)
    errors = np.sqrt(np.maximum(by_batch, between / len(halves)))
    samples = np.vstack([np.empty((0, n), np.int32), *(part for own in kept for part in own)])
    return Estimates(halves.mean(axis=0), errors, r_hat <= MAX_R_HAT, r_hat), samples


def forward(question: Question, count: int, random: np.random.RandomState) -> tuple[Matrix, Vector]:
    """Rows of a Bayesian network, parents first, and each row's log likelihood of the evidence."""
    graph, codes = question.graph, question.codes
    states, logs = np.empty((len(codes), count), np.int32), np.zeros(count)
    for factor in [*graph.upward[::-1], *range(len(codes), graph.n_factors)]:
        *parents, v = graph.scope(factor)
        is_drawn = factor < len(codes) and codes[v] == UNKNOWN
        if factor < len(codes) and not is_drawn:
            states[v] = codes[v]
        if not question.active[factor]:
            continue
        table = graph.table(factor).reshape(-1, graph.sizes[v])
        lines = np.ravel_multi_index(tuple(states[parents]), graph.sizes[parents]) if parents else 0
        if is_drawn:
            running = np.cumsum(table, axis=1)
            limits, uniforms = (running / running[:, -1:]).T[:-1], random.random_sample(count)
            states[v] = sum(uniforms >= limit[lines] for limit in limits)
        else:
            with np.errstate(divide="ignore"):
                logs += np.log(table)[lines, states[v]]
    return states.T, logs


def likelihood_weighting(
    question: Question, n_samples: int, random: np.random.RandomState
) -> Estimates:
    graph, top = question.graph, -np.inf
    sums = np.zeros((2, len(question.allowed)))  # of the weights, and of their squares
    for part in blocks(n_samples, max(4 * _NUMBERS_PER_BLOCK // len(question.codes), 256)):
        checkpoint()
        states, logs = forward(question, part.stop - part.start, random)
        if logs.max() > -np.inf:
            before, top = top, max(top, logs.max())
            cells = (states.T + graph.state_starts[:-1, None]).ravel()
            for power, line in enumerate(sums, 1):
                weights = np.tile(np.exp(power * (logs - top)), len(question.codes))
                line[:] = line * np.exp(power * (before - top)) + np.bincount(
                    cells, weights, len(line)
                )
    if top == -np.inf:
        raise ValueError(
            f"None of {n_samples:,} samples fits the evidence. It is impossible, or too rare for "
            "this method."
        )
    whole, squares = sums[:, : graph.sizes[0]].sum(axis=1)
    p, effective = sums[0] / whole, whole**2 / squares
    errors = np.sqrt(np.maximum(sums[1] * (1 - 2 * p) + squares * p**2, 0)) / whole
    log_sum, error = top + np.log(whole / n_samples), np.sqrt(max(1 / effective - 1 / n_samples, 0))
    return Estimates(
        p, errors, effective >= MIN_EFFECTIVE, float(effective), float(log_sum), float(error)
    )


@jit
def _sweeps(
    graph: Graph,
    logs: Vector,
    allowed: Array,
    active: Array,
    uniforms: Matrix,
    states: Index,
    weights: Vector,
    sums: Vector,
    seen: Matrix,
) -> None:
    as_written()
    for sweep in range(len(uniforms)):
        for v in range(len(states)):
            own, size = graph.state_starts[v], graph.sizes[v]
            for s in range(size):
                weights[s] = 0.0 if allowed[own + s] else -np.inf
            for place in range(graph.edge_starts[v], graph.edge_starts[v + 1]):
                factor = graph.owners[graph.edges[place]]
                entry, stride, own_stride = graph.table_starts[factor], 1, 0
                for edge in range(
                    graph.scope_starts[factor + 1] - 1, graph.scope_starts[factor] - 1, -1
                ):
                    u = graph.scopes[edge]
                    entry, own_stride = (
                        (entry, stride) if u == v else (entry + states[u] * stride, own_stride)
                    )
                    stride *= graph.sizes[u]
                for s in range(size if active[factor] else 0):
                    weights[s] += logs[entry + s * own_stride]
            top, whole = -np.inf, 0.0
            for s in range(size):
                top = max(top, weights[s])
            for s in range(size):
                weights[s] = math.exp(weights[s] - top)
                whole += weights[s]
            for s in range(size):
                sums[own + s] += weights[s] / whole
            seen[sweep, v] = states[v] = draw(weights, size, uniforms[sweep, v])
