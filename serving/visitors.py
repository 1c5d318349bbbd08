"""Finds the person behind a request's ids, and adds to the request what they have posted."""

import json
from bisect import bisect_left
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from operator import attrgetter
from typing import Any

from okaeri.events import VIEW
from okaeri.models.core.live import SEARCH
from okaeri.models.core.request import Event, Request, Search
from okaeri.models.core.state import State, microseconds
from okaeri.models.storage.tables import NEVER, SECOND
from okaeri.serving.event_store import MOST_COOKIES, Reader
from okaeri.serving.posting import Row

_SAME_PAGE_LOAD = 10 * SECOND
"""Two reports of one event, by different ways, are at most this far apart."""


def as_datetime(timestamp: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(microseconds=timestamp)


def unexported_from(state: State) -> tuple[int, int]:
    """The first times at which events, and searches, cannot be in the version's exports."""
    newest = state.facts.events_until, state.facts.searches_until
    events, searches = (min(state.cut, microseconds(time) + 1) for time in newest)
    return events, searches


class Visitors:
    """What a version and the event store know of the visitors of some requests."""

    def __init__(self, state: State, posted: Reader, now: datetime) -> None:
        self._state, self._posted, self._now = state, posted, microseconds(now)
        self._unexported_from = unexported_from(state)
        self._stored_logins = cache(state.logins_of)

    def complete(self, request: Request) -> Request:
        """The request under the id that the version knows, with all that the person has done."""
        if request.visitor_id is None:
            return request
        until = self._state.timestamp(request.timestamp) if request.timestamp else -NEVER
        ids = self._ids(request, request.visitor_id, until)
        stored_ids = self._stored_ids(ids).items()
        changes = {name: one for name, one in stored_ids if one != getattr(request, name)}
        rows = [row for one in ids for row in self._posted.rows(one, *self._unexported_from, until)]
        if rows:
            changes |= self._merged(request, rows)
        return request.model_copy(update=changes) if changes else request

    def person(self, visitor_id: str) -> str:
        """The login of a cookie that has exactly one. Any other id stands for itself."""
        logins = self._logins_of(visitor_id, -NEVER)
        return logins.pop() if len(logins) == 1 else visitor_id

    def _ids(self, request: Request, visitor: str, until: int) -> list[str]:
        """The person's login, if they have one, and the cookies that nobody else has used."""
        own_cookie = request.anonymous_id or visitor
        logins = self._logins_of(visitor, until) if own_cookie == visitor else set()
        if len(logins) > 1:
            return [visitor]
        person = logins.pop() if logins else visitor
        posted = self._posted.cookies_of(person, until)
        linked = dict.fromkeys([own_cookie, *posted, *self._state.cookies_of(person)])
        cookies = [cookie for cookie in linked if cookie != person][:MOST_COOKIES]
        return [person, *(one for one in cookies if self._logins_of(one, until) <= {person})]

    def _logins_of(self, cookie: str, until: int) -> set[str]:
        return {*self._stored_logins(cookie), *self._posted.logins_of(cookie, until)}

    def _stored_ids(self, ids: list[str]) -> dict[str, str | None]:
        """The two ids under which the version may hold this person's past."""
        # The version gives a cookie with one login to that login, who may be another person.
        own = [one for one in ids if len(self._stored_logins(one)) != 1]
        cookies = (one for one in own[1:] if self._state.user_number(one) >= 0)
        return {"user_id": next(iter(own), None), "anonymous_id": next(cookies, None)}

    def _merged(self, request: Request, rows: list[Row]) -> dict[str, Any]:
        """The rows, and then the request's own events and searches. One in both counts once."""
        own = {(self._time_of(one), one.event, one.item_id) for one in request.events}
        own |= {(self._time_of(one), SEARCH, one.query) for one in request.searches}
        rows.reverse()  # so that rows of one time stay in their order of arrival
        rows = _without_copies(sorted(rows, key=attrgetter("timestamp")))
        rows = [
            row for row in rows if (row.timestamp, row.kind, row.item_id or row.query) not in own
        ]
        last_view = next((row for row in reversed(rows) if row.kind == VIEW.name), None)
        now = self._state.timestamp(request.timestamp) if request.timestamp else self._now
        is_on_screen = last_view and last_view.item_id == request.item_id
        if last_view and is_on_screen and abs(now - last_view.timestamp) <= _SAME_PAGE_LOAD:
            rows.remove(last_view)
        return {
            "events": [_event(row) for row in rows if row.kind != SEARCH] + request.events,
            "searches": [_search(row) for row in rows if row.kind == SEARCH] + request.searches,
        }

    def _time_of(self, one: Event | Search) -> int:
        return self._state.timestamp(one.timestamp) if one.timestamp else -NEVER


def _without_copies(rows: list[Row]) -> list[Row]:
    """The rows, less those from a source file that were also posted at about the same time."""
    if not any(row.from_file for row in rows):
        return rows
    posted = defaultdict(list)
    for row in rows:
        if not row.from_file:
            posted[row.kind, row.item_id, row.query].append(row.timestamp)

    def was_posted(row: Row) -> bool:
        times = posted[row.kind, row.item_id, row.query]
        at = bisect_left(times, row.timestamp - _SAME_PAGE_LOAD)
        return at < len(times) and times[at] <= row.timestamp + _SAME_PAGE_LOAD

    return [row for row in rows if not (row.from_file and was_posted(row))]


def _event(row: Row) -> Event:
    return Event.model_construct(
        item_id=row.item_id or "",
        timestamp=as_datetime(row.timestamp),
        event=row.kind,
        session_id=row.session_id,
        dwell_seconds=row.dwell_seconds,
        order_id=row.order_id,
        quantity=row.quantity,
        price=row.price,
        recommendation_id=None,
    )


def _search(row: Row) -> Search:
    fields = json.loads(row.areas or "{}")
    return Search.model_construct(
        **fields, query=row.query or "", timestamp=as_datetime(row.timestamp)
    )
