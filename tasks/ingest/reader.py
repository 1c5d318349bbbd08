"""Turns one file into Parquet with our columns, and notes what was left out."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import duckdb

from okaeri import sql
from okaeri.events import CLICK, EVENT_NAMES, VIEW
from okaeri.tasks.ingest import columns as naming
from okaeri.tasks.ingest.formats import open_table
from okaeri.tasks.ingest.names import CANCELLED, CURRENCIES
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.selection import blaming_sql, make_source
from okaeri.tasks.ingest.table import EXAMPLES, FileTable, parquet, quoted, write_parquet
from okaeri.tasks.ingest.zones import add_zone_functions
from okaeri.tasks.runtime.cache import Facts

UNREADABLE = {
    "unreadable time": "the time is missing, or in no known form",
    "unreadable id": "an id is over 512 bytes long, or was rounded to a form such as 1.2E+15",
    "unreadable dwell": "the dwell is not a number of seconds",
    "unreadable amount": "the quantity or the price is not a number",
    "query too long": "the query is over 1,000 characters long",
}
LINKS_FILE = "links.parquet"
"""Lies beside a log file's rows, if the file has both cookies and logins."""
_PAYLOAD = {"events": "event", "searches": "query"}


@dataclass
class OpenFile:
    """A file whose columns have been recognised."""

    table: FileTable
    form: str
    names: list[str]
    columns: dict[str, str]
    extras: list[str]
    parsed: str
    """A query for our columns, the others in the list `extras`, and `fault`. It is slow to plan,
    so it is no view, which would be planned once more."""

    def first_faults(self, faults: list[str]) -> list[tuple[str, str]]:
        """Return the place and the fault of the first few rows that have one of these."""
        found = self.table.connection.execute(
            f"""from (select row_number() over (), fault from ({self.parsed}))
            where list_contains(?, fault) limit {EXAMPLES}""",
            [faults],
        ).fetchall()
        rows = [row for row, _ in found]
        places = self.table.places(rows) if self.form == "plain" else []
        places += [f"row {row} of what was selected" for row in rows[len(places) :]]
        return [(place, fault) for place, (_, fault) in zip(places, found, strict=True)]


