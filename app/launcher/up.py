"""`okaeri up`: the two UIs, the schedule and the service, each in a child process."""

import logging
import os
import socket
import time
from contextlib import ExitStack, suppress
from typing import NoReturn

from filelock import FileLock, Timeout

from okaeri.app.launcher.children import Child, listen, url_of
from okaeri.app.launcher.links import print_links
from okaeri.app.launcher.prefect_server import (
    client_environment,
    own_server,
    prefect_for_command,
)
from okaeri.app.terminal import progress
from okaeri.errors import OkaeriError, without_secrets
from okaeri.interrupts import interruptible
from okaeri.tasks.runtime import schedule
from okaeri.tasks.runtime.locks import locked, run_file
from okaeri.tasks.runtime.progress import progress_to
from okaeri.tasks.runtime.servers import note_urls, preferred_port, running_urls, team_server
from okaeri.tasks.tracking.store import team_address, ui_url
from okaeri.workspace import SECRET_FILE, USER, Workspace


def run_up(workspace: Workspace) -> None:
    """Run until a signal comes, and restart any child that dies."""
    lock = FileLock(run_file(workspace, "up.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _refuse_second_up(workspace)
    with (
        progress_to(logging.StreamHandler()),
        suppress(KeyboardInterrupt),
        interruptible(),
        ExitStack() as stack,
    ):
        stack.callback(lock.release)
        progress("Starting Prefect, MLflow and the service")
        children, urls = _start(workspace, stack)
        for child in children:
            urls |= child.wait_until_ready()
        note_urls(workspace, urls)
        stack.enter_context(locked(workspace, "ready"))
        print_links(urls)
        progress(f"Sign in as `{USER}`. The password is in {workspace.root / SECRET_FILE}")
        progress(f"{schedule.describe(workspace)} Ctrl-C stops everything.")
        while True:
            time.sleep(0.5)
            for child in children:
                child.revive()


def _start(workspace: Workspace, stack: ExitStack) -> tuple[list[Child], dict[str, str]]:
    """Start the children. They stop in reverse order, so that a run can still report its end."""
    children, urls = [], {}
    if team := team_server("prefect"):
        with prefect_for_command(workspace) as check:
            check(lambda: None)
            from prefect.settings import get_current_settings

            urls["prefect"] = without_secrets(get_current_settings().ui_url or team)
    else:
        stack.enter_context(locked(workspace, "prefect", "Waiting for a training run to finish"))
        listener = stack.enter_context(_listener(workspace, "prefect"))
        urls["prefect"] = urls["own_prefect"] = url_of(listener)
        children.append(own_server(workspace, listener, quiet=False))

    if team := team_address():
        from okaeri.tasks.tracking.watch import start_watching

        urls["mlflow"] = team
        pages = start_watching(workspace, team)
        urls |= pages if ui_url(workspace) else {}
    else:
        listener = stack.enter_context(_listener(workspace, "mlflow"))
        urls["mlflow"] = url_of(listener)
        children.append(Child(workspace, "mlflow", urls["mlflow"], listener=listener))

    settings = workspace.settings.service
    with listen(settings.port, insist="port" in settings.model_fields_set) as listener:
        port = listener.getsockname()[1]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    urls["api"] = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    children.append(Child(workspace, "service", host, port, quiet=False))

    environment = os.environ | client_environment(workspace, urls.get("own_prefect"))
    children.append(Child(workspace, "runner", environment=environment, quiet=False))
    return [stack.enter_context(child) for child in children], urls


def _listener(workspace: Workspace, kind: str) -> socket.socket:
    chosen = getattr(workspace.settings.operations, f"{kind}_port")
    return listen(preferred_port(workspace, kind), insist=chosen is not None)


def _refuse_second_up(workspace: Workspace) -> NoReturn:
    if not (urls := running_urls(workspace)):
        raise OkaeriError("This workspace is starting up already. `okaeri status` will say where.")
    print_links(urls)
    raise OkaeriError(f"This workspace is up already, with Prefect at {urls['prefect']}.")
