"""From the strings that users pass to an array of them, and on to their code points."""

from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from likelier.core.schema import as_frame
from likelier.core.types import Array, Index, Table, Vector


class Letters(NamedTuple):
    """Strings end to end. String `i` is `codes[starts[i]:starts[i + 1]]`."""

    codes: Vector
    starts: Index


def as_text(X: Table, name: str = "X") -> Array:
    """A new flat array of `str` objects, from a list, a series or a table of one column."""
    if isinstance(X, str | bytes):
        raise TypeError(f"{name} must be a list of strings, not one string. Pass [{name}].")
    if sparse.issparse(X):
        raise TypeError(f"A string kernel takes strings, and {name} is a sparse matrix.")
    if (frame := as_frame(X)) is not None:
        X = frame.to_numpy()
    elif nw.dependencies.is_into_series(X):
        X = nw.from_native(X, series_only=True).to_list()
    text = np.array(X, object)
    if text.shape[1:] not in ((), (1,)) or not text.ndim or not len(text):
        raise ValueError(
            f"A string kernel takes one column of one or more strings, and {name} is a "
            f"{type(X).__name__ if frame is None else 'table'} of shape {text.shape}."
        )
    text = text.reshape(-1)
    if set(map(type, text)) != {str}:
        for row, value in enumerate(text):
            if not isinstance(value, str):
                raise ValueError(
                    f"A string kernel takes strings, and row {row} of {name} is {value!r:.40}. "
                    "Decode bytes, and drop blanks or replace them by ''."
                )
            text[row] = str.__str__(value)
    return text


def letters(text: Array) -> Letters:
    starts = np.zeros(len(text) + 1, np.intp)
    np.cumsum(np.fromiter(map(len, text), np.intp, len(text)), out=starts[1:])
    encoded = "".join(text).encode("utf-32-le", "surrogatepass")
    return Letters(np.frombuffer(encoded, np.uint32), starts)
