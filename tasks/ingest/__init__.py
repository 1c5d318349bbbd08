"""Read the user's files into canonical Parquet.

origin    which files, and which of their columns are ours (names)
formats   a file as a table (delimited, json_lines, workbook)
reader    a table as a Parquet part, by the SQL in sql/ingest
parts     all parts of a source, from the cache where they are unchanged
trimming  logs without overlaps and stray dates; attributes: items and users as one file
summary   what `okaeri check` says
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb

from okaeri.errors import InputError, OkaeriError
from okaeri.settings.sources import Source
from okaeri.sql import connect, text
from okaeri.tasks.ingest.attributes import merge
from okaeri.tasks.ingest.cache import open_cache
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.ingest.origin import Origin
from okaeri.tasks.ingest.parts import Parts, read_parts
from okaeri.tasks.ingest.reader import Reader
from okaeri.tasks.ingest.summary import summarise
from okaeri.tasks.ingest.table import parquet, write_parquet
from okaeri.tasks.ingest.trimming import trim
from okaeri.workspace import SETTINGS_FILE, Workspace


def ingest(workspace: Workspace) -> Logs:
    """Only files that are new or changed are read."""
    settings, sources, merged = workspace.settings, {}, {}
    with _reader(workspace) as reader, ExitStack() as held:
        for kind, source in (("events", settings.events), ("searches", settings.searches)):
            if parts := held.enter_context(_parts(workspace, reader, kind, source)):
                trim(parts, workspace.now().date())
                sources[kind] = parts
        items, events = settings.items, sources["events"]
        if items is None and events.report["form"] == "ga4" and events.entries:
            items = settings.events.model_copy(update={"columns": {}})
        for kind, source in (("items", items), ("users", settings.users)):
            # The service may be waiting for the items, so their cache is not held for long.
            with _parts(workspace, reader, kind, source) as parts:
                if parts:
                    sources[kind], merged[kind] = parts, merge(parts)
        summary = summarise(sources, merged)
        links = _links(sources)
    return Logs(
        events=tuple(sources["events"].paths),
        searches=tuple(sources["searches"].paths) if "searches" in sources else (),
        links=links,
        search_timing=settings.search_timing,
        summary=summary,
        **{kind: entry.path for kind, entry in merged.items()},
    )


def _links(sources: dict[str, Parts]) -> Path | None:
    logs = [sources[kind] for kind in ("events", "searches") if kind in sources]
    paths = [path for log in logs if "anonymous_id" in log.report["columns"] for path in log.paths]
    if not paths:
        return None

    def write(out: Path) -> dict[str, int]:
        connection = logs[0].reader.connection
        connection.execute(f"create or replace view rows as from {parquet(paths)}")
        return {"rows": write_parquet(connection, text("ingest/links"), out)}

    links = logs[0].cache.entry(["links", [path.stem for path in paths]], write)
    return links.path if links.facts["rows"] else None


def read_items(workspace: Workspace) -> Path | None:
    """The catalogue as it is now. Item names in a GA4 export are none: nothing ever leaves them."""
    source = workspace.settings.items
    if source is None:
        return None
    with _reader(workspace) as reader, _parts(workspace, reader, "items", source) as parts:
        return merge(parts).path if parts else None


def is_source(workspace: Workspace, file: Path) -> bool:
    """Whether it is one of the user's files that the settings name."""
    for kind in ("events", "searches", "items", "users") if file.is_file() else ():
        source = getattr(workspace.settings, kind)
        with suppress(InputError):
            files = (
                Origin(kind, source, workspace.root).files()[0] if source and source.path else []
            )
            if any(map(file.samefile, files)):
                return True
    return False


def items_stamp(workspace: Workspace) -> tuple[tuple[Path, int, int], ...]:
    """Each file that the items come from, with its size and time of change, if there is one."""
    if (source := workspace.settings.items) is None:
        return ()
    try:
        files = [workspace.root / SETTINGS_FILE]
        if source.path:
            files = Origin("items", source, workspace.root).files()[0]
        return tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    except (InputError, FileNotFoundError):
        return ()


def items_tick(workspace: Workspace) -> str:
    """What SQL alone reads is unknown, so it is taken to change every minute."""
    source = workspace.settings.items
    return str(int(time.time() // 60)) if source and not source.path else ""


@contextmanager
def _reader(workspace: Workspace) -> Iterator[Reader]:
    try:
        with connect(workspace) as database:
            yield Reader(database, workspace.settings.timezone)
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        cause = str(error).partition("\n")[0]
        raise OkaeriError(f"The files could not be read into {workspace.cache}: {cause}") from None


@contextmanager
def _parts(
    workspace: Workspace, reader: Reader, kind: str, source: Source | None
) -> Iterator[Parts | None]:
    """The cache is opened even for no source, so that the copies of a former one are cleared."""
    areas = workspace.settings.areas if kind in ("searches", "items") else ()
    with open_cache(workspace.cache / "ingest" / kind) as cache:
        origin = Origin(kind, source, workspace.root, areas) if source else None
        yield read_parts(workspace, origin, reader, cache) if origin else None
