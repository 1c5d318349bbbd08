"""Keeping a workspace from growing: what a killed run left behind, and what has had its day."""

import time

from okaeri.files import UNFINISHED, remove
from okaeri.tasks import cache
from okaeri.tasks.ledger import editing_ledger
from okaeri.tasks.publishing import prune_versions
from okaeri.tasks.serving.posted import Posted
from okaeri.workspace import Workspace

ABANDONED_SECONDS = 24 * 3600


def prune_workspace(workspace: Workspace, new_version: str, run_started: float) -> None:
    """Drop old versions, cache entries that this run did not use, and old posted events."""
    prune_versions(workspace, workspace.settings.operations.keep_versions, spare=new_version)
    cache.prune(workspace, run_started)
    Posted(workspace).prune()


def clear_leftovers(workspace: Workspace) -> None:
    """Call under the run lock, before the run needs the space."""
    with editing_ledger(workspace):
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
