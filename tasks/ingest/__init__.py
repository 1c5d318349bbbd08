"""Reads the user's files into Parquet with our columns.

origin      a source, and its files (remote)
formats     a file as a table (delimited, json_lines, workbook)
selection   the rows that the table stands for (nested)
columns     which columns are ours, by the names in `names`
reader      a table as Parquet, by the SQL in sql/ingest
sources     all files of a source, from the cache where they are unchanged
joining     all sources as one log (item_map, trimming, orders)
attributes  the items or the users as one file (snapshots)
summary     what `okaeri check` says (better_columns, suspects)
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb
import pyarrow as pa

from okaeri.errors import InputError, OkaeriError
from okaeri.settings.sources import SOURCE_KINDS, is_url
from okaeri.sql import connect
from okaeri.tasks.ingest.attributes import merge
from okaeri.tasks.ingest.better_columns import check_rows_kept
from okaeri.tasks.ingest.joining import join_links, join_sources
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.ingest.origin import Origin, origins
from okaeri.tasks.ingest.reader import Reader
from okaeri.tasks.ingest.sources import ParsedSource, read_source
from okaeri.tasks.ingest.summary import found_search_timing, nothing_usable, summarise
from okaeri.tasks.runtime.cache import Cache, exclusive
from okaeri.workspace import SETTINGS_FILE, Workspace

Stamp = tuple[tuple[Path, int, int], ...]
_CLOCK_SKEW_SECONDS = 3600


def ingest(workspace: Workspace) -> Logs:
    """Read all sources. Only the files that are new or changed are parsed."""
    if not workspace.settings.events:
        raise InputError(
            "This workspace has no logs. Use the machine that trains, or add [events]."
        )
    merged = {}
    with _reader(workspace) as reader, ExitStack() as held:
        cache = held.enter_context(_cache(workspace, "events"))
        sources = [read_source(workspace, o, reader, cache) for o in origins(workspace, "events")]
        for source in sources:
            _check_usable(source)
        read = {"events": (events := join_sources(workspace, sources))}
        if not events.tables:
            raise nothing_usable(events)
        # A cache is opened even for no source, so that the copies of a former one are cleared.
        cache = held.enter_context(_cache(workspace, "searches"))
        for origin in origins(workspace, "searches"):
            check_rows_kept(searches := read_source(workspace, origin, reader, cache))
            read["searches"] = join_sources(workspace, [searches])
        links = join_links(list(read.values()))
        for kind, fallback in (("items", _items_in_log(sources)), ("users", [])):
            # The service may be waiting for the items, so their cache is not held for long.
            with _cache(workspace, kind) as cache:
                for origin in origins(workspace, kind) or fallback:
                    source = read_source(workspace, origin, reader, cache)
                    if (table := merge(source)).facts["rows"]:
                        read[kind], merged[kind] = source, table
        return Logs(
            events=tuple(events.paths),
            searches=tuple(read["searches"].paths) if "searches" in read else (),
            links=links,
            search_timing=workspace.settings.search_timing
            or found_search_timing(events, read.get("searches")),
            summary=summarise(sources, read, merged, links),
            **{kind: table.path for kind, table in merged.items()},
        )


def read_items(workspace: Workspace) -> Path | None:
    """Return the catalogue as it is now, if the settings name one."""
    for origin in origins(workspace, "items"):
        with _reader(workspace) as reader, _cache(workspace, "items") as cache:
            return merge(read_source(workspace, origin, reader, cache)).path
    return None


def rows_since(workspace: Workspace, since: datetime) -> tuple[pa.Table, pa.Table]:
    """Return the events and the searches from a wall-clock time on, each in order of time.

    They have the columns of `Logs`; a table without rows may have no columns. Only files written
    since then are opened, and only those that changed since the last call are parsed. A file that
    ends in the middle of a row raises InputError, so call again a little later.
    """
    zone = ZoneInfo(workspace.settings.timezone)
    written = since.replace(tzinfo=zone).timestamp() - _CLOCK_SKEW_SECONDS
    tables = {"events": pa.table({}), "searches": pa.table({})}
    with _reader(workspace) as reader, _cache(workspace, "recent") as cache:
        for kind in tables:
            recent = [replace(origin, changed_since=written) for origin in origins(workspace, kind)]
            sources = [read_source(workspace, origin, reader, cache) for origin in recent]
            if sources and (paths := join_sources(workspace, sources).paths):
                rows = reader.database.run("ingest/rows_since", rows=paths, since=since)
                tables[kind] = rows.to_arrow_table()
    return tables["events"], tables["searches"]


def is_source(workspace: Workspace, place: Path | str) -> bool:
    """Whether a path or a URL is one of the user's files that the settings name."""
    sources = [origin for kind in SOURCE_KINDS for origin in origins(workspace, kind)]
    if is_url(url := str(place)):
        tops = [o.source.path.rstrip("/") for o in sources if not o.source.is_database]
        return any(fnmatch(url, top) or url.startswith(f"{top}/") for top in tops)
    file = Path(place)
    return file.is_file() and any(file.samefile(f) for o in sources for f, _, _ in _stamp(o))


def items_stamp(workspace: Workspace) -> Stamp:
    """Return each file that the items come from, with its size and time of change."""
    return tuple(file for origin in origins(workspace, "items") for file in _stamp(origin))


def items_tick(workspace: Workspace) -> str:
    """Return a text that changes every minute if the items have no files to watch."""
    return _tick(origins(workspace, "items"))


def has_logs(workspace: Workspace) -> bool:
    """Whether a source of events is remote, or has files on this machine."""
    return any(map(_stamp, origins(workspace, "events")))


def logs_stamp(workspace: Workspace) -> object:
    """Return a value that changes whenever `rows_since` may give other rows."""
    logs = origins(workspace, "events") + origins(workspace, "searches")
    return tuple(map(_stamp, logs)), _tick(logs)


def _stamp(origin: Origin) -> Stamp:
    with suppress(InputError, FileNotFoundError):
        files = origin.files()[0] if origin.has_local_files else [origin.root / SETTINGS_FILE]
        return tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    return ()


def _tick(sources: list[Origin]) -> str:
    return "" if all(origin.has_local_files for origin in sources) else str(int(time.time() // 60))


def _check_usable(source: ParsedSource) -> None:
    """Raise if a source of events loses most of its rows needlessly, or all of them."""
    if source.origin.source.event != "ignore":
        check_rows_kept(source)
        if source.skipped.total() and not any(t.facts["rows"] for t in source.tables.values()):
            raise nothing_usable(source)


def _items_in_log(sources: list[ParsedSource]) -> list[Origin]:
    """Return the first GA4 export as a source of items, since its events describe them."""
    for source in sources:
        if source.report["form"] == "ga4":
            columns = {"item_id": source.report["columns"]["item_id"]}
            origin = source.origin.with_settings(columns=columns, timezone=None)
            return [replace(origin, kind="items", from_events=True)]
    return []


def _cache(workspace: Workspace, name: str) -> AbstractContextManager[Cache]:
    return exclusive(Cache(workspace.cache / "ingest" / name, ("tasks/ingest", "sql/ingest")))


@contextmanager
def _reader(workspace: Workspace) -> Iterator[Reader]:
    try:
        with connect(workspace) as database:
            yield Reader(database, workspace.settings.timezone)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        cause = str(error).partition("\n")[0]
        raise OkaeriError(f"The files could not be read into {workspace.cache}: {cause}") from None
