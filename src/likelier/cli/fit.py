"""`likelier fit`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from likelier.assess.candidates import BASELINE
from likelier.assess.comparison import Comparison, compare
from likelier.assess.tasks import choose_task
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note, say, say_table
from likelier.core.schema import level_name
from likelier.io.model_file import save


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
    as_classes = {**kinds, target: "category"}
    frame = data.frame([*features, target], as_classes if task == "classification" else kinds)
    task = choose_task(task, frame[target]).name
    if task == "classification" and frame[target].dtype.kind == "f":  # 01 and 1 may be two classes
        frame[target] = data.frame([target], as_classes)[target].mask(frame[target].isna())

    is_blank = frame[target].isna()
    if is_blank.all():
        raise ValueError(f"The target column {target!r} is blank in every row.")
    if is_blank.any():
        note(f"Left out {counted(is_blank.sum(), 'row')} where {target!r} is blank.")
    X, y = frame.loc[~is_blank, features], frame.loc[~is_blank, target]
    y = _labels(y) if task == "classification" else y

    result = compare(X, y, models=models, task=task, random_state=seed, verbose=sys.stderr.isatty())
    save(result.best_, out)
    if as_json:
        print(json.dumps(_as_json(result, target, X, out), indent=2))
    else:
        _describe(result, target, X, out)


def _labels(y: Any) -> Any:
    """Classes as they are written in the file; as integers where that changes no spelling."""
    if y.dtype == bool:
        return y
    text = y.astype(object).map(level_name)
    return text.astype("int64") if text.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else text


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
