"""Child processes that cannot outlive their parent, however it dies."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from time import monotonic
from typing import Self

from okaeri.errors import OkaeriError
from okaeri.tasks.runtime.locks import run_file
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

STOP_SECONDS = 10
RESTART_SECONDS = 15


class Child:
    """A process that runs one of `roles` during the block. A quiet one writes to `run/ROLE.log`."""

    def __init__(
        self,
        workspace: Workspace,
        role: str,
        *arguments: object,
        listener: socket.socket | None = None,
        environment: Mapping[str, str] | None = None,
        quiet: bool = True,
    ) -> None:
        self._role = role
        self._descriptors = [listener.fileno()] if listener else []
        self._arguments = [role, workspace.root, *self._descriptors, *arguments]
        self._environment = environment
        self._log = run_file(workspace, f"{role}.log") if quiet else None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def wait_until_ready(self) -> dict[str, str]:
        """Return the addresses that the child announces on its stdout once it is ready."""
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            self._process.wait()
            raise OkaeriError(self._cause_of_exit())
        return json.loads(line)

    def revive(self) -> None:
        """Restart the child if it has died, at most once in `RESTART_SECONDS`."""
        if self._process.poll() is not None and monotonic() > self._started + RESTART_SECONDS:
            log.info("%s Starting it again.", self._cause_of_exit())
            self._stop()
            self._start()

    def _start(self) -> None:
        self._started = monotonic()
        with self._log.open("wb") if self._log else nullcontext() as errors:
            self._process = subprocess.Popen(
                [sys.executable, "-Pm", "okaeri.app.launcher.roles", *map(str, self._arguments)],
                # The child waits for this pipe to close, which the parent's death does too.
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=self._descriptors,
                env=self._environment,
                # A group of its own: Ctrl-C reaches the parent alone, and its children go with it.
                start_new_session=True,
            )

    def _stop(self) -> None:
        with self._process:
            try:
                self._signal(signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_SECONDS)
            finally:
                self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def _cause_of_exit(self) -> str:
        lines = self._log.read_text("utf-8", "replace").strip().splitlines() if self._log else []
        cause = f" The last line of {self._log} is: {lines[-1]}" if lines else ""
        return f"The {self._role} process stopped with code {self._process.returncode}.{cause}"


def listen(port: int = 0, insist: bool = False) -> socket.socket:
    """Return a loopback socket on `port`. If that is taken, take any other, unless `insist`."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        if insist or not port:
            raise OkaeriError(
                f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. "
                "Free it, or choose another in okaeri.toml."
            ) from None
        return listen()


def url_of(listener: socket.socket) -> str:
    """Return the address of the server on a socket."""
    return f"http://127.0.0.1:{listener.getsockname()[1]}"
