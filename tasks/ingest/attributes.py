"""Merges the items or the users into one file, with one row for each id."""

import re
from pathlib import Path

from duckdb import DuckDBPyConnection

from okaeri.errors import InputError
from okaeri.tasks.ingest.columns import name_key, named, ranked
from okaeri.tasks.ingest.names import (
    LIST_NAMES,
    PARENT_KEYS,
    PRODUCT_KEYS,
    PROSE_NAMES,
    ROW_TYPES,
    VARIANT_ROWS,
)
from okaeri.tasks.ingest.snapshots import keep_newest_snapshot
from okaeri.tasks.ingest.sources import ParsedSource
from okaeri.tasks.ingest.table import literal, parquet, quoted, write_parquet
from okaeri.tasks.runtime.cache import CachedTable, Facts


def merge(source: ParsedSource) -> CachedTable:
    """Return one row for each id, in the order of the files."""
    origin = source.origin
    if origin.kind == "items" and not origin.from_events:
        keep_newest_snapshot(source)
    merged = source.cache.table(
        "merged", [source.keys, origin.areas], lambda to: _write(source, to)
    )
    if not origin.from_events:
        if not merged.facts["rows"]:
            raise InputError(f"{origin.name} has no {origin.kind} in it. Export it again.")
        source.skipped.update(merged.facts["skipped"])
    return merged


def _write(source: ParsedSource, out: Path) -> Facts:
    origin, connection = source.origin, source.reader.connection
    key, rows = origin.columns[0], parquet(source.paths)
    others = [name for name in connection.sql(f"from {rows}").columns if name not in origin.columns]
    connection.execute(f"""
        create or replace table merged as select *, file_index, file_row_number from {rows}""")
    is_catalogue = origin.kind == "items" and not origin.from_events
    if is_catalogue:
        _inherit(connection, others)
    [(read, with_id, ids)] = connection.sql(
        f"select count(*), count({key}), count(distinct {key}) from merged"
    ).fetchall()
    if ids < read:
        query = _overridden(others) if is_catalogue else _one_row_each(key, origin.from_events)
        connection.execute(f"create or replace table merged as {query}")
    if origin.from_events:
        others = [name for name in others if not name.startswith("item_")]
    cells = _attributes(source, others) if others else {}
    selected = [*origin.columns, *(f"{cell} as {quoted(name)}" for name, cell in cells.items())]
    query = f"select {', '.join(selected)} from merged order by file_index, file_row_number"
    return {
        "rows": write_parquet(connection, query, out),
        "attributes": list(cells),
        "skipped": {"no item": read - with_id, "repeated id": with_id - ids},
    }


def _inherit(connection: DuckDBPyConnection, others: list[str]) -> None:
    """Fill the empty cells of each variant's row from its product's row."""
    ids = ["item_id", *(name for group in ranked("items", "item_id", others) for name in group)]
    # Each link is a variant's key, and the keys by which a product's row answers to it.
    links = [
        (f"if(variant.title is null, variant.{quoted(name)}, null)", [name])
        for name in named(others, PRODUCT_KEYS)
    ]
    links += [
        (f"regexp_replace(variant.{quoted(name)}, '^id:', '')", ids)
        for name in named(others, PARENT_KEYS)
    ]
    for name in named(others, ROW_TYPES)[:1]:
        is_variant = f"lower({quoted(name)}) in {VARIANT_ROWS}"
        connection.execute(f"""
            create or replace table merged as
            select *, concat(file_index, ':', max(if({is_variant}, null, file_row_number)) over (
                partition by file_index order by file_row_number
            )) as _product_above
            from merged""")
        links.append(("variant._product_above", ["_product_above"]))
    filled = ", ".join(
        f"coalesce(variant.{name}, product.{name}) as {name}"
        for name in map(quoted, ("title", "listed_from", "listed_until", *others))
        if name not in map(quoted, ids)
    )
    for variant_key, product_keys in links:
        connection.execute(f"""
            create or replace table merged as
            with products as (
                select distinct on (_product_key) *
                from (
                    select *, unnest([{", ".join(map(quoted, product_keys))}]) as _product_key
                    from merged where title is not null
                )
                order by file_index desc, file_row_number
            )
            select variant.* replace ({filled})
            from merged as variant
            left join products as product on {variant_key} = product._product_key""")


def _overridden(others: list[str]) -> str:
    """Return a query in which an item's later rows override the cells that they fill."""
    later = "(file_index, coalesce(listed_from, 'infinity'), file_row_number)"
    names = map(quoted, ("title", "listed_from", "file_index", "file_row_number", *others))
    return f"""
        select
            item_id,
            {", ".join(f"arg_max(merged.{name}, _order) as {name}" for name in names)},
            -- An item that is listed again does not keep the end of its earlier listing.
            arg_max_null(listed_until, _order)
                filter (coalesce(merged.listed_from, listed_until) is not null) as listed_until
        from (select *, row_number() over (order by {later}) as _order from merged) as merged
        where item_id is not null
        group by item_id"""


def _one_row_each(key: str, from_events: bool) -> str:
    """Return a query for a user's last row, or for the first sighting of an item in a log."""
    order = "listed_from, file_index, file_row_number"
    if not from_events:
        order = "file_index desc, file_row_number desc"
    return f"select distinct on ({key}) * from merged where {key} is not null order by {order}"


def _attributes(source: ParsedSource, names: list[str]) -> dict[str, str]:
    """Return the SQL for each attribute of `merged`. An empty column is kept only as an area."""
    connection, origin = source.reader.connection, source.origin
    connection.table("merged").select(*map(quoted, names)).create_view("attributes")
    commas = any(table.facts["commas"] for table in source.tables.values())
    styles = source.reader.database.records("ingest/attribute_styles", commas=commas)
    by_name = {style["name"]: style for style in styles}
    cells = {}
    for name in names:
        may_be_list = origin.kind == "items" and name not in origin.areas
        if style := by_name.get(name):
            separator = _separator(style, commas) if may_be_list else None
            if separator is not None:
                cells[name] = f"as_list({quoted(name)}, {literal(separator)})"
            elif style["is_number"]:
                cells[name] = f"as_figure({quoted(name)}, {style['has_decimal_commas']})"
            else:
                cells[name] = quoted(name)
        elif name in origin.areas:
            cells[name] = quoted(name)
    return cells


def _separator(style: Facts, commas: bool) -> str | None:
    """Return what separates a column's values: "" for JSON alone, and None if it has no lists."""
    key = name_key(style["name"])
    is_plural = re.search(LIST_NAMES, key) and not (commas and style["is_number"])
    if is_plural or not (style["is_number"] or re.search(PROSE_NAMES, key)):
        for separator in style["separators"]:
            if is_plural or separator in ("|", *style["proven_separators"]):
                return separator
    return "" if style["has_json_lists"] else None
