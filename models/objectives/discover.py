"""The items that a returning user views or buys for the first time."""

from typing import TYPE_CHECKING

from okaeri.models.objectives.base import Objective
from okaeri.models.placements import NewForYou

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Discover(Objective):
    name = "discover"
    placement = NewForYou.name
    no_targets = "no returning user chose a new item"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/window_targets", only_event=None, also_before=False)
