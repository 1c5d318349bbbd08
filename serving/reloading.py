"""Keeps up with a workspace: its serving version, items, block list, placements and A/B test."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from okaeri.errors import InputError, OkaeriError
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.request import Request
from okaeri.models.recommender import Recommender
from okaeri.models.registry import PLACEMENTS
from okaeri.plugins import load_plugins
from okaeri.serving import catalogue
from okaeri.serving.ab_test import ABTest, latest_test, register_file
from okaeri.serving.live_feed import LiveFeed
from okaeri.serving.placements import placements_file, read_placements
from okaeri.serving.release_state import earlier_versions, pointer_file, serving_version
from okaeri.serving.rules import Rules, compile_rules, rules_named
from okaeri.serving.watch import Watch, file_stamp
from okaeri.tasks.ingest import items_stamp, items_tick
from okaeri.workspace import Workspace

log = logging.getLogger("okaeri")


@dataclass(frozen=True)
class Snapshot:
    """All that one answer rests on. A change makes a new snapshot, so no answer sees half of it."""

    version: str
    models: Recommender
    catalogue: CatalogueSource
    live: LiveFeed
    placements: dict[str, Rules]
    """Every placement that a request may name."""
    placements_problem: str | None = None
    test: ABTest | None = None

    def rules(self, placement: str) -> Rules:
        return rules_named(self.placements, placement)


class VersionReloader:
    """Makes a new snapshot when a file changes. A file that is refused leaves the old value."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.snapshot: Snapshot | None = None
        self.problems: list[str] = []
        """What is wrong with the files, and what is used in their place."""
        self._items: Watch[tuple[Path | None, str | None]] = Watch(
            "the items file",
            lambda: (items_stamp(workspace), items_tick(workspace), catalogue.stamp(workspace)),
            lambda: (catalogue.accept_items(workspace), catalogue.reported_loss(workspace)),
            (catalogue.last_accepted_items(workspace), None),
        )
        self._blocked: Watch[frozenset[str] | None] = Watch(
            "the block list",
            lambda: file_stamp(catalogue.block_list(workspace)),
            lambda: catalogue.read_blocked(workspace),
            None,
        )
        self._test: Watch[ABTest | None] = Watch(
            "the A/B test",
            lambda: file_stamp(register_file(workspace)),
            lambda: latest_test(workspace),
            None,
        )
        self._version: Watch[Snapshot | None] = Watch(
            "the serving version",
            lambda: file_stamp(pointer_file(workspace)),
            self._load_serving,
            None,
        )
        self._current: Watch[Snapshot | None] = Watch(
            "the serving version with the current items",
            lambda: (
                id(self._version.value),
                self._catalogue(),
                self._test.value,
                file_stamp(placements_file(workspace)),
            ),
            self._combine,
            None,
        )

    def refresh(self) -> Snapshot:
        """Take up whatever has changed. Raises only when there is nothing to answer with."""
        self._items.poll()
        self._test.poll()
        # Without its block list, the safe answer is none.
        if self._blocked.poll() is not None:
            self._version.poll()
            self.snapshot = self._current.poll()
        watches = (self._blocked, self._version, self._current, self._items, self._test)
        errors = [watch.problem for watch in watches if watch.problem]
        reported, problems = self.problems, list(map(str, errors))
        if self.snapshot is None:
            self.problems = problems
            raise errors[0].with_traceback(None)
        if self._version.problem:
            problems.append(f"Version {self.snapshot.version} answers in place of the serving one.")
        problems += filter(None, [self._items.value[1], self.snapshot.placements_problem])
        self.problems = problems
        for problem in problems:
            if problem not in reported:
                log.warning("%s", problem)
        return self.snapshot

    def _catalogue(self) -> CatalogueSource:
        return CatalogueSource(self._items.value[0], self._blocked.value or frozenset())

    def _load_serving(self) -> Snapshot:
        version = serving_version(self._workspace)
        if version is None:
            raise InputError("No version is serving yet. Run `okaeri train` to make one.")
        if self._version.value and self._version.value.version == version:
            return self._version.value
        load_plugins(self._workspace.settings)
        try:
            return self._load(version)
        except Exception:
            for earlier in earlier_versions(self._workspace):
                with suppress(OkaeriError):
                    self._version.value = self._version.value or self._load(earlier)
            raise

    def _load(self, version: str) -> Snapshot:
        models = Recommender.load(self._workspace.versions / version, self._catalogue())
        self._warm(models)
        live = LiveFeed(self._workspace, models.state)
        return Snapshot(version, models, self._catalogue(), live, placements={})

    def _combine(self) -> Snapshot | None:
        """The loaded version with the current items, placements and test."""
        loaded = self._version.value
        if loaded is None:
            return None
        if self.snapshot and self.snapshot.live is loaded.live:
            loaded = self.snapshot
        models = loaded.models
        if loaded.catalogue != self._catalogue():
            models = models.with_catalogue(self._catalogue())
        self._warm(models)
        placements, problem = read_placements(self._workspace, models.catalogue)
        return replace(
            loaded,
            models=models,
            catalogue=self._catalogue(),
            placements=compile_rules(
                placements, models.catalogue, self._workspace.settings.timezone
            ),
            placements_problem=problem,
            test=self._test.value,
        )

    def _warm(self, models: Recommender) -> None:
        """Answer once with each model before it takes over, so that no visitor waits for it."""
        test = self._test.value
        running = test and test.running(self._workspace.now())
        arms = test.model_variants & set(models.model_variants) if test and running else set()
        requests = [Request(user_id="-", item_id="-", placement=kind) for kind in PLACEMENTS]
        for model_variant in {models.default, *arms}:
            models.recommend(requests, *model_variant)


def file_problems(workspace: Workspace) -> list[str]:
    """What is wrong with the items file, the block list and the placements. It loads no model."""
    problems: list[str | None] = []
    for read in (catalogue.accept_items, catalogue.read_blocked):
        try:
            read(workspace)
        except (OkaeriError, OSError) as error:
            problems.append(str(error))
    problems.append(catalogue.reported_loss(workspace))
    if placements_file(workspace).exists():
        version = catalogue.peek_at_version(workspace, catalogue.last_accepted_items(workspace))
        problems.append(read_placements(workspace, version.catalogue if version else None)[1])
    return [problem for problem in problems if problem]
