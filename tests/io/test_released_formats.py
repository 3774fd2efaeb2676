"""Files that a release wrote keep opening, whole, and give the outputs that they gave then.

`format_1/` is never rewritten. Running this module with `python -m` adds the classes that it lacks.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import likelier as lk
from likelier.recipe.tasks import ClassLearner
from tests.contract.subjects import (
    CLASSES,
    INSTANCES,
    INTO_SUPPORT,
    assert_same,
    outputs,
    takes_categories,
)

FOLDER = Path(__file__).parent / "format_1"

ROWS = np.arange(30)
TABLE = pd.DataFrame(
    {"x": ROWS * 7 % 11 / 4, "z": ROWS % 4 - 1.5, "g": np.array(list("abc"))[ROWS // 2 % 3]}
)
TARGET = ROWS * 5 % 7 + ROWS * 7 % 11 // 4


def table_for(model):
    if takes_categories(model):
        return TABLE
    return INTO_SUPPORT.get(type(model), lambda X: X)(TABLE[["x", "z"]])


def record(model):
    table = table_for(model)
    found = outputs(model, table)
    if getattr(model, "uncertainty_", None) is not None or hasattr(model, "levels_"):
        found["summary"] = model.summary().to_numpy()
    if hasattr(model, "partial_fit"):
        y = TARGET % 3 if isinstance(model, ClassLearner) else TARGET  # its classes are fixed
        found["continued"] = next(
            iter(outputs(model.partial_fit(table[:9], y[:9]), table).values())
        )
    return {name: values[:6].tolist() for name, values in found.items()}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.lk")), ids=lambda path: path.stem)
def test_a_released_file_gives_its_outputs(path):
    model, expected = lk.load(path), json.loads(path.with_suffix(".json").read_text())
    found = record(model)
    if hasattr(model, "coefs_"):  # layers learn in float32, which processors round differently
        np.testing.assert_allclose(found.pop("continued"), expected.pop("continued"), atol=1e-4)
    assert_same(found, expected)


def test_every_exported_class_has_a_file():
    assert {cls.__name__ for cls in CLASSES} <= {
        path.stem.split("-")[0] for path in FOLDER.glob("*.lk")
    }


if __name__ == "__main__":
    for model in [*INSTANCES, make_pipeline(lk.TableEncoder(), lk.SVR())]:
        name = type(model).__name__
        variants = [each for each in INSTANCES if type(each) is type(model)] or [model]
        path = FOLDER / f"{name}-{variants.index(model)}.lk"
        if not path.exists():
            lk.save(
                clone(model).fit(table_for(model), TARGET % 3 if is_classifier(model) else TARGET),
                path,
            )
            path.with_suffix(".json").write_text(json.dumps(record(lk.load(path))) + "\n")
