"""Keeps a version's live counts level with the event store."""

from __future__ import annotations

from dataclasses import dataclass, field

from okaeri.models.core.live import LiveCounts, first_row
from okaeri.models.core.state import State
from okaeri.serving.event_store import Reader
from okaeri.serving.visitors import unexported_from


@dataclass
class _Progress:
    origin: tuple[int, int] | None = None
    """The first row that is counted, and the store's number of erasures at that time."""
    last_id: int = 0
    counts: LiveCounts = field(default_factory=LiveCounts)


class LiveFeed:
    """Counts what all visitors have posted, less what the version's exports already held."""

    def __init__(self, state: State) -> None:
        self._unexported_from = unexported_from(state)
        self._progress = _Progress()

    def renew(self, posted: Reader) -> None:
        """Count afresh if old rows must be let go, or people were erased. It can take seconds."""
        origin = first_row(posted.newest_id()), posted.erasures()
        if origin != self._progress.origin:
            fresh = _Progress(origin, last_id=origin[0] - 1)
            self._advance(fresh, posted)
            self._progress = fresh

    def counts(self, posted: Reader) -> LiveCounts | None:
        """The counts up to the newest row, or None if no row counts. One thread at a time."""
        if self._progress.origin is None:
            self.renew(posted)
        progress = self._progress
        self._advance(progress, posted)
        return progress.counts or None

    def _advance(self, progress: _Progress, posted: Reader) -> None:
        if (newest := posted.newest_id()) > progress.last_id:
            for rows in posted.activity(progress.last_id, *self._unexported_from):
                progress.counts.add(rows)
            progress.last_id = newest
