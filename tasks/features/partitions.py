"""The tables about users, a partition at a time. Unchanged users' rows come from an earlier cut."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from okaeri.files import atomic
from okaeri.models.core.ragged import Ints, RaggedRows
from okaeri.models.storage.tables import Table, as_records, read_array
from okaeri.sql import Database

if TYPE_CHECKING:
    from okaeri.tasks.features.build import Features

NO_VIEWS = "no-views.parquet"
_FOR_ITEMS = {
    "item": pa.int32(),
    "sessions": pa.int32(),
    "first_at": pa.timestamp("us"),
    "last_at": pa.timestamp("us"),
    "view_order": pa.int32(),
}
"""What the items' features need of the profile."""


class UserTables(NamedTuple):
    """Rows of the state's tables, grouped by the number of their user."""

    history: RaggedRows
    profile: RaggedRows


@dataclass(frozen=True)
class Unchanged:
    """Some users who have done nothing since an earlier cut."""

    earlier: Features
    user: Ints
    earlier_user: Ints
    earlier_partitions: Ints
    item_numbers: Path
    """An array with the present number of each item of the earlier cut."""

    def rows(self, table: str) -> RaggedRows:
        """Their rows of one of the state's tables."""
        at, rows = Table(self.earlier.state_folder / table).take(self.earlier_user)
        rows["item"] = read_array(self.item_numbers)[rows["item"]]
        return RaggedRows(self.user[at], rows)

    def views(self, db: Database) -> pa.Table:
        first, last = self.earlier_user[[0, -1]]
        files = map(self.earlier.view_file, self.earlier_partitions.tolist())
        among = db.read(*files).filter(f"user between {first} and {last}")
        views = among.to_arrow_table()
        renumbered = np.full(last - first + 1, -1, np.int32)
        renumbered[self.earlier_user - first] = self.user
        user = renumbered[views["user"].to_numpy() - first]
        item = read_array(self.item_numbers)[views["item"].to_numpy()]
        return views.set_column(0, "user", [user]).set_column(1, "item", [item]).filter(user >= 0)


@dataclass(frozen=True)
class Partition:
    """Users who follow one another, and the folder in which the views of the changed ones wait."""

    features: Features
    scratch: Path
    number: int
    unchanged: Unchanged | None

    @property
    def profile_file(self) -> Path:
        return self.scratch / f"profile-{self.number}.parquet"

    def build(self) -> UserTables:
        """Write the users' views, and what the items need of their profile."""
        files = self.scratch.glob(f"numbered/partition={self.number}/*.parquet")
        with self.features.open_for_partition() as db:
            db.read(self.scratch / NO_VIEWS, *files).create_view("numbered_views")
            db.connection.register("views", views := db.run("features/views").to_arrow_table())
            history = as_records(db.run("features/history").to_arrow_table())
            # `days` is left to the moment of each request.
            profile = as_records(
                db.run("features/profile").select("* exclude (days)").to_arrow_table()
            )
            if self.unchanged:
                history = _by_user(history.joined(self.unchanged.rows("history")))
                profile = _by_user(profile.joined(self.unchanged.rows("profile")))
                views = pa.concat_tables([views, self.unchanged.views(db)])
                views = views.take(views["user"].to_numpy().argsort(kind="stable"))
            db.connection.register("all_views", views)
            with atomic(self.features.view_file(self.number)) as draft:
                db.write("all_views", draft)
            columns = {
                name: pa.array(profile.rows[name], kind) for name, kind in _FOR_ITEMS.items()
            }
            db.connection.register(
                "for_items", pa.table({"user": profile.request_index, **columns})
            )
            db.write("for_items", self.profile_file)
        return UserTables(history, profile)


def _by_user(rows: RaggedRows) -> RaggedRows:
    return rows.where(rows.request_index.argsort(kind="stable"))
