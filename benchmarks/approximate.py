"""The approximate methods at their default settings: errors on the UAI models, and a large grid."""

import time
import warnings

import numpy as np

import likelier as lk
from benchmarks.datasets import reference
from benchmarks.harness import Unavailable

_MODELS = [
    "Promedus_24",
    "Grids_12",
    "CSP_12",
    "Segmentation_11",
    "DBN_11",
    "ObjectDetection_74",
    "Pedigree_11",
    "Grids_15",
    "linkage_16",
]
_SIDE = 500


def errors(name):
    """For each method, the mean over free variables of the largest error in a probability."""
    path = reference(f"uai/{name}.uai")
    model = lk.MarkovRandomField.read(path)
    evidence = model.read_evidence(f"{path}.evid")
    exact, log_z, cells = model.marginals(evidence), model.log_partition(evidence), []
    for method in ("loopy", "mean-field", "gibbs"):
        found = model.marginals(evidence, method=method)
        gaps = [np.abs(found[v].values - exact[v].values).max() for v in exact if v not in evidence]
        cells.append(f"{np.mean(gaps):.3f}{'' if found.converged else ' *'}")
        if method != "gibbs":
            cells.append(f"{model.log_partition(evidence, method=method) - log_z:+.2f}")
    return cells


def grid():
    rng, spins, n = np.random.default_rng(0), np.array([-1, 1]), _SIDE**2
    factors = [
        lk.Factor({v: [0, 1]}, np.exp(h * spins)) for v, h in enumerate(rng.normal(0, 0.5, n))
    ]
    pairs = [(v, v + 1) for v in range(n) if (v + 1) % _SIDE] + [
        (v, v + _SIDE) for v in range(n - _SIDE)
    ]
    alike = np.exp(0.3 * np.outer(spins, spins))
    return lk.MarkovRandomField(
        factors + [lk.Factor(dict.fromkeys(p, (0, 1)), alike) for p in pairs]
    )


def run(only):
    warnings.simplefilter("ignore")
    print(f"\n{__doc__} A star marks a run that did not converge.\n")
    print("| Model | Loopy | Its log Z | Mean field | Its log Z | Gibbs |")
    for name in (name for name in _MODELS if only in name):
        try:
            print(f"| {name} | {' | '.join(errors(name))} |", flush=True)
        except Unavailable as reason:
            print(f"{name}: skipped, {reason}")
    if only in "grid":
        start, model = time.perf_counter(), grid()
        print(f"\nA {_SIDE} x {_SIDE} grid: built in {time.perf_counter() - start:.1f} s")
        for method in ("loopy", "mean-field"):
            start, found = time.perf_counter(), model.marginals(method=method)
            seconds = time.perf_counter() - start
            print(f"{method}: {seconds:.1f} s, {found.n_iter} sweeps, converged: {found.converged}")
