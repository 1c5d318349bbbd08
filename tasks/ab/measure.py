"""From the event log and the exposures to sums over users."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from okaeri.serving.ab_test import ABTest, Arm, Primary
from okaeri.sql import Database
from okaeri.tasks.ab.statistics import Sums

MOST_PAGES = 20


@dataclass(frozen=True)
class Measures:
    first_day: date
    last_day: date
    """Both of the whole log."""
    days_seen: int
    """The days of the test on which the log has any event."""
    has_clicks: bool
    totals: dict[tuple[str, str, Arm], Sums]
    """By metric, slice and arm."""
    daily: dict[date, dict[Arm, Sums]]
    """The primary metric from the start to the end of each day."""
    exposed: int = 0
    """All exposed users, with those whom the log has not reached."""


def measure(db: Database, events: Sequence[Path], test: ABTest, exposures: pa.Table) -> Measures:
    given = _facts(db, events, test.started_at, test.end)
    # Those exposed since the log ends would count as people who did nothing.
    given["until"] = min(test.end, _end_of(given["last_day"]))
    db.connection.register("exposures", exposures)
    db.create("ab/arms", salt=test.salt, share=test.share, **given)
    totals = _totals(db, given)

    daily: dict[date, dict[Arm, Sums]] = {}
    so_far: dict[Arm, Sums] = {"control": Sums(), "treatment": Sums()}
    for arm, day, *sums in db.run("ab/daily_sums", primary=test.primary).fetchall():
        so_far = daily[day] = so_far | {arm: Sums(*sums)}
    facts = given["first_day"], given["last_day"], given["days_seen"], given["has_clicks"]
    return Measures(*facts, totals, daily, exposed=len(exposures))


def estimate_power(db: Database, events: Sequence[Path], days: int) -> tuple[Primary, Sums, int]:
    """The primary metric that this log allows, its sums over the last days, and how many days."""
    log = _facts(db, events, datetime.min, datetime.max)
    days = min(days, (log["last_day"] - log["first_day"]).days + 1)
    until = _end_of(log["last_day"])
    given = log | {"start": until - timedelta(days=days), "until": until}
    db.create("ab/rehearsal", **given)
    db.connection.execute("alter table rehearsal rename to arms")
    primary: Primary = "buyers" if log["has_conversions"] else "views"
    return primary, _totals(db, given)[primary, "all", "control"], days


def _facts(db: Database, events: Sequence[Path], start: datetime, end: datetime) -> dict[str, Any]:
    given = {"events": events, "start": start, "end": end}
    return given | db.records("ab/log_facts", **given)[0]


def _totals(db: Database, given: dict[str, Any]) -> dict[tuple[str, str, Arm], Sums]:
    db.create("ab/subjects", **given)
    db.create("ab/activity", **given)
    rows = db.run("ab/sums", most_pages=MOST_PAGES).fetchall()
    return {(metric, part, arm): Sums(*sums) for metric, part, arm, *sums in rows}


def _end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time())
