"""Handles together the requests that are waiting together."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from okaeri.errors import InputError, OkaeriError

Job = TypeVar("Job")
Result = TypeVar("Result")

MOST_AT_ONCE = 256


class Batcher(Generic[Job, Result]):
    """A call to the models, like a write to disk, costs about the same for one as for dozens.

    Nothing waits on a timer: a batch is whatever has arrived by the time that it can be handled.
    """

    def __init__(self, handle: Callable[[list[Job]], Awaitable[Sequence[Result]]]) -> None:
        self._handle = handle
        self._waiting: list[tuple[Job, asyncio.Future[Result]]] = []
        self._worker: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            batch, self._waiting = self._waiting[:MOST_AT_ONCE], self._waiting[MOST_AT_ONCE:]
            await self._settle(batch)

    async def _settle(self, batch: list[tuple[Job, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._handle([job for job, _ in batch])
        except Exception as error:
            # A failed disk or a missing version concerns all. Anything else may be one job's doing.
            shared = isinstance(error, OkaeriError) and not isinstance(error, InputError)
            for job, future in batch:
                if len(batch) > 1 and not shared:
                    await self._settle([(job, future)])
                elif not future.done():
                    future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)

    async def _gather(self) -> None:
        """Let in what has already reached the sockets, which takes the loop three turns."""
        before = 0
        while before < len(self._waiting) < MOST_AT_ONCE:
            before = len(self._waiting)
            for _ in range(3):
                await asyncio.sleep(0)
