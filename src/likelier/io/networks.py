"""A network as the plain values of a model file, and back."""

from typing import Any

import numpy as np

from likelier.core.types import Vector
from likelier.graphical.factor import Factor
from likelier.graphical.models import BayesianNetwork, MarkovRandomField
from likelier.graphical.network import Network


def parts_of(network: Network) -> list[Any]:
    """The states by variable, each factor's variables, and all the factors' cells in a row."""
    scopes = [list(factor.variables) for factor in network.factors]
    cells = np.concatenate([[], *(factor.values for factor in network.factors)], axis=None)
    return [{name: list(own) for name, own in network.states.items()}, scopes, cells]


def build(kind: str, states: dict[Any, list[Any]], scopes: list[list[Any]], cells: Vector) -> Any:
    """Through the public constructors, which check everything."""
    shapes = [[len(states[name]) for name in scope] for scope in scopes]
    parts = np.split(cells, np.cumsum([np.prod(shape) for shape in shapes], dtype=int)[:-1])
    factors = [
        Factor({name: states[name] for name in scope}, part.reshape(shape))
        for scope, part, shape in zip(scopes, parts, shapes, strict=False)
    ]
    if kind == MarkovRandomField.__name__:
        return MarkovRandomField(factors, states)
    tables = {factor.variables[-1]: factor for factor in factors}
    return BayesianNetwork(states, {scope[-1]: scope[:-1] for scope in scopes}, tables)
