"""Where a source's Parquet is kept: under a name that follows from all that went into it."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from okaeri.errors import InputError
from okaeri.files import atomic, remove
from okaeri.tasks.runtime.digests import code_digest, digest

Facts = dict[str, Any]
SETTLED_SECONDS = 2
_BLOCK = 2**22
_DAY = 24 * 3600


@dataclass(frozen=True)
class Entry:
    path: Path
    facts: Facts


@dataclass
class SourceCache:
    folder: Path
    used: set[str] = field(default_factory=set)

    def entry(self, ingredients: object, make: Callable[[Path], Facts]) -> Entry:
        """What `make` wrote and returned for these ingredients, now or in an earlier run."""
        key = digest(code_digest("tasks/ingest", "sql/ingest"), ingredients)
        self.used.add(key)
        rows, facts = self.folder / f"{key}.parquet", self.folder / f"{key}.json"
        known = _read(facts)
        if known is None or not rows.is_file() or rows.stat().st_size != known["size"]:
            with atomic(rows) as draft:
                draft.touch()
                found = make(draft)
            known = _write(facts, {"size": rows.stat().st_size, "facts": found})
        return Entry(rows, known["facts"])

    def digests(self, files: list[Path]) -> list[str]:
        """Each file's content hash. A file that has not been touched is not hashed again."""
        memo = self.folder / "digests.json"
        self.used.add(memo.stem)
        known, settled, digests = _read(memo) or {}, {}, []
        for file in files:
            mark = str(stamp(file))
            if mark not in known:
                known[mark] = _file_digest(file)
            digests.append(known[mark])
            # Two writes within one tick of the file system's clock would share a stamp.
            if time.time() - file.stat().st_ctime > SETTLED_SECONDS:
                settled[mark] = known[mark]
        if settled != _read(memo):
            _write(memo, settled)
        return digests


def stamp(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def open_cache(folder: Path) -> Iterator[SourceCache]:
    """One process at a time. On leaving, what no living process was last handed is removed."""
    readers = folder / "readers"
    readers.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        cache = SourceCache(folder)
        yield cache
        (readers / f"{os.getpid()}@{socket.gethostname()}").write_text(" ".join(cache.used))
        kept = {readers.name}
        for reader in readers.iterdir():
            if _is_alive(reader):
                kept.update(reader.read_text().split())
            else:
                remove(reader)
        for path in folder.iterdir():
            if path.stem not in kept:
                remove(path)


def _is_alive(reader: Path) -> bool:
    process, _, host = reader.name.partition("@")
    if host == socket.gethostname():
        return psutil.pid_exists(int(process))
    return time.time() - reader.stat().st_mtime < _DAY


def _file_digest(file: Path) -> str:
    """By blocks, so that all cores share the work."""
    try:
        content = file.open("rb")
    except PermissionError:
        raise InputError(f"{file} may not be read by this user. Check its permissions.") from None
    with content, ThreadPoolExecutor(4) as pool:
        starts = range(0, file.stat().st_size, _BLOCK)
        blocks = pool.map(lambda at: sha256(os.pread(content.fileno(), _BLOCK, at)), starts)
        return digest([block.hexdigest() for block in blocks])


def _read(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _write(file: Path, content: Any) -> Any:
    with atomic(file) as draft:
        draft.write_text(json.dumps(content))
    return _read(file)
