"""An A/B report as people read it: its table, its notes and its chart."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from okaeri.tasks.ab.verdict import METRICS, Metric, Report, percent
from okaeri.tasks.report.charts import Line, LineChart

HEADER = ("metric", "slice", "control", "treatment", "lift", "95% interval", "p")

_FORMATS = {"views": ".2f", "revenue": ",.2f"}
_TONES = {"better": "good", "too early": "warn", "no difference found": "plain"}
_MARKS = {
    "rolled back": "the version was rolled back",
    "refused": "a run was refused, so both arms stayed on the older version",
    "failed": "a run failed, so both arms stayed on the older version",
}


class Row(NamedTuple):
    """One metric of one slice, formatted under HEADER."""

    metric: str
    slice: str
    control: str
    treatment: str
    lift: str
    interval: str
    p: str


def table(report: Report) -> list[Row]:
    """Return a row for each metric. The first is read every day, so it shows no p-value."""
    primary, *others = map(_row, report.metrics)
    return [primary._replace(p="–"), *others]


def notes(report: Report) -> list[str]:
    """Return the sentences that a reader needs beside the table."""
    test, users = report.test, report.users
    lines = [
        f"Control {test.name('control')} has {users['control']:,} users, and treatment "
        f"{test.name('treatment')} has {users['treatment']:,}.",
        "The first row decides the test, and is safe to read every day. The intervals and "
        "p-values of the other rows hold for one reading, at the end.",
    ]
    if report.revenue_cap:
        lines.append(
            f"One person's revenue counts up to {report.revenue_cap:,.2f}, so that one huge order "
            "cannot decide the result."
        )
    if report.users_waiting:
        lines.append(f"Exposed since the log ends, and not yet counted: {report.users_waiting:,}.")
    if report.days and report.clicks == "next view":
        lines.append("The log has no click events, so the next view in a visit is the click.")
    return lines + [f"{mark.day}: {_MARKS[mark.kind]}." for mark in report.marks]


def page_values(report: Report) -> dict[str, Any]:
    """Return the values of the templates that show a test."""
    return {"page": Page(report)}


@dataclass(frozen=True)
class Page:
    """What the A/B report and the console show of a test."""

    report: Report

    @cached_property
    def rows(self) -> list[Row]:
        return table(self.report)

    @property
    def notes(self) -> list[str]:
        return notes(self.report)

    @property
    def title(self) -> str:
        heading = self.report.heading
        decided = heading in ("better", "worse")
        return f"The treatment is {heading}" if decided else heading.capitalize()

    @property
    def tone(self) -> str:
        return _TONES.get(self.report.heading, "bad")

    @property
    def caption(self) -> str:
        test = self.report.test
        return (
            f"A/B test {test.number} · {test.placement or 'every placement'} · "
            f"{100 * test.share:g}% of users · "
            f"{test.started_at:%Y-%m-%d %H:%M} to {test.end:%Y-%m-%d %H:%M}"
            f"{' (stopped early)' if test.stopped_at else ''}"
        )

    def meaning(self, metric: str) -> str:
        return METRICS[metric].capitalize()

    @property
    def chart(self) -> LineChart | None:
        """The lift so far on each day. Its scale holds every lift, and the latest interval."""
        known = {day.day: day for day in self.report.days if day.lift is not None}
        if not known:
            return None
        first, marks = self.report.test.started_at.date(), self.report.marks
        last = max([*known, *(mark.day for mark in marks)])
        dates = [first + timedelta(number) for number in range((last - first).days + 1)]
        lift, low, high = (
            [getattr(known.get(date), name, None) for date in dates]
            for name in ("lift", "low", "high")
        )
        latest = known[max(known)]
        return LineChart(
            f"Lift in {METRICS[self.report.test.primary]}",
            [f"{date:%m-%d}" for date in dates],
            [Line("treatment against control, with its 95% interval", lift, band=(low, high))],
            tick_format="{:+.0%}",
            include=[-0.02, 0.02, latest.low, latest.high],
            notes={
                (mark.day - first).days: ", ".join(m.kind for m in marks if m.day == mark.day)
                for mark in marks
            },
        )


def _row(row: Metric) -> Row:
    form = _FORMATS.get(row.metric, ".2%")
    control, treatment = (
        "–" if value is None else format(value, form) for value in (row.control, row.treatment)
    )
    interval = "–" if row.low is None else f"{percent(row.low)} to {percent(row.high)}"
    p = "–" if row.p is None else "<0.001" if row.p < 0.001 else f"{row.p:.3f}"
    return Row(row.metric, row.slice, control, treatment, percent(row.lift), interval, p)
