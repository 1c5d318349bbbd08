"""The items that the most visitors have lately tried for the first time."""

from collections.abc import Iterator

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, fill
from okaeri.models.core.ragged import Floats, among
from okaeri.models.core.reasons import POPULAR
from okaeri.models.retrieval.base import Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.live import live_visitors
from okaeri.models.retrieval.popular import in_order
from okaeri.models.storage.tables import HOUR


class NewcomerRetriever(Retriever):
    name = "newcomers"
    proposals = 30
    scopes = Scope.UNSEEN
    reason_priority = 1

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        return fill(batch, eligible, np.full(len(batch), self.proposals), [self._most_tried])

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        """None, since the number of newcomers is among every item's features."""
        return {}

    def _most_tried(self, slots: Slots) -> Iterator[ScoredItems]:
        newcomers = self.state.popularity["newcomers"]
        for request_index, item in in_order(slots, self.state.by_newcomers):
            yield ScoredItems.of(request_index, item, newcomers[item], POPULAR)


def trending_items(slots: Slots) -> Iterator[ScoredItems]:
    """Items by first-time visitors in an hour: those counted live, plus those of the last days."""
    batch = slots.batch
    # Newcomers have a half-life of two days, and the live count one of an hour.
    usual = batch.state.popularity["newcomers"] / 48
    live, _ = live_visitors(batch, HOUR)
    live = live._replace(score=live.score + usual.take(live.item, mode="clip"))
    best = batch.state.by_newcomers[: 2 * int(batch.k.max()) + 100]
    request_index, item = np.arange(len(batch)).repeat(len(best)), np.tile(best, len(batch))
    earlier = ScoredItems.of(request_index, item, usual[item], POPULAR)
    earlier = earlier.where(~among(np.sort(live.pairs), earlier.pairs))
    yield ScoredItems.joined([live, earlier]).ranked()
