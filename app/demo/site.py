"""The demo's workspace, and the simulated shop's part in an A/B test."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from okaeri.app.demo.shop import Bookshop, simulate
from okaeri.errors import InputError
from okaeri.files import remove
from okaeri.models.core.request import Request
from okaeri.serving.export import Export
from okaeri.serving.service import RecommendationService
from okaeri.tasks.ingest.setup import create_workspace
from okaeri.tasks.runtime.servers import running_urls
from okaeri.workspace import DEMO_MARK, SETTINGS_FILE, Workspace

LOGS = "simulated"
WIDGET_SLOTS = 5
_SOURCES = {"events": "events", "searches": "searches", "items": "items.csv", "users": "users.csv"}
_REMADE = (LOGS, "versions", "reports", "mlflow", "live", "ab")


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


def play_day(workspace: Workspace, shop: Bookshop) -> None:
    """Greet each of a day's visitors with their arm's list, and export what they then do."""
    export = Export(
        RecommendationService(Rewound.to(workspace, shop.today, time.max)), None, None, record=True
    )

    def widget(user_ids: list[str], timestamps: list[datetime]) -> list[list[str]]:
        lists: dict[str, list[str]] = {user_id: [] for user_id in user_ids}
        requests = (
            Request(user_id=user_id, timestamp=timestamp, k=WIDGET_SLOTS)
            for user_id, timestamp in zip(user_ids, timestamps, strict=True)
        )
        for table in export.of_requests(requests):
            for row in table.to_pylist():
                lists[row["user_id"]].append(row["item_id"])
        return list(lists.values())

    shop.export(workspace.root / LOGS, widget=widget)
    export.record()


def _claim(folder: Path) -> None:
    """Only an empty folder is taken, or a demo that has not been turned to real logs."""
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
            source = getattr(workspace.settings, kind)
            if source and workspace.root / source.path != workspace.root / LOGS / name:
                raise InputError(f"{folder} now reads {kind} that are not the demo's. {elsewhere}")
        if running_urls(workspace):
            raise InputError(f"`okaeri up` is running in {folder}. Stop it first. {elsewhere}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DEMO_MARK).write_text(
        "`okaeri demo` made this workspace, and may remake it.\n", "utf-8"
    )
