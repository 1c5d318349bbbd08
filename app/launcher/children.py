"""Child processes that cannot outlive their parent, however it dies."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from okaeri.errors import OkaeriError
from okaeri.tasks.state import run_file
from okaeri.workspace import Workspace

STOP_SECONDS = 10


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: Path | None

    def check(self) -> None:
        if self.process.poll() is not None:
            lines = self.log.read_text("utf-8", "replace").strip().splitlines() if self.log else []
            cause = f" {lines[-1]} (from {self.log})" if lines else ""
            raise OkaeriError(
                f"The {self.name} stopped, with exit code {self.process.returncode}.{cause}"
            )

    def wait_until_ready(self) -> None:
        """A child says so by writing to its stdout, which is a pipe kept for that."""
        assert self.process.stdout
        if not self.process.stdout.read(1):
            self.process.wait()
            self.check()

    def ask_to_stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGTERM)


@contextmanager
def child(
    workspace: Workspace,
    name: str,
    role: str,
    *arguments: object,
    listener: socket.socket | None = None,
    environment: Mapping[str, str] | None = None,
    quiet: bool = True,
) -> Iterator[Child]:
    """Run one of `roles` while the block lasts. A quiet one writes to `run/ROLE.log`."""
    descriptors = [listener.fileno()] if listener else []
    log = run_file(workspace, f"{role}.log") if quiet else None
    command = [sys.executable, "-P", "-m", "okaeri.app.launcher.roles", role, workspace.root]
    with log.open("wb") if log else nullcontext() as errors:
        process = subprocess.Popen(
            [*map(str, [*command, *descriptors, *arguments])],
            # The child waits for this pipe to close, which the parent's death does too.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=descriptors,
            env=environment,
            # A group of its own: Ctrl-C reaches the parent alone, and its children go with it.
            start_new_session=True,
        )
    with process:
        started = Child(name, process, log)
        try:
            yield started
        finally:
            try:
                started.ask_to_stop()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(STOP_SECONDS)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)


def listen(port: int = 0, insist: bool = False) -> socket.socket:
    """A loopback socket on `port`, or on any free one."""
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
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal as Ctrl-C, so that everything unwinds."""
    numbers = [signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
