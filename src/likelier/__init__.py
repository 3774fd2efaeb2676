"""Classical statistical learning that is right, fast, and says how sure it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from likelier import kernels as kernels
    from likelier.assess.comparison import Comparison as Comparison
    from likelier.assess.comparison import compare as compare
    from likelier.assess.conformal import Conformal as Conformal
    from likelier.core.encoder import TableEncoder as TableEncoder
    from likelier.core.threads import config as config
    from likelier.core.uncertainty import predict_interval as predict_interval
    from likelier.io.model_file import load as load
    from likelier.io.model_file import save as save
    from likelier.svm.classifier import SVC as SVC
    from likelier.svm.regressor import SVR as SVR

__version__ = "0.1.0"

# Each public name is imported on first use, so that `import likelier` costs nothing.
_MODULES = {
    "SVC": "svm.classifier",
    "SVR": "svm.regressor",
    "Comparison": "assess.comparison",
    "Conformal": "assess.conformal",
    "TableEncoder": "core.encoder",
    "compare": "assess.comparison",
    "config": "core.threads",
    "load": "io.model_file",
    "predict_interval": "core.uncertainty",
    "save": "io.model_file",
}
_SUBPACKAGES = ("kernels",)

__all__ = [*_MODULES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
