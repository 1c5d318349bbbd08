"""Writes and deletes files so that no crash or full disk leaves one half written."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

UNFINISHED = ".unfinished-"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to make a file or folder at; it becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{UNFINISHED}{uuid4().hex[:8]}-{target.name}")
    try:
        yield draft
        for path in (*draft.rglob("*"), draft):
            flush(path)
        draft.replace(target)
        flush(target.parent)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def would_block(file: Path, kind: int) -> bool:
    """Whether a lock of this kind on the file would have to wait for another."""
    try:
        with file.open("rb") as probe:
            fcntl.flock(probe, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
