"""The item that a visitor opens next. A reload of the item on screen is no hit."""

from typing import TYPE_CHECKING, Any

from okaeri.models.objectives.base import Objective
from okaeri.models.placements import ForYou

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class NextItem(Objective):
    name = "next"
    placement = ForYou.name
    primary_metric = "mrr"
    baselines = ("popular", "recent", "frequent")
    streams = True
    most_requests = 10_000
    no_targets = "nothing was viewed"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/next_targets")

    @staticmethod
    def request_fields(context: list[str]) -> dict[str, Any]:
        return {"exclude": context}
