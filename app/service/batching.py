"""Decides when waiting requests are handled: light ones in batches, and heavy ones in turn."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from okaeri.errors import InputError, OkaeriError

MOST_AT_ONCE = 256


class Batcher[Job, Result]:
    """Handles in one call all the jobs that have arrived while the last batch was handled.

    A call to the models, like a write to disk, costs about the same for one job as for dozens.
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


class SlowLane:
    """Lets heavy requests in one at a time, and gives them at most half of a worker's time."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._rests_until = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._lock:
            await asyncio.sleep(self._rests_until - time.monotonic())
            started = time.monotonic()
            try:
                yield
            finally:
                self._rests_until = 2 * time.monotonic() - started
