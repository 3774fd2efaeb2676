"""`likelier fit`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from likelier.assess.candidates import BASELINE
from likelier.assess.comparison import Comparison, compare
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note, say, say_table
from likelier.io.model_file import save

_EXACT_INTEGERS = 2**53


def run(
    data: DataFile,
    target: str,
    out: Path,
    *,
    models: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    task: str | None = None,
    seed: int = 0,
    as_json: bool = False,
) -> None:
    check_output(out, data.path)
    target = data.find(target)
    left_out = {target, *map(data.find, ignore)}
    features = [name for name in data.table.column_names if name not in left_out]
    if not features:
        raise ValueError(f"{data.path} has no column left to predict {target!r} from.")
    kinds = dict.fromkeys(map(data.find, categorical), "category")
    frame = data.frame([*features, target], kinds)

    is_blank = frame[target].isna()
    if is_blank.all():
        raise ValueError(f"The target column {target!r} is blank in every row.")
    if is_blank.any():
        note(f"Left out {counted(is_blank.sum(), 'row')} where {target!r} is blank.")
    X, y = frame.loc[~is_blank, features], _target(frame.loc[~is_blank, target], task)

    result = compare(X, y, models=models, task=task, random_state=seed, verbose=sys.stderr.isatty())
    save(result.best_, out)
    if as_json:
        print(json.dumps(_as_json(result, target, X, out), indent=2))
    else:
        _describe(result, target, X, out)


def _target(y: Any, task: str | None) -> Any:
    """The target in the type that its predictions should be written in."""
    y = y.infer_objects()
    if y.dtype.kind != "f" or task == "regression":
        return y
    if (y == y.round()).all() and y.abs().max() < _EXACT_INTEGERS:
        return y.astype("int64")
    return y.astype(str) if task == "classification" else y


def _as_json(result: Comparison, target: str, X: Any, out: Path) -> dict[str, Any]:
    return {
        "task": result.task,
        "target": target,
        "rows": len(X),
        "features": list(X.columns),
        "metric": result.metric,
        "table": result.table.reset_index().to_dict("records"),
        "best": result.best_name,
        "out": str(out),
    }


def _describe(result: Comparison, target: str, X: Any, out: Path) -> None:
    size = f"{counted(X.shape[1], 'column')} and {counted(len(X), 'row')}"
    say(f"{result.task.capitalize()} of {target!r} from {size}.")
    say(f"Cross-validated {result.metric} (lower is better):")
    say()
    say_table(result.table.drop(columns=["difference", "lower", "upper"]).round({"seconds": 1}))
    say()
    if result.table.index[0] == BASELINE or result.table.loc[BASELINE, "lower"] <= 0:
        say("No model is clearly better than the baseline, which ignores the columns.")
    say(f"Saved {result.best_name} to {out}.")
