import threading
import time
from concurrent.futures import CancelledError

import pytest
from threadpoolctl import threadpool_info

import likelier as lk
from likelier.core.threads import checkpoint, parallel_map, thread_count, using


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_results_keep_their_order_and_every_thread_works():
    together = threading.Barrier(3, timeout=30)

    def task(item):
        together.wait()
        return item * 2

    with lk.config(threads=3):
        assert parallel_map(task, range(9)) == list(range(0, 18, 2))


def test_nested_maps_share_the_threads():
    with lk.config(threads=6):
        assert parallel_map(lambda _: thread_count(), range(2)) == [3, 3]
        assert parallel_map(lambda _: thread_count(), range(9), at_most=1) == [6] * 9
        assert parallel_map(lambda i: sum(parallel_map(abs, range(i))), range(5)) == [0, 0, 1, 3, 6]


def test_n_jobs_overrides_config_which_overrides_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7,2")
    assert thread_count() == 7
    with lk.config(threads=4):
        for n_jobs, expected in [(None, 4), (9, 9), (-1, 4), (-2, 3), (-99, 1)]:
            with using(n_jobs):
                assert thread_count() == expected
    assert thread_count() == 7


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_thread_count_is_refused(threads):
    with pytest.raises(ValueError, match="threads"):
        lk.config(threads=threads)


def test_an_error_stops_the_other_tasks_and_is_the_one_raised():
    started, stopped = threading.Event(), []

    def task(item):
        if item == 0:
            started.wait(30)
            raise KeyError(item)
        started.set()
        try:
            for _ in range(3000):
                checkpoint()
                time.sleep(0.01)
        except CancelledError:
            stopped.append(item)
            raise

    with lk.config(threads=2), pytest.raises(KeyError):
        parallel_map(task, range(50))
    assert stopped == [1]


def test_blas_has_one_thread_inside_and_its_own_count_afterwards():
    import scipy.linalg  # noqa: F401

    before = blas_threads()
    with lk.config(threads=2):
        inside = parallel_map(lambda _: blas_threads(), range(2))
    assert inside == [[1] * len(before)] * 2
    assert blas_threads() == before
