"""A report for people: its table, its notes, and one HTML page that needs no other file."""

from __future__ import annotations

from base64 import b64encode
from io import BytesIO

import numpy as np
from jinja2 import Environment, PackageLoader

from okaeri.tasks.ab.verdict import METRICS, Metric, Report, percent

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
    if report.clicks == "next view":
        lines.append("The log has no click events, so the next view in a visit is the click.")
    return lines + [f"{mark.day}: {_MARKS[mark.kind]}." for mark in report.marks]


def render(report: Report) -> str:
    templates = Environment(loader=PackageLoader("okaeri.tasks.ab", "."), autoescape=True)
    return templates.get_template("report.html.jinja").render(
        report=report,
        test=report.test,
        meanings=METRICS,
        header=HEADER,
        rows=table(report),
        notes=notes(report),
        plot=_plot(report) if any(day.lift is not None for day in report.days) else None,
    )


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


def _plot(report: Report) -> str:
    """The lift so far on each day, as an SVG in base 64."""
    from matplotlib.dates import AutoDateLocator, DateFormatter
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    days = np.array([day.day for day in report.days], "datetime64[D]")
    lift, low, high = np.array([(day.lift, day.low, day.high) for day in report.days], float).T
    # The first days' intervals are vast, and would flatten all that follows.
    shown = np.nan_to_num([0, 0.01, -0.01, *lift[len(lift) // 4 :], low[-1], high[-1]])
    margin = 0.6 * np.ptp(shown)
    bottom, top = max(-1, shown.min() - margin), shown.max() + margin

    figure = Figure(figsize=(8.5, 3.4), layout="constrained")
    axes = figure.subplots()
    low, high = np.nan_to_num(low, nan=bottom), np.nan_to_num(high, nan=top)
    axes.vlines(days, low, high, color="#c3d7ee", linewidth=9, label="sequential 95% interval")
    axes.plot(days, lift, "o-", color="#1f5fa8", label="lift so far")
    axes.axhline(0, color="#333", linewidth=0.8)
    for mark in report.marks:
        day = np.datetime64(mark.day)
        axes.axvline(day, color="#b3541e", linestyle=":")
        axes.text(day, top, f"{mark.kind} ", rotation=90, ha="right", va="top", color="#b3541e")
    first, last = (np.datetime64(at.date()) for at in (report.test.started_at, report.test.end))
    axes.set(xlim=(first - 1, last + 1), ylim=(bottom, top))
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=10, interval_multiples=False))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    image = BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return b64encode(image.getvalue()).decode()
