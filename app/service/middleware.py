"""The checks, error responses and metrics that all routes share."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Call
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from okaeri.app.console import is_console_path
from okaeri.app.service import guard, metrics
from okaeri.errors import InputError, OkaeriError, explain

MAX_BODY = 1_048_576

Endpoint = Callable[[Call], Awaitable[Response]]


class ApiMiddleware:
    """Checks who is calling, and counts and times every request.

    It calls the endpoints in `posts` itself: they need nothing of FastAPI's routing and
    middleware, which would take a fifth of their time.
    """

    def __init__(
        self, app: ASGIApp, console: ASGIApp, key: str | None, posts: Mapping[str, Endpoint]
    ) -> None:
        self._app, self._console, self._key, self._posts = app, console, key, posts
        self._counted = {*posts, "/health", "/metrics"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if is_console_path(scope["path"]):
            # The console asks for the workspace's secret, and not for the API key.
            return await self._console(scope, receive, send)
        started, path, status = time.perf_counter(), scope["path"], 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            app = await self._responder(scope, receive)
            return await app(scope, receive, noting_status)
        finally:
            route = path if path in self._counted else "other"
            metrics.observe(route, status, time.perf_counter() - started)

    async def _responder(self, scope: Scope, receive: Receive) -> ASGIApp:
        if refusal := guard.refusal(self._key, scope["path"], dict(scope["headers"])):
            return _problem(*refusal)
        if scope["method"] != "POST" or scope["path"] not in self._posts:
            return self._app
        try:
            return await self._posts[scope["path"]](Call(scope, receive))
        except HTTPException as error:
            return _problem(error.status_code, error.detail)
        except ValidationError as error:
            return _problem(422, ("" if error.errors()[0]["loc"] else "body: ") + explain(error))
        except OkaeriError as error:
            return _problem(422 if isinstance(error, InputError) else 503, str(error))


async def read_body(call: Call) -> bytearray:
    body = bytearray()
    try:
        async for chunk in call.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"body: larger than {MAX_BODY:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "body: cut short") from None
    return body


def as_json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")


def _problem(status: int, detail: str) -> Response:
    response = as_json({"detail": detail}, status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
