"""Models: how a row becomes scores."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from likelier.core.jit import jit, read_only
from likelier.core.threads import blocks, parallel_map
from likelier.core.types import Data, Matrix, Vector
from likelier.recipe.part import Part

_CELLS_PER_BLOCK, _MIN_BLOCK_ROWS, _FEW_COLUMNS = 2**16, 256, 16
_ACTIVATE: dict[str, Any] = {
    "identity": lambda values: None,
    "relu": lambda values: np.maximum(values, 0.0, out=values),
    "tanh": lambda values: np.tanh(values, out=values),
    "logistic": lambda values: special.expit(values, out=values),
}


class Linear(Part):
    """The scores `X @ coef_.T + intercept_`."""

    def __init__(self, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def hidden(self) -> list[tuple[int, str]]:
        return []


class Layers(Part):
    """Fully connected hidden layers of the given `sizes`, and a linear one after them.

    The layers are started, penalised and stepped as if the columns and a regressor's target were
    standardised, so the fit does not depend on their units. `coefs_` is for the columns as given.

    Parameters
    ----------
    sizes : int or sequence of int, default=(100,)
    activation : "relu", "tanh", "logistic" or "identity", default="relu"
    """

    fit_intercept = True

    def __init__(self, sizes: Any = (100,), activation: str = "relu") -> None:
        self.sizes = sizes
        self.activation = activation

    def hidden(self) -> list[tuple[int, str]]:
        """The size and the activation of each hidden layer."""
        return [(int(size), self.activation) for size in np.atleast_1d(self.sizes)]


class Bottleneck(Layers):
    """Layers down to a code and back, with `noise` on the input and an L1 cost on the code."""

    def __init__(
        self,
        sizes: Any,
        activation: str,
        n_components: int,
        code_activation: str,
        noise: float,
        sparsity: float,
    ) -> None:
        super().__init__(sizes, activation)
        self.n_components = n_components
        self.code_activation = code_activation
        self.noise = noise
        self.sparsity = sparsity

    def hidden(self) -> list[tuple[int, str]]:
        down = super().hidden()
        return [*down, (int(self.n_components), self.code_activation), *down[::-1]]


class Weights(NamedTuple):
    """Each layer's weights, inputs by outputs, and its intercepts.

    Solvers hold them as one flat vector: layer after layer, with the intercepts as a last row.
    """

    coefs: list[Matrix]
    intercepts: list[Vector]

    @classmethod
    def of(cls, theta: Vector, widths: Sequence[int]) -> "Weights":
        """Views of the flat vector."""
        coefs, intercepts, start = [], [], 0
        for n_in, n_out in pairwise(widths):
            end = start + n_in * n_out
            coefs.append(theta[start:end].reshape(n_in, n_out))
            start = end + n_out
            intercepts.append(theta[end:start])
        return cls(coefs, intercepts)

    @property
    def widths(self) -> tuple[int, ...]:
        return (len(self.coefs[0]), *(coef.shape[1] for coef in self.coefs))

    def flat(self) -> Vector:
        return np.concatenate(
            [part.ravel() for layer in zip(*self, strict=True) for part in layer], dtype=np.float64
        )

    def apply(
        self, X: Data, activations: Sequence[str], check: Callable[[], None] | None = None
    ) -> Matrix:
        """The last layer's values, in float64, with an activation for each layer.

        A blank or an infinity spoils all of its row's first products, so `X` need not be searched:
        `check` is called only if one of those is not finite.
        """

        @np.errstate(all="ignore")
        def forward(values: Data, out: Matrix | None = None) -> Matrix:
            for depth, (coef, intercept) in enumerate(zip(*self, strict=True)):
                values = _times(values, coef, out if depth == len(self.coefs) - 1 else None)
                if check and not depth and not math.isfinite(values[:, 0].sum()):
                    check()
                values += intercept
                _ACTIVATE[activations[depth]](values)
            return values

        n_rows, n_columns = X.shape
        if sparse.issparse(X) and len(self.coefs) == 1:
            return forward(X)
        if sparse.issparse(X) and n_columns <= _FEW_COLUMNS:
            X = X.toarray()
        # Of a block, the hidden layers and any float64 copy must stay in the cache.
        cached = 0 if X.dtype == np.float64 or _is_read_directly(X, self.coefs[0]) else n_columns
        width = max(X.size / n_rows / 16, cached, *self.widths[1:-1])
        size = max(int(_CELLS_PER_BLOCK / max(width, self.widths[-1] / 16)), _MIN_BLOCK_ROWS)
        if n_rows <= size:
            return forward(X)
        out = np.empty((n_rows, len(self.intercepts[-1])))
        parallel_map(lambda part: forward(X[part], out[part]), blocks(n_rows, size))
        return out


def _times(X: Data, coef: Matrix, out: Matrix | None) -> Matrix:
    if not isinstance(X, np.ndarray):
        return X @ coef
    if not _is_read_directly(X, coef):
        return np.matmul(X.astype(np.float64, copy=False), coef, out=out)
    out = np.empty((len(X), 1)) if out is None else out
    _dots(read_only(X), read_only(coef.astype(np.float64)), out)
    return out


def _is_read_directly(X: Data, coef: Matrix) -> bool:
    """For one output, a float64 copy of float32 rows would take longer than the product."""
    is_long = X.dtype == np.float32 and coef.shape[1] == 1 and X.size > _CELLS_PER_BLOCK
    return is_long and X.flags.c_contiguous and X.shape[1] == len(coef)


@jit
def _dots(X: Vector, weights: Vector, out: Matrix) -> None:
    for i in range(len(out)):
        total = 0.0
        for j in range(len(weights)):
            total += X[np.uintp(i * len(weights) + j)] * weights[j]
        out[i, 0] = total
