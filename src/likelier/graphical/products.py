"""The product of a bucket's items, and its sums.

The product is never held whole. It is formed a block at a time, and added at once to every table
that is a sum of it.
"""

import math

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.types import Index, Vector
from likelier.graphical.buckets import (
    ARITY,
    AT,
    BLOCK,
    COUNT,
    HEAD,
    HELD,
    IS_REACHED,
    NEXT,
    OUT,
    SCOPE,
    SIZE,
    Tree,
)

#: As `joint`, it asks for the posteriors of all the factors.
EVERY_FACTOR = -2

# An operand's header among the indices: its item, its kind, its place, and where its strides start.
_ITEM, _KIND, _PLACE, _HEADER = range(4)
_CONSTANT, _CONTIGUOUS, _GATHERED = range(3)


@inline
def add_logs(a: float, b: float) -> float:
    high, low = (a, b) if a > b else (b, a)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@step
def sweep(
    tree: Tree,
    v: int,
    is_down: bool,
    joint: int,
    in_logs: bool,
    is_max: bool,
    memory: Vector,
    indices: Index,
) -> None:
    """Up, sum a bucket into its message. Down, times that message, into its children's and `v`."""
    variables, items, scopes, digits = tree.variables, tree.items, tree.scopes, tree.digits
    n_factors, single = len(tree.active), len(items) - 1
    own = n_factors + v
    width = items[own, ARITY] + 1
    for j in range(width):  # a counter, a size and a variable for each axis
        digits[2, j] = scopes[items[own, SCOPE] + j - 1] if j else v
        digits[0, j], digits[1, j] = 0, variables[digits[2, j], COUNT]
    n_outer, inner = width - 1, digits[1, width - 1]
    while n_outer and inner * digits[1, n_outer - 1] <= BLOCK:
        n_outer, inner = n_outer - 1, inner * digits[1, n_outer - 1]
    block = int(tree.needs[HELD])
    scopes[items[single, SCOPE]], items[single, ARITY], items[single, SIZE] = v, 1, digits[1, 0]

    # Operands are the bucket's items, then its own message, then on the way down its variable.
    length, end, free, item = _HEADER + width + inner, 0, block + inner, variables[v, HEAD]
    item = item if item >= 0 else own
    while item >= 0:
        is_output = item == own
        if is_down:
            is_child = (
                item >= n_factors
                and item != own
                and (item == single or variables[item - n_factors, IS_REACHED] > 0)
            )
            is_output = is_child or item == joint or (joint == EVERY_FACTOR and item < n_factors)
        items[item, OUT] = -1 if not is_output else free if is_down else items[own, AT]
        for cell in range(items[item, SIZE] if is_output else 0):
            memory[np.uintp(items[item, OUT] + cell)] = -np.inf if in_logs else 0.0
        free += items[item, SIZE] * (is_output and is_down)
        _describe(tree, item, width, n_outer, inner, in_logs, indices, end)
        end += length
        if item in (own, single):
            item = single if item == own and is_down else -1
        else:
            item = items[item, NEXT] if items[item, NEXT] >= 0 else own

    inputs_end = end - length
    while True:
        constant = 0.0 if in_logs else 1.0
        for at in range(0, end, length):
            place = 0
            for j in range(n_outer):
                place += digits[0, j] * indices[np.uintp(at + _HEADER + j)]
            indices[at + _PLACE] = place
            if at < inputs_end and indices[at + _KIND] == _CONSTANT:
                constant *= memory[items[indices[at + _ITEM], AT] + place]
        if in_logs or constant > 0:
            for cell in range(inner):
                memory[np.uintp(block + cell)] = constant
            for at in range(0, end, length):
                item, kind, place = indices[at + _ITEM], indices[at + _KIND], indices[at + _PLACE]
                if at < inputs_end and kind != _CONSTANT:
                    _multiply(
                        memory,
                        block,
                        inner,
                        items[item, AT] + place,
                        indices,
                        at + length - inner,
                        kind,
                        in_logs,
                    )
            for at in range(0, end, length):
                out, kind = items[indices[at + _ITEM], OUT], indices[at + _KIND]
                if out >= 0:
                    _add(
                        memory,
                        block,
                        inner,
                        out + indices[at + _PLACE],
                        indices,
                        at + length - inner,
                        kind,
                        in_logs,
                        is_max,
                    )
        j = n_outer - 1
        while j >= 0 and digits[0, j] + 1 == digits[1, j]:
            digits[0, j], j = 0, j - 1
        if j < 0:
            return
        digits[0, j] += 1


@inline
def _describe(
    tree: Tree,
    item: int,
    width: int,
    n_outer: int,
    inner: int,
    in_logs: bool,
    indices: Index,
    at: int,
) -> None:
    """Write an operand's header, its stride along each axis, and its places within a block."""
    digits, first = tree.digits, tree.items[item, SCOPE]
    place, stride, inside = first + tree.items[item, ARITY] - 1, 1, 1
    for j in range(width - 1, -1, -1):
        has_axis = place >= first and tree.scopes[place] == digits[2, j]
        indices[at + _HEADER + j] = stride * has_axis
        place, stride = place - has_axis, stride * digits[1, j] if has_axis else stride
        inside = stride if j >= n_outer else inside
    kind = _GATHERED if in_logs or 1 < inside < inner else _CONSTANT if inside == 1 else _CONTIGUOUS
    indices[at + _ITEM], indices[at + _KIND] = item, kind
    start, count = at + _HEADER + width, 1
    indices[start] = 0
    for j in range(width - 1, n_outer - 1 if kind == _GATHERED else width, -1):
        stride = indices[at + _HEADER + j]
        for state in range(1, digits[1, j]):
            for cell in range(count):
                indices[np.uintp(start + state * count + cell)] = (
                    indices[np.uintp(start + cell)] + state * stride
                )
        count *= digits[1, j]


@inline
def _multiply(
    memory: Vector,
    block: int,
    inner: int,
    at: int,
    indices: Index,
    first: int,
    kind: int,
    in_logs: bool,
) -> None:
    if kind == _CONTIGUOUS:
        for cell in range(inner):
            memory[np.uintp(block + cell)] *= memory[np.uintp(at + cell)]
        return
    for cell in range(inner):
        old = memory[np.uintp(block + cell)]
        value = memory[np.uintp(at + indices[np.uintp(first + cell)])]
        memory[np.uintp(block + cell)] = old + value if in_logs else old * value


@inline
def _add(
    memory: Vector,
    block: int,
    inner: int,
    at: int,
    indices: Index,
    first: int,
    kind: int,
    in_logs: bool,
    is_max: bool,
) -> None:
    if kind == _CONTIGUOUS:
        for cell in range(inner):
            memory[np.uintp(at + cell)] += memory[np.uintp(block + cell)]
    elif kind == _CONSTANT:
        whole = 0.0
        for cell in range(inner):
            whole += memory[np.uintp(block + cell)]
        memory[at] += whole
    elif not in_logs:
        for cell in range(inner):
            memory[np.uintp(at + indices[np.uintp(first + cell)])] += memory[np.uintp(block + cell)]
    else:
        for cell in range(inner):
            place = np.uintp(at + indices[np.uintp(first + cell)])
            value = memory[np.uintp(block + cell)]
            memory[place] = max(memory[place], value) if is_max else add_logs(memory[place], value)
