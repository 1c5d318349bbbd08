"""How much a log holds on each day, and whether a day has arrived whole."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import combinations, islice
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

import pyarrow as pa

from okaeri import sql
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached_rows
from okaeri.workspace import Workspace

DAY = timedelta(days=1)
WEEK = 7
WEEKS_COMPARED = 4
CHANCE = 3
"""The standard deviations by which a count may fall short by chance."""
HOLE_SHARE = 0.05
"""Hours are a hole only if every usual day had at least this share of its users in them."""
HOLE_FILL = 0.1
"""Hours are still a hole when they hold this share of their usual users, such as a stray row."""
LOWEST_LEVEL = 0.25
"""The lowest share of the usual traffic that one day can set as the next day's measure."""


@dataclass
class Volume:
    """One day of a log."""

    rows: int = 0
    users: int = 0
    items: int = 0
    users_by_hour: list[int] = field(default_factory=lambda: [0] * 24)

    def share(self, hours: slice) -> float:
        return sum(self.users_by_hour[hours]) / sum(self.users_by_hour)


class Fault(NamedTuple):
    """What is wrong with one day."""

    finding: str
    late: bool
    """Whether the rest of the day may simply not have been exported yet."""


@dataclass(frozen=True)
class Volumes:
    """A log's days. Each is compared with the same weekday in the weeks before it."""

    kind: str
    days: Mapping[date, Volume]
    """The days that have rows, in order."""
    min_share: float
    is_excused: Callable[[date], bool] = lambda _: False
    """Whether the site has said that a day was closed or is not to be learnt from."""

    def fault(self, day: date) -> Fault | None:
        """Why the day is not whole, or None."""
        if self.is_excused(day):
            return None
        if day in self.days:
            return self._hole(day) or self._shortfall(day) or self._lost_ids(day)
        last = self.last_before(day)
        if last and (day - last).days <= WEEK and not self.missing([day]):
            return None
        end = f": the last ones before it are of {last}" if last else ""
        return self._fault(day, f"are missing{end}", late=True)

    def missing(self, days: Sequence[date]) -> list[date]:
        """Those days that have no rows but usually do, unless chance explains it."""
        empty = (day for day in days if day not in self.days and not self.is_excused(day))
        expected = {day: users for day in empty if (users := self.usual(day, "users"))}
        return list(expected) if _beyond_chance(0, sum(expected.values())) else []

    def last_before(self, day: date) -> date | None:
        return next((other for other in reversed(list(self.days)) if other < day), None)

    def usual(self, day: date, count: Literal["rows", "users", "items"]) -> float:
        """The median on the days that this one is compared with."""
        return median([getattr(other, count) for other in self._comparable(day)] or [0])

    def _comparable(self, day: date) -> list[Volume]:
        """The same weekday in earlier weeks, or in the log's first week all earlier days."""
        weeks = self._age(day) // WEEK
        if weeks < 1:
            return [volume for other, volume in self.days.items() if other < day]
        same_weekday = (day - week * WEEK * DAY for week in range(1, weeks + 1))
        # A week without any rows is a gap in the log, and says nothing of the site's habits.
        logged = (
            other
            for other in same_weekday
            if any(other + offset * DAY in self.days for offset in range(-3, 4))
            and not self.is_excused(other)
        )
        return [self.days.get(other, Volume()) for other in islice(logged, WEEKS_COMPARED)]

    def _age(self, day: date) -> int:
        return (day - next(iter(self.days), day)).days

    def _level(self, day: date) -> float:
        """The day's rows as a share of the usual ones, and at most 1."""
        usual = self.usual(day, "rows")
        return min(1, self.days[day].rows / usual) if usual else 1

    def _hole(self, day: date) -> Fault | None:
        volume, others = self.days[day], [one for one in self._comparable(day) if one.rows]
        users = min(volume.users, self.usual(day, "users"))
        holes = []
        for start, end in combinations(range(25), 2) if others else ():
            hours = slice(start, end)
            share, found = min(one.share(hours) for one in others), volume.share(hours)
            is_sure = users * share > CHANCE**2 * (1 - share)
            if share >= HOLE_SHARE and found <= HOLE_FILL * share and is_sure:
                holes.append((HOLE_FILL * share - found, end, start))
        if not holes:
            return None
        _, end, start = max(holes)
        if end < 24:
            return self._fault(day, f"have a hole from {start:02}:00 to {end:02}:00", late=False)
        return self._fault(day, f"are cut short: they end before {start:02}:00", late=True)

    def _shortfall(self, day: date) -> Fault | None:
        volume, before = self.days[day], self.last_before(day)
        # Traffic that was as low on the day before has really fallen.
        least = self.min_share * (max(LOWEST_LEVEL, self._level(before)) if before else 1)
        if self._age(day) < WEEK:
            # A quiet Sunday cannot yet be told from a loss.
            least /= 2
        if self._level(day) < least and _beyond_chance(volume.users, self.usual(day, "users")):
            size = f"{volume.rows:,} rows, where {self.usual(day, 'rows'):,.0f} are usual"
            return self._fault(day, f"are far fewer than usual: {size}", late=True)
        return None

    def _lost_ids(self, day: date) -> Fault | None:
        for count in ("users", "items"):
            found, expected = getattr(self.days[day], count), self.usual(day, count)
            expected *= self._level(day)
            if found < self.min_share / 2 * expected and _beyond_chance(found, expected):
                size = f"{found:,}, where {expected:,.0f} are usual"
                return self._fault(day, f"name too few {count}: {size}. Check their ids", False)
        return None

    def _fault(self, day: date, finding: str, late: bool) -> Fault:
        return Fault(f"The {self.kind} of {day} {finding}.", late)


def read_volumes(
    workspace: Workspace, logs: Logs, kind: Literal["events", "searches"], until: date
) -> Volumes:
    """Count the days of a log that lie before `until`."""
    files: Sequence[Path] = getattr(logs, kind)

    def count() -> pa.Table:
        with sql.connect(workspace) as db:
            log = db.read(*files)
            (log if kind == "events" else log.project("*, null as item_id")).create_view("log")
            return db.run("ops/hourly_volume", until=until).to_arrow_table()

    days: dict[date, Volume] = defaultdict(Volume)
    for row in cached_rows(workspace, "hours", ([file.name for file in files], until), count):
        volume = days[row["day"]]
        if row["hour"] is None:
            volume.rows, volume.users, volume.items = row["rows"], row["users"], row["items"]
        else:
            volume.users_by_hour[row["hour"]] = row["users"]

    settings = workspace.settings
    empty_files = " ".join(logs.summary[kind].get("empty_files", ())).replace("-", "")

    def is_excused(day: date) -> bool:
        ignored = any(first <= day <= last for first, last in settings.ignore_dates)
        return ignored or (day not in days and f"{day:%Y%m%d}" in empty_files)

    return Volumes(kind, dict(days), settings.operations.min_day_share, is_excused)


def _beyond_chance(found: float, expected: float) -> bool:
    return expected - found > CHANCE * math.sqrt(expected)
