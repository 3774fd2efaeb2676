"""The Bayesian Interchange Format, as bnlearn and JavaBayes write it."""

import itertools
import math
import re
from typing import Any

import numpy as np

from likelier.core.types import Array
from likelier.graphical.files.common import (
    Parts,
    at_line,
    check_names,
    numbers,
    parse_text,
    spelled,
)
from likelier.graphical.models import BayesianNetwork, given_that
from likelier.graphical.names import Names, text_of

# A list of names, and a whole run of a table's lines, are one token each, and a token takes the
# space after it: a token for every number would make a large file a hundred times slower.
_GRAMMAR = r"""
start: (network | variable | probability)*
network: _NETWORK NAME* _OPEN _PROPERTY* _CLOSE
variable: _VARIABLE NAME _OPEN (_PROPERTY | TYPE (STATES | ";"))* _CLOSE
probability: _PROBABILITY HEAD _OPEN (_PROPERTY | TABLE | DEFAULT | LINES)* _CLOSE

_NETWORK: /network\b\s*/
_VARIABLE: /variable\b\s*/
_PROBABILITY: /probability\b\s*/
_OPEN: /\{\s*/
_CLOSE: /\}\s*/
NAME: /("[^"\n]*"|[^\s{}";]+)\s*/
TYPE: /type\s+\w+(\s*\[\s*\d+\s*\])?\s*/
STATES: /\{("[^"\n]*"|[^{}";]++)*+\}\s*;\s*/
HEAD: /\(("[^"\n]*"|[^()";]++)*+\)\s*/
LINES: /(\(("[^"\n]*"|[^()";]++)*+\)[-+.,0-9eE\s]*+;\s*+)++/
TABLE: /table\s[-+.,0-9eE\s]*+;\s*/
DEFAULT: /default\s[-+.,0-9eE\s]*+;\s*/
_PROPERTY: /property\b("[^"]*"|[^;"]++)*+;\s*/
%ignore /\s+/
"""
_COMMENT = re.compile(
    r'(\bproperty\s(?:"[^"]*"|[^;"]++)*+;|"[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL
)
_LINE = re.compile(r'\(((?:"[^"\n]*"|[^()"]++)*+)\)([^;]*);')
_NAME = re.compile(r'"([^"\n]*)"|([^\s,|"]+)')
_PLAIN = re.compile(r"[\w.+<>=-]+(/[\w.+<>=-]+)*")


def parse(text: str) -> BayesianNetwork:
    if "//" in text or "/*" in text:
        text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    nodes, parts = parse_text(_GRAMMAR, text), Parts()
    for kind, read in (("variable", _variable), ("probability", _probability)):
        for node in nodes:
            if node.data == kind:
                with at_line(node.children[0].line):
                    read(parts, *node.children)
    return parts.build()


def render(network: BayesianNetwork) -> str:
    check_names(network, r'["\n\r]', "has a quotation mark or a line break")
    states = {name: list(map(_quoted, own)) for name, own in network.states.items()}
    lines = ["network unknown {", "}"]
    for name, own in states.items():
        lines += [
            f"variable {_quoted(name)} {{",
            f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};",
            "}",
        ]
    for name, parents in network.parents.items():
        values = network.tables[name].values.reshape(-1, len(states[name]))
        given = f" | {', '.join(map(_quoted, parents))}" if parents else ""
        lines.append(f"probability ( {_quoted(name)}{given} ) {{")
        for key, line in zip(itertools.product(*(states[p] for p in parents)), values, strict=True):
            lines.append(
                f"  {'(' + ', '.join(key) + ')' if key else 'table'} {spelled(line, ', ')};"
            )
        lines.append("}")
    return "\n".join(lines) + "\n"


def _quoted(name: Any) -> str:
    text = text_of(name)
    return text if _PLAIN.fullmatch(text) and text != "property" else f'"{text}"'


def _names(text: str) -> list[str]:
    if '"' not in text:
        return text.replace(",", " ").replace("|", " ").split()
    return [plain or quoted for quoted, plain in _NAME.findall(text)]


