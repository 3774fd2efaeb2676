"""The report of `likelier fit`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from likelier.assess import explanation
from likelier.assess.candidates import BASELINE
from likelier.core.types import Array, Matrix, Vector
from likelier.report import page
from likelier.report.plots import plain
from likelier.report.profile import profiles
from likelier.report.study import Study

_MODELS = {
    BASELINE: "ignores the columns",
    "logistic": "logistic regression",
    "ridge": "linear, with an L2 penalty",
    "lasso": "linear, with an L1 penalty",
    "naive_bayes": "naive Bayes",
    "tree": "a pruned decision tree",
    "tan": "tree-augmented naive Bayes",
    "knn": "nearest neighbours",
    "mlp": "a small neural network",
    "svm": "a support vector machine",
}
_MAX_COLUMNS, _MAX_ROWS, _MAX_POINTS = 100, 100_000, 1500
_LEVELS = (0.5, 0.8, 0.9, 0.95)


def write(study: Study, path: Path) -> None:
    result, y = study.result, study.y.to_numpy()
    truth, held_out = y[result.held_out.index.get_level_values("row")], result.held_out.to_numpy()
    sample = np.sort(np.random.default_rng(0).permutation(len(y))[:_MAX_ROWS])
    rows = study.X.iloc[sample], y[sample], result.task
    try:
        linear, no_linear = explanation.coefficients(*rows), None
    except ValueError as error:
        linear, no_linear = None, str(error)
    if result.task == "classification":
        checks = _of_probabilities(held_out, truth, result.held_out.columns.to_numpy())
    else:
        folds = result.held_out.index.get_level_values("fold").to_numpy()
        checks = _of_numbers(held_out[:, 0], truth, folds, study.target)
    page.write(
        "fit.html",
        path,
        study=study,
        result=result,
        models=_MODELS,
        columns=profiles(study.y.to_frame(study.target)) + profiles(study.X.iloc[:, :_MAX_COLUMNS]),
        n_blank=int(study.X.isna().sum().sum()),
        importances=explanation.importances(result, study.X, y),
        linear=linear,
        no_linear=no_linear,
        rules=explanation.small_tree(*rows).rules(),
        n_explained=len(sample),
        **checks,
    )


def _of_probabilities(probabilities: Matrix, y: Array, classes: Array) -> dict[str, Any]:
    """Two classes are judged by the second's probability, and more by that of the chosen one."""
    chosen = probabilities.argmax(axis=1)
    judged = np.ones_like(chosen) if len(classes) == 2 else chosen
    given = probabilities[np.arange(len(y)), judged]
    cases = pd.DataFrame({"given": given, "happened": classes[judged] == y})
    n_bins = 10 if len(y) >= 1000 else 5
    bins = cases.groupby(np.minimum(given * n_bins, n_bins - 1).astype(int))
    means, n = bins.mean(), bins.size()
    hits = means["happened"] * n
    lower, upper = stats.beta(hits + 0.5, n - hits + 0.5).interval(0.95)
    subject = f"of {classes[1]}" if len(classes) == 2 else "of the predicted class"

    def draw(ax: Any) -> None:
        ax.plot([0, 1], [0, 1], color="0.7", linewidth=1)
        ax.vlines(means["given"], lower, upper)
        ax.plot(means["given"], means["happened"], "o", markersize=5)
        ax.set(xlabel=plain(f"probability {subject[:40]}"), ylabel="share that came true")

    is_right = pd.Series(classes[chosen] == y)
    by_class = is_right.groupby(y).agg(["size", "mean"])
    by_class["precision"] = is_right.groupby(classes[chosen]).mean()
    return {
        "picture": page.picture(draw),
        "gap": float(np.average(np.abs(means["given"] - means["happened"]), weights=n)),
        "by_class": by_class.sort_values("size", ascending=False, kind="stable"),
    }


def _of_numbers(predicted: Vector, y: Vector, folds: Array, target: str) -> dict[str, Any]:
    """A fold's intervals come from the other folds' errors, so that coverage is not given."""
    errors, reach = np.abs(y - predicted), np.empty((len(y), len(_LEVELS)))
    for fold in np.unique(folds):
        reach[folds == fold] = np.quantile(errors[folds != fold], _LEVELS, method="higher")
    thirds = 3 * np.argsort(np.argsort(predicted, kind="stable")) // len(y)
    covered = pd.DataFrame(errors[:, None] <= reach, columns=_LEVELS)
    coverage = covered.groupby(thirds).mean().T.assign(all=covered.mean(), reach=reach.mean(axis=0))
    shown = np.random.default_rng(0).permutation(len(y))[:_MAX_POINTS]

    def draw(ax: Any) -> None:
        wide = coverage.loc[0.9, "reach"]
        ax.axhspan(-wide, wide, color="0.92", zorder=0)
        ax.axhline(0, color="0.6", linewidth=1)
        ax.plot(predicted[shown], (y - predicted)[shown], ".", markersize=3, alpha=0.6)
        ax.set(xlabel=plain(f"predicted {target[:40]}"), ylabel="actual less predicted")
        ax.locator_params(nbins=5)

    return {"picture": page.picture(draw), "coverage": coverage}
