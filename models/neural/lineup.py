"""Finds the items that the network likes best, among any number of them."""

from typing import NamedTuple

import numpy as np

from okaeri.models.eligibility import Eligibility
from okaeri.models.filling import Offer
from okaeri.models.neural.weights import Weights
from okaeri.models.ragged import Floats, Ints, find, place
from okaeri.models.reasons import Reason
from okaeri.models.state import HISTORY_LENGTH

# Scores are made in blocks that stay in the processor's cache.
_ITEMS_AT_ONCE = 4_096
_REQUESTS_AT_ONCE = 128


class Wishes(NamedTuple):
    """What the hidden layer made of each request."""

    vector: Floats
    history: Ints
    bonus: Floats


class _Block(NamedTuple):
    """Some sorted items, with their weights side by side."""

    items: Ints
    vectors: Floats
    bias: Floats

    def logits(self, wishes: Wishes) -> Floats:
        logits = wishes.vector @ self.vectors
        logits += self.bias
        column, found = find(self.items, wishes.history.ravel())
        row = np.flatnonzero(found) // HISTORY_LENGTH
        logits[row, column[found]] += wishes.bonus.ravel()[found]
        return logits


class Lineup:
    def __init__(self, weights: Weights, items: Ints) -> None:
        """`items` must be sorted."""
        blocks = (items[at : at + _ITEMS_AT_ONCE] for at in range(0, len(items), _ITEMS_AT_ONCE))
        self._blocks = [
            _Block(
                some,
                np.ascontiguousarray(weights["item_vector"][some].T),
                # Items that the network cannot tell apart must still come in one order.
                weights["item_bias"][some] - 1e-12 * some,
            )
            for some in blocks
        ]

    def best(self, wishes: Wishes, eligible: Eligibility, most: int) -> tuple[Offer, Floats]:
        """Each request's likeliest eligible items, and the log of its softmax's denominator."""
        size = len(wishes.vector)
        offers, log_total = [], np.zeros(size)
        for start in range(0, size if self._blocks else 0, _REQUESTS_AT_ONCE):
            owners = slice(start, min(start + _REQUESTS_AT_ONCE, size))
            some = Wishes._make(column[owners] for column in wishes)
            offer, log_total[owners] = self._contenders(some, owners, eligible, most)
            offer = offer.where(np.lexsort((-offer.score, offer.owner)))
            offers.append(offer.where(place(offer.owner) < most))
        best = Offer.joined(offers)
        return best._replace(score=np.exp(best.score - log_total[best.owner])), log_total

    def _contenders(
        self, wishes: Wishes, owners: slice, eligible: Eligibility, most: int
    ) -> tuple[Offer, Floats]:
        """The best with their logits, and some that led until a later block had better ones."""
        bar = np.full((len(wishes.vector), 1), np.finfo(float).min)
        offers, log_totals = [], []
        for block in self._blocks:
            logits = block.logits(wishes)
            log_totals.append(_log_sum_exp(logits))
            np.copyto(logits, -np.inf, where=~eligible.of_grid(owners, block.items))
            # Raising the bar is the costly part, and the first blocks mostly set it high enough.
            if np.count_nonzero(~(below := logits < bar)) > most * len(bar):
                bar = np.maximum(bar, np.partition(logits, -most)[:, -most, None])
                below = logits < bar
            # Not `>=`, which would hide a NaN from the gate.
            row, column = np.divmod(np.flatnonzero(~below), len(block.items))
            item, logit = block.items[column], logits[row, column]
            offers.append(Offer.of(owners.start + row, item, logit, Reason.NETWORK))
        return Offer.joined(offers), np.logaddexp.reduce(log_totals, dtype=float)


def _log_sum_exp(logits: Floats) -> Floats:
    """In place and in single precision, where SciPy's would take most of a request's time."""
    shifted = logits.astype(np.float32)
    shifted -= (peak := shifted.max(axis=1, keepdims=True))
    return peak[:, 0] + np.log(np.exp(shifted, out=shifted).sum(axis=1))
