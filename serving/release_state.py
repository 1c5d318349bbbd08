"""Which version serves, and the history of runs and rollbacks. It imports little."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from okaeri.errors import VersionError
from okaeri.files import atomic
from okaeri.workspace import Workspace

FORMAT = 2
POINTER = "serving.json"

Kind = Literal[
    "published", "unchanged", "kept back", "refused", "failed", "rolled back", "released"
]


class ReleaseEvent(BaseModel, frozen=True):
    """The end of a training run, a rollback, or the release of a hold."""

    at: datetime
    """On the workspace's wall clock."""
    kind: Kind
    """`kept back`: a good version was made, and `reason` says why it does not serve."""
    version: str | None = None
    as_of: date | None = None
    reason: str = ""
    warnings: tuple[str, ...] = ()
    """Faults that did not stop the run, such as a stale log."""


class Upload(BaseModel, frozen=True):
    """A copy of a version on a team's MLflow."""

    server: str
    experiment: str
    run_id: str
    version: str


class ReleaseState(BaseModel):
    """The pointer and its history in one file, so that one rename changes both."""

    format: int = FORMAT
    serving: str | None = None
    held: bool = False
    """After a rollback, new versions wait until the hold is released."""
    history: list[ReleaseEvent] = []
    deleted: list[str] = []
    """Versions whose copies in MLflow are to go too, and whose ids are not used again."""
    uploads: list[Upload] = []

    def last(self, *kinds: Kind) -> ReleaseEvent | None:
        """The newest event of one of these kinds."""
        return next((event for event in reversed(self.history) if event.kind in kinds), None)


def serving_version(workspace: Workspace) -> str | None:
    """The id of the serving version. Its folder is `workspace.versions / id`."""
    return read_release_state(workspace).serving


def history(workspace: Workspace) -> list[ReleaseEvent]:
    """What happened to the versions, oldest first."""
    return read_release_state(workspace).history


def stored_versions(workspace: Workspace) -> list[str]:
    """The ids of the versions on disk, by as-of date and then in the order that they were made."""
    names = [folder.name for folder in workspace.versions.glob("[!.]*") if folder.is_dir()]
    return sorted(names, key=lambda name: [int(digits) for digits in re.findall(r"\d+", name)])


def earlier_versions(workspace: Workspace) -> list[str]:
    """The versions that served before this one, newest first, less those rolled back from."""
    release_state = read_release_state(workspace)
    made = {one.version for one in release_state.history if one.kind in ("published", "kept back")}
    # Where the history has been lost, the folders are all there is to go by.
    way = list(takewhile(lambda version: version not in made, stored_versions(workspace)))
    for event in release_state.history:
        if event.version and event.kind in ("published", "rolled back", "released"):
            way.append(event.version)
            if event.kind == "rolled back":
                del way[way.index(event.version) + 1 :]
    if release_state.serving in way:
        del way[way.index(release_state.serving) :]
    return way[::-1]


def pointer_file(workspace: Workspace) -> Path:
    """The state's file. It is replaced on each change, so its `stat` tells when to read it."""
    return workspace.versions / POINTER


def read_release_state(workspace: Workspace) -> ReleaseState:
    file = pointer_file(workspace)
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise VersionError(
                f"{file} has format {content['format']}, and this release reads up to {FORMAT}. "
                "Upgrade Okaeri."
            )
        return ReleaseState.model_validate(_migrated(content))
    except FileNotFoundError:
        return ReleaseState()
    except ValueError, KeyError, TypeError:
        raise VersionError(
            f"{file} is damaged. Restore it from a backup, or delete it and run `okaeri rollback`."
        ) from None


@contextmanager
def editing_release_state(workspace: Workspace) -> Iterator[ReleaseState]:
    """Lock the state and the set of versions, and save the state if it has changed."""
    from filelock import FileLock

    workspace.versions.mkdir(exist_ok=True)
    with FileLock(workspace.versions / ".lock"):
        release_state = read_release_state(workspace)
        file, empty = pointer_file(workspace), ReleaseState().model_dump_json(indent=1)
        yield release_state
        text = release_state.model_dump_json(indent=1)
        if text != (file.read_text("utf-8") if file.exists() else empty):
            with atomic(file) as draft:
                draft.write_text(text, "utf-8")


def _migrated(content: dict[str, Any]) -> dict[str, Any]:
    """The stored state in the current format."""
    if content["format"] == 1:
        # Format 1 kept errors as they were raised, with any passwords and cells that they quoted.
        for event in content.get("history", ()):
            if event["kind"] == "failed":
                event["reason"] = "An earlier release of Okaeri ran it."
    return content | {"format": FORMAT}
