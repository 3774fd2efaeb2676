"""Point 2: a class that shares a scikit-learn name is used in the same way."""

import inspect
import re
from pathlib import Path

import pytest
from sklearn.base import clone
from sklearn.utils import all_estimators

from tests.contract.subjects import (
    CLASSES,
    FOR_ATTRIBUTES,
    INSTANCES,
    MISSING_ATTRIBUTES,
    MISSING_METHODS,
    OTHER_DEFAULTS,
    sample,
)

NAMESAKES = dict(all_estimators())
shared = pytest.mark.parametrize("cls", [cls for cls in CLASSES if cls.__name__ in NAMESAKES])


def defaults(cls):
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


@shared
def test_has_the_same_parameters_and_defaults(cls):
    expected = defaults(NAMESAKES[cls.__name__]) | OTHER_DEFAULTS.get(cls.__name__, {})
    assert {name: defaults(cls).get(name, "missing") for name in expected} == expected


@shared
def test_has_the_same_methods(cls):
    methods = inspect.getmembers(NAMESAKES[cls.__name__], inspect.isfunction)
    missing = [name for name, _ in methods if name[0] != "_" and not hasattr(cls, name)]
    assert missing == MISSING_METHODS.get(cls.__name__, [])


@shared
def test_has_the_documented_attributes(cls):
    section = inspect.getdoc(NAMESAKES[cls.__name__]).split("Attributes\n---")[1].split("\n---")[0]
    documented = set(re.findall(r"^(\w+_) :", section, re.MULTILINE)) - {"feature_names_in_"}
    options = FOR_ATTRIBUTES.get(cls.__name__, {})
    fitted = [clone(e).set_params(**options).fit(*sample(e)) for e in INSTANCES if type(e) is cls]
    assert documented
    missing = [name for name in documented if not any(hasattr(e, name) for e in fitted)]
    assert missing == MISSING_ATTRIBUTES.get(cls.__name__, [])


def test_the_exceptions_are_in_the_docs():
    page = (Path(__file__).parents[2] / "docs/scikit-learn.md").read_text("utf-8")
    for name, changed in [
        *OTHER_DEFAULTS.items(),
        *MISSING_METHODS.items(),
        *MISSING_ATTRIBUTES.items(),
    ]:
        for parameter in changed:
            assert re.search(rf"{name}.*{parameter}", page)
