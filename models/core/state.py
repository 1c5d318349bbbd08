"""What the SQL features know of users and items at a cut."""

from bisect import bisect_left
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from okaeri.clock import wall_clock
from okaeri.events import KINDS, VIEW
from okaeri.models.core.ragged import Floats, Ints, RaggedRows, Rows, heads
from okaeri.models.storage.tables import DAY, MINUTE, Table, read_arrow

HISTORY_LENGTH = 10
MOST_SEARCHES = 100
"""Only a user's latest searches count."""
RECENT_VISITS = 32
"""A profile row has a bit for each of this many of its user's latest visits."""
VISIT_GAP = 30 * MINUTE
ACTION_KINDS = tuple(kind for kind in KINDS.values() if kind.learned_from and kind != VIEW)
"""The kinds of event in the table `actions`."""

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


def microseconds(time: datetime | date) -> int:
    """The time as the arrays hold it."""
    if not isinstance(time, datetime):
        time = datetime(time.year, time.month, time.day)
    return (time - _EPOCH) // _MICROSECOND


class Facts(BaseModel, frozen=True):
    """What is needed to read a request in the way that training read the log."""

    as_of: date
    timezone: str
    has_catalogue: bool
    has_dwell: bool
    """Whether the log states dwell. If not, dwell is the time to the visit's next view."""
    conversions_are_views: bool
    """Whether the log has purchases alone."""
    has_orders: bool
    """Whether the log has purchases. If not, visits stand in for orders."""
    decay_half_life_days: float
    areas: tuple[str, ...]
    action_kinds: tuple[str, ...]
    """The name for each code in the column `kind` of `actions`."""
    events_until: datetime
    """The time of the newest event that the exports held."""
    searches_until: datetime

    @classmethod
    def read(cls, folder: Path) -> Facts:
        return cls.model_validate_json((folder / "facts.json").read_bytes())

    def write(self, folder: Path) -> None:
        (folder / "facts.json").write_text(self.model_dump_json(), encoding="utf-8")


def decay_since_last_view(profile: RaggedRows, facts: Facts) -> Floats:
    """For each row: the factor by which a view decays from its user's last one to the cut."""
    first = np.flatnonzero(heads(profile.request_index))
    idle = microseconds(facts.as_of) - profile.rows["last_at"][first]
    return (0.5 ** (idle / (facts.decay_half_life_days * DAY))).repeat(
        np.diff(first, append=len(profile.rows))
    )


class State:
    """The stored tables, named as their SQL files. Users and items are numbered in order of id."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.facts = folder, Facts.read(folder)
        self.cut = microseconds(self.facts.as_of)
        self.users = read_arrow(folder / "users.arrow")
        self.items = read_arrow(folder / "items.arrow")
        self.user_ids: pa.Array = _column(self.users, "user_id")
        self.profile = Table(folder / "profile")
        self.history = Table(folder / "history")
        self.actions = Table(folder / "actions")
        self.searched_areas = Table(folder / "searched_areas")
        self.coviews = Table(folder / "coviews")
        self.area_popularity = Table(folder / "area_popularity")
        self.popularity: Rows = Table(folder / "popularity").rows
        """A row for each item, and a last one that stands for every item that is newer."""
        kinds = dict.fromkeys([*self.facts.action_kinds, *(kind.name for kind in ACTION_KINDS)])
        self.kind_codes = {name: code for code, name in enumerate(kinds)}
        links = read_arrow(folder / "links.arrow")
        self._links = {name: _column(links, name) for name in links.column_names}
        self._users = _SortedIds(self.user_ids)
        self._cookies = _SortedIds(self._links["anonymous_id"])
        self._logins = _SortedIds(self._links["sorted_user_id"])

    def __reduce__(self) -> tuple[type[State], tuple[Path]]:
        """Travel to another training process as a path, and not as a copy of every table."""
        return State, (self._folder,)

    @cached_property
    def by_newcomers(self) -> Ints:
        """The items that have had first-time visitors lately, those with the most first."""
        newcomers = self.popularity["newcomers"]
        return np.argsort(-newcomers, kind="stable")[: np.count_nonzero(newcomers)]

    def profile_of(self, user: Ints) -> RaggedRows:
        """These users' profiles, with the decayed views brought forward to the cut."""
        at, rows = self.profile.take(user)
        rows["decayed_views"] *= decay_since_last_view(RaggedRows(at, rows), self.facts)
        return RaggedRows(at, rows)

    def timestamp(self, time: datetime) -> int:
        return microseconds(wall_clock(time, self.facts.timezone))

    def user_number(self, user_id: str | None) -> int:
        """The number of the person with this login or cookie; -1 for a new visitor or a guest."""
        rows = self._users.rows_with(self.person(user_id)) if user_id else ()
        return rows[0] if rows else -1

    def stored_users(self, user_id: str | None, anonymous_id: str | None) -> tuple[int, int]:
        """The numbers of a request's user, and of a cookie that this request is first to link."""
        if not (user_id and anonymous_id) or self.logins_of(anonymous_id):
            return self.user_number(user_id or anonymous_id), -1
        login, cookie = self.user_number(user_id), self.user_number(anonymous_id)
        return (cookie, -1) if login in (-1, cookie) else (login, cookie)

    def person(self, visitor_id: str) -> str:
        """The login of a cookie that has exactly one. Any other id stands for itself."""
        logins = self.logins_of(visitor_id)
        return logins[0] if len(logins) == 1 else visitor_id

    def logins_of(self, cookie: str) -> list[str]:
        rows = self._cookies.rows_with(cookie)
        return [self._links["user_id"][row].as_py() for row in rows]

    def cookies_of(self, login: str) -> list[str]:
        """The cookies that have this login and no other."""
        rows = self._logins.rows_with(login)
        cookies = (self._links["its_anonymous_id"][row].as_py() for row in rows)
        return [cookie for cookie in cookies if self.person(cookie) == login]


def _column(table: pa.Table, name: str) -> pa.Array:
    return table[name].chunk(0) if table[name].num_chunks else table[name].combine_chunks()


class _SortedIds:
    """Finds an id by bisecting the column's bytes, which is quicker than making its strings."""

    def __init__(self, ids: pa.LargeStringArray) -> None:
        _, offsets, text = ids.buffers()
        self._rows, self._text = range(len(ids)), memoryview(text or b"")
        self._offsets = np.frombuffer(offsets or b"", np.int64)[ids.offset :].data

    def rows_with(self, wanted: str) -> range:
        key = wanted.encode(errors="surrogatepass")
        first = last = bisect_left(self._rows, key, key=self._id)
        while last in self._rows and self._id(last) == key:
            last += 1
        return range(first, last)

    def _id(self, row: int) -> bytes:
        return self._text[self._offsets[row] : self._offsets[row + 1]].tobytes()
