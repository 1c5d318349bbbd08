"""Reads all files of one source, each only once, and judges what could not be read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from okaeri.clock import offset_changes
from okaeri.errors import InputError
from okaeri.sql import connect
from okaeri.tasks.ingest import date_order
from okaeri.tasks.ingest.columns import extra_columns, name_key, recognise
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.reader import LINKS_FILE, UNREADABLE, Reader
from okaeri.tasks.ingest.remote import fetch_objects, select_from_database
from okaeri.tasks.ingest.selection import names_nested_column, select_by_sql
from okaeri.tasks.ingest.table import EmptyFileError, write_parquet
from okaeri.tasks.runtime.cache import Cache, CachedTable, Facts
from okaeri.tasks.runtime.digests import digest, file_digests, file_stamp
from okaeri.tasks.runtime.parallel import local_threads, thread_map
from okaeri.workspace import Workspace

_FEW = 10
"""So many unreadable rows in one file are judged by the whole source alone."""
_MOST_READERS = 4
_READING_SETTINGS = {
    *("sql", "header", "event", "event_names", "encoding", "timezone", "date_order", "missing")
}


class InputFile(NamedTuple):
    path: Path
    stamp: tuple[int, ...]
    digest: str


@dataclass
class ParsedSource:
    """A source's files as Parquet in the cache, and the account of what was left out."""

    origin: Origin
    reader: Reader
    cache: Cache
    files: dict[str, InputFile] = field(default_factory=dict)
    tables: dict[str, CachedTable] = field(default_factory=dict)
    """By the label of the file that each came from, in order of name."""
    links: list[Path] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    report: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return [table.path for table in self.tables.values()]

    @property
    def keys(self) -> list[str]:
        """What stands for these rows among the inputs of a cached result."""
        return [path.stem for path in self.paths]

    def rewrite(self, label: str, inputs: object, query: Callable[[Path], str]) -> int:
        """Replace a file's rows by a query on them. Return how many rows that removed."""
        old = self.tables[label]

        def write(out: Path) -> Facts:
            rows = write_parquet(self.reader.database.connection, query(old.path), out)
            return {"rows": rows, "days": self.reader.days(out)}

        new = self.cache.table("rows", [old.path.stem, inputs], write)
        self.tables[label] = replace(new, facts=old.facts | new.facts)
        return old.facts["rows"] - new.facts["rows"]


def read_source(workspace: Workspace, origin: Origin, reader: Reader, cache: Cache) -> ParsedSource:
    """Read the files that are new or changed, and take the others from the cache."""
    parsed = ParsedSource(origin, reader, cache)
    files = _input_files(parsed)
    origin = parsed.origin
    tables = _read_all(workspace, parsed, origin, files)
    if dates := {date for table in tables.values() for date in _unordered_dates(table)}:
        order, is_certain = date_order.decide(origin, dates)
        unordered = [file for file, table in tables.items() if _unordered_dates(table)]
        parsed.origin = origin.with_settings(date_order=order)
        tables |= _read_all(workspace, parsed, parsed.origin, unordered)
        parsed.report["date_order"] = order if is_certain else None
    parsed.files = {origin.label(file.path): file for file in files}
    parsed.tables = {origin.label(file.path): table for file, table in tables.items()}
    parsed.links = [t.path.with_name(LINKS_FILE) for t in tables.values() if t.facts["has_links"]]
    _refuse_unreadable(parsed)
    _account(parsed)
    if parsed.tables and origin.changed_since is None:
        _refuse_ignored_settings(parsed)
    return parsed


def read_file(reader: Reader, cache: Cache, origin: Origin, file: InputFile) -> CachedTable:
    """Read one file. Its key holds the columns that are used, however they were chosen."""
    label, source = origin.label(file.path), origin.source
    zones = [offset_changes(zone) for zone in (reader.timezone, source.timezone) if zone]
    how = source.model_dump(include=_READING_SETTINGS), names_nested_column(origin)
    inputs = digest(origin.kind, origin.from_events, file.digest, how, reader.timezone, zones)
    with ExitStack() as stack:
        opened = lru_cache(lambda: stack.enter_context(reader.open(origin, file.path, cache.root)))

        def unless_changed(facts: Facts) -> Facts:
            if origin.changed_since is None and file_stamp(file.path) != file.stamp:
                raise InputError(f"{label} is still being written. Try again when it is whole.")
            return facts

        header = cache.table("header", inputs, lambda _: unless_changed({"names": opened().names}))
        columns = recognise(origin, header.facts["names"], label)
        return cache.table(
            "rows",
            [inputs, columns, extra_columns(origin, header.facts["names"], columns)],
            lambda out: unless_changed(reader.write_rows(origin, opened(), out)),
        )


def _input_files(parsed: ParsedSource) -> list[InputFile]:
    """Return the source's files, after copying those that are not on this machine."""
    origin, cache, source = parsed.origin, parsed.cache, parsed.origin.source
    name, passed_over = digest(origin.kind, origin.number, source.path), list[Any]()
    if source.is_database:
        labels = {(selected := cache.root / f"selected-{name}.jsonl"): origin.name}
        select_from_database(origin, selected)
    elif not source.path:
        labels = {(selected := cache.root / f"selected-{name}.parquet"): origin.name}
        select_by_sql(parsed.reader.connection, origin, selected)
    elif source.is_url:
        labels, passed_over = fetch_objects(origin, cache)
    else:
        found, passed_over = origin.files()
        since = origin.changed_since or float("-inf")
        labels = {file: origin.label(file) for file in found if file.stat().st_mtime >= since}
    if passed_over:
        parsed.warnings.append(
            f"{len(passed_over)} file(s) in {origin.name}, such as {passed_over[0].name}, were "
            "not read: the suffix is of no known format, or the name begins with `_`."
        )
    parsed.origin, files = replace(origin, labels=labels), list(labels)
    stamps = [file_stamp(file) for file in files]
    cache.used.add(memo := f"digests-{name}.json")
    return list(map(InputFile, files, stamps, file_digests(files, cache.root / memo), strict=True))


def _read_all(
    workspace: Workspace, parsed: ParsedSource, origin: Origin, files: list[InputFile]
) -> dict[InputFile, CachedTable]:
    """Read several files at once, since DuckDB reads a small one on one core."""
    distinct = sorted({file.digest: file for file in reversed(files)}.values())
    idle: SimpleQueue[Reader] = SimpleQueue()
    idle.put(parsed.reader)

    def read(file: InputFile) -> CachedTable | None:
        reader = idle.get()
        try:
            return read_file(reader, parsed.cache, origin, file)
        except EmptyFileError:
            # A log's export is empty on a day when the site was closed.
            if origin.is_log or origin.from_events:
                return None
            raise
        finally:
            idle.put(reader)

    threads = min(len(distinct), local_threads(workspace), _MOST_READERS) if distinct[1:] else 1
    with ExitStack() as stack:
        for _ in range(threads - 1):
            idle.put(Reader(stack.enter_context(connect(workspace)), parsed.reader.timezone))
        found = thread_map(threads, read, distinct)
        tables = dict(zip((file.digest for file in distinct), found, strict=True))
    return {file: table for file in files if (table := tables[file.digest])}


def _unordered_dates(table: CachedTable) -> list[str]:
    faults = table.facts["faults"]
    return [date for fault in faults if fault.startswith("date:") for date in fault[5:].split()]


def _refuse_unreadable(parsed: ParsedSource) -> None:
    origin, share = parsed.origin, parsed.origin.source.unreadable_share
    bad, rows = Counter[str](), Counter[str]()
    for label, table in parsed.tables.items():
        faults = Counter[str](table.facts["faults"])
        bad[label] = sum(faults[fault] for fault in (*UNREADABLE, "unreadable row"))
        rows[label] = table.facts["rows"] + faults.total()
    is_over = bad.total() > share * rows.total()
    for label, count in bad.most_common():
        if count > share * rows[label] and (is_over or count > _FEW):
            raise InputError(
                f"{label}, {parsed.tables[label].facts['examples'][0]}. {count:,} of its "
                f"{rows[label]:,} rows are unreadable, and the limit is {share * 100:g}%. Mend the "
                f"file, or raise unreadable_share under [{origin.kind}]."
            )


def _refuse_ignored_settings(parsed: ParsedSource) -> None:
    origin, columns = parsed.origin, parsed.report["columns"]
    for ours, name in origin.source.columns.items():
        if name and ours not in columns:
            raise InputError(f"{origin.name} has no column {name}, which is set for {ours}.")
    if origin.source.event_names and origin.kind == "events" and "event" not in columns:
        raise InputError(
            f"{origin.name} has no column for the event, so event_names would be ignored. "
            f"To say which it is, {origin.how_to_set('columns.event', 'NAME')}."
        )
    names = {name_key(name) for table in parsed.tables.values() for name in table.facts["names"]}
    for area in origin.areas if origin.kind == "searches" else ():
        if name_key(area) not in names:
            raise InputError(f"{origin.name} has no column {area}. Take it out of `areas`.")


def _account(parsed: ParsedSource) -> None:
    facts = {label: table.facts for label, table in parsed.tables.items()}
    unused = Counter[str]()
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for file in facts.values():
        for fault, count in file["faults"].items():
            if fault.startswith("event:"):
                # The report is stored, and an id or an address may have slipped into this column.
                is_private = re.search(r"@|\d.*\d.*\d", fault.removeprefix("event:GA4"))
                unused["(others)" if is_private else fault.removeprefix("event:")] += count
            parsed.skipped["unused event" if fault.startswith("event:") else fault] += count
        for ours, name in file["columns"].items():
            spellings[ours][name_key(name)] = name
    for label, file in facts.items():
        if file["rows"] and "event" in spellings and "event" not in file["columns"]:
            parsed.warnings.append(f"{label} has no event column, unlike other files beside it.")
            break
    filled = {label for label, file in facts.items() if file["rows"] or file["faults"]}
    last: Facts = next(reversed(facts.values()), {"form": "plain", "names": [], "columns": {}})
    parsed.report |= {
        "files": len(parsed.files),
        "empty_files": [label for label in parsed.files if label not in filled],
        "form": last["form"],
        "columns": {ours: " | ".join(names.values()) for ours, names in spellings.items()},
        "other_columns": [name for name in last["names"] if name not in last["columns"].values()],
        "unreadable": [f"{label}, {e}" for label in facts for e in facts[label]["examples"]][:20],
    }
    if parsed.origin.kind == "events":
        parsed.report["unused_events"] = dict(unused.most_common(50))
