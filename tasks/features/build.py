"""Runs the feature SQL for one cut: number the ids, work through the users, then the items."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise, starmap
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from okaeri.events import CONVERSION
from okaeri.files import flush
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.state import (
    ACTION_KINDS,
    HISTORY_LENGTH,
    RECENT_VISITS,
    VISIT_GAP,
    Facts,
    State,
)
from okaeri.models.retrieval.coviewed import LINKS_A_SEED
from okaeri.models.storage.tables import table_writer, write_arrow, write_table
from okaeri.sql import Database, connect
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.partitions import NO_VIEWS, Partition, Unchanged
from okaeri.tasks.features.past import CRAWLER_EVENTS, open_cut
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import local_threads, parallel_map
from okaeri.workspace import Workspace

PARTITION_EVENTS = (100_000, 500_000)
"""The least and the most in a partition of the users. Small ones stay in the processor's cache."""

_CONSTANTS = {
    "crawler_events": CRAWLER_EVENTS,
    "visit_gap": VISIT_GAP,
    "history_length": HISTORY_LENGTH,
    "coview_items": 30,
    "coview_pairs": 5_000_000,
    "coviews_kept": LINKS_A_SEED,
    "links_kept": 50,
    "recent_visits": RECENT_VISITS,
    # Only this many of a user's latest views or orders teach the models, so that none dominates.
    "views_a_user": 200,
}
_HANDED_ON = ("users", "items", "action_events")


@dataclass(frozen=True)
class Features:
    """The feature tables of one cut, which the later tasks of a fit read."""

    workspace: Workspace
    logs: Logs
    cut: Cut
    folder: Path

    @property
    def state_folder(self) -> Path:
        return self.folder / "state"

    @property
    def catalogue(self) -> CatalogueSource:
        """The items file, if there is one. Items named only in the events are no catalogue."""
        return CatalogueSource(self.logs.items if self.workspace.settings.items else None)

    @property
    def parameters(self) -> dict[str, Any]:
        """The values that queries may use as `$parameters`."""
        return _CONSTANTS | Facts.read(self.state_folder).model_dump() | self.cut.model_dump()

    @property
    def view_files(self) -> list[Path]:
        """The rows of `views.sql` for each partition, in the order of their users."""
        return sorted(self.folder.glob("views-*.parquet"))

    def view_file(self, partition: int) -> Path:
        return self.folder / f"views-{partition:06}.parquet"

    def state(self) -> State:
        return State(self.state_folder)

    @contextmanager
    def open(self) -> Iterator[Database]:
        """The past, with `users`, `items`, `action_events` and `views`."""
        with open_cut(self.workspace, self.logs, self.cut) as db:
            for table in _HANDED_ON:
                db.read(self.folder / f"{table}.parquet").create_view(table)
            db.read(*self.view_files).create_view("views")
            yield replace(db, parameters=self.parameters)

    @contextmanager
    def open_for_partition(self) -> Iterator[Database]:
        """An empty database with one thread, since other partitions run beside it."""
        with connect(self.workspace, threads=1) as db:
            yield replace(db, parameters=self.parameters)


def make_features(
    workspace: Workspace, logs: Logs, cut: Cut, earlier: Features | None = None
) -> Features:
    """Make visits, profiles, popularity and co-views from all that happened before the cut.

    `earlier` is for an earlier cut of the same logs. It saves work, and changes no result.
    """
    settings = workspace.settings

    def build(folder: Path) -> None:
        features = Features(workspace, logs, cut, folder)
        with TemporaryDirectory(dir=folder) as scratch:
            partitions = _number(features, earlier, Path(scratch))
            _profile_users(features, partitions)
            # One waits for the disk and one ends on a single core, so the rest runs beside them.
            with ThreadPoolExecutor() as beside:
                jobs = [beside.submit(flush, file) for file in features.state_folder.iterdir()]
                jobs.append(beside.submit(_write_coviews, features, partitions))
                if settings.memory_limit:
                    wait(jobs)
                _profile_items(features, partitions)
                for job in jobs:
                    job.result()

    inputs = (cut, settings.timezone, settings.areas, settings.items is None)
    return Features(workspace, logs, cut, cached(workspace, "features", inputs, build))


