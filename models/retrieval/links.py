"""Tables that link a key, such as an item or a query, to other items."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import NO_ITEM, ScoredItems
from okaeri.models.core.ragged import (
    Floats,
    Ints,
    find,
    first_best,
    heads,
    is_rising,
    pair,
    place,
    sorting,
    unpair,
)
from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval.base import Retriever
from okaeri.models.storage.tables import Table, write_table


def summed(
    request_index: Ints, item: Ints, weight: Floats, reason: Reason, because: Ints | None = None
) -> ScoredItems:
    """One row for each request and item, with the sum of its weights and its first `because`."""
    pairs = pair(request_index, item)
    if is_rising(pairs):
        return ScoredItems.of(request_index, item, weight.astype(float), reason, because)
    order = sorting(pairs)
    pairs = pairs[order]
    starts = np.flatnonzero(heads(pairs))
    score = np.add.reduceat(weight[order], starts, dtype=float)
    first = None if because is None else because[order[starts]]
    return ScoredItems.of(*unpair(pairs[starts]), score, reason, first)


def follow_links(
    links: Table, seeds: ScoredItems, reason: Reason, most: int | None = None
) -> ScoredItems:
    """The items linked from the seeds, scored by the sum of seed score × link probability.

    The `because` of each is that of the first seed that leads to it.
    """
    seed, rows = links.take(seeds.item, most)
    weight = seeds.score[seed] * rows["probability"]
    return summed(seeds.request_index[seed], rows["item"], weight, reason, seeds.because[seed])


def with_strongest_seed(listed: ScoredItems, row: Ints, seed: Ints, added: Floats) -> ScoredItems:
    """The listed items, each because of the seed that adds most to it. `row` says which it is."""
    strongest = first_best(row, added, 1)
    because = np.full(len(listed.item), NO_ITEM)
    because[row[strongest]] = seed[strongest]
    return listed._replace(because=because)


def as_seeds(request_index: Ints, key: Ints, weight: Floats, are_items: bool = True) -> ScoredItems:
    """Where links are followed from. An item is named in the reasons, and a query is not."""
    because = key if are_items else np.full(len(key), NO_ITEM)
    return ScoredItems(request_index, key, weight, np.zeros(len(key), np.int16), because)


def latest_views(batch: Batch, most: int) -> ScoredItems:
    """Each request's latest views as seeds. Each counts 0.3 of the one after it."""
    request_index, rows = batch.history.where(place(batch.history.request_index) < most)
    return as_seeds(request_index, rows["item"], 0.3 ** place(request_index))


class LinkRetriever(Retriever):
    """Follows learned links from the latest views. A subclass's `learn` calls `write_links`."""

    @property
    def reason(self) -> Reason:
        """A subclass may give it as a class attribute."""
        raise NotImplementedError

    def seeds(self, batch: Batch) -> ScoredItems:
        return latest_views(batch, 3)

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        return follow_links(self._links, self.seeds(batch), self.reason)

    def explain(self, batch: Batch, listed: ScoredItems) -> ScoredItems:
        """Name the seed that adds most to each listed item's score."""
        seeds = self.seeds(batch)
        seed, rows = self._links.take(seeds.item)
        order = sorting(listed.pairs)
        at, is_listed = find(listed.pairs[order], pair(seeds.request_index[seed], rows["item"]))
        seed, added = seed[is_listed], (rows["probability"] * seeds.score[seed])[is_listed]
        return with_strongest_seed(listed, order[at[is_listed]], seeds.because[seed], added)

    @cached_property
    def _links(self) -> Table:
        return Table(self.folder / "links")


def write_links(folder: Path, rows: Any) -> None:
    """Store a query's or an Arrow table's `source`, `item` and `probability`, sorted by source."""
    write_table(folder / "links", rows)
