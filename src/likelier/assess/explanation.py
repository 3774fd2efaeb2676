"""Why a table predicts its target: which columns matter, a linear reading, and a few rules."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from likelier.assess.results import Comparison
from likelier.assess.tasks import TASKS
from likelier.core.encoder import TableEncoder
from likelier.core.types import Array
from likelier.core.uncertainty import summary
from likelier.linear.logistic import LogisticRegression
from likelier.linear.ridge import Ridge
from likelier.tree.classifier import DecisionTreeClassifier
from likelier.tree.regressor import DecisionTreeRegressor

_PREDICTIONS, _MOST_SHUFFLED = 60_000, 100
_MAX_LEVELS, _MAX_COEFFICIENTS = 100, 2000
_SECONDS_PER_YEAR = 365.25 * 86_400


def small_tree(X: pd.DataFrame, y: Array, task: str, depth: int | None = 3) -> Any:
    kind = DecisionTreeClassifier if task == "classification" else DecisionTreeRegressor
    return kind(max_depth=depth, min_samples_leaf=max(len(y) // 200, 2)).fit(X, y)


def importances(result: Comparison, X: pd.DataFrame, y: Array) -> pd.DataFrame:
    """How much worse the default score gets when a column is shuffled among held-out rows.

    Of a wide table, only the columns that a tree finds most useful are tried.
    """
    task, random, names = TASKS[result.task], np.random.default_rng(0), X.columns
    train, test = result.folds[-1]
    if len(names) > _MOST_SHUFFLED:
        tree = small_tree(X.iloc[train], y[train], result.task, None)
        names = names[np.argsort(-tree.feature_importances_, kind="stable")[:_MOST_SHUFFLED]]
    test = random.permutation(test)[: max(min(_PREDICTIONS // len(names), 2000), 300)]
    repeats = int(np.clip(_PREDICTIONS // (len(names) * len(test) * 3), 1, 10))
    rows, truth = X.iloc[np.tile(test, repeats)], np.tile(y[test], repeats)
    classes = result.held_out.columns.to_numpy() if result.task == "classification" else None

    def losses(table: pd.DataFrame) -> Array:
        found = task.predictions(result.fold_model, table, classes, len(train))
        return task.losses(found, truth, classes).reshape(repeats, -1).mean(axis=0)

    before, lines = losses(rows), {}
    for name in names:
        shuffled = rows.copy(deep=False)
        shuffled[name] = rows[name].array.take(random.permutation(len(rows)))
        rise = losses(shuffled) - before
        reach = 1.96 * rise.std() / np.sqrt(len(rise))
        after = np.maximum(before.mean() + rise.mean() + np.array([0, -reach, reach]), 0)
        lines[name] = (
            after - before.mean() if classes is not None else after**0.5 - before.mean() ** 0.5
        )
    table = pd.DataFrame.from_dict(lines, "index", columns=["rise", "lower", "upper"])
    return table.sort_values("rise", ascending=False, kind="stable")


def coefficients(X: pd.DataFrame, y: Array, task: str) -> pd.DataFrame:
    """A weakly penalised linear model, in the columns' own units and per year for dates.

    `step` says what each is for, and `strength` is its distance from 0 in standard errors.
    """
    encoder = TableEncoder(coding="reference", mark_blanks=True, max_levels=_MAX_LEVELS).fit(X)
    n_outputs = len(np.unique(y)) if task == "classification" else 1
    size = len(encoder.get_feature_names_out()) * n_outputs
    if size > _MAX_COEFFICIENTS:
        raise ValueError(f"It would have {size:,} coefficients, which is too many to read.")
    model = make_pipeline(encoder, LogisticRegression() if task == "classification" else Ridge())
    table = summary(model.fit(X, y))
    columns = encoder.schema_.columns if encoder.schema_ else ()
    steps = [
        (name, "per unit", float(scale)) for name, scale in zip(X, encoder.scale_, strict=True)
    ]
    if columns:
        steps = [step for c, own in zip(columns, steps, strict=True) for step in _steps(c, own[2])]
    steps += [(name, "if blank", 1.0) for name in X.columns[encoder.marked_]]
    terms = table.iloc[np.arange(len(table)) % (len(steps) + 1) > 0]  # without the intercepts
    names, words, scales = zip(*steps * (len(terms) // len(steps)), strict=True)
    found = terms[["estimate", "lower", "upper"]].div(list(scales), axis=0).reset_index(drop=True)
    found = found.assign(
        column=names,
        step=words,
        strength=(terms["estimate"] / terms["std_error"]).to_numpy(),
        outcome=terms.index.get_level_values(0)
        if terms.index.nlevels > 1
        else table.attrs.get("modelled_class"),
    )
    return found.iloc[np.argsort(-found["strength"].abs().to_numpy(), kind="stable")]


def _steps(column: Any, scale: float) -> list[tuple[str, str, float]]:
    if column.kind == "category":
        first, *others = ("blank" if level is None else level for level in column.levels)
        return [(column.name, f"{level}, against {first}", 1.0) for level in others]
    if column.kind == "time":
        return [(column.name, "per year", scale / _SECONDS_PER_YEAR)]
    return [(column.name, "if true" if column.kind == "boolean" else "per unit", scale)]
