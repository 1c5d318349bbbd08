"""Events and searches that the site sent since its last export. Training never reads them."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from okaeri.errors import InputError
from okaeri.models.core.request import MAX_LIST, Event, Id, Message, Request, Search, Text
from okaeri.serving.sqlite import Store
from okaeri.workspace import Workspace

# A clock set to the wrong zone is less than a day ahead.
_MOST_AHEAD = timedelta(days=1)
_SAME_PAGE_LOAD = timedelta(seconds=10)


class Posted(Message):
    user_id: Id | None = None
    anonymous_id: Id | None = None

    @model_validator(mode="after")
    def _names_a_visitor(self) -> Self:
        if not (self.user_id or self.anonymous_id):
            raise ValueError("give a user_id or an anonymous_id")
        return self


class PostedEvent(Event, Posted):
    event_id: Id | None = None
    """A retry with the same id counts once. The items of one order may share an id."""
    page: Text | None = None

    @property
    def identity(self) -> str | None:
        return self.event_id and f"{self.event_id}\n{self.item_id}\n{self.event}"


class PostedSearch(Posted, Search):
    """Any further field is an area, such as `"station": "Shibuya"`."""

    model_config = ConfigDict(extra="allow")

    event_id: Id | None = None
    """A retry with the same id counts once."""

    @property
    def identity(self) -> str | None:
        return self.event_id and f"{self.event_id}\n{self.query}"


class Posting(Message):
    events: list[PostedEvent] = Field(default_factory=list, max_length=MAX_LIST)
    searches: list[PostedSearch] = Field(default_factory=list, max_length=MAX_LIST)


class Row(NamedTuple):
    user_id: str
    kind: str
    event_id: str | None
    """With what else tells two of them apart, as in the files."""
    timestamp: str
    received_at: str
    body: str


class EventStore(Store):
    schema = """
        create table posted (
            user_id text not null, kind text not null, event_id text,
            timestamp text not null, received_at text not null, body text not null
        );
        create index by_user on posted (user_id, kind, timestamp);
        create index by_age on posted (received_at);
        create unique index once on posted (user_id, kind, event_id) where event_id is not null"""
    synchronous = "full"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "live" / "posted.sqlite")
        self._workspace = workspace

    def rows(self, posting: Posting) -> list[Row]:
        """What has no time happened just now, in the order given."""
        now, rows = self._workspace.now(), []
        for kind in ("events", "searches"):
            sent: list[PostedEvent | PostedSearch] = getattr(posting, kind)
            for place, one in enumerate(sent):
                just_now = now - (len(sent) - place) * timedelta.resolution
                timestamp = self._workspace.wall_clock(one.timestamp or just_now)
                if timestamp > now + _MOST_AHEAD:
                    raise InputError(f"{kind}.{place}.timestamp: more than a day in the future")
                body = one.model_copy(update={"timestamp": timestamp}).model_dump_json(
                    exclude={"user_id", "anonymous_id", "event_id", "page"}, exclude_none=True
                )
                visitor = one.user_id or one.anonymous_id or ""
                rows.append(Row(visitor, kind, one.identity, str(timestamp), str(now), body))
        return rows

    def add(self, rows: Iterable[Row]) -> None:
        """They are on disk when this returns."""
        with self.transaction(write=True) as connection:
            connection.executemany("insert or ignore into posted values (?, ?, ?, ?, ?, ?)", rows)

    def user_ids(self, since: date) -> list[str]:
        if not self.exists():
            return []
        with self.transaction() as connection:
            query = "select distinct user_id from posted where timestamp >= ?"
            return [user_id for (user_id,) in connection.execute(query, [str(since)])]

    def complete(self, requests: Collection[Request], since: date) -> list[Request]:
        """The requests, each with what its user did from `since` on."""
        if not self.exists():
            return list(requests)
        query = (
            "select body from posted where user_id = ? and kind = ? and timestamp >= ? "
            f"order by timestamp desc, rowid desc limit {MAX_LIST}"
        )
        completed, first = [], str(since)
        with self.transaction() as connection:
            for request in requests:
                events, searches = (
                    [
                        body
                        for (body,) in connection.execute(query, (request.visitor_id, kind, first))
                    ]
                    for kind in ("events", "searches")
                )
                if events or searches:
                    request = self._merged(request, events, searches)
                completed.append(request)
        return completed

    def prune(self) -> None:
        if not self.exists():
            return
        oldest = self._workspace.now() - timedelta(days=self._workspace.settings.service.keep_days)
        query = (
            "delete from posted where rowid in "
            "(select rowid from posted where received_at < ? limit 5000)"
        )
        # A little at a time, so that a post never waits long.
        while True:
            with self.transaction(write=True) as connection:
                if not connection.execute(query, [str(oldest)]).rowcount:
                    return

    def _merged(self, request: Request, events: list[str], searches: list[str]) -> Request:
        """A site may both post a thing and name it in the request. It counts once."""

        def timestamp(what: Event | Search) -> datetime | None:
            return what.timestamp and self._workspace.wall_clock(what.timestamp)

        own_events = {(timestamp(event), event.item_id, event.event) for event in request.events}
        own_searches = {(timestamp(search), search.query) for search in request.searches}
        posted_events = [
            event
            for event in map(Event.model_validate_json, reversed(events))
            if (event.timestamp, event.item_id, event.event) not in own_events
        ]
        posted_searches = [
            search
            for search in map(Search.model_validate_json, reversed(searches))
            if (search.timestamp, search.query) not in own_searches
        ]
        views = [at for at, event in enumerate(posted_events) if event.event == "view"]
        if views and self._is_on_screen(posted_events[views[-1]], request):
            del posted_events[views[-1]]
        return request.model_copy(
            update={
                "events": posted_events + request.events,
                "searches": posted_searches + request.searches,
            }
        )

    def _is_on_screen(self, event: Event, request: Request) -> bool:
        if event.item_id != request.item_id or not event.timestamp:
            return False
        now = self._workspace.wall_clock(request.timestamp or self._workspace.now())
        return abs(now - event.timestamp) <= _SAME_PAGE_LOAD
