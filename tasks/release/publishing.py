"""Making versions, moving the pointer between them, and dropping old ones."""

import re
from collections.abc import Mapping
from datetime import date
from itertools import takewhile
from pathlib import Path

from okaeri.errors import InputError, VersionError
from okaeri.files import UNFINISHED, remove
from okaeri.models.storage.version import Manifest, in_use, open_version, read_manifest, stamps
from okaeri.serving.release_state import (
    Kind,
    ReleaseEvent,
    ReleaseState,
    editing_release_state,
    read_release_state,
)
from okaeri.workspace import Workspace


def stored_versions(workspace: Workspace) -> list[str]:
    """Oldest first: by as-of date, and then in the order that they were made."""
    names = [folder.name for folder in workspace.versions.glob("[!.]*") if folder.is_dir()]
    return sorted(names, key=lambda name: [int(digits) for digits in re.findall(r"\d+", name)])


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
    """None if nothing serves, or nothing that can be opened."""
    serving = read_release_state(workspace).serving
    return _sound(workspace, serving) if serving else None


def is_copy_of(version: Manifest, as_of: date, parts: Mapping[str, Path]) -> bool:
    return (version.as_of, version.files) == (as_of, stamps(parts))


def why_kept_back(workspace: Workspace, as_of: date, force: bool) -> str | None:
    """Why a version for this date, good as it is, would not replace the serving one."""
    release_state = read_release_state(workspace)
    if release_state.serving is None:
        return None
    if release_state.held:
        return (
            f"{release_state.serving} was held after a rollback. "
            "`okaeri rollback --release` ends a hold."
        )
    try:
        newer = read_manifest(workspace.versions / release_state.serving).as_of > as_of
    except VersionError:
        return None
    if newer and not force:
        return (
            f"The serving version, {release_state.serving}, is newer. `--force` would replace it."
        )
    return None


def publish(workspace: Workspace, version: str, as_of: date, force: bool) -> str | None:
    """Serve a new version, or return why it is kept back."""
    with editing_release_state(workspace) as release_state:
        if reason := why_kept_back(workspace, as_of, force):
            _note(workspace, release_state, "kept back", version, as_of, reason)
        else:
            release_state.serving = version
            _note(workspace, release_state, "published", version, as_of)
    return reason


def record_failure(workspace: Workspace, kind: Kind, as_of: date | None, reason: str) -> None:
    """Leave word for `status` that a run was refused or failed."""
    with editing_release_state(workspace) as release_state:
        _note(workspace, release_state, kind, None, as_of, reason)


def roll_back(workspace: Workspace, version: str | None = None) -> str:
    """Serve `version`, by default the sound one that served before this one, and hold it."""
    with editing_release_state(workspace) as release_state:
        stored = stored_versions(workspace)
        if version is None:
            version = _newest_sound(workspace, _way_back(release_state, stored))
            if version is None:
                raise InputError("There is no earlier version. `okaeri status` lists those kept.")
        elif version not in stored:
            raise InputError(f"There is no version {version!r}. `okaeri status` lists those kept.")
        manifest = open_version(workspace.versions / version)
        release_state.serving, release_state.held = version, True
        _note(workspace, release_state, "rolled back", version, manifest.as_of)
    return version


def _way_back(release_state: ReleaseState, stored: list[str]) -> list[str]:
    """The versions that served before this one, oldest first, less those rolled back from."""
    made = {one.version for one in release_state.history if one.kind in ("published", "kept back")}
    # Where a ledger has been lost, the folders are all there is to go by.
    way = list(takewhile(lambda version: version not in made, stored))
    for event in release_state.history:
        if event.version and event.kind in ("published", "rolled back", "released"):
            way.append(event.version)
            if event.kind == "rolled back":
                del way[way.index(event.version) + 1 :]
    return way[: way.index(release_state.serving)] if release_state.serving in way else way


def release(workspace: Workspace) -> str | None:
    """End the hold, and serve the newest sound version."""
    with editing_release_state(workspace) as release_state:
        if not release_state.held:
            raise InputError("No version is held, so there is nothing to release.")
        release_state.serving = (
            _newest_sound(workspace, stored_versions(workspace)) or release_state.serving
        )
        release_state.held = False
        _note(workspace, release_state, "released", release_state.serving)
    return release_state.serving


def prune_versions(workspace: Workspace, keep: int, spare: str | None = None) -> None:
    """Keep the `keep` newest versions, the serving one, and any that a process has open."""
    with editing_release_state(workspace) as release_state:
        for version in stored_versions(workspace)[::-1][keep:]:
            if version != spare:
                _delete(workspace, release_state, version)


def discard(workspace: Workspace, version: str) -> None:
    """Take back the version of a run that failed before it could publish."""
    with editing_release_state(workspace) as release_state:
        _delete(workspace, release_state, version)


def _delete(workspace: Workspace, release_state: ReleaseState, version: str) -> None:
    folder = workspace.versions / version
    if version != release_state.serving and not in_use(folder):
        release_state.deleted.append(version)
        # Renamed first, so that a crash leaves no half of a version.
        remove(folder.rename(folder.with_name(UNFINISHED + version)))


def _newest_sound(workspace: Workspace, versions: list[str]) -> str | None:
    return next((version for version in reversed(versions) if _sound(workspace, version)), None)


def _sound(workspace: Workspace, version: str) -> Manifest | None:
    try:
        return open_version(workspace.versions / version)
    except VersionError:
        return None


def _note(
    workspace: Workspace,
    release_state: ReleaseState,
    kind: Kind,
    version: str | None,
    as_of: date | None = None,
    reason: str = "",
) -> None:
    now = workspace.now().replace(microsecond=0)
    event = ReleaseEvent(at=now, kind=kind, version=version, as_of=as_of, reason=reason)
    last = release_state.history[-1] if release_state.history else None
    # A frequent schedule that fails the same way all day is one entry.
    if last and last.at.date() == now.date() and last.model_copy(update={"at": now}) == event:
        release_state.history.pop()
    release_state.history.append(event)
