"""The console's routes. Every page is made in a thread, so that no visitor's list waits for it."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.requests import Request as Call
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from okaeri.app.console import explore, today
from okaeri.app.console.results import ResultsPage
from okaeri.app.guard import protected
from okaeri.errors import InputError, OkaeriError, explain
from okaeri.serving.service import RecommendationService

TEMPLATES = Path(__file__).parent / "templates"
MAX_FORM_BYTES = 65_536

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'"


def is_console_path(path: str) -> bool:
    """Whether the console answers this path, and not the API."""
    return path == "/" or path.startswith("/console/")


def console_app(service: RecommendationService, any_host: bool = False) -> ASGIApp:
    """Return the console. `any_host` is for a service that listens beyond loopback."""
    console = _Console(service)
    routes = [
        Route("/", console.today),
        Route("/console/explore", console.explore, methods=["GET"]),
        Route("/console/explore", console.submit, methods=["POST"], max_body_size=MAX_FORM_BYTES),
        Route("/console/results", console.results),
        Route("/console/reports/{name}", console.report),
    ]
    handlers = dict.fromkeys([OkaeriError, ValidationError, 404], console.problem)
    app = Starlette(routes=routes, exception_handlers=handlers)
    return protected(app, service.workspace.secret, any_host=any_host)


class _Console:
    def __init__(self, service: RecommendationService) -> None:
        self._service, self._workspace = service, service.workspace
        self._results = ResultsPage(service.workspace)
        pictures = " http: https:" if self._workspace.settings.service.picture_attribute else ""
        self._headers = {
            "Content-Security-Policy": f"{_POLICY}; img-src data:{pictures}",
            "Cache-Control": "no-store",
            "Referrer-Policy": "same-origin",
        }

    def today(self, call: Call) -> Response:
        return self._page("today", today.page_values(self._service))

    def explore(self, call: Call) -> Response:
        """A link may name a customer, an item and a cart, but never a query."""
        fields = [field for field in call.query_params.multi_items() if field[0] != "query"]
        return self._explore(QueryParams(fields))

    async def submit(self, call: Call) -> Response:
        return await run_in_threadpool(self._explore, QueryParams(await call.body()))

    def results(self, call: Call) -> Response:
        return self._page("results", self._results.page_values(call.query_params.get("days")))

    def report(self, call: Call) -> Response:
        file = today.report_files(self._workspace).get(call.path_params["name"])
        if file is None:
            raise HTTPException(404)
        return HTMLResponse(file.read_bytes(), headers=self._headers)

    def problem(self, call: Call, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            message, status = "There is no such page.", 404
        elif isinstance(error, ValidationError):
            message, status = explain(error), 422
        else:
            message, status = str(error), 422 if isinstance(error, InputError) else 503
        return self._page("problem", {"message": message}, status)

    def _explore(self, fields: QueryParams) -> Response:
        form = explore.Form.submitted(fields) if fields else None
        return self._page("explore", explore.page_values(self._service, form))

    def _page(self, name: str, values: dict[str, Any], status: int = 200) -> Response:
        from okaeri.tasks.report.templating import environment

        template = environment(TEMPLATES).get_template(f"{name}.html.jinja")
        html = template.render(workspace=self._workspace, current=name, **values)
        return HTMLResponse(html, status, self._headers)
