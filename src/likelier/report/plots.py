"""Matplotlib pictures. Each function draws on `ax`, or on a new figure, and gives the axes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from likelier.core.types import Table
from likelier.core.uncertainty import summary
from likelier.families.base import Fit

_MAX_LINES = 10  # as many as there are colours


def plot_posterior(model: Any, term: str | None = None, *, ax: Any = None) -> Any:
    """A fitted density's prior and posterior, for a `term` of its summary; by default the first."""
    table = model.summary()
    if not getattr(getattr(model, "_fit", None), "posterior", None):
        raise ValueError(f"plot_posterior needs a density that has a prior, and not {model!r}.")
    term = table.index[0] if term is None else term
    if term not in table.index:
        raise ValueError(f"term is {term!r}, and the terms are {table.index.tolist()}.")
    family, fit, place = model._family, model._fit, table.index.get_loc(term)
    nothing = tuple(np.zeros_like(part) for part in fit.statistics)

    def at(own: Fit, method: str, values: Any) -> Any:
        parts = [getattr(marginal, method) for marginal in family.marginals(own)]
        lines = [[model._shown(part(x)) for part in parts] for x in values]
        return np.array([np.concatenate(line)[place] for line in lines])

    prior = Fit(nothing, (), family.update(nothing))
    low, high = at(fit, "ppf", [1e-3, 1 - 1e-3])
    wide = np.clip(at(prior, "ppf", [0.02, 0.98]), low - 4 * (high - low), high + 4 * (high - low))
    x = np.linspace(np.nanmin([low, *wide]), np.nanmax([high, *wide]), 300)
    ax, posterior = _axes(ax), at(fit, "pdf", x)
    ax.plot(x, at(prior, "pdf", x), "--", color="0.45", label="prior")
    ax.plot(x, posterior, label="posterior")
    is_inside = (table.loc[term, "lower"] <= x) & (x <= table.loc[term, "upper"])
    ax.fill_between(x, posterior, where=is_inside, alpha=0.2, label="95% interval")
    ax.set(xlabel=plain(term), ylabel="density", ylim=(0, 1.25 * posterior[1:-1].max()))
    ax.legend(frameon=False)
    return ax


def plot_coefficients(model: Any, level: float = 0.95, *, ax: Any = None) -> Any:
    """The estimates and intervals of `lk.summary(model)`, without the intercept."""
    table = summary(model, level)
    table = table[table.index.get_level_values(-1) != "intercept"]
    ax = _intervals(table.index, table["estimate"], table["lower"], table["upper"], ax)
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_xlabel(f"estimate, with its {100 * level:g}% interval")
    return ax


def plot_comparison(result: Any, *, ax: Any = None) -> Any:
    """The scores from `compare`, each with a standard error on either side."""
    score, error = result.table["score"], result.table["std_error"]
    ax = _intervals(score.index, score, score - error, score + error, ax)
    way = "higher" if result.higher_is_better else "lower"
    ax.set_xlabel(plain(f"{result.metric} ± standard error ({way} is better)"))
    return ax


def plot_path(path: pd.DataFrame, *, ax: Any = None) -> Any:
    """The result of `coefficient_path`. The ten largest coefficients are named."""
    ax, path = _axes(ax), path.loc[:, path.columns.get_level_values(-1) != "intercept"]
    order = np.argsort(-path.abs().max().to_numpy(), kind="stable")
    if len(order) > _MAX_LINES:
        ax.plot(path.index, path.iloc[:, order[_MAX_LINES:]], color="0.8", linewidth=0.7)
    lines = ax.plot(path.index, path.iloc[:, order[:_MAX_LINES]])
    names = map(plain, path.columns[order[:_MAX_LINES]])
    ax.legend(
        lines, list(names), frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    )
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlabel=path.index.name, ylabel="coefficient")
    return ax


def plot_bias_variance(table: pd.DataFrame, *, ax: Any = None) -> Any:
    """The result of a sweep by `bias_variance`."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError("plot_bias_variance needs a sweep. Give param_name and param_range.")
    ax, is_numbers = _axes(ax), table.index.dtype.kind in "iuf"
    x = table.index if is_numbers else list(map(plain, table.index))
    for name, values in table.drop(columns=["bias_plus_noise"] * ("bias" in table)).items():
        style = {"color": "0.15", "linewidth": 2} if name == "error" else {}
        ax.plot(x, values, marker="o", markersize=3, label=name.replace("_plus_", " + "), **style)
    if is_numbers and 0 < 50 * table.index.min() <= table.index.max():
        ax.set_xscale("log")
    ax.set(xlabel=plain(table.index.name), ylabel="held-out error")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_learning_curve(model: Any, X: Table, y: Any, *, ax: Any = None, **options: Any) -> Any:
    """The score by the number of rows. `options` go to scikit-learn's `LearningCurveDisplay`."""
    from sklearn.model_selection import KFold, LearningCurveDisplay, StratifiedKFold

    # scikit-learn would take the rows in order, and tables are often sorted.
    folds = (StratifiedKFold if is_classifier(model) else KFold)(shuffle=True, random_state=0)
    options = {"cv": folds, "shuffle": True, "random_state": 0} | options
    return LearningCurveDisplay.from_estimator(model, X, y, ax=_axes(ax), **options).ax_


