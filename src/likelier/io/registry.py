"""The classes that a model file may name. Loading builds no others."""

from importlib import import_module

import likelier
from likelier.core.base import Estimator

# Besides the exported estimators, kernels and recipe parts. A name here is part of the file format.
_PARTS = {
    "BaselineClassifier": "likelier.assess.baseline",
    "BaselineRegressor": "likelier.assess.baseline",
    "Column": "likelier.core.schema",
    "NormalInverseWishart": "likelier.families.priors",
    "Pipeline": "sklearn.pipeline",
    "RowSpace": "likelier.recipe.row_space",
    "Tree": "likelier.tree.structure",
    "Triangle": "likelier.recipe.least_squares",
    "Uncertainty": "likelier.linear.uncertainty",
    "Schema": "likelier.core.schema",
}
# What these export is named with the package, as "kernels.RBF".
_PACKAGES = ("kernels", "recipe")


def class_named(name: str) -> type | None:
    """The registered class of that name, if there is one."""
    if name in _PARTS:
        return getattr(import_module(_PARTS[name]), name)
    prefix, _, rest = name.partition(".")
    if prefix in _PACKAGES:
        package = getattr(likelier, prefix)
        return getattr(package, rest) if rest in package.__all__ else None
    found = getattr(likelier, name) if name in likelier.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def name_of(cls: type) -> str | None:
    """The name under which exactly this class is registered, if it is."""
    names = cls.__name__, *(f"{prefix}.{cls.__name__}" for prefix in _PACKAGES)
    return next((name for name in names if class_named(name) is cls), None)
