"""Drops cancelled orders, counts the others once, and spells out the return of a whole order."""

from dataclasses import replace
from pathlib import Path

from okaeri import sql
from okaeri.tasks.ingest.sources import ParsedSource
from okaeri.tasks.ingest.table import parquet, write_parquet
from okaeri.tasks.ingest.trimming import (
    drop_empty,
    drop_repeats,
    find_repeats,
    keep_rows,
    labels_with,
)
from okaeri.tasks.runtime.cache import Facts

_IS_WHOLE_RETURN = "event = 'return' and item_id is null"


def drop_cancelled(log: ParsedSource) -> None:
    """Remove each order whose status says that it was no purchase, from every source."""
    if labels_with(log, "order_status") and (labels := labels_with(log, "order_id")):
        columns = f"{_source(log, labels)}, user_id, order_id, event"
        scope = "order_id is not null and event in ('conversion', 'return', 'cancelled')"
        found = find_repeats(log, "cancelled_orders", labels, columns, scope)
        drop_repeats(log, [found], "cancelled order")


def settle_orders(log: ParsedSource) -> None:
    """Remove orders that were sent again, and give each return an item."""
    if not (labels := labels_with(log, "order_id")):
        return
    columns = f"""
        {_source(log, labels)}, user_id, anonymous_id,
        hash(order_id, event) as order_key, hash(order_id, event, item_id) as key"""
    scope = "order_id is not null and event in ('conversion', 'return')"
    repeats = find_repeats(log, "repeated_orders", labels, columns, scope)
    drop_repeats(log, [repeats], "repeated order")
    _spell_out_returns(log, labels)
    drop_empty(log)


def _source(log: ParsedSource, labels: list[str]) -> str:
    """The SQL for a column with the number of each row's source."""
    sources = [log.tables[label].facts["source"] for label in labels]
    return f"{sources}[file_index::bigint + 1] as source"


def _spell_out_returns(log: ParsedSource, labels: list[str]) -> None:
    """Replace each return that names only an order by a return of each of the order's lines."""
    paths = [log.tables[label].path for label in labels]

    def write(out: Path) -> Facts:
        connection = log.reader.database.connection
        connection.execute(f"""
            create or replace table whole_returns as
            select file_index, user_id, order_id, timestamp from {parquet(paths)}
            where {_IS_WHOLE_RETURN};
            create or replace view rows as from {parquet(paths)}""")
        files = connection.sql(
            "select distinct file_index from whole_returns order by 1"
        ).fetchall()
        rows = write_parquet(connection, sql.text("ingest/returned_lines"), out)
        [(orders,)] = connection.sql(
            f"select count(distinct order_id) from {parquet([out])}"
        ).fetchall()
        return {"rows": rows, "days": log.reader.days(out), "orders": orders, "files": files}

    lines = log.cache.table("returned", [path.stem for path in paths], write)
    for (file,) in lines.facts["files"]:
        label = labels[file]
        log.skipped["no item"] += keep_rows(log, label, f"not ({_IS_WHOLE_RETURN})", "returns")
        log.tables["(returned orders)"] = replace(
            lines, facts=log.tables[label].facts | lines.facts
        )
    log.skipped["no item"] -= lines.facts["orders"]
