"""The other items of a visit, given its first one."""

from typing import TYPE_CHECKING, Any

from okaeri.models.objectives.base import Objective
from okaeri.models.placements import Similar

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Alternatives(Objective):
    name = "alternatives"
    placement = Similar.name
    streams = True
    no_targets = "no visit had two items"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/alternatives_targets")

    @staticmethod
    def request_fields(context: list[str]) -> dict[str, Any]:
        return {"item_id": context[0]}
