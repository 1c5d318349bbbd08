"""All files of one source, each read once, and the verdict on what could not be read."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from okaeri.errors import InputError
from okaeri.sql import connect
from okaeri.tasks.ingest import date_order
from okaeri.tasks.ingest.cache import Entry, Facts, SourceCache, stamp
from okaeri.tasks.ingest.names import fold
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.reader import UNREADABLE, Reader
from okaeri.tasks.runtime.parallel import local_threads, thread_map
from okaeri.workspace import Workspace

_FEW = 10
"""So many unreadable rows in one file are judged by the whole source alone."""
_MOST_READERS = 4


class _File(NamedTuple):
    path: Path
    stamp: tuple[int, ...]
    digest: str


@dataclass
class Parts:
    origin: Origin
    reader: Reader
    cache: SourceCache
    entries: dict[str, Entry] = field(default_factory=dict)
    """By the label of the file that each came from, in order of name."""
    skipped: Counter[str] = field(default_factory=Counter)
    report: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [entry.path for entry in self.entries.values()]

    @property
    def keys(self) -> list[str]:
        return [path.stem for path in self.paths]


def read_parts(workspace: Workspace, origin: Origin, reader: Reader, cache: SourceCache) -> Parts:
    parts = Parts(origin, reader, cache)
    if origin.source.path:
        files, passed_over = origin.files()
        if passed_over:
            parts.warnings.append(
                f"{len(passed_over)} file(s) in {origin.name}, such as {passed_over[0].name}, "
                "are of no known format and were not read."
            )
    else:
        files = [cache.folder / "selected.parquet"]
        reader.run_sql(origin, files[0])
    stamps = [stamp(file) for file in files]
    found = list(map(_File, files, stamps, cache.digests(files)))
    entries = _read_all(workspace, parts, origin, found)
    if dates := {date for entry in entries.values() for date in _unordered_dates(entry)}:
        order, is_certain = date_order.decide(origin, dates)
        ordered = replace(origin, source=origin.source.model_copy(update={"date_order": order}))
        unordered = [file for file in found if _unordered_dates(entries[file])]
        entries |= _read_all(workspace, parts, ordered, unordered)
        parts.report["date_order"] = order if is_certain else None
    parts.entries = {origin.label(file.path): entry for file, entry in entries.items()}
    _refuse_unreadable(parts)
    _account(parts)
    return parts


def _read_all(
    workspace: Workspace, parts: Parts, origin: Origin, files: list[_File]
) -> dict[_File, Entry]:
    """DuckDB reads a small file on one core, so several are read at once. Copies are read once."""
    distinct = sorted({file.digest: file for file in reversed(files)}.values())
    idle: SimpleQueue[Reader] = SimpleQueue()
    idle.put(parts.reader)

    def read(file: _File) -> Entry:
        reader = idle.get()
        try:
            return _read(reader, parts.cache, origin, file)
        finally:
            idle.put(reader)

    threads = min(len(distinct), local_threads(workspace), _MOST_READERS) if distinct[1:] else 1
    with ExitStack() as stack:
        for _ in range(threads - 1):
            idle.put(Reader(stack.enter_context(connect(workspace)), parts.reader.timezone))
        found = thread_map(threads, read, distinct)
        entries = dict(zip((file.digest for file in distinct), found, strict=True))
    return {file: entries[file.digest] for file in files}


def _read(reader: Reader, cache: SourceCache, origin: Origin, file: _File) -> Entry:
    """A part depends on what the settings come to for its file, not on how they are written."""
    label = origin.label(file.path)
    how = origin.source.model_dump(exclude={"path", "columns", "unreadable_share"})
    ingredients = [origin.kind, file.digest, how, reader.timezone]
    with ExitStack() as stack:
        opened = lru_cache(
            lambda: stack.enter_context(reader.open(origin, file.path, cache.folder))
        )

        def unless_changed(facts: Facts) -> Facts:
            if stamp(file.path) != file.stamp:
                raise InputError(f"{label} is still being written. Try again when it is whole.")
            return facts

        header = cache.entry(ingredients, lambda _: unless_changed({"names": opened().names}))
        columns = origin.recognise(header.facts["names"], label)
        return cache.entry(
            [ingredients, columns, origin.extras(header.facts["names"], columns)],
            lambda out: unless_changed(reader.write_part(origin, opened(), out)),
        )


def _unordered_dates(entry: Entry) -> list[str]:
    faults = entry.facts["faults"]
    return [date for fault in faults if fault.startswith("date:") for date in fault[5:].split()]


def _refuse_unreadable(parts: Parts) -> None:
    origin, share = parts.origin, parts.origin.source.unreadable_share
    bad, rows = Counter[str](), Counter[str]()
    for label, entry in parts.entries.items():
        faults = Counter[str](entry.facts["faults"])
        bad[label] = sum(faults[fault] for fault in (*UNREADABLE, "unreadable row"))
        rows[label] = entry.facts["rows"] + faults.total()
    is_over = bad.total() > share * rows.total()
    for label, count in bad.most_common():
        if count > share * rows[label] and (is_over or count > _FEW):
            raise InputError(
                f"{label}, {parts.entries[label].facts['examples'][0]}. {count:,} of its "
                f"{rows[label]:,} rows are unreadable, and the limit is {share * 100:g}%. Mend the "
                f"file, or raise unreadable_share under [{origin.kind}]."
            )


def _account(parts: Parts) -> None:
    origin = parts.origin
    facts = [entry.facts for entry in parts.entries.values()]
    unused = Counter[str]()
    for fault, count in (pair for fact in facts for pair in fact["faults"].items()):
        if fault.startswith("event:"):
            unused[fault.removeprefix("event:")] += count
            fault = "unused event"
        parts.skipped[fault] += count
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for ours, name in (pair for fact in facts for pair in fact["columns"].items()):
        spellings[ours][fold(name)] = name
    columns = {ours: " | ".join(names.values()) for ours, names in spellings.items()}
    names = {fold(name) for fact in facts for name in fact["names"]}
    for ours, name in origin.source.columns.items():
        if name and ours not in columns:
            raise InputError(f"{origin.name} has no column {name}, which is set for {ours}.")
    if origin.kind == "searches":
        for area in (area for area in origin.areas if fold(area) not in names):
            raise InputError(f"{origin.name} has no column {area}. Take it out of `areas`.")
    if without := [label for label, e in parts.entries.items() if _lacks_event(e, columns)]:
        parts.warnings.append(f"{without[0]} has no event column, so all its rows are views.")
    examples = [
        f"{label}, {e}" for label, entry in parts.entries.items() for e in entry.facts["examples"]
    ]
    parts.report |= {
        "files": len(facts),
        "form": facts[-1]["form"],
        "columns": columns,
        "other_columns": [
            name for name in facts[-1]["names"] if name not in facts[-1]["columns"].values()
        ],
        "unreadable": examples[:20],
    }
    if origin.kind == "events":
        parts.report["unused_events"] = dict(unused.most_common(50))


def _lacks_event(entry: Entry, columns: dict[str, str]) -> bool:
    return entry.facts["rows"] and "event" in columns and "event" not in entry.facts["columns"]
