"""Ways of finding items that need no learning, shared by several models."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from okaeri.models.batch import Batch
from okaeri.models.filling import Offer, Slots
from okaeri.models.ragged import Floats, Ints, heads, pair, sorting, totals, unpair
from okaeri.models.reasons import Reason
from okaeri.models.store import Table, text_key

_LARGEST_OFFER = 2_000_000


class Scores(NamedTuple):
    """Sorted (owner, item) pairs, and what one source makes of each."""

    pairs: Ints
    value: Floats

    @classmethod
    def of(cls, offer: Offer) -> "Scores":
        pairs = pair(offer.owner, offer.item)
        order = sorting(pairs)
        return cls(pairs[order], offer.score[order])


def linked(links: Table, owner: Ints, key: Ints, weight: Floats, most: int | None = None) -> Scores:
    """Follow each key's links to items, and sum weight × probability for each (owner, item)."""
    source, rows = links.take(key, most)
    return Scores(*totals(pair(owner[source], rows["item"]), weight[source] * rows["probability"]))


def popularity(batch: Batch, item: Ints) -> Floats:
    """The item's share of last week's views, for each day that it was listed."""
    return batch.state.popularity["popularity"][np.minimum(item, batch.shelf.trained)]


def popular(slots: Slots) -> Iterator[Offer]:
    """Every eligible item in the end, so that a list is short only when nothing is left."""
    batch, eligible = slots.batch, slots.eligible
    if len(eligible.shortlists):
        owner, item = unpair(eligible.shortlists)
        yield Offer.of(owner, item, popularity(batch, item), Reason.REQUESTED).ranked()
    order, depth = batch.shelf.by_popularity, 0
    while depth < len(order) and len(owners := slots.open[~eligible.shortlisted[slots.open]]):
        width = int(slots.missing.max()) + 2 + 4 * depth
        items = order[depth : depth + max(1, min(width, _LARGEST_OFFER // len(owners)))]
        depth += len(items)
        score = np.tile(popularity(batch, items), len(owners))
        yield Offer.of(
            owners.repeat(len(items)), np.tile(items, len(owners)), score, Reason.POPULAR
        )


def popular_in_searched_areas(slots: Slots) -> Iterator[Offer]:
    """The narrowest kind of area first."""
    batch = slots.batch
    for level, name in enumerate(batch.state.facts.areas):
        owner, rows = batch.state.searched_areas.take(batch.user)
        owner, area = owner[rows["level"] == level], rows["area"][rows["level"] == level]
        newer = [
            (searched.owner, text_key(f"{name}={value.strip()}"))
            for searched in batch.searches
            if (value := (searched.search.model_extra or {}).get(name))
        ]
        newer_owner, newer_area = np.array(newer, np.int64).reshape(-1, 2).T
        source, found = batch.state.area_popularity.take(np.concatenate([area, newer_area]))
        pairs = np.sort(pair(np.concatenate([owner, newer_owner])[source], found["item"]))
        owner, item = unpair(pairs[heads(pairs)])
        yield Offer.of(owner, item, popularity(batch, item), Reason.AREA).ranked()
