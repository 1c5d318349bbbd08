"""Writes rows as CSV, Parquet or JSON Lines."""

import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import BinaryIO, cast

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from okaeri.errors import InputError
from okaeri.files import atomic
from okaeri.settings.sources import is_database, is_url
from okaeri.tasks.runtime.stores import open_database, open_store, store_errors

# A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
# A signed number can run nothing, and neither can an id such as -xK3_a9, so these stay as they are.
_DEFUSE = r"""
create macro defused(text) as if(
    regexp_matches(text, '^(\s*[-=+@－＝＋＠]|[\t\r])')
    and not regexp_full_match(text, '[-+]\d+([.,]\d+)?|[\pL\pN_-]+'),
    '''' || text,
    text
)"""


def write_rows(batches: Iterable[pa.Table], out: Path | str, table: str | None = None) -> int:
    """Stream tables of one schema to a file, a URL or a database's `table`. Count the rows.

    The result appears whole or not at all. A wrong `out` is refused before any batch is taken.
    """
    if is_database(str(out)) != bool(table):
        raise InputError("Give --table together with an --out that begins with postgresql://.")
    if table:
        return _write_table(batches, str(out), table)
    write = _WRITERS.get(Path(out).suffix.lower())
    if write is None:
        raise InputError(f"Cannot write {out}: end its name with {', '.join(_WRITERS)}.")
    if is_url(url := str(out)):
        store, path = open_store(url)
        with NamedTemporaryFile() as copy:
            rows = write(batches, cast(BinaryIO, copy))
            copy.flush()
            with store_errors(url):
                store.put_file(copy.name, path)
        return rows
    if Path(out).is_dir():
        raise InputError(f"Cannot write {out}: it is a folder.")
    with atomic(Path(out)) as draft, draft.open("wb") as file:
        return write(batches, file)


def _write_table(batches: Iterable[pa.Table], url: str, table: str) -> int:
    """Replace a table's rows in one transaction. Its indexes, views and grants stay."""
    schema, _, name = table.rpartition(".")
    quoted = ".".join('"' + word.replace('"', '""') + '"' for word in filter(None, (schema, name)))
    rows, where = 0, {"db_schema_name": schema or None}
    with open_database(url) as cursor:
        for number, batch in enumerate(batches):
            if number == 0:
                cursor.adbc_ingest(name, batch[:0], "create_append", **where)
                cursor.execute(f"select * from {quoted} limit 0")
                if {column[0] for column in cursor.description} != set(batch.column_names):
                    raise InputError(
                        f"The table {table} has other columns than these rows, and is left alone. "
                        "Name another table, or drop this one."
                    )
                cursor.execute(f"delete from {quoted}")
            cursor.adbc_ingest(name, batch, "append", **where)
            rows += batch.num_rows
    return rows


def write_text(batches: Iterable[pa.Table], file: BinaryIO, form: str = "csv") -> int:
    """Write the rows as CSV or JSON Lines, and count them."""
    rows = 0
    with TemporaryDirectory() as folder, duckdb.connect() as connection:
        connection.execute(f"set enable_progress_bar = false; {_DEFUSE}")
        part = Path(folder, "part")
        for number, batch in enumerate(batches):
            if form == "csv":
                if number == 0:
                    names = batch.column_names
                    header = pa.table({f"c{i}": [name] for i, name in enumerate(names)})
                    file.write(_as_csv(connection, header, part).read_bytes())
                _as_csv(connection, batch, part)
            else:
                connection.register("batch", batch)
                connection.execute("copy batch to ? (format json)", [str(part)])
            with part.open("rb") as written:
                shutil.copyfileobj(written, file)
            rows += batch.num_rows
    return rows


def _as_csv(connection: duckdb.DuckDBPyConnection, batch: pa.Table, part: Path) -> Path:
    connection.register("batch", batch)
    cells = ", ".join(
        f"defused(#{place})" if str(kind) == "VARCHAR" else f"#{place}"
        for place, kind in enumerate(connection.table("batch").types, 1)
    )
    connection.execute(
        f"copy (select {cells} from batch) to ? (format csv, header false)", [str(part)]
    )
    return part


def _write_parquet(batches: Iterable[pa.Table], file: BinaryIO) -> int:
    batches = iter(batches)
    first = next(batches, pa.table({}))
    rows = first.num_rows
    # Dictionaries and statistics of text would take nearly half of the time, and save little.
    options = {"use_dictionary": ["rank"], "write_statistics": ["user_id"]}
    with pq.ParquetWriter(file, first.schema, **options) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch.cast(first.schema))
            rows += batch.num_rows
    return rows


_WRITERS: dict[str, Callable[[Iterable[pa.Table], BinaryIO], int]] = {
    ".csv": write_text,
    ".parquet": _write_parquet,
    ".jsonl": partial(write_text, form="json"),
}
