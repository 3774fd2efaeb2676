"""Kernels on strings. A character is a Unicode code point."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from itertools import combinations
from math import comb, sqrt
from typing import Any, Self

import numpy as np

from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.jit import in_order, jit
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Array, Matrix, Vector
from likelier.kernels.base import Kernel, Measure
from likelier.kernels.sweeps import Comparison, Sweeps
from likelier.kernels.text import letters
from likelier.kernels.words import Words

_SHOWN = np.iinfo(np.uint32).max
_MAX_SQUARE = 1e150
# Counting costs a pass for each mask, and sweeping one for each character of the other string.
_FEW_MASKS, _MAX_MASKED_WORDS = 32, 2**25


class StringKernel(Kernel):
    """An inner product of features that take `length` characters each.

    With `normalize` it is their cosine. A string shorter than `length` has no features, so it then
    gets an axis of its own: its value is 1 with its copies and 0 with every other string.
    """

    takes_text = True
    length: int
    normalize: bool

    @abstractmethod
    def _reader(self, Y: Array) -> Callable[[Array], Words | Sweeps]:
        """How to prepare strings that will be compared with `Y`."""

    def _unit(self) -> float:
        """What the prepared strings' products must be multiplied by."""
        return 1.0

    def fitted(self, X: Array, weights: Vector) -> Self:
        check_integer("length", self.length, at_least=1)
        check_choice("normalize", self.normalize, (True, False))
        return super().fitted(X, weights)

    def matrix(self, X: Array, Y: Array) -> Matrix:
        return self.against(Y)(X)

    def diagonal(self, X: Array) -> Vector:
        return np.ones(len(X)) if self.normalize else self._unit() * self._reader(X)(X).diagonal

    def against(self, Y: Array) -> Measure:
        read = self._reader(Y)
        right: Any = read(Y)

        def measure(X: Array) -> Matrix:
            left = right if X is Y else read(X)
            values = right.products(left)
            down = values.diagonal().copy() if X is Y else left.diagonal
            across = down if X is Y else right.diagonal
            if not max(down.max(), across.max()) < _MAX_SQUARE:
                raise ValueError(f"The values of {self!r} overflow float64. Lower its length.")
            if not self.normalize:
                return values if self._unit() == 1 else np.multiply(values, self._unit(), values)
            parts = tasks(len(X), len(Y))
            parallel_map(lambda part: _normalise(values[part], down[part], across), parts)
            rows, columns = np.flatnonzero(down == 0), np.flatnonzero(across == 0)
            if len(rows):
                values[np.ix_(rows, columns)] = X[rows, None] == Y[columns]
            return values

        return measure


class Spectrum(StringKernel):
    r"""Shared substrings: the inner product of the counts of all substrings of one length.

    .. math:: k(s, t) = \sum_{|u| = \text{length}} \#(u \text{ in } s) \, \#(u \text{ in } t)

    Parameters
    ----------
    length : int, default=3
    normalize : bool, default=True
        Whether to divide by :math:`\sqrt{k(s, s) k(t, t)}`.

    Examples
    --------
    "an" and "na" are each twice in one word and once in the other:

    >>> Spectrum(2, normalize=False)(["banana"], ["nan"])
    array([[4.]])
    """

    def __init__(self, length: int = 3, *, normalize: bool = True) -> None:
        self.length = length
        self.normalize = normalize

    def _reader(self, Y: Array) -> Callable[[Array], Words]:
        masks = _masks(int(self.length), (1.0,))
        return lambda text: Words(text, *masks)


