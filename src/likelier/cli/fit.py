"""`likelier fit`."""

import json
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from likelier.assess.comparison import compare
from likelier.assess.screening import giveaways
from likelier.assess.tasks import choose_task
from likelier.cli import streaming
from likelier.cli.columns import Choice
from likelier.cli.files import DataFile, check_output
from likelier.cli.terminal import counted, note, say, say_table
from likelier.core.schema import level_name
from likelier.io.model_file import save
from likelier.report.study import Study


def run(
    data: DataFile,
    target: str,
    out: Path,
    columns: Choice,
    *,
    models: Sequence[str] | None = None,
    task: str | None = None,
    group: str | None = None,
    order: str | None = None,
    time_budget: float | None = None,
    seed: int = 0,
    report: Path | None = None,
    as_json: bool = False,
    scheduler: str | None = None,
) -> None:
    start, sample = time.monotonic(), streaming.sampled(data, models, scheduler)
    data = sample or data
    check_output(out, data.path)
    if report is not None:
        check_output(report, data.path, option="--report")
        if report.resolve() == out.resolve():
            raise ValueError(f"--report and --out are both {out}. Choose another name for one.")
    features = data.others([target, *columns.ignore, *([group] if group else [])])
    target, n_rows = data.find(target), data.table.num_rows
    y, task = _target(data, target, task, columns)
    is_known = y.notna()
    if sample is None:
        _note_blanks(n_rows - is_known.sum(), target)
    y = _labels(y[is_known]) if task == "classification" else y[is_known]
    folds = {
        option: data.frame([name], {name: "category"} if option == "groups" else {})[name][is_known]
        for option, name in (
            ("groups", group and data.find(group)),
            ("time", order and data.find(order)),
        )
        if name
    }
    X, aside = columns.screened(data, data.frame(features, columns.kinds(data))[is_known])
    data.release()
    leaks = giveaways(X, y, task)
    for name in leaks:
        note(
            f"Column {name!r} alone all but gives {target!r} away. If it is not known at the time "
            "of a prediction, name it in --ignore."
        )

    result = compare(
        X,
        y,
        models=models,
        task=task,
        time_budget=time_budget and max(time_budget - (time.monotonic() - start), 1e-3),
        random_state=seed,
        verbose=sys.stderr.isatty(),
        **folds,
    )
    n_fitted, best = len(X), result.best_
    if sample is not None:
        read = partial(_as_in_sample, y.dtype, task)
        with streaming.connected(scheduler):
            best, n_fitted, n_blank = streaming.refit(best, data, X, target, read, bool(scheduler))
        _note_blanks(n_blank, target)
        if n_fitted > len(X):
            note(f"The scores are from a sample. The saved model has all {n_fitted:,} rows.")
    save(best, out)
    study = Study(data.path.name, X, y, target, result, aside, leaks, n_rows - len(X), group, order)
    if report is not None:
        from likelier.report import supervised

        supervised.write(study, report)
    if as_json:
        print(json.dumps(_as_json(study) | {"rows_fitted": n_fitted, "out": str(out)}, indent=2))
    else:
        _describe(study)
        say(f"Saved {result.best_name} to {out}{f', and the report to {report}' * bool(report)}.")


def _note_blanks(count: int, target: str) -> None:
    if count:
        note(f"Left out {counted(count, 'row')} where {target!r} is blank.")


def _as_in_sample(dtype: Any, task: str, y: Any) -> Any:
    """Some of the target, typed as the sample's is, whichever classes it happens to have."""
    if task != "classification" or dtype.kind == "b":
        return y.astype(dtype)
    labels = _labels(y)
    if dtype.kind == "i" and labels.dtype.kind != "i":
        raise ValueError(
            f"The target {y.name!r} is whole numbers in a sample, but not everywhere. "
            "Give --task regression, or correct it."
        )
    return labels.astype(int if dtype.kind == "i" else str)


def _target(data: DataFile, name: str, task: str | None, columns: Choice) -> tuple[Any, str]:
    as_classes = {name: "category"}
    y = data.frame([name], as_classes if task == "classification" else columns.kinds(data))[name]
    if y.isna().all():
        raise ValueError(f"The target column {name!r} is blank in every row.")
    task = choose_task(task, y).name
    if task == "classification" and y.dtype.kind == "f":  # 01 and 1 may be two classes
        y = data.frame([name], as_classes)[name].mask(y.isna())
    return y, task


def _labels(y: Any) -> Any:
    """Classes as they are written in the file; as integers where that changes no spelling."""
    if y.dtype == bool:
        return y
    codes, values = y.factorize()
    text = values.astype(object).map(level_name).to_series()
    names = text.astype("int64") if text.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else text
    return names.iloc[codes].set_axis(y.index)


def _as_json(study: Study) -> dict[str, Any]:
    result = study.result
    table = result.table.reset_index().astype(object)
    return {
        "task": result.task,
        "target": study.target,
        "rows": len(study.X),
        "rows_without_target": study.n_unlabelled,
        "features": list(study.X.columns),
        "set_aside": study.set_aside,
        "giveaways": study.giveaways,
        "metric": result.metric,
        "table": table.where(table.notna(), None).to_dict("records"),
        "tied": result.tied,
        "skipped": result.skipped,
        "best": result.best_name,
    }


def _describe(study: Study) -> None:
    result, (n_rows, n_columns) = study.result, study.X.shape
    size = f"{counted(n_columns, 'column')} and {counted(n_rows, 'row')}"
    say(f"{result.task.capitalize()} of {study.target!r} from {size}.")
    say(f"Cross-validated {result.metric} (lower is better):")
    say()
    say_table(result.table.drop(columns=["difference", "lower", "upper"]).round({"seconds": 1}))
    say()
    for name, reason in result.skipped.items():
        say(f"Skipped {name}. {reason}")
    say(result.verdict())
