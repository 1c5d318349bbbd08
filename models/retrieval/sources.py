"""Ways of finding items that need no learning, shared by several models."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems, Slots
from okaeri.models.core.ragged import Floats, Ints, heads, pair, sorting, totals, unpair
from okaeri.models.core.reasons import Reason
from okaeri.models.storage.tables import Table, text_key

_LARGEST_OFFER = 2_000_000


class Scores(NamedTuple):
    """Sorted (owner, item) pairs, and what one source makes of each."""

    pairs: Ints
    value: Floats

    @classmethod
    def of(cls, scored: ScoredItems) -> "Scores":
        pairs = pair(scored.request_index, scored.item)
        order = sorting(pairs)
        return cls(pairs[order], scored.score[order])


def linked(
    links: Table, request_index: Ints, key: Ints, weight: Floats, most: int | None = None
) -> Scores:
    """Follow each key's links to items, and sum weight × probability for each (owner, item)."""
    source, rows = links.take(key, most)
    return Scores(
        *totals(pair(request_index[source], rows["item"]), weight[source] * rows["probability"])
    )


def popularity(batch: Batch, item: Ints) -> Floats:
    """The item's share of last week's views, for each day that it was listed."""
    return batch.state.popularity["popularity"][np.minimum(item, batch.catalogue.trained)]


def popular(slots: Slots) -> Iterator[ScoredItems]:
    """Every eligible item in the end, so that a list is short only when nothing is left."""
    batch, eligible = slots.batch, slots.eligible
    if len(eligible.shortlists):
        request_index, item = unpair(eligible.shortlists)
        yield ScoredItems.of(
            request_index, item, popularity(batch, item), Reason.REQUESTED
        ).ranked()
    order, depth = batch.catalogue.by_popularity, 0
    while depth < len(order) and len(
        request_indexes := slots.open[~eligible.shortlisted[slots.open]]
    ):
        width = int(slots.missing.max()) + 2 + 4 * depth
        items = order[depth : depth + max(1, min(width, _LARGEST_OFFER // len(request_indexes)))]
        depth += len(items)
        score = np.tile(popularity(batch, items), len(request_indexes))
        yield ScoredItems.of(
            request_indexes.repeat(len(items)),
            np.tile(items, len(request_indexes)),
            score,
            Reason.POPULAR,
        )


def popular_in_searched_areas(slots: Slots) -> Iterator[ScoredItems]:
    """The narrowest kind of area first."""
    batch = slots.batch
    for level, name in enumerate(batch.state.facts.areas):
        request_index, rows = batch.state.searched_areas.take(batch.user)
        request_index, area = (
            request_index[rows["level"] == level],
            rows["area"][rows["level"] == level],
        )
        newer = [
            (searched.request_index, text_key(f"{name}={value.strip()}"))
            for searched in batch.searches
            if (value := (searched.search.model_extra or {}).get(name))
        ]
        newer_request, newer_area = np.array(newer, np.int64).reshape(-1, 2).T
        source, found = batch.state.area_popularity.take(np.concatenate([area, newer_area]))
        pairs = np.sort(pair(np.concatenate([request_index, newer_request])[source], found["item"]))
        request_index, item = unpair(pairs[heads(pairs)])
        yield ScoredItems.of(request_index, item, popularity(batch, item), Reason.AREA).ranked()
