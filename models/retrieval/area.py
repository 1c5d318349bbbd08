"""The popular items in the areas that the user searched."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, fill
from okaeri.models.core.ragged import Floats, heads, pair, unpair
from okaeri.models.core.reasons import Reason
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.popular import popularity
from okaeri.models.storage.tables import text_key

AREA = Reason("area", "in an area you searched")


class AreaRetriever(Retriever):
    name = "area"
    proposals = 10
    scopes = Scope.VISITOR | Scope.UNSEEN
    directions: ClassVar = {name: RISING}
    reason_priority = 4

    def is_available(self) -> bool:
        return self.variant == WITH_SEARCH

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        wanted = np.full(len(batch), self.proposals)
        return fill(batch, eligible, wanted, [popular_in_searched_areas])

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        return {self.name: np.sign(score)}


def popular_in_searched_areas(slots: Slots) -> Iterator[ScoredItems]:
    """A step that yields the items of each kind of area, the narrowest kind first."""
    batch = slots.batch
    for level, name in enumerate(batch.state.facts.areas):
        searcher, rows = batch.state.searched_areas.take(batch.user)
        own = [
            (searched.request_index, text_key(f"{name}={value.strip()}"))
            for searched in batch.searches
            if (value := (searched.search.model_extra or {}).get(name))
        ]
        stored = np.column_stack([searcher, rows["area"]])[rows["level"] == level]
        searcher, area = np.vstack([stored, np.array(own, np.int64).reshape(-1, 2)]).T
        source, found = batch.state.area_popularity.take(area)
        pairs = np.sort(pair(searcher[source], found["item"]))
        request_index, item = unpair(pairs[heads(pairs)])
        yield ScoredItems.of(request_index, item, popularity(batch, item), AREA).ranked()
