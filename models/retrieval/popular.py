"""The items with the most visitors last week, and what the log says of any item."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, fill
from okaeri.models.core.ragged import Floats, Ints, unpair
from okaeri.models.core.reasons import POPULAR, REQUESTED
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever
from okaeri.models.storage.tables import DAY

_MOST_AT_ONCE = 2_000_000


class PopularRetriever(Retriever):
    name = "popular"
    proposals = 5
    directions: ClassVar = {"day": RISING}
    reason_priority = 1
    uses_score = False

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        return fill(batch, eligible, np.full(len(batch), self.proposals), [popular_items])

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        names, by_item = self._item_features
        return dict(
            zip(names, by_item.take(candidates.item, axis=0, mode="clip").T.copy(), strict=True)
        )

    @cached_property
    def _item_features(self) -> tuple[list[str], Floats]:
        rows = self.state.popularity
        features = {
            "day": np.log(rows["day"] + 0.3),
            "week": np.log(rows["week"] + 0.3),
            "month": np.log(rows["month"] + 0.3),
            "newcomers": np.log(rows["newcomers"] + 0.3),
            "popularity": np.log(rows["popularity"] + 1e-5),
            "return_rate": np.log((rows["returners"] + 0.5) / (rows["visitors"] + 10)),
            "repeat_rate": np.log((rows["repeats"] + 0.5) / (rows["visitors"] + 10)),
            "buy_rate": np.log((rows["buyers"] + 0.5) / (rows["visitors"] + 10)),
            "age": np.log1p((self.state.cut - rows["first_at"]) / DAY),
        }
        return list(features), np.stack(list(features.values()), axis=1, dtype=np.float32)


def popularity(batch: Batch, item: Ints) -> Floats:
    """Each item's share of last week's visitors, for the days that it was listed."""
    return batch.state.popularity["popularity"][np.minimum(item, batch.catalogue.trained)]


def popular_items(slots: Slots) -> Iterator[ScoredItems]:
    """A step that yields every eligible item in the end, the most popular first."""
    batch, eligible = slots.batch, slots.eligible
    if len(eligible.shortlists):
        request_index, item = unpair(eligible.shortlists)
        yield ScoredItems.of(request_index, item, popularity(batch, item), REQUESTED).ranked()
    for request_index, item in in_order(slots, batch.catalogue.by_popularity):
        yield ScoredItems.of(request_index, item, popularity(batch, item), POPULAR)


def in_order(slots: Slots, items: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of each open request with these items, going deeper for as long as slots are open."""
    depth = 0
    while depth < len(items) and len(asking := slots.open[~slots.eligible.shortlisted[slots.open]]):
        width = int(slots.missing.max()) + 2 + 4 * depth
        some = items[depth : depth + max(1, min(width, _MOST_AT_ONCE // len(asking)))]
        depth += len(some)
        yield asking.repeat(len(some)), np.tile(some, len(asking))
