"""GeNIe's XDSL. In a table the variable changes fastest, and the first parent slowest."""

import math
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from likelier.core.types import Array
from likelier.graphical.files import common
from likelier.graphical.models import BayesianNetwork
from likelier.graphical.names import Names

_EXACT = "exact_names"


def parse(content: bytes) -> BayesianNetwork:
    root, parts = common.parse_xml(content), common.Parts()
    if root.tag != "smile":
        raise ValueError(f"XDSL starts with <smile>, and this with <{root.tag}>.")
    if root.find("dynamic/*") is not None:
        raise ValueError("It has a <dynamic> part, and networks over time are not supported.")
    nodes = root.findall("nodes/*")
    for node in nodes:
        if node.tag not in _KINDS:
            raise ValueError(
                f"{node.get('id')!r} is a {node.tag} node. Only {', '.join(_KINDS)} are supported."
            )
        states = (state.get("id", "") for state in node.iterfind("state"))
        parts.declare(node.get("id", ""), states, node.findtext(f"property[@id='{_EXACT}']"))
    for node in nodes:
        name = node.get("id", "")
        shape = parts.shape(name, node.findtext("parents", "").split())
        parts.tables[name] = _KINDS[node.tag](node, name, shape, parts.states[name])
    return parts.build()


def render(network: BayesianNetwork) -> str:
    """GeNIe needs identifiers, and parents before their children."""
    names = dict(zip(network.variables, common.identifiers(network.variables), strict=True))
    root = Element("smile", version="1.0", id="Network", numsamples="10000")
    nodes = SubElement(root, "nodes")
    for name in _parents_first(network):
        node = SubElement(nodes, "cpt", id=names[name])
        states = common.identifiers(network.states[name])
        for state in states:
            SubElement(node, "state", id=state)
        if parents := network.parents[name]:
            SubElement(node, "parents").text = " ".join(names[parent] for parent in parents)
        SubElement(node, "probabilities").text = common.spelled(network.tables[name].values)
        if exact := common.exact_names([names[name], *states], [name, *network.states[name]]):
            SubElement(node, "property", id=_EXACT).text = exact
    return common.render_xml(root)


def _parents_first(network: BayesianNetwork) -> list[Any]:
    places = {name: k for k, name in enumerate(network.variables)}
    if all(places[parent] < places[child] for parent, child in network.edges):
        return list(network.variables)
    return [network.variables[v] for v in network._graph.upward[::-1]]


def _table(node: Any, name: str, shape: tuple[int, ...], states: Names) -> Array:
    return common.table(node.findtext("probabilities", ""), shape, name)


def _deterministic(node: Any, name: str, shape: tuple[int, ...], states: Names) -> Array:
    results = [states.find(state, name) for state in node.findtext("resultingstates", "").split()]
    if len(results) != math.prod(shape[:-1]):
        raise ValueError(
            f"{name!r} has {len(results)} resulting states, and needs {math.prod(shape[:-1])}."
        )
    return (np.array(results)[:, None] == np.arange(shape[-1])).reshape(shape)


def _noisy_max(node: Any, name: str, shape: tuple[int, ...], states: Names) -> Array:
    """Each parent, and the leak, draws a state of its own. The earliest in the list is the result.

    A parent's lines of parameters are for its states in the order that `strengths` gives.
    """
    sizes = shape[:-1]
    strengths = common.numbers(
        node.findtext("strengths", ""), sum(sizes), f"The strengths of {name!r}"
    )
    lines = common.table(node.findtext("parameters", ""), (sum(sizes) + 1, shape[-1]), name)
    if not (lines >= 0).all():
        raise ValueError(f"The parameters of {name!r} must be probabilities.")
    tails = np.cumsum(lines[:, ::-1], axis=1)[:, ::-1]  # the chance of this state or a later one
    no_earlier = tails[-1]
    for end, size in zip(np.cumsum(sizes, dtype=int), sizes, strict=True):
        order = strengths[end - size : end]
        if sorted(order) != list(range(size)):
            raise ValueError(f"The strengths of {name!r} must order each parent's states.")
        no_earlier = no_earlier[..., None, :] * tails[end - size : end][np.argsort(order)]
    return np.abs(np.diff(no_earlier, append=0))


_KINDS = {"cpt": _table, "deterministic": _deterministic, "noisymax": _noisy_max}
