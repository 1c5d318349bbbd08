"""Every item that a returning user views or buys in the held-out days."""

from typing import TYPE_CHECKING

from okaeri.models.objectives.base import Objective
from okaeri.models.placements import ForYou

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Window(Objective):
    name = "window"
    placement = ForYou.name
    baselines = ("popular", "recent", "frequent")
    most_requests = 10_000
    # The network guesses the very next view, which says little about a seen item days later.
    unused_features = ("network", "seen_network")
    no_targets = "no user came back"

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        return replay.run("replay/window_targets", only_event=None, also_before=None)
