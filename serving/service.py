"""Answers requests: adds posted events, applies the A/B test and the rules, and asks the models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from threading import Lock
from typing import NamedTuple

from okaeri.errors import OkaeriError
from okaeri.models.core.live import LiveCounts
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.request import Event, Request, Search, check_areas
from okaeri.models.core.variant import ModelVariant
from okaeri.models.registry import PLACEMENTS
from okaeri.serving.ab_test import ABTest
from okaeri.serving.answers import Served
from okaeri.serving.event_store import EventStore, Reader
from okaeri.serving.participants import Exposure, Participants
from okaeri.serving.problems import workspace_problems
from okaeri.serving.reloading import Snapshot, VersionReloader
from okaeri.serving.visitors import Visitors
from okaeri.workspace import Workspace


class Group(NamedTuple):
    """What requests must share to be answered in one call to the models."""

    model_variant: ModelVariant
    placement: str
    has_timestamp: bool


class RecommendationService:
    """Python, batch export and HTTP all answer through one of these. Threads may share it."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.reloader, self._reloader_lock = VersionReloader(workspace), Lock()
        self._posted, self._stores_lock = EventStore(workspace), Lock()
        self._participants: Participants | None = None
        self.faults: dict[str, str | None] = {}
        """For each job that may fail while lists are still served, why it last failed."""

    def current(self) -> Snapshot:
        """The snapshot to answer with, after a look at the workspace."""
        with self._reloader_lock:
            snapshot = self.reloader.refresh()
            snapshot.live.renew()
            return snapshot

    def problems(self) -> list[str]:
        """A sentence for each thing that is wrong."""
        found = [*self.reloader.problems, *self.faults.copy().values()]
        snapshot = self.reloader.snapshot
        is_due = snapshot and snapshot.test and snapshot.test.running(self.workspace.now())
        if snapshot and is_due and not self.running_test(snapshot):
            found.append("The A/B test is paused, because one of its arms is missing.")
        return list(dict.fromkeys(filter(None, [*found, *workspace_problems(self.workspace)])))

    def running_test(self, snapshot: Snapshot) -> ABTest | None:
        """The test, unless it has ended or lacks a model or a placement that it needs."""
        test = snapshot.test
        if test is None or not test.running(self.workspace.now()):
            return None
        has_models = test.model_variants <= set(snapshot.models.model_variants)
        return test if has_models and test.placements <= snapshot.placements.keys() else None

    def check(self, snapshot: Snapshot, request: Request) -> Request:
        """Refuse what the snapshot cannot answer. Return the request less ids such as `NULL`."""
        PLACEMENTS[snapshot.rules(request.placement).kind].check(request)
        settings = self.workspace.settings
        if request.where:
            snapshot.models.check(request)
        if request.searches:
            areas = dict.fromkeys([*settings.areas, *snapshot.models.state.facts.areas])
            check_areas(request.searches, areas)
        for name in ("user_id", "anonymous_id"):
            if (given := getattr(request, name)) and settings.is_missing(given):
                request = request.model_copy(update={name: None})
        return request

    def answer(
        self,
        snapshot: Snapshot,
        requests: Sequence[Request],
        model: str | None = None,
        variant: str | None = None,
        waiting: bool = False,
    ) -> Served:
        """Answer checked requests. If a visitor is `waiting`, a failing store is left out."""
        now, default = self.workspace.now(), snapshot.models.choose(model, variant)
        test = None if model or variant else self.running_test(snapshot)
        exposures: list[Exposure | None] = [None] * len(requests)
        with self._tolerated(waiting, "Lists are made outside the A/B test."):
            if test:
                exposures = self.assign(snapshot, test, requests)
        completed, live = list(requests), None
        with self._tolerated(waiting, "Lists are made without posted events."):
            completed, live = self.complete(snapshot, requests)

        positions: dict[Group, list[int]] = defaultdict(list)
        for at, (request, exposure) in enumerate(zip(completed, exposures, strict=True)):
            model_variant, placement = default, request.placement
            if test and exposure:
                if (of_arm := test.model_variant(exposure.arm, default)) is None:
                    continue
                model_variant, placement = of_arm, test.placement_of(exposure.arm) or placement
            if request.timestamp is None and (waiting or live):
                completed[at] = request.model_copy(
                    update={"timestamp": self._present(request, now)}
                )
            group = Group(model_variant, placement, completed[at].timestamp is not None)
            positions[group].append(at)
        # With no list at all, an empty group still gives a table its columns.
        nothing = {Group(default, next(iter(snapshot.placements)), True): list[int]()}
        groups = [
            (some, self._recommend(snapshot, group, [completed[at] for at in some], live, now))
            for group, some in (positions or nothing).items()
        ]
        asked_at = [min(now, self.workspace.wall_clock(one.timestamp or now)) for one in requests]
        return Served(snapshot.version, test, requests, asked_at, exposures, groups)

    def assign(
        self, snapshot: Snapshot, test: ABTest, requests: Sequence[Request]
    ) -> list[Exposure | None]:
        """The exposure that each answer would be. Nothing is recorded."""
        with self._reading() as posted:
            if self._participants is None or self._participants.test != test:
                self._participants = Participants(self.workspace, test)
            state = snapshot.models.state
            people = Visitors(state, posted, self.workspace.now()) if posted else state
            return self._participants.assign(requests, people.person)

    def complete(
        self, snapshot: Snapshot, requests: Sequence[Request]
    ) -> tuple[list[Request], LiveCounts | None]:
        """The requests with what their visitors have posted, and the counts of all visitors."""
        with self._reading() as posted:
            if posted is None:
                return list(requests), None
            visitors = Visitors(snapshot.models.state, posted, self.workspace.now())
            return list(map(visitors.complete, requests)), snapshot.live.counts(posted)

    def _recommend(
        self,
        snapshot: Snapshot,
        group: Group,
        requests: list[Request],
        live: LiveCounts | None,
        now: datetime,
    ) -> Recommendations:
        rules, present = snapshot.rules(group.placement), None if group.has_timestamp else now
        return rules.recommend(snapshot.models, requests, group.model_variant, present, live)

    def _present(self, request: Request, now: datetime) -> datetime:
        """Now, or just after the request's newest event if the site's clock is ahead of ours."""
        happened: list[Event | Search] = [*request.events, *request.searches]
        times = [self.workspace.wall_clock(one.timestamp) for one in happened if one.timestamp]
        return max(now, max(times) + timedelta(milliseconds=2)) if times else now

    @contextmanager
    def _reading(self) -> Iterator[Reader | None]:
        """Take this thread's turn at the stores. It yields None if nothing was ever posted."""
        with self._stores_lock:
            if self._posted.exists():
                with self._posted.transaction() as connection:
                    yield Reader(connection)
            else:
                yield None

    @contextmanager
    def _tolerated(self, tolerate: bool, consequence: str) -> Iterator[None]:
        try:
            yield
            self.faults[consequence] = None
        except OkaeriError as error:
            if not tolerate:
                raise
            self.faults[consequence] = f"{error} {consequence}"
