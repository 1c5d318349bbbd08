"""The Results page: what is credited to each placement, and the latest A/B test."""

import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from threading import Lock
from typing import TYPE_CHECKING, Any

from okaeri.errors import OkaeriError
from okaeri.serving.ab_test import latest_test
from okaeri.tasks.ab import latest_report
from okaeri.tasks.report.charts import COLOURS, Line, LineChart
from okaeri.workspace import Workspace

if TYPE_CHECKING:
    from okaeri.tasks.results import Results

PERIODS = {"7": 7, "30": 30, "90": 90}
USUAL_DAYS = 30
FRESH_SECONDS = 60
PATIENCE_SECONDS = 600
MEASURES = ("revenue", "orders", "clicks", "lists")


class ResultsPage:
    """Makes the page's values, from results that are counted at most once a minute."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._counted: dict[int, tuple[float, Results]] = {}
        self._counting = Lock()

    def page_values(self, period: str | None) -> dict[str, Any]:
        from okaeri.tasks.ab.page import Page

        days = PERIODS.get(period or "", USUAL_DAYS)
        results = self._results(days)
        test, report = latest_test(self._workspace), latest_report(self._workspace)
        return {
            "days": days,
            "periods": PERIODS.values(),
            "results": results,
            "totals": {
                name: sum(getattr(row, name) for row in results.placements) for name in MEASURES
            },
            "charts": list(daily_charts(results)),
            "test": test,
            "page": Page(report) if report and test and report.test.number == test.number else None,
        }

    def _results(self, days: int) -> Results:
        with self._counting:
            if days not in self._counted or time.monotonic() > self._counted[days][0]:
                results = _count(self._workspace, days)
                self._counted[days] = (time.monotonic() + FRESH_SECONDS, results)
            return self._counted[days][1]


def daily_charts(results: Results) -> Iterator[LineChart]:
    """Yield a chart for each measure that is not all zero, from the first day with a list."""
    if not results.days:
        return
    first, last = min(row.day for row in results.days), max(row.day for row in results.days)
    days = [first + timedelta(number) for number in range((last - first).days + 1)]
    rows = {(row.placement, row.day): row for row in results.days}
    names = [row.placement for row in results.placements[:COLOURS]]
    for measure in MEASURES:
        lines = [
            Line(name, [getattr(rows.get((name, day)), measure, 0) for day in days], colour)
            for colour, name in enumerate(names)
        ]
        if any(value for line in lines for value in line.values):
            labels = [f"{day:%m-%d}" for day in days]
            yield LineChart(f"{measure.capitalize()} by day", labels, lines, counts=True)


def _count(workspace: Workspace, days: int) -> Results:
    """Run `okaeri results`. Reading the logs takes time and memory that the service must keep."""
    from okaeri.tasks.results import Results

    command = [sys.executable, "-m", "okaeri.app", "-C", str(workspace.root), "results", "--json"]
    try:
        done = subprocess.run(
            [*command, "--days", str(days)], capture_output=True, timeout=PATIENCE_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise OkaeriError("Counting takes too long. Run `okaeri results` instead.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise OkaeriError(f"The results could not be counted. {cause}")
    return Results.model_validate_json(done.stdout)
