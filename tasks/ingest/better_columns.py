"""Stops a run whose choice of a column loses most rows or ids, if another column would not."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from okaeri.errors import InputError
from okaeri.tasks.ingest.columns import name_key, ranked
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.sources import ParsedSource, read_file
from okaeri.tasks.ingest.table import parquet
from okaeri.tasks.runtime.cache import CachedTable, Facts

_LOSSES = {"no user": "anonymous_id", "no item": "item_id", "unused event": "event"}
"""Each reason for skipping a row, and the column of ours that could save the row."""
_LOOSE_NAMES = {
    "anonymous_id": r"(user|visitor|customer|cookie|client|anon).*(id|key|hash|token)$|cookie$",
    "item_id": r"(item|product|variant).*(id|code|number|sku)$|sku|^itemname$",
    "event": r"^event.*(name|type|action)$",
}


class BetterColumnError(InputError):
    """Another column would do better. `init` takes it, and any later run stops to name it."""

    def __init__(self, origin: Origin, finding: str, setting: str, column: str) -> None:
        super().__init__(
            f"{origin.name}: {finding}, but {column} would do better. To use it, "
            f"{origin.how_to_set(setting, column)}."
        )
        self.origin, self.setting, self.column = origin, setting, column

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)


def check_rows_kept(source: ParsedSource) -> None:
    """Raise if over half of a log's rows are lost for a reason that another column would mend."""
    rows = sum(table.facts["rows"] for table in source.tables.values())
    kept = sum(table.facts["named"] for table in source.tables.values())
    lost = source.skipped + Counter({"no item": rows - kept})
    for reason, ours in _LOSSES.items():
        if lost[reason] <= kept or source.origin.source.columns.get(ours) == "":
            continue
        if ours == "anonymous_id" and ours in source.report["columns"]:
            continue
        if column := _better_column(source, ours, lambda table: table.facts["named"]):
            finding = f"{lost[reason]:,} rows cannot be used ({reason})"
            raise BetterColumnError(source.origin, finding, f"columns.{ours}", column)


def check_ids_matched(
    sources: list[ParsedSource], sizes: list[Facts], items: ParsedSource, catalogue: Path
) -> None:
    """Raise if the catalogue lacks most of a source's item ids, and another column has them."""
    poor = [
        (source, size)
        for source, size in zip(sources, sizes, strict=True)
        if size["items_matched"] < size["items"] / 2
    ]
    for source, size in poor:
        finding = f"only {size['items_matched']:,} of the events' {size['items']:,} item ids match"

        def matches(paths: list[Path], source: ParsedSource = source) -> Facts:
            return _matches(source, paths, catalogue)

        found = matches(source.paths)
        best = max(found, key=lambda column: found[column], default="item_id")
        is_better = found.get(best, 0) > max(size["items"] / 2, 2 * size["items_matched"])
        if is_better and not source.origin.source.item_map:
            if len(poor) == sum(bool(size["items"]) for size in sizes):
                raise BetterColumnError(items.origin, finding, "columns.item_id", best)
            raise BetterColumnError(source.origin, finding, "item_map.from_column", best)
        if column := _better_column(
            source,
            "item_id",
            lambda table: matches([table.path]).get("item_id", 0),
        ):
            raise BetterColumnError(source.origin, finding, "columns.item_id", column)


def _better_column(
    source: ParsedSource, ours: str, score: Callable[[CachedTable], int]
) -> str | None:
    """Return the unused column that scores best on the largest file, if over twice as well."""
    if not source.tables:
        return None
    label = max(source.tables, key=lambda label: source.files[label].path.stat().st_size)
    origin, facts = source.origin, source.tables[label].facts
    unused = [name for name in facts["names"] if name not in facts["columns"].values()]
    usual = ranked(origin.kind, ours, unused)
    usual += ranked(origin.kind, "user_id", unused) if ours == "anonymous_id" else []
    rivals = [name for group in usual for name in group]
    rivals += [name for name in unused if re.search(_LOOSE_NAMES[ours], name_key(name))]
    scores = {}
    for column in list(dict.fromkeys(rivals))[:5]:
        trial = origin.with_settings(columns=facts["columns"] | {ours: column})
        with suppress(InputError):
            scores[column] = score(
                read_file(source.reader, source.cache, trial, source.files[label])
            )
    best = max(scores, key=lambda column: scores[column], default=None)
    return best if best and scores[best] > 2 * score(source.tables[label]) else None


def _matches(source: ParsedSource, paths: list[Path], catalogue: Path) -> Facts:
    """Return how many of these events' item ids each column of the catalogue holds."""

    def count(_: Path) -> Facts:
        database = source.reader.database
        database.connection.execute(f"create or replace view rows as from {parquet(paths)}")
        return dict(database.run("ingest/matching_columns", items=catalogue).fetchall())

    inputs = [path.stem for path in (*paths, catalogue)]
    return source.cache.table("matches", inputs, count).facts
