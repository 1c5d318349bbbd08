"""The content cache. Each result is a folder that is named for all that went into it."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from okaeri.files import atomic, remove
from okaeri.tasks.runtime.digests import code_digest, digest
from okaeri.workspace import Workspace

Facts = dict[str, Any]
_DAY = 24 * 3600


@dataclass(frozen=True)
class CachedTable:
    """A Parquet file whose name follows from its inputs, and what was noted while writing it."""

    path: Path
    facts: Facts


@dataclass
class Cache:
    """A folder of results."""

    root: Path
    code: tuple[str, ...] = ()
    """The folders of Okaeri whose code makes the results. All of them when empty."""
    used: set[str] = field(default_factory=set)

    def folder(self, name: str, inputs: object, build: Callable[[Path], None]) -> Path:
        """Return the folder that `build` filled for these inputs, now or in an earlier run."""
        folder = self._place(name, inputs)
        if not folder.is_dir():
            with atomic(folder) as draft:
                draft.mkdir()
                build(draft)
        os.utime(folder)
        self.used.add(folder.name)
        return folder

    def table(self, name: str, inputs: object, write: Callable[[Path], Facts]) -> CachedTable:
        """Return the file that `write` made for these inputs, with the facts that it returned."""
        place = self._place(name, inputs)
        rows = place / f"{place.name}.parquet"

        def build(draft: Path) -> None:
            (out := draft / rows.name).touch()
            facts = write(out)
            (draft / "facts.json").write_text(json.dumps([facts, out.stat().st_size]))

        with suppress(FileNotFoundError, ValueError):
            facts, size = json.loads((place / "facts.json").read_bytes())
            if rows.stat().st_size == size:
                self.used.add(place.name)
                return CachedTable(rows, facts)
        remove(place)
        facts, _ = json.loads((self.folder(name, inputs, build) / "facts.json").read_bytes())
        return CachedTable(rows, facts)

    def _place(self, name: str, inputs: object) -> Path:
        return self.root / f"{name}-{digest(code_digest(*self.code), inputs)}"


def cached(workspace: Workspace, name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """Return a step's folder. Name an earlier step among the inputs by its folder's name."""
    return Cache(workspace.cache / "steps").folder(name, inputs, build)


def cached_rows(
    workspace: Workspace, name: str, inputs: object, query: Callable[[], pa.Table]
) -> list[dict[str, Any]]:
    """Return the rows of a small table that takes a scan of the log to make."""
    folder = cached(workspace, name, inputs, lambda to: pq.write_table(query(), to / "rows"))
    return pq.ParquetFile(folder / "rows").read().to_pylist()


def prune(workspace: Workspace, unused_since: float) -> None:
    """Remove the steps that no run has used since then, and what a killed run left behind."""
    for folder in (workspace.cache / "steps").glob("*"):
        # File times come from a coarser clock than time.time().
        if folder.stat().st_mtime < unused_since - 2:
            remove(folder)


@contextmanager
def exclusive(cache: Cache) -> Iterator[Cache]:
    """Lock a cache, and afterwards keep only the results that a living process used last.

    This suits copies of the user's files, which must go as soon as the files do.
    """
    readers = cache.root / "readers"
    readers.mkdir(parents=True, exist_ok=True)
    with FileLock(cache.root.with_suffix(".lock")):
        yield cache
        (readers / f"{os.getpid()}@{socket.gethostname()}").write_text(" ".join(cache.used))
        kept = {readers.name}
        for reader in readers.iterdir():
            if _is_alive(reader):
                kept.update(reader.read_text().split())
            else:
                remove(reader)
        for path in cache.root.iterdir():
            if path.name not in kept:
                remove(path)


def _is_alive(reader: Path) -> bool:
    process, _, host = reader.name.partition("@")
    if host == socket.gethostname():
        return psutil.pid_exists(int(process))
    return time.time() - reader.stat().st_mtime < _DAY
