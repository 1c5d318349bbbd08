"""Finds the items that the network likes best, among any number of them."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats, Ints, find, place
from okaeri.models.core.reasons import Reason
from okaeri.models.neural.network import UserEmbeddings, score_items
from okaeri.models.neural.weights import Weights

NETWORK = Reason("network", "chosen by visitors like you")
# Scores are made in blocks that stay in the processor's cache.
_ITEMS_AT_ONCE = 2_048
REQUESTS_AT_ONCE = 128


class ItemBlock(NamedTuple):
    """Some sorted items, with their vectors as columns."""

    items: Ints
    vectors: Floats
    bias: Floats

    @classmethod
    def of(cls, weights: Weights, items: Ints) -> ItemBlock:
        vectors = weights["item_vector"].take(items, axis=0, mode="clip")
        # Items that the network cannot tell apart must still come in one order.
        bias = weights["item_bias"].take(items, mode="clip") - 1e-12 * items.clip(max=1 << 24)
        return cls(items, vectors.T, bias)

    def logits(self, users: UserEmbeddings) -> Floats:
        column, found = find(self.items, users.history.ravel())
        columns = np.where(found, column, -1).reshape(users.history.shape)
        return score_items(np, users, self.vectors, self.bias, columns)


class ItemIndex:
    def __init__(self, weights: Weights, items: Ints) -> None:
        """Index these items. The search is quickest if the popular ones come first."""
        blocks = (items[at : at + _ITEMS_AT_ONCE] for at in range(0, len(items), _ITEMS_AT_ONCE))
        self._blocks = [ItemBlock.of(weights, np.sort(some)) for some in blocks]

    def best(
        self, embeddings: UserEmbeddings, eligible: Eligibility, most: int
    ) -> tuple[ScoredItems, Floats]:
        """Each request's likeliest eligible items, and the log of its softmax's denominator."""
        size = len(embeddings.vector)
        all_scored, log_total = [], np.zeros(size)
        for start in range(0, size if self._blocks else 0, REQUESTS_AT_ONCE):
            request_indexes = slice(start, min(start + REQUESTS_AT_ONCE, size))
            some = embeddings.where(request_indexes)
            scored, log_total[request_indexes] = self._shortlist(
                some, request_indexes, eligible, most
            )
            scored = scored.where(np.lexsort((-scored.score, scored.request_index)))
            scored = scored.where(eligible.of_pairs(scored.request_index, scored.item))
            all_scored.append(scored.where(place(scored.request_index) < most))
        best = ScoredItems.joined(all_scored)
        return best._replace(score=np.exp(best.score - log_total[best.request_index])), log_total

    def _shortlist(
        self, embeddings: UserEmbeddings, request_indexes: slice, eligible: Eligibility, most: int
    ) -> tuple[ScoredItems, Floats]:
        """Items with their logits, among which are each request's `most` best eligible ones."""
        threshold = np.full((len(embeddings.vector), 1), np.finfo(float).min)
        all_scored, log_totals = [], []
        for block in self._blocks:
            logits = block.logits(embeddings)
            log_totals.append(_log_sum_exp(logits))
            # Raising the threshold is slow, and the first blocks mostly set it high enough.
            if np.count_nonzero(~(below := logits < threshold)) > most * len(threshold):
                np.copyto(logits, -np.inf, where=~eligible.of_grid(request_indexes, block.items))
                threshold = np.maximum(threshold, np.partition(logits, -most)[:, -most, None])
                below = logits < threshold
            # Not `>=`, which would hide a NaN from the gate.
            row, column = np.divmod(np.flatnonzero(~below), len(block.items))
            item, logit = block.items[column], logits[row, column]
            all_scored.append(ScoredItems.of(request_indexes.start + row, item, logit, NETWORK))
        return ScoredItems.joined(all_scored), reduce(np.logaddexp, np.array(log_totals, float))


def _log_sum_exp(logits: Floats) -> Floats:
    """Each row's log-sum-exp, in single precision. SciPy's would take most of a request's time."""
    shifted = logits.astype(np.float32)
    shifted -= (peak := shifted.max(axis=1, keepdims=True))
    return peak[:, 0] + np.log(np.exp(shifted, out=shifted).sum(axis=1))
