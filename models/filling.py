"""How a list is filled: step by step, each offering items until no slot is left."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from okaeri.models.batch import Batch
from okaeri.models.eligibility import Eligibility
from okaeri.models.ragged import Flags, Floats, Ints, among, best_first, leading, pair, place
from okaeri.models.reasons import Reason


class Offer(NamedTuple):
    """Items for requests: grouped by owner, the best first, and none twice for one owner."""

    owner: Ints
    item: Ints
    score: Floats
    reason: Ints

    @classmethod
    def of(cls, owner: Ints, item: Ints, score: Floats, reason: Reason) -> Offer:
        return cls(owner, item, score, np.full(len(owner), reason, np.int8))

    @classmethod
    def joined(cls, offers: Iterable[Offer]) -> Offer:
        nothing = cls.of(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), Reason.POPULAR)
        return cls(*map(np.concatenate, zip(nothing, *offers, strict=True)))

    def where(self, chosen: Ints | Flags) -> Offer:
        at = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Offer(self.owner[at], self.item[at], self.score[at], self.reason[at])

    def ranked(self, *tie_breaks: Floats | Ints) -> Offer:
        return self.where(best_first(self.owner, self.score, *tie_breaks))


@dataclass
class Slots:
    """What a step is given. `missing` falls as its offers are taken."""

    batch: Batch
    eligible: Eligibility
    missing: Ints

    @property
    def open(self) -> Ints:
        return np.flatnonzero(self.missing)

    def best_then_rest(self, offer: Offer) -> Iterator[Offer]:
        """Splits a long offer by score. Only a list that is still short needs the rest ranked."""
        best = leading(offer.owner, offer.score, int(self.batch.k.max()))
        yield offer.where(best)
        yield offer.where(~best & (self.missing[offer.owner] > 0))


Step = Callable[[Slots], Iterator[Offer]]


def fill(batch: Batch, eligible: Eligibility, wanted: Ints, steps: Iterable[Step]) -> Offer:
    """Up to `wanted` eligible items for each request, in the order that the steps offer them."""
    slots = Slots(batch, eligible, wanted.copy())
    taken: list[Offer] = []
    already = np.empty(0, np.int64)
    for offer in (offer for step in steps for offer in step(slots)):
        fresh = ~among(already, pair(offer.owner, offer.item))
        usable = np.flatnonzero(fresh & eligible.of_pairs(offer.owner, offer.item))
        owner = offer.owner[usable]
        taken.append(offer := offer.where(usable[place(owner) < slots.missing[owner]]))
        slots.missing -= np.bincount(offer.owner, minlength=len(batch))
        if not slots.missing.any():
            break
        unfilled = pair(offer.owner, offer.item)[slots.missing[offer.owner] > 0]
        already = np.sort(np.concatenate([already, unfilled]))
    if len(taken) == 1:
        return taken[0]
    lists = Offer.joined(taken)
    return lists.where(lists.owner.argsort(kind="stable"))
