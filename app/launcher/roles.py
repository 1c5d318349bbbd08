"""What runs in a child process: `python -m okaeri.app.launcher.roles ROLE WORKSPACE ...`."""

import gc
import json
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from typing import TYPE_CHECKING, Literal

from okaeri.app.guard import protected
from okaeri.app.launcher.retrying import retrying
from okaeri.errors import OkaeriError
from okaeri.tasks.runtime.servers import creating_once
from okaeri.workspace import USER, Workspace

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send

Ready = Callable[..., None]
"""Tells the parent that the child is ready, and of any addresses, given as keywords."""


def prefect_server(workspace: Workspace, ready: Ready, descriptor: str, mode: str) -> None:
    """Serve Prefect. In the mode `quiet` it only records runs, with no UI and no scheduler."""
    home = workspace.root / "prefect"
    with ExitStack() as opening:
        opening.enter_context(creating_once(home / "prefect.db"))
        # The database's URL is relative, since a path may hold what a URL cannot.
        os.chdir(home)
        from prefect.server.api.server import create_app
        from prefect.settings import temporary_settings

        def opened() -> None:
            opening.close()
            ready()

        app, secret = retrying(create_app(ephemeral=mode == "quiet")), workspace.secret

        async def asking_for_password(scope: Scope, receive: Receive, send: Send) -> None:
            # Prefect's clients sign in with a websocket's first message, which Prefect can check.
            # Set for the whole server, this would make the UI ask for the password a second time.
            with temporary_settings({"server.api.auth_string": f"{USER}:{secret}"}):
                await app(scope, receive, send)

        guarded = protected(app, secret, open_paths={"/api/health"}, websockets=asking_for_password)
        _serve(guarded, descriptor, opened)


def mlflow_server(workspace: Workspace, ready: Ready, descriptor: str, url: str) -> None:
    """Serve MLflow's UI and API on the workspace's store."""
    from okaeri.tasks.tracking.store import artifact_root, database_uri
    from okaeri.tasks.tracking.watch import start_watching

    # What `mlflow server` would pass to its worker, without the second process.
    os.environ.update(
        _MLFLOW_SERVER_FILE_STORE=database_uri(workspace),
        _MLFLOW_SERVER_REGISTRY_STORE=database_uri(workspace),
        _MLFLOW_SERVER_ARTIFACT_ROOT=artifact_root(workspace),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
    )
    urls = start_watching(workspace, url)
    # The UI and its API alone. MLflow's full app adds an assistant that runs shell commands, and
    # reaches for Docker when it starts.
    from mlflow.server import app
    from starlette.middleware.wsgi import WSGIMiddleware

    guarded = protected(WSGIMiddleware(app), workspace.secret, open_paths={"/health"})
    _serve(guarded, descriptor, lambda: ready(**urls), lifespan="off")


def _serve(
    app: ASGIApp, descriptor: str, ready: Ready, lifespan: Literal["on", "off"] = "on"
) -> None:
    import uvicorn

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if not self.started:
                sys.exit(1)
            ready()

    config = uvicorn.Config(
        app,
        lifespan=lifespan,
        log_level="warning",
        loop="asyncio",
        timeout_graceful_shutdown=2,
    )
    Server(config).run([socket.socket(fileno=int(descriptor))])


def runner(workspace: Workspace, ready: Ready) -> None:
    """Execute the runs that the Prefect UI and the schedule ask for."""
    from okaeri.flows.deployments import WORKSPACE_VARIABLE
    from okaeri.flows.serve import serve_deployments

    os.environ[WORKSPACE_VARIABLE] = str(workspace.root)
    # Runs start with their folder on the import path, so it is one without code.
    os.chdir(workspace.root / "run")
    # Prefect's folder in /tmp has one name for all users, and would belong to whoever came first.
    tempfile.tempdir = str(workspace.root / "run")
    serve_deployments(workspace, ready)


def service(workspace: Workspace, ready: Ready, host: str, port: str) -> None:
    """Run `okaeri serve`."""
    from okaeri.app.cli import main

    def watch() -> None:
        while True:
            with suppress(OSError), closing(HTTPConnection(host, int(port))) as probe:
                probe.request("GET", "/health")
                probe.getresponse()
                return ready()
            time.sleep(0.2)

    threading.Thread(target=watch, daemon=True).start()
    sys.argv = ["okaeri", "-C", str(workspace.root), "serve", "--port", port, "--follow-sources"]
    main()


ROLES: dict[str, Callable[..., None]] = {
    "prefect": prefect_server,
    "mlflow": mlflow_server,
    "runner": runner,
    "service": service,
}


def _follow_parent() -> None:
    """Kill this process and its children when the parent closes the pipe, or dies."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(role: str, folder: str, *arguments: str) -> None:
    """Run one role until it ends."""
    threading.Thread(target=_follow_parent, daemon=True).start()
    to_parent = os.dup(1)
    os.dup2(2, 1)

    def ready(**urls: str) -> None:
        gc.freeze()
        gc.enable()
        os.write(to_parent, f"{json.dumps(urls)}\n".encode())

    # Starting up makes millions of objects and no garbage; looking for it would double the time.
    gc.disable()
    try:
        ROLES[role](Workspace.open(folder), ready, *arguments)
    except OkaeriError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
