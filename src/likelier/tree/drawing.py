"""A tree drawn from left to right, so that its text stays level however many leaves it has."""

import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np

from likelier.tree.structure import LEAF
from likelier.tree.wording import Wording

_FONT = 8.5  # points
_LETTERS = 30  # on a line of a box
_COLUMN = 2.55  # inches for a level of the tree, of which the box takes `_BOX`
_BOX = 0.87
_LINE = 0.155  # inches
_MOST_ITEMS = 4


def draw(wording: Wording, ax: Any = None) -> Any:
    """Each box has the condition that leads to it, then its prediction."""
    tree, nodes, parents = wording.tree, wording.shown(), wording.tree.parents()
    texts = {node: _text(wording, parents[node], node) for node in nodes}
    heights = {node: _LINE * (sum(map(len, text)) + 0.7) for node, text in texts.items()}
    middles, bottom = _arrange(wording, nodes, heights)
    width = _COLUMN * (tree.depth[nodes].max() + _BOX) + 0.3
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=(width + 0.2, bottom + 0.2)).add_axes((0, 0, 1, 1))
    ax.set(xlim=(-0.1, width + 0.1), ylim=(bottom + 0.1, -0.1))
    ax.set_axis_off()
    room = ax.get_window_extent().size / ax.figure.dpi / [width + 0.2, bottom + 0.2]
    style = {"fontsize": _FONT * room.min(), "va": "center", "parse_math": False, "color": "0.1"}

    for node in nodes:
        left, middle, height = _COLUMN * tree.depth[node], middles[node], heights[node]
        if node:
            bend, above = left - _COLUMN * (1 - _BOX) / 2, middles[parents[node]]
            share = tree.weighted_n_node_samples[node] / tree.weighted_n_node_samples[0]
            path = [left - _COLUMN * (1 - _BOX), bend, bend, left], [above, above, middle, middle]
            ax.plot(*path, color="0.55", linewidth=0.7 + 3 * share, solid_capstyle="butt", zorder=0)
        corner = left, middle - height / 2
        colours = {"facecolor": _colour(wording, node), "edgecolor": "0.45", "linewidth": 0.6}
        ax.add_patch(mpl.patches.Rectangle(corner, _COLUMN * _BOX, height, **colours))
        lines = [(line, part == 0) for part, text in enumerate(texts[node]) for line in text]
        for k, (line, is_condition) in enumerate(lines):
            y = middle + _LINE * (k - (len(lines) - 1) / 2)
            ax.text(left + 0.06, y, line, weight="bold" if is_condition else "normal", **style)
        if wording.is_end(node) and tree.kind[node] != LEAF:
            ax.text(left + _COLUMN * _BOX + 0.05, middle, "…", **style)
    return ax


def _text(wording: Wording, parent: int, node: int) -> tuple[list[str], list[str]]:
    condition = wording.condition(parent, node, _MOST_ITEMS) if node else "all rows"
    condition = condition.replace(" <= ", " ≤ ")
    return (
        textwrap.wrap(condition, _LETTERS - 3, max_lines=6, placeholder=" …"),
        textwrap.wrap(wording.outcome(node), _LETTERS + 2, max_lines=3, placeholder=" …"),
    )


def _arrange(
    wording: Wording, nodes: Any, heights: dict[int, float]
) -> tuple[dict[int, float], float]:
    """Each node's middle, and the height of all. A subtree has a band of its own."""
    right, middles = wording.tree.children_right, {}
    bands: dict[int, float] = {}
    for node in nodes[::-1]:
        below = 0 if wording.is_end(node) else bands[node + 1] + bands[right[node]]
        bands[node] = max(below, heights[node] + 0.08)
    tops = {0: 0.0}
    for node in nodes:
        middles[node] = tops[node] + bands[node] / 2
        if not wording.is_end(node):
            tops[node + 1] = middles[node] - (bands[node + 1] + bands[right[node]]) / 2
            tops[right[node]] = tops[node + 1] + bands[node + 1]
    return middles, bands[0]


def _colour(wording: Wording, node: int) -> Any:
    """A class's own colour, deeper as it is surer; or a shade of the number."""
    values = wording.tree.value[:, 0]
    if wording.classes is None:
        shown = values[wording.shown(), 0]
        depth = (values[node, 0] - shown.min()) / (np.ptp(shown) or 1)
        return mpl.colormaps["Blues"](0.03 + 0.42 * depth)
    chance = 1 / max(len(wording.classes[0]), 2)
    depth = 0.5 * max(values[node].max() - chance, 0) / (1 - chance)
    return 1 - depth * (1 - np.array(mpl.colormaps["tab10"](values[node].argmax() % 10)[:3]))
