"""Inner products of counts of words: runs of characters, of which a mask may hide some.

Only words that occur are numbered, so neither the alphabet nor the length of a word is limited.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numba import intp, uint64
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.jit import inline, jit
from likelier.core.threads import blocks, checkpoint, parallel_map
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.kernels.text import Letters, letters

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WORDS_PER_CALL = 2**21
_BYTES_PER_WORD = 80
# A word in this share of the strings is quicker as a column of a matrix product than as a list.
_COMMON_SHARE = 0.15
_MIN_PRODUCT_ROWS, _ROWS_PER_TASK = 8, 128


class _Vocabulary(NamedTuple):
    """Word `w` is what the mask `kinds[w]` shows of `codes[places[w]:]`.

    `table` is a hash table of `w + 1`, whose size is a power of two.
    """

    codes: Vector
    masks: Matrix
    table: Vector
    places: Index
    kinds: Vector


class _Lists(NamedTuple):
    """A compressed sparse matrix."""

    values: Vector
    indices: Index
    starts: Index


class Words:
    """The words of some strings. Those under the row `masks[m]` have the weight `weights[m]`."""

    def __init__(self, text: Array, masks: Matrix, weights: Vector) -> None:
        found, n_rows = letters(text), len(text)
        most = len(masks) * int(np.maximum(np.diff(found.starts) - masks.shape[1] + 1, 0).sum())
        check_memory(
            _BYTES_PER_WORD * most,
            f"Counting {most:,} substrings",
            "Use fewer or shorter strings, or likelier.Nystroem.",
        )
        table = np.zeros(1 << (2 * most).bit_length(), np.uint32)
        places, latest, words = (np.empty(most, np.intp) for _ in range(3))
        known = _Vocabulary(found.codes, masks, table, places, np.empty(most, np.int32))
        counts = _Lists(np.empty(most), words, np.zeros(n_rows + 1, np.intp))
        self.diagonal, size = np.empty(n_rows), 0
        for part in blocks(n_rows, _WORDS_PER_CALL * n_rows // (most + 1)):
            checkpoint()
            size = _count(
                found, part.start, part.stop, weights, known, size, latest, counts, self.diagonal
            )
        self._known = known._replace(places=places[:size], kinds=known.kinds[:size])
        self._counts, self._weights = counts, weights

    def products(self, other: Self) -> Matrix:
        """The inner products of the strings of `other`, one a row, with these."""
        holders, slots, common = self._index
        numbers = np.arange(len(other._known.places))
        if other is not self:
            _translate(other._known, self._known, numbers)
        out = np.empty((len(other.diagonal), len(self.diagonal)))
        common = common if len(out) >= _MIN_PRODUCT_ROWS else common[:0]

        def run(part: slice) -> None:
            dense = np.zeros((part.stop - part.start, len(common)))
            _scatter(other._counts, part.start, numbers, holders, slots, dense, out[part])
            if len(common):
                out[part] += dense @ common

        parallel_map(run, blocks(len(out), _ROWS_PER_TASK))
        return out

    @cached_property
    def _index(self) -> tuple[_Lists, Index, Matrix]:
        """Each word's strings with its weighted counts, and the same for common words as a matrix.

        Between them is each word's row in that matrix, or a number past its end.
        """
        counts, words, starts = self._counts
        shape, words = (len(self.diagonal), len(self._known.places)), words[: starts[-1]]
        weighted = counts[: len(words)] * self._weights[self._known.kinds[words]]
        lists: Any = sparse.csr_array((weighted, words, starts), shape).T.tocsr()
        sizes = np.diff(lists.indptr)
        common = np.flatnonzero(sizes > max(_COMMON_SHARE * shape[0], 2))
        slots = np.full(shape[1], len(common))
        slots[common] = np.arange(len(common))
        holders = _Lists(lists.data, lists.indices.astype(np.uint32), lists.indptr.astype(np.intp))
        return holders, slots, lists[common].toarray()


@inline
def _slot(known: _Vocabulary, codes: Vector, place: int, kind: int) -> int:
    """Where in the table the word at `codes[place:]` is, or would be."""
    masks, last, mixed = known.masks, uint64(len(known.table) - 1), uint64(kind) * _MIXER
    for k in range(masks.shape[1]):
        mixed = (mixed + uint64(codes[uint64(place + k)] & masks[kind, k])) * _MIXER
    slot = ((mixed ^ (mixed >> uint64(32))) * _MIXER >> uint64(32)) & last
    while known.table[slot]:
        word = uint64(known.table[slot]) - uint64(1)
        differences, home = known.kinds[word] ^ kind, known.places[word]
        for k in range(masks.shape[1]):
            change = codes[uint64(place + k)] ^ known.codes[uint64(home + k)]
            differences |= intp(change & masks[kind, k])
        if not differences:
            break
        slot = (slot + uint64(1)) & last
    return slot


@jit
def _count(
    found: Letters,
    first: int,
    last: int,
    weights: Vector,
    known: _Vocabulary,
    size: int,
    latest: Index,
    counts: _Lists,
    diagonal: Vector,
) -> int:
    """Count some strings' words, and return the new `size` of the vocabulary."""
    for row in range(first, last):
        end, square = counts.starts[row], 0.0
        for kind in range(len(weights)):
            for place in range(found.starts[row], found.starts[row + 1] - known.masks.shape[1] + 1):
                slot = _slot(known, found.codes, place, kind)
                if not known.table[slot]:
                    known.places[size], known.kinds[size], latest[size] = place, kind, -1
                    size += 1
                    known.table[slot] = size
                word = intp(known.table[slot]) - 1
                if latest[word] < counts.starts[row]:  # its first time in this string
                    latest[word], counts.indices[end], counts.values[end] = end, word, 0.0
                    end += 1
                square += weights[kind] * (2 * counts.values[latest[word]] + 1)
                counts.values[latest[word]] += 1
        counts.starts[row + 1], diagonal[row] = end, square
    return size


@jit
def _translate(other: _Vocabulary, known: _Vocabulary, numbers: Index) -> None:
    """The number that each word of `other` has in `known`, or -1."""
    for word in range(len(numbers)):
        slot = _slot(known, other.codes, other.places[word], intp(other.kinds[word]))
        numbers[word] = intp(known.table[slot]) - 1


@jit
def _scatter(
    counts: _Lists,
    first: int,
    numbers: Index,
    holders: _Lists,
    slots: Index,
    dense: Matrix,
    out: Matrix,
) -> None:
    """Write the counts of common words to `dense`, and the products of the others to `out`."""
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
        for entry in range(counts.starts[first + row], counts.starts[first + row + 1]):
            word, count = numbers[counts.indices[entry]], counts.values[entry]
            if word < 0:
                continue
            if slots[word] < dense.shape[1]:
                dense[row, slots[word]] = count
                continue
            for at in range(holders.starts[word], holders.starts[word + 1]):
                out[row, holders.indices[uint64(at)]] += count * holders.values[uint64(at)]
