"""How a list is filled: step by step, each offering items until no slot is left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.ragged import Flags, Floats, Ints, among, best_first, leading, pair, place
from okaeri.models.core.reasons import Reason


class ScoredItems(NamedTuple):
    """Items for requests: grouped by owner, the best first, and none twice for one owner."""

    request_index: Ints
    item: Ints
    score: Floats
    reason: Ints

    @classmethod
    def of(cls, request_index: Ints, item: Ints, score: Floats, reason: Reason) -> ScoredItems:
        return cls(request_index, item, score, np.full(len(request_index), reason, np.int8))

    @classmethod
    def joined(cls, all_scored: Iterable[ScoredItems]) -> ScoredItems:
        nothing = cls.of(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), Reason.POPULAR)
        return cls(*map(np.concatenate, zip(nothing, *all_scored, strict=True)))

    def where(self, chosen: Ints | Flags) -> ScoredItems:
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return ScoredItems(self.request_index[at], self.item[at], self.score[at], self.reason[at])

    def ranked(self, *tie_breaks: Floats | Ints) -> ScoredItems:
        return self.where(best_first(self.request_index, self.score, *tie_breaks))


@dataclass
class Slots:
    """What a step is given. `missing` falls as its offers are taken."""

    batch: Batch
    eligible: Eligibility
    missing: Ints

    @property
    def open(self) -> Ints:
        return np.flatnonzero(self.missing)

    def best_then_rest(self, scored: ScoredItems) -> Iterator[ScoredItems]:
        """Splits a long offer by score. Only a list that is still short needs the rest ranked."""
        best = leading(scored.request_index, scored.score, int(self.batch.k.max()))
        yield scored.where(best)
        yield scored.where(~best & (self.missing[scored.request_index] > 0))


Step = Callable[[Slots], Iterator[ScoredItems]]


def fill(batch: Batch, eligible: Eligibility, wanted: Ints, steps: Iterable[Step]) -> ScoredItems:
    """Up to `wanted` eligible items for each request, in the order that the steps offer them."""
    slots = Slots(batch, eligible, wanted.copy())
    taken: list[ScoredItems] = []
    already = np.empty(0, np.int64)
    for scored in (scored for step in steps for scored in step(slots)):
        fresh = ~among(already, pair(scored.request_index, scored.item))
        usable = np.flatnonzero(fresh & eligible.of_pairs(scored.request_index, scored.item))
        request_index = scored.request_index[usable]
        taken.append(
            scored := scored.where(usable[place(request_index) < slots.missing[request_index]])
        )
        slots.missing -= np.bincount(scored.request_index, minlength=len(batch))
        if not slots.missing.any():
            break
        unfilled = pair(scored.request_index, scored.item)[slots.missing[scored.request_index] > 0]
        already = np.sort(np.concatenate([already, unfilled]))
    if len(taken) == 1:
        return taken[0]
    lists = ScoredItems.joined(taken)
    return lists.where(lists.request_index.argsort(kind="stable"))
