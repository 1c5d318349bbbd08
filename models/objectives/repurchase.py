"""The items that a customer buys again."""

from typing import TYPE_CHECKING

from okaeri.events import CONVERSION
from okaeri.models.objectives.base import Objective
from okaeri.models.placements import BuyAgain

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Repurchase(Objective):
    name = "repurchase"
    placement = BuyAgain.name
    baselines = ("popular", "recent", "frequent")
    no_targets = "nobody bought an item again"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/window_targets", only_event=CONVERSION.name, also_before=True)
