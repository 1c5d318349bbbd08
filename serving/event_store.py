"""The events and searches that the site has posted. Training never reads them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

import pyarrow as pa

from okaeri.events import CONVERSION, KINDS, RETURN
from okaeri.models.core.live import SEARCH
from okaeri.models.core.request import MAX_LIST
from okaeri.models.core.state import MOST_SEARCHES, microseconds
from okaeri.serving.posting import Posting, Row, rows_of
from okaeri.serving.sqlite import Store, insert_rows
from okaeri.workspace import Workspace

MOST_COOKIES = 10
"""How many of a login's newest cookies count."""
_ROWS_A_READ = 20_000

_SCHEMA = """
    create table posted (
        id integer primary key autoincrement,
        user_id text not null, anonymous_id text, kind text not null,
        timestamp integer not null, received_at integer not null,
        item_id text, query text, once text, areas text, session_id text, dwell_seconds real,
        order_id text, quantity real, price real, recommendation_id text,
        from_file integer not null default 0
    );
    create index by_user on posted (user_id, kind, timestamp);
    create index by_time on posted (timestamp);
    create unique index once on posted (user_id, kind, once) where once is not null;
    create table links (
        anonymous_id text, user_id text, timestamp integer not null, received_at integer not null,
        primary key (anonymous_id, user_id)
    ) without rowid;
    create index by_login on links (user_id, timestamp)"""

_MICROSECONDS = "strftime('%s', substr({0}, 1, 19)) * 1000000 + substr({0} || '.000000', 21, 6)"
_FROM_FORMAT_1 = f"""
    drop index by_user; drop index once; alter table posted rename to old; {_SCHEMA};
    insert into posted (
        user_id, kind, timestamp, received_at, item_id, query, once, areas, session_id,
        dwell_seconds
    )
    select
        user_id, '{SEARCH}', {_MICROSECONDS.format("timestamp")},
        {_MICROSECONDS.format("received_at")}, null, json_extract(body, '$.query'), event_id,
        nullif(json_remove(body, '$.query', '$.timestamp'), '{{}}'), null, null
    from old where kind = 'searches'
    union all
    select
        user_id, json_extract(body, '$.event'), {_MICROSECONDS.format("timestamp")},
        {_MICROSECONDS.format("received_at")}, json_extract(body, '$.item_id'), null,
        substr(event_id, 1, length(event_id) - length(json_extract(body, '$.event')) - 1), null,
        json_extract(body, '$.session_id'), json_extract(body, '$.dwell_seconds')
    from old where kind = 'events'
    order by 4;
    drop table old"""

_COLUMNS = ", ".join(Row._fields)
# `or ignore` alone would use up an id for each repeat, and the live counts go by ids.
_INSERT = f"""
    with sent ({_COLUMNS}) as ({{rows}})
    insert or ignore into posted ({_COLUMNS}) select * from sent where not exists (
        select 1 from posted indexed by once
        where user_id = sent.user_id and kind = sent.kind and once = sent.once
    )"""
_LINK = """
    insert into links {rows} on conflict do update
    set timestamp = excluded.timestamp where excluded.timestamp < timestamp"""

# An export may lack an order for good, and to apply a purchase or a return twice does no harm.
_LASTING = (CONVERSION.name, RETURN.name)
# Each kind has its own limit, so that views cannot push out a purchase.
_LIMITS = {name: MAX_LIST for name, kind in KINDS.items() if kind.learned_from}
_OF_VISITOR = " union all ".join(
    f"""select * from (
        select {_COLUMNS} from posted where user_id = ?1 and kind = '{kind}' and timestamp
        between {0 if kind in _LASTING else "?3" if kind == SEARCH else "?2"} and ?4
        order by timestamp desc, id desc limit {most})"""
    for kind, most in (_LIMITS | {SEARCH: MOST_SEARCHES}).items()
)

_LOG = pa.schema(
    dict.fromkeys(("user_id", "anonymous_id", "item_id"), pa.string())
    | {"timestamp": pa.timestamp("us"), "event": pa.string(), "order_id": pa.string()}
    | {"quantity": pa.float64(), "price": pa.float64(), "recommendation_id": pa.string()}
)
_ACTIVITY = pa.schema(
    dict.fromkeys(("user_id", "kind", "item_id", "query"), pa.string()) | {"timestamp": pa.int64()}
)


