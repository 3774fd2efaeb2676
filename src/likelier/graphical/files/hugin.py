"""Hugin's NET language. Its tables are weights, which are normalised on reading."""

import re
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from likelier.core.types import Array
from likelier.graphical.files import common
from likelier.graphical.files.common import Parts, at_line
from likelier.graphical.models import BayesianNetwork, given_that
from likelier.graphical.names import text_of

_GRAMMAR = r"""
start: (block | potential)*
block: WORD+ "{" attribute* "}"
potential: "potential" HEAD "{" attribute* "}"
attribute: WORD "=" VALUE ";"

WORD: /\w[\w.-]*/
HEAD: /\([\w\s|.-]*\)/
VALUE: /("(\\.|[^"\\])*"|[^\s";={}])("(\\.|[^"\\])*"|==|[<>!]=|[^";={}])*+/
%ignore /\s+/
"""
_STRING = r'"((?:\\.|[^"\\])*)"'
_COMMENT = re.compile(rf"({_STRING})|%[^\n]*")
_EXACT = "exact_names"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def parse(text: str) -> BayesianNetwork:
    text = _COMMENT.sub(lambda found: found[1] or "", text)
    if re.match(r"\s*class\s", text):
        raise ValueError("It holds a class, and object-oriented networks are not supported.")
    nodes, parts = common.parse_text(_GRAMMAR, text), Parts()
    for kind, read in (("block", _block), ("potential", _potential)):
        for node in nodes:
            if node.data == kind:
                words = [child for child in node.children if isinstance(child, str)]
                with at_line(node.children[0].line):
                    read(
                        parts, words, dict(child.children for child in node.children[len(words) :])
                    )
    return parts.build()


def render(network: BayesianNetwork) -> str:
    names = dict(zip(network.variables, common.identifiers(network.variables), strict=True))
    lines = ["net", "{", "}"]
    for name, own in network.states.items():
        states = [re.sub(r'["\\\n\r]', "_", text_of(state)) for state in own]
        states = states if len(set(states)) == len(own) else common.identifiers(own)
        listed = " ".join(f'"{state}"' for state in states)
        lines += ["", f"node {names[name]}", "{", f"    states = ({listed});"]
        if exact := common.exact_names([names[name], *states], [name, *own]):
            lines.append(f'    {_EXACT} = "{quote(exact, safe=" [],")}";')
        lines.append("}")
    for name, parents in network.parents.items():
        given = f" | {' '.join(names[parent] for parent in parents)}" if parents else ""
        data = _nested(network.tables[name].values)
        lines += ["", f"potential ({names[name]}{given})", "{", f"    data = {data};", "}"]
    return "\n".join(lines) + "\n"


def _nested(values: Array) -> str:
    inside = common.spelled(values) if values.ndim == 1 else "\n\t".join(map(_nested, values))
    return f"({inside})"


def _strings(value: str) -> list[str]:
    found = re.findall(_STRING, value) if '"' in value else re.findall(r"[^\s()]+", value)
    return [re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), each) for each in found]


def _block(parts: Parts, words: list[str], attributes: dict[str, Any]) -> None:
    if words == ["net"]:
        return
    *kind, name = map(str, words)
    if kind not in (["node"], ["discrete", "node"]):
        raise ValueError(
            f"{name!r} is a {' '.join(kind) or 'block'}. Only discrete chance nodes are supported."
        )
    exact = unquote(attributes[_EXACT].strip().strip('"')) if _EXACT in attributes else None
    states = _strings(attributes.get("states", ""))
    if not any(states) and attributes.get("subtype", "").strip() == "number":
        states = _strings(attributes.get("state_values", ""))
    parts.declare(name, states, exact)


def _potential(parts: Parts, words: list[str], attributes: dict[str, Any]) -> None:
    children, _, given = words[0][1:-1].partition("|")
    if len(children.split()) != 1:
        raise ValueError(f"The potential {words[0]} must be for one variable.")
    name, parents = children.strip(), given.split()
    shape = parts.shape(name, parents)
    if attributes.get("model_data", "").strip("() ,\t\r\n"):
        raise ValueError(f"The potential of {name!r} has an expression, which is not supported.")
    if "data" not in attributes:
        raise ValueError(f"The potential of {name!r} has no data.")
    weights = common.table(attributes["data"].replace("(", " ").replace(")", " "), shape, name)
    sums = weights.sum(axis=-1, keepdims=True)
    for place in np.argwhere(~((sums > 0) & (sums < np.inf)))[:1]:
        where = given_that(parents, [parts.states[parent] for parent in parents], place)
        raise ValueError(f"The weights of {name!r}{where} sum to {sums[tuple(place)]}.")
    parts.tables[name] = weights / sums
