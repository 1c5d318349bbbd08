"""The items that the most visitors have lately tried for the first time."""

from collections.abc import Iterator

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, fill
from okaeri.models.core.ragged import Floats
from okaeri.models.core.reasons import POPULAR
from okaeri.models.retrieval.base import Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.popular import in_order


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
