"""What one process of the service holds and does, apart from HTTP."""

import asyncio
import gc
import logging
import multiprocessing
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from datetime import datetime, time
from functools import partial
from itertools import chain
from typing import Any

from okaeri.app.service import metrics
from okaeri.app.service.batching import Batcher
from okaeri.app.service.exposure_writer import ExposureWriter
from okaeri.app.service.schemas import Health, Receipt
from okaeri.errors import OkaeriError
from okaeri.models.core.live import SEARCH
from okaeri.models.core.request import Request
from okaeri.serving.event_store import EventStore, links_in
from okaeri.serving.exposures import Link
from okaeri.serving.posting import Posting, Row
from okaeri.serving.recorded_lists import ListRecorder, RecordedLists
from okaeri.serving.reloading import Snapshot
from okaeri.serving.service import RecommendationService
from okaeri.serving.shared import log as shared_log
from okaeri.serving.shared import mirror, replica
from okaeri.serving.visitors import as_datetime
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

POLL_SECONDS = 0.2
PRUNE_SECONDS = 3600


class Worker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.service = RecommendationService(workspace)
        self._posted = EventStore(workspace)
        self._answers = Batcher(self._answer)
        self._writes = Batcher(self._write)
        self._lists = ListRecorder(workspace)
        self._exposures = ExposureWriter(workspace, self.service.faults)

    async def recommend(self, request: Request) -> dict[str, Any]:
        return await self._answers.submit(self.service.check(self._snapshot(), request))

    async def post(self, posting: Posting) -> Receipt:
        if rows := self._posted.rows(posting):
            await self._writes.submit(rows)
            metrics.POSTED.inc(len(rows))
        snapshot = self.service.reloader.snapshot
        if snapshot and (test := self.service.running_test(snapshot)):
            links = [
                Link(cookie, login, as_datetime(at)) for cookie, login, at, _ in links_in(rows)
            ]
            self._exposures.add(test, links=links)
        searches = sum(row.kind == SEARCH for row in rows)
        return Receipt(events=len(rows) - searches, searches=searches)

    def health(self) -> Health:
        problems = self.service.problems()
        if (snapshot := self.service.reloader.snapshot) is None:
            return Health(status="unavailable", problems=problems)
        as_of, test = snapshot.models.as_of, self.service.running_test(snapshot)
        age = self._workspace.now() - datetime.combine(as_of, time.min)
        return Health(
            status="degraded" if problems else "ok",
            version=snapshot.version,
            as_of=as_of,
            age_seconds=int(age.total_seconds()),
            ab_test=test.number if test else None,
            problems=problems,
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await asyncio.to_thread(self._refresh)
        jobs = [self._follow(), self._prune(), self._repeat("lists", self._flush_lists)]
        if self._workspace.settings.is_shared:
            synchronise = partial(mirror.synchronise, self._workspace)
            jobs += [self._repeat("mirror", synchronise, 1), self._repeat("log", self._exchange)]
        chores = list(map(asyncio.create_task, jobs))
        try:
            yield
        finally:
            for chore in chores:
                chore.cancel()
            self._exposures.flush()
            self._lists.flush()
            with suppress(OkaeriError):
                self._exposures.share()

    def _snapshot(self) -> Snapshot:
        reloader = self.service.reloader
        if reloader.snapshot is None:
            raise OkaeriError(next(iter(reloader.problems), "Starting."))
        return reloader.snapshot

    async def _answer(self, requests: list[Request]) -> list[dict[str, Any]]:
        # On the event loop: a thread would only take turns with it, and batches would be smaller.
        served = self.service.answer(self._snapshot(), requests, waiting=True)
        if served.test:
            self._exposures.add(served.test, exposures=filter(None, served.exposures))
        self._lists.add(served.records())
        return [
            {
                "recommendation_id": served.recommendation_ids[at],
                "placement": request.placement,
                "version": served.version,
                "arm": served.arms[at],
                "items": served.lists[at],
            }
            for at, request in enumerate(requests)
        ]

    async def _write(self, posts: list[list[Row]]) -> list[None]:
        rows = list(chain.from_iterable(posts))
        try:
            await asyncio.to_thread(replica.store_rows, self._workspace, self._posted, rows)
        except OkaeriError as error:
            self.service.faults["posts"] = f"{error} Posts are being refused."
            raise
        self.service.faults["posts"] = None
        return [None] * len(posts)

    async def _follow(self) -> None:
        supervisor = multiprocessing.parent_process()
        while supervisor is None or supervisor.is_alive():
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self._refresh)
            self._exposures.flush()
        signal.raise_signal(signal.SIGTERM)

    async def _repeat(
        self, name: str, job: Callable[[], None], seconds: float = POLL_SECONDS
    ) -> None:
        """Run a job in a thread again and again. Its latest failure is a problem in /health."""
        while True:
            await asyncio.sleep(seconds)
            try:
                await asyncio.to_thread(job)
                self.service.faults[name] = None
            except Exception as error:
                unforeseen = f"The job `{name}` failed with {type(error).__name__}."
                is_explained = isinstance(error, OkaeriError | OSError)
                self.service.faults[name] = str(error) if is_explained else unforeseen

    def _flush_lists(self) -> None:
        self._lists.flush()
        if self._lists.problem:
            raise OkaeriError(self._lists.problem)

    def _exchange(self) -> None:
        self._exposures.share()
        replica.catch_up(self._workspace)

    def _refresh(self) -> None:
        # /health tells why there is nothing to answer with.
        with suppress(OkaeriError):
            before = id(self.service.reloader.snapshot)
            if id(self.service.current()) != before:
                gc.collect()  # lets go of the old version's memory and files at once

    async def _prune(self) -> None:
        while True:
            await asyncio.to_thread(_prune_stores, self._workspace)
            await asyncio.sleep(PRUNE_SECONDS)


def _prune_stores(workspace: Workspace) -> None:
    try:
        for store in (EventStore(workspace), RecordedLists(workspace)):
            with closing(store):
                store.prune()
        if workspace.settings.service.database_url:
            shared_log.prune(workspace)
    except OkaeriError as error:
        log.warning("%s", error)
