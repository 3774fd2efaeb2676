"""Partly directed graphs: the arrows that a distribution fixes, and those that it leaves open."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple


class EquivalenceClass(NamedTuple):
    """The graphs that fit any data equally well: `directed` arrows, and edges of either way."""

    directed: tuple[tuple[Any, Any], ...]
    undirected: tuple[tuple[Any, Any], ...]


class Pattern:
    """Each of `n` variables has `parents`, and `links` that have no direction yet."""

    def __init__(self, n: int, edges: Iterable[Sequence[int]]) -> None:
        self.adjacent: list[set[int]] = [set() for _ in range(n)]
        for a, b in edges:
            self.adjacent[a].add(b)
            self.adjacent[b].add(a)
        self.links = [set(own) for own in self.adjacent]
        self.parents: list[set[int]] = [set() for _ in range(n)]

    @classmethod
    def of_dag(cls, parents: list[list[int]]) -> "Pattern":
        """A graph's colliders, and the arrows that follow from them."""
        self = cls(len(parents), ((u, v) for v, own in enumerate(parents) for u in own))
        for v, own in enumerate(parents):
            for a, b in combinations(own, 2):
                if b not in self.adjacent[a]:
                    self.orient(a, v)
                    self.orient(b, v)
        self.close()
        return self

    def orient(self, u: int, v: int) -> None:
        self.links[u].discard(v)
        self.links[v].discard(u)
        self.parents[v].add(u)

    def close(self) -> None:
        """Orient every link whose other direction would make a cycle or a new collider."""
        is_changed = True
        while is_changed:
            is_changed = False
            for u, links in enumerate(self.links):
                for v in sorted(links):
                    if self._is_forced(u, v):
                        self.orient(u, v)
                        is_changed = True

    def _is_forced(self, u: int, v: int) -> bool:
        """Meek's four rules (1995)."""
        adjacent, parents, links = self.adjacent, self.parents, self.links[u]
        return (
            not parents[u] <= adjacent[v]
            or any(u in parents[w] for w in parents[v])
            or any(b not in adjacent[a] for a, b in combinations(links & parents[v], 2))
            or any((links & parents[w]) - adjacent[v] - {v} for w in parents[v] & adjacent[u])
        )
