"""Assigns people to the arms of an A/B test, and keeps them there when they log in."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from okaeri.models.core.request import Request
from okaeri.serving.ab_test import ABTest, Arm
from okaeri.serving.exposures import Exposures, Link, Logins
from okaeri.serving.visitor_store import in_batches
from okaeri.workspace import Workspace


class Exposure(NamedTuple):
    """An answer that is given to somebody in the test."""

    user_id: str
    """The person: their login if it is known, else their cookie."""
    anonymous_id: str
    """The cookie, or `user_id` again if the request had only one id."""
    arm: Arm
    at: datetime


class Participants:
    """The people in one test. For one thread at a time.

    A person's arm follows from the hash of the id under which they were first exposed.
    """

    def __init__(self, workspace: Workspace, test: ABTest, patience: float = 30) -> None:
        self.test, self._workspace = test, workspace
        self._exposures = Exposures(workspace, test, patience)
        self._logins = Logins(workspace, test, patience)

    def assign(
        self, requests: Sequence[Request], person: Callable[[str], str] = str
    ) -> list[Exposure | None]:
        """For each request, the exposure that its answer would be, or None outside the test.

        `person` gives the login of a cookie that the serving version knows. Nothing is written.
        """
        now = self._workspace.now()
        exposures: list[Exposure | None] = []
        for request in requests:
            visitor = request.visitor_id
            if visitor is None or not self.test.covers(request.placement):
                exposures.append(None)
                continue
            logins = self._logins.of_cookie(visitor)
            user_id = logins[0] if len(logins) == 1 else visitor if logins else person(visitor)
            cookie = request.anonymous_id or visitor
            arm = self._inherited_arm(user_id, cookie) or self.test.arm(user_id)
            asked_at = self._workspace.wall_clock(request.timestamp or now)
            at = max(self.test.started_at, min(now, asked_at))
            exposures.append(arm and Exposure(user_id, cookie, arm, at))
        return exposures

    def record(self, exposures: Iterable[Exposure]) -> None:
        """Count these people as exposed. Call it once their lists are delivered."""
        for some in in_batches(exposures):
            # A cookie must be stored before its link, and the link before its login.
            if alone := [one for one in some if one.anonymous_id == one.user_id]:
                self._exposures.record((one.user_id, one.at) for one in alone)
            if linked := [one for one in some if one.anonymous_id != one.user_id]:
                self.link(Link(one.anonymous_id, one.user_id, one.at) for one in linked)
                self._exposures.record((one.user_id, one.at) for one in linked)

    def link(self, links: Iterable[Link]) -> None:
        """Note that these cookies were seen with these logins. Give the earliest first."""
        for link in links:
            cookie, login, _ = link
            if cookie != login and login not in self._logins.of_cookie(cookie):
                self._logins.add(link, self._inherited_arm(login, cookie))

    def tables(self) -> tuple[pa.Table, pa.Table]:
        """The exposures and the logins, for SQL."""
        return self._exposures.table(), self._logins.table()

    def close(self) -> None:
        self._exposures.close()
        self._logins.close()

    def _inherited_arm(self, login: str, cookie: str) -> Arm | None:
        """The arm of a cookie that was exposed before its only login was."""
        if (arm := self._logins.arm(login)) or cookie == login:
            return arm
        cookie_at = self._exposures.first_at(cookie)
        if cookie_at is None or set(self._logins.of_cookie(cookie)) - {login}:
            return None
        login_at = self._exposures.first_at(login)
        return self.test.arm(cookie) if login_at is None or cookie_at < login_at else None
