"""Copies a source's rows from an object store or from PostgreSQL into the cache."""

import glob
import os
import time
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

from okaeri.tasks.ingest.origin import Origin, is_hidden
from okaeri.tasks.runtime.cache import Cache
from okaeri.tasks.runtime.parallel import thread_map
from okaeri.tasks.runtime.stores import open_database, open_store, store_errors

_VERSION_FIELDS = ("ETag", "etag", "generation")
_TIME_FIELDS = ("LastModified", "last_modified", "updated", "mtime")
_FETCHERS = 4


def fetch_objects(origin: Origin, cache: Cache) -> tuple[dict[Path, str], list[PurePosixPath]]:
    """Return a local copy of each object with its URL, and the objects that are passed over.

    An object that is unchanged since the last call is not fetched again.
    """
    store, top = open_store(url := origin.source.path)
    with store_errors(url):
        is_glob = glob.has_magic(top)
        listed = store.glob(top, detail=True) if is_glob else store.find(top, detail=True)
    objects = {
        PurePosixPath(name): facts | {"name": name}
        for name, facts in listed.items()
        if facts["type"] == "file" and not name.endswith("/")
    }
    names, passed_over = [PurePosixPath(top)], list[PurePosixPath]()
    if top not in listed or names[0] not in objects:
        depth = len(names[0].parts) - is_glob
        found = [name for name in objects if not is_hidden(PurePosixPath(*name.parts[depth:]))]
        names, passed_over = origin.tables_among(found, url, exists=bool(objects))
    if since := origin.changed_since:
        names = [name for name in names if (_written(objects[name]) or since) >= since]

    def fetch(name: PurePosixPath) -> Path:
        facts, copy = objects[name], "copy" + "".join(name.suffixes[-2:])
        written = _written(facts) or time.time()
        version = [facts[field] for field in _VERSION_FIELDS if field in facts] or written

        def download(folder: Path) -> None:
            with store_errors(url):
                store.get_file(facts["name"], str(folder / copy))
            os.utime(folder / copy, (written, written))

        return cache.folder("object", [url, facts["name"], facts["size"], version], download) / copy

    urls = (store.unstrip_protocol(objects[name]["name"]) for name in names)
    return dict(zip(thread_map(_FETCHERS, fetch, names), urls, strict=True)), passed_over


def select_from_database(origin: Origin, out: Path) -> None:
    """Write the rows of the source's query as JSON Lines, which keeps the text of every type."""
    query = (origin.source.sql or "").strip().rstrip(";")
    with out.open("w", encoding="utf-8") as lines, open_database(origin.source.path) as cursor:
        cursor.execute("set transaction read only")
        cursor.execute(f"select to_jsonb(_selected)::text from ({query}\n) as _selected")
        for batch in cursor.fetch_record_batch():
            lines.writelines(f"{line}\n" for line in batch.column(0).to_pylist())


def _written(facts: dict[str, Any]) -> float | None:
    """Return when an object was written, as a Unix time, if its store says."""
    written = next((facts[field] for field in _TIME_FIELDS if field in facts), None)
    written = datetime.fromisoformat(written) if isinstance(written, str) else written
    return written.timestamp() if isinstance(written, datetime) else written
