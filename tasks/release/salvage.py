"""Opens a workspace whose settings are at fault, just far enough to report that."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from okaeri.settings import Settings
from okaeri.workspace import SETTINGS_FILE, Workspace


def salvaged_workspace(folder: Path | str) -> Workspace | None:
    """The workspace with its time zone and alert address alone, or None if there is none."""
    root = Path(folder).expanduser().resolve()
    if not (root / SETTINGS_FILE).is_file():
        return None
    kept: dict[str, Any] = {"events": {"path": "."}}
    for line in (root / SETTINGS_FILE).read_text("utf-8-sig", "replace").splitlines():
        with suppress(tomllib.TOMLDecodeError, ValidationError):
            found = tomllib.loads(line.strip().removeprefix("operations."))
            # The workspace's zone stands above those of the sources.
            if "timezone" in found:
                kept = _valid(found | kept)
            elif "alert_url" in found:
                kept = _valid(kept | {"operations": found})
    return Workspace(root, Settings.model_validate(kept))


def _valid(settings: dict[str, Any]) -> dict[str, Any]:
    Settings.model_validate(settings)
    return settings
