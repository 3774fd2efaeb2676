"""XMLBIF 0.3. In a table the variable changes fastest, and the first parent slowest."""

from typing import Any
from xml.etree.ElementTree import Element, SubElement

from likelier.graphical.files import common
from likelier.graphical.models import BayesianNetwork
from likelier.graphical.names import text_of


def parse(content: bytes) -> BayesianNetwork:
    root, parts = common.parse_xml(content), common.Parts()
    networks = root.findall("NETWORK")
    if root.tag != "BIF" or len(networks) != 1:
        raise ValueError(
            f"XMLBIF has one <NETWORK> in <BIF>, and this has {len(networks)} in <{root.tag}>."
        )
    for variable in networks[0].iterfind("VARIABLE"):
        name, kind = _one(variable, "NAME"), variable.get("TYPE", "nature")
        if kind.lower() not in ("nature", "chance", "discrete"):
            raise ValueError(f"{name!r} is a {kind} node, and only chance nodes are supported.")
        parts.declare(name, _texts(variable, "OUTCOME"))
    for definition in networks[0].iterfind("DEFINITION"):
        name = _one(definition, "FOR")
        shape = parts.shape(name, _texts(definition, "GIVEN"))
        parts.tables[name] = common.table(_one(definition, "TABLE"), shape, name)
    return parts.build()


def render(network: BayesianNetwork) -> str:
    common.check_names(
        network, r"^\s|\s$|[\x00-\x1f]", "has a control character, or a space at an end"
    )
    root = Element("BIF", VERSION="0.3")
    inside = SubElement(root, "NETWORK")
    _add(inside, "NAME", "unknown")
    for name, states in network.states.items():
        variable = SubElement(inside, "VARIABLE", TYPE="nature")
        _add(variable, "NAME", name)
        _add(variable, "OUTCOME", *states)
    for name, parents in network.parents.items():
        definition = SubElement(inside, "DEFINITION")
        _add(definition, "FOR", name)
        _add(definition, "GIVEN", *parents)
        _add(definition, "TABLE", common.spelled(network.tables[name].values))
    return common.render_xml(root)


def _texts(element: Any, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.iterfind(tag)]


def _one(element: Any, tag: str) -> str:
    found = _texts(element, tag)
    if len(found) != 1:
        start = " ".join("".join(element.itertext()).split())[:40]
        raise ValueError(
            f"The <{element.tag}> that starts {start!r} has {len(found)} <{tag}>, and needs one."
        )
    return found[0]


def _add(parent: Element, tag: str, *texts: Any) -> None:
    for text in texts:
        SubElement(parent, tag).text = text_of(text)
