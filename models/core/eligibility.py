"""Which items a request may be given: listed, not blocked, and through its filters."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import Flags, Ints, among, find, pair, unpair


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
            request_index: [
                batch.catalogue.matching(*condition) for condition in request.where.items()
            ]
            for request_index, request in requests.items()
            if request.where
        }
        excluded = {
            request_index: [*request.exclude, *filter(None, [request.item_id])]
            for request_index, request in requests.items()
            if request.exclude or request.item_id
        }
        banned = [batch.pairs(excluded)]
        if any(hides := [request.exclude_seen for request in batch.requests]):
            request_index, rows = batch.profile.where(np.array(hides)[batch.profile.request_index])
            banned.append(pair(request_index, rows["item"]))
        if any(hides := [request.exclude_bought for request in batch.requests]):
            banned.append(batch.bought[np.array(hides)[unpair(batch.bought)[0]]])
        self._banned = np.sort(np.concatenate(banned))

    def of_pairs(self, request_index: Ints, item: Ints) -> Flags:
        """`owner` must be in order."""
        eligible = self._batch.catalogue.listed(item, self._batch.timestamp[request_index])
        if len(self._banned):
            eligible &= ~among(self._banned, pair(request_index, item))
        if self.shortlisted.any():
            eligible &= ~self.shortlisted[request_index] | among(
                self.shortlists, pair(request_index, item)
            )
        for filtered, conditions in self._conditions.items():
            rows = slice(*request_index.searchsorted([filtered, filtered + 1]))
            for matching in conditions:
                eligible[rows] &= matching.take(item[rows], mode="clip")
        return eligible

    def of_grid(self, request_indexes: slice, items: Ints) -> Flags:
        """The same for every pair of some requests and some sorted items, but much faster."""
        timestamps = self._batch.timestamp[request_indexes]
        eligible = self._batch.catalogue.listed(items, timestamps[:, None])
        eligible[self.shortlisted[request_indexes]] = False
        allowed = self.shortlists[self.of_pairs(*unpair(self.shortlists))]
        for pairs, verdict in ((allowed, True), (self._banned, False)):
            within = slice(
                *pairs.searchsorted([request_indexes.start << 32, request_indexes.stop << 32])
            )
            request_index, item = unpair(pairs[within])
            column, found = find(items, item)
            eligible[request_index[found] - request_indexes.start, column[found]] = verdict
        for request_at in self._conditions.keys() & range(
            request_indexes.start, request_indexes.stop
        ):
            for matching in self._conditions[request_at]:
                eligible[request_at - request_indexes.start] &= matching[items]
        return eligible