class EventStore(Store):
    """Posted rows in their order of arrival, and the cookies that they link to logins."""

    schema, migrations = _SCHEMA, (_FROM_FORMAT_1,)
    synchronous = "full"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace.root / "live" / "posted.sqlite")
        self._workspace = workspace

    def rows(self, posting: Posting) -> list[Row]:
        return rows_of(self._workspace, posting)

    def add(self, rows: list[Row]) -> None:
        """Store the rows. They are on disk when this returns."""
        with self.transaction(write=True) as connection:
            insert_rows(connection, _INSERT, rows)
            insert_rows(connection, _LINK, links_in(rows))

    def user_ids(self, since: date) -> list[str]:
        """The visitors who have a link, a purchase, a return, or any row from `since` on."""
        if not self.exists():
            return []
        query = f"""
            select user_id from posted indexed by by_user where timestamp >= ? or kind in {_LASTING}
            union select user_id from links union select anonymous_id from links"""
        with self.transaction() as connection:
            return [user_id for (user_id,) in connection.execute(query, [microseconds(since)])]

    def table(self, since: date) -> pa.RecordBatchReader:
        """The events from `since` on, with the columns of the event log."""
        query = """
            select user_id, anonymous_id, item_id, timestamp, kind, order_id, quantity, price,
                recommendation_id
            from posted where timestamp >= ? and item_id is not null and not from_file"""

        def batches() -> Iterator[pa.RecordBatch]:
            if self.exists():
                with self.transaction() as connection:
                    cursor = connection.execute(query, [microseconds(since)])
                    while rows := cursor.fetchmany(100_000):
                        yield pa.record_batch(list(zip(*rows, strict=True)), _LOG)

        return pa.RecordBatchReader.from_batches(_LOG, batches())

    def same_people(self, ids: list[str]) -> list[str]:
        """These ids, the logins of those that are cookies, and the cookies of those logins."""
        if not self.exists():
            return ids
        query = """
            with named as (select value from json_each(?)),
            unshared as (
                select anonymous_id, min(user_id) as user_id from links
                group by anonymous_id having count(*) = 1
            ),
            logins as (
                select value from named
                union select user_id from unshared where anonymous_id in named
            )
            select value from logins
            union select anonymous_id from unshared where user_id in logins"""
        with self.transaction() as connection:
            return [found for (found,) in connection.execute(query, [json.dumps(ids)])]

    def erase_people(self, ids: list[str]) -> int:
        """Delete the links and the rows of these ids, and count the rows."""
        if self.exists():
            named = "with named as (select value from json_each(?))"
            with self.transaction(write=True) as connection:
                for change in (
                    "delete from links where user_id in named or anonymous_id in named",
                    # A shared cookie also stands in the rows of other people, which stay.
                    "update posted set anonymous_id = null where anonymous_id in named",
                ):
                    connection.execute(f"{named} {change}", [json.dumps(ids)])
        return self.erase("posted", ids)

    def prune(self) -> None:
        """Delete what arrived more than `keep_days` ago, in short transactions."""
        if not self.exists():
            return
        oldest = self._workspace.now() - timedelta(days=self._workspace.settings.service.keep_days)
        for query in (
            """delete from posted
            where id in (select id from posted order by id limit 5000) and received_at < ?""",
            """delete from links where (anonymous_id, user_id) in
            (select anonymous_id, user_id from links where received_at < ? limit 5000)""",
        ):
            deleted = 1
            while deleted:
                with self.transaction(write=True) as connection:
                    deleted = connection.execute(query, [microseconds(oldest)]).rowcount


class Reader:
    """Looks visitors up within one transaction of the store."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._has_links = self._execute("select 1 from links limit 1").fetchone() is not None

    def rows(self, user_id: str, events_from: int, searches_from: int, until: int) -> list[Row]:
        """The visitor's rows that count for a list, the newest of each kind first."""
        found = self._execute(_OF_VISITOR, (user_id, events_from, searches_from, until))
        return list(map(Row._make, found))

    def logins_of(self, cookie: str, until: int) -> list[str]:
        """The cookie's logins. Two are enough to tell that it is shared."""
        query = "select user_id from links where anonymous_id = ? and timestamp <= ? limit 2"
        return self._linked(query, cookie, until)

    def cookies_of(self, login: str, until: int) -> list[str]:
        query = f"""
            select anonymous_id from links where user_id = ? and timestamp <= ?
            order by timestamp desc limit {MOST_COOKIES}"""
        return self._linked(query, login, until)

    def newest_id(self) -> int:
        return self._execute("select coalesce(max(id), 0) from posted").fetchone()[0]

    def erasures(self) -> int:
        """A number that changes whenever people are erased, because that rebuilds the file."""
        return self._execute("pragma schema_version").fetchone()[0]

    def activity(self, ids: range, events_from: int, searches_from: int) -> Iterator[pa.Table]:
        """Everybody's rows with these ids, in their order of arrival."""
        # Whole columns come as one row, since fetching waits for the GIL after each row.
        query = f"""
            select {", ".join(f"json_group_array({name})" for name in _ACTIVITY.names)} from posted
            where id between ? and ? and +timestamp >= iif(kind = '{SEARCH}', ?, ?)"""
        for start in ids[::_ROWS_A_READ]:
            last = min(start + _ROWS_A_READ, ids.stop) - 1
            columns = self._execute(query, (start, last, searches_from, events_from)).fetchone()
            yield pa.table(list(map(json.loads, columns)), schema=_ACTIVITY)

    def _linked(self, query: str, *values: object) -> list[str]:
        return [found for (found,) in self._execute(query, values)] if self._has_links else []


def links_in(rows: Iterable[Row]) -> list[tuple[str, str, int, int]]:
    """The cookie, login, time and time of arrival of each row that names both ids."""
    return [
        (row.anonymous_id, row.user_id, row.timestamp, row.received_at)
        for row in rows
        if row.anonymous_id and row.anonymous_id != row.user_id
    ]
