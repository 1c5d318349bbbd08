"""Every time inside Okaeri is on the workspace's wall clock, and carries no zone."""

from datetime import datetime
from zoneinfo import ZoneInfo


def wall_clock(timestamp: datetime, timezone: str) -> datetime:
    """A time that names no zone is on it already."""
    return (
        timestamp.astimezone(ZoneInfo(timezone)).replace(tzinfo=None)
        if timestamp.tzinfo
        else timestamp
    )
