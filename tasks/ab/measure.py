"""Measures each arm's metrics from the event log and the exposures."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from okaeri.serving.ab_test import ABTest, Arm, Primary
from okaeri.serving.exposures import Link
from okaeri.sql import Database
from okaeri.tasks.ab.statistics import Summary, revenue_cap, summarise
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.results.people import create_people

MOST_PAGES = 20

Totals = dict[tuple[str, str, Arm], Summary]
"""By metric, slice and arm."""


@dataclass(frozen=True)
class Measures:
    """All that a verdict needs to know of the log."""

    first_day: date
    last_day: date
    """Both are of the whole log."""
    days_seen: int
    """The days of the test on which the log has any event."""
    has_clicks: bool
    totals: Totals
    daily: dict[date, dict[Arm, Summary]]
    """The primary metric from the start to the end of each day."""
    exposed: int = 0
    """All exposed people, with those whom the log has not reached."""
    revenue_cap: float | None = None


def measure(
    db: Database, logs: Logs, test: ABTest, exposures: pa.Table, logins: pa.Table
) -> Measures:
    given = _log_facts(db, logs, test.started_at, test.end)
    # Those exposed since the log ends would count as people who did nothing.
    given["until"] = min(test.end, _end_of(given["last_day"]))
    db.connection.register("exposures", exposures)
    db.connection.register("logins", logins)
    create_people(db, logs, before=test.end, also=["logins"])
    db.create("ab/arms", salt=test.salt, share=test.share)
    totals, cap = _totals(db, given)

    rows = db.run("ab/daily_values", primary=test.primary).df()
    daily = {
        day.date(): {
            arm: summarise(of_day["x"], 1, of_day["users"] * (of_day["arm"] == arm))
            for arm in get_args(Arm)
        }
        for day, of_day in rows.groupby(rows["day"].astype("datetime64[s]"))
    }
    facts = given["first_day"], given["last_day"], given["days_seen"], given["has_clicks"]
    return Measures(*facts, totals, daily, len(db.connection.table("arms")), cap)


def new_logins(db: Database, test: ABTest) -> list[Link]:
    """After `measure`: the exports' logins on exposed cookies that the service has not seen."""
    return [Link(*row) for row in db.run("ab/new_logins", end=test.end).fetchall()]


def estimate_power(db: Database, logs: Logs, days: int) -> tuple[Primary, Summary, int]:
    """The primary metric that this log allows, its value over the last days, and how many days."""
    facts = _log_facts(db, logs, datetime.min, datetime.max)
    days = min(days, (facts["last_day"] - facts["first_day"]).days + 1)
    until = _end_of(facts["last_day"])
    given = facts | {"start": until - timedelta(days=days), "until": until}
    create_people(db, logs, before=until)
    db.run("ab/recent_visitors", **given).create("arms")
    primary: Primary = "buyers" if facts["has_conversions"] else "views"
    return primary, _totals(db, given)[0][primary, "all", "control"], days


def _log_facts(db: Database, logs: Logs, start: datetime, end: datetime) -> dict[str, Any]:
    given = {"events": logs.events, "start": start, "end": end}
    return given | db.records("ab/log_facts", **given)[0]


def _totals(db: Database, given: dict[str, Any]) -> tuple[Totals, float | None]:
    """The metrics, and the cap on one person's revenue."""
    for table in ("ab/subjects", "ab/activity", "ab/outcomes", "results/sales"):
        db.create(table, **given)
    rows = db.run("ab/values", most_pages=MOST_PAGES).df()
    is_revenue = rows["metric"] == "revenue"
    cap = revenue_cap(rows["x"][is_revenue], rows["users"][is_revenue])
    rows["x"] = np.where(is_revenue, rows["x"].clip(upper=cap), rows["x"])
    groups: Any = rows.groupby(["metric", "slice", "arm"])
    return {key: summarise(group["x"], group["y"], group["users"]) for key, group in groups}, cap


def _end_of(day: date) -> datetime:
    return datetime.combine(day + timedelta(days=1), time())
