"""The items that the next-item network finds likeliest."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots
from okaeri.models.core.ragged import Floats
from okaeri.models.neural.item_index import ItemIndex
from okaeri.models.neural.model import Neural
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope

_POPULAR_ITEMS = 1_500
_NEW_ITEMS = 300


class NetworkRetriever(Retriever):
    name = "network"
    needs = (Neural.name,)
    scopes = Scope.VISITOR | Scope.UNSEEN
    directions: ClassVar = dict.fromkeys(("network", "unseen_network", "newcomer_network"), RISING)
    reason_priority = 2
    uses_score = False

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        likeliest, log_total = self._neural.likeliest(batch, eligible, self._index, self.proposals)
        batch.once(("log_total", self.variant), lambda: log_total)
        return likeliest

    def further_items(self, slots: Slots) -> Iterator[ScoredItems]:
        longest = int(slots.batch.k.max())
        yield self._neural.likeliest(slots.batch, slots.eligible, self._index, longest)[0]

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        batch = candidates.batch
        log_total = batch.once(("log_total", self.variant), lambda: np.zeros(len(batch)))
        used = candidates.used
        orders_seen = used is None or "network" in used or "seen_network" in used
        at = np.flatnonzero(orders_seen | (candidates.seen == 0))
        logits = self._neural.logits(batch, candidates.request_index[at], candidates.item[at])
        network = np.zeros(len(candidates), np.float32)
        network[at] = np.maximum(logits - log_total[candidates.request_index[at]], -15)
        features = {
            "network": network,
            "seen_network": network * candidates.seen,
            "unseen_network": network * (1 - candidates.seen),
            "newcomer_network": network * (candidates.breadth == 0),
        }
        if self._neural.search_log:
            features["just_searched"] = candidates.of_requests(self._neural.just_searched(batch))
        return features

    @property
    def _neural(self) -> Neural:
        return self.needed[Neural.name]

    @cached_property
    def _index(self) -> ItemIndex:
        """The most popular and the newest items. Scoring a whole catalogue would be too slow."""
        offered = self.catalogue.by_popularity
        unvisited = offered[self.state.popularity["visitors"].take(offered, mode="clip") == 0]
        from_now = np.abs(self.catalogue.listed_from[unvisited] - self.state.cut)
        newest = unvisited[np.lexsort((from_now, unvisited < self.catalogue.trained))]
        return self._neural.index_items(np.union1d(offered[:_POPULAR_ITEMS], newest[:_NEW_ITEMS]))
