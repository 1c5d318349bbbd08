"""What visitors are opening now: overall, first in a visit, and after an item or a query."""

from collections.abc import Hashable
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.live import VISIT_START, LiveCounts, after_item, after_query
from okaeri.models.core.ragged import Floats, Ints, pair, spans, unpair, values_at
from okaeri.models.core.reasons import Reason
from okaeri.models.core.state import VISIT_GAP
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope, log_scale
from okaeri.models.retrieval.links import as_seeds, latest_views, summed
from okaeri.models.retrieval.queries import SAME_QUERY, QueryRetriever
from okaeri.models.storage.tables import HOUR, MINUTE

TRENDING = Reason("trending", "popular right now")
OPENED_NOW = Reason("opened next now", "being opened next", "being opened after {}")
HALF_LIVES = {"minutes": 15 * MINUTE, "hour": HOUR, "hours": 6 * HOUR}
_HALF_LIVES_COUNTED = 4
_EVENTS_SAMPLED = 4_000
_ITEMS_KEPT = 60
_FOLLOWERS = 200


def live_visitors(batch: Batch, half_life: int) -> tuple[ScoredItems, Floats]:
    """Each request's busiest items with their decayed visitors, and the total for all items.

    One visitor is taken off each item's count, so that nobody can make an item trend alone.
    """
    live = batch.live or LiveCounts()
    times, time_of_request = np.unique(batch.timestamp, return_inverse=True)
    items, counts, totals = [], [], []
    for now in times.tolist():
        events, stride = live.sample(now, _HALF_LIVES_COUNTED * half_life, _EVENTS_SAMPLED)
        weight = np.exp2((events.timestamp - now) * (1 / half_life), dtype=np.float32)
        item, count = _repeats(events.item, weight)
        best = np.lexsort((item, -count))[:_ITEMS_KEPT]
        items.append(item[best])
        counts.append(count[best] * stride)
        totals.append(weight.sum(dtype=float) * stride)
    lengths = np.array(list(map(len, items)))
    request_index, at = spans(
        (lengths.cumsum() - lengths)[time_of_request], lengths[time_of_request]
    )
    item = _numbered(batch, live, np.concatenate(items))[at]
    found = ScoredItems.of(request_index, item, np.concatenate(counts)[at], TRENDING)
    return found, np.array(totals)[time_of_request]


def _repeats(item: Ints, weight: Floats) -> tuple[Ints, Floats]:
    """The items that come more than once, each with the sum of its weights but the first."""
    # This runs for every request, and a table of first positions is quicker than a sort.
    position, table = np.arange(len(item)), np.empty(item.max(initial=0) + 1, np.intp)
    table[item[::-1]] = position[::-1]
    first = table[item]
    later = np.flatnonzero(first != position)
    total = np.bincount(first[later], weight[later])
    repeated = np.flatnonzero(total > 0)
    return item[repeated], total[repeated]


class LivePopularRetriever(Retriever):
    name = "live_popular"
    proposals = 25
    scopes = Scope.VISITOR | Scope.ITEMS
    # The longer scales are free to count against an item, since that is how a rise shows.
    directions: ClassVar = {"live_minutes": RISING}
    reason_priority = 3
    is_live = True

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        shares = _shares(batch).values()
        pairs, share = (np.concatenate(column) for column in zip(*shares, strict=True))
        return summed(*unpair(pairs), share, TRENDING)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        features = {f"live_{n}": _log_share(_share(candidates, n)) for n in HALF_LIVES}
        return features | {"live_minutes_lately": features["live_minutes"] * candidates.in_visit}


class LiveFirstRetriever(Retriever):
    """What visits begin with, for a user who is not in one. Front pages and feeds decide that."""

    name = "live_first"
    proposals = 10
    scopes = Scope.VISITOR
    directions: ClassVar = {name: RISING}
    reason_priority = 3
    is_live = True

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        arriving = np.flatnonzero(batch.timestamp - batch.last_view["timestamp"] > VISIT_GAP)
        seeds = as_seeds(arriving, arriving, np.ones(len(arriving)), are_items=False)
        return _followers(batch, seeds, [VISIT_START] * len(arriving), TRENDING, fewest=2)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        return {self.name: _log_share(score)}


class LiveNextRetriever(Retriever):
    name = "live_next"
    scopes = Scope.VISITOR | Scope.ITEMS
    directions: ClassVar = {name: RISING}
    reason_priority = 6
    is_live = True

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        seeds = latest_views(batch, 2)
        keys = list(map(after_item, batch.item_ids(seeds.item).to_pylist()))
        return _followers(batch, seeds, keys, OPENED_NOW)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        followed = log_scale(score)
        # A visitor follows a link or goes to what is popular, so the two chances add up.
        popular = (_share(candidates, "minutes") + _share(candidates, "hour")) / 2
        return {
            self.name: followed,
            f"{self.name}_lately": followed * candidates.in_visit,
            f"{self.name}_or_popular": _log_share(popular + 3 * score * candidates.in_visit),
        }


class LiveQueryRetriever(QueryRetriever):
    name = "live_query"
    proposals = 10
    scopes = Scope.VISITOR
    directions: ClassVar = {name: RISING}
    reason_priority = 8
    is_live = True

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        latest = self.latest_searches(batch)
        seeds = as_seeds(latest.request_index, latest.key, np.ones(len(latest.key)), False)
        return _followers(batch, seeds, list(map(after_query, latest.key.tolist())), SAME_QUERY)


def _shares(batch: Batch) -> dict[str, tuple[Ints, Floats]]:
    """For each time scale: sorted pairs, and each item's share of all visitors."""

    def at_scale(half_life: int) -> tuple[Ints, Floats]:
        found, total = live_visitors(batch, half_life)
        order = found.pairs.argsort()
        return found.pairs[order], (found.score / (total[found.request_index] + 5))[order]

    return batch.once("live shares", lambda: {n: at_scale(h) for n, h in HALF_LIVES.items()})


def _share(candidates: Candidates, scale: str) -> Floats:
    return values_at(*_shares(candidates.batch)[scale], candidates.pairs)


def _log_share(share: Floats) -> Floats:
    return np.log1p(share * 1000)


def _followers(
    batch: Batch, seeds: ScoredItems, keys: list[Hashable], reason: Reason, fewest: int = 1
) -> ScoredItems:
    """The items that `fewest` visitors or more opened after each seed lately, with their shares."""
    live, now = batch.live or LiveCounts(), batch.timestamp[seeds.request_index]
    seed, timestamp, item = live.latest(zip(keys, now.tolist(), strict=True), _FOLLOWERS)
    # Age is counted from the stream's last event, since a rare item's few followers all matter.
    newest = np.zeros(len(now), np.int64)
    newest[seed] = timestamp
    weight = 1 / (1 + (newest[seed] - timestamp) / HOUR)
    share = weight / (np.bincount(seed, weight)[seed] + 2) * seeds.score[seed]
    if fewest > 1:
        _, same, visitors = np.unique(pair(seed, item), return_inverse=True, return_counts=True)
        seed, item, share = (column[visitors[same] >= fewest] for column in (seed, item, share))
    item = _numbered(batch, live, item)
    return summed(seeds.request_index[seed], item, share, reason, seeds.because[seed])


def _numbered(batch: Batch, live: LiveCounts, item: Ints) -> Ints:
    """The batch's numbers for items of the live counts."""
    distinct, at = np.unique(item, return_inverse=True)
    numbers = [batch.number_item(live.item_ids[one]) for one in distinct.tolist()]
    return np.array(numbers, np.int64)[at]