@dataclass
class Reader:
    """Reads one file at a time, on one connection."""

    database: sql.Database
    timezone: str
    _faults: Counter[str] = field(default_factory=Counter)
    _lock: Lock = field(default_factory=Lock)

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """The connection, with the macros for cells. A run on unchanged files never needs them."""
        connection: Any = self.database.connection
        connection.create_function(
            "tally", self._tally, ["varchar"], "boolean", type="arrow", side_effects=True
        )
        add_zone_functions(connection, self.timezone)
        codes = "|".join(CURRENCIES.split())
        connection.execute(f"set variable currency = '^({codes})|({codes})$'")
        connection.execute(
            "set variable cancelled = ?", [[*map(naming.name_key, CANCELLED.split())]]
        )
        connection.execute("set variable missing = ['']")
        return connection.execute(sql.text("ingest/cells") + sql.text("ingest/times"))

    @contextmanager
    def open(self, origin: Origin, file: Path, scratch: Path) -> Iterator[OpenFile]:
        """Make the view `cells`, which has the file's cells under our names."""
        with open_table(self.connection, origin, file, scratch) as table:
            self._set_source_variables(origin)
            form = make_source(self.connection, origin)
            source = self.connection.table("source")
            names, types = source.columns, dict(zip(source.columns, source.types, strict=True))
            columns = naming.recognise(origin, names, table.label)
            extras = naming.extra_columns(origin, names, columns)
            cells = [
                f"{quoted(columns[ours]) if ours in columns else 'null::bit'} as {ours}"
                for ours in origin.columns
            ]
            listed = [
                f"{quoted(name)}{'::json' * (types[name].id == 'list')}::varchar"
                if name
                else "null"
                for name in extras.values()
            ]
            zone = naming.implied_zone(origin, names, columns.get("timestamp", ""))
            self._set_variables(
                time_header=(columns.get("timestamp", ""), "varchar"),
                zone=(zone if zone != self.timezone else None, "varchar"),
                default_kind=(naming.implied_kind(origin, columns), "varchar"),
                tidy=(form == "plain" and table.is_tidy(), "boolean"),
                commas=(table.decimal_commas, "boolean"),
            )
            self.connection.execute(f"""
                create or replace view cells as
                select {", ".join(cells)}, [{", ".join(listed)}]::varchar[] as extras from source
            """)
            if form == "plain":
                table.refuse_cut_cell(columns)
            parsed = sql.text(f"ingest/{origin.kind}")
            yield OpenFile(table, form, names, columns, list(extras), parsed)

    def write_rows(self, origin: Origin, opened: OpenFile, out: Path) -> Facts:
        """Write the usable rows to `out`, and return the facts about the file."""
        self._faults.clear()
        has_links = origin.is_log and opened.columns.keys() >= {"user_id", "anonymous_id"}
        with blaming_sql(origin):
            rows = self._write(origin, opened, out, has_links)
        self._faults["unreadable row"], examples = opened.table.rejects()
        if self._faults.keys() & UNREADABLE.keys():
            found = opened.first_faults(list(UNREADABLE))
            examples += [f"{place}: {UNREADABLE[fault]}" for place, fault in found]
        del self._faults["blank"]
        return {
            "rows": rows,
            "named": self._with_item(out) if origin.kind == "events" else rows,
            "days": self.days(out) if "timestamp" in opened.columns else {},
            "faults": dict(sorted((+self._faults).items())),
            "examples": examples[:EXAMPLES],
            "form": opened.form,
            "names": opened.names,
            "columns": opened.columns,
            "commas": opened.table.decimal_commas,
            "has_links": has_links,
        }

    def days(self, rows: Path) -> dict[str, int]:
        """Return the number of rows on each day."""
        return dict(self.database.run("ingest/days", rows=rows).fetchall())

    def _with_item(self, rows: Path) -> int:
        return self.connection.sql(f"select count(item_id) from {parquet([rows])}").fetchall()[0][0]

    def _write(self, origin: Origin, opened: OpenFile, out: Path, has_links: bool) -> int:
        """Keep the good rows and count the others, in one pass over the file."""
        extras = "".join(f", extras[{i}] as {quoted(n)}" for i, n in enumerate(opened.extras, 1))
        is_link, blanked = "false", ""
        if has_links:
            # A row that is no event may still link a cookie to a login. It is kept for a moment.
            is_link, payload = "coalesce(anonymous_id != user_id, false)", _PAYLOAD[origin.kind]
            blanked = f"replace (if(fault is null, {payload}, null) as {payload})"
        kept = f"""
            select * exclude (extras, fault) {blanked} {extras} from ({opened.parsed})
            where case when fault is null then true else tally(fault) = {is_link} end"""
        rows = write_parquet(self.connection, kept, out)
        if has_links:
            both = out.rename(out.with_name("both.parquet"))
            self.connection.execute(f"create or replace view rows as from {parquet([both])}")
            write_parquet(self.connection, sql.text("ingest/links"), out.with_name(LINKS_FILE))
            if self._faults:
                rows = write_parquet(self.connection, f"from rows where {payload} not null", out)
                both.unlink()
            else:
                both.rename(out)
        return rows

    def _set_source_variables(self, origin: Origin) -> None:
        source = origin.source
        click = source.event_names.get(CLICK.name, CLICK.name)
        names = {name: click if kind == CLICK.name else kind for name, kind in EVENT_NAMES.items()}
        names |= source.event_names
        kinds = {naming.name_key(name): kind for name, kind in names.items()}
        # A name that is spelt as usual is found without making its key, which is slow.
        kinds = {name: kinds[naming.name_key(name)] for name in names} | kinds
        self.connection.execute(
            "set variable event_names = map(?, ?)", [list(kinds), list(kinds.values())]
        )
        views = [name for name in names if kinds[name] == VIEW.name]
        self._set_variables(
            view_names=(views, "varchar[]"),
            missing=(list(source.missing), "varchar[]"),
            date_order=(source.date_order, "varchar"),
        )

    def _set_variables(self, **variables: tuple[object, str]) -> None:
        for name, (value, kind) in variables.items():
            self.connection.execute(f"set variable {name} = ?::{kind}", [value])

    def _tally(self, faults: Any) -> Any:
        """Count the faults. The result is always true, and serves only to have SQL call this."""
        with self._lock:
            for counted in faults.value_counts().to_pylist():
                fault = counted["values"]
                if len(self._faults) > 1000 and fault.startswith("event:"):
                    fault = fault if fault in self._faults else "event:(others)"
                self._faults[fault] += counted["counts"]
        return faults.is_valid()
