"""Locks by which processes take turns. The system frees a lock when its process dies."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from okaeri.files import would_block
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


def run_file(workspace: Workspace, name: str) -> Path:
    """The path of a lock or a note in the workspace's `run` folder, which is made if need be."""
    file = workspace.root / "run" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


@contextmanager
def locked(workspace: Workspace, name: str, waiting: str | None = None) -> Iterator[None]:
    """Hold a lock. If that means waiting, say so with `waiting`."""
    from filelock import FileLock

    file = run_file(workspace, f"{name}.lock")
    if waiting and is_held(file):
        log.info(waiting)
    with FileLock(file):
        yield


def is_held(file: Path) -> bool:
    """Whether a process holds this lock."""
    # With a shared lock, two processes that ask at once do not mistake each other for the holder.
    return would_block(file, fcntl.LOCK_SH)
