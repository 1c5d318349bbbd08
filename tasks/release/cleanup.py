"""Keeps a workspace from growing: deletes what is old, and what a killed run left behind."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from okaeri.errors import OkaeriError
from okaeri.files import UNFINISHED, remove
from okaeri.serving.event_store import EventStore
from okaeri.serving.release_state import editing_release_state
from okaeri.tasks.release.publishing import prune_versions
from okaeri.tasks.runtime import cache
from okaeri.tasks.runtime.locks import locked
from okaeri.workspace import Workspace

ABANDONED_SECONDS = 24 * 3600


@contextmanager
def run_lock(workspace: Workspace, clearing: bool = True) -> Iterator[None]:
    """Wait until no other run is at work in the workspace, and keep the others waiting."""
    with locked(workspace, "training", "Waiting for another run in this workspace to finish"):
        if clearing:
            clear_leftovers(workspace)
        yield


def prune_workspace(workspace: Workspace, new_version: str, run_started: float) -> None:
    """Drop old versions, and the cache entries that this run did not use."""
    prune_versions(workspace, workspace.settings.operations.keep_versions, spare=new_version)
    cache.prune(workspace, run_started)


def clear_leftovers(workspace: Workspace) -> None:
    """Delete expired posts and unfinished files. Call it with the run lock held."""
    # A damaged store is the service's to report, and no reason not to train.
    with suppress(OkaeriError), closing(EventStore(workspace)) as posted:
        posted.prune()
    with editing_release_state(workspace):
        for draft in workspace.versions.glob(f"{UNFINISHED}*"):
            remove(draft)
    # Other commands work in these without the run lock, so only old entries are surely dead.
    shared = ("cache/spill/*", f"cache/**/{UNFINISHED}*", f"reports/{UNFINISHED}*")
    for path in [path for pattern in shared for path in workspace.root.glob(pattern)]:
        try:
            if path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                remove(path)
        except FileNotFoundError:
            continue
