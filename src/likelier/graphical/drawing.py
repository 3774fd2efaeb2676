"""A network drawn in layers, with each variable's marginal as bars."""

from typing import Any

import matplotlib as mpl
import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from likelier.core.types import Index
from likelier.graphical.results import Marginals

_MAX_VARIABLES = 300
_MAX_STATES = 8
_FONT = 8.0  # points
_WIDTH, _LINE = 2.2, 0.17  # inches, of a box and of a line in it
_ACROSS, _DOWN = 0.3, 0.55  # inches between boxes


def draw(
    network: Any, marginals: Marginals, fixed: set[int], ax: Any = None, resize: bool = False
) -> Any:
    """The variables `fixed` by evidence or an intervention are shaded.

    With `resize`, the figure is given to the drawing, at the size that keeps it legible.
    """
    names, graph = network.variables, network._graph
    if len(names) > _MAX_VARIABLES:
        raise ValueError(f"A drawing takes up to {_MAX_VARIABLES} variables, not {len(names):,}.")
    pairs = [(names.find(a), names.find(b)) for a, b in network.edges]
    heights = _LINE * (np.minimum(graph.sizes, _MAX_STATES) + 1.4)
    layers = _layers(network)
    xs = _places(layers, pairs) * (_WIDTH + _ACROSS)
    tallest = np.array([heights[layers == layer].max() for layer in range(layers.max() + 1)])
    ys = (np.cumsum(tallest + _DOWN) - _DOWN - tallest / 2)[layers]
    size = np.array([xs.max() + _WIDTH + 0.8, (ys + heights / 2).max() + 0.4])
    if ax is None:
        import matplotlib.pyplot as plt

        ax, resize = plt.figure().add_subplot(), True
    if resize:
        ax.figure.set(size_inches=size, layout_engine="none")
        ax.set_position((0, 0, 1, 1))
    ax.set(xlim=(-0.4, size[0] - 0.4), ylim=(size[1] - 0.2, -0.2))
    ax.set_axis_off()
    font = _FONT * (ax.get_window_extent().size / ax.figure.dpi / size).min()

    boxes = [
        _box(ax, name, marginals[name], xs[v], ys[v] - heights[v] / 2, heights[v], v in fixed, font)
        for v, name in enumerate(names)
    ]
    for a, b in pairs:
        ends = [(xs[v] + _WIDTH / 2, ys[v]) for v in (a, b)]
        bend = 0 if abs(layers[a] - layers[b]) == 1 else 0.25  # around the boxes between
        arrow = mpl.patches.FancyArrowPatch(
            *ends,
            patchA=boxes[a],
            patchB=boxes[b],
            arrowstyle="-|>" if len(graph.upward) else "-",
            connectionstyle=f"arc3,rad={bend}",
            mutation_scale=1.5 * font,
            color="0.4",
            linewidth=0.8,
            zorder=0,
        )
        ax.add_patch(arrow)
    if not marginals.exact:
        ax.text(-0.35, size[1] - 0.25, f"approximate: {marginals.method}", fontsize=font)
    return ax


def _box(
    ax: Any,
    name: Any,
    marginal: Any,
    x: float,
    y: float,
    height: float,
    is_fixed: bool,
    font: float,
) -> Any:
    style = {"fontsize": font, "va": "center", "parse_math": False}
    colours: Any = {"facecolor": "#fdf0d5" if is_fixed else "white", "edgecolor": "0.35"}
    box = ax.add_patch(mpl.patches.Rectangle((x, y), _WIDTH, height, linewidth=0.8, **colours))
    ax.text(x + _WIDTH / 2, y + 0.7 * _LINE, _short(name, 24), ha="center", weight="bold", **style)
    lines = list(zip(marginal.states[name], marginal.values, strict=True))
    if len(lines) > _MAX_STATES:
        kept = np.sort(np.argsort(-marginal.values, kind="stable")[: _MAX_STATES - 1])
        rest = f"{len(lines) - len(kept)} more", 1 - marginal.values[kept].sum()
        lines = [*(lines[k] for k in kept), rest]
    for k, (state, p) in enumerate(lines):
        middle = y + (k + 1.75) * _LINE
        ax.text(x + 0.05, middle, _short(state, 15), **style)
        corner, colour = (x + 1.25, middle - 0.3 * _LINE), "#d9822b" if is_fixed else "#3b7bbf"
        ax.add_patch(mpl.patches.Rectangle(corner, 0.5 * p, 0.6 * _LINE, facecolor=colour))
        share = "<1%" if 0 < p < 0.005 else ">99%" if 0.995 <= p < 1 - 1e-12 else f"{max(p, 0):.0%}"
        ax.text(x + _WIDTH - 0.04, middle, share, ha="right", **style)
    return box


def _short(name: Any, letters: int) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def _layers(network: Any) -> Index:
    """Each arrow points down, and is short. Without arrows, layers spread out from a far corner."""
    graph, layers = network._graph, np.zeros(len(network.variables), np.intp)
    if not len(graph.upward):
        distances = shortest_path(network._adjacency, unweighted=True)
        parts = connected_components(network._adjacency, directed=False)[1]
        for part in range(parts.max() + 1):
            inside = distances[np.ix_(parts == part, parts == part)]
            layers[parts == part] = inside[inside.max(axis=1).argmax()]
        return layers
    for v in graph.upward[::-1]:
        layers[v] = layers[graph.scope(v)[:-1]].max(initial=-1) + 1
    for v in graph.upward:
        children = np.setdiff1d(graph.owners[graph.scopes == v], v)
        layers[v] = layers[children].min() - 1 if len(children) else layers[v]
    return layers


def _places(layers: Index, pairs: list[tuple[int, int]]) -> Any:
    """Move each box toward the mean of its neighbours, keeping those of a layer a box apart."""
    from scipy.optimize import isotonic_regression

    links = np.eye(len(layers)) / 4
    for a, b in pairs:
        links[a, b] = links[b, a] = 1
    places = np.arange(len(layers)) / len(layers)
    for _ in range(12):
        for layer in [*range(layers.max() + 1), *range(layers.max(), -1, -1)]:
            own = np.flatnonzero(layers == layer)
            wishes, steps = links[own] @ places / links[own].sum(axis=1), np.arange(len(own))
            order = np.argsort(wishes, kind="stable")
            places[own[order]] = isotonic_regression(wishes[order] - steps).x + steps
    return places - places.min()
