"""Clearing what a killed run left behind."""

import time

from okaeri.files import UNFINISHED, remove
from okaeri.tasks.versions import editing_ledger
from okaeri.workspace import Workspace

ABANDONED_SECONDS = 24 * 3600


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
