"""What the formats share: gathering a network's parts, numbers, names and syntax errors."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.types import Array, Vector
from likelier.graphical.models import BayesianNetwork
from likelier.graphical.names import Names, states_of, text_of


class Parts:
    """A Bayesian network as a file gives it, piece by piece."""

    def __init__(self) -> None:
        self.states: dict[str, Names] = {}
        self.parents: dict[str, list[str]] = {}
        self.tables: dict[str, Array] = {}
        #: The true names of a variable and its states, where a format could not hold them.
        self.exact: dict[str, list[str]] = {}

    def declare(self, name: str, states: Iterable[str], exact: str | None = None) -> None:
        if name in self.states:
            raise ValueError(f"The variable {name!r} is declared twice.")
        self.states[name] = own = states_of(name, list(states))
        if exact is not None:
            try:
                pairs = {str(written): str(true) for written, true in json.loads(exact)[1:]}
                written, true = json.loads(exact)[0]
            except (TypeError, ValueError, IndexError, KeyError):
                raise ValueError(f"The names that are stored with {name!r} are damaged.") from None
            # Another program may have renamed any of them since.
            self.exact[name] = [
                str(true) if written == name else name,
                *(pairs.get(s, s) for s in own),
            ]

    def shape(self, name: str, parents: list[str]) -> tuple[int, ...]:
        """Begin a variable's table."""
        if name in self.parents:
            raise ValueError(f"{name!r} has two tables.")
        for each in (name, *parents):
            if each not in self.states:
                Names(self.states, "The variables").find(each)
        self.parents[name] = parents
        shape = tuple(len(self.states[each]) for each in (*parents, name))
        check_memory(32.0 * min(math.prod(shape), 10**30), f"The table of {name!r}", "")
        return shape

    def build(self) -> BayesianNetwork:
        if not self.exact:
            return BayesianNetwork(self.states, self.parents, self.tables)
        exact = {name: self.exact.get(name, [name, *own]) for name, own in self.states.items()}
        names = dict(
            zip(exact, Names([own[0] for own in exact.values()], "The variables"), strict=True)
        )
        return BayesianNetwork(
            {own[0]: own[1:] for own in exact.values()},
            {names[name]: [names[parent] for parent in own] for name, own in self.parents.items()},
            {names[name]: table for name, table in self.tables.items()},
        )


def numbers(text: str, count: int, what: str) -> Vector:
    try:
        values = np.array(text.replace(",", " ").split(), np.float64)
    except ValueError as error:
        raise ValueError(f"{what} has something other than numbers: {error}.") from None
    if len(values) != count:
        raise ValueError(f"{what} has {len(values):,} numbers, and needs {count:,}.")
    return values


def table(text: str, shape: tuple[int, ...], name: str) -> Array:
    """A table in which the last axis changes fastest."""
    return numbers(text, math.prod(shape), f"The table of {name!r}").reshape(shape)


def spelled(values: Array, separator: str = " ") -> str:
    return separator.join(map(repr, values.ravel().tolist()))


def identifiers(names: Iterable[Any]) -> list[str]:
    """Distinct names of letters, digits and underscores, each of which starts with a letter."""
    given = list(map(text_of, names))
    taken, found = set(given), []
    for name in given:
        plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
        plain = plain if plain[:1].isalpha() else f"x{plain}"
        while plain != name and plain in taken:
            plain += "_"
        taken.add(plain)
        found.append(plain)
    return found


def exact_names(written: list[str], true: list[Any]) -> str | None:
    """What `Parts.declare` needs to restore a variable's name and its states, if they differ."""
    pairs = [[a, text_of(b)] for a, b in zip(written, true, strict=True)]
    return json.dumps(pairs) if any(a != b for a, b in pairs) else None


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, parser="lalr", maybe_placeholders=False)


def parse_text(grammar: str, text: str) -> list[Any]:
    """The top-level nodes of a text."""
    from lark import UnexpectedInput

    try:
        return _parser(grammar).parse(text).children
    except UnexpectedInput as error:
        is_end = getattr(getattr(error, "token", None), "type", "") == "$END"
        found = (
            "end of the file"
            if is_end
            else repr(text[error.pos_in_stream or 0 :].split("\n")[0][:40].strip())
        )
        raise ValueError(f"Line {error.line}: unexpected {found}.") from None


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            str(error) if str(error).startswith("Line ") else f"Line {line}: {error}"
        ) from None


def parse_xml(content: bytes) -> Any:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(content)
    except DefusedXmlException:
        raise ValueError("It declares XML entities, which are not expanded.") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"It is not valid XML: {error}.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # without its namespace
    return root


def render_xml(root: Any) -> str:
    from xml.etree import ElementTree

    ElementTree.indent(root, "\t")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def check_names(network: BayesianNetwork, barred: str, reason: str) -> None:
    for name, states in network.states.items():
        for each in (name, *states):
            if re.search(barred, str(each)):
                raise ValueError(
                    f"The name {each!r} {reason}, which this format cannot hold. Use .xdsl."
                )
