"""The HTTP routes."""

import gc
import os

from fastapi import Request as Call
from fastapi import Response
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST

from okaeri.app.console import console_app
from okaeri.app.service import guard, metrics, reference
from okaeri.app.service.batching import SlowLane
from okaeri.app.service.middleware import ApiMiddleware, as_json, read_body
from okaeri.app.service.schemas import Answer, Health, Receipt
from okaeri.app.service.server import SERVED_WORKSPACE
from okaeri.app.service.worker import Worker
from okaeri.models.core.request import Request
from okaeri.serving.posting import Posting
from okaeri.serving.shared.following import synchronised
from okaeri.workspace import Workspace

HEAVY_BYTES = 8_192
"""A request that is longer than this takes the slow lane."""


def create_app(workspace: Workspace, key: str | None = None) -> ApiMiddleware:
    worker, slow_lane = Worker(synchronised(workspace)), SlowLane()
    # FastAPI's own page at /docs would load Swagger UI from a third party.
    app = FastAPIOffline(
        title="Okaeri",
        version="1",
        lifespan=lambda _: worker.running(),
        redoc_url=None,
        static_url=guard.STATIC_FILES,
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        # Traces and logs of requests could carry search queries.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.post("/v1/recommend", **reference.operation(Request, Answer, reference.REQUESTS))
    async def recommend(call: Call) -> Response:
        """A list of items. It is recorded, and in an A/B test it counts as an exposure."""
        body = await read_body(call)
        if len(body) <= HEAVY_BYTES:
            return as_json(await worker.recommend(Request.model_validate_json(body)))
        async with slow_lane.turn():
            return as_json(await worker.recommend(Request.model_validate_json(body)))

    @app.post("/v1/events", **reference.operation(Posting, Receipt, reference.POSTS))
    async def events(call: Call) -> Response:
        """Report what visitors did. It is stored when this returns, and counts in the next list."""
        return as_json(await worker.post(Posting.model_validate_json(await read_body(call))))

    @app.get("/health", response_model=Health, responses={503: {"model": Health}})
    async def health() -> Response:
        """The serving version, its age, and any problems. The status is 503 with no version."""
        state = worker.health()
        return as_json(state, 200 if state.version else 503)

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Counts and timings for Prometheus."""
        return Response(metrics.exposition(worker.health()), media_type=CONTENT_TYPE_LATEST)

    reference.complete_description(app, Request, Posting, has_key=bool(key))
    console = console_app(worker.service, any_host=bool(key))
    return ApiMiddleware(app, console, key, {"/v1/recommend": recommend, "/v1/events": events})


def from_environment() -> ApiMiddleware:
    """Make the app in one of uvicorn's worker processes."""
    # No request should wait while the collector walks through all that was imported.
    gc.freeze()
    return create_app(Workspace.open(os.environ[SERVED_WORKSPACE]), guard.api_key("localhost"))