class Mismatch(StringKernel):
    r"""`Spectrum`, where a substring also counts for all that differ from it in a few places.

    .. math:: k(s, t) = \sum_{|u| = \text{length}} \phi_u(s) \phi_u(t), \qquad
        \phi_u(s) = \#\{v \text{ in } s : \text{Hamming}(u, v) \le \text{mismatches}\}

    Parameters
    ----------
    length : int, default=5
    mismatches : int, default=1
        Fewer than `length`.
    alphabet_size : int, default=None
        The number of characters that `u` is made of. By default, as many as the training strings
        have, and at least 2. A character that comes only later is compared like any other.
    normalize : bool, default=True
        Whether to divide by :math:`\sqrt{k(s, s) k(t, t)}`.

    Examples
    --------
    "AAA", "AAC", "AAG" and "AAT" are within one change of both:

    >>> Mismatch(3, 1, alphabet_size=4, normalize=False)(["AAC"], ["AAG"])
    array([[4.]])
    """

    def __init__(
        self,
        length: int = 5,
        mismatches: int = 1,
        *,
        alphabet_size: Any = None,
        normalize: bool = True,
    ) -> None:
        self.length = length
        self.mismatches = mismatches
        self.alphabet_size = alphabet_size
        self.normalize = normalize

    def fitted(self, X: Array, weights: Vector) -> Self:
        fitted = super().fitted(X, weights)
        check_integer("mismatches", self.mismatches, at_least=0)
        check_number("mismatches", self.mismatches, below=self.length)
        seen = max(int(np.count_nonzero(np.bincount(letters(X[weights > 0]).codes))), 2)
        if self.alphabet_size is None:
            fitted.alphabet_size = seen
        check_integer(
            f"For strings of {seen} characters, alphabet_size", fitted.alphabet_size, at_least=seen
        )
        return fitted

    def _reader(self, Y: Array) -> Callable[[Array], Words | Sweeps]:
        length, size = int(self.length), sum(map(len, Y))
        shared = _shared_neighbours(length, int(self.mismatches), int(self.alphabet_size))
        n_masks = sum(comb(length, hidden) for hidden in range(len(shared)))
        if n_masks <= max(_FEW_MASKS, min(size / len(Y), _MAX_MASKED_WORDS / (size + 1))):
            masks = _masks(length, shared)
            return lambda text: Words(text, *masks)
        return lambda text: Sweeps(text, Comparison(length, 0.0, np.array(shared)))


class Subsequence(StringKernel):
    r"""Shared subsequences, which may have gaps. One that is spread out counts for less.

    .. math:: k(s, t) = \sum_{|u| = \text{length}} \phi_u(s) \phi_u(t), \qquad
        \phi_u(s) = \sum_{i : s[i] = u} \text{decay}^{i_\text{last} - i_\text{first} + 1}

    A pair of strings takes time in proportion to `length` and to both of their lengths.

    Parameters
    ----------
    length : int, default=3
    decay : float, default=0.5
        Above 0 and at most 1. Near 0 this is `Spectrum`, and at 1 gaps cost nothing.
    normalize : bool, default=True
        Whether to divide by :math:`\sqrt{k(s, s) k(t, t)}`.

    Examples
    --------
    "ct" spans three characters of one word and two of the other:

    >>> Subsequence(2, 0.5, normalize=False)(["cat"], ["ct"]) * 2**5
    array([[1.]])
    """

    def __init__(self, length: int = 3, decay: float = 0.5, *, normalize: bool = True) -> None:
        self.length = length
        self.decay = decay
        self.normalize = normalize

    def fitted(self, X: Array, weights: Vector) -> Self:
        check_number("decay", self.decay, above=0, at_most=1)
        return super().fitted(X, weights)

    def _unit(self) -> float:
        return float(self.decay) ** (2 * self.length)

    def _reader(self, Y: Array) -> Callable[[Array], Sweeps]:
        comparison = Comparison(int(self.length), float(self.decay), np.empty(0))
        return lambda text: Sweeps(text, comparison)


@cache
def _shared_neighbours(length: int, mismatches: int, size: int) -> tuple[float, ...]:
    """By the Hamming distance of two words, how many are within `mismatches` of both.

    Such a word changes `both` of the places where the two agree. Where they differ, it follows
    the first in `first` places, the second in `second`, and neither in the rest.
    """
    return tuple(
        float(
            sum(
                comb(length - distance, both)
                * (size - 1) ** both
                * comb(distance, first)
                * comb(distance - first, second)
                * (size - 2) ** (distance - first - second)
                for first in range(distance + 1)
                for second in range(distance - first + 1)
                for both in range(mismatches - distance + min(first, second) + 1)
            )
        )
        for distance in range(min(2 * mismatches, length) + 1)
    )


@cache
def _masks(length: int, by_distance: tuple[float, ...]) -> tuple[Matrix, Vector]:
    """Masks, with weights whose sum over the masks that make two words equal is `by_distance`."""
    weights: dict[int, float] = {}
    for distance in reversed(range(len(by_distance))):
        wider = (w * comb(length - distance, hidden - distance) for hidden, w in weights.items())
        weights[distance] = by_distance[distance] - sum(wider)
    places = [each for hidden in weights for each in combinations(range(length), hidden)]
    masks = np.full((len(places), length), _SHOWN, np.uint32)
    for mask, each in zip(masks, places, strict=True):
        mask[list(each)] = 0
    return masks, np.array([weights[len(each)] for each in places])


@in_order
def _cosines(values: Vector, own: float, others: Vector) -> None:
    """One root of the product keeps the matrix symmetric, and gives equal strings exactly 1."""
    for k in range(len(values)):
        square = own * others[k]
        values[k] /= sqrt(square) if square > 0 else 1.0


@jit
def _normalise(values: Matrix, down: Vector, across: Vector) -> None:
    for row in range(len(values)):
        _cosines(values[row], down[row], across)
