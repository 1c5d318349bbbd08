"""The Today page: what serves, how fresh it is, the last runs, and where to read more."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from okaeri.errors import OkaeriError
from okaeri.serving.ab_test import all_tests
from okaeri.serving.release_state import ReleaseEvent, ReleaseState, read_release_state
from okaeri.serving.service import RecommendationService
from okaeri.tasks.ab import report_page
from okaeri.tasks.report import reports_folder
from okaeri.tasks.runtime.servers import running_urls
from okaeri.workspace import Workspace

ROWS = 10


def page_values(service: RecommendationService) -> dict[str, Any]:
    """Return what the page shows. A damaged file leaves its part empty, and is among `problems`."""
    workspace, snapshot = service.workspace, service.reloader.snapshot
    release_state = ReleaseState()
    with suppress(OkaeriError):
        release_state = read_release_state(workspace)
    reports = list(report_files(workspace))
    events = [(one, _report_of(one, reports)) for one in reversed(release_state.history[-ROWS:])]
    linked = {report for _, report in events}
    return {
        "snapshot": snapshot,
        "last_day": snapshot and snapshot.models.as_of - timedelta(days=1),
        "test": snapshot and service.running_test(snapshot),
        "held": release_state.held,
        "problems": service.problems(),
        "events": events,
        "reports": reports,
        "other_reports": [name for name in reports if name not in linked][:ROWS],
        "urls": running_urls(workspace),
    }


def report_files(workspace: Workspace) -> dict[str, Path]:
    """Return the reports of runs, backtests and A/B tests by name, the newest first."""
    files = {file.stem: file for file in reports_folder(workspace).glob("[!.]*.html")}
    with suppress(OkaeriError):
        files |= {f"ab-test-{t.number}": report_page(workspace, t) for t in all_tests(workspace)}
    written = {name: file.stat().st_mtime for name, file in files.items() if file.is_file()}
    return {name: files[name] for name in sorted(written, key=written.__getitem__, reverse=True)}


def _report_of(event: ReleaseEvent, reports: list[str]) -> str | None:
    """Return the name of an event's report. A date that was refused twice gets its newest."""
    if event.kind == "refused":
        return next((name for name in reports if name.startswith(f"{event.as_of}-refused")), None)
    return event.version if event.version in reports else None
