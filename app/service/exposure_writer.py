"""Writes an A/B test's exposures and logins, and holds them in memory while the disk fails."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from okaeri.app.service import metrics
from okaeri.errors import OkaeriError
from okaeri.serving.ab_test import ABTest
from okaeri.serving.exposures import Link
from okaeri.serving.participants import Exposure, Participants
from okaeri.serving.shared.replica import share_exposures
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

_FAULT = "exposures"
_MOST_UNSHARED = 200_000
_MOST_REPEATS = 100_000


@dataclass
class _Waiting:
    exposures: list[Exposure] = field(default_factory=list)
    links: dict[tuple[str, str], Link] = field(default_factory=dict)


class ExposureWriter:
    """It writes at once, so that another worker knows the arm of a visitor who logs in next."""

    def __init__(self, workspace: Workspace, faults: dict[str, str | None]) -> None:
        self._workspace, self._faults = workspace, faults
        self._participants: Participants | None = None
        self._unshared: deque[tuple[ABTest, Exposure | Link]] = deque(maxlen=_MOST_UNSHARED)
        self._waiting: dict[ABTest, _Waiting] = defaultdict(_Waiting)

    def add(
        self, test: ABTest, exposures: Iterable[Exposure] = (), links: Iterable[Link] = ()
    ) -> None:
        waiting, exposures, links = self._waiting[test], list(exposures), list(links)
        if self._workspace.settings.service.database_url:
            self._unshared += [(test, exposure) for exposure in exposures]
            self._unshared += [(test, link) for link in links]
        waiting.exposures += exposures
        for link in links:
            waiting.links.setdefault(link[:2], link)
        # After a failure the next try is left to the timer, so that no visitor waits for the disk.
        if not self._faults.get(_FAULT):
            self.flush()

    def share(self) -> None:
        """Send what was added to the other machines. Call it from one thread besides the loop."""
        taken = [self._unshared.popleft() for _ in range(len(self._unshared))]
        try:
            for test, of_test in groupby(taken, itemgetter(0)):
                share_exposures(self._workspace, test, (one for _, one in of_test))
        except OkaeriError:
            self._unshared.extendleft(reversed(taken))
            raise

    def flush(self) -> None:
        try:
            for test, waiting in list(self._waiting.items()):
                if self._participants is None or self._participants.test != test:
                    self._participants = Participants(self._workspace, test, patience=0.1)
                self._participants.record(waiting.exposures)
                metrics.EXPOSURES.inc(len(waiting.exposures))
                waiting.exposures = []
                self._participants.link(waiting.links.values())
                del self._waiting[test]
            self._faults[_FAULT] = None
        except OkaeriError as error:
            problem = f"{error} Exposures wait in memory."
            if not self._faults.get(_FAULT):
                log.warning("%s", problem)
            self._faults[_FAULT] = problem
            # Only a person's first exposure decides anything, so memory need not grow with traffic.
            for waiting in self._waiting.values():
                if len(waiting.exposures) > _MOST_REPEATS:
                    first = {one[:2]: one for one in reversed(waiting.exposures)}
                    waiting.exposures = sorted(first.values(), key=lambda one: one.at)
