"""Runs the service's processes."""

import os
import socket
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from threading import Event, Thread

import uvicorn

from okaeri.app.service.guard import api_key
from okaeri.app.terminal import progress
from okaeri.errors import InputError
from okaeri.workspace import Workspace

SERVED_WORKSPACE = "OKAERI_SERVED_WORKSPACE"


def run(workspace: Workspace, host: str, port: int, workers: int, follow_sources: bool) -> None:
    """Serve until interrupted."""
    key = api_key(host)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None

    os.environ[SERVED_WORKSPACE] = str(workspace.root)
    # A batch is too small to share among threads; more cores are used by more workers.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    with_key = ", with an API key" if key else ""
    progress(f"Serving at {address}{with_key}. Open it for the console, or /docs for the API.")
    with ExitStack() as cleanup:
        if follow_sources:
            from okaeri.serving.source_rows import SourceFollower

            cleanup.callback((stop := Event()).set)
            Thread(target=SourceFollower(workspace).run, args=[stop], daemon=True).start()
        if workers > 1:
            shared_counts = cleanup.enter_context(TemporaryDirectory(prefix="okaeri-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared_counts
        uvicorn.run(
            "okaeri.app.service.api:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            # Longer than a proxy keeps an idle connection, so that it never reuses a closed one.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
            timeout_worker_healthcheck=60,
        )
