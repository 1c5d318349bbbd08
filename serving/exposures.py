"""The two files that an A/B test fills: who was exposed, and who logged in on which cookie."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from okaeri.serving.ab_test import ABTest, Arm
from okaeri.serving.visitor_store import VisitorStore
from okaeri.workspace import Workspace


class Link(NamedTuple):
    """A cookie and a login that stood in one request, post or row."""

    anonymous_id: str
    user_id: str
    at: datetime


class Exposures(VisitorStore):
    """One row for each exposed id, so the file grows with people and not with traffic."""

    name, columns = "exposures", ("user_id", "first_at")
    schema = """
        create table exposures (
            user_id text primary key, first_at text not null, answers integer not null
        ) without rowid"""

    def __init__(self, workspace: Workspace, test: ABTest, patience: float = 30) -> None:
        super().__init__(test.folder(workspace) / "exposures.sqlite", patience)

    def record(self, exposures: Iterable[tuple[str, datetime]]) -> None:
        with self.transaction(write=True) as connection:
            connection.executemany(
                "insert into exposures values (?, ?, 1) on conflict (user_id) do update set "
                "answers = exposures.answers + 1, first_at = case when excluded.first_at < "
                "exposures.first_at then excluded.first_at else exposures.first_at end",
                [(user_id, str(timestamp)) for user_id, timestamp in exposures],
            )

    def first_at(self, user_id: str) -> str | None:
        found = self.select("select first_at from exposures where user_id = ?", user_id)
        return found[0] if found else None


class Logins(VisitorStore):
    """One row for each cookie and login, with the arm that the login took over from a cookie."""

    name, columns = "logins", ("anonymous_id", "user_id", "timestamp", "arm")
    schema = """
        create table logins (
            anonymous_id text not null, user_id text not null, timestamp text not null, arm text,
            primary key (anonymous_id, user_id)
        );
        create index inherited on logins (user_id) where arm is not null"""

    def __init__(self, workspace: Workspace, test: ABTest, patience: float = 30) -> None:
        super().__init__(test.folder(workspace) / "logins.sqlite", patience)

    def add(self, link: Link, arm: Arm | None) -> None:
        with self.transaction(write=True) as connection:
            connection.execute(
                "insert into logins values (?, ?, ?, ?) on conflict do nothing",
                (link.anonymous_id, link.user_id, str(link.at), arm),
            )

    def of_cookie(self, anonymous_id: str) -> list[str]:
        """The cookie's logins. Two are enough to tell that it is shared."""
        query = "select user_id from logins where anonymous_id = ? limit 2"
        return self.select(query, anonymous_id)

    def arm(self, user_id: str) -> Arm | None:
        query = "select arm from logins where user_id = ? and arm is not null limit 1"
        return next(iter(self.select(query, user_id)), None)
