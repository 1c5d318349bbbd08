"""The result of ingest, which every later step reads."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from okaeri.settings import SearchTiming


class Logs(BaseModel, frozen=True):
    """The user's files as Parquet in the cache, with overlaps and unusable rows removed.

    Ids are text. Times are on the workspace's wall clock, without a zone. Every
    column below exists, and is null where the source lacks it. Rows are in no particular order.
    A file's name follows from its content.
    """

    events: tuple[Path, ...]
    """user_id (the login, or else the cookie), anonymous_id (the cookie), item_id (null only
    for a purchase that names no item), timestamp, event (one of `KINDS`), session_id,
    dwell_seconds, page, event_id, order_id, quantity (positive; null means 1), price (of one unit),
    recommendation_id"""
    searches: tuple[Path, ...] = ()
    """user_id, anonymous_id, timestamp, query, event_id, and a column for each of the `areas`"""
    links: Path | None = None
    """anonymous_id, user_id, timestamp: the first time that a row had both of these ids"""
    items: Path | None = None
    """item_id (unique), title, listed_from, listed_until (the first moment that it is no longer
    listed), then each attribute as text or a list of texts; numbers have a decimal point"""
    users: Path | None = None
    """user_id (unique), then each attribute as text"""
    search_timing: SearchTiming = "frozen"
    """The setting, or what the logs show where it is unset."""
    summary: dict[str, Any] = {}
    """What `okaeri check --json` prints."""

    def without_attributes(self) -> Self:
        """The events and searches alone. The other files may change with any night."""
        return self.model_copy(update={"items": None, "users": None})
