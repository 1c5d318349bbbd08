"""Credits clicks, orders and revenue to the lists that were served."""

from contextlib import closing
from datetime import date, datetime, time, timedelta

from pydantic import BaseModel

from okaeri.serving.event_store import EventStore
from okaeri.serving.recorded_lists import ID_PATTERN, RecordedLists
from okaeri.sql import connect
from okaeri.tasks.ingest import ingest
from okaeri.tasks.results.people import create_people
from okaeri.workspace import Workspace

WINDOW_DAYS = 7
NOTE = (
    "These figures give credit. They do not show cause, because visitors might have bought the "
    "same items without the lists. Only an A/B test shows what the lists add."
)


class PlacementResult(BaseModel, frozen=True):
    """The lists of one placement, and what is credited to them."""

    placement: str
    lists: int
    clicks: int
    """The listed items that were clicked or viewed. Each counts once in its list."""
    orders: int
    revenue: float
    """The price times the quantity of the credited items, less what was returned."""


class DayResult(PlacementResult, frozen=True):
    """The same for the lists that were served on one day."""

    day: date


class Results(BaseModel, frozen=True):
    """What `okaeri results --json` prints."""

    first_day: date
    last_day: date
    window_days: int = WINDOW_DAYS
    """For this long, a list can get the credit for an event that names no list."""
    note: str = NOTE
    simulated: bool
    placements: list[PlacementResult]
    """The highest revenue comes first."""
    days: list[DayResult]


def placement_results(workspace: Workspace, days: int = 30) -> Results:
    """The results of the lists that were served in the last `days` days, today included."""
    today = workspace.now().date()
    first_day = today - timedelta(days=days - 1)
    by_day = _by_day(workspace, datetime.combine(first_day, time()))
    totals = [_total(name, by_day) for name in sorted({row.placement for row in by_day})]
    return Results(
        first_day=first_day,
        last_day=today,
        simulated=workspace.is_simulated,
        placements=sorted(totals, key=lambda row: (-row.revenue, -row.lists)),
        days=by_day,
    )


def _by_day(workspace: Workspace, start: datetime) -> list[DayResult]:
    with (
        closing(RecordedLists(workspace)) as lists,
        closing(EventStore(workspace)) as posted,
        connect(workspace) as db,
    ):
        if not lists.exists():
            return []
        served = db.connection.from_arrow(lists.stream("timestamp >= ?", str(start)))
        served.project("* replace (timestamp::timestamp as timestamp)").create("lists")
        db.connection.from_arrow(posted.table(start)).create("posted")
        logs = ingest(workspace)
        create_people(db, logs, before=datetime.max, also=["lists", "posted"])
        db.create("results/outcomes", events=logs.events, start=start, id_pattern=ID_PATTERN)
        db.create("results/credited", window_days=WINDOW_DAYS)
        db.create("results/sales")
        return [DayResult(**row) for row in db.records("results/by_day")]


def _total(placement: str, by_day: list[DayResult]) -> PlacementResult:
    days = [row for row in by_day if row.placement == placement]
    return PlacementResult(
        placement=placement,
        lists=sum(row.lists for row in days),
        clicks=sum(row.clicks for row in days),
        orders=sum(row.orders for row in days),
        revenue=round(sum(row.revenue for row in days), 6),
    )
