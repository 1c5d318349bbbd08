"""Writes a workspace's first `okaeri.toml`."""

from pathlib import Path
from typing import Any

import tomlkit

from okaeri.workspace import SETTINGS_FILE, Workspace


def create_workspace(folder: Path | str, **flags: Any) -> Workspace:
    root = Path(folder).resolve()
    root.mkdir(parents=True, exist_ok=True)
    settings = {name: value for name, value in flags.items() if value is not None}
    for kind in ("events", "searches", "items", "users"):
        if kind in settings:
            path = Path(settings[kind]).resolve()
            settings[kind] = {
                "path": str(path.relative_to(root) if path.is_relative_to(root) else path)
            }
    (root / SETTINGS_FILE).write_text(tomlkit.dumps(settings))
    return Workspace.open(root)
