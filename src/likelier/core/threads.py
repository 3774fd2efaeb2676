"""The shared thread pool. Nothing else in the package starts a thread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from itertools import count
from typing import Any, Generic, TypeVar

from likelier.core.checks import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASK_NANOSECONDS = (2e5, 5e7)


class _Scope(threading.local):
    """What applies to the current thread."""

    threads: int | None = None
    #: For each `parallel_map` that this thread is inside, the errors that have stopped it.
    failures: tuple[list[BaseException], ...] = ()


class _Pool:
    """The workers, and the limit on BLAS that holds while any of them is in use."""

    def __init__(self) -> None:
        self.executor = ThreadPoolExecutor(max(_cores(), 64), "likelier")  # starts them on demand
        self._lock = threading.Lock()
        self._users = 0
        self.blas_limit = ExitStack()

    def __enter__(self) -> ThreadPoolExecutor:
        with self._lock:
            if not self._users:
                self.blas_limit.enter_context(_blas().limit(limits=1))
            self._users += 1
        return self.executor

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.blas_limit.close()


@cache
def _cores() -> int:
    from joblib import cpu_count  # it knows about affinity and containers' quotas

    return int(cpu_count())


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _start_afresh() -> None:
    """A forked child has none of its parent's threads."""
    global _pool, _scope
    _pool, _scope = _Pool(), _Scope()


_pool, _scope = _Pool(), _Scope()
_settings: dict[str, int | None] = {"threads": None}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def config(*, threads: int | None) -> AbstractContextManager[object]:
    """Set the number of threads for the whole process, or, in a `with` block, until it ends.

    `None` restores the default: `OMP_NUM_THREADS` if that is set, otherwise every core.

    Examples
    --------
    >>> with config(threads=1):
    ...     thread_count()
    1
    """
    if threads is not None:
        check_integer("threads", threads, at_least=1)
    undo = ExitStack()
    undo.callback(_settings.update, dict(_settings))
    _settings["threads"] = threads
    return undo


def thread_count() -> int:
    """How many threads the current one may spread its work over, itself included."""
    if threads := _scope.threads or _settings["threads"]:
        return threads
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return (int(outermost) if outermost.isdecimal() else 0) or _cores()


@contextmanager
def using(n_jobs: int | None) -> Iterator[None]:
    """Apply an estimator's `n_jobs`. As in scikit-learn, -1 is all threads and -2 all but one."""
    before = _scope.threads
    if n_jobs is not None:
        check_integer("n_jobs", n_jobs)
        if n_jobs == 0:
            raise ValueError("n_jobs=0 has no meaning. Use a positive count, or None for all.")
        _scope.threads = n_jobs if n_jobs > 0 else max(1, thread_count() + 1 + n_jobs)
    try:
        yield
    finally:
        _scope.threads = before


def serial_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, so that it obeys `n_jobs` and its idle threads do not spin."""
    return _pool


def checkpoint() -> None:
    """Stop a long task if Ctrl-C, or an error in another task, has ended the work it is part of."""
    if any(_scope.failures):
        raise CancelledError


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], at_most: int | None = None
) -> list[Result]:
    """`[function(item) for item in items]` on up to `at_most` threads, the caller among them.

    Calls may nest: the threads are divided among the tasks. BLAS runs on one thread inside.
    """
    if len(items) == 1:
        checkpoint()
        return [function(items[0])]
    threads = thread_count()
    workers = min(threads, len(items), len(items) if at_most is None else at_most)
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    enclosing = (*_scope.failures, failures)
    tickets = count()

    def work() -> None:
        before = _scope.threads, _scope.failures
        _scope.threads, _scope.failures = threads // max(workers, 1), enclosing
        try:
            while (ticket := next(tickets)) < len(items):
                checkpoint()
                results[ticket] = function(items[ticket])
        except BaseException as error:
            failures.append(error)
        finally:
            _scope.threads, _scope.failures = before

    if workers <= 1:
        work()
    else:
        with _pool as executor:
            helpers = [executor.submit(work) for _ in range(workers - 1)]
            try:
                work()
                for helper in helpers:
                    if not helper.cancel():  # one that never started is not waited for
                        helper.result()
            except BaseException as error:  # Ctrl-C while waiting
                failures.append(error)
                raise
    if failures:
        raise failures[0]
    return results


class Backlog(Generic[Item]):
    """Work that makes more work: a busy thread adds some of its own when another `is_idle`."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items, self._changed = list(items), threading.Condition()
        self._busy = self._waiting = 0

    @property
    def is_idle(self) -> bool:
        return self._waiting > len(self._items)

    def add(self, item: Item) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def clear(self, do: Callable[[Item], None], at_most: int) -> None:
        """Do the items, from the last, on up to `at_most` threads."""
        parallel_map(lambda _: self._serve(do), range(min(thread_count(), at_most)))

    def _serve(self, do: Callable[[Item], None]) -> None:
        while True:
            with self._changed:
                self._waiting += 1
                while self._busy and not self._items:
                    self._changed.wait(0.1)
                    checkpoint()
                self._waiting -= 1
                if not self._items:
                    self._changed.notify_all()
                    return
                item = self._items.pop()
                self._busy += 1
            do(item)
            with self._changed:
                self._busy -= 1


def tasks(length: int, cost: float, multiple: int = 1) -> list[slice]:
    """`blocks` for items that take about `cost` nanoseconds each, sized in whole `multiple`s.

    A block pays for waking a thread, and ends soon enough for Ctrl-C. The split follows the number
    of threads, so it suits work whose result does not depend on it.
    """
    shortest, longest = (int(limit / cost) + 1 for limit in _TASK_NANOSECONDS)
    if length <= shortest:
        return [slice(0, length)]
    size = min(max(-(-length // (3 * thread_count())), shortest), longest)
    return blocks(length, size + -size % multiple)


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
