"""Variables and states, which are always found by name."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from likelier.core.schema import level_name
from likelier.graphical.bins import Bins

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
        self._places = {text_of(name): k for k, name in enumerate(self)}
        if not self or len(self._places) < len(self):
            twice = next((n for k, n in enumerate(self) if self._places[text_of(n)] != k), None)
            raise ValueError(f"{what} {'are missing' if not self else f'have {twice!r} twice'}.")
        return self

    def get(self, name: Any) -> int | None:
        place = self._places.get(name if type(name) is str else text_of(name))
        if place is None and isinstance(name, bool | np.bool_):
            # Readers of CSV turn states such as TRUE and false into booleans.
            spellings = str(name).lower(), str(int(name))
            alike = [k for text, k in self._places.items() if text.lower() in spellings]
            return alike[0] if len(alike) == 1 else None
        place = self._places.get(str(name)) if place is None else place
        return self.bins.place(name) if place is None and self.bins else place

    @cached_property
    def bins(self) -> Bins | None:
        """If these are the names of bins, a number finds the one that it is in."""
        return Bins.from_names(self)

    def several(self, names: Any, what: str = "The variables") -> list[int]:
        """The positions of a list of different variables, or of one."""
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        is_one = is_one or (isinstance(names, tuple) and self.get(names) is not None)
        listed = [names] if is_one else list(names)
        return [self.find(name) for name in Names(listed, what)] if listed else []

    def places(self, texts: list[str]) -> list[int]:
        """Many positions at once. An unknown name is a plain `KeyError`."""
        return list(map(self._places.__getitem__, texts))

    def find(self, name: Any, variable: Hashable = None) -> int:
        """The position of a variable or, if its `variable` is given, of a state."""
        place = self.get(name)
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


def states_of(variable: Any, states: Any) -> Names:
    """A large model repeats a few lists of states, so those are shared."""
    if type(states) in (list, tuple, range) and len(states) <= _MAX_LISTED:
        with suppress(TypeError, ValueError):
            return _shared(*states)
    return Names(states, f"The states of {variable!r}")


@lru_cache(256, typed=True)
def _shared(*states: Any) -> Names:
    return Names(states)


def text_of(name: Any) -> str:
    return f"({', '.join(map(text_of, name))})" if isinstance(name, tuple) else level_name(name)
