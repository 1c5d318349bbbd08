"""What `okaeri status` shows. It reads a few small files, and imports little."""

from typing import Any

from okaeri.app.launcher.links import TITLES, print_links
from okaeri.app.terminal import printable
from okaeri.errors import VersionError
from okaeri.models.storage.version import read_manifest
from okaeri.serving.release_state import read_release_state
from okaeri.tasks.release.publishing import stored_versions
from okaeri.tasks.runtime.servers import running_urls
from okaeri.workspace import Workspace

RUN_ENDINGS = ("published", "kept back", "refused", "failed")


def read_status(workspace: Workspace) -> dict[str, Any]:
    release_state = read_release_state(workspace)
    runs = [event for event in release_state.history if event.kind in RUN_ENDINGS]
    return {
        "serving": release_state.serving,
        "held": release_state.held,
        "versions": [_describe(workspace, version) for version in stored_versions(workspace)],
        "last_run": runs[-1].model_dump() if runs else None,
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
