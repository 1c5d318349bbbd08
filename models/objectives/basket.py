"""The rest of an order, given one to three of its items."""

from typing import TYPE_CHECKING, Any

from okaeri.models.objectives.base import Objective
from okaeri.models.placements import BoughtTogether

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Basket(Objective):
    name = "basket"
    placement = BoughtTogether.name
    no_targets = "no order had two items"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/basket_targets")

    @staticmethod
    def request_fields(context: list[str]) -> dict[str, Any]:
        return {"cart": context}