def _number(features: Features, earlier: Features | None, scratch: Path) -> list[Partition]:
    """Number the users and items, and write the changed users' views for each partition."""
    workspace, settings, cut = features.workspace, features.workspace.settings, features.cut
    features.state_folder.mkdir()
    with open_cut(workspace, features.logs, cut) as db:
        events = db.connection.table("events")
        Facts(
            as_of=cut.day,
            timezone=settings.timezone,
            has_catalogue=settings.items is not None,
            has_dwell=bool(events.filter("dwell_seconds is not null").limit(1).fetchall()),
            conversions_are_views=cut.view_event == CONVERSION.name,
            has_orders=cut.order_event == CONVERSION.name,
            action_kinds=tuple(kind.name for kind in ACTION_KINDS),
            events_until=_newest(db, "all_events"),
            searches_until=_newest(db, "searches"),
            decay_half_life_days=4 * cut.horizon_days,
            areas=settings.areas,
        ).write(features.state_folder)
        least, most = PARTITION_EVENTS
        partition_events = min(max(least, len(events) // local_threads(workspace) + 1), most)
        db.parameters.update(features.parameters, partition_events=partition_events)
        for table in _HANDED_ON:
            db.create(f"features/{table}")
            db.write(table, features.folder / f"{table}.parquet")
        unchanged = {}
        if earlier and _is_read_alike(earlier, features):
            unchanged = _unchanged_users(db, earlier, scratch)
        users = db.connection.table("users")
        changed = "user not in (select user from unchanged_users)" if unchanged else "true"
        users.filter(changed).create("changed_users")
        db.write_partitions("features/numbered_views", scratch / "numbered")
        db.run("features/numbered_views").limit(0).create("no_views")
        db.write("no_views", scratch / NO_VIEWS)
        numbers = sorted(number for (number,) in users.select('"partition"').distinct().fetchall())
    return [Partition(features, scratch, n, unchanged.get(n)) for n in numbers or [0]]


def _is_read_alike(earlier: Features, later: Features) -> bool:
    """Whether the same events give a user the same rows at both cuts."""
    names = ("has_dwell", "view_event", "decay_half_life_days", "ignored", "one_user_in")
    return all(earlier.parameters[name] == later.parameters[name] for name in names)


def _unchanged_users(db: Database, earlier: Features, scratch: Path) -> dict[int, Unchanged]:
    """The users whose rows can be taken from the earlier cut, by partition."""
    for table in ("users", "items"):
        db.read(earlier.folder / f"{table}.parquet").create_view(f"earlier_{table}")
    np.save(items := scratch / "items.npy", db.run("features/item_numbers").fetchnumpy()["item"])
    cut = earlier.cut
    db.create("features/unchanged_users", earlier_day=cut.day, earlier_from=cut.observed_from)
    columns = db.connection.table("unchanged_users").fetchnumpy().values()
    user, earlier_user, partition, earlier_partition = columns
    numbers, starts = np.unique(partition, return_index=True)
    spans = starmap(slice, pairwise([*starts, None]))
    return {
        number: Unchanged(
            earlier, user[span], earlier_user[span], np.unique(earlier_partition[span]), items
        )
        for number, span in zip(numbers.tolist(), spans, strict=True)
    }


def _newest(db: Database, table: str) -> datetime:
    [(newest,)] = db.connection.table(table).aggregate("max(timestamp)").fetchall()
    return newest or datetime(1970, 1, 1)


def _profile_users(features: Features, partitions: list[Partition]) -> None:
    """Write the state's tables `history` and `profile`."""
    state = features.state_folder
    with table_writer(state / "history") as histories, table_writer(state / "profile") as profiles:
        for history, profile in parallel_map(features.workspace, Partition.build, partitions):
            histories(history)
            profiles(profile)


@contextmanager
def _open_profile(features: Features, partitions: list[Partition]) -> Iterator[Database]:
    """The past, with what the items need of every user's `profile`."""
    with features.open() as db:
        db.read(*(one.profile_file for one in partitions)).create_view("profile")
        yield db


def _write_coviews(features: Features, partitions: list[Partition]) -> None:
    with _open_profile(features, partitions) as db:
        write_table(features.state_folder / "coviews", db.run("features/coviews"))


def _profile_items(features: Features, partitions: list[Partition]) -> None:
    """Write the tables about items, and the state's other small tables."""
    state = features.state_folder
    with _open_profile(features, partitions) as db:
        db.create("features/popularity")
        write_table(state / "popularity", db.connection.table("popularity"))
        for table in ("actions", "searched_areas", "area_popularity"):
            write_table(state / table, db.run(f"features/{table}"))
        db.connection.execute("set arrow_large_buffer_size = true")
        for table in ("users", "items", "links"):
            write_arrow(
                state / f"{table}.arrow", db.run(f"features/stored_{table}").to_arrow_table()
            )
