"""Counters through which compiled threads share tasks that last only microseconds.

A task is taken only once those that it needs are done, so any one thread can finish all the work,
and a thread that has waited long can leave.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from likelier.core.types import Index

TAKEN, DONE = 0, 16  # a cache line each


def new_board() -> Index:
    return np.zeros(2 * DONE, np.int64)


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(
        context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]]
    )


@intrinsic
def look(typing: Any, board: Any, counter: Any) -> Any:
    """A counter's value. What other threads wrote before raising it can be read after this."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(board, types.intp), emit


@intrinsic
def take(typing: Any, board: Any, counter: Any, ticket: Any) -> Any:
    """Raise a counter by one if it still stands at `ticket`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at, ticket = _counter(context, builder, signature, values), values[2]
        swap = builder.cmpxchg(at, ticket, builder.add(ticket, ticket.type(1)), "seq_cst")
        return builder.extract_value(swap, 1)

    return types.boolean(board, types.intp, types.int64), emit


@intrinsic
def add_one(typing: Any, board: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        at = _counter(context, builder, signature, values)
        return builder.atomic_rmw("add", at, context.get_constant(types.int64, 1), "seq_cst")

    return types.int64(board, types.intp), emit
