"""The reports of runs and backtests: each is one HTML file that needs no script and no network."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from okaeri.files import atomic

if TYPE_CHECKING:
    from okaeri.tasks.evaluation.backtest import Backtest
    from okaeri.tasks.ingest.logs import Logs
    from okaeri.tasks.release.outcome import Outcome
    from okaeri.workspace import Workspace


def reports_folder(workspace: Workspace) -> Path:
    """Return the folder of the reports. A version's report is named for the version."""
    return workspace.root / "reports"


def write_report(workspace: Workspace, logs: Logs, outcome: Outcome) -> Path:
    """Write the report of a training run, and return its path."""
    if outcome.new_version:
        file = reports_folder(workspace) / f"{outcome.version}.html"
    else:
        file = _unused(workspace, f"{outcome.as_of}-{outcome.result}")
    return _write(file, render(workspace, "run", outcome=outcome, logs=logs.summary))


def write_backtest_report(workspace: Workspace, backtest: Backtest) -> Path:
    """Write the report of a backtest, and return its path."""
    name = f"backtest-{min(backtest.evaluations)}-to-{max(backtest.evaluations)}"
    return _write(_unused(workspace, name), render(workspace, "backtest", backtest=backtest))


def render(workspace: Workspace, template: str, **values: Any) -> str:
    """Return the page that `templates/{template}.html.jinja` makes of these values."""
    from okaeri.tasks.report.templating import environment

    page = environment().get_template(f"{template}.html.jinja")
    return page.render(workspace=workspace, **values)


def _unused(workspace: Workspace, name: str) -> Path:
    """Return `name.html`, or `name-2.html` and so on, so that no report replaces another."""
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    files = (reports_folder(workspace) / f"{one}.html" for one in names)
    return next(file for file in files if not file.exists())


def _write(file: Path, page: str) -> Path:
    with atomic(file) as draft:
        draft.write_text(page, "utf-8")
    return file
