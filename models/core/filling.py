"""Fills lists in steps. Each step yields scored items, until no slot is left."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.ragged import (
    Flags,
    Floats,
    Ints,
    among,
    best_first,
    first_best,
    leading,
    pair,
    place,
)
from okaeri.models.core.reasons import POPULAR, Reason

NO_ITEM = -1


class ScoredItems(NamedTuple):
    """Items with scores, grouped by request. No item comes twice for one request."""

    request_index: Ints
    item: Ints
    score: Floats
    reason: Ints
    """The code of a `Reason`."""
    because: Ints
    """The item behind the reason, or `NO_ITEM`."""

    @classmethod
    def of(
        cls,
        request_index: Ints,
        item: Ints,
        score: Floats,
        reason: Reason,
        because: Ints | None = None,
    ) -> ScoredItems:
        codes = np.full(len(item), reason.code, np.int16)
        because = np.full(len(item), NO_ITEM, np.int32) if because is None else because
        return cls(request_index, item, score, codes, because)

    @classmethod
    def empty(cls) -> ScoredItems:
        return cls.of(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), POPULAR)

    @classmethod
    def joined(cls, several: Iterable[ScoredItems]) -> ScoredItems:
        return cls(*map(np.concatenate, zip(cls.empty(), *several, strict=True)))

    @property
    def pairs(self) -> Ints:
        return pair(self.request_index, self.item)

    def where(self, chosen: Ints | Flags) -> ScoredItems:
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return ScoredItems._make([column.take(at) for column in self])

    def ranked(self, *tie_breaks: Floats | Ints) -> ScoredItems:
        """The same rows, each request's best first."""
        return self.where(best_first(self.request_index, self.score, *tie_breaks))

    def top(self, most: int) -> ScoredItems:
        """Each request's `most` best, the best first."""
        return self.where(first_best(self.request_index, self.score, most)).ranked()


@dataclass
class Slots:
    """The input of a step. `missing` counts each request's empty slots, and falls as they fill."""

    batch: Batch
    eligible: Eligibility
    missing: Ints

    @property
    def open(self) -> Ints:
        """The requests whose lists are not yet full."""
        return np.flatnonzero(self.missing)

    def best_then_rest(self, scored: ScoredItems) -> Iterator[ScoredItems]:
        """Split many items in two by score, so that the rest is ranked only for short lists."""
        best = leading(scored.request_index, scored.score, int(self.batch.k.max()))
        yield scored.where(best)
        yield scored.where(~best & (self.missing[scored.request_index] > 0))


Step = Callable[[Slots], Iterator[ScoredItems]]
"""Yields items with each request's best first."""


def fill(batch: Batch, eligible: Eligibility, wanted: Ints, steps: Iterable[Step]) -> ScoredItems:
    """Up to `wanted` eligible items for each request, in the order that the steps yield them."""
    slots = Slots(batch, eligible, wanted.copy())
    taken: list[ScoredItems] = []
    already = np.empty(0, np.int64)
    for scored in (scored for step in steps for scored in step(slots)):
        fresh = ~among(already, scored.pairs)
        usable = np.flatnonzero(fresh & eligible.of_pairs(scored.request_index, scored.item))
        request_index = scored.request_index[usable]
        scored = scored.where(usable[place(request_index) < slots.missing[request_index]])
        taken.append(scored)
        slots.missing -= np.bincount(scored.request_index, minlength=len(batch))
        if not slots.missing.any():
            break
        unfilled = scored.pairs[slots.missing[scored.request_index] > 0]
        already = np.sort(np.concatenate([already, unfilled]))
    if len(taken) == 1:
        return taken[0]
    lists = ScoredItems.joined(taken)
    return lists.where(lists.request_index.argsort(kind="stable"))
