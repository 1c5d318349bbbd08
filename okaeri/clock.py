"""The workspace's wall clock. Every time inside Okaeri is on it, and carries no zone.

The clock never runs backwards, so that events keep their order. On the night when an hour is
repeated, it runs at half speed for two hours instead. Files and requests both use the tables
below, which come from Python's zone rules. DuckDB's own rules may be of another year.
"""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_WEEKS_TO_2100 = range(0, 4_102_444_800, 7 * 24 * 3600)
_LONG_AGO = -(2**62)


class OffsetChange(NamedTuple):
    """A change of a zone's offset from UTC. All three are in microseconds."""

    at: int
    before: int
    after: int


class Stretch(NamedTuple):
    """A period in which the wall clock runs evenly. Times are microseconds since 1970."""

    start: int
    wall_start: int
    slowdown: int = 1


def wall_clock(timestamp: datetime, timezone: str) -> datetime:
    """Return the time on the zone's wall clock. A time that names no zone is on it already."""
    if timestamp.tzinfo is None:
        return timestamp
    utc = (timestamp - _EPOCH.replace(tzinfo=UTC)) // _MICROSECOND
    table = stretches(timezone)
    start, wall_start, slowdown = table[bisect_right(table, utc, key=lambda row: row.start) - 1]
    return _EPOCH + (wall_start + (utc - start) // slowdown) * _MICROSECOND


@cache
def stretches(timezone: str) -> list[Stretch]:
    """Return the table that turns UTC into the zone's wall clock, in order of time."""
    table = []
    for at, before, after in offset_changes(timezone):
        if (repeated := max(before - after, 0)) > 0:
            table.append(Stretch(at - repeated, at - repeated + before, slowdown=2))
        table.append(Stretch(at + repeated, at + repeated + after))
    return table


@cache
def offset_changes(timezone: str) -> list[OffsetChange]:
    """Return the zone's offset in 1970 as a first row, and then each change until 2100."""
    zone = ZoneInfo(timezone)

    def offset(second: int) -> int:
        return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) // _MICROSECOND

    changes = [OffsetChange(_LONG_AGO, offset(0), offset(0))]
    for start, end in pairwise(_WEEKS_TO_2100):
        before, after = changes[-1].after, offset(end)
        if before != after:
            unchanged = bisect_right(range(start, end), 0, key=lambda at: offset(at) != before)
            changes.append(OffsetChange((start + unchanged) * 10**6, before, after))
    return changes
