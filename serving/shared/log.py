"""The table in PostgreSQL that every machine appends to, and reads in one order."""

import json
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from okaeri.errors import InputError, OkaeriError
from okaeri.tasks.runtime.stores import open_database
from okaeri.workspace import Workspace

_MOST_READ = 20_000
_LOCK = int.from_bytes(b"okaeri")
_CREATE = """
    create table okaeri_log (
        id bigserial primary key, machine text not null, topic text not null,
        user_id text, anonymous_id text, body text not null,
        received_at timestamptz not null default now()
    )"""
_APPEND = """
    insert into okaeri_log (machine, topic, user_id, anonymous_id, body)
    select $1, $2, entry ->> 0, entry ->> 1, entry ->> 2
    from json_array_elements($3::json) with ordinality as sent (entry, number) order by number"""
_DELETE_PEOPLE = """
    with named as (select json_array_elements_text($1::json) as id)
    delete from okaeri_log
    where user_id in (select id from named) or anonymous_id in (select id from named)"""


class Entry(NamedTuple):
    id: int
    is_own: bool
    """Whether this workspace appended it."""
    topic: str
    body: Any


def append(
    workspace: Workspace,
    topic: str,
    rows: Iterable[tuple[str | None, str | None, object]],
    erasing: Sequence[str] = (),
) -> None:
    """Append rows of user id, cookie and body, and delete the entries of those in `erasing`."""
    # Each cell is JSON, since PostgreSQL's text cannot hold every character.
    cells = [[json.dumps(cell, default=str) for cell in row] for row in rows]
    with _database(workspace) as cursor:
        # Writers take turns, so that no entry appears behind one that a reader has passed.
        cursor.execute(f"select true from pg_advisory_xact_lock({_LOCK})")
        cursor.fetchall()
        if not _exists(cursor):
            cursor.execute(_CREATE)
        if erasing:
            cursor.execute(_DELETE_PEOPLE, [json.dumps(list(map(json.dumps, erasing)))])
        cursor.execute(_APPEND, [_machine(workspace), topic, json.dumps(cells)])


def read(workspace: Workspace, after: int) -> Iterator[list[Entry]]:
    """The entries after this id, some at a time. A log that was made anew is read whole."""
    with _database(workspace) as cursor:
        if not _exists(cursor):
            return
        cursor.execute("select last_value from okaeri_log_id_seq")
        if cursor.fetchall()[0][0] < after:
            after = 0
        own = _machine(workspace)
        while True:
            cursor.execute(
                "select id, machine, topic, body from okaeri_log "
                f"where id > {after:d} order by id limit {_MOST_READ}"
            )
            found = cursor.fetchall()
            if found:
                yield [
                    Entry(at, by == own, topic, json.loads(body)) for at, by, topic, body in found
                ]
            if len(found) < _MOST_READ:
                return
            after = found[-1][0]


def prune(workspace: Workspace) -> None:
    """Delete the entries that are older than `keep_days`."""
    with _database(workspace) as cursor:
        if _exists(cursor):
            age = f"interval '{workspace.settings.service.keep_days:d} days'"
            cursor.execute(f"delete from okaeri_log where received_at < now() - {age}")


@contextmanager
def _database(workspace: Workspace) -> Iterator[Any]:
    url = str(workspace.settings.service.database_url)
    limits = "connect_timeout=3&tcp_user_timeout=10000&"
    address, _, options = url.partition("?")
    try:
        with open_database(f"{address}?{limits}{options}".rstrip("&")) as cursor:
            yield cursor
    except InputError as error:
        # The fault is never that of the request which happens to meet it.
        raise OkaeriError(str(error)) from None


def _exists(cursor: Any) -> bool:
    cursor.execute("select to_regclass('okaeri_log') is not null")
    return cursor.fetchall()[0][0]


def _machine(workspace: Workspace) -> str:
    return f"{socket.gethostname()}:{workspace.root.as_uri()}"
