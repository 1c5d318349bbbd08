"""What is wrong with a workspace's nights, for `/health`, `okaeri status` and the console."""

from collections.abc import Iterator
from pathlib import Path

from okaeri.errors import VersionError
from okaeri.models.storage.version import read_manifest
from okaeri.serving.release_state import Kind, ReleaseState, read_release_state
from okaeri.tasks.runtime.locks import is_held
from okaeri.workspace import Workspace

OLDEST_DAYS = 3
"""The age that a version may reach, which allows for a closed weekend or a late export."""
KILLED = "Its process was killed, as happens when memory runs out."


def workspace_problems(workspace: Workspace) -> list[str]:
    """A sentence for each problem: a bad night, a stale log, an old version. It is quick."""
    try:
        release_state = read_release_state(workspace)
    except VersionError as error:
        return [str(error)]
    killed = [f"The last run did not end. {KILLED}"] if was_killed(workspace) else []
    return [*killed, *_of_last_night(release_state), *_of_age(workspace, release_state)]


def running_mark(workspace: Workspace) -> Path:
    """The file that a training run keeps locked, and deletes when it ends."""
    return workspace.root / "run" / "unfinished.lock"


def was_killed(workspace: Workspace) -> bool:
    mark = running_mark(workspace)
    # The mark of a run that is just ending is gone by the second look.
    return mark.exists() and not is_held(mark) and mark.exists()


def _of_last_night(release_state: ReleaseState) -> Iterator[str]:
    kinds: list[Kind] = ["published", "unchanged", "refused", "failed"]
    # A run that is kept back mends nothing, but during a hold every good night ends that way.
    if release_state.held:
        kinds.append("kept back")
    if night := release_state.last(*kinds):
        if night.kind in ("refused", "failed"):
            ending = "was refused" if night.kind == "refused" else "failed"
            yield f"The run at {night.at:%Y-%m-%d %H:%M} {ending}. {night.reason}"
        yield from night.warnings


def _of_age(workspace: Workspace, release_state: ReleaseState) -> Iterator[str]:
    if release_state.serving is None:
        return
    try:
        as_of = read_manifest(workspace.versions / release_state.serving).as_of
    except VersionError:
        # Whoever opens the version reports that.
        return
    if (days := (workspace.now().date() - as_of).days) > OLDEST_DAYS:
        hold = " It is held until `okaeri rollback --release`." if release_state.held else ""
        yield f"The serving version, {release_state.serving}, is {days} days old.{hold}"
