"""A table over named variables and states."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from likelier.core.types import Array
from likelier.graphical.names import Names, states_of


class Factor:
    """Numbers, none of them negative, for each combination of some variables' states.

    It cannot be changed. Factors combine by the names of variables and states, never by position.

    Parameters
    ----------
    states : dict
        From each variable to the list of its states.
    values : array-like
        With an axis for each variable, in that order.

    Examples
    --------
    >>> rain = Factor({"rain": ["no", "yes"]}, [0.75, 0.25])
    >>> wet = Factor({"rain": ["yes", "no"], "grass": ["dry", "wet"]}, [[0, 1], [1, 0]])
    >>> (rain * wet).marginal("grass")["wet"]
    0.25
    """

    __slots__ = ("_states", "_values", "_variables")

    def __init__(self, states: Mapping[Any, Any], values: Any) -> None:
        if not isinstance(states, Mapping):
            raise ValueError(
                f"states must be a dict from variables to their states, not {states!r}."
            )
        if not states:
            raise ValueError("A factor needs one or more variables.")
        self._variables = tuple(states)
        self._states = tuple(map(states_of, states, states.values()))
        if len(states) == 1 and is_labelled(values):
            values = by_state(values, self._variables[0], self._states[0], "The factor's table")
        self._values = read_table(values, tuple(map(len, self._states)), "The factor's table")

    @classmethod
    def _of(cls, variables: Any, states: tuple[Names, ...], values: Array) -> Self:
        """From parts that are known to be valid, and a read-only array."""
        self = cls.__new__(cls)
        self._variables, self._states, self._values = variables, states, values
        return self

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self._variables)

    @property
    def states(self) -> Mapping[Any, tuple[Any, ...]]:
        return MappingProxyType(dict(zip(self._variables, self._states, strict=True)))

    @property
    def values(self) -> Array:
        """An axis for each variable, in the order of its states."""
        self._values.flags.writeable = False  # pickle forgets that
        return self._values

    def __getitem__(self, key: Any) -> float:
        """By a state, a tuple with one for each variable, or a dict from variables to states."""
        if isinstance(key, Mapping):
            given = {Names(self._variables).find(name): state for name, state in key.items()}
            key = tuple(given[axis] for axis in sorted(given))
        key = key if isinstance(key, tuple) else (key,)
        if len(key) != len(self._states):
            raise ValueError(f"Give a state for each of {list(self._variables)}, not {list(key)}.")
        named = zip(self._states, key, self._variables, strict=True)
        return float(self._values[tuple(states.find(state, name) for states, state, name in named)])

    __iter__ = None  # Python would otherwise iterate by looking up the states 0, 1, ...

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._values, dtype, copy=copy)

    def __mul__(self, other: "Factor") -> "Factor":
        if not isinstance(other, Factor):
            return NotImplemented
        states = dict(self.states)
        for name, own in other.states.items():
            states.setdefault(name, own)
        return Factor(states, self.aligned(states) * other.aligned(states))

    def marginal(self, variables: Any) -> "Factor":
        """The sum over all the other variables."""
        axes = Names(self._variables).several(variables)
        states = {self._variables[axis]: self._states[axis] for axis in axes}
        return Factor(states, np.einsum(self._values, range(self._values.ndim), axes))

    def aligned(self, states: Mapping[Any, Any]) -> Array:
        """The values in another order of variables and states. An extra variable has length 1."""
        names, wanted = Names(states), list(states.values())
        places, values = [names.find(name) for name in self._variables], self._values
        for axis, place in enumerate(places):
            values = in_order(
                values, axis, self._variables[axis], self._states[axis], wanted[place]
            )
        shape = [len(own) if place in places else 1 for place, own in enumerate(wanted)]
        return values.transpose(np.argsort(places)).reshape(shape)

    def to_series(self) -> Any:
        """A pandas Series, indexed by the states."""
        import pandas as pd

        index = pd.MultiIndex.from_product(list(map(list, self._states)), names=self._variables)
        return pd.Series(
            self._values.ravel(), index if index.nlevels > 1 else index.get_level_values(0)
        )

    def __repr__(self) -> str:
        return self.to_series().to_string(float_format="{:.4g}".format, max_rows=60)


def in_order(values: Array, axis: int, name: Any, own: Names, wanted: Any) -> Array:
    """Values whose `axis` is in the order of a variable's `wanted` states, and not its `own`."""
    if own == wanted:
        return values
    places = [own.get(state) for state in wanted]
    if None in places or len(places) != len(own):
        raise ValueError(
            f"{name!r} has the states {list(own)} in one place, and {list(wanted)} in another."
        )
    return values.take(np.array(places), axis)


def is_labelled(values: Any) -> bool:
    """Whether this is a dict, a `Factor`, or a pandas Series or DataFrame."""
    return isinstance(values, Mapping | Factor) or hasattr(values, "axes")


def by_state(values: Any, name: Any, states: Names, what: str) -> Array:
    """Numbers for all of a variable's states: by their labels if they have any, else in order."""
    if isinstance(values, Factor):
        values = values.aligned({name: states})
    elif is_labelled(values):
        given = {states.find(state, name): value for state, value in values.items()}
        if missing := [state for k, state in enumerate(states) if k not in given]:
            raise ValueError(f"{what} has no number for the state {missing[0]!r}.")
        values = [given[k] for k in range(len(states))]
    return read_table(values, (len(states),), what)


def read_table(values: Any, shape: tuple[int, ...], what: str) -> Array:
    """A read-only copy of some numbers, whose order alone says what they are."""
    if is_labelled(values):
        raise ValueError(f"{what} has labels, which would be ignored. Give a plain array.")
    try:
        table = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{what} must be numbers of shape {shape}.") from None
    if table.shape != shape:
        raise ValueError(f"{what} has shape {table.shape}, and its states need {shape}.")
    if not (table.min() >= 0 and table.max() < np.inf):
        raise ValueError(
            f"{what} has {table[~(np.isfinite(table) & (table >= 0))][0]}, which is not a weight."
        )
    table.flags.writeable = False
    return table
