"""The one way in which loops are compiled."""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from likelier.core.files import replacing
from likelier.core.types import Array, Vector

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a loop cannot allocate, so callers pass its outputs in. In return it
# compiles faster and never counts references, which threads sharing an array would contend on.
_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def jit(function: Function) -> Function:
    """Compile a loop on its first call, release the GIL in it, and keep the result on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled.compile = _collector_paused()(compiled.compile)
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled._cache = _PackageCache(function)
    return compiled


def step(function: Function) -> Function:
    """Compile a part of a loop. Only other compiled functions can call it."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inline(function: Function) -> Function:
    """A `step` so short, or with so many arguments, that a call would cost more than its work."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def in_order(function: Function) -> Function:
    """A `step` whose arithmetic is neither reordered nor fused, so it rounds alike everywhere."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS | {"fastmath": False})(function)


def uncompiled(function: Function) -> Function:
    """A step as plain Python, which alone can be called from Python."""
    return getattr(function, "py_func", function)


def read_only(values: Array) -> Vector:
    """A flat read-only view: callers' arrays may be read-only, and each kind compiles apart."""
    view = values.ravel().view()
    view.flags.writeable = False
    return view


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that scanning them for garbage adds a sixth to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _sources_digest() -> str:
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class _Entries:
    """One self-contained file for each signature, valid while no source file has changed.

    Numba's own store looks only at the function's file, so it misses an edited callee. It also
    numbers its entries through a shared index, which two processes compiling at once can cross.
    """

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def load(self, key: Any) -> Any:
        with (
            suppress(OSError, EOFError, pickle.UnpicklingError),
            self._path(key).open("rb") as stream,
        ):
            if pickle.load(stream) == _sources_digest():
                return pickle.load(stream)
        return None

    def save(self, key: Any, data: Any) -> None:
        with suppress(OSError), replacing(self._path(key)) as stream:
            stream.write(pickle.dumps(_sources_digest()) + dumps(data))


class _PackageCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path, self._impl.filename_base))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import every function that it can compile, which takes 0.3 s. Code
        # that is compiled already needs only the runtime's symbols.
        rtsys.initialize(context)
        return self._load_overload(signature, context)
