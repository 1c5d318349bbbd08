"""The one place where the future is cut off. Every query that learns reads the logs through it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import date, timedelta
from pathlib import Path

from duckdb import DuckDBPyRelation

from okaeri.events import KINDS
from okaeri.sql import Database, connect
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.ingest.logs import Logs
from okaeri.workspace import Workspace

DateRanges = tuple[tuple[date, date], ...]
"""First and last days, in order and without overlaps."""

CRAWLER_EVENTS = 20_000
"""A user with more events than this in a year is answered, but not learned from or scored."""

_NO_SEARCHES = """select '' as user_id, '' as anonymous_id, null::timestamp as timestamp,
    '' as query, '' as event_id limit 0"""
_NO_LINKS = "select '' as anonymous_id, '' as user_id, null::timestamp as timestamp limit 0"
_NO_USERS = "select '' as user_id limit 0"
_NO_ITEMS = """select '' as item_id, '' as title,
    null::timestamp as listed_from, null::timestamp as listed_until limit 0"""


@contextmanager
def open_past(
    workspace: Workspace,
    logs: Logs,
    before: date,
    ignored: DateRanges = (),
    linked_before: date | None = None,
    one_user_in: int = 1,
) -> Iterator[Database]:
    """A database with `events`, `searches` and `links` from strictly before that day.

    It also has `item_file` and `user_file`. A cookie's rows are given to its login, if the two
    were linked before `linked_before`, which is `before` when unset.

    The `ignored` days are cut out of time: all earlier rows move forward to close the gap, so that
    no window or weight needs to know of them. Their own events are in `ignored_events`, and
    `all_events` has both.
    """
    is_ignored = (
        " or ".join(f"timestamp::date between '{a}' and '{b}'" for a, b in ignored) or "false"
    )
    is_sampled = f"hash(user_id) % {one_user_in} = 0" if one_user_in > 1 else "true"
    learned_from = ", ".join(f"'{kind.name}'" for kind in KINDS.values() if kind.learned_from)
    with connect(workspace) as db:

        def read(files: Sequence[Path | None], otherwise: str = "") -> DuckDBPyRelation:
            return db.read(*filter(None, files)) if any(files) else db.connection.sql(otherwise)

        def past(rows: DuckDBPyRelation) -> DuckDBPyRelation:
            return _closing_gaps(rows, ignored).filter(f"timestamp < '{before}'")

        def of_people(rows: DuckDBPyRelation) -> DuckDBPyRelation:
            if not logs.links:
                return rows
            same = rows.set_alias("ours").join(people, "ours.user_id = people.cookie", "left")
            return same.select("ours.* replace (coalesce(people.login, ours.user_id) as user_id)")

        past(read([logs.links], _NO_LINKS)).create_view("links")
        linked = db.connection.sql(f"from people(links, timestamp '{linked_before or before}')")
        people = linked.select("anonymous_id as cookie, user_id as login").set_alias("people")
        events = read(logs.events).filter(f"event in ({learned_from}) and item_id is not null")
        for name, rows in {
            "all_events": events,
            "events": events.filter(f"not ({is_ignored})"),
            "ignored_events": events.filter(is_ignored),
            "searches": read(logs.searches, _NO_SEARCHES).filter(f"not ({is_ignored})"),
        }.items():
            of_people(past(rows)).filter(is_sampled).create_view(name)
        read([logs.items], _NO_ITEMS).create_view("item_file")
        read([logs.users], _NO_USERS).create_view("user_file")
        yield db


def open_cut(
    workspace: Workspace, logs: Logs, cut: Cut, until: date | None = None
) -> AbstractContextManager[Database]:
    """The past as a fit sees it. With `until`, the held-out days before that day are there too."""
    return open_past(workspace, logs, until or cut.day, cut.ignored, cut.day, cut.one_user_in)


def _closing_gaps(rows: DuckDBPyRelation, ignored: DateRanges) -> DuckDBPyRelation:
    """Move each row forward by the ignored time after it. A row within it moves to its end."""
    if not ignored:
        return rows
    ends = ((first, last + timedelta(1)) for first, last in ignored)
    gaps = " + ".join(
        f"case when timestamp < '{start}' then interval {(end - start).days} days "
        f"when timestamp < '{end}' then timestamp '{end}' - timestamp - interval 1 microsecond "
        "else interval 0 days end"
        for start, end in ends
    )
    return rows.select(f"* replace (timestamp + {gaps} as timestamp)")
