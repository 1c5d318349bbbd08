"""Which items a request may be given: those that are listed, not blocked, and pass its filters."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import Flags, Ints, among, find, pair, unpair


class Eligibility:
    """The two switches hold for every request of the batch, whatever the request says."""

    def __init__(
        self, batch: Batch, exclude_seen: bool = False, exclude_bought: bool = False
    ) -> None:
        self._batch = batch
        requests = dict(enumerate(batch.requests))
        shortlists = {at: r.candidates for at, r in requests.items() if r.candidates is not None}
        self.shortlisted = np.zeros(len(batch), bool)
        """Whether each request named its own candidates."""
        self.shortlisted[list(shortlists)] = True
        self.shortlists = batch.pairs(shortlists)
        self._conditions = {
            at: [batch.catalogue.matching(*condition) for condition in request.where.items()]
            for at, request in requests.items()
            if request.where
        }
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
            request_index, rows = batch.profile.where(hides_seen[batch.profile.request_index])
            banned.append(pair(request_index, rows["item"]))
        if hides_bought.any():
            banned.append(batch.bought[hides_bought[unpair(batch.bought)[0]]])
        self._banned = np.sort(np.concatenate(banned))

    def of_pairs(self, request_index: Ints, item: Ints) -> Flags:
        """Whether each item is eligible for its request. `request_index` must be in order."""
        eligible = self._on_offer(request_index, item)
        if len(self._banned):
            eligible &= ~among(self._banned, pair(request_index, item))
        if self.shortlisted.any():
            is_candidate = among(self.shortlists, pair(request_index, item))
            eligible &= ~self.shortlisted[request_index] | is_candidate
        for at, conditions in self._conditions.items():
            rows = slice(*request_index.searchsorted([at, at + 1]))
            for matching in conditions:
                eligible[rows] &= matching.take(item[rows], mode="clip")
        return eligible

    def of_grid(self, requests: slice, items: Ints) -> Flags:
        """Whether each of these sorted items is eligible for each of these requests."""
        first, end = requests.start, min(requests.stop, len(self._batch))
        eligible = self._on_offer(np.arange(first, end)[:, None], items)
        eligible[self.shortlisted[requests]] = False
        allowed = self.shortlists[self.of_pairs(*unpair(self.shortlists))]
        for pairs, verdict in ((allowed, True), (self._banned, False)):
            request_index, item = unpair(
                pairs[slice(*pairs.searchsorted([first << 32, end << 32]))]
            )
            column, found = find(items, item)
            eligible[request_index[found] - first, column[found]] = verdict
        for at in self._conditions.keys() & range(first, end):
            for matching in self._conditions[at]:
                eligible[at - first] &= matching[items]
        return eligible

    def _on_offer(self, request_index: Ints, item: Ints) -> Flags:
        batch = self._batch
        listed_at = batch.timestamp if batch.listed_at is None else batch.listed_at
        listed = batch.catalogue.listed(item, listed_at.take(request_index))
        return listed & batch.allows(request_index, item) if batch.allows else listed
