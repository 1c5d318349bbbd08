"""Runs the feature SQL for one cut: number the ids, work through the users, then the items."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pyarrow as pa

from okaeri.files import atomic, flush
from okaeri.models.core.catalogue import CatalogueSource
from okaeri.models.core.state import HISTORY_LENGTH, VISIT_GAP, Facts, State
from okaeri.models.storage.tables import join_tables, write_table
from okaeri.sql import Database, connect
from okaeri.tasks.evaluation.results import Cut
from okaeri.tasks.features.past import CRAWLER_EVENTS, open_past
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import local_threads, parallel_map
from okaeri.workspace import Workspace

PART_EVENTS = (100_000, 500_000)
"""The least and the most in a part. Small ones stay in the processor's cache, and so run faster."""

_CONSTANTS = {
    "crawler_events": CRAWLER_EVENTS,
    "visit_gap": VISIT_GAP,
    "history_length": HISTORY_LENGTH,
    "coview_items": 30,
    "coview_pairs": 5_000_000,
    "links_kept": 50,
}
_HANDED_ON = ("users", "items", "conversions")
_FOR_ITEMS = ("user", "item", "sessions", "first_at", "last_at", "view_order")
"""What the items' features need of the profile."""


@dataclass(frozen=True)
class Features:
    """What later steps of one fit start from."""

    workspace: Workspace
    logs: Logs
    cut: Cut
    folder: Path

    @property
    def state_folder(self) -> Path:
        return self.folder / "state"

    @property
    def catalogue(self) -> CatalogueSource:
        """Names that came with the events describe items, but do not say which are on offer."""
        return CatalogueSource(self.logs.items if self.workspace.settings.items else None)

    @property
    def parameters(self) -> dict[str, Any]:
        """What queries may use."""
        return _CONSTANTS | Facts.read(self.state_folder).model_dump() | self.cut.model_dump()

    @property
    def view_files(self) -> list[Path]:
        """The rows of `views.sql` for each part, in the order of their users."""
        return sorted(self.folder.glob("views-*.parquet"))

    def state(self) -> State:
        return State(self.state_folder)

    @contextmanager
    def open(self) -> Iterator[Database]:
        """The past, with `users`, `items`, `conversions` and `views`."""
        with open_past(self.workspace, self.logs, self.cut.day) as db:
            for table in _HANDED_ON:
                db.read(self.folder / f"{table}.parquet").create_view(table)
            db.read(*self.view_files).create_view("views")
            yield replace(db, parameters=self.parameters)

    @contextmanager
    def open_for_part(self) -> Iterator[Database]:
        """An empty database on one thread, since other parts run beside it."""
        with connect(self.workspace, threads=1) as db:
            yield replace(db, parameters=self.parameters)


def make_features(workspace: Workspace, logs: Logs, cut: Cut) -> Features:
    """Visits, profiles, popularity and co-views, from all that happened before the cut."""
    settings = workspace.settings

    def build(folder: Path) -> None:
        features = Features(workspace, logs, cut, folder)
        with TemporaryDirectory(dir=folder) as scratch:
            parts = _number(features, Path(scratch))
            profiles = list(parallel_map(workspace, partial(_profile_users, features), parts))
            with ThreadPoolExecutor(1) as beside:
                # One waits for the disk, and the other for the processor.
                joined = beside.submit(_join, features.state_folder, profiles)
                _profile_items(features, profiles)
                joined.result()

    inputs = (cut, settings.timezone, settings.areas, settings.items is None)
    return Features(workspace, logs, cut, cached(workspace, "features", inputs, build))


def _number(features: Features, scratch: Path) -> list[Path]:
    """Give users and items their numbers, and deal the views out into a folder for each part."""
    workspace, settings, cut = features.workspace, features.workspace.settings, features.cut
    features.state_folder.mkdir()
    with open_past(workspace, features.logs, cut.day) as db:
        events = db.connection.table("events")
        Facts(
            as_of=cut.day,
            timezone=settings.timezone,
            has_catalogue=settings.items is not None,
            has_dwell=bool(events.filter("dwell_seconds is not null").limit(1).fetchall()),
            conversions_are_views=cut.view_event == "conversion",
            decay_half_life_days=4 * cut.horizon_days,
            areas=settings.areas,
        ).write(features.state_folder)
        least, most = PART_EVENTS
        part_events = min(max(least, len(events) // local_threads(workspace) + 1), most)
        db.parameters.update(features.parameters, part_events=part_events)
        for table in _HANDED_ON:
            db.create(f"features/{table}")
            db.write(table, features.folder / f"{table}.parquet")
        db.write_parts("features/numbered_views", scratch)
        if not any(scratch.iterdir()):
            (scratch / "part=0").mkdir()
            db.create("features/numbered_views")
            db.write("numbered_views", scratch / "part=0" / "none.parquet")
    return sorted(scratch.iterdir(), key=_part_number)


def _part_number(part: Path) -> int:
    return int(part.name.removeprefix("part="))


def _profile_users(features: Features, part: Path) -> Path:
    """One part's views, and a folder with its profile and its history."""
    out = Path(mkdtemp(dir=part))
    with features.open_for_part() as db:
        db.read(*part.glob("*.parquet")).create_view("numbered_views")
        db.create("features/views")
        with atomic(features.folder / f"views-{_part_number(part):06}.parquet") as draft:
            db.write("views", draft)
        write_table(out / "history", db.run("features/history"))
        db.create("features/profile")
        db.connection.table("profile").select(*_FOR_ITEMS).create_view("for_items")
        db.write("for_items", out / "profile.parquet")
        # `days` is left to the moment of each request.
        stored = db.connection.table("profile").select("* exclude (days)")
        write_table(out / "profile", stored)
    return out


def _join(state: Path, parts: list[Path]) -> None:
    for table in ("profile", "history"):
        join_tables(state / table, [part / table for part in parts])
        flush(state / f"{table}.npy")


def _profile_items(features: Features, parts: list[Path]) -> None:
    """What is known of each item, and the state's other small tables."""
    state = features.state_folder
    with features.open() as db:
        db.read(*(part / "profile.parquet" for part in parts)).create_view("profile")
        for table in ("purchases", "popularity"):
            db.create(f"features/{table}")
            write_table(state / table, db.connection.table(table))
        for table in ("coviews", "searched_areas", "area_popularity"):
            write_table(state / table, db.run(f"features/{table}"))
        db.connection.execute("set arrow_large_buffer_size = true")
        for table in ("users", "items"):
            rows = db.run(f"features/stored_{table}").to_arrow_table().combine_chunks()
            with pa.ipc.new_file(state / f"{table}.arrow", rows.schema) as writer:
                writer.write_table(rows)
