"""What a site can post, and the rows of the event store that a post becomes."""

import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from okaeri.errors import InputError
from okaeri.events import CONVERSION
from okaeri.models.core.live import SEARCH
from okaeri.models.core.request import MAX_LIST, Event, Id, Message, Search, Text, check_areas
from okaeri.models.core.state import microseconds
from okaeri.workspace import Workspace

# A clock that is set to the wrong zone is less than a day ahead.
_MOST_AHEAD = timedelta(days=1)


class Posted(Message):
    user_id: Id | None = None
    """The login. Give this, `anonymous_id`, or both to link them."""
    anonymous_id: Id | None = None
    """The cookie or device."""
    event_id: Id | None = None
    """A retry with the same id counts once. The items of one order may share an id."""
    page: Text | None = None

    @model_validator(mode="after")
    def _names_a_visitor(self) -> Self:
        if not (self.user_id or self.anonymous_id):
            raise ValueError("give a user_id or an anonymous_id")
        return self


class PostedEvent(Event, Posted):
    """Something that a visitor did with an item."""


class PostedSearch(Posted, Search):
    """A visitor's search. Any further field must be one of the site's areas, such as `station`."""

    model_config = ConfigDict(extra="allow")


class Posting(Message):
    events: list[PostedEvent] = Field(default_factory=list, max_length=MAX_LIST)
    searches: list[PostedSearch] = Field(default_factory=list, max_length=MAX_LIST)


class Row(NamedTuple):
    """An event or a search as it is stored. Times are microseconds on the wall clock."""

    user_id: str
    """The login, or else the cookie."""
    anonymous_id: str | None
    kind: str
    timestamp: int
    received_at: int
    item_id: str | None = None
    query: str | None = None
    once: str | None = None
    """Rows of one visitor and kind that share this are one row, sent again."""
    areas: str | None = None
    session_id: str | None = None
    dwell_seconds: float | None = None
    order_id: str | None = None
    quantity: float | None = None
    price: float | None = None
    recommendation_id: str | None = None
    from_file: bool = False
    """Whether it was found in a source, and not posted."""


def rows_of(workspace: Workspace, posting: Posting) -> list[Row]:
    """The post as rows. As in a file, one whose visitor or item is `NULL` is left out."""
    check_areas(posting.searches, workspace.settings.areas)
    now = workspace.now()
    order_lines: Counter[tuple[str | None, ...]] = Counter()
    rows = []

    def given(text: str | None) -> str | None:
        return None if text is None or workspace.settings.is_missing(text) else text

    for one, timestamp in _timed(workspace, posting, now):
        cookie, event_id = given(one.anonymous_id), given(one.event_id)
        if (visitor := given(one.user_id) or cookie) is None:
            continue
        times = microseconds(timestamp), microseconds(now)
        if isinstance(one, PostedSearch):
            once = event_id and f"{event_id}\n{one.query}"
            areas = json.dumps(one.model_extra) if one.model_extra else None
            rows.append(Row(visitor, cookie, SEARCH, *times, None, one.query, once, areas))
        elif given(one.item_id):
            order_id, once = given(one.order_id), event_id and f"{event_id}\n{one.item_id}"
            if order_id and (one.event == CONVERSION.name or not event_id):
                # An order may list an item twice, so each line is known by its number.
                order_lines[line := (visitor, one.event, order_id, one.item_id)] += 1
                once = f"{order_id}\n{one.item_id}\n{order_lines[line]}"
            rows.append(
                Row(
                    visitor,
                    cookie,
                    one.event,
                    *times,
                    item_id=one.item_id,
                    once=once,
                    session_id=given(one.session_id),
                    dwell_seconds=one.dwell_seconds,
                    order_id=order_id,
                    quantity=one.quantity,
                    price=one.price,
                    recommendation_id=given(one.recommendation_id),
                )
            )
    return rows


def _timed(
    workspace: Workspace, posting: Posting, now: datetime
) -> Iterator[tuple[PostedEvent | PostedSearch, datetime]]:
    """Each event and search with its time. Those with none happened just now, in order."""
    for field in Posting.model_fields:
        sent: list[PostedEvent | PostedSearch] = getattr(posting, field)
        for at, one in enumerate(sent):
            just_now = now - (len(sent) - at) * timedelta.resolution
            timestamp = workspace.wall_clock(one.timestamp or just_now)
            if timestamp > now + _MOST_AHEAD:
                raise InputError(f"{field}.{at}.timestamp: more than a day in the future")
            yield one, timestamp
