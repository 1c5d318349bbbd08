"""Applies a placement's rules to ranked lists, and keeps the lists full."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from okaeri.clock import wall_clock
from okaeri.errors import InputError
from okaeri.models.core import reasons
from okaeri.models.core.batch import Batch, Restrictions
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.live import LiveCounts
from okaeri.models.core.ragged import Flags, Floats, Ints, among, pair, place
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import MAX_K, Conditions, Request
from okaeri.models.core.state import microseconds
from okaeri.models.core.variant import ModelVariant
from okaeri.models.recommender import Recommender
from okaeri.models.registry import PLACEMENTS
from okaeri.models.storage.tables import DAY, NEVER
from okaeri.serving.caps import Caps
from okaeri.serving.rule_tables import ALL, Pin, Placement

Rank = Callable[[Batch], ScoredItems]

_DEPTH_UNDER_CAPS = 3
"""How many times `k` items are ranked at first, when `max_per` may drop some."""


class Rules:
    """One placement's kind and rules, as arrays over the items of a catalogue."""

    def __init__(
        self, kind: str, tables: Sequence[Placement], catalogue: ItemCatalogue, timezone: str
    ) -> None:
        self.kind = kind
        self.filters = dict(
            one for table in tables for one in _filters(table.where, table.unless, catalogue)
        )
        """The items that each condition lets through, under its name."""
        allowed = np.all(list(self.filters.values()), axis=0) if self.filters else None
        self.bought_days = max(table.exclude_bought_days or 0 for table in tables)
        self._restrictions = Restrictions(allowed, self.bought_days)
        self.caps = Caps([cap for table in tables for cap in table.max_per.items()], catalogue)
        self.weights: Floats | None = None
        for boost in (boost for table in tables for boost in table.boost):
            if len(matches := dict(_filters(boost.where, {}, catalogue))) == len(boost.where):
                weights = np.where(np.all(list(matches.values()), axis=0), boost.by, 1)
                self.weights = weights if self.weights is None else self.weights * weights
        pins = sorted((pin for table in tables for pin in table.pin), key=lambda pin: pin.position)
        self._pins = [(pin.item_id, pin.position, _end(pin, timezone)) for pin in pins]

    def recommend(
        self,
        models: Recommender,
        requests: Sequence[Request],
        chosen: ModelVariant,
        now: datetime | None,
        live: LiveCounts | None = None,
    ) -> Recommendations:
        """The lists for this placement's requests. Give `now` if they name no time of their own."""
        of_kind = [
            one if one.placement == self.kind else one.model_copy(update={"placement": self.kind})
            for one in requests
        ]
        apply = partial(self.apply, present=microseconds(now) if now else None)
        return models.recommend(of_kind, *chosen, rules=apply, live=live)

    def apply(self, batch: Batch, rank: Rank, present: int | None = None) -> ScoredItems:
        """The batch's lists. Listing dates and pins are judged at `present`, if it is given."""
        k, listed_at = batch.k, None if present is None else np.maximum(batch.timestamp, present)
        batch = replace(
            batch, k=self.depth(k), listed_at=listed_at, restrictions=self._restrictions
        )
        lists = self._boosted(rank(batch))
        if not (self.caps or self._pins or self.weights is not None):
            return lists
        pins, positions = self._eligible_pins(batch, k)
        if self.caps:
            lists = self._capped(batch, k, rank, lists, pins)
        lists = _with_pins(lists, pins, positions)
        return lists.where(place(lists.request_index) < k[lists.request_index])

    def depth(self, k: Ints) -> Ints:
        """How many items to rank, so that any that a boost could lift into the list is there."""
        factor = _DEPTH_UNDER_CAPS if self.caps else 1.0
        if self.weights is not None:
            factor *= float(self.weights.max() / self.weights.min())
        return np.minimum(np.ceil(k * factor), k + MAX_K).astype(np.int64)

    def _boosted(self, lists: ScoredItems) -> ScoredItems:
        """Scores have no common scale, so a boost divides the position. Scores stay in place."""
        if self.weights is None:
            return lists
        weight = self.weights.take(lists.item, mode="clip")
        position = (place(lists.request_index) + 1) / weight
        order = np.lexsort((-weight, position, lists.request_index))
        return lists.where(order)._replace(score=lists.score)

    def _eligible_pins(self, batch: Batch, k: Ints) -> tuple[ScoredItems, Ints]:
        """The pins that each request may be given, and their positions."""
        pins, positions = [], [np.empty(0, np.int64)]
        eligible = PLACEMENTS[self.kind].eligibility_once(batch) if self._pins else None
        for item_id, position, end in self._pins:
            if eligible and (item := batch.item_number(item_id)) is not None:
                at = np.flatnonzero((eligible.listed_at < end) & (position <= k))
                at = at[eligible.of_pairs(at, np.full(len(at), item))]
                score = np.zeros(len(at))
                pins.append(ScoredItems.of(at, np.full(len(at), item), score, reasons.PINNED))
                positions.append(np.full(len(at), position))
        joined = ScoredItems.joined(pins)
        # Of two pins of one item, the one nearer the top holds.
        first = np.sort(np.unique(pair(joined.request_index, joined.item), return_index=True)[1])
        first = first[joined.request_index[first].argsort(kind="stable")]
        return joined.where(first), np.concatenate(positions)[first]

    def _capped(
        self, batch: Batch, k: Ints, rank: Rank, lists: ScoredItems, pins: ScoredItems
    ) -> ScoredItems:
        """Apply `max_per`, to pins first. A short list is ranked again without its full groups."""
        has_more = np.bincount(lists.request_index, minlength=len(batch)) == batch.k
        lists = _appended(pins, _without(lists, pins))
        while True:
            lists = self.caps.within(lists, k, exempt=lists.reason == reasons.PINNED.code)
            lengths = np.bincount(lists.request_index, minlength=len(batch))
            short = np.flatnonzero(has_more & (lengths < k))
            if not len(short):
                return lists
            taken = lists.where(among(short, lists.request_index))
            taken = taken._replace(request_index=short.searchsorted(taken.request_index))
            restrictions = self._restrictions._replace(has_room=self.caps.with_room(taken))
            again = replace(batch.take(short), restrictions=restrictions)
            more = self._boosted(rank(again))
            has_more[short] = np.bincount(more.request_index, minlength=len(short)) == again.k
            lists = _appended(lists, more._replace(request_index=short[more.request_index]))


