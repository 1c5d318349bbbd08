"""Copies the newest rows of the sources into the event store, so that they count as if posted."""

from __future__ import annotations

import json
import logging
from collections.abc import Hashable, Iterator
from contextlib import closing
from datetime import datetime, time, timedelta
from threading import Event
from typing import Any

import pyarrow as pa

from okaeri.errors import OkaeriError
from okaeri.models.core.live import SEARCH
from okaeri.models.core.state import microseconds
from okaeri.serving.catalogue import peek_at_version
from okaeri.serving.event_store import EventStore
from okaeri.serving.posting import Row
from okaeri.serving.visitor_store import in_batches
from okaeri.tasks.ingest import logs_stamp, rows_since
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

POLL_SECONDS = 30


def follow_sources(workspace: Workspace, stop: Event) -> None:
    """Copy the new rows whenever a source changes, until `stop` is set."""
    copied: Hashable = None
    reported = None
    while not stop.is_set():
        try:
            if (stamp := logs_stamp(workspace)) != copied:
                copy_new_rows(workspace)
                copied, reported = stamp, None
        except (OkaeriError, OSError) as error:
            if str(error) != reported:
                log.warning("Today's rows cannot be read yet. %s", reported := str(error))
        stop.wait(POLL_SECONDS)


def copy_new_rows(workspace: Workspace) -> None:
    """Store the rows of today, and those of yesterday until a version has learnt them."""
    now = workspace.now()
    since = now.date() - timedelta(days=1)
    if version := peek_at_version(workspace):
        since = max(since, version.as_of)
    events, searches = rows_since(workspace, datetime.combine(since, time.min))
    with closing(EventStore(workspace)) as store:
        for table in (events, searches):
            for rows in in_batches(_rows(table, workspace, microseconds(now))):
                store.add(rows)


def _rows(table: pa.Table, workspace: Workspace, now: int) -> Iterator[Row]:
    for batch in table.to_batches(10_000):
        for cells in batch.to_pylist():
            if "query" in cells or cells["item_id"]:
                yield _row(cells, workspace.settings.areas, now)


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
