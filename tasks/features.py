"""Runs the feature SQL for one cut."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from okaeri.models.catalogue import Catalogue
from okaeri.models.state import HISTORY_LENGTH, VISIT_GAP, Facts, State
from okaeri.models.store import write_table
from okaeri.sql import Database
from okaeri.tasks.cache import cached
from okaeri.tasks.logs import Logs
from okaeri.tasks.past import CRAWLER_EVENTS, open_past, parquet
from okaeri.tasks.results import Cut
from okaeri.workspace import Workspace

_CONSTANTS = {
    "crawler_events": CRAWLER_EVENTS,
    "visit_gap": VISIT_GAP,
    "history_length": HISTORY_LENGTH,
    "coview_items": 30,
    "coview_pairs": 5_000_000,
    "links_kept": 50,
}
_HANDED_ON = ("users", "items", "views")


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
    def catalogue(self) -> Catalogue:
        """Names that came with the events describe items, but do not say which are on offer."""
        return Catalogue(self.logs.items if self.workspace.settings.items else None)

    def state(self) -> State:
        return State(self.state_folder)

    @contextmanager
    def open(self) -> Iterator[tuple[Database, dict[str, Any]]]:
        """The past, with `users`, `items` and `views`, and the parameters that queries may use."""
        with open_past(self.workspace, self.logs, self.cut.day) as db:
            for table in _HANDED_ON:
                parquet(db, self.folder / f"{table}.parquet").create_view(table)
            yield db, _parameters(self.cut, Facts.read(self.state_folder))


def make_features(workspace: Workspace, logs: Logs, cut: Cut) -> Features:
    """Visits, profiles, popularity and co-views, from all that happened before the cut."""
    settings = workspace.settings

    def build(folder: Path) -> None:
        with open_past(workspace, logs, cut.day) as db:
            stated_dwell = db.connection.table("events").filter("dwell_seconds is not null")
            facts = Facts(
                as_of=cut.day,
                timezone=settings.timezone,
                has_catalogue=settings.items is not None,
                has_dwell=bool(stated_dwell.limit(1).fetchall()),
                conversions_are_views=cut.view_event == "conversion",
                heat_half_life_days=4 * cut.horizon_days,
                areas=settings.areas,
            )
            parameters = _parameters(cut, facts)
            for table in _HANDED_ON:
                db.create(f"features/{table}", **parameters)
                db.connection.table(table).to_parquet(str(folder / f"{table}.parquet"))
            _write_state(db, parameters, facts, folder / "state")

    inputs = (cut, settings.timezone, settings.areas, settings.items is None)
    return Features(workspace, logs, cut, cached(workspace, "features", inputs, build))


def store(db: Database, query: str, path: Path, /, **parameters: Any) -> None:
    """Keep a query's rows for `store.Table` to read."""
    write_table(path, db.run(query, **parameters).to_arrow_reader())


def _parameters(cut: Cut, facts: Facts) -> dict[str, Any]:
    return _CONSTANTS | facts.model_dump() | cut.model_dump()


def _write_state(db: Database, parameters: dict[str, Any], facts: Facts, folder: Path) -> None:
    folder.mkdir()
    facts.write(folder)
    for table in ("profile", "purchases", "popularity"):
        db.create(f"features/{table}", **parameters)
    for table in ("purchases", "popularity"):
        write_table(folder / table, db.connection.table(table).to_arrow_reader())
    store(db, "features/stored_profile", folder / "profile")
    for table in ("history", "coviews", "searched_areas", "area_popularity"):
        store(db, f"features/{table}", folder / table, **parameters)
    db.connection.execute("set arrow_large_buffer_size = true")
    for table in ("users", "items"):
        rows = db.run(f"features/stored_{table}").to_arrow_table().combine_chunks()
        with pa.ipc.new_file(folder / f"{table}.arrow", rows.schema) as writer:
            writer.write_table(rows)