def plot_calibration(model: Any, X: Table, y: Any, *, ax: Any = None, n_bins: int = 10) -> Any:
    """How often a fitted classifier's probabilities come true, on rows that it has not seen.

    With more than two classes, the probabilities of all of them are pooled.
    """
    from sklearn.calibration import CalibrationDisplay

    classes, probabilities = np.asarray(model.classes_), model.predict_proba(X)
    shown = slice(1 if len(classes) == 2 else 0, None)
    happened = np.asarray(y).reshape(-1, 1) == classes[shown]
    name = plain(classes[1]) if len(classes) == 2 else "any class"
    ax = CalibrationDisplay.from_predictions(
        happened.ravel(), probabilities[:, shown].ravel(), n_bins=n_bins, name=name, ax=_axes(ax)
    ).ax_
    ax.set(xlabel="predicted probability", ylabel="share that came true")
    return ax


def plot_boundary(model: Any, X: Table, y: Any, *, ax: Any = None) -> Any:
    """A fitted classifier's regions over two columns of numbers, and the rows.

    For a support vector machine fitted on these rows, the support vectors are ringed, and with two
    classes the margins are dashed.
    """
    import matplotlib as mpl
    from sklearn.inspection import DecisionBoundaryDisplay

    if np.shape(X)[1:] != (2,):
        raise ValueError(f"plot_boundary needs two columns, and X has shape {np.shape(X)}.")
    points, classes, ax = np.asarray(X, float), np.asarray(model.classes_), _axes(ax)
    lows, highs = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    room = np.where(highs > lows, highs - lows, 1) / 12
    xx, yy = np.meshgrid(*np.linspace(lows - room, highs + room, 250).T)
    grid: Any = np.column_stack([xx.ravel(), yy.ravel()])
    names = list(getattr(X, "columns", ()))
    grid = pd.DataFrame(grid, columns=names) if names else grid
    colours = mpl.colormaps["tab10"].colors  # type: ignore[attr-defined]
    colours = [colours[k % len(colours)] for k in range(len(classes))]
    regions = np.searchsorted(classes, model.predict(grid)).reshape(xx.shape)
    display = DecisionBoundaryDisplay(xx0=xx, xx1=yy, n_classes=2, response=regions)
    shades = {"cmap": mpl.colors.ListedColormap(colours), "vmin": -0.5, "vmax": len(classes) - 0.5}
    display.plot("pcolormesh", ax, *map(plain, names), alpha=0.15, rasterized=True, **shades)
    for name, colour in zip(classes, colours, strict=True):
        ax.scatter(*points[np.ravel(y) == name].T, s=14, color=colour, label=plain(name))

    machine = model[-1] if isinstance(model, Pipeline) else model
    if hasattr(machine, "support_") and getattr(machine, "shape_fit_", points.shape)[0] == len(
        points
    ):
        rings = {"s": 60, "facecolors": "none", "edgecolors": "0.2", "linewidths": 0.7}
        ax.scatter(*points[machine.support_].T, label="support vector", **rings)
    is_machine = hasattr(machine, "support_") or type(machine).__name__ == "LinearSVC"
    if is_machine and len(classes) == 2 and getattr(machine, "probability", False) is not True:
        values = model.decision_function(grid).reshape(xx.shape)
        ax.contour(
            xx, yy, values, [-1, 0, 1], colors="0.2", linestyles=["--", "-", "--"], linewidths=0.9
        )
    ax.legend(fontsize="small")
    return ax


def plain(label: Any) -> str:
    """A user's name as Matplotlib must be given it, to show it as it is and not as a formula."""
    text = ": ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return text.replace("$", r"\$")


def _axes(ax: Any, height: float = 3.8) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.figure(figsize=(6, height), layout="constrained").add_subplot()


def _intervals(names: Any, centres: Any, lower: Any, upper: Any, ax: Any) -> Any:
    ax, places = _axes(ax, 1 + 0.28 * len(names)), np.arange(len(names))
    ax.hlines(places, lower, upper)
    ax.plot(centres, places, "o", markersize=4)
    ax.set_yticks(places, list(map(plain, names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    return ax
