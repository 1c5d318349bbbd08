"""The one place where the future is cut off. Every query that learns reads the logs through it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb

from okaeri.sql import Database, connect
from okaeri.tasks.ingest.logs import Logs
from okaeri.workspace import Workspace

CRAWLER_EVENTS = 20_000
"""A user with more events than this in a year is answered, but not learned from or scored."""

_NO_SEARCHES = "select '' as user_id, null::timestamp as timestamp, '' as query limit 0"
_NO_USERS = "select '' as user_id limit 0"
_NO_ITEMS = """select '' as item_id, '' as title,
    null::timestamp as listed_from, null::timestamp as listed_until limit 0"""


@contextmanager
def open_past(workspace: Workspace, logs: Logs, before: date) -> Iterator[Database]:
    """`events` and `searches` strictly before that day, with `item_file` and `user_file`."""
    earlier = duckdb.ColumnExpression("timestamp") < duckdb.ConstantExpression(before)
    with connect(workspace) as db:

        def read(files: Sequence[Path | None], otherwise: str) -> duckdb.DuckDBPyRelation:
            return db.read(*filter(None, files)) if any(files) else db.connection.sql(otherwise)

        # Clicks count in A/B reports alone.
        db.read(*logs.events).filter(earlier).filter("event <> 'click'").create_view("events")
        read(logs.searches, _NO_SEARCHES).filter(earlier).create_view("searches")
        read([logs.items], _NO_ITEMS).create_view("item_file")
        read([logs.users], _NO_USERS).create_view("user_file")
        yield db
