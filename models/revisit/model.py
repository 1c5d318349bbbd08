"""Lists that begin with what the user has already seen."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats, Ints, place, unpair
from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval import sources
from okaeri.models.revisit.table import VARIANTS, RevisitTable

_COVIEW_SEEDS = 20


class SeenFirst(Model):
    """The first paper's four steps: seen, co-viewed, popular in searched areas, popular."""

    @abstractmethod
    def interest(self, batch: Batch) -> Floats:
        """A positive score for each row of the batch's profile."""

    def steps(self) -> Sequence[Step]:
        return [self._seen_then_coviewed, sources.popular_in_searched_areas, sources.popular]

    def _seen_then_coviewed(self, slots: Slots) -> Iterator[ScoredItems]:
        batch = slots.batch
        request_index, rows = batch.profile
        seen = ScoredItems.of(request_index, rows["item"], self.interest(batch), Reason.SEEN)
        seen = seen.ranked(rows["dwell"], -rows["view_order"], self._lately(seen.item))
        yield seen

        seeds = seen.where(
            (slots.missing[seen.request_index] > 0) & (place(seen.request_index) < _COVIEW_SEEDS)
        )
        pairs, score = sources.linked(
            self.state.coviews, seeds.request_index, seeds.item, seeds.score
        )
        for some in slots.best_then_rest(ScoredItems.of(*unpair(pairs), score, Reason.COVIEWED)):
            yield some.ranked(self._lately(some.item))

    def _lately(self, item: Ints) -> Floats:
        """Recent visitors, fading at the pace of the horizon."""
        return self.state.popularity["lately"][np.minimum(item, self.catalogue.trained)]


class Revisit(SeenFirst):
    name = "revisit"
    variants = VARIANTS

    @cached_property
    def _table(self) -> RevisitTable:
        return RevisitTable.read(self.parts["revisit"])

    def interest(self, batch: Batch) -> Floats:
        request_index, rows = batch.profile
        return self._table.probability(self.variant, rows, batch.timestamp[request_index])
