"""Lists the versions, moves the pointer between them, and deletes old ones."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any

from okaeri.errors import InputError, VersionError
from okaeri.files import UNFINISHED, remove
from okaeri.models.storage.version import Manifest, in_use, open_version
from okaeri.serving.release_state import (
    Kind,
    ReleaseEvent,
    ReleaseState,
    earlier_versions,
    editing_release_state,
    read_release_state,
    stored_versions,
)
from okaeri.workspace import Workspace

_HOLD = "was held after a rollback"


def next_version(workspace: Workspace, as_of: date) -> str:
    """An id that has never been used: the as-of date, and a count of the versions for it."""
    release_state = read_release_state(workspace)
    used = [
        *stored_versions(workspace),
        *release_state.deleted,
        *(one.version for one in release_state.history),
    ]
    counts = [re.fullmatch(rf"{as_of}\.(\d+)", name) for name in used if name]
    return f"{as_of}.{max((int(count[1]) for count in counts if count), default=0) + 1}"


def serving_manifest(workspace: Workspace) -> Manifest | None:
    """The manifest of the serving version or, if that is damaged, of the one that stands in."""
    release_state = read_release_state(workspace)
    if release_state.serving is None:
        return None
    return _first_sound(workspace, [release_state.serving, *earlier_versions(workspace)])


def why_held(release_state: ReleaseState) -> str | None:
    """During a hold, the reason that no new version serves."""
    if not (release_state.held and release_state.serving):
        return None
    return f"{release_state.serving} {_HOLD}. `okaeri rollback --release` ends a hold."


def roll_back(workspace: Workspace, version: str | None = None) -> str:
    """Serve `version`, by default the sound one that served before this one, and hold it."""
    with editing_release_state(workspace) as release_state:
        if version is None:
            manifest = _first_sound(workspace, earlier_versions(workspace))
            if manifest is None:
                raise InputError("There is no earlier version. `okaeri status` lists those kept.")
            version = manifest.version
        elif version in stored_versions(workspace):
            manifest = open_version(workspace.versions / version)
        else:
            raise InputError(f"There is no version {version!r}. `okaeri status` lists those kept.")
        release_state.serving, release_state.held = version, True
        note(workspace, release_state, "rolled back", version=version, as_of=manifest.as_of)
    return version


def release(workspace: Workspace) -> str | None:
    """End the hold, and serve the newest sound version that only the hold kept from serving."""
    with editing_release_state(workspace) as release_state:
        if not release_state.held:
            raise InputError("No version is held, so there is nothing to release.")
        history = release_state.history
        unfit = {
            one.version for one in history if one.kind == "kept back" and _HOLD not in one.reason
        }
        unfit -= {one.version for one in history if one.kind in ("published", "rolled back")}
        versions = [version for version in stored_versions(workspace) if version not in unfit]
        if newest := _first_sound(workspace, versions[::-1]):
            release_state.serving = newest.version
        release_state.held = False
        note(workspace, release_state, "released", version=release_state.serving)
    return release_state.serving


def prune_versions(workspace: Workspace, keep: int, spare: str | None = None) -> None:
    """Keep the `keep` newest versions, the serving one, and any that a process has open."""
    with editing_release_state(workspace) as release_state:
        for version in stored_versions(workspace)[::-1][keep:]:
            if version != spare:
                _delete(workspace, release_state, version)


@contextmanager
def discarded_on_failure(workspace: Workspace, version: str | None) -> Iterator[None]:
    """Delete a new version if the block fails before that version serves."""
    try:
        yield
    except BaseException:
        if version in stored_versions(workspace):
            with editing_release_state(workspace) as release_state:
                _delete(workspace, release_state, version)
        raise


def note(workspace: Workspace, release_state: ReleaseState, kind: Kind, **details: Any) -> None:
    """Add an event to the history."""
    now = workspace.now().replace(microsecond=0)
    event = ReleaseEvent(at=now, kind=kind, **details)
    last = release_state.history[-1] if release_state.history else None
    # A frequent schedule that ends the same way all day is one entry.
    if last and last.at.date() == now.date() and last.model_copy(update={"at": now}) == event:
        release_state.history.pop()
    release_state.history.append(event)


def _delete(workspace: Workspace, release_state: ReleaseState, version: str) -> None:
    folder = workspace.versions / version
    if version != release_state.serving and not in_use(folder):
        release_state.deleted.append(version)
        # Renamed first, so that a crash leaves no half of a version.
        remove(folder.rename(folder.with_name(UNFINISHED + version)))


def _first_sound(workspace: Workspace, versions: list[str]) -> Manifest | None:
    for version in versions:
        with suppress(VersionError):
            return open_version(workspace.versions / version)
    return None
