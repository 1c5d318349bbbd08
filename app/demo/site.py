"""Creates the demo's workspace."""

from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from okaeri.app.demo.shop import Bookshop, simulate
from okaeri.errors import InputError
from okaeri.files import remove
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.tasks.runtime.servers import running_urls
from okaeri.workspace import DEMO_MARK, SETTINGS_FILE, Workspace

LOGS = "simulated"
_SOURCES = {"events": "events", "searches": "searches", "items": "items.csv", "users": "users.csv"}
_REMADE = (LOGS, "versions", "reports", "mlflow", "live", "ab", "placements.toml")


@dataclass(frozen=True)
class Rewound(Workspace):
    """A workspace whose clock stands at a moment of the simulation."""

    timestamp: datetime

    @classmethod
    def to(cls, workspace: Workspace, day: date, at: time = time.min) -> Rewound:
        return cls(workspace.root, workspace.settings, datetime.combine(day, at))

    def now(self) -> datetime:
        return self.timestamp


def set_up(folder: Path, until: date, size: float) -> tuple[Workspace, Bookshop]:
    """Simulate the shop's days before `until`, in a new workspace or over an earlier demo."""
    _claim(folder)
    for name in _REMADE:
        remove(folder / name)
    shop = simulate(folder / LOGS, until, size)
    if (folder / SETTINGS_FILE).exists():
        return Workspace.open(folder), shop
    sources: dict[str, Any] = {
        kind: str(folder.resolve() / LOGS / name) for kind, name in _SOURCES.items()
    }
    # More epochs would add little here, and make a first look slow.
    chosen: dict[str, Any] = {"search_timing": "frozen", "overrides": ["neural.max_epochs=3"]}
    return create_workspace(folder, **sources, **chosen), shop


def _claim(folder: Path) -> None:
    """Mark the folder as a demo. It must be empty, or a demo that still reads simulated logs."""
    elsewhere = "Give the demo a new folder, as in `okaeri -C new-folder demo`."
    if (
        folder.exists()
        and not (folder / DEMO_MARK).exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError(f"{folder} is not empty, and is not a demo. {elsewhere}")
    if (folder / SETTINGS_FILE).exists():
        workspace = Workspace.open(folder)
        for kind, name in _SOURCES.items():
            paths = {workspace.root / (one.path or "") for one in workspace.settings.sources(kind)}
            if paths - {workspace.root / LOGS / name}:
                raise InputError(f"{folder} now reads {kind} that are not the demo's. {elsewhere}")
        if running_urls(workspace):
            raise InputError(f"`okaeri up` is running in {folder}. Stop it first. {elsewhere}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DEMO_MARK).write_text(
        "`okaeri demo` made this workspace, and may remake it.\n", "utf-8"
    )
