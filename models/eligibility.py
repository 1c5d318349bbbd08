"""Which items a request may be given: listed, not blocked, and through its filters."""

import numpy as np

from okaeri.models.batch import Batch
from okaeri.models.ragged import Flags, Ints, among, find, pair, unpair


class Eligibility:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        requests = dict(enumerate(batch.requests))
        shortlists = {at: r.candidates for at, r in requests.items() if r.candidates is not None}
        self.shortlisted = np.zeros(len(batch), bool)
        """Whether each request named its own candidates."""
        self.shortlisted[list(shortlists)] = True
        self.shortlists = batch.pairs(shortlists)
        self._conditions = {
            owner: [batch.shelf.matching(*condition) for condition in request.where.items()]
            for owner, request in requests.items()
            if request.where
        }
        excluded = {
            owner: [*request.exclude, *filter(None, [request.item_id])]
            for owner, request in requests.items()
            if request.exclude or request.item_id
        }
        banned = [batch.pairs(excluded)]
        if any(hides := [request.exclude_seen for request in batch.requests]):
            owner, rows = batch.profile.where(np.array(hides)[batch.profile.owner])
            banned.append(pair(owner, rows["item"]))
        if any(hides := [request.exclude_bought for request in batch.requests]):
            banned.append(batch.bought[np.array(hides)[unpair(batch.bought)[0]]])
        self._banned = np.sort(np.concatenate(banned))

    def of_pairs(self, owner: Ints, item: Ints) -> Flags:
        """`owner` must be in order."""
        eligible = self._batch.shelf.listed(item, self._batch.moment[owner])
        if len(self._banned):
            eligible &= ~among(self._banned, pair(owner, item))
        if self.shortlisted.any():
            eligible &= ~self.shortlisted[owner] | among(self.shortlists, pair(owner, item))
        for filtered, conditions in self._conditions.items():
            rows = slice(*owner.searchsorted([filtered, filtered + 1]))
            for matching in conditions:
                eligible[rows] &= matching.take(item[rows], mode="clip")
        return eligible

    def of_grid(self, owners: slice, items: Ints) -> Flags:
        """The same for every pair of some requests and some sorted items, but much faster."""
        moments = self._batch.moment[owners]
        eligible = self._batch.shelf.listed(items, moments[:, None])
        eligible[self.shortlisted[owners]] = False
        allowed = self.shortlists[self.of_pairs(*unpair(self.shortlists))]
        for pairs, verdict in ((allowed, True), (self._banned, False)):
            within = slice(*pairs.searchsorted([owners.start << 32, owners.stop << 32]))
            owner, item = unpair(pairs[within])
            column, found = find(items, item)
            eligible[owner[found] - owners.start, column[found]] = verdict
        for owner_at in self._conditions.keys() & range(owners.start, owners.stop):
            for matching in self._conditions[owner_at]:
                eligible[owner_at - owners.start] &= matching[items]
        return eligible
