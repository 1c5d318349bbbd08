"""Translates a source's item ids, such as those of variants into those of their products."""

from pathlib import Path

from okaeri import sql
from okaeri.errors import InputError
from okaeri.settings.sources import ItemMap, Source
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.sources import ParsedSource, read_source
from okaeri.tasks.ingest.table import parquet, write_parquet
from okaeri.tasks.runtime.cache import Facts
from okaeri.tasks.runtime.digests import digest
from okaeri.workspace import Workspace


def map_items(workspace: Workspace, events: ParsedSource, item_map: ItemMap) -> None:
    """Replace each item id that the map holds. The other ids stay as they are."""
    origin = Origin("item_map", _source(workspace, item_map), workspace.root)
    read = read_source(workspace, origin, events.reader, events.cache)

    def write(out: Path) -> Facts:
        connection = events.reader.connection
        connection.execute(f"""
            create or replace view rows as
            select *, file_index as file, file_row_number as row from {parquet(read.paths)}""")
        rows = write_parquet(connection, sql.text("ingest/item_pairs"), out)
        return {"rows": rows, "content": digest(connection.read_parquet(str(out)).fetchall())}

    pairs = events.cache.table("pairs", read.keys, write)
    if not pairs.facts["rows"]:
        raise InputError(f"{origin.name} has no row with both ids of the item_map. Check it.")

    def mapped(rows: Path) -> str:
        return f"""
            select events.* replace (coalesce(pairs.item_id, events.item_id) as item_id)
            from {parquet([rows])} as events
            left join {parquet([pairs.path])} as pairs on events.item_id = pairs.mapped_id
            order by events.file_row_number"""

    for label in events.tables:
        # A feed changes every day, but the log is rewritten only when its pairs of ids do.
        events.rewrite(label, pairs.facts["content"], mapped)


def _source(workspace: Workspace, item_map: ItemMap) -> Source:
    items = workspace.settings.items
    source = items if items and not item_map.path else Source(path=item_map.path)
    columns = {"mapped_id": item_map.from_column}
    if to_column := item_map.to_column or source.columns.get("item_id"):
        columns["item_id"] = to_column
    return source.model_copy(update={"columns": columns})
