"""Keeps up with a workspace: its serving version, items file, block list and A/B test."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from okaeri.errors import InputError, OkaeriError
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.request import Request
from okaeri.models.recommender import Recommender
from okaeri.serving import catalogue as listing
from okaeri.serving.ab_test import ABTest, latest_test, register_file
from okaeri.serving.release_state import pointer_file, serving_version
from okaeri.tasks.ingest import items_stamp, items_tick
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Snapshot:
    """All that one answer rests on. A change makes a new snapshot, so no answer sees half of it."""

    version: str
    models: Recommender
    catalogue: CatalogueSource
    test: ABTest | None


class Watch(Generic[Value]):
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
        except (OkaeriError, OSError):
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


class VersionReloader:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.snapshot: Snapshot | None = None
        self.problems: list[OkaeriError] = []
        """Why something newer than the snapshot was refused."""
        self._items = Watch(
            "the items file",
            lambda: (items_stamp(workspace), items_tick(workspace)),
            lambda: listing.accept_items(workspace),
            listing.last_accepted_items(workspace),
        )
        self._blocked: Watch[frozenset[str] | None] = Watch(
            "the block list",
            lambda: _stamp(listing.block_list(workspace)),
            lambda: listing.read_blocked(workspace),
            None,
        )
        self._test: Watch[ABTest | None] = Watch(
            "the A/B test",
            lambda: _stamp(register_file(workspace)),
            lambda: latest_test(workspace),
            None,
        )
        self._version: Watch[Snapshot | None] = Watch(
            "the serving version", lambda: _stamp(pointer_file(workspace)), self._load_version, None
        )
        self._stocked: Watch[Snapshot | None] = Watch(
            "the serving version with the current items",
            lambda: (id(self._version.value), self._catalogue(), self._test.value),
            self._restock,
            None,
        )

    def refresh(self) -> Snapshot:
        """Take up whatever has changed. Raises only when there is nothing to answer with."""
        self._items.poll()
        self._test.poll()
        # Without its block list, the safe answer is none.
        if self._blocked.poll() is not None:
            self._version.poll()
            self.snapshot = self._stocked.poll()
        reported = set(map(str, self.problems))
        watches = (self._blocked, self._version, self._stocked, self._items, self._test)
        self.problems = [watch.problem for watch in watches if watch.problem]
        if self.snapshot is None:
            raise self.problems[0].with_traceback(None)
        for problem in self.problems:
            if str(problem) not in reported:
                log.warning("%s Answering as before, with %s.", problem, self.snapshot.version)
        return self.snapshot

    def _catalogue(self) -> CatalogueSource:
        return CatalogueSource(self._items.value, self._blocked.value or frozenset())

    def _load_version(self) -> Snapshot:
        version = serving_version(self._workspace)
        if version is None:
            raise InputError("No version is serving yet. Run `okaeri train` to make one.")
        if self._version.value and self._version.value.version == version:
            return self._version.value
        models = Recommender.load(self._workspace.versions / version, self._catalogue())
        return self._warmed(version, models)

    def _restock(self) -> Snapshot | None:
        loaded = self._version.value
        if loaded is None:
            return None
        models = loaded.models
        if loaded.catalogue != self._catalogue():
            models = models.with_catalogue(self._catalogue())
        return self._warmed(loaded.version, models)

    def _warmed(self, version: str, models: Recommender) -> Snapshot:
        """A version has to answer once before it takes over, so that no visitor waits for it."""
        test = self._test.value
        running = test and test.running(self._workspace.now())
        arms = test.model_variants & set(models.model_variants) if test and running else set()
        for model_variant in {models.default, *arms}:
            models.recommend([Request(user_id="-", item_id="-")], *model_variant)
        return Snapshot(version, models, self._catalogue(), test)


def _stamp(file: Path) -> Hashable:
    facts = file.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns
