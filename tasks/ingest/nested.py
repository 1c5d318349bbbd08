"""Gives the fields of nested objects as columns, as trackers and shops' APIs export them."""

from duckdb import DuckDBPyConnection

from okaeri.tasks.ingest.columns import named
from okaeri.tasks.ingest.names import LINE_LISTS
from okaeri.tasks.ingest.table import MOST_COLUMNS, distinct, json_pointer, quoted


def flattened(connection: DuckDBPyConnection) -> str:
    """Return a query for the view `file`, with a column `a.b` for each field of an object `a`.

    A list of items gives one row for each. Where the list lies in an object, as in
    `properties.products`, an item's fields take the place of that object's own.
    """
    table = connection.table("file")
    documents = {
        name: f"try_cast({quoted(name)} as json)"
        for name, kind in zip(table.columns, table.types, strict=True)
        if kind.id in ("varchar", "struct", "list")
    }
    lists = {name: documents[name] for name in named(documents, LINE_LISTS)}
    fields: dict[str, list[str]] = {}
    for name, key, kind in _fields(connection, documents, "file"):
        if kind == "ARRAY" and named([key], LINE_LISTS):
            lists[name] = f"{documents[name]} -> {json_pointer(key)}"
        elif kind not in ("ARRAY", "OBJECT"):
            fields[f"{name}.{key}"] = [f"{documents[name]} ->> {json_pointer(key)}"]
    rows = "file"
    if lists:
        parent, items = next(iter(lists.items()))
        rows = f"""(
            select *, unnest(if(len(_lines) > 0, _lines, [null])) as _line
            from (select *, json_extract({items}, '$[*]') as _lines from file))"""
        for _, key, kind in _fields(connection, {parent: "_line"}, rows):
            if kind not in ("ARRAY", "OBJECT"):
                fields.setdefault(f"{parent}.{key}", []).insert(0, f"_line ->> {json_pointer(key)}")
    names = distinct([*table.columns, *fields][:MOST_COLUMNS])
    cells = [*map(quoted, table.columns), *(f"coalesce({', '.join(f)})" for f in fields.values())]
    selected = (f"{cell} as {quoted(name)}" for name, cell in zip(names, cells, strict=False))
    return f"select {', '.join(selected)} from {rows}"


def _fields(
    connection: DuckDBPyConnection, documents: dict[str, str], rows: str
) -> list[tuple[str, str, str]]:
    """Return the name of the document, the key and the JSON type of each field that is filled."""
    if not documents:
        return []
    found = connection.execute(f"""
        with documents as (
            select unnest(range({len(documents)})) as place,
                unnest([{", ".join(documents.values())}]) as document
            from {rows}
        ),
        fields as (
            select place, unnest(json_keys(document)) as key,
                unnest(json_type(document, '$.*')) as kind
            from documents where json_type(document) = 'OBJECT'
        )
        select place, key, min(kind) from fields where kind != 'NULL'
        group by place, key order by count(*) desc, place, key limit {MOST_COLUMNS}""").fetchall()
    return [(list(documents)[place], key, kind) for place, key, kind in sorted(found)]
