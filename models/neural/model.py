"""Serves the next-item network."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Flags, Floats, Ints, place
from okaeri.models.core.reasons import POPULAR, Reason
from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.neural import network, tokens
from okaeri.models.neural.item_index import ItemBlock, ItemIndex
from okaeri.models.neural.network import UserEmbeddings
from okaeri.models.neural.searches import Searches, SearchLog
from okaeri.models.neural.weights import Weights, read_weights
from okaeri.models.storage.tables import NEVER

_SEARCHED = Reason("network", "chosen by visitors who search like you")
_REQUESTS_A_GRID = 32


class Neural(Model):
    name = "neural"
    description = "A small neural network that predicts the next item from views and searches."
    variants = (WITH_SEARCH, WITHOUT_SEARCH)

    def steps(self) -> Sequence[Step]:
        return [self._whole_catalogue]

    def _whole_catalogue(self, slots: Slots) -> Iterator[ScoredItems]:
        yield self.likeliest(slots.batch, slots.eligible, self._on_offer, int(slots.missing.max()))[
            0
        ]

    def likeliest(
        self, batch: Batch, eligible: Eligibility, index: ItemIndex, most: int
    ) -> tuple[ScoredItems, Floats]:
        """Each request's best items of the index, and the log of its softmax's denominator."""
        best, log_total = index.best(self.embeddings(batch), eligible, most)
        # With no view and no search, there are no visitors like this one.
        reason = np.full(len(batch), POPULAR.code)
        if self.search_log:
            reason[self.searches(batch).request_index] = _SEARCHED.code
        is_new = batch.last_view["item"][best.request_index] < 0
        best.reason[is_new] = reason[best.request_index[is_new]]
        return best, log_total

    def logits(self, batch: Batch, request_index: Ints, item: Ints) -> Floats:
        """The logits for these pairs, which are grouped by request."""
        users, logits = self.embeddings(batch), np.zeros(len(item))
        for first in range(0, len(batch), _REQUESTS_A_GRID):
            rows = slice(*request_index.searchsorted([first, first + _REQUESTS_A_GRID]))
            items, column = np.unique(item[rows], return_inverse=True)
            grid = ItemBlock.of(self._weights, items).logits(
                users.where(slice(first, first + _REQUESTS_A_GRID))
            )
            logits[rows] = grid[request_index[rows] - first, column]
        return logits

    @cached_property
    def search_log(self) -> SearchLog | None:
        if self.variant != WITH_SEARCH:
            return None
        return SearchLog(self.artifacts["searches"], self.artifacts["encoder"])

    def searches(self, batch: Batch) -> Searches:
        """The searches that count for each request. Only the variant with search has any."""
        assert self.search_log
        return batch.once("searches", partial(self.search_log.of_batch, batch))

    def just_searched(self, batch: Batch) -> Flags:
        """Whether each request's last search came after its last view."""
        searches, searched_at = self.searches(batch), np.full(len(batch), NEVER)
        searched_at[searches.request_index] = searches.timestamp
        return searched_at > batch.last_view["timestamp"]

    def embeddings(self, batch: Batch) -> UserEmbeddings:
        return batch.once(self, partial(self._embed, batch))

    def _embed(self, batch: Batch) -> UserEmbeddings:
        weights, (request_index, rows) = self._weights, batch.history
        history = np.full((len(batch), HISTORY_LENGTH), -1)
        history[request_index, place(request_index)] = rows["item"]
        view_clock = network.clock(batch.timestamp, batch.last_view["timestamp"])
        inputs = network.NetworkInputs(history, view_clock, self._user_tokens(batch))
        if self.search_log:
            mean, live = weights["mean_vector"], self.search_log.timing.live
            searched = network.search_inputs(self.searches(batch), batch.timestamp, mean, live)
            inputs = network.NetworkInputs(*inputs[:3], *searched)
        vectors = weights["item_vector"].take(history, axis=0, mode="clip").astype(float)
        users = network.forward(np, weights, inputs, vectors[..., :-1])
        # A stored item vector ends with the item's trend.
        return users._replace(vector=np.hstack([users.vector, users.trend_weight]))

    def index_items(self, items: Ints) -> ItemIndex:
        return ItemIndex(self._weights, items)

    @cached_property
    def _on_offer(self) -> ItemIndex:
        return self.index_items(self.catalogue.by_popularity)

    @cached_property
    def _weights(self) -> Weights:
        """The stored weights, with a vector for each newer item from its title and attributes."""
        weights = read_weights(self.artifacts[ModelVariant(Neural.name, self.variant).artifact])
        hashes = tokens.hashed_tokens(self.catalogue.items.slice(self.catalogue.trained))
        new = network.bag(
            weights["item_token"], tokens.numbered(hashes, weights["item_vocabulary"])
        )
        # A last row stands for items that are not even in the catalogue. None has a trend.
        new = np.pad(new, ((0, 1), (0, 1)))
        weights["item_vector"] = np.concatenate([weights["item_vector"], new], dtype=np.float32)
        typical = np.full(len(new), np.median(weights["item_bias"]))
        weights["item_bias"] = np.concatenate([weights["item_bias"], typical])
        return weights

    def _user_tokens(self, batch: Batch) -> Ints:
        if not len(known := self._weights["user_vocabulary"]):
            return np.zeros((len(batch), 0), np.int64)
        users = self.state.users.take(pa.array(batch.user, mask=batch.user < 0))
        return tokens.numbered(tokens.hashed_tokens(users), known)
