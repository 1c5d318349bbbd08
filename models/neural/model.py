"""Serves the next-item network."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from okaeri.models import sources
from okaeri.models.batch import Batch
from okaeri.models.choice import WITH_SEARCH, WITHOUT_SEARCH, Choice
from okaeri.models.filling import Offer, Slots, Step
from okaeri.models.model import Model
from okaeri.models.neural import network, tokens
from okaeri.models.neural.lineup import Lineup, Wishes
from okaeri.models.neural.searches import Searches, SearchLog
from okaeri.models.neural.weights import Weights, read_weights
from okaeri.models.ragged import Floats, Ints, find, pair, place
from okaeri.models.state import HISTORY_LENGTH


class Neural(Model):
    name = "neural"
    variants = (WITH_SEARCH, WITHOUT_SEARCH)

    def steps(self) -> Sequence[Step]:
        return [self._likeliest, sources.popular]

    def _likeliest(self, slots: Slots) -> Iterator[Offer]:
        wishes = self.wishes(slots.batch, self.searches(slots.batch))
        yield self._on_offer.best(wishes, slots.eligible, int(slots.missing.max()))[0]

    @cached_property
    def search_log(self) -> SearchLog | None:
        if self.variant != WITH_SEARCH:
            return None
        return SearchLog(self.parts["searches"], self.parts["encoder"])

    def searches(self, batch: Batch) -> Searches | None:
        return self.search_log.of_batch(batch) if self.search_log else None

    def wishes(self, batch: Batch, searches: Searches | None) -> Wishes:
        weights, (owner, rows) = self._weights, batch.history
        history = np.full((len(batch), HISTORY_LENGTH), -1)
        history[owner, place(owner)] = rows["item"]
        situation = network.Situation(
            history,
            network.clock(batch.moment, batch.last_view["moment"]),
            self._user_tokens(batch),
        )
        if searches and self.search_log:
            live = self.search_log.timing.live
            inputs = network.search_inputs(searches, batch.moment, weights["mean_vector"], live)
            situation = network.Situation(*situation[:3], *inputs)
        vectors = weights["item_vector"].take(history, axis=0, mode="clip")
        vector, following, bonus = network.forward(np, weights, situation, vectors[..., :-1])
        return Wishes(np.hstack([vector, following]), history, bonus)

    def line_up(self, items: Ints) -> Lineup:
        return Lineup(self._weights, items)

    def logits(self, wishes: Wishes, owner: Ints, item: Ints) -> Floats:
        """A lineup's scores, for given pairs in order."""
        vectors = self._weights["item_vector"].take(item, axis=0, mode="clip")
        logits = np.einsum("ij,ij->i", wishes.vector[owner], vectors)
        row, position = np.nonzero(wishes.history >= 0)
        at, found = find(pair(owner, item), pair(row, wishes.history[row, position]))
        logits[at[found]] += wishes.bonus[row, position][found]
        return logits + self._weights["item_bias"].take(item, mode="clip")

    @cached_property
    def _on_offer(self) -> Lineup:
        return self.line_up(np.sort(self.shelf.by_popularity))

    @cached_property
    def _weights(self) -> Weights:
        """Items that are newer than the version are known by their title and attributes."""
        weights = read_weights(self.parts[Choice(Neural.name, self.variant).part])
        hashes = tokens.hashed_tokens(self.shelf.items.slice(self.shelf.trained))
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
