"""Start-up and the disk cache, each in a fresh interpreter."""

import shutil
from pathlib import Path

import pytest

import likelier

CALL = """
    from likelier.caller import outer
    print(outer(1), sum(outer.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package with a compiled caller and its callee in different files."""
    copy = tmp_path / "likelier"
    shutil.copytree(
        Path(likelier.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    (copy / "callee.py").write_text(
        "from likelier.core.jit import step\n@step\ndef inner(x): return x + 1\n"
    )
    (copy / "caller.py").write_text(
        "from likelier.core.jit import jit\nfrom likelier.callee import inner\n"
        "@jit\ndef outer(x): return inner(x)\n"
    )
    return copy


def test_importing_the_package_imports_nothing_heavy(python):
    script = "import sys, likelier; print({'numpy', 'numba', 'sklearn'} & set(sys.modules))"
    assert python(script) == "set()"


def test_the_cache_is_used_until_any_source_changes(python, package):
    assert [python(CALL, NUMBA_CACHE_DIR=""), python(CALL, NUMBA_CACHE_DIR="")] == ["2 0", "2 1"]
    callee = package / "callee.py"
    callee.write_text(callee.read_text().replace("+ 1", "+ 5"))
    assert python(CALL, NUMBA_CACHE_DIR="") == "6 0"


def test_a_damaged_cache_entry_is_compiled_again(python, package):
    python(CALL, NUMBA_CACHE_DIR="")
    (entry,) = package.glob("__pycache__/*.nbc")
    entry.write_bytes(entry.read_bytes()[:500])
    assert python(CALL, NUMBA_CACHE_DIR="") == "2 0"


def test_it_works_where_no_folder_is_writable(python, package):
    # A file where a folder should be stops even the superuser.
    blocker = package / "__pycache__"
    blocker.touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocker))
    assert [python(CALL, **nowhere), python(CALL, **nowhere)] == ["2 0", "2 0"]


def test_a_later_process_fits_and_predicts_without_compiling(python):
    script = """
        import numpy as np, likelier as lk
        from numba.core import event
        X = np.random.default_rng(0).normal(size=(600, 3))
        with event.install_recorder("numba:compile") as compiled:
            accuracy = lk.SVC().fit(X, X.argmax(axis=1)).score(X, X.argmax(axis=1))
        print(accuracy > 0.95, len(compiled.buffer))
    """
    python(script)
    assert python(script) == "True 0"
