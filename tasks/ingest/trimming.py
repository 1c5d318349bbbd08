"""Takes out of a log's parts what is there twice, and what is dated far from the rest.

Every decision about a row rests on its own day and earlier ones, so that nothing kept from
before a date depends on what came after it.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from pathlib import Path

from okaeri import sql
from okaeri.tasks.ingest.cache import Entry, Facts
from okaeri.tasks.ingest.parts import Parts
from okaeri.tasks.ingest.table import literal, parquet, write_parquet

_EARLIEST = date(1980, 1, 1)
_LONG_SILENCE_DAYS = 90
_IDENTITY = {"events": "user_id, item_id, event", "searches": "user_id, query"}


def trim(parts: Parts, today: date) -> None:
    parts.report["overlaps"] = []
    parts.entries = {label: entry for label, entry in parts.entries.items() if entry.facts["rows"]}
    _drop_copies(parts)
    _drop_overlaps(parts)
    _drop_strays(parts, today)
    if with_ids := [label for label, entry in parts.entries.items() if _has_ids(entry)]:
        _drop(parts, [(with_ids, _find(parts, "repeated_ids", with_ids, days=None))])
    parts.entries = {label: entry for label, entry in parts.entries.items() if entry.facts["rows"]}


def stray_days(rows_by_day: Counter[str], today: date) -> list[str]:
    """Days before 1980 or after today, and the first few rows after a long silence."""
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


def _drop_strays(parts: Parts, today: date) -> None:
    rows_by_day = Counter[str]()
    for entry in parts.entries.values():
        rows_by_day.update(entry.facts["days"])
    strays = stray_days(rows_by_day, today)
    for label, entry in parts.entries.items():
        if days := [day for day in strays if day in entry.facts["days"]]:
            condition = f"timestamp::date::varchar not in ({', '.join(map(literal, days))})"
            _keep(parts, label, condition, days, "stray date")
    if strays:
        parts.warnings.append(
            f"{parts.skipped['stray date']:,} row(s) of the {parts.origin.kind} were left out for "
            f"a date in the future or far from the rest, such as {strays[-1]}."
        )


def _drop_copies(parts: Parts) -> None:
    originals: dict[Path, str] = {}
    for label, entry in list(parts.entries.items()):
        if (original := originals.setdefault(entry.path, label)) != label:
            rows, days = entry.facts["rows"], list(entry.facts["days"])
            parts.skipped["overlap"] += rows
            _note(parts, label, original, rows, days[0], days[-1])
            del parts.entries[label]


def _drop_overlaps(parts: Parts) -> None:
    """Days that the same files cover are settled together, and once: a new file disturbs few."""
    covering, stretches = defaultdict(list), defaultdict(list)
    for label, entry in parts.entries.items():
        for day in entry.facts["days"]:
            covering[day].append(label)
    for day, labels in sorted(covering.items()):
        if len(labels) > 1:
            stretches[tuple(labels)].append(day)
    found = [
        (list(labels), _find(parts, "overlaps", list(labels), days))
        for labels, days in stretches.items()
    ]
    _drop(parts, found)


def _find(parts: Parts, query: str, labels: list[str], days: list[str] | None) -> Entry:
    """The rows to drop from these files, by `query` over the view `contested`."""
    paths = [parts.entries[label].path for label in labels]

    def make(out: Path) -> Facts:
        identity = _IDENTITY[parts.origin.kind]
        if days is None:
            key, scope = "event_id", "event_id is not null"
        else:
            key, scope = "timestamp", f"timestamp::date in ({', '.join(map(literal, days))})"
            if all(_has_ids(parts.entries[label]) for label in labels):
                scope += " and event_id is null"
        connection = parts.reader.database.connection
        connection.execute(f"""
            create or replace view contested as
            select file_index as part, file_row_number as row, timestamp,
                hash({identity}, {key}) as key, hash(*columns(*)) as content
            from {parquet(paths)} where {scope}""")
        write_parquet(connection, sql.text(f"ingest/{query}"), out)
        return {"pairs": parts.reader.database.run("ingest/drops", drops=out).fetchall()}

    return parts.cache.entry([query, [path.stem for path in paths], days], make)


def _drop(parts: Parts, found: list[tuple[list[str], Entry]]) -> None:
    dropped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for labels, drops in found:
        for part, supplier, rows, first, last, mark in drops.facts["pairs"]:
            _note(parts, labels[part], labels[supplier], rows, first, last)
            selection = f"select row from {parquet([drops.path])} where part = {part}"
            dropped[labels[part]][selection].append(f"{rows} {mark}")
    for label, selections in dropped.items():
        condition = f"file_row_number not in ({' union all '.join(selections)})"
        _keep(parts, label, condition, list(selections.values()), "overlap")


def _keep(parts: Parts, label: str, condition: str, meaning: object, reason: str) -> None:
    """Put a part's rows that meet `condition` in its place. `meaning` names them, free of paths."""
    whole, database = parts.entries[label], parts.reader.database

    def make(out: Path) -> Facts:
        query = f"from {parquet([whole.path])} where {condition}"
        rows = write_parquet(database.connection, query, out)
        return {"rows": rows, "days": parts.reader.days(out)}

    kept = parts.cache.entry([whole.path.stem, meaning], make)
    parts.entries[label] = replace(kept, facts=whole.facts | kept.facts)
    parts.skipped[reason] += whole.facts["rows"] - kept.facts["rows"]


def _note(parts: Parts, file: str, repeats: str, rows: int, first: str, last: str) -> None:
    overlaps = parts.report["overlaps"]
    for known in overlaps:
        if (known["file"], known["repeats"]) == (file, repeats):
            known["rows"] += rows
            known["first"], known["last"] = min(known["first"], first), max(known["last"], last)
            return
    overlaps.append({"file": file, "repeats": repeats, "rows": rows, "first": first, "last": last})


def _has_ids(entry: Entry) -> bool:
    return "event_id" in entry.facts["columns"]
