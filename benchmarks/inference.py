"""Exact inference in Bayesian networks. Evidence is on a tenth of the variables, from samples."""

import gzip
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import likelier as lk
from benchmarks.datasets import reference
from benchmarks.harness import OURS, Workload, report

_ENGINES = ("LazyPropagation", "ShaferShenoyInference")
_CHECKED = 20


class Case(NamedTuple):
    path: str
    variables: list
    evidence: list
    #: The first state's probability in the last answers, from two probabilities of evidence.
    expected: list


def case(folder, name, count, target=None):
    path = Path(folder, f"{name}.bif")
    path.write_bytes(gzip.decompress(reference(f"networks/{name}.bif.gz").read_bytes()))
    net, rng = lk.BayesianNetwork.read(path), np.random.default_rng(0)
    names = [name for name in net.variables if name != target]
    # A batch observes half of the variables in each row.
    size = len(names) // (2 if target else 10)
    rows = net.sample(count, random_state=0).to_dict("records")
    evidence = [{v: row[v] for v in rng.choice(names, size, False).tolist()} for row in rows]
    questions = (
        [(each, target) for each in evidence] if target else [(evidence[-1], v) for v in names]
    )

    def first_state(given, v):
        first = net.states[v][0]
        ratio = np.exp(net.log_partition(given | {v: first}) - net.log_partition(given))
        return ratio * (given.get(v, first) == first)

    expected = [first_state(*question) for question in questions[-_CHECKED:]]
    return Case(str(path), [target] if target else names, evidence, expected)


def error(case, found):
    return float(np.abs([each[0] for each in found[-_CHECKED:]] - np.array(case.expected)).max())


def reading(load, ask, case):
    """A job that reads the file, and then answers."""
    return lambda: ask(load(case.path), case)


def answering(load, ask, case):
    model = load(case.path)
    return lambda: ask(model, case)


def ours(net, case):
    for evidence in case.evidence:
        marginals = net.marginals(evidence)
        found = [marginals[name].values for name in case.variables]
    return found


def ours_batch(case):
    import pandas as pd

    net, frame = lk.BayesianNetwork.read(case.path), pd.DataFrame(case.evidence)
    return lambda: net.predict_proba(frame, case.variables[0]).to_numpy()


def load_agrum(engine, path):
    import pyagrum

    net = pyagrum.loadBN(path)
    return net, getattr(pyagrum, engine)(net)


def agrum(model, case):
    engine, found = model[1], []
    if len(case.variables) == 1:
        engine.setTargets(set(case.variables))
    for evidence in case.evidence:
        engine.setEvidence(evidence)
        engine.makeInference()
        found += [engine.posterior(name).toarray() for name in case.variables]
    return found


def load_pgmpy(path):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    return VariableElimination(BIFReader(path).get_model())


def pgmpy(engine, case):
    """A query for each variable, which is far quicker than its junction tree."""
    for evidence in case.evidence:
        found = [
            [float(engine.model.states[v][0] == evidence[v])]
            if v in evidence
            else engine.query([v], evidence, show_progress=False).values
            for v in case.variables
        ]
    return found


def large_file(folder):
    """Seconds to read a BIF file of 5 MB."""
    rng, states, n = np.random.default_rng(0), [f"state{k}" for k in range(5)], 760
    parents = {v: list(range(max(v - 3, 0), v)) for v in range(n)}
    counts = {v: rng.multinomial(10_000, [0.2] * 5, [5] * len(own)) for v, own in parents.items()}
    net = lk.BayesianNetwork(
        dict.fromkeys(parents, states), parents, {v: c / 10_000 for v, c in counts.items()}
    )
    net.write(path := Path(folder, "large.bif"))
    start = time.perf_counter()
    lk.BayesianNetwork.read(path)
    print(
        f"\nReading {path.stat().st_size / 1e6:.1f} MB of BIF: {time.perf_counter() - start:.2f} s"
    )


def run(only):
    with tempfile.TemporaryDirectory() as folder:

        def compare(title, counts, job, peers, own=None, target=None):
            contenders = {OURS: own or partial(job, lk.read_network, ours)}
            contenders |= {name: partial(job, *peer) for name, peer in peers.items()}
            workloads = [
                Workload(
                    f"{title}: {name}, {count:,} sets",
                    partial(case, folder, name, count, target),
                    contenders,
                    error,
                )
                for name, count in counts.items()
            ]
            # pyAgrum reads probabilities as float32.
            report(
                f"{__doc__} {title}.",
                workloads,
                only,
                metric="worst error",
                is_as_good=lambda a, b: a < 1e-5,
            )

        engines = {f"pyAgrum, {name}": (partial(load_agrum, name), agrum) for name in _ENGINES}
        counts = {
            "alarm": 100,
            "insurance": 100,
            "hepar2": 100,
            "andes": 20,
            "pigs": 10,
            "water": 10,
            "munin1": 10,
        }
        compare("All marginals", counts, answering, engines)
        compare(
            "Against pgmpy", {"alarm": 10, "hepar2": 5}, answering, {"pgmpy": (load_pgmpy, pgmpy)}
        )
        compare("A batch", {"alarm": 10_000}, answering, engines, ours_batch, "HYPOVOLEMIA")
        compare(
            "Read and answer",
            dict.fromkeys(["alarm", "hepar2", "pigs", "water"], 1),
            reading,
            engines,
        )
        large_file(folder)
