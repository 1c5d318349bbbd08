"""The Prefect and MLflow servers: whose they are, where they listen, and their databases."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from okaeri.files import atomic
from okaeri.tasks.runtime.locks import is_held, run_file
from okaeri.workspace import Workspace

USUAL_PORTS = {"prefect": 4200, "mlflow": 5000}
TEAM_VARIABLES = {"prefect": "PREFECT_API_URL", "mlflow": "MLFLOW_TRACKING_URI"}
# Set when PREFECT_API_URL points at the workspace's own server.
OWN_PREFECT = "OKAERI_OWN_PREFECT"


def team_server(kind: str) -> str | None:
    """Return the address of the team's `prefect` or `mlflow` server, if a variable names one."""
    if kind == "prefect" and OWN_PREFECT in os.environ:
        return None
    return os.environ.get(TEAM_VARIABLES[kind]) or None


def name_on(workspace: Workspace, kind: str) -> str:
    """Return the workspace's name on the `prefect` or `mlflow` server."""
    folder = re.sub(r"[^\w.-]+", "-", workspace.root.name)
    return workspace.settings.operations.name or (
        f"okaeri-{folder}" if team_server(kind) else "okaeri"
    )


def running_urls(workspace: Workspace) -> dict[str, str]:
    """Return the addresses of a running `up`, or none if it is not ready."""
    ready = is_held(workspace.root / "run" / "ready.lock")
    return last_urls(workspace) if ready else {}


def last_urls(workspace: Workspace) -> dict[str, str]:
    """Return the addresses that `up` had when it last ran."""
    try:
        return json.loads((workspace.root / "run" / "urls.json").read_bytes())
    except FileNotFoundError, ValueError:
        return {}


def note_urls(workspace: Workspace, urls: dict[str, str]) -> None:
    """Store the addresses of `up` for other commands."""
    with atomic(run_file(workspace, "urls.json")) as draft:
        draft.write_text(json.dumps(urls), "utf-8")


def preferred_port(workspace: Workspace, kind: str) -> int:
    """Return the port in the settings, or else the last one, so that links in old runs work."""
    last = re.fullmatch(r"http://127\.0\.0\.1:(\d+)", last_urls(workspace).get(kind, ""))
    chosen = getattr(workspace.settings.operations, f"{kind}_port")
    return chosen or (int(last[1]) if last else USUAL_PORTS[kind])


@contextmanager
def creating_once(database: Path) -> Iterator[None]:
    """Guard the opening of a SQLite database. If its creation was cut off, it starts again."""
    database.parent.mkdir(parents=True, exist_ok=True)
    unfinished = database.with_suffix(".creating")
    if unfinished.exists() or not database.exists():
        unfinished.touch()
        for suffix in ("", "-journal", "-wal", "-shm"):
            database.with_name(database.name + suffix).unlink(missing_ok=True)
    yield
    unfinished.unlink(missing_ok=True)
