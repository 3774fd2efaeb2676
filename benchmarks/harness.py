"""Timing one job under several libraries, and the ratio to the fastest that did it as well."""

import multiprocessing
import platform
import statistics
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from typing import Any, NamedTuple

import joblib
import psutil
from joblib.externals.loky import get_reusable_executor

OURS = "likelier"
_ROUNDS = 3
_SECONDS_PER_ROUND = 0.6
_TOO_SLOW_TO_REPEAT = 1.7  # times the fastest peer
_LONG_SECONDS = 8  # a run of this length averages the noise out by itself


class Unavailable(Exception):
    """A workload's data is not here."""


class Workload(NamedTuple):
    """`data()` builds the input. Each contender maps it to a job, which is what is timed.

    `quality(data, result)` judges what a job returned. Contenders and `quality` must be picklable.
    """

    name: str
    data: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Callable[[], Any]]]
    quality: Callable[[Any, Any], float]


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    quality: float


def describe_machine():
    from llvmlite.binding import get_host_cpu_name

    installed = {package.name: package.version for package in metadata.distributions()}
    shown = [OURS, "numba", "numpy", "scikit-learn", "scikit-learn-intelex", "glum", "statsmodels"]
    shown += ["scipy", "faiss-cpu", "pyagrum", "pyAgrum", "pgmpy", "strkernels"]
    versions = ", ".join(f"{name} {installed[name]}" for name in shown if name in installed)
    cpu = f"{get_host_cpu_name()}, {joblib.cpu_count()} cores"
    return f"{cpu}, {platform.system()}, Python {platform.python_version()}; {versions}"


def report(title, workloads, only, *, metric, is_as_good, any_peer=False):
    """Print a table for the workloads, and the geometric mean of their ratios.

    `is_as_good(a, b)` says whether the quality `a` is no worse than `b`, within the tolerance.
    With `any_peer`, a peer is a rival even where its answer is worse.
    """
    is_rival = (lambda *_: True) if any_peer else is_as_good
    print(f"\n{title}\n\n{'':34}{'seconds':>10}{'peak MB':>9}{metric:>14}")
    ratios = []
    for workload in workloads:
        if only not in workload.name:
            continue
        try:
            results = _contest(workload, is_rival)
        except Unavailable as reason:
            print(f"{workload.name}: skipped, {reason}")
            continue
        print(workload.name)
        for name, (seconds, megabytes, quality) in results.items():
            print(f"  {name:32}{seconds:10.4f}{megabytes:9.0f}{quality:14.7g}")
        ours, peers = results[OURS], _matching_peers(results, is_rival)
        if not peers:
            print("  no peer reached this quality", flush=True)
            continue
        rival = min(peers, key=lambda name: peers[name].seconds)
        ratios.append(peers[rival].seconds / ours.seconds)
        verdict = "" if is_as_good(ours.quality, peers[rival].quality) else ", AT LOWER QUALITY"
        print(f"  {ratios[-1]:.1f}x {rival}{verdict}", flush=True)
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"\nGeometric mean of {len(ratios)}: {mean:.1f}x. Lowest: {min(ratios):.1f}x.")


def _matching_peers(results, is_as_good):
    target = results[OURS].quality
    return {n: r for n, r in results.items() if n != OURS and is_as_good(r.quality, target)}


def _contest(workload, is_as_good):
    """Each contender's best time. They take turns, so that a slow spell of the machine hits all."""
    data, best, running = workload.data(), {}, dict(workload.contenders)
    for _ in range(_ROUNDS):
        for name, contender in list(running.items()):
            # A process each: libraries' idle threads spin, and memory is counted by process.
            with ProcessPoolExecutor(1, _context()) as process:
                try:
                    result = process.submit(_measure, contender, data, workload.quality).result()
                except ModuleNotFoundError as error:
                    print(f"  ({name} is left out: {error})")
                    del running[name]
                    continue
            best[name] = min(result, best.get(name, result))
        peers = _matching_peers(best, is_as_good)
        limit = _TOO_SLOW_TO_REPEAT * min((peer.seconds for peer in peers.values()), default=0)
        limit = min(limit, _LONG_SECONDS)
        running = {n: c for n, c in running.items() if n == OURS or best[n].seconds < limit}
    return best


def _context():
    """Where it can, a process starts from one that has made the slow imports and run nothing."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    multiprocessing.set_forkserver_preload(["benchmarks.datasets", "sklearn.cluster", "numba"])
    return multiprocessing.get_context("forkserver")


def _measure(contender, data, quality):
    warnings.simplefilter("ignore")
    job = contender(data)
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    # The first run loads or compiles code, and is watched. It is timed only if it is very long.
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        first, result = _timed(job)
    finally:
        done.set()
        watcher.join()
    times = [first] if first > _LONG_SECONDS else []
    while sum(times) < _SECONDS_PER_ROUND:
        times.append(_timed(job)[0])
    if multiprocessing.active_children():  # joblib's workers, which would hold up the exit
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    return Measurement(min(times), (max(sizes) - sizes[0]) / 1e6, quality(data, result))


def _timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result
