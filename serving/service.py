"""What stands between a request and the models: posted events, the clock and the A/B test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa

from okaeri.errors import OkaeriError
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Event, Request, Search
from okaeri.models.core.variant import ModelVariant
from okaeri.serving.ab_test import ABTest, Arm
from okaeri.serving.event_store import EventStore
from okaeri.serving.reloading import Snapshot, VersionReloader
from okaeri.workspace import Workspace


@dataclass(frozen=True)
class Served:
    """The answers to some requests. `arms` and `lists()` have an entry for each, in order."""

    version: str
    test: ABTest | None
    arms: list[Arm | None]
    exposures: list[tuple[str, datetime]]
    parts: list[tuple[list[int], Recommendations]]
    """What each model answered, and the positions of those requests."""

    def lists(self) -> list[list[dict[str, Any]]]:
        lists: list[list[dict[str, Any]]] = [[] for _ in self.arms]
        for positions, answers in self.parts:
            for position, items in zip(positions, answers.lists(), strict=True):
                lists[position] = items
        return lists

    def table(self) -> pa.Table:
        rows = pa.concat_tables(answers.table() for _, answers in self.parts)
        asked = [
            np.array(positions, int)[answers.request_index] for positions, answers in self.parts
        ]
        return rows.take(np.concatenate(asked).argsort(kind="stable"))


class RecommendationService:
    """Python, batch export and HTTP all answer through one of these. Threads may share it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.reloader, self._reloader_lock = VersionReloader(workspace), Lock()
        self._posted, self._store_lock = EventStore(workspace), Lock()
        self.problem: str | None = None

    def current(self) -> Snapshot:
        with self._reloader_lock:
            return self.reloader.refresh()

    def running_test(self, snapshot: Snapshot) -> ABTest | None:
        """A version that lacks an arm pauses the test for both."""
        test = snapshot.test
        whole = test and test.model_variants <= set(snapshot.models.model_variants)
        return test if test and whole and test.running(self.workspace.now()) else None

    def posted_users(self, snapshot: Snapshot) -> list[str]:
        with self._store_lock:
            return self._posted.user_ids(since=snapshot.models.as_of)

    def answer(
        self,
        snapshot: Snapshot,
        requests: Sequence[Request],
        model: str | None = None,
        variant: str | None = None,
        live: bool = False,
    ) -> Served:
        """`live` means that a visitor is waiting: the moment is now, and any list beats none."""
        now, default = self.workspace.now(), snapshot.models.choose(model, variant)
        test = None if model or variant else self.running_test(snapshot)
        arms = [
            test.arm(request.user_id) if test and request.user_id else None for request in requests
        ]
        exposures = [
            (request.user_id, max(test.started_at, min(now, self._asked_at(request) or now)))
            for request, arm in zip(requests, arms, strict=True)
            if test and arm and request.user_id
        ]
        try:
            with self._store_lock:
                requests = self._posted.complete(requests, since=snapshot.models.as_of)
            self.problem = None
        except OkaeriError as error:
            if not live:
                raise
            self.problem = f"{error} Lists are made without posted events."
        if live:
            for request in requests:
                request.timestamp = request.timestamp or self._present(request, now)

        groups: dict[ModelVariant | None, list[int]] = defaultdict(list)
        for position, arm in enumerate(arms):
            groups[test.model_variant(arm) if test and arm else default].append(position)
        groups.pop(None, None)
        parts = [
            (
                positions,
                snapshot.models.recommend([requests[at] for at in positions], *model_variant),
            )
            for model_variant, positions in (groups or {default: []}).items()
            if model_variant
        ]
        return Served(snapshot.version, test, arms, exposures, parts)

    def _asked_at(self, request: Request) -> datetime | None:
        return request.timestamp and self.workspace.wall_clock(request.timestamp)

    def _present(self, request: Request, now: datetime) -> datetime:
        """The site's clock may be ahead of ours, and what it has just told us must count."""
        happened: list[Event | Search] = [*request.events, *request.searches]
        timestamps = [self.workspace.wall_clock(one.timestamp) for one in happened if one.timestamp]
        return max([now, *(timestamp + timedelta(milliseconds=2) for timestamp in timestamps)])