def compile_rules(
    placements: dict[str, Placement], catalogue: ItemCatalogue, timezone: str
) -> dict[str, Rules]:
    """The rules of each placement, together with those of `all`."""
    return {
        name: Rules(placement.kind, [placements[ALL], placement], catalogue, timezone)
        for name, placement in placements.items()
        if placement.kind
    }


def rules_named(placements: dict[str, Rules], name: str) -> Rules:
    if name not in placements:
        raise InputError(f"placement: no such placement; use one of {', '.join(placements)}")
    return placements[name]


def _filters(
    where: Conditions, unless: Conditions, catalogue: ItemCatalogue
) -> Iterator[tuple[str, Flags]]:
    for rule, conditions in (("where", where), ("unless", unless)):
        for attribute, wanted in conditions.items():
            # The items may have lost the attribute since. `read_placements` reports that.
            with suppress(InputError):
                matches = catalogue.matching(attribute, wanted)
                yield f"{rule} {attribute} = {wanted!r}", matches if rule == "where" else ~matches


def _end(pin: Pin, timezone: str) -> int:
    if isinstance(pin.until, datetime):
        return microseconds(wall_clock(pin.until, timezone))
    return microseconds(pin.until) + DAY if pin.until else -NEVER


def _without(lists: ScoredItems, others: ScoredItems) -> ScoredItems:
    unwanted = np.sort(pair(others.request_index, others.item))
    return lists.where(~among(unwanted, pair(lists.request_index, lists.item)))


def _appended(first: ScoredItems, second: ScoredItems) -> ScoredItems:
    both = ScoredItems.joined([first, second])
    return both.where(both.request_index.argsort(kind="stable"))


def _with_pins(lists: ScoredItems, pins: ScoredItems, positions: Ints) -> ScoredItems:
    """Each pin at its position, or the next free one, with the score of the item after it."""
    if not len(positions):
        return lists
    lists = _without(lists, pins)
    starts, ends = (
        lists.request_index.searchsorted(pins.request_index, s) for s in ("left", "right")
    )
    at = np.clip(starts + positions - 1 - place(pins.request_index), starts, ends)
    at = np.maximum.accumulate(at)
    score = np.append(lists.score, 0)[np.where(ends > starts, np.minimum(at, ends - 1), -1)]
    columns = zip(lists, pins._replace(score=score), strict=True)
    return ScoredItems(*(np.insert(column, at, pinned) for column, pinned in columns))
