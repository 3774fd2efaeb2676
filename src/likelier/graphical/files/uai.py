"""The UAI competitions' format. It has no names: variables and states are numbered from 0."""

import math
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.types import Index
from likelier.graphical.files.common import spelled
from likelier.graphical.graph import Graph, starts_of
from likelier.graphical.models import BayesianNetwork, MarkovRandomField
from likelier.graphical.names import Names
from likelier.graphical.network import Network


class _Words:
    """The file is nothing but numbers between spaces, each of which says how many follow."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"#[^\n]*", "", text) if "#" in text else text
        self.words, self.at = self._text.split(), 0

    def error(self, problem: str, at: int | None = None) -> ValueError:
        word = next(
            islice(re.finditer(r"\S+", self._text), self.at if at is None else at, None), None
        )
        line = self._text.count("\n", 0, word.start() if word else None) + 1
        found = f"has {word[0][:30]!r}" if word else "ends the file"
        return ValueError(f"Line {line} {found}, where {problem}.")

    def whole(self, what: str, least: int, most: float = np.inf) -> int:
        word = self.words[self.at] if self.at < len(self.words) else ""
        if not (word.isdecimal() and len(word) < 18 and least <= int(word) <= most):
            span = (
                f"{least}" if least == most else f"from {least}" + f" to {most}" * (most < np.inf)
            )
            raise self.error(f"{what} should be, {span}")
        self.at += 1
        return int(word)


def parse(text: str) -> Network:
    words = _Words(text)
    kind = words.words[0].upper() if words.words else ""
    if kind not in ("MARKOV", "BAYES"):
        raise words.error("MARKOV or BAYES should be")
    words.at = 1
    n = words.whole("the number of variables", 1)
    sizes = [words.whole("a number of states", 1) for _ in range(n)]
    check_memory(200.0 * sum(sizes), "The states", "")
    scopes = []
    for _ in range(words.whole("the number of factors", 0)):
        scopes.append(
            [
                words.whole("a variable", 0, n - 1)
                for _ in range(words.whole("a factor's size", 0, n))
            ]
        )
        if len(set(scopes[-1])) < len(scopes[-1]):
            raise words.error("a factor has a variable twice", words.at - 1)
    lengths = [math.prod(sizes[v] for v in scope) for scope in scopes]
    tables = np.split(_tables(words, lengths), np.cumsum(lengths)[:-1]) if scopes else []

    named = {size: Names(range(size)) for size in set(sizes)}
    states = tuple(named[size] for size in sizes)
    if kind == "MARKOV":  # a constant becomes a factor of the first variable
        tables = [
            table if scope else table.repeat(sizes[0])
            for scope, table in zip(scopes, tables, strict=True)
        ]
        graph = Graph.from_lists(sizes, [scope or [0] for scope in scopes], tables)
        return MarkovRandomField._of(Names(range(n)), states, graph)
    if sorted(scope[-1] for scope in scopes if scope) != list(range(n)) or len(scopes) != n:
        raise ValueError("In a BAYES file, each variable must come last in exactly one factor.")
    shaped = {
        s[-1]: table.reshape([sizes[v] for v in s]) for s, table in zip(scopes, tables, strict=True)
    }
    return BayesianNetwork(dict(enumerate(states)), {s[-1]: s[:-1] for s in scopes}, shaped)


def _tables(words: _Words, lengths: list[int]) -> Any:
    first = words.at
    for length in lengths:
        words.whole("the length of a table", length, length)
        words.at += length
    if words.at != len(words.words):
        problem = "more numbers should be" if words.at > len(words.words) else "the file should end"
        raise words.error(problem)
    try:
        values = np.array(words.words[first:], np.float64)
    except ValueError:
        values = np.array([_number(word) for word in words.words[first:]])
    if not (is_weight := np.isfinite(values) & (values >= 0)).all():
        raise words.error("a number of 0 or more should be", first + int(is_weight.argmin()))
    heads: Index = starts_of(np.array(lengths) + 1)[:-1]
    return np.delete(values, heads)


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan


def render(network: Network) -> str:
    graph = network._graph
    kind = "BAYES" if isinstance(network, BayesianNetwork) else "MARKOV"
    factors = range(graph.n_factors)
    lines = [kind, str(len(graph.sizes)), spelled(graph.sizes), str(len(factors))]
    lines += [f"{len(scope)} {spelled(scope)}" for scope in map(graph.scope, factors)]
    lines += [f"\n{table.size}\n{spelled(table)}" for table in map(graph.table, factors)]
    return "\n".join(lines) + "\n"


def parse_evidence(network: Network, text: str) -> dict[Any, Any]:
    words = _Words(text)
    evidence: dict[Any, Any] = {}
    if (
        words.words and len(words.words) % 2 == 0
    ):  # the older form first counts its sets of evidence
        words.whole("the number of sets of evidence", 1, 1)
    for _ in range(words.whole("the number of variables", 0) if words.words else 0):
        name = network.variables[words.whole("a variable", 0, len(network.variables) - 1)]
        states = network.states[name]
        state = states[words.whole(f"a state of {name!r}", 0, len(states) - 1)]
        if evidence.setdefault(name, state) != state:
            raise words.error(f"{name!r} gets a second state", words.at - 1)
    if words.at < len(words.words):
        raise words.error("the file should end")
    return evidence


def render_evidence(network: Network, evidence: Mapping[Any, Any]) -> str:
    places = {network._variables.find(name): (state, name) for name, state in evidence.items()}
    pairs = [f" {v} {network._states[v].find(*given)}" for v, given in places.items()]
    return f"{len(pairs)}{''.join(pairs)}\n"
