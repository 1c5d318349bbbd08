"""What an objective is."""

from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

    from okaeri.sql import Database


class Objective:
    """What a ranker learns, and what it is scored by."""

    name: ClassVar[str]
    placement: ClassVar[str]
    """The kind of list that it trains. The setting `goal` picks among those for `for-you`."""
    primary_metric: ClassVar[str] = "hits_at_5"
    """`mrr` or `hits_at_5`"""
    baselines: ClassVar[tuple[str, ...]] = ("popular",)
    streams: ClassVar[bool] = False
    """Whether its requests come all through the held-out days, so that live counts can help."""
    most_requests: ClassVar[int] = 3_000
    unused_features: ClassVar[tuple[str, ...]] = ()
    no_targets: ClassVar[str] = "nobody came back"
    """Says why there is nothing to learn from, when there is not."""

    @staticmethod
    def targets(replay: Database) -> DuckDBPyRelation:
        """A row for each request and item that is a hit for it.

        The columns are request_id, user_id, timestamp, context (a list of item ids), item_id and
        event. The database has the table `replayed_events`, and the first held-out day as `$day`.
        """
        raise NotImplementedError

    @staticmethod
    def request_fields(context: list[str]) -> dict[str, Any]:
        """The fields of a request that its `context` gives."""
        return {}
