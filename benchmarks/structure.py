"""Learning Bayesian networks from DataFrames of sampled rows: the structure, and tables by EM."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import likelier as lk
from benchmarks.datasets import reference
from benchmarks.harness import OURS, Workload, report

_EM_STEPS = 3


class Case(NamedTuple):
    truth: lk.BayesianNetwork
    rows: pd.DataFrame


def case(name, n_rows, dtype="category", blanks=0.0):
    truth = lk.BayesianNetwork.read(reference(f"networks/{name}.bif.gz"))
    rows = truth.sample(n_rows, random_state=0).astype(dtype)
    return Case(truth, rows.mask(np.random.default_rng(0).random(rows.shape) < blanks))


def bic(case, edges):
    """By plain counting, for each row. States that never occur do not count."""
    rows, total = case.rows.apply(lambda column: column.factorize()[0]), 0.0
    for child in rows:
        parents = [u for u, v in edges if v == child]
        for columns, sign in (([*parents, child], 1), (parents, -1)):
            counts = rows.value_counts(columns).to_numpy() if columns else np.array([len(rows)])
            total += sign * counts @ np.log(counts)
        n_parameters = rows[parents].nunique().prod() * (rows[child].nunique() - 1)
        total -= np.log(len(rows)) / 2 * n_parameters
    return total / len(rows)


def ours(case):
    return lambda: lk.BayesianNetworkLearner().fit(case.rows).network_.edges


def agrum(case):
    import pyagrum

    def job():
        learner = pyagrum.BNLearner(case.rows)
        learner.useScoreBIC()
        learner.useNoPrior()
        learner.useGreedyHillClimbing()
        return [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]

    return job


def pgmpy(case):
    from pgmpy.estimators import HillClimbSearch

    search = HillClimbSearch(case.rows)
    return lambda: list(search.estimate(scoring_method="bic-d", show_progress=False).edges)


def log_likelihood(case, network):
    return float(network.log_probability(case.rows).mean())


def our_em(case):
    learner = lk.BayesianNetworkLearner(case.truth.edges, tol=0, max_iter=_EM_STEPS + 1)
    return lambda: learner.fit(case.rows).network_


def agrum_em(case):
    import pyagrum

    template, rows = pyagrum.BayesNet(), case.rows.astype(object).fillna("?")
    for name, states in case.truth.states.items():
        template.add(pyagrum.LabelizedVariable(name, name, list(states)))
    for edge in case.truth.edges:
        template.addArc(*edge)

    def job():
        learner = pyagrum.BNLearner(rows, template, ["?"])
        learner.useSmoothingPrior(1)
        learner.useEM(1e-12)
        learner.EMsetMaxIter(_EM_STEPS)
        found = learner.learnParameters(template.dag())
        tables = {}
        for name in case.truth.variables:
            table = found.cpt(name)
            states = {v: case.truth.states[v] for v in table.names[::-1]}
            tables[name] = lk.Factor(states, table.toarray())
        return lk.BayesianNetwork(case.truth.states, case.truth.parents, tables)

    return job


def distances():
    warnings.simplefilter("ignore", FutureWarning)  # pgmpy's
    print(
        f"\nFrom 20,000 rows\n\n{'':12}{'edges':>6}{'found':>6}{'distance':>9}   BIC for each row"
    )
    for name in ("alarm", "child", "insurance", "hepar2"):
        data = case(name, 20_000)
        found = lk.BayesianNetworkLearner().fit(data.rows).network_
        edges = {"truth": data.truth.edges, OURS: found.edges}
        edges |= {"pyAgrum": agrum(data)(), "pgmpy": pgmpy(data)()}
        scores = ", ".join(f"{who} {bic(data, own):.4f}" for who, own in edges.items())
        counts = f"{len(data.truth.edges):6}{len(found.edges):6}"
        print(f"{name:12}{counts}{found.hamming_distance(data.truth):9}   {scores}", flush=True)


def run(only):
    searches = [
        ("alarm", 500, "category"),
        ("alarm", 20_000, "str"),
        ("hailfinder", 5000, "str"),
        ("hepar2", 100_000, "category"),
        ("win95pts", 20_000, "category"),
        ("andes", 5000, "category"),
        ("pigs", 500, "category"),
        ("pigs", 5000, "category"),
    ]
    workloads = [
        Workload(
            f"search {name}, {n_rows:,} rows of {dtype}",
            partial(case, name, n_rows, dtype),
            {OURS: ours, "pyAgrum": agrum},
            bic,
        )
        for name, n_rows, dtype in searches
    ]
    title = "The default search, beside hill climbing"
    report(title, workloads, only, metric="BIC a row", is_as_good=np.greater_equal, any_peer=True)
    workloads = [
        Workload(
            f"EM {name}, {n_rows:,} rows, {blanks:.0%} blank",
            partial(case, name, n_rows, "category", blanks),
            {OURS: our_em, "pyAgrum": agrum_em},
            log_likelihood,
        )
        for name, n_rows, blanks in [
            ("asia", 5000, 0.3),
            ("child", 1000, 0.1),
            ("alarm", 500, 0.2),
            ("hepar2", 300, 0.2),
        ]
    ]
    title = f"{_EM_STEPS} steps of EM on the true graph"
    report(title, workloads, only, metric="log p a row", is_as_good=_is_close, any_peer=True)
    if only in "distances":
        distances()


def _is_close(a, b):
    return a >= b - 1e-3
