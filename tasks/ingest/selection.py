"""Decides which rows a file stands for: its own, or those that a query makes of them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from okaeri import sql
from okaeri.errors import InputError
from okaeri.tasks.ingest.columns import candidates, lacking
from okaeri.tasks.ingest.names import GA4_FIELDS, GA4_SIGNS
from okaeri.tasks.ingest.nested import flattened
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.table import write_parquet


def make_source(connection: duckdb.DuckDBPyConnection, origin: Origin) -> str:
    """Make the view `source` from the view `file`, with one row for each of ours.

    Return its form: `plain`, or what made other rows of the file's: `sql`, `ga4` or `nested`.
    """
    form, query = "plain", "from file"
    if origin.source.sql and origin.source.path and not origin.source.is_database:
        form, query = "sql", _users_query(connection, origin)
    with blaming_sql(origin):
        connection.execute(f"create or replace view selected as {query}")
    names, query = connection.table("selected").columns, "from selected"
    is_lacking = origin.is_log and lacking(origin, candidates(origin, names))
    if origin.from_events or (is_lacking and set(names) >= GA4_SIGNS):
        padding = "".join(f", null::varchar as {name}" for name in GA4_FIELDS if name not in names)
        connection.execute(f"create or replace view ga4 as select * {padding} {query}")
        form, query = "ga4", sql.text(f"ingest/ga4_{origin.kind}")
    elif form == "plain" and (is_lacking or names_nested_column(origin)):
        form, query = "nested", flattened(connection)
    connection.execute(f"create or replace view source as {query}")
    return form


def select_by_sql(connection: duckdb.DuckDBPyConnection, origin: Origin, out: Path) -> None:
    """Write the rows of a source that is SQL alone, to be read like any file."""
    connection.execute("set file_search_path = ?", [str(origin.root)])
    with blaming_sql(origin):
        write_parquet(connection, _users_query(connection, origin), out)
    connection.execute("reset file_search_path")


def names_nested_column(origin: Origin) -> bool:
    """Whether a log's settings choose a column such as `properties.sku`."""
    return origin.is_log and any("." in name for name in origin.source.columns.values())


@contextmanager
def blaming_sql(origin: Origin) -> Iterator[None]:
    """Report DuckDB's errors as faults of the source's `sql`, if it has one."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError, duckdb.IOException) as error:
        if not origin.source.sql:
            raise
        quotes_rows = isinstance(error, duckdb.DataError | duckdb.InvalidInputException)
        cause = str(error).partition(":" if quotes_rows else "\n")[0]
        raise InputError(f"The sql of [{origin.kind}] failed: {cause}") from None


def _users_query(connection: duckdb.DuckDBPyConnection, origin: Origin) -> str:
    query = (origin.source.sql or "").strip().rstrip(";") + "\n"
    with blaming_sql(origin):
        statements = connection.extract_statements(query)
        [(tree,)] = connection.execute("select json_serialize_sql(?)", [query]).fetchall()
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise InputError(f"The sql of [{origin.kind}] must be one `select`.")
    is_parsed = not json.loads(tree)["error"]
    if origin.source.path and is_parsed and not re.search(r'(?i)"table_name":"file"', tree):
        raise InputError(
            f"The sql of [{origin.kind}] does not read {origin.name}. Select `from file`, "
            "or take out `path` so that the query reads its own files."
        )
    return query
