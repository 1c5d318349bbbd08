"""The HTTP routes."""

from __future__ import annotations

import os
import time
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi import Request as Call
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from okaeri.app.service import guard, metrics, reference
from okaeri.app.service.schemas import Answer, Health, Receipt
from okaeri.app.service.server import WORKSPACE_VARIABLE
from okaeri.app.service.worker import Worker
from okaeri.errors import InputError, OkaeriError, explain
from okaeri.models.request import Request
from okaeri.tasks.posted import Posting
from okaeri.workspace import Workspace

MAX_BODY = 1_048_576
_COUNTED_ROUTES = frozenset({"/v1/recommend", "/v1/events", "/health", "/metrics"})


def create_app(workspace: Workspace, key: str | None = None) -> FastAPI:
    worker = Worker(workspace)
    # The stock /docs page would load its scripts from a third party.
    app = FastAPI(
        title="Okaeri", docs_url=None, redoc_url=None, lifespan=lambda _: worker.running()
    )
    app.add_middleware(Door, key=key)

    # Bodies are parsed and written by pydantic directly, at a fraction of FastAPI's cost.
    @app.post("/v1/recommend", **reference.operation(Request, Answer))
    async def recommend(call: Call) -> Response:
        """A list of items for one user. In an A/B test, the answer counts as an exposure."""
        return _json(await worker.recommend(Request.model_validate_json(await _body(call))))

    @app.post("/v1/events", **reference.operation(Posting, Receipt))
    async def events(call: Call) -> Response:
        """Tell what users did. It is on disk when this returns, and counts in the next answer."""
        posting = Posting.model_validate_json(await _body(call))
        await worker.post(posting)
        return _json(Receipt(events=len(posting.events), searches=len(posting.searches)))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> Response:
        """The serving version and its age. 503 until there is a version."""
        state = worker.health()
        return _json(state, 200 if state.version else 503)

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Counts and timings for Prometheus."""
        return Response(metrics.exposition(worker.health()), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(reference.page(app.openapi()))

    @app.exception_handler(ValidationError)
    async def invalid(_: Call, error: ValidationError) -> Response:
        place = "" if error.errors()[0]["loc"] else "body: "
        return _json({"detail": place + explain(error)}, 422)

    @app.exception_handler(OkaeriError)
    async def refused(_: Call, error: OkaeriError) -> Response:
        return _json({"detail": str(error)}, 422 if isinstance(error, InputError) else 503)

    reference.add_bodies(app, Request, Posting)
    return app


def from_environment() -> FastAPI:
    """How uvicorn's worker processes make the app."""
    return create_app(Workspace.open(os.environ[WORKSPACE_VARIABLE]), guard.api_key("localhost"))


class Door:
    """Turns away those who may not call, and counts and times every request."""

    def __init__(self, app: ASGIApp, key: str | None) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, path, status = time.perf_counter(), scope["path"], 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        app = self._app
        if refusal := guard.refusal(self._key, path, dict(scope["headers"])):
            app = _json({"detail": refusal[1]}, refusal[0])
            if refusal[0] == 401:
                app.headers["WWW-Authenticate"] = "Bearer"
        try:
            return await app(scope, receive, noting_status)
        finally:
            route = path if path in _COUNTED_ROUTES else "other"
            metrics.observe(route, status, time.perf_counter() - started)


async def _body(call: Call) -> bytearray:
    body = bytearray()
    try:
        async for chunk in call.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise HTTPException(413, f"body: larger than {MAX_BODY:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "body: cut short") from None
    return body


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content), status, media_type="application/json")
