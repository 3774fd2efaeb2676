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
    assert not [f"{loop.__module__}.{loop.__name__}" for loop in loops if not loop.signatures]
