"""Keeping a workspace from growing: what a killed run left behind, and what has had its day."""

import time
from contextlib import closing, suppress

from okaeri.errors import OkaeriError
from okaeri.files import UNFINISHED, remove
from okaeri.serving.event_store import EventStore
from okaeri.serving.release_state import editing_release_state
from okaeri.tasks.release.publishing import prune_versions
from okaeri.tasks.runtime import cache
from okaeri.workspace import Workspace

ABANDONED_SECONDS = 24 * 3600


def prune_workspace(workspace: Workspace, new_version: str, run_started: float) -> None:
    """Drop old versions, and the cache entries that this run did not use."""
    prune_versions(workspace, workspace.settings.operations.keep_versions, spare=new_version)
    cache.prune(workspace, run_started)


def clear_leftovers(workspace: Workspace) -> None:
    """Call under the run lock, before the run needs the space, and before it can fail."""
    # A damaged store is the service's to report, and no reason not to train.
    with suppress(OkaeriError), closing(EventStore(workspace)) as posted:
        posted.prune()
    with editing_release_state(workspace):
        for folder in (workspace.versions, workspace.root / "reports"):
            for draft in folder.glob(f"{UNFINISHED}*"):
                remove(draft)
    # Other commands work in these without the run lock, so only old entries are surely dead.
    shared = [*workspace.cache.glob("spill/*"), *workspace.cache.glob(f"**/{UNFINISHED}*")]
    for path in shared:
        try:
            if path.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                remove(path)
        except FileNotFoundError:
            continue
