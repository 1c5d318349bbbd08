"""A value that follows the files that it is loaded from."""

import time
from collections.abc import Callable, Hashable
from pathlib import Path

from okaeri.errors import OkaeriError


class Watch[Value]:
    """A value that is loaded again when its stamp changes. A load that fails leaves the old one."""

    def __init__(
        self, name: str, stamp: Callable[[], Hashable], load: Callable[[], Value], value: Value
    ) -> None:
        self._name, self._stamp, self._load, self.value = name, stamp, load, value
        self.problem: OkaeriError | None = None
        self._seen: object = object()
        self._failed_at = self._pause = 0.0

    def poll(self) -> Value:
        try:
            stamp = self._stamp()
        except OkaeriError, OSError:
            stamp = None
        retry = self.problem is not None and time.monotonic() > self._failed_at + self._pause
        if stamp != self._seen or retry:
            self._pause = min(60, 2 * self._pause) if stamp == self._seen else 1
            self._seen = stamp
            try:
                self.value, self.problem = self._load(), None
            except Exception as error:
                unforeseen = OkaeriError(f"Cannot load {self._name}: {error!r}.")
                self.problem = error if isinstance(error, OkaeriError) else unforeseen
                self._failed_at = time.monotonic()
        return self.value


def file_stamp(file: Path) -> Hashable:
    """What changes whenever the file does. None if there is no such file."""
    try:
        facts = file.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns
