"""A report for people: its table, its notes, and one HTML page that needs no other file."""

from __future__ import annotations

from datetime import date, timedelta
from math import ceil
from typing import Any

from okaeri.tasks.ab.verdict import METRICS, Metric, Report, percent
from okaeri.tasks.report.charts import axis

HEADER = ("metric", "slice", "control", "treatment", "lift", "95% interval", "p")


def table(report: Report) -> list[tuple[str, ...]]:
    return [_row(metric) for metric in report.metrics]


def notes(report: Report) -> list[str]:
    test, users = report.test, report.users
    lines = [
        f"Control {test.name('control')} has {users['control']:,} users, and treatment "
        f"{test.name('treatment')} has {users['treatment']:,}.",
        "The verdict and its interval are safe to read every day. The table's intervals and "
        "p-values hold for one reading, at the end.",
    ]
    if report.users_waiting:
        lines.append(f"Exposed since the log ends, and not yet counted: {report.users_waiting:,}.")
    if report.days and report.clicks == "next view":
        lines.append("The log has no click events, so the next view in a visit is the click.")
    return lines + [f"{mark.day}: {_MARKS[mark.kind]}." for mark in report.marks]


def page_values(report: Report) -> dict[str, Any]:
    """What report.html.jinja shows."""
    return {
        "report": report,
        "test": report.test,
        "meanings": METRICS,
        "header": HEADER,
        "rows": table(report),
        "notes": notes(report),
        "percent": percent,
        "plot": _Plot(report) if any(day.lift is not None for day in report.days) else None,
    }


_MARKS = {
    "rolled back": "the version was rolled back",
    "refused": "a run was refused, so both arms stayed on the older version",
    "failed": "a run failed, so both arms stayed on the older version",
}


def _row(row: Metric) -> tuple[str, ...]:
    form = ".2f" if row.metric == "views" else ".2%"
    values = [
        "–" if value is None else format(value, form) for value in (row.control, row.treatment)
    ]
    interval = "–" if row.low is None else f"{percent(row.low)} to {percent(row.high)}"
    p = "–" if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"
    return (row.metric, row.slice, *values, percent(row.lift), interval, p)


class _Plot:
    """Where days and lifts fall in the picture, as shares of its width and height."""

    def __init__(self, report: Report) -> None:
        self._first = report.test.started_at.date()
        span = ((report.test.end - timedelta.resolution).date() - self._first).days + 1
        self.dates = [self._first + timedelta(day) for day in range(0, span, ceil(span / 8))]
        self._span = max(1, span)
        # The first days' intervals are vast, and would flatten all that follows.
        last, lifts = report.days[-1], [day.lift for day in report.days]
        shown = [0.01, *lifts[len(lifts) // 4 :], last.low, last.high]
        reach = axis(1.3 * abs(value) for value in shown if value is not None).ticks[-1]
        self._bottom, self._top = max(-1, -reach), reach
        self.ticks = [tick for tick in (-reach, -reach / 2, 0, reach / 2, reach) if tick >= -1]

    def x(self, day: date) -> float:
        return ((day - self._first).days + 0.5) / self._span

    def y(self, lift: float) -> float:
        return min(1, max(0, (self._top - lift) / (self._top - self._bottom)))
