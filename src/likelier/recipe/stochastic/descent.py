"""What the two stochastic solvers share: the rows, the scales, the clock and the shuffling."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.jit import inline, jit, read_only
from likelier.core.origin import centred
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.recipe import formulas
from likelier.recipe.combination import Recipe
from likelier.recipe.design import NotFiniteError
from likelier.recipe.models import Bottleneck
from likelier.recipe.part import SCHEDULES
from likelier.recipe.stochastic.scaling import (
    CUT,
    ORIGIN,
    ROWS,
    SEEN,
    SETTINGS,
    TALLIED,
    WEIGHT,
    observe,
)

#: Stands for weights that are all 1.
UNWEIGHTED = np.empty(0)
_NO_ROWS = np.empty(0, np.intp)
_NARROW = 64


class Examples(NamedTuple):
    """Rows, their targets as `formulas.target` reads them, and which of them are to be used."""

    X: Data
    y: Matrix
    weights: Vector
    order: Index

    def stored(self, is_sparse: bool) -> "Examples":
        """The same, in the form that a solver was made for."""
        X = self.X
        if isinstance(X, np.ndarray) != is_sparse:
            return self
        if is_sparse:
            return self._replace(X=sparse.csr_array(X, dtype=np.float64))
        check_memory(8.0 * X.shape[0] * X.shape[1], "A dense copy of X", "Use smaller batches.")
        return self._replace(X=X.toarray())


def is_thin(X: Data) -> bool:
    """Whether sparse rows stay sparse. If not, a dense copy is hardly larger, and is quicker."""
    return sparse.issparse(X) and X.shape[1] > _NARROW and 4 * X.nnz < X.shape[0] * X.shape[1]


class Problem(NamedTuple):
    """A recipe, the width of the rows and of each layer, and the kind of data."""

    recipe: Recipe
    widths: tuple[int, ...]
    activations: list[str]
    n_targets: int
    is_regression: bool
    is_sparse: bool


def new_history(problem: Problem, seed: int) -> dict[str, Any]:
    """What a solver carries from one `partial_fit` to the next, besides the weights."""
    clock = np.zeros(CUT + 1)
    clock[CUT] = 1.0
    return {
        "seed": seed,
        "is_sparse": problem.is_sparse,
        "clock": clock,
        "tally": _blank_tally(problem),
    }


def _blank_tally(problem: Problem) -> Matrix:
    shape = 5, problem.widths[0] + problem.widths[-1]
    return np.zeros(shape, order="F" if problem.is_sparse else "C")


def check_history(history: dict[str, Any], problem: Problem) -> None:
    """Compiled loops check no bounds, and a history may come from a file."""
    fresh, (d, *_, k) = new_history(problem, 0), problem.widths
    shapes = {name: fresh[name].shape for name in ("clock", "tally")}
    shapes |= dict.fromkeys(("current", "l1_paid", "l1_owed"), ((d + 1) * k,))
    if any(np.shape(history[name]) != shapes[name] for name in shapes.keys() & history.keys()):
        raise ValueError("history_ does not belong to these weights. Call fit.")


class Descent(ABC):
    """A solver's settings and scratch space. `begin` gives it all of its state."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.widths, recipe = problem, problem.widths, problem.recipe
        self.optimizer, self.is_sparse = recipe.optimizer, problem.is_sparse
        self.own_rate = (
            0.0 if getattr(self.optimizer, "rate", "auto") == "auto" else self.optimizer.rate
        )
        self.is_averaged = bool(getattr(self.optimizer, "average", False))
        self.is_raw = (
            bool(self.own_rate) and recipe.is_linear and hasattr(self.optimizer, "momentum")
        )
        self.size = sum((n_in + 1) * n_out for n_in, n_out in pairwise(self.widths))
        self.settings = np.zeros(1, SETTINGS)
        self.s = self.settings[0]
        self.set(
            is_sparse=problem.is_sparse,
            is_regression=problem.is_regression,
            is_linear=recipe.is_linear,
            is_raw=self.is_raw,
            has_intercept=recipe.model.fit_intercept,
            has_own_units=not (recipe.is_linear or isinstance(recipe.model, Bottleneck)),
            loss=recipe.loss.code,
            corner=recipe.loss.corner,
            n_columns=self.widths[0],
            n_targets=problem.n_targets,
            n_outputs=self.widths[-1],
            schedule=SCHEDULES.index(getattr(self.optimizer, "schedule", "constant")),
            rate=self.own_rate,
            power=getattr(self.optimizer, "power", 0.0),
            average=getattr(self.optimizer, "average", 0),
        )
        self.s["l1"], self.s["l2"] = recipe.penalty.strengths
        self.scaling = np.zeros((3, self.widths[0] + self.widths[-1]))
        self._scaled_by: Matrix | None = None
        #: The sparse columns that have an origin.
        self.shifted = _NO_ROWS
        self._is_own_loss = recipe.loss.code == formulas.OWN

    def set(self, **values: Any) -> None:
        for name, value in values.items():
            self.s[name] = value

    @abstractmethod
    def begin(self, theta: Vector | None, history: dict[str, Any], examples: Examples) -> None:
        """Take up the examples, from `theta` or afresh. No argument is changed."""

    @abstractmethod
    def run(self) -> float:
        """One step for each row or batch, in order. Returns the mean loss, plus the penalty."""

    @abstractmethod
    def theta(self) -> Vector:
        """The flat weights for the columns as they were given, in a new array."""

    def epoch(self) -> float:
        if len(self.order) > 1 and self.optimizer.shuffle:
            _shuffle(self.order, self.history["seed"] + (int(self.clock[ROWS]) << 31) % 2**62)
        return self.run()

    def finish(self) -> dict[str, Any]:
        """The new history. The examples are let go."""
        del self.X, self.y, self.weights, self.order
        return self.history

    @property
    def cost_unit(self) -> float:
        """About what a model that knows nothing costs."""
        n_losses = 1 if self.s["loss"] == formulas.SOFTMAX else self.widths[-1]
        return float(self.s["unit"] * self.s["pull"] * n_losses)

    def _take(self, history: dict[str, Any], examples: Examples, is_tallied: bool = True) -> None:
        X, y, self.weights, order = examples
        self.history, self.clock, self.order = history.copy(), history["clock"].copy(), order.copy()
        self.history["clock"], self.y = self.clock, read_only(y)
        self.clock[SEEN] += len(order)
        self.clock[WEIGHT] += self.weights[order].sum() if len(self.weights) else len(order)
        self.X = self._arrays(X)
        if self._is_own_loss:
            self._measure_pull(y[order])
        if is_tallied:
            tally = history["tally"]
            is_blank = not self.clock[TALLIED]  # fresh zeros cost nothing until they are used
            self.history["tally"] = _blank_tally(self.problem) if is_blank else tally.copy("K")
            self._observe((*self.X, self.y, order), self.history)
        elif np.isfinite(X.data).all():
            self._recall(history)
        else:
            raise NotFiniteError
        if len(self.shifted):
            self.X = self._arrays(centred(X, self.scaling[ORIGIN, : self.widths[0]]))

    def _recall(self, history: dict[str, Any]) -> None:
        """Set the scaling that an earlier call ended with."""
        if history["tally"] is not self._scaled_by and history["clock"][TALLIED]:
            index = read_only(np.zeros(1, np.int32)) if self.is_sparse else None
            nothing = read_only(UNWEIGHTED)
            self._observe((nothing, index, index, nothing, _NO_ROWS), history)

    def _observe(self, rows: tuple[Any, Any, Any, Vector, Index], history: dict[str, Any]) -> None:
        self._scaled_by = history["tally"]
        if not observe(*rows, self.settings, history["clock"], history["tally"], self.scaling):
            raise NotFiniteError
        if self.is_sparse:
            self.shifted = np.flatnonzero(self.scaling[ORIGIN, : self.widths[0]] != 0)

    def _arrays(self, X: Data) -> tuple[Vector, Any, Any]:
        if self.is_sparse:
            return read_only(X.data), read_only(X.indices), read_only(X.indptr)
        return read_only(X), None, None

    def _measure_pull(self, y: Matrix) -> None:
        """The size of a user's slopes, from the first rows whose targets differ."""
        if not self.history.get("pull"):
            guess = y.mean(axis=0) if self.problem.is_regression else np.zeros(self.widths[-1])
            _, slopes = self.problem.recipe.loss.of_rows(np.tile(guess, (len(y), 1)), y)
            self.history["pull"] = float(np.sqrt(np.mean(slopes**2))) if np.ptp(y) else 0.0
        self.s["own_pull"] = self.history["pull"]


@inline
def scrambled(number: Any) -> np.uint64:
    """64 random bits for each number (SplitMix64)."""
    z = np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@jit
def _shuffle(order: Index, seed: int) -> None:
    start = np.int64(scrambled(seed))
    for i in range(1, len(order)):
        j = np.uintp(np.int64(scrambled(start + i) >> np.uint64(11)) * 2.0**-53 * (i + 1))
        order[i], order[j] = order[j], order[i]
