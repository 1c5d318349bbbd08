"""What `okaeri status` shows. It loads no model."""

from pathlib import Path
from typing import Any

from okaeri.app.launcher.links import TITLES, print_links
from okaeri.app.terminal import printable
from okaeri.errors import InputError, VersionError
from okaeri.models.storage.version import open_version, read_manifest
from okaeri.serving.problems import workspace_problems
from okaeri.serving.release_state import read_release_state, stored_versions
from okaeri.serving.reloading import file_problems
from okaeri.tasks.release.salvage import salvaged_workspace
from okaeri.tasks.runtime.servers import running_urls
from okaeri.workspace import Workspace


def status_of_folder(folder: Path | str) -> dict[str, Any]:
    """The status of the workspace in this folder, even if its settings cannot be read."""
    try:
        workspace = Workspace.open(folder)
    except InputError as error:
        if (salvaged := salvaged_workspace(folder)) is None:
            raise
        return read_status(salvaged, settings_fault=str(error))
    return read_status(workspace)


def read_status(workspace: Workspace, settings_fault: str | None = None) -> dict[str, Any]:
    """What `okaeri status --json` prints."""
    release_state = read_release_state(workspace)
    last_run = release_state.last("published", "unchanged", "kept back", "refused", "failed")
    return {
        "problems": [
            *([settings_fault] if settings_fault else file_problems(workspace)),
            *_damage(workspace, release_state.serving),
            *workspace_problems(workspace),
        ],
        "serving": release_state.serving,
        "held": release_state.held,
        "versions": [_describe(workspace, version) for version in stored_versions(workspace)],
        "last_run": last_run.model_dump() if last_run else None,
        "urls": {kind: url for kind, url in running_urls(workspace).items() if kind in TITLES},
    }


def print_status(status: dict[str, Any]) -> None:
    serving = status["serving"]
    if serving is None:
        print("No version is serving. Make one with `okaeri train`.")
    else:
        hold = ", held until `okaeri rollback --release`" if status["held"] else ""
        print(f"Serving {serving}{hold}.")
    if run := status["last_run"]:
        subject = run["version"] or (f"as of {run['as_of']}" if run["as_of"] else "")
        ending = f"{run['kind']} {subject}".strip()
        print(printable(f"Last run, {run['at']:%Y-%m-%d %H:%M}: {ending}. {run['reason']}").strip())

    for problem in status["problems"]:
        print(printable(f"Problem: {problem}"))

    if status["versions"]:
        print()
    for version in reversed(status["versions"]):
        mark = "*" if version["version"] == serving else " "
        about = version.get("problem") or f"default {version['default']}"
        print(printable(f"{mark} {version['version']:<14} {about}"))

    print()
    if status["urls"]:
        print_links(status["urls"])
    else:
        print("Not up. `okaeri up` starts the UIs, the daily schedule and the service.")


def _damage(workspace: Workspace, serving: str | None) -> list[str]:
    try:
        if serving:
            open_version(workspace.versions / serving)
    except VersionError as error:
        return [str(error)]
    return []


def _describe(workspace: Workspace, version: str) -> dict[str, Any]:
    try:
        manifest = read_manifest(workspace.versions / version)
    except VersionError as error:
        return {"version": version, "problem": str(error)}
    return {
        "version": version,
        "as_of": manifest.as_of,
        "default": str(manifest.default),
        "models": [str(model_variant) for model_variant in manifest.model_variants],
        "bytes": sum(stamp.size for stamp in manifest.files.values()),
    }
