"""What one process of the service holds and does, apart from HTTP."""

from __future__ import annotations

import asyncio
import gc
import logging
import multiprocessing
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import Any

from okaeri.app.service import metrics
from okaeri.app.service.batching import Batcher
from okaeri.app.service.schemas import Health
from okaeri.errors import OkaeriError
from okaeri.models.core.request import Request
from okaeri.serving.ab_test import ABTest
from okaeri.serving.event_store import EventStore, Posting, Row
from okaeri.serving.exposures import Exposures
from okaeri.serving.service import RecommendationService
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

POLL_SECONDS = 0.2
PRUNE_SECONDS = 3600


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._service = RecommendationService(workspace)
        self._posted = EventStore(workspace)
        self._answers = Batcher(self._answer)
        self._writes = Batcher(self._write)
        self._exposures: dict[ABTest, Exposures] = {}
        self._unrecorded: dict[ABTest, list[tuple[str, datetime]]] = {}
        self._record_problem: str | None = None

    async def recommend(self, request: Request) -> dict[str, Any]:
        if request.where and (snapshot := self._service.reloader.snapshot):
            snapshot.models.check(request)
        return await self._answers.submit(request)

    async def post(self, posting: Posting) -> None:
        if rows := self._posted.rows(posting):
            await self._writes.submit(rows)
            metrics.POSTED.inc(len(rows))

    def health(self) -> Health:
        reloader = self._service.reloader
        problems = [
            str(problem)
            for problem in (*reloader.problems, self._service.problem, self._record_problem)
            if problem
        ]
        if (snapshot := reloader.snapshot) is None:
            return Health(status="unavailable", problems=problems)
        now, as_of = self._workspace.now(), snapshot.models.as_of
        test = self._service.running_test(snapshot)
        if test is None and snapshot.test and snapshot.test.running(now):
            problems.append("The A/B test is paused: this version lacks one of its arms.")
        return Health(
            status="degraded" if problems else "ok",
            version=snapshot.version,
            as_of=as_of,
            age_seconds=int((now - datetime(as_of.year, as_of.month, as_of.day)).total_seconds()),
            ab_test=test.number if test else None,
            problems=problems,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await asyncio.to_thread(self._refresh)
        chores = [asyncio.create_task(self._follow()), asyncio.create_task(self._prune())]
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            self._record()

    async def _answer(self, requests: list[Request]) -> list[dict[str, Any]]:
        # On the event loop: a thread would only take turns with it, and batches would be smaller.
        reloader = self._service.reloader
        if reloader.snapshot is None:
            raise OkaeriError(str(next(iter(reloader.problems), "Starting.")))
        served = self._service.answer(reloader.snapshot, requests, live=True)
        if served.test and served.exposures:
            self._unrecorded.setdefault(served.test, []).extend(served.exposures)
            if self._record_problem is None:
                self._record()
        return [
            {"version": served.version, "arm": arm, "items": items}
            for arm, items in zip(served.arms, served.lists(), strict=True)
        ]

    def _record(self) -> None:
        """A full or busy disk must not cost a visitor their list. What is left is tried again."""
        try:
            for test in list(self._unrecorded):
                if test not in self._exposures:
                    self._exposures = {test: Exposures(self._workspace, test, patience=0.1)}
                self._exposures[test].record(self._unrecorded[test])
                metrics.EXPOSURES.inc(len(self._unrecorded.pop(test)))
            self._record_problem = None
        except OkaeriError as error:
            if self._record_problem is None:
                log.warning("%s Exposures wait in memory.", error)
            self._record_problem = str(error)
            # Only a user's first exposure decides anything, so memory need not grow with traffic.
            for test, waiting in self._unrecorded.items():
                if len(waiting) > 100_000:
                    self._unrecorded[test] = list(dict(reversed(waiting)).items())

    async def _write(self, posts: list[list[Row]]) -> list[None]:
        await asyncio.to_thread(self._posted.add, chain.from_iterable(posts))
        return [None] * len(posts)

    async def _follow(self) -> None:
        supervisor = multiprocessing.parent_process()
        while supervisor is None or supervisor.is_alive():
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self._refresh)
            self._record()
        signal.raise_signal(signal.SIGTERM)

    def _refresh(self) -> None:
        # /health tells why there is nothing to answer with.
        with suppress(OkaeriError):
            before = id(self._service.reloader.snapshot)
            if id(self._service.current()) != before:
                gc.collect()  # lets go of the old version's memory and files at once

    async def _prune(self) -> None:
        while True:
            try:
                await asyncio.to_thread(EventStore(self._workspace).prune)
            except OkaeriError as error:
                log.warning("%s", error)
            await asyncio.sleep(PRUNE_SECONDS)
