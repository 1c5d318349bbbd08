"""An A/B test's report, and how its verdict follows from the measures. It holds no user id."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from okaeri.serving.ab_test import ABTest, Arm
from okaeri.serving.release_state import ReleaseEvent
from okaeri.tasks.ab.measure import Measures
from okaeri.tasks.ab.statistics import (
    FEWEST_USERS,
    MISMATCH_P,
    Lift,
    Summary,
    compare,
    decide,
    mismatch_p,
)

Verdict = Literal["better", "worse", "too early", "no difference found"]

METRICS = {
    "buyers": "buyers per exposed user",
    "views": "item views per exposed user",
    "revenue": "revenue per exposed user",
    "ctr": "clicks per page view",
    "cvr": "same-day purchases per page view",
}


class Estimate(BaseModel, frozen=True):
    """Both arms' values, and the lift as a fraction of the control. What is unknown is null."""

    control: float | None
    treatment: float | None
    lift: float | None
    low: float | None
    high: float | None


class Metric(Estimate, frozen=True):
    """A row of the report's table.

    The first row is the verdict's, and its interval is safe to read every day. The other
    intervals, and every p-value, hold for one reading at the end.
    """

    metric: str
    slice: str
    p: float | None


class Day(Estimate, frozen=True):
    """The primary metric so far, with an interval that holds for all days at once."""

    day: date
    users: int


class Mark(BaseModel, frozen=True):
    """A day with a rollback, or with a run that was refused or failed."""

    day: date
    kind: str


class Report(BaseModel, frozen=True):
    """What `okaeri ab report --json` prints."""

    format: int = 1
    verdict: Verdict
    summary: str
    test: ABTest
    finished: bool
    judged: bool = True
    """If not, the verdict says nothing about the arms, and the summary says why."""
    users: dict[Arm, int]
    users_waiting: int
    """Exposed since the log's last day. They count once an export covers their day."""
    sample_ratio_mismatch: bool
    sample_ratio_p: float
    clicks: Literal["click events", "next view"]
    metrics: list[Metric]
    days: list[Day]
    marks: list[Mark]
    revenue_cap: float | None = None
    """The most that one person's revenue counts for. Null if the log has no prices."""

    @property
    def heading(self) -> str:
        if self.sample_ratio_mismatch:
            return "sample-ratio mismatch"
        return self.verdict if self.judged else "no verdict"


def judge(
    test: ABTest, measures: Measures, history: Sequence[ReleaseEvent], now: datetime
) -> Report:
    """The test's report as of `now`."""
    planned_days = _dates_until(test, test.planned_end)
    days = _dates_until(test, test.end)
    last_day = test.started_at.date() + timedelta(days=days - 1)
    finished = measures.last_day >= last_day and now >= test.end
    # Counting the days that have events keeps one stray future date from hurrying the test.
    days_passed = days if finished else max(1, measures.days_seen)

    control, treatment = _arms(measures, test.primary, "all")
    balance = mismatch_p(control.users, treatment.users)
    mismatch = balance < MISMATCH_P
    progress = days_passed / planned_days
    sign = 0 if mismatch else decide(control, treatment, progress)
    undecided: Verdict = "no difference found" if finished else "too early"
    verdict: Verdict = "better" if sign > 0 else "worse" if sign < 0 else undecided

    lift = compare(control, treatment, progress)
    obstacle = _obstacle(measures, control.users, treatment.users, mismatch)
    summary = obstacle or _summary(
        test, verdict, lift, f"{days_passed} of {planned_days} calendar days"
    )
    if measures.first_day > test.started_at.date():
        summary += f" The log begins only on {measures.first_day}: bring back the test's exports."

    setbacks = {
        (event.at.date(), event.kind)
        for event in history
        if event.kind in ("rolled back", "refused", "failed")
        and test.started_at <= event.at < test.end
    }
    return Report(
        verdict=verdict,
        summary=summary,
        test=test,
        finished=finished,
        judged=not (mismatch or (finished and obstacle)),
        users={"control": control.users, "treatment": treatment.users},
        users_waiting=max(0, measures.exposed - control.users - treatment.users),
        sample_ratio_mismatch=mismatch,
        sample_ratio_p=balance,
        clicks="click events" if measures.has_clicks else "next view",
        metrics=[
            Metric(metric=test.primary, slice="all", **lift._asdict()),
            *_other_metrics(test, measures),
        ],
        days=[
            Day(
                day=day,
                users=arms["control"].users + arms["treatment"].users,
                **compare(
                    arms["control"],
                    arms["treatment"],
                    min(days_passed, (day - test.started_at.date()).days + 1) / planned_days,
                )._asdict(),
            )
            for day, arms in measures.daily.items()
        ],
        marks=[Mark(day=day, kind=kind) for day, kind in sorted(setbacks)],
        revenue_cap=measures.revenue_cap,
    )


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:+.1%}"


