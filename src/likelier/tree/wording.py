"""A tree's nodes in the user's own names."""

import datetime
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelier.core.schema import Column, Schema
from likelier.core.types import Array, Index
from likelier.tree.structure import LEAF, LEVELS, OBLIQUE, Tree


@dataclass(frozen=True)
class Wording:
    """`classes` has an array for each output, and is None for numbers."""

    tree: Tree
    names: list[str]
    schema: Schema | None
    classes: list[Array] | None
    max_depth: int | None

    def shown(self) -> Index:
        """The nodes down to `max_depth`, in depth-first order."""
        return np.flatnonzero(
            self.tree.depth <= (np.inf if self.max_depth is None else self.max_depth)
        )

    def is_end(self, node: int) -> bool:
        return bool(self.tree.kind[node] == LEAF or self.tree.depth[node] == self.max_depth)

    def condition(self, parent: int, node: int, most: int | None = None) -> str:
        """What sends a row from a node to its child, with at `most` so many levels or terms."""
        tree, is_left = self.tree, bool(node == parent + 1)
        name, threshold = self.names[tree.feature[parent]], tree.threshold[parent]
        column = self.schema.columns[tree.feature[parent]] if self.schema else Column(name)
        if tree.kind[parent] == LEVELS:
            codes, sides = tree.terms_of(parent)[:, :2].T
            own = [
                "(any other)" if code < 0 else str(column.levels[int(code)])
                for code in codes[sides == is_left]
            ]
            if not own or len(own) == len(codes):
                return f"{name} is {'not ' * bool(own)}blank"
            text = (
                f"{name} = {own[0]}" if len(own) == 1 else f"{name} in {{{_list(own, ', ', most)}}}"
            )
        elif threshold == np.inf:
            return f"{name} is {'not ' * is_left}blank"
        elif tree.kind[parent] == OBLIQUE:
            text = self._combination(parent, "<=" if is_left else ">", most)
        elif column.kind == "boolean":
            text = f"{name} is {'false' if is_left else 'true'}"
        else:
            text = f"{name} {'<=' if is_left else '>'} {self._threshold(parent, column)}"
        takes_blanks = tree.met_blanks[parent] and tree.missing_go_to_left[parent] == is_left
        return text + " or blank" * bool(takes_blanks)

    def outcome(self, node: int) -> str:
        """The node's prediction, and how many rows it rests on."""
        count, values = int(self.tree.n_node_samples[node]), self.tree.value[node]
        rows = f"{count:,} row{'s' * (count != 1)}"
        if self.classes is None:
            spread = math.sqrt(self.tree.impurity[0]) or 1.0
            places = 2 - math.floor(math.log10(spread))
            return f"{', '.join(_number(value, places) for value in values[:, 0])} ({rows})"
        winners = (
            str(own[shares.argmax()]) for own, shares in zip(self.classes, values, strict=True)
        )
        return f"{', '.join(winners)} ({', '.join(map(_percent, values.max(axis=1)))} of {rows})"

    def _threshold(self, node: int, column: Column) -> str:
        value, places = self.tree.threshold[node], int(self.tree.decimals[node])
        if column.clock == "duration":
            return str(datetime.timedelta(seconds=round(value, max(places, 0))))
        if column.kind == "time":
            unit: Any = "us" if places > 0 else "s"
            moment = np.datetime64(round(value * (1e6 if places > 0 else 1)), unit)
            return f"{moment} {column.clock}".replace("T", " ", 1).strip()
        return _number(value, places)

    def _combination(self, node: int, sign: str, most: int | None) -> str:
        terms = self.tree.terms_of(node)
        terms = terms[np.argsort(-np.abs(terms[:, 1]), kind="stable")]
        factors = terms[:, 1] / terms[:, 3] * terms[0, 3]  # the leading column's is 1
        rounded = np.array([float(f"{factor:.3g}") for factor in factors])
        # The threshold is for the factors as they are shown, so that an offset stays accounted for.
        threshold = self.tree.threshold[node] * terms[0, 3] + rounded @ terms[:, 2]
        names = [self.names[int(column)] for column in terms[:, 0]]
        parts = [
            f"{'+-'[int(f < 0)]} {abs(f):g} {name}" for f, name in zip(rounded, names, strict=True)
        ]
        places = 2 - math.floor(math.log10(terms[0, 3]))
        return f"{_list([names[0], *parts[1:]], ' ', most)} {sign} {_number(threshold, places)}"


def as_text(wording: Wording) -> str:
    return "\n".join(_lines(wording)) if not wording.is_end(0) else wording.outcome(0)


def _lines(wording: Wording) -> Iterator[str]:
    tree, parents = wording.tree, wording.tree.parents()
    for node in wording.shown()[1:]:
        line = "|   " * (tree.depth[node] - 1) + wording.condition(parents[node], node)
        if wording.is_end(node):
            line += (
                f": {wording.outcome(node)}{', and splits further' * int(tree.kind[node] != LEAF)}"
            )
        yield line


def _list(items: list[str], separator: str, most: int | None) -> str:
    if most is not None and len(items) > most + 1:
        items = [*items[:most], f"… {len(items) - most} more"]
    return separator.join(items)


def _number(value: float, places: int) -> str:
    """To at least that many decimal places, and four digits."""
    digits = max(places + 1 + math.floor(math.log10(abs(value) or 1)), 4)
    return repr(float(f"{value:.{min(digits, 17)}g}") + 0).removesuffix(".0")


def _percent(share: float) -> str:
    return ">99%" if 0.995 <= share < 1 - 1e-12 else f"{share:.0%}"
