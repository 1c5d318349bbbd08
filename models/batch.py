"""Requests as arrays, with each user's state brought up to the moment asked about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from okaeri.models.catalogue import Shelf
from okaeri.models.fold import NO_SESSION, VIEW, Owned, fold_history, fold_profile, last_views
from okaeri.models.ragged import Flags, Ints, Rows, among, pair
from okaeri.models.request import Event, Request, Search
from okaeri.models.state import State
from okaeri.models.store import text_key

Happening = TypeVar("Happening", Event, Search)


class Searched(NamedTuple):
    owner: int
    moment: int
    search: Search


@dataclass
class Batch:
    """Models see this. Arrays named `owner` hold positions in it."""

    state: State
    shelf: Shelf
    user: Ints
    k: Ints
    moment: Ints
    requests: Sequence[Request] = ()
    """Empty when the batch is stored users alone."""
    strangers: dict[str, int] = field(default_factory=dict)
    """The numbers of items that only these requests name."""

    @classmethod
    def of_requests(cls, state: State, shelf: Shelf, requests: Sequence[Request]) -> Batch:
        named = {
            item_id
            for request in requests
            for item_id in (*(event.item_id for event in request.events), request.item_id)
            if item_id is not None
        }.union(*(request.candidates or () for request in requests))
        unknown = sorted(item_id for item_id in named if item_id not in shelf.numbers)
        return cls(
            state,
            shelf,
            user=np.array([state.user_number(request.user_id) for request in requests], np.int64),
            k=np.array([request.k for request in requests], np.int64),
            moment=np.array([_moment(state, request) for request in requests], np.int64),
            requests=requests,
            strangers={item_id: shelf.size + at for at, item_id in enumerate(unknown)},
        )

    @classmethod
    def of_users(cls, state: State, shelf: Shelf, user: Ints, k: int) -> Batch:
        return cls(state, shelf, user, np.full(len(user), k), np.full(len(user), state.cut))

    def __len__(self) -> int:
        return len(self.user)

    def item_number(self, item_id: str) -> int | None:
        return self.shelf.numbers.get(item_id, self.strangers.get(item_id))

    def item_ids(self, item: Ints) -> pa.Array:
        if not self.strangers:
            return self.shelf.ids.take(item)
        distinct, at = np.unique(item, return_inverse=True)
        names, known = list(self.strangers), distinct < self.shelf.size
        unknown = [names[number] for number in distinct[~known] - self.shelf.size]
        ids = self.shelf.ids.take(distinct[known])
        return pa.concat_arrays([ids, pa.array(unknown, ids.type)]).take(at)

    def pairs(self, item_ids: dict[int, list[str]]) -> Ints:
        """Sorted (owner, item) pairs of the items that are known."""
        numbered = {
            owner << 32 | number
            for owner, ids in item_ids.items()
            for number in map(self.item_number, ids)
            if number is not None
        }
        return np.array(sorted(numbered), np.int64)

    @cached_property
    def history(self) -> Owned:
        """The latest views, newest first."""
        stored = self._stored_history
        return fold_history(stored, self._views) if len(self._views.owner) else stored

    @cached_property
    def last_view(self) -> Rows:
        return last_views(self.history, len(self))

    @cached_property
    def profile(self) -> Owned:
        """A row for each item seen, the last viewed first."""
        stored = Owned(*self.state.profile.take(self.user))
        if not len(self._views.owner):
            return stored
        return fold_profile(self.state, stored, self._last_stored_view, self._views)

    @cached_property
    def bought(self) -> Ints:
        """Sorted (owner, item) pairs."""
        owner, rows = self.state.purchases.take(self.user)
        newer = {
            owner: [event.item_id for event in request.events if event.event == "conversion"]
            for owner, request in enumerate(self.requests)
            if request.events
        }
        return np.sort(np.concatenate([pair(owner, rows["item"]), self.pairs(newer)]))

    def has_bought(self, owner: Ints, item: Ints) -> Flags:
        return among(self.bought, pair(owner, item))

    @cached_property
    def searches(self) -> list[Searched]:
        """The requests' own searches."""
        return [
            Searched(owner, moment, search)
            for owner, request in enumerate(self.requests)
            if request.searches
            for moment, search in self._timed(owner, request.searches)
        ]

    @cached_property
    def _stored_history(self) -> Owned:
        return Owned(*self.state.history.take(self.user))

    @cached_property
    def _last_stored_view(self) -> Rows:
        return last_views(self._stored_history, len(self))

    @cached_property
    def _views(self) -> Owned:
        """The requests' own views in the SQL's order, less those that the state already holds."""
        counted = ("view", "conversion") if self.state.facts.conversions_are_views else ("view",)
        views = []
        for owner, request in enumerate(self.requests):
            if request.item_id is not None:
                views.append((owner, int(self.moment[owner]), NO_SESSION, request.item_id, 0))
            if request.events:
                views += [
                    (owner, moment, _session(event), event.item_id, _milliseconds(event))
                    for moment, event in self._timed(owner, request.events)
                    if event.event in counted
                ]
        views.sort()
        rows = [
            (self.item_number(item_id), moment, session, dwell)
            for _, moment, session, item_id, dwell in views
        ]
        own = Owned(np.array([view[0] for view in views], np.int64), np.array(rows, VIEW))
        if not views:
            return own
        return own.where(own.rows["moment"] > self._last_stored_view["moment"][own.owner])

    def _timed(self, owner: int, happened: Sequence[Happening]) -> list[tuple[int, Happening]]:
        """What happened by the moment asked about. What has no time came just before, in order."""
        now = int(self.moment[owner])
        timed = [
            (self.state.moment(what.timestamp) if what.timestamp else now + before, what)
            for before, what in enumerate(happened, start=-len(happened))
        ]
        return [(moment, what) for moment, what in timed if moment <= now]


def _moment(state: State, request: Request) -> int:
    if request.timestamp:
        return max(state.cut, state.moment(request.timestamp))
    happened: list[Event | Search] = [*request.events, *request.searches]
    after = (state.moment(what.timestamp) + 1 for what in happened if what.timestamp)
    return max((state.cut, *after))


def _session(event: Event) -> int:
    return text_key(event.session_id) if event.session_id else NO_SESSION


def _milliseconds(event: Event) -> int:
    return round((event.dwell_seconds or 0) * 1000)
