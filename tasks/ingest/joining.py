"""Makes one log of all the sources of events, or of searches."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from okaeri import sql
from okaeri.tasks.ingest.item_map import map_items
from okaeri.tasks.ingest.orders import drop_cancelled, settle_orders
from okaeri.tasks.ingest.sources import ParsedSource
from okaeri.tasks.ingest.table import parquet, write_parquet
from okaeri.tasks.ingest.trimming import trim
from okaeri.tasks.runtime.cache import Facts
from okaeri.workspace import Workspace


def join_sources(workspace: Workspace, sources: list[ParsedSource]) -> ParsedSource:
    """Return the rows of all sources, each once. Each table's fact `source` says whose it is."""
    first = sources[0]
    log = ParsedSource(first.origin, first.reader, first.cache, report=dict(first.report))
    for place, source in enumerate(sources):
        if item_map := source.origin.source.item_map:
            map_items(workspace, source, item_map)
        for label, table in source.tables.items():
            unique = f"{label} (source {place + 1})" if label in log.tables else label
            log.tables[unique] = replace(table, facts=table.facts | {"source": place})
        log.links += source.links
        log.skipped += source.skipped
        log.warnings += source.warnings
    for source in sources[1:]:
        for topic in ("files", "empty_files", "unreadable"):
            log.report[topic] = log.report[topic] + source.report[topic]
        unused = Counter(log.report["unused_events"]) + Counter(source.report["unused_events"])
        log.report["unused_events"] = dict(unused)
    # First, since an order's newest status may be in a row that repeats an earlier file's.
    drop_cancelled(log)
    trim(log, workspace.now().date())
    settle_orders(log)
    return log


def join_links(logs: list[ParsedSource]) -> Path | None:
    """Return each pair of a cookie and a login with its first time, if there is a pair."""
    if not (paths := [path for log in logs for path in log.links]):
        return None

    def write(out: Path) -> Facts:
        connection = logs[0].reader.database.connection
        connection.execute(f"create or replace view rows as from {parquet(paths)}")
        return {"rows": write_parquet(connection, sql.text("ingest/links"), out)}

    links = logs[0].cache.table("links", [path.parent.name for path in paths], write)
    return links.path if links.facts["rows"] else None
