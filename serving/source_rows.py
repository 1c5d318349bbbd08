"""Copies the newest rows of the sources into the event store, so that they count as if posted."""

import json
import logging
from collections.abc import Hashable
from contextlib import closing
from datetime import datetime, time, timedelta
from functools import partial
from threading import Event
from typing import Any

import pyarrow as pa

from okaeri.errors import OkaeriError
from okaeri.models.core.live import SEARCH
from okaeri.models.core.state import microseconds
from okaeri.serving.catalogue import peek_at_version
from okaeri.serving.event_store import EventStore
from okaeri.serving.posting import Row
from okaeri.serving.shared.replica import store_rows
from okaeri.tasks.ingest import logs_stamp, rows_since
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

POLL_SECONDS = 30


class SourceFollower:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._copied: dict[str, pa.Table] = {}
        """The keys of the rows that are known to be stored, by the column of their subject."""

    def run(self, stop: Event) -> None:
        """Copy the new rows whenever a source changes, until `stop` is set."""
        seen: Hashable = None
        reported = None
        while not stop.is_set():
            try:
                if (stamp := logs_stamp(self._workspace)) != seen:
                    self.copy_new_rows()
                    seen, reported = stamp, None
            except (OkaeriError, OSError) as error:
                if str(error) != reported:
                    log.warning("Today's rows cannot be read yet. %s", reported := str(error))
            stop.wait(POLL_SECONDS)

    def copy_new_rows(self) -> None:
        """Store the rows of today, and those of yesterday until a version has learnt them."""
        workspace, now = self._workspace, self._workspace.now()
        since = now.date() - timedelta(days=1)
        if version := peek_at_version(workspace):
            since = max(since, version.as_of)
        events, searches = rows_since(workspace, datetime.combine(since, time.min))
        to_row = partial(_row, areas=workspace.settings.areas, now=microseconds(now))
        with closing(EventStore(workspace)) as store:
            for table, subject in ((searches, ["query"]), (events, ["item_id", "event"])):
                if len(table):
                    keys, new = ["user_id", "timestamp", *subject], table
                    if subject[0] in self._copied:
                        new = table.join(self._copied[subject[0]], keys, join_type="left anti")
                    for batch in new.sort_by("timestamp").to_batches(2_000):
                        rows = map(to_row, batch.to_pylist())
                        wanted = [row for row in rows if row.item_id or row.kind == SEARCH]
                        store_rows(workspace, store, wanted)
                    self._copied[subject[0]] = table.select(keys)


def _row(cells: dict[str, Any], areas: tuple[str, ...], now: int) -> Row:
    timestamp = microseconds(cells["timestamp"])
    searched_areas = {name: cells[name] for name in areas if cells.get(name)}
    cells |= {
        "kind": cells.get("event", SEARCH),
        "timestamp": timestamp,
        "received_at": now,
        "once": f"file\n{timestamp}\n{cells.get('item_id') or cells.get('query')}",
        "areas": json.dumps(searched_areas) if searched_areas else None,
        "from_file": True,
    }
    return Row._make(map(cells.get, Row._fields))
