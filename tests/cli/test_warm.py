import pkgutil
from importlib import import_module

import likelier as package


def test_warm_leaves_no_loop_uncompiled(likelier):
    assert "Everything is compiled" in likelier("warm").out
    names = [module.name for module in pkgutil.walk_packages(package.__path__, "likelier.")]
    loops = [
        loop
        for name in names
        if not name.endswith("__main__")
        for loop in vars(import_module(name)).values()
        if getattr(loop, "targetoptions", {}).get("nogil")
    ]
    assert len(loops) > 50
    # One that another calls is compiled with it, but is not loaded with it from the disk.
    called = {
        id(loop.py_func.__globals__.get(name))
        for loop in loops
        for name in loop.py_func.__code__.co_names
    }
    assert not [loop for loop in loops if not loop.signatures and id(loop) not in called]
