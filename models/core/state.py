"""What the SQL features know of users and items at a cut."""

from __future__ import annotations

from bisect import bisect_left
from datetime import date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel

from okaeri.clock import wall_clock
from okaeri.models.core.ragged import Rows
from okaeri.models.storage.tables import MINUTE, Table

HISTORY_LENGTH = 10
VISIT_GAP = 30 * MINUTE

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(timestamp: datetime | date) -> int:
    if not isinstance(timestamp, datetime):
        timestamp = datetime(timestamp.year, timestamp.month, timestamp.day)
    return (timestamp - _EPOCH) // _MICROSECOND


def read_arrow(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


class Facts(BaseModel, frozen=True):
    """What must be known to read a request as training read the log."""

    as_of: date
    timezone: str
    has_catalogue: bool
    has_dwell: bool
    """Whether the log states dwell. If not, dwell is the time to the visit's next view."""
    conversions_are_views: bool
    """Whether the log has purchases alone."""
    decay_half_life_days: float
    areas: tuple[str, ...]

    @classmethod
    def read(cls, folder: Path) -> Facts:
        return cls.model_validate_json((folder / "facts.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "facts.json").write_text(self.model_dump_json(), encoding="utf-8")


class State:
    """Users and items are numbered in the order of their ids. Tables bear their SQL file's name."""

    def __init__(self, folder: Path) -> None:
        self.facts = Facts.read(folder)
        self.cut = microseconds(self.facts.as_of)
        self.users = read_arrow(folder / "users.arrow")
        self.items = read_arrow(folder / "items.arrow")
        self.user_ids: pa.Array = self.users["user_id"].chunk(0)
        self.profile = Table(folder / "profile")
        self.history = Table(folder / "history")
        self.purchases = Table(folder / "purchases")
        self.searched_areas = Table(folder / "searched_areas")
        self.coviews = Table(folder / "coviews")
        self.area_popularity = Table(folder / "area_popularity")
        self.popularity: Rows = Table(folder / "popularity").rows
        """A row for each item, and a last one that stands for every item that is newer."""

    def timestamp(self, time: datetime) -> int:
        return microseconds(wall_clock(time, self.facts.timezone))

    def user_number(self, user_id: str | None) -> int:
        """-1 for a new visitor or a guest."""
        if user_id is None:
            return -1
        at = bisect_left(self.user_ids, user_id, key=pa.LargeStringScalar.as_py)
        return at if at < len(self.user_ids) and self.user_ids[at].as_py() == user_id else -1
