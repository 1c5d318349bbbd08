"""Which items a request may be given: those that are listed, not blocked, and pass its filters."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import Flags, Ints, among, find, heads, pair, unpair
from okaeri.models.storage.tables import DAY


class Eligibility:
    """The switches and `only`, which holds sorted pairs, apply whatever the requests say."""

    def __init__(
        self,
        batch: Batch,
        exclude_seen: bool = False,
        exclude_bought: bool = False,
        only: Ints | None = None,
    ) -> None:
        # The batch keeps this object, so a reference back would keep both until garbage is sought.
        self._catalogue, self._restrictions = batch.catalogue, batch.restrictions
        self.listed_at = batch.timestamp if batch.listed_at is None else batch.listed_at
        """When each request's listing dates and pins are judged."""
        requests = dict(enumerate(batch.requests))
        self._conditions = {
            at: [batch.catalogue.matching(*condition) for condition in request.where.items()]
            for at, request in requests.items()
            if request.where
        }
        self._banned = _banned(batch, exclude_seen, exclude_bought)
        candidates = {at: r.candidates for at, r in requests.items() if r.candidates is not None}
        self.shortlisted = np.zeros(len(batch), bool)
        """Whether each request is limited to a shortlist."""
        self.shortlisted[list(candidates)] = True
        named = batch.pairs(candidates)
        if only is not None:
            named = only[among(named, only) | ~self.shortlisted[unpair(only)[0]]]
            self.shortlisted[:] = True
        self.shortlists = named[self._passes(*unpair(named))] if len(named) else named
        """The sorted (request_index, item) pairs of the shortlists' eligible items."""

    def of_pairs(self, request_index: Ints, item: Ints) -> Flags:
        """Whether each item is eligible for its request. `request_index` must be in order."""
        if not self.shortlisted.any():
            return self._passes(request_index, item)
        eligible = among(self.shortlists, pair(request_index, item))
        if not self.shortlisted.all():
            eligible |= ~self.shortlisted[request_index] & self._passes(request_index, item)
        return eligible

    def of_grid(self, requests: slice, items: Ints) -> Flags:
        """Whether each of these sorted items is eligible for each of these requests."""
        first, end = requests.start, min(requests.stop, len(self.listed_at))
        eligible = self._on_offer(np.arange(first, end)[:, None], items)
        eligible[self.shortlisted[requests]] = False
        for pairs, verdict in ((self.shortlists, True), (self._banned, False)):
            request_index, item = unpair(
                pairs[slice(*pairs.searchsorted([first << 32, end << 32]))]
            )
            column, found = find(items, item)
            eligible[request_index[found] - first, column[found]] = verdict
        for at in self._conditions.keys() & range(first, end):
            for matching in self._conditions[at]:
                eligible[at - first] &= matching[items]
        return eligible

    def _passes(self, request_index: Ints, item: Ints) -> Flags:
        """Whether each item would be eligible if there were no shortlists."""
        eligible = self._on_offer(request_index, item)
        if len(self._banned):
            eligible &= ~among(self._banned, pair(request_index, item))
        for at, conditions in self._conditions.items():
            rows = slice(*request_index.searchsorted([at, at + 1]))
            for matching in conditions:
                eligible[rows] &= matching.take(item[rows], mode="clip")
        return eligible

    def _on_offer(self, request_index: Ints, item: Ints) -> Flags:
        restrictions = self._restrictions
        on_offer = self._catalogue.listed(item, self.listed_at.take(request_index))
        if restrictions.allowed is not None:
            on_offer &= restrictions.allowed.take(item, mode="clip")
        if restrictions.has_room:
            on_offer &= restrictions.has_room(request_index, item)
        return on_offer


def _banned(batch: Batch, exclude_seen: bool, exclude_bought: bool) -> Ints:
    """The sorted (request_index, item) pairs that are left out for one request or another."""
    requests = dict(enumerate(batch.requests))
    excluded = {
        at: [*request.exclude, *request.cart, *filter(None, [request.item_id])]
        for at, request in requests.items()
        if request.exclude or request.cart or request.item_id
    }
    banned = [batch.pairs(excluded)]
    hides_seen = np.full(len(batch), exclude_seen)
    hides_bought = np.full(len(batch), exclude_bought)
    hides_seen[[at for at, request in requests.items() if request.exclude_seen]] = True
    hides_bought[[at for at, request in requests.items() if request.exclude_bought]] = True
    if hides_seen.any():
        banned.append(batch.seen[hides_seen[unpair(batch.seen)[0]]])
    if (days := batch.restrictions.bought_days) or hides_bought.any():
        request_index, rows = batch.purchases
        is_hidden = hides_bought[request_index]
        if days:
            is_hidden |= rows["last_at"] >= (batch.timestamp - days * DAY)[request_index]
        banned.append(batch.bought[is_hidden])
    pairs = np.sort(np.concatenate(banned))
    return pairs[heads(pairs)]
