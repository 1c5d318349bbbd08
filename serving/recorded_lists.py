"""Records the lists that were served, so that `okaeri results` can credit events to them."""

import logging
import secrets
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from threading import Lock
from typing import NamedTuple

from pydantic_core import to_json

from okaeri.errors import OkaeriError
from okaeri.serving.ab_test import Arm, all_tests
from okaeri.serving.exposures import Exposures, Logins
from okaeri.serving.shared import log as shared_log
from okaeri.serving.sqlite import insert_rows
from okaeri.serving.visitor_store import VisitorStore, in_batches
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

ID_PATTERN = "r[0-9a-f]{20}"
"""What `new_recommendation_id` returns."""
MOST_WAITING_BYTES = 64 << 20
"""About how much memory a process gives to lists that it has not been able to write."""


class ServedList(NamedTuple):
    recommendation_id: str
    timestamp: datetime
    """On the workspace's wall clock."""
    user_id: str | None
    anonymous_id: str | None
    placement: str
    """The placement that was asked for, whatever the arm answered with."""
    arm: Arm | None
    version: str
    item_ids: Sequence[str]


def new_recommendation_id() -> str:
    # The letter keeps spreadsheets from reading an id such as 12e345 as a number.
    return "r" + secrets.token_hex(10)


class RecordedLists(VisitorStore):
    """One row for each list served in the last `service.keep_days` days.

    As in the event log, `user_id` is the login, or else the cookie. It is null for a guest.
    """

    name, columns = "lists", ServedList._fields
    schema = """
        create table lists (
            recommendation_id text not null, timestamp text not null,
            user_id text, anonymous_id text, placement text not null, arm text,
            version text not null, item_ids text not null
        );
        create index lists_by_time on lists (timestamp)"""

    def __init__(self, workspace: Workspace, patience: float = 30) -> None:
        super().__init__(workspace.root / "live" / "lists.sqlite", patience)
        self._workspace = workspace

    def add(self, lists: Iterable[ServedList]) -> None:
        """Write the lists now."""
        for some in in_batches(lists):
            self.insert(list(map(_row, some)))

    def insert(self, rows: list[_Row]) -> None:
        """Write the rows to the shared database if there is one, from which they come back."""
        if self._workspace.settings.service.database_url:
            shared_log.append(self._workspace, "lists", ((row[2], row[3], row) for row in rows))
        else:
            self.insert_here(rows)

    def insert_here(self, rows: list[_Row]) -> None:
        with self.transaction(write=True) as connection:
            insert_rows(connection, "insert into lists {rows}", rows)

    def prune(self) -> None:
        """Delete what is older than `keep_days`, in short transactions."""
        oldest = self._workspace.now() - timedelta(days=self._workspace.settings.service.keep_days)
        query = "select timestamp from lists where timestamp < ? order by timestamp limit 5000"
        while times := self.select(query, str(oldest)):
            with self.transaction(write=True) as connection:
                connection.execute("delete from lists where timestamp <= ?", [times[-1]])


class ListRecorder:
    """Holds lists in memory until another thread writes them, so that no request waits."""

    def __init__(self, workspace: Workspace) -> None:
        self._store, self._writing = RecordedLists(workspace, patience=1), Lock()
        self._waiting: deque[_Row] = deque()
        # One counter for each thread, so that `add` needs no lock.
        self._bytes_added = self._bytes_written = 0
        self.problem: str | None = None
        """Why the last `flush` failed."""

    def add(self, lists: Iterable[ServedList]) -> None:
        """Queue the lists. Those that do not fit in the queue are not recorded."""
        for row in map(_row, lists):
            if self._bytes_added - self._bytes_written < MOST_WAITING_BYTES:
                self._bytes_added += _size(row)
                self._waiting.append(row)

    def flush(self) -> None:
        """Write what is queued. After a failure it stays queued, and `problem` says why."""
        with self._writing:
            try:
                for some in in_batches(self._waiting.copy()):
                    self._store.insert(some)
                    self._bytes_written += sum(_size(self._waiting.popleft()) for _ in some)
                self.problem = None
            except OkaeriError as error:
                if self.problem is None:
                    log.warning("%s Served lists wait in memory.", error)
                self.problem = f"{error} Served lists are not being recorded."


class Erased(NamedTuple):
    lists: int
    exposures: int


def erase(workspace: Workspace, ids: list[str]) -> Erased:
    """Erase these logins and cookies from the recorded lists and from every A/B test.

    A cookie that these stores have seen with one of the logins, and with no other, goes too.
    """
    tests = all_tests(workspace)
    lists, logins = RecordedLists(workspace), [Logins(workspace, test) for test in tests]
    owners: dict[str, set[str]] = {}
    for store in (lists, *logins):
        for batch in store.stream("anonymous_id <> user_id"):
            pairs = batch["anonymous_id"].to_pylist(), batch["user_id"].to_pylist()
            for cookie, login in zip(*pairs, strict=True):
                owners.setdefault(cookie, set()).add(login)
    named = set(ids)
    ids = [*named, *(cookie for cookie, seen_with in owners.items() if seen_with <= named)]

    def erase_from(store: VisitorStore) -> int:
        with closing(store):
            return store.erase_visitors(ids)

    erased = Erased(erase_from(lists), sum(erase_from(Exposures(workspace, t)) for t in tests))
    for store in logins:
        erase_from(store)
    return erased


_Row = tuple[str | None, ...]


def _row(served: ServedList) -> _Row:
    item_ids = to_json(served.item_ids).decode()
    visitor = served.user_id or served.anonymous_id
    return (served.recommendation_id, str(served.timestamp), visitor, *served[3:-1], item_ids)


def _size(row: _Row) -> int:
    return 60 * len(row) + sum(map(len, filter(None, row)))
