"""Requests as arrays, with each user's state brought up to the time of the request."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from okaeri.events import CONVERSION, RETURN, VIEW, EventKind
from okaeri.models.core import incremental
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.incremental import NO_SESSION, VIEW_ROW
from okaeri.models.core.live import LiveCounts
from okaeri.models.core.ragged import Flags, Ints, RaggedRows, Rows, find, sorting
from okaeri.models.core.request import Event, Request, Search
from okaeri.models.core.state import MOST_SEARCHES, State
from okaeri.models.storage.tables import text_key

_Take = Callable[[Ints], tuple[Ints, Rows]]
_FIRST_REQUESTED_ITEM = 1 << 30
"""Items that only a request names are numbered from here, past those of the live counts."""


class Searched(NamedTuple):
    request_index: int
    timestamp: int
    search: Search


class Restrictions(NamedTuple):
    """What a site's rules leave out of every list in a batch."""

    allowed: Flags | None = None
    """For each item of the catalogue: whether it passes the filters."""
    bought_days: int = 0
    """What a user has bought within this many days is left out."""
    has_room: Callable[[Ints, Ints], Flags] | None = None
    """Whether each (request_index, item) could join a list that is partly made."""


@dataclass
class Batch:
    """The input of every model. Arrays named `request_index` hold positions in it."""

    state: State
    catalogue: ItemCatalogue
    user: Ints
    k: Ints
    timestamp: Ints
    requests: Sequence[Request] = ()
    """Empty when the batch is stored users alone."""
    live: LiveCounts | None = None
    unknown_items: dict[str, int] = field(default_factory=dict)
    """The numbers given so far to items that the catalogue lacks."""
    cookie_user: Ints | None = None
    """A second stored user who is the same person, or -1."""
    listed_at: Ints | None = None
    """When listing dates are judged, if not at `timestamp`."""
    restrictions: Restrictions = field(default_factory=Restrictions)
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_requests(
        cls,
        state: State,
        catalogue: ItemCatalogue,
        requests: Sequence[Request],
        live: LiveCounts | None = None,
    ) -> Batch:
        users = [state.stored_users(request.user_id, request.anonymous_id) for request in requests]
        user, cookie_user = np.array(users, np.int64).reshape(-1, 2).T
        batch = cls(
            state,
            catalogue,
            user,
            k=np.array([request.k for request in requests], np.int64),
            timestamp=np.array([_request_time(state, request) for request in requests], np.int64),
            requests=requests,
            live=live,
            cookie_user=cookie_user if (cookie_user >= 0).any() else None,
        )
        named = {item_id for request in requests for item_id in _items_named(request)}
        for item_id in sorted(item_id for item_id in named if item_id not in catalogue.numbers):
            batch.number_item(item_id)
        return batch

    @classmethod
    def of_users(
        cls,
        state: State,
        catalogue: ItemCatalogue,
        user: Ints,
        k: int,
        live: LiveCounts | None = None,
        timestamp: int = 0,
    ) -> Batch:
        timestamps = np.full(len(user), max(state.cut, timestamp))
        return cls(state, catalogue, user, np.full(len(user), k), timestamps, live=live)

    def __len__(self) -> int:
        return len(self.user)

    def take(self, indexes: Ints) -> Batch:
        """A batch of these requests alone."""
        names = ("user", "k", "timestamp", "cookie_user", "listed_at")
        arrays = {name: getattr(self, name) for name in names}
        taken: dict[str, Any] = {
            n: array[indexes] for n, array in arrays.items() if array is not None
        }
        requests = [self.requests[at] for at in indexes] if self.requests else ()
        return replace(self, requests=requests, **taken)

    def as_guests(self, item_ids: Sequence[Sequence[str]]) -> Batch:
        """The same requests from guests who have just viewed these items, and done nothing else."""
        batch = replace(self, user=np.full(len(self), -1), cookie_user=None)
        views = [
            (at, int(self.timestamp[at]), NO_SESSION, item_id, 0)
            for at, some in enumerate(item_ids)
            for item_id in set(some)
        ]
        batch._events, batch.searches, batch._views = [], [], batch._view_rows(views)
        return batch

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is called only the first time for this key."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    def item_number(self, item_id: str) -> int | None:
        return self.catalogue.numbers.get(item_id, self.unknown_items.get(item_id))

    def number_item(self, item_id: str) -> int:
        """The item's number. One that has none is given one."""
        if (number := self.item_number(item_id)) is None:
            if self.live and item_id in self.live.item_numbers:
                number = self.catalogue.size + self.live.item_numbers[item_id]
            else:
                number = _FIRST_REQUESTED_ITEM + len(self.unknown_items)
            self.unknown_items[item_id] = number
        return number

    def item_ids(self, item: Ints) -> pa.Array:
        if item.max(initial=0) < self.catalogue.size:
            return self.catalogue.ids.take(item)
        distinct, at = np.unique(item, return_inverse=True)
        names, known = (
            {n: name for name, n in self.unknown_items.items()},
            distinct < self.catalogue.size,
        )
        ids = self.catalogue.ids.take(distinct[known])
        unknown = pa.array([names[number] for number in distinct[~known].tolist()], ids.type)
        return pa.concat_arrays([ids, unknown]).take(at)

    def pairs(self, item_ids: dict[int, list[str]]) -> Ints:
        """Sorted (request_index, item) pairs for these ids."""
        numbered = {
            request_index << 32 | self.number_item(item_id)
            for request_index, ids in item_ids.items()
            for item_id in ids
        }
        return np.array(sorted(numbered), np.int64)

    @cached_property
    def history(self) -> RaggedRows:
        """The latest views, newest first."""
        stored = self._stored_history
        return incremental.update_history(stored, self._views) if len(self._views.rows) else stored

    @cached_property
    def last_view(self) -> Rows:
        return incremental.last_views(self.history, len(self))

    @cached_property
    def profile(self) -> RaggedRows:
        """A row for each item seen, the last viewed first."""
        stored = self._stored(self.state.profile_of, incremental.merge_profiles)
        if not len(self._views.rows):
            return stored
        return incremental.update_profile(self.state, stored, self._last_stored_view, self._views)

    @cached_property
    def profile_order(self) -> Ints:
        """The positions of the profile's rows, sorted by request and item."""
        return sorting(self.profile.pairs)

    @cached_property
    def seen(self) -> Ints:
        """The sorted (request_index, item) pairs of the profile."""
        return self.profile.pairs[self.profile_order]

    def actions(self, kind: EventKind) -> RaggedRows:
        """A row for each item with such an event, which is not a view, sorted by item."""
        return self._actions_by_kind[self.state.kind_codes[kind.name]]

    @cached_property
    def purchases(self) -> RaggedRows:
        """The actions that are purchases, less those that were returned in full."""
        bought, returned = self.actions(CONVERSION), self.actions(RETURN)
        if not len(returned.rows):
            return bought
        at, found = find(returned.pairs, bought.pairs)
        returns = returned.rows[at]
        in_full = returns["quantity"] >= bought.rows["quantity"]
        return bought.where(~(found & in_full & (returns["last_at"] >= bought.rows["last_at"])))

    @cached_property
    def bought(self) -> Ints:
        """The sorted (request_index, item) pairs of `purchases`."""
        return self.purchases.pairs

    @cached_property
    def searches(self) -> list[Searched]:
        """The requests' own latest searches."""
        return [
            Searched(at, *timed)
            for at, request in enumerate(self.requests)
            if request.searches
            for timed in sorted(self._timed(at, request.searches), key=_first)[-MOST_SEARCHES:]
        ]

    def _stored(self, take: _Take, merge: Callable[[RaggedRows], RaggedRows]) -> RaggedRows:
        rows = RaggedRows(*take(self.user))
        if self.cookie_user is None:
            return rows
        return merge(rows.joined(RaggedRows(*take(self.cookie_user))))

    @cached_property
    def _stored_history(self) -> RaggedRows:
        return self._stored(self.state.history.take, incremental.merge_histories)

    @cached_property
    def _last_stored_view(self) -> Rows:
        return incremental.last_views(self._stored_history, len(self))

    @cached_property
    def _events(self) -> list[tuple[int, int, Event]]:
        """The request index, the time and the content of the requests' own events."""
        return [
            (at, *timed)
            for at, request in enumerate(self.requests)
            if request.events
            for timed in self._timed(at, request.events)
        ]

    @cached_property
    def _actions(self) -> RaggedRows:
        stored, codes = (
            self._stored(self.state.actions.take, lambda rows: rows),
            self.state.kind_codes,
        )
        own = [(at, time, event) for at, time, event in self._events if event.event in codes]
        if not own and self.cookie_user is None:
            return stored
        rows = [
            (
                self.number_item(event.item_id),
                codes[event.event],
                1,
                event.quantity or 1,
                time,
                time,
            )
            for _, time, event in own
        ]
        request_index = np.array([at for at, _, _ in own], np.int64)
        newer = RaggedRows(request_index, np.array(rows, stored.rows.dtype))
        return incremental.update_actions(stored, newer)

    @cached_property
    def _actions_by_kind(self) -> list[RaggedRows]:
        actions, kinds = self._actions, self._actions.rows["kind"].copy()
        chosen = (kinds == code for code in self.state.kind_codes.values())
        return [actions if is_kind.all() else actions.where(is_kind) for is_kind in chosen]

    @cached_property
    def _views(self) -> RaggedRows:
        """The requests' own views, less those that the state already holds."""
        counted = {VIEW.name, CONVERSION.name if self.state.facts.conversions_are_views else None}
        views = [
            (at, time, _session(event), event.item_id, round((event.dwell_seconds or 0) * 1000))
            for at, time, event in self._events
            if event.event in counted
        ]
        views += [
            (at, int(self.timestamp[at]), NO_SESSION, request.item_id, 0)
            for at, request in enumerate(self.requests)
            if request.item_id is not None
        ]
        own = self._view_rows(views)
        if not views:
            return own
        known_until = self._last_stored_view["timestamp"][own.request_index]
        return own.where(own.rows["timestamp"] > known_until)

    def _view_rows(self, views: list[tuple[int, int, int, str, int]]) -> RaggedRows:
        """Rows in the SQL's order, from (request index, time, session, item id, dwell)."""
        views.sort()
        rows = [(self.number_item(id_), time, visit, ms) for _, time, visit, id_, ms in views]
        return RaggedRows(np.array([view[0] for view in views], np.int64), np.array(rows, VIEW_ROW))

    def _timed[Timed: (Event, Search)](
        self, request_index: int, happened: Sequence[Timed]
    ) -> list[tuple[int, Timed]]:
        """What happened by the request's time. What has no time came just before it, in order."""
        now = int(self.timestamp[request_index])
        timed = [
            (self.state.timestamp(what.timestamp) if what.timestamp else now + before, what)
            for before, what in enumerate(happened, start=-len(happened))
        ]
        return [(timestamp, what) for timestamp, what in timed if timestamp <= now]


def _items_named(request: Request) -> list[str]:
    named = [*(event.item_id for event in request.events), *request.cart, *request.exclude]
    return [*named, *(request.candidates or ()), *filter(None, [request.item_id])]


def _request_time(state: State, request: Request) -> int:
    if request.timestamp:
        return max(state.cut, state.timestamp(request.timestamp))
    happened: list[Event | Search] = [*request.events, *request.searches]
    after = (state.timestamp(what.timestamp) + 1 for what in happened if what.timestamp)
    return max((state.cut, *after))


def _session(event: Event) -> int:
    return text_key(event.session_id) if event.session_id else NO_SESSION


def _first(timed: tuple[int, Search]) -> int:
    return timed[0]
