"""Each step's output is a folder named for all that went into it, so no work is done twice."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from okaeri.files import atomic, remove
from okaeri.tasks.runtime.digests import code_digest, digest
from okaeri.workspace import Workspace


def cached(workspace: Workspace, name: str, inputs: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills. Name an earlier step among the inputs by its folder's name."""
    folder = workspace.cache / "steps" / f"{name}-{digest(code_digest(), inputs)}"
    if not folder.is_dir():
        with atomic(folder) as draft:
            draft.mkdir()
            build(draft)
    os.utime(folder)
    return folder


def cached_rows(
    workspace: Workspace, name: str, inputs: object, query: Callable[[], pa.Table]
) -> list[dict[str, Any]]:
    """The same, for a small table that takes a scan of the log."""
    folder = cached(workspace, name, inputs, lambda to: pq.write_table(query(), to / "rows"))
    return pq.ParquetFile(folder / "rows").read().to_pylist()


def prune(workspace: Workspace, unused_since: float) -> None:
    """Drop what no run has used since then, with whatever a killed run left behind."""
    for folder in (workspace.cache / "steps").glob("*"):
        # File times come from a coarser clock than time.time().
        if folder.stat().st_mtime < unused_since - 2:
            remove(folder)
