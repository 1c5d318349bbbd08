"""What the HTTP benchmarks share: a scratch workspace, servers on loopback, and wrk."""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from okaeri.workspace import Workspace

CONNECTIONS = 32
OKAERI = [sys.executable, "-m", "okaeri.app"]

# Posts the lines of a file in turn, and prints the figures as JSON.
_WRK_SCRIPT = """
local calls, turn = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    calls[#calls + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  turn = turn % #calls + 1
  return calls[turn]
end
function done(run, latency)
  local e = run.errors
  print(string.format('{"requests": %d, "rate": %f, "p50": %f, "p99": %f, "failed": %d}',
    run.requests, run.requests / run.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workspace", type=Workspace.open, help="a trained workspace; not changed")
    parser.add_argument("requests", type=Path, help="JSON requests, one a line")
    return parser


@contextmanager
def scratch_copy(workspace: Workspace) -> Iterator[Workspace]:
    with TemporaryDirectory() as folder:
        yield Workspace.open(shutil.copytree(workspace.root, Path(folder, "site")))


def serve_command(workspace: Workspace, workers: int = 1) -> list[str]:
    return [*OKAERI, "-C", str(workspace.root), "serve", "--workers", str(workers)]


@contextmanager
def listening(command: Sequence[str]) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Run a server that takes `--port`, in a process group of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    server = subprocess.Popen(
        [*command, "--port", str(port)],
        env=os.environ | {"PATH": path, "OMP_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while True:
            if server.poll() is not None:
                raise RuntimeError(f"{' '.join(command)} ended with {server.returncode}")
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/health", trust_env=False)
                break
            time.sleep(0.2)
        yield url, server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def wrk(
    url: str, bodies: Sequence[str], seconds: int, connections: int = CONNECTIONS
) -> dict[str, float]:
    """Post the bodies in turn. Return requests, rate, failed, and p50 and p99 in milliseconds."""
    with TemporaryDirectory() as folder:
        script, lines = Path(folder, "post.lua"), Path(folder, "bodies")
        script.write_text(_WRK_SCRIPT)
        lines.write_text("\n".join(bodies), "utf-8")
        load = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
        output = subprocess.check_output(["wrk", *load, "-s", script, url, "--", lines])
    return json.loads(output.splitlines()[-1])
