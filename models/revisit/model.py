"""Lists that begin with what the user has already seen."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats, Ints, place
from okaeri.models.core.reasons import SEEN
from okaeri.models.retrieval.area import popular_in_searched_areas
from okaeri.models.retrieval.coviewed import same_users_reason
from okaeri.models.retrieval.links import follow_links
from okaeri.models.revisit.table import VARIANTS, RevisitTable

_COVIEW_SEEDS = 20


class SeenFirst(Model):
    """The first paper's four steps: seen, co-viewed, popular in searched areas, popular."""

    @abstractmethod
    def interest(self, batch: Batch) -> Floats:
        """A positive score for each row of the batch's profile."""

    def steps(self) -> Sequence[Step]:
        return [self._seen_then_coviewed, popular_in_searched_areas]

    def _seen_then_coviewed(self, slots: Slots) -> Iterator[ScoredItems]:
        batch = slots.batch
        request_index, rows = batch.profile
        seen = ScoredItems.of(request_index, rows["item"], self.interest(batch), SEEN)
        seen = seen.ranked(rows["dwell"], -rows["view_order"], self._lately(seen.item))
        yield seen

        seeds = seen.where(
            (slots.missing[seen.request_index] > 0) & (place(seen.request_index) < _COVIEW_SEEDS)
        )
        seeds = seeds._replace(because=seeds.item)
        coviewed = follow_links(self.state.coviews, seeds, same_users_reason(self.state))
        for some in slots.best_then_rest(coviewed):
            yield some.ranked(self._lately(some.item))

    def _lately(self, item: Ints) -> Floats:
        """Each item's visitors, decayed with the horizon as the half-life."""
        return self.state.popularity["lately"][np.minimum(item, self.catalogue.trained)]


class Revisit(SeenFirst):
    name = "revisit"
    description = "The visitor's own items, by the chance that they come back to each."
    variants = VARIANTS

    @cached_property
    def _table(self) -> RevisitTable:
        return RevisitTable.read(self.artifacts["revisit"])

    def interest(self, batch: Batch) -> Floats:
        request_index, rows = batch.profile
        now = batch.timestamp[request_index]
        return batch.once(self, lambda: self._table.probability(self.variant, rows, now))
