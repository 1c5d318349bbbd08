"""Requests as arrays, with each user's state brought up to the moment asked about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.incremental import (
    NO_SESSION,
    VIEW,
    RaggedRows,
    fold_history,
    fold_profile,
    last_views,
)
from okaeri.models.core.ragged import Flags, Ints, Rows, among, pair
from okaeri.models.core.request import Event, Request, Search
from okaeri.models.core.state import State
from okaeri.models.storage.tables import text_key

Happening = TypeVar("Happening", Event, Search)


class Searched(NamedTuple):
    request_index: int
    timestamp: int
    search: Search


@dataclass
class Batch:
    """Models see this. Arrays named `owner` hold positions in it."""

    state: State
    catalogue: ItemCatalogue
    user: Ints
    k: Ints
    timestamp: Ints
    requests: Sequence[Request] = ()
    """Empty when the batch is stored users alone."""
    unknown_items: dict[str, int] = field(default_factory=dict)
    """The numbers of items that only these requests name."""

    @classmethod
    def of_requests(
        cls, state: State, catalogue: ItemCatalogue, requests: Sequence[Request]
    ) -> Batch:
        named = {
            item_id
            for request in requests
            for item_id in (*(event.item_id for event in request.events), request.item_id)
            if item_id is not None
        }.union(*(request.candidates or () for request in requests))
        unknown = sorted(item_id for item_id in named if item_id not in catalogue.numbers)
        return cls(
            state,
            catalogue,
            user=np.array(
                [state.user_number(request.visitor_id) for request in requests], np.int64
            ),
            k=np.array([request.k for request in requests], np.int64),
            timestamp=np.array([_request_time(state, request) for request in requests], np.int64),
            requests=requests,
            unknown_items={item_id: catalogue.size + at for at, item_id in enumerate(unknown)},
        )

    @classmethod
    def of_users(cls, state: State, catalogue: ItemCatalogue, user: Ints, k: int) -> Batch:
        return cls(state, catalogue, user, np.full(len(user), k), np.full(len(user), state.cut))

    def __len__(self) -> int:
        return len(self.user)

    def item_number(self, item_id: str) -> int | None:
        return self.catalogue.numbers.get(item_id, self.unknown_items.get(item_id))

    def item_ids(self, item: Ints) -> pa.Array:
        if not self.unknown_items:
            return self.catalogue.ids.take(item)
        distinct, at = np.unique(item, return_inverse=True)
        names, known = list(self.unknown_items), distinct < self.catalogue.size
        unknown = [names[number] for number in distinct[~known] - self.catalogue.size]
        ids = self.catalogue.ids.take(distinct[known])
        return pa.concat_arrays([ids, pa.array(unknown, ids.type)]).take(at)

    def pairs(self, item_ids: dict[int, list[str]]) -> Ints:
        """Sorted (owner, item) pairs of the items that are known."""
        numbered = {
            request_index << 32 | number
            for request_index, ids in item_ids.items()
            for number in map(self.item_number, ids)
            if number is not None
        }
        return np.array(sorted(numbered), np.int64)

    @cached_property
    def history(self) -> RaggedRows:
        """The latest views, newest first."""
        stored = self._stored_history
        return fold_history(stored, self._views) if len(self._views.request_index) else stored

    @cached_property
    def last_view(self) -> Rows:
        return last_views(self.history, len(self))

    @cached_property
    def profile(self) -> RaggedRows:
        """A row for each item seen, the last viewed first."""
        stored = RaggedRows(*self.state.profile.take(self.user))
        if not len(self._views.request_index):
            return stored
        return fold_profile(self.state, stored, self._last_stored_view, self._views)

    @cached_property
    def bought(self) -> Ints:
        """Sorted (owner, item) pairs."""
        request_index, rows = self.state.purchases.take(self.user)
        newer = {
            request_index: [
                event.item_id for event in request.events if event.event == "conversion"
            ]
            for request_index, request in enumerate(self.requests)
            if request.events
        }
        return np.sort(np.concatenate([pair(request_index, rows["item"]), self.pairs(newer)]))

    def has_bought(self, request_index: Ints, item: Ints) -> Flags:
        return among(self.bought, pair(request_index, item))

    @cached_property
    def searches(self) -> list[Searched]:
        """The requests' own searches."""
        return [
            Searched(request_index, timestamp, search)
            for request_index, request in enumerate(self.requests)
            if request.searches
            for timestamp, search in self._timed(request_index, request.searches)
        ]

    @cached_property
    def _stored_history(self) -> RaggedRows:
        return RaggedRows(*self.state.history.take(self.user))

    @cached_property
    def _last_stored_view(self) -> Rows:
        return last_views(self._stored_history, len(self))

    @cached_property
    def _views(self) -> RaggedRows:
        """The requests' own views in the SQL's order, less those that the state already holds."""
        counted = ("view", "conversion") if self.state.facts.conversions_are_views else ("view",)
        views = []
        for request_index, request in enumerate(self.requests):
            if request.item_id is not None:
                views.append(
                    (
                        request_index,
                        int(self.timestamp[request_index]),
                        NO_SESSION,
                        request.item_id,
                        0,
                    )
                )
            if request.events:
                views += [
                    (request_index, timestamp, _session(event), event.item_id, _milliseconds(event))
                    for timestamp, event in self._timed(request_index, request.events)
                    if event.event in counted
                ]
        views.sort()
        rows = [
            (self.item_number(item_id), timestamp, session, dwell)
            for _, timestamp, session, item_id, dwell in views
        ]
        own = RaggedRows(np.array([view[0] for view in views], np.int64), np.array(rows, VIEW))
        if not views:
            return own
        return own.where(
            own.rows["timestamp"] > self._last_stored_view["timestamp"][own.request_index]
        )

    def _timed(
        self, request_index: int, happened: Sequence[Happening]
    ) -> list[tuple[int, Happening]]:
        """What happened by the moment asked about. What has no time came just before, in order."""
        now = int(self.timestamp[request_index])
        timed = [
            (self.state.timestamp(what.timestamp) if what.timestamp else now + before, what)
            for before, what in enumerate(happened, start=-len(happened))
        ]
        return [(timestamp, what) for timestamp, what in timed if timestamp <= now]


def _request_time(state: State, request: Request) -> int:
    if request.timestamp:
        return max(state.cut, state.timestamp(request.timestamp))
    happened: list[Event | Search] = [*request.events, *request.searches]
    after = (state.timestamp(what.timestamp) + 1 for what in happened if what.timestamp)
    return max((state.cut, *after))


def _session(event: Event) -> int:
    return text_key(event.session_id) if event.session_id else NO_SESSION


def _milliseconds(event: Event) -> int:
    return round((event.dwell_seconds or 0) * 1000)