def _states(text: str, count: int) -> list[str]:
    """`count` states. Between commas, some writers leave those with spaces unquoted."""
    pieces = [piece.strip() for piece in text.split(",")]
    return pieces if len(pieces) == count and all(pieces) and '"' not in text else _names(text)


def _variable(parts: Parts, token: str, *fields: str) -> None:
    name, words = token.rstrip().strip('"'), re.findall(r"\w+", fields[0] if fields else "")
    if len(fields) != 2 or words[1] != "discrete":
        found = (
            f"is {words[1]}"
            if len(fields) == 1 and words[1] != "discrete"
            else "needs one list of states"
        )
        raise ValueError(
            f"The variable {name!r} {found}, and only discrete variables are supported."
        )
    parts.declare(
        name, _states(fields[1][1 : fields[1].rindex("}")], int(words[2]) if len(words) > 2 else 0)
    )
    if len(words) > 2 and int(words[2]) != len(parts.states[name]):
        raise ValueError(
            f"{name!r} declares {words[2]} states, and lists {list(parts.states[name])}."
        )


def _probability(parts: Parts, head: str, *entries: Any) -> None:
    name, *parents = _names(head.rstrip()[1:-1]) or [""]
    shape, what = parts.shape(name, parents), f"The table of {name!r}"
    table, states = np.full(shape, np.nan), [parts.states[parent] for parent in parents]
    lines = table.reshape(-1, shape[-1])
    for entry in sorted(entries, key=lambda entry: entry.type == "DEFAULT"):
        with at_line(entry.line):
            if entry.type == "TABLE":  # here the variable itself changes slowest
                if not np.isnan(lines).all():
                    raise ValueError(f"{what} is given twice.")
                lines[:] = (
                    numbers(entry.rstrip()[len("table") : -1], table.size, what)
                    .reshape(shape[-1], -1)
                    .T
                )
            elif entry.type == "DEFAULT":
                lines[np.isnan(lines[:, 0])] = numbers(
                    entry.rstrip()[len("default") : -1], shape[-1], what
                )
            else:
                _fill(lines, entry, parents, states, what)
    if np.isnan(lines[:, 0]).any():
        unlisted = np.argwhere(np.isnan(table[..., 0]))[0]
        raise ValueError(f"{what} has no line{given_that(parents, states, unlisted)}.")
    parts.tables[name] = table


def _fill(lines: Array, token: Any, parents: list[str], states: list[Names], what: str) -> None:
    """All of a run of lines at once or, if anything is amiss, one by one to find it."""
    keys, texts = zip(*_LINE.findall(token), strict=True)
    width, step = lines.shape[1] + 1, len(parents) + 1
    # A marker after each line shows whether all of them have the right length.
    names = _names(" ; ".join(keys) + " ;")
    values = (" nan ".join(texts) + " nan").replace(",", " ").split()
    if values[width - 1 :: width] == ["nan"] * len(keys) and names[step - 1 :: step] == [";"] * len(
        keys
    ):
        try:
            places = np.zeros(len(keys), np.intp)
            for j, own in enumerate(states):
                places = places * len(own) + own.places(names[j::step])
            if np.isnan(lines[places, 0]).all() and len(set(places.tolist())) == len(keys):
                lines[places] = np.array(values, np.float64).reshape(-1, width)[:, :-1]
                return
        except (KeyError, ValueError):
            pass

    for found in _LINE.finditer(token):
        with at_line(token.line + token.count("\n", 0, found.start())):
            key = _states(found[1], len(parents))
            if len(key) != len(parents):
                raise ValueError(f"{what} has a line for {key}, and its parents are {parents}.")
            codes = list(map(Names.find, states, key, parents))
            place = sum(code * math.prod(map(len, states[j + 1 :])) for j, code in enumerate(codes))
            if not np.isnan(lines[place, 0]):
                raise ValueError(f"{what} has two lines{given_that(parents, states, codes)}.")
            lines[place] = numbers(
                found[2], lines.shape[1], f"{what}{given_that(parents, states, codes)}"
            )
