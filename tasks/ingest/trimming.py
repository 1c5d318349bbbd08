"""Takes out of a log what is there twice, and what is dated far from the rest.

Every decision about a row rests on its own day and earlier ones, so that nothing kept from
before a date depends on what came after it.
"""

from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

from okaeri import sql
from okaeri.tasks.ingest.sources import ParsedSource
from okaeri.tasks.ingest.table import literal, parquet, write_parquet
from okaeri.tasks.runtime.cache import CachedTable, Facts

_EARLIEST = date(1980, 1, 1)
_LONG_SILENCE_DAYS = 90
_IDENTITY = {"events": "user_id, item_id, event", "searches": "user_id, query"}

Repeats = tuple[list[str], CachedTable]
"""The labels of some files, and the rows to drop from them."""


def trim(log: ParsedSource, today: date) -> None:
    """Remove copies, overlaps, stray dates and repeated event ids."""
    log.report["overlaps"] = []
    drop_empty(log)
    _drop_copies(log)
    _drop_overlaps(log)
    _drop_strays(log, today)
    if with_ids := labels_with(log, "event_id"):
        columns = f"hash({_IDENTITY[log.origin.kind]}, event_id) as key"
        found = find_repeats(log, "repeated_ids", with_ids, columns, "event_id is not null")
        drop_repeats(log, [found], "overlap")
    drop_empty(log)


def stray_days(rows_by_day: Counter[str], today: date) -> list[str]:
    """Return days before 1980 or after today, and those of a few rows after a long silence."""
    strays, last, before, since = [], None, 0, 0
    for text, rows in sorted(rows_by_day.items()):
        if not (len(text) == 10 and str(_EARLIEST) <= text <= str(today)):
            strays.append(text)
            continue
        day = date.fromisoformat(text)
        since += rows
        if last and (day - last).days > _LONG_SILENCE_DAYS and since <= min(before / 100, 100):
            strays.append(text)
        else:
            last, before, since = day, before + since, 0
    return strays


def labels_with(log: ParsedSource, column: str) -> list[str]:
    """Return the labels of the files that have this column of ours."""
    return [label for label, table in log.tables.items() if column in table.facts["columns"]]


def drop_empty(log: ParsedSource) -> None:
    log.tables = {label: table for label, table in log.tables.items() if table.facts["rows"]}


def keep_rows(log: ParsedSource, label: str, condition: str, meaning: object) -> int:
    """Keep a file's rows that meet `condition`, and return how many did not.

    `meaning` stands for the condition in the cache's key, so it must hold no path.
    """
    return log.rewrite(label, meaning, lambda rows: f"from {parquet([rows])} where {condition}")


def find_repeats(
    log: ParsedSource, query: str, labels: list[str], columns: str, scope: str
) -> Repeats:
    """Run a query on the view `contested`, which has these columns of the rows in `scope`."""
    paths = [log.tables[label].path for label in labels]

    def write(out: Path) -> Facts:
        database = log.reader.database
        database.connection.execute(f"""
            create or replace view contested as
            select file_index as file, file_row_number as row, timestamp,
                hash(*columns(*)) as content, {columns}
            from {parquet(paths)} where {scope}""")
        write_parquet(database.connection, sql.text(f"ingest/{query}"), out)
        return {"pairs": database.run("ingest/drops", drops=out).fetchall()}

    return labels, log.cache.table(query, [[path.stem for path in paths], columns, scope], write)


def drop_repeats(log: ParsedSource, found: list[Repeats], reason: str) -> None:
    """Remove the rows that `find_repeats` found, and count them under `reason`."""
    dropped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for labels, drops in found:
        for file, supplier, rows, first, last, mark in drops.facts["pairs"]:
            if reason == "overlap":
                _note_overlap(log, labels[file], labels[supplier], rows, first, last)
            selection = f"select row from {parquet([drops.path])} where file = {file}"
            dropped[labels[file]][selection].append(f"{rows} {mark}")
    for label, selections in dropped.items():
        condition = f"file_row_number not in ({' union all '.join(selections)})"
        log.skipped[reason] += keep_rows(log, label, condition, list(selections.values()))


def _drop_strays(log: ParsedSource, today: date) -> None:
    rows_by_day = Counter[str]()
    for table in log.tables.values():
        rows_by_day.update(table.facts["days"])
    strays = stray_days(rows_by_day, today)
    for label, table in log.tables.items():
        if days := [day for day in strays if day in table.facts["days"]]:
            condition = f"timestamp::date::varchar not in ({', '.join(map(literal, days))})"
            log.skipped["stray date"] += keep_rows(log, label, condition, days)
    if strays:
        log.warnings.append(
            f"{log.skipped['stray date']:,} row(s) of the {log.origin.kind} were left out for "
            f"a date in the future or far from the rest, such as {strays[-1]}."
        )


def _drop_copies(log: ParsedSource) -> None:
    originals: dict[Path, str] = {}
    for label, table in list(log.tables.items()):
        if (original := originals.setdefault(table.path, label)) != label:
            rows, days = table.facts["rows"], list(table.facts["days"])
            log.skipped["overlap"] += rows
            _note_overlap(log, label, original, rows, days[0], days[-1])
            del log.tables[label]


def _drop_overlaps(log: ParsedSource) -> None:
    """Settle the days that the same files cover together, so that a new file disturbs few."""
    covering, stretches = defaultdict(list), defaultdict(list)
    for label, table in log.tables.items():
        for day in table.facts["days"]:
            covering[day].append(label)
    for day, labels in sorted(covering.items()):
        if len(labels) > 1:
            stretches[tuple(labels)].append(day)
    columns, found = f"hash({_IDENTITY[log.origin.kind]}, timestamp) as key", []
    with_ids = set(labels_with(log, "event_id"))
    for files, days in stretches.items():
        scope = f"timestamp::date in ({', '.join(map(literal, days))})"
        if with_ids.issuperset(files):
            scope += " and event_id is null"
        found.append(find_repeats(log, "overlaps", list(files), columns, scope))
    drop_repeats(log, found, "overlap")


def _note_overlap(
    log: ParsedSource, file: str, repeats: str, rows: int, first: str, last: str
) -> None:
    overlaps = log.report["overlaps"]
    for known in overlaps:
        if (known["file"], known["repeats"]) == (file, repeats):
            known["rows"] += rows
            known["first"], known["last"] = min(known["first"], first), max(known["last"], last)
            return
    overlaps.append({"file": file, "repeats": repeats, "rows": rows, "first": first, "last": last})