def _other_metrics(test: ABTest, measures: Measures) -> list[Metric]:
    segments = ("new", "existing")
    pages = {name for metric, name, _ in measures.totals if metric == "ctr"} - {"all", *segments}
    rows = [("buyers", segment) for segment in segments if test.primary == "buyers"]
    rows += [("revenue", "all")] if measures.revenue_cap else []
    rows += [("ctr", name) for name in ("all", *segments, *sorted(pages))]
    rows += [("cvr", name) for name in ("all", *segments)]
    return [
        Metric(metric=metric, slice=name, **compare(*_arms(measures, metric, name))._asdict())
        for metric, name in rows
    ]


def _obstacle(measures: Measures, control: int, treatment: int, mismatch: bool) -> str | None:
    """Why no winner could be named, however the users behaved."""
    arms = f"the arms hold {control:,} and {treatment:,} users"
    if mismatch:
        return (
            f"No verdict can be trusted: {arms}, which a fair split would not give. Find what "
            "loses one arm's users, and start a new test."
        )
    if not measures.exposed:
        return (
            "Nobody has been exposed. Users join the test with their first HTTP answer, "
            "or with `okaeri recommend --record`."
        )
    if not control + treatment:
        return f"The event log ends on {measures.last_day}, before the first exposure."
    if not any(summary.value for summary in measures.totals.values()):
        return (
            "No exposed user has an event in the log since their exposure. Check that requests "
            "and the log use the same user ids."
        )
    if min(control, treatment) < FEWEST_USERS:
        return f"A verdict needs {FEWEST_USERS} users in each arm, and {arms}."
    return None


def _summary(test: ABTest, verdict: Verdict, lift: Lift, elapsed: str) -> str:
    control, treatment = test.name("control"), test.name("treatment")
    opening = {
        "better": f"{treatment} is better than {control}",
        "worse": f"{treatment} is worse than {control}",
        "too early": f"It is too early to tell {treatment} from {control}",
        "no difference found": f"No difference was found between {treatment} and {control}",
    }[verdict]
    if test.placement not in (None, control, treatment):
        opening += f" on {test.placement}"
    if lift.lift is None:
        return f"{opening}, after {elapsed}."
    bounds = "" if lift.low is None else f" ({percent(lift.low)} to {percent(lift.high)})"
    return f"{opening}: {percent(lift.lift)}{bounds} in {METRICS[test.primary]}, after {elapsed}."


def _arms(measures: Measures, metric: str, slice_name: str) -> tuple[Summary, Summary]:
    return (
        measures.totals.get((metric, slice_name, "control"), Summary()),
        measures.totals.get((metric, slice_name, "treatment"), Summary()),
    )


def _dates_until(test: ABTest, end: datetime) -> int:
    """How many calendar days the test touches: 15, for 14 days that begin at noon."""
    return max(1, ((end - timedelta.resolution).date() - test.started_at.date()).days + 1)
