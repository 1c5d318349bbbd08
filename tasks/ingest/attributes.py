"""The items or the users as one file, with one row for each id, in the order that they came."""

from pathlib import Path

from okaeri.errors import InputError
from okaeri.tasks.ingest.cache import Entry, Facts
from okaeri.tasks.ingest.names import OPTIONAL, REQUIRED
from okaeri.tasks.ingest.parts import Parts
from okaeri.tasks.ingest.table import parquet, quoted, write_parquet


def merge(parts: Parts) -> Entry:
    kind = parts.origin.kind
    read = sum(entry.facts["rows"] for entry in parts.entries.values())
    if not read:
        raise InputError(f"{parts.origin.name} has no {kind} in it. Export it again.")
    merged = parts.shelf.entry(["merged", parts.keys], lambda out: _write(parts, out))
    if parts.report["form"] != "ga4" and read > merged.facts["rows"]:
        parts.skipped["repeated id"] = read - merged.facts["rows"]
    return merged


def _write(parts: Parts, out: Path) -> Facts:
    kind, connection = parts.origin.kind, parts.reader.connection
    ours = [*REQUIRED[kind], *OPTIONAL[kind]]
    # The last file's row stands, and the latest listing; GA4's is the first sighting.
    precedence = "file_index desc" + (", listed_from desc" if kind == "items" else "")
    if parts.report["form"] == "ga4":
        precedence = "listed_from, file_index"
    rows = parquet(parts.paths)
    others = [name for name in connection.sql(f"from {rows}").columns if name not in ours]
    connection.execute(f"""
        create or replace table merged as from {rows}
        qualify 1 = row_number() over (
            partition by {ours[0]} order by {precedence}, {", ".join(map(quoted, ours + others))}
        )
        order by file_index, file_row_number""")
    cells = {}
    if others:
        connection.execute(
            f"create or replace view attributes as select * exclude ({', '.join(ours)}) from merged"
        )
        commas = any(entry.facts["commas"] for entry in parts.entries.values())
        [filled] = connection.sql("select count(columns(*)) from attributes").fetchall()
        cells = {
            name: quoted(name)
            for name, count in zip(others, filled, strict=True)
            if count or name in parts.origin.areas
        }
        for name, style in parts.reader.database.run(
            "ingest/number_styles", commas=commas
        ).fetchall():
            cells[name] = (
                f"coalesce(plain_number(half_width({cells[name]}), {style}), {cells[name]})"
            )
    selected = [*ours, *(f"{cell} as {quoted(name)}" for name, cell in cells.items())]
    count = write_parquet(connection, f"select {', '.join(selected)} from merged", out)
    return {"rows": count, "attributes": list(cells)}
