"""Variables and states, which are always found by name."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from likelier.core.schema import level_name

_MAX_LISTED = 30


class Names(tuple):
    """Distinct names in order. A number and its text, such as 1 and "1", are the same name."""

    _places: dict[str, int]

    def __new__(cls, names: Iterable[Any], what: str = "The names") -> "Names":
        if isinstance(names, Names):
            return names
        if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
            raise ValueError(f"{what} must be a list, not {names!r}.")
        self = super().__new__(cls, names.tolist() if isinstance(names, np.ndarray) else names)
        self._places = {
            name if type(name) is str else level_name(name): k for k, name in enumerate(self)
        }
        if not self or len(self._places) < len(self):
            twice = next((n for k, n in enumerate(self) if self._places[level_name(n)] != k), None)
            raise ValueError(f"{what} {'are missing' if not self else f'have {twice!r} twice'}.")
        return self

    def get(self, name: Any) -> int | None:
        return self._places.get(name if type(name) is str else level_name(name))

    def places(self, texts: list[str]) -> list[int]:
        """Many positions at once. An unknown name is a plain `KeyError`."""
        return list(map(self._places.__getitem__, texts))

    def find(self, name: Any, variable: Hashable = None) -> int:
        """The position of a variable or, if its `variable` is given, of a state."""
        place = self._places.get(name if type(name) is str else level_name(name))
        if place is None:
            choices = ", ".join(map(repr, self[:_MAX_LISTED])) + ", …" * (len(self) > _MAX_LISTED)
            if variable is None:
                raise UnknownName(f"There is no variable {name!r}. The variables are {choices}.")
            raise UnknownName(f"{variable!r} has no state {name!r}. Its states are {choices}.")
        return place


class UnknownName(KeyError, ValueError):
    """A variable or a state that the model does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


def as_list(names: Any) -> list[Any]:
    """One name, or several."""
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
