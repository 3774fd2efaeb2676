"""Tiles as array expressions, for dense rows so long that a panel of them leaves the cache."""

from typing import Any, NamedTuple, Self

import numpy as np

from likelier.pairwise.source import Source
from likelier.pairwise.tile import GAUSSIAN_DIRECT, POWER, Profile

_MIN_COLUMNS = 512


def is_wide(source: Source, profile: Profile) -> bool:
    return source.dense and len(source.origin) >= _MIN_COLUMNS and profile.kind != GAUSSIAN_DIRECT


class WideRows(NamedTuple):
    """Rows about an origin, and their squared lengths."""

    values: Any
    norms: Any

    @classmethod
    def of(cls, source: Source) -> Self:
        values = source.values.reshape(len(source.norms), -1)
        return cls(values - source.origin if source.origin.any() else values, source.norms)

    def part(self, rows: slice) -> Self:
        return type(self)(self.values[rows, :], self.norms[rows])

    def tile(self, other: Self, profile: Profile, xp: Any = np) -> Any:
        """These rows by those of `other`, which are arrays of the library `xp`."""
        products = self.values @ other.values.T
        if profile.kind == POWER:
            return (profile.scale * products + profile.offset) ** profile.degree
        products *= 2
        products -= self.norms[:, None]
        products -= other.norms
        return xp.exp(profile.scale * xp.clip(products, max=0.0))
