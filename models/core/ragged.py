"""Array operations on rows that are grouped by `request_index`, a request's place in its batch.

Sorts are stable and sums run in row order, so one request's result never depends on the others.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Rows = NDArray[np.void]


class RaggedRows(NamedTuple):
    """Records with a field `item`, grouped by the request that each belongs to."""

    request_index: Ints
    rows: Rows

    @property
    def pairs(self) -> Ints:
        return pair(self.request_index, self.rows["item"])

    def where(self, chosen: Ints | Flags) -> RaggedRows:
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return RaggedRows(self.request_index[at], self.rows.take(at))

    def joined(self, other: RaggedRows) -> RaggedRows:
        """These rows, then the others. They are no longer grouped."""
        # As opaque records, which NumPy copies whole and so much faster than field by field.
        layout = self.rows.dtype
        rows = np.concatenate([one.rows.view(f"V{layout.itemsize}") for one in (self, other)])
        return RaggedRows(np.append(self.request_index, other.request_index), rows.view(layout))


def pair(request_index: Ints, item: Ints) -> Ints:
    """One sortable number for each (request_index, item)."""
    pairs = np.left_shift(request_index, 32, dtype=np.int64)
    pairs |= item
    return pairs


def unpair(pairs: Ints) -> tuple[Ints, Ints]:
    """The request index and the item of each pair."""
    return pairs >> 32, pairs & 0xFFFFFFFF


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """For every position in the spans: which span it is in, and the position."""
    position = (starts + lengths - lengths.cumsum()).repeat(lengths)
    position += np.arange(len(position))
    return np.arange(len(starts)).repeat(lengths), position


def heads(keys: Ints) -> Flags:
    """Whether each key differs from the one before."""
    differs = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=differs[1:])
    return differs


def is_rising(keys: Ints) -> bool:
    """Whether the keys are sorted, and none comes twice."""
    return bool((keys[1:] > keys[:-1]).all())


def place(request_index: Ints) -> Ints:
    """Each row's position among its request's rows, from 0."""
    counts = np.bincount(request_index)
    return np.arange(len(request_index)) - (counts.cumsum() - counts).take(request_index)


def running_count(request_index: Ints, flags: Flags) -> Ints:
    """How many of the request's flags are set, up to and including each row."""
    counts = np.bincount(request_index, flags).astype(np.int64)
    return flags.cumsum() - (counts.cumsum() - counts)[request_index]


def sorting(keys: Ints) -> Ints:
    """A stable argsort of keys that are not negative."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 64:
        return keys.argsort(kind="stable")
    # With each row's number in its low bits, a plain sort does it several times faster.
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.view(np.uint64).sort()
    packed &= (1 << bits) - 1
    return packed


def best_first(request_index: Ints, *scores: Floats | Ints) -> Ints:
    """The order that groups rows by request, highest score first. Later scores break ties."""
    order = sorting(pair(request_index, _descending(scores[-1])))
    for score in reversed(scores[:-1]):
        order = order[sorting(pair(request_index, _descending(score))[order])]
    return order


def leading(request_index: Ints, score: Floats, most: int) -> Flags:
    """Whether each row is among its request's `most` best, or ties with one that is."""
    keys, counts = pair(request_index, _descending(score)), np.bincount(request_index)
    last = counts.cumsum() - 1 - np.maximum(counts - most, 0)
    return keys <= np.sort(keys)[last].take(request_index)


def first_best(request_index: Ints, score: Floats, most: int) -> Ints:
    """The positions of each request's `most` best rows, in order. The earlier row wins a tie."""
    order, counts = best_first(request_index, score), np.bincount(request_index)
    return np.sort(order[spans(counts.cumsum() - counts, np.minimum(counts, most))[1]])


def _descending(score: Floats | Ints) -> Ints:
    # Read as integers, negative floats are in falling order, and the others need turning round.
    bits = np.add(score, 0, dtype=np.float32, casting="unsafe").view(np.int32)
    bits ^= ~bits >> 31 & 0x7FFFFFFF
    return bits.view(np.uint32)


def find(sorted_keys: Ints, wanted: Ints) -> tuple[Ints, Flags]:
    """Where each wanted key is, and whether it is there at all."""
    if not len(sorted_keys):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), bool)
    # Without the last key, the search cannot end beyond it.
    at = sorted_keys[:-1].searchsorted(wanted)
    return at, sorted_keys.take(at) == wanted


def among(sorted_keys: Ints, wanted: Ints) -> Flags:
    """Whether each wanted key is there."""
    return find(sorted_keys, wanted)[1]


def values_at(sorted_keys: Ints, values: Floats, wanted: Ints) -> Floats:
    """The value of each wanted key, or 0 where there is none."""
    at, found = find(sorted_keys, wanted)
    return (values[at] * found if len(values) else found).astype(np.float32)
