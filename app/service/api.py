"""The HTTP routes."""

from __future__ import annotations

import gc
import os

from fastapi import FastAPI, Response
from fastapi import Request as Call
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST

from okaeri.app.service import guard, metrics, reference
from okaeri.app.service.middleware import ApiMiddleware, as_json, read_body
from okaeri.app.service.schemas import Answer, Health, Receipt
from okaeri.app.service.server import SERVED_WORKSPACE
from okaeri.app.service.worker import Worker
from okaeri.models.core.request import Request
from okaeri.serving.event_store import Posting
from okaeri.workspace import Workspace


def create_app(workspace: Workspace, key: str | None = None) -> ApiMiddleware:
    worker = Worker(workspace)
    app = FastAPI(
        title="Okaeri",
        lifespan=lambda _: worker.running(),
        # The stock pages would load their scripts from a third party.
        docs_url=None,
        redoc_url=None,
        # Traces and logs of requests could carry search queries.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.post("/v1/recommend", **reference.operation(Request, Answer))
    async def recommend(call: Call) -> Response:
        """A list of items for one user. In an A/B test, the answer counts as an exposure."""
        return as_json(await worker.recommend(Request.model_validate_json(await read_body(call))))

    @app.post("/v1/events", **reference.operation(Posting, Receipt))
    async def events(call: Call) -> Response:
        """Tell what users did. It is on disk when this returns, and counts in the next answer."""
        posting = Posting.model_validate_json(await read_body(call))
        await worker.post(posting)
        return as_json(Receipt(events=len(posting.events), searches=len(posting.searches)))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> Response:
        """The serving version and its age. 503 until there is a version."""
        state = worker.health()
        return as_json(state, 200 if state.version else 503)

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Counts and timings for Prometheus."""
        return Response(metrics.exposition(worker.health()), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(reference.page(app.openapi()))

    reference.add_bodies(app, Request, Posting)
    return ApiMiddleware(app, key, posts={"/v1/recommend": recommend, "/v1/events": events})


def from_environment() -> ApiMiddleware:
    """How uvicorn's worker processes make the app."""
    # No request should wait while the collector walks through all that was imported.
    gc.freeze()
    return create_app(Workspace.open(os.environ[SERVED_WORKSPACE]), guard.api_key("localhost"))
