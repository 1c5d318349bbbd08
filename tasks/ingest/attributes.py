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
    merged = parts.cache.entry(["merged", parts.keys], lambda out: _write(parts, out))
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
    cells = _attributes(parts, others) if others else {}
    selected = [*ours, *(f"{cell} as {quoted(name)}" for name, cell in cells.items())]
    count = write_parquet(connection, f"select {', '.join(selected)} from merged", out)
    return {"rows": count, "attributes": list(cells)}


def _attributes(parts: Parts, names: list[str]) -> dict[str, str]:
    """The SQL for each attribute of the table `merged`. Empty columns are none, but for areas."""
    connection = parts.reader.connection
    connection.table("merged").select(*map(quoted, names)).create_view("attributes")
    [counts] = connection.sql("select count(columns(*)) from attributes").fetchall()
    filled = dict(zip(names, counts, strict=True))
    cells = {name: quoted(name) for name in names if filled[name] or name in parts.origin.areas}
    commas = any(entry.facts["commas"] for entry in parts.entries.values())
    styles = parts.reader.database.run("ingest/number_styles", commas=commas).fetchall()
    return cells | {name: f"as_figure({cells[name]}, {style})" for name, style in styles}
