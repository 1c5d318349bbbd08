"""Finds or starts the Prefect server that a command records its runs on."""

import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.request import getproxies_environment

from filelock import FileLock, Timeout

from okaeri.app.launcher.children import Child, listen, url_of
from okaeri.errors import UnreachableError
from okaeri.tasks.runtime.locks import run_file
from okaeri.tasks.runtime.servers import OWN_PREFECT, running_urls, team_server
from okaeri.workspace import USER, Workspace

log = logging.getLogger(__name__)

Connect = Callable[[Callable[[], object]], None]

CLIENT_SETTINGS = {
    # Okaeri reports progress and failures itself. Prefect's own lines still reach its UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
SERVER_SETTINGS = {
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    # Training can keep every core busy while the server waits for its turn.
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
}


def own_server(workspace: Workspace, listener: socket.socket, quiet: bool) -> Child:
    """Return the workspace's Prefect server. Enter it with the `prefect` lock held."""
    home = workspace.root / "prefect"
    # Settings meant for another Prefect, such as its database, must not reach this one.
    environment = {name: v for name, v in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= SERVER_SETTINGS | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(not quiet),
    }
    mode = "quiet" if quiet else "full"
    return Child(workspace, "prefect", mode, listener=listener, environment=environment)


def client_environment(workspace: Workspace, url: str | None) -> dict[str, str]:
    """Return the variables for a client of the workspace's server at `url`, or of the team's."""
    if url is None:
        return CLIENT_SETTINGS
    return CLIENT_SETTINGS | {
        OWN_PREFECT: "1",
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_API_AUTH_STRING": f"{USER}:{workspace.secret}",
        "PREFECT_HOME": str(workspace.root / "prefect"),
        "no_proxy": _bypassing_loopback(),
    }


def _bypassing_loopback() -> str:
    """Return the user's hosts that bypass a proxy, from either spelling, and loopback."""
    hosts = getproxies_environment().get("no", "").strip()
    return hosts if hosts == "*" else f"{hosts},127.0.0.1".lstrip(",")


@contextmanager
def prefect_for_command(workspace: Workspace) -> Iterator[Connect]:
    """Yield `connect(meanwhile)`. It waits for a server, and calls `meanwhile` as one starts."""
    with ExitStack() as stack:
        url, server = None, None
        if not team_server("prefect") and not (url := _wait_for_turn(workspace, stack)):
            with listen() as listener:
                url = url_of(listener)
                server = stack.enter_context(own_server(workspace, listener, quiet=True))
        stack.enter_context(_environment(client_environment(workspace, url)))

        def connect(meanwhile: Callable[[], object]) -> None:
            nonlocal server
            from prefect.settings import temporary_settings

            # In case Prefect was imported, and read the environment, before now.
            current: dict[Any, str] = {"api.url": os.environ["PREFECT_API_URL"]}
            if login := os.environ.get("PREFECT_API_AUTH_STRING"):
                current["api.auth_string"] = login
            stack.enter_context(temporary_settings(current))
            if server:
                meanwhile()
                server.wait_until_ready()
                server = None
            elif url is None:
                check_team_server()

        yield connect


def check_team_server() -> None:
    """Raise an error if the server in PREFECT_API_URL is down, or refuses our login."""
    import httpx
    from prefect import get_client

    from okaeri.tasks.runtime.failures import explained

    try:
        with get_client(sync_client=True) as client:
            # The health check would answer without a login.
            client.hello()
    except httpx.HTTPStatusError as error:
        raise explained(error) from None
    except httpx.HTTPError as error:
        raise UnreachableError(
            f"The Prefect server in PREFECT_API_URL does not answer ({type(error).__name__}). "
            "Start it, or unset the variable to use the workspace's own."
        ) from None


def _wait_for_turn(workspace: Workspace, stack: ExitStack) -> str | None:
    """Return the address of `up`'s server, or None once this process may start one."""
    lock, waited = FileLock(run_file(workspace, "prefect.lock")), False
    while not (url := running_urls(workspace).get("own_prefect")):
        try:
            stack.enter_context(lock.acquire(blocking=False))
            return None
        except Timeout:
            if not waited:
                log.info("Waiting for another run in this workspace to finish")
            waited = True
            time.sleep(0.2)
    return url


@contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
