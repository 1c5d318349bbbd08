"""What ingest hands to every later step."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel


class Logs(BaseModel, frozen=True):
    """The user's files as Parquet in the cache, with overlaps and unusable rows removed.

    Ids are text and never null. Times are on the workspace's wall clock, without a zone. Every
    column below exists, and is null where the source lacks it. Rows are in no particular order.
    A file's name follows from its content.
    """

    events: tuple[Path, ...]
    """user_id, item_id, timestamp, event (view, conversion or click), session_id, dwell_seconds,
    page"""
    searches: tuple[Path, ...] = ()
    """user_id, timestamp, query, and a text column for each of the settings' `areas`"""
    links: Path | None = None
    """anonymous_id, user_id, timestamp: the first time that a row had both of these ids"""
    items: Path | None = None
    """item_id (unique), title, listed_from, listed_until (the first moment that it is no longer
    listed), then each attribute as text, numbers with a decimal point"""
    users: Path | None = None
    """user_id (unique), then each attribute as text"""
    summary: dict[str, Any] = {}
    """What `okaeri check --json` prints."""
