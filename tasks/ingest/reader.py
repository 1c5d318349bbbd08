"""One file in, one Parquet part out, with the facts about what was left out."""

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
from okaeri.errors import InputError
from okaeri.events import EVENT_NAMES
from okaeri.tasks.ingest.cache import Facts
from okaeri.tasks.ingest.formats import open_table
from okaeri.tasks.ingest.names import OPTIONAL, REQUIRED, fold
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import EXAMPLES, FileTable, literal, quoted, write_parquet

UNREADABLE = {
    "unreadable time": "the time is missing, or in no known form",
    "unreadable id": "an id is over 512 bytes long, or was rounded to a form such as 1.2E+15",
    "unreadable dwell": "the dwell is not a number of seconds",
    "unreadable amount": "the quantity or the price is not a number",
    "query too long": "the query is over 1,000 characters long",
}
_GA4 = {"event_name", "event_timestamp", "event_params", "user_pseudo_id"}


@dataclass
class Opened:
    """A file, with its columns recognised."""

    table: FileTable
    form: str
    """`plain`, or what made rows of the file's own: `ga4` or `sql`."""
    names: list[str]
    columns: dict[str, str]
    extras: list[str]
    parsed: str
    """A query for our columns, the others in the list `extras`, and `fault`. It is slow to plan,
    so it is no view, which would be planned once more."""

    def first_faults(self, faults: list[str]) -> list[tuple[str, str]]:
        """The place and the fault of the first few rows that have one of these."""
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
    database: sql.Database
    timezone: str
    _faults: Counter[str] = field(default_factory=Counter)
    _lock: Lock = field(default_factory=Lock)

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Made ready on first use, which a run on unchanged files never comes to."""
        connection: Any = self.database.connection
        connection.create_function(
            "tally", self._tally, ["varchar"], "boolean", type="arrow", side_effects=True
        )
        connection.execute("set variable missing = ['']")
        return connection.execute(sql.text("ingest/cells") + sql.text("ingest/times"))

    @contextmanager
    def open(self, origin: Origin, file: Path, scratch: Path) -> Iterator[Opened]:
        with open_table(self.connection, origin, file, scratch) as table:
            self._set_variables(origin, table)
            form = self._make_source(origin)
            names = self.connection.table("source").columns
            columns = origin.recognise(names, table.label)
            extras = origin.extras(names, columns)
            cells = [
                f"{quoted(columns[ours]) if ours in columns else 'null::bit'} as {ours}"
                for ours in (*REQUIRED[origin.kind], *OPTIONAL[origin.kind])
            ]
            listed = [f"{quoted(name)}::varchar" if name else "null" for name in extras.values()]
            self.connection.execute(f"""
                set variable time_header = {literal(columns.get("timestamp", ""))};
                create or replace view cells as
                select {", ".join(cells)}, [{", ".join(listed)}]::varchar[] as extras from source
            """)
            if form == "plain":
                table.refuse_cut_cell(columns)
            yield Opened(
                table, form, names, columns, list(extras), sql.text(f"ingest/{origin.kind}")
            )

    def write_part(self, origin: Origin, opened: Opened, out: Path) -> Facts:
        self._faults.clear()
        extras = (f", extras[{i}] as {quoted(name)}" for i, name in enumerate(opened.extras, 1))
        # One pass both keeps the good rows and counts the others.
        usable = f"""
            select * exclude (extras, fault) {"".join(extras)} from ({opened.parsed})
            where case when fault is null then true else tally(fault) end"""
        with _blaming_sql(origin):
            rows = write_parquet(self.connection, usable, out)
        self._faults["unreadable row"], examples = opened.table.rejects()
        if self._faults.keys() & UNREADABLE.keys():
            found = opened.first_faults(list(UNREADABLE))
            examples += [f"{place}: {UNREADABLE[fault]}" for place, fault in found]
        del self._faults["blank"]
        return {
            "rows": rows,
            "days": self.days(out) if "timestamp" in opened.columns else {},
            "faults": dict(sorted((+self._faults).items())),
            "examples": examples[:EXAMPLES],
            "form": opened.form,
            "names": opened.names,
            "columns": opened.columns,
            "commas": opened.table.decimal_commas,
        }

    def days(self, part: Path) -> dict[str, int]:
        return dict(self.database.run("ingest/days", part=part).fetchall())

    def run_sql(self, origin: Origin, out: Path) -> None:
        """Keep the rows of a source that is SQL alone, to be read like any file."""
        self.connection.execute("set file_search_path = ?", [str(origin.root)])
        with _blaming_sql(origin):
            write_parquet(self.connection, self._users_query(origin), out)
        self.connection.execute("reset file_search_path")

    def _make_source(self, origin: Origin) -> str:
        names = set(self.connection.table("file").columns)
        form, query = "plain", "from file"
        if origin.source.sql and origin.source.path:
            form, query = "sql", self._users_query(origin)
        elif names >= _GA4 and origin.kind in ("events", "searches", "items"):
            form, query = "ga4", sql.text(f"ingest/ga4_{origin.kind}")
            if "items" not in names:  # BigQuery leaves empty fields out of JSON.
                query = query.replace("from file", "from (select *, '[]' as items from file)")
        with _blaming_sql(origin):
            self.connection.execute(f"create or replace view source as {query}")
        return form

    def _users_query(self, origin: Origin) -> str:
        query = (origin.source.sql or "").strip().rstrip(";") + "\n"
        with _blaming_sql(origin):
            statements = self.connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError(f"The sql of [{origin.kind}] must be one `select`.")
        return query

    def _set_variables(self, origin: Origin, table: FileTable) -> None:
        source = origin.source
        click = source.event_names.get("click", "click")
        names = {name: click if event == "click" else event for name, event in EVENT_NAMES.items()}
        names |= source.event_names
        meanings = {fold(name): event for name, event in names.items()}
        self.connection.execute(
            "set variable event_names = map(?, ?)", [list(meanings), list(meanings.values())]
        )
        for variable, value, kind in (
            ("view_names", [name for name in names if meanings[fold(name)] == "view"], "varchar[]"),
            ("default_kind", source.event, "varchar"),
            ("missing", list(source.missing), "varchar[]"),
            ("zone", source.timezone if source.timezone != self.timezone else None, "varchar"),
            ("in_utc", self.timezone in ("UTC", "Etc/UTC"), "boolean"),
            ("date_order", source.date_order, "varchar"),
            ("tidy", not source.sql and table.is_tidy(), "boolean"),
            ("commas", table.decimal_commas, "boolean"),
        ):
            self.connection.execute(f"set variable {variable} = ?::{kind}", [value])

    def _tally(self, faults: Any) -> Any:
        with self._lock:
            for counted in faults.value_counts().to_pylist():
                fault = counted["values"]
                if len(self._faults) > 1000 and fault.startswith("event:"):
                    fault = fault if fault in self._faults else "event:(others)"
                self._faults[fault] += counted["counts"]
        return faults.is_null()


@contextmanager
def _blaming_sql(origin: Origin) -> Iterator[None]:
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException) as error:
        if not origin.source.sql:
            raise
        quotes_rows = isinstance(error, duckdb.DataError | duckdb.InvalidInputException)
        cause = str(error).partition(":" if quotes_rows else "\n")[0]
        raise InputError(f"The sql of [{origin.kind}] failed: {cause}") from None
