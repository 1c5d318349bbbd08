"""Repeats the requests that Prefect's server turns down because its database was busy."""

import asyncio
from http import HTTPStatus

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAUSES_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def retrying(app: ASGIApp) -> ASGIApp:
    """Wrap the server so that a 503 is tried again, which Prefect's UI does not do.

    SQLite fails a transaction that reads and then writes if another one wrote in between. Nothing
    is changed by it, so the request is safe to repeat.
    """

    async def with_retries(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        for pause in (*PAUSES_SECONDS, None):
            if await _attempt(app, scope, _replay(body, receive), send, is_last=pause is None):
                return None
            await asyncio.sleep(pause or 0)
        return None

    return with_retries


async def _attempt(app: ASGIApp, scope: Scope, receive: Receive, send: Send, is_last: bool) -> bool:
    """Pass on the answer and return True, or drop a 503 and return False."""
    busy = False

    async def send_unless_busy(message: Message) -> None:
        nonlocal busy
        busy |= message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE and not is_last
        if not busy:
            await send(message)

    try:
        await app(dict(scope), receive, send_unless_busy)
    except Exception:
        # Starlette raises the cause again after it has answered.
        if not busy:
            raise
    return not busy


def _replay(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the request's body from the start."""
    unread = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed
