"""The report of `likelier explore`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from likelier.assess.exploration import Exploration
from likelier.graphical.drawing import draw
from likelier.report import page
from likelier.report.profile import cell, number, profiles

_MAX_COLUMNS, _MAX_SHOWN, _MAX_POINTS = 100, 20, 1500
_MAX_DRAWN = 25  # variables


def write(
    source: str, frame: pd.DataFrame, set_aside: dict[str, str], found: Exploration, path: Path
) -> None:
    shown, labels = found.sample.iloc[:, :_MAX_SHOWN], found.clusters.labels
    network = found.network
    is_drawn = network.edges and len(network.variables) <= _MAX_DRAWN
    page.write(
        "explore.html",
        path,
        source=source,
        frame=frame,
        set_aside=set_aside,
        found=found,
        columns=profiles(frame.iloc[:, :_MAX_COLUMNS]),
        n_blank=int(frame.isna().sum().sum()),
        scatter=found.components and page.picture(lambda ax: _scatter(found, ax)),
        scree=found.components and page.picture(lambda ax: _scree(found, ax)),
        bic=page.picture(lambda ax: _bic(found, ax)),
        typical={
            name: [_typical(column[labels == k]) for k in range(len(found.clusters.shares))]
            for name, column in shown.items()
        },
        unlikely=frame.iloc[found.unlikely.index, :_MAX_SHOWN].astype(object).map(cell),
        edges=network.equivalence_class(),
        drawing=page.picture(lambda ax: draw(network, network.marginals(), set(), ax, True))
        if is_drawn
        else None,
    )


def _typical(column: pd.Series) -> str:
    known = column.dropna()
    if known.empty:
        return ""
    if known.dtype.kind in "iufM":
        middle = known.quantile(0.5, "lower")
        return (
            cell(middle)
            if known.dtype.kind == "M" or (abs(middle) < 10_000 and middle == round(middle))
            else number(middle)
        )
    counts = known.value_counts()
    return f"{str(counts.index[0])[:40]} {counts.iloc[0] / len(known):.0%}"


def _scatter(found: Exploration, ax: Any) -> None:
    assert found.components
    shares, _, scores = found.components
    rows = np.random.default_rng(0).permutation(len(scores))[:_MAX_POINTS]
    colours = np.array(page.COLOURS)[found.clusters.labels[rows]]
    ax.scatter(*scores[rows].T, s=7, c=colours, alpha=0.75, linewidths=0)
    ax.set(xlabel=f"component 1 ({shares[0]:.0%})", ylabel=f"component 2 ({shares[1]:.0%})")


def _scree(found: Exploration, ax: Any) -> None:
    assert found.components
    shares = found.components.shares[:_MAX_SHOWN]
    places = np.arange(1, len(shares) + 1)
    ax.bar(places, 100 * shares, label="each")
    ax.plot(
        places, 100 * np.cumsum(shares), "o-", color=page.COLOURS[1], markersize=3, label="so far"
    )
    ax.set(xlabel="component", ylabel="% of the variance", ylim=(0, 104))
    ax.locator_params("x", integer=True)
    ax.legend(frameon=False, loc="center right")


def _bic(found: Exploration, ax: Any) -> None:
    bic = found.clusters.bic
    ax.plot(bic.index, bic - bic.min(), "o-")
    ax.set(xlabel="clusters", ylabel="BIC above the best", xticks=bic.index)
