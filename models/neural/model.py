"""Serves the next-item network."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats, Ints, find, pair, place
from okaeri.models.core.state import HISTORY_LENGTH
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.neural import network, tokens
from okaeri.models.neural.item_index import ItemIndex, UserEmbeddings
from okaeri.models.neural.searches import Searches, SearchLog
from okaeri.models.neural.weights import Weights, read_weights
from okaeri.models.retrieval import sources


class Neural(Model):
    name = "neural"
    variants = (WITH_SEARCH, WITHOUT_SEARCH)

    def steps(self) -> Sequence[Step]:
        return [self._likeliest, sources.popular]

    def _likeliest(self, slots: Slots) -> Iterator[ScoredItems]:
        embeddings = self.embeddings(slots.batch, self.searches(slots.batch))
        yield self._on_offer.best(embeddings, slots.eligible, int(slots.missing.max()))[0]

    @cached_property
    def search_log(self) -> SearchLog | None:
        if self.variant != WITH_SEARCH:
            return None
        return SearchLog(self.parts["searches"], self.parts["encoder"])

    def searches(self, batch: Batch) -> Searches | None:
        return self.search_log.of_batch(batch) if self.search_log else None

    def embeddings(self, batch: Batch, searches: Searches | None) -> UserEmbeddings:
        weights, (request_index, rows) = self._weights, batch.history
        history = np.full((len(batch), HISTORY_LENGTH), -1)
        history[request_index, place(request_index)] = rows["item"]
        inputs = network.NetworkInputs(
            history,
            network.clock(batch.timestamp, batch.last_view["timestamp"]),
            self._user_tokens(batch),
        )
        if searches and self.search_log:
            live = self.search_log.timing.live
            searched = network.search_inputs(
                searches, batch.timestamp, weights["mean_vector"], live
            )
            inputs = network.NetworkInputs(*inputs[:3], *searched)
        vectors = weights["item_vector"].take(history, axis=0, mode="clip")
        vector, following, bonus = network.forward(np, weights, inputs, vectors[..., :-1])
        return UserEmbeddings(np.hstack([vector, following]), history, bonus)

    def index_items(self, items: Ints) -> ItemIndex:
        return ItemIndex(self._weights, items)

    def logits(self, embeddings: UserEmbeddings, request_index: Ints, item: Ints) -> Floats:
        """A lineup's scores, for given pairs in order."""
        vectors = self._weights["item_vector"].take(item, axis=0, mode="clip")
        logits = np.einsum("ij,ij->i", embeddings.vector[request_index], vectors)
        row, position = np.nonzero(embeddings.history >= 0)
        at, found = find(pair(request_index, item), pair(row, embeddings.history[row, position]))
        logits[at[found]] += embeddings.bonus[row, position][found]
        return logits + self._weights["item_bias"].take(item, mode="clip")

    @cached_property
    def _on_offer(self) -> ItemIndex:
        return self.index_items(np.sort(self.catalogue.by_popularity))

    @cached_property
    def _weights(self) -> Weights:
        """Items that are newer than the version are known by their title and attributes."""
        weights = read_weights(self.parts[ModelVariant(Neural.name, self.variant).part])
        hashes = tokens.hashed_tokens(self.catalogue.items.slice(self.catalogue.trained))
        new = network.bag(
            weights["item_token"], tokens.numbered(hashes, weights["item_vocabulary"])
        )
        # A last row stands for items that are not even in the catalogue. None has a trend.
        new = np.pad(new, ((0, 1), (0, 1)))
        weights["item_vector"] = np.concatenate([weights["item_vector"], new])
        typical = np.full(len(new), np.median(weights["item_bias"]))
        weights["item_bias"] = np.concatenate([weights["item_bias"], typical])
        return weights

    def _user_tokens(self, batch: Batch) -> Ints:
        if not len(known := self._weights["user_vocabulary"]):
            return np.zeros((len(batch), 0), np.int64)
        users = self.state.users.take(pa.array(batch.user, mask=batch.user < 0))
        return tokens.numbered(tokens.hashed_tokens(users), known)
