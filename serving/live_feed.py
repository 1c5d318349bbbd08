"""Keeps a version's live counts level with the event store."""

from contextlib import closing, suppress
from dataclasses import dataclass, field

from okaeri.errors import OkaeriError
from okaeri.models.core.live import LiveCounts, first_row
from okaeri.models.core.state import State
from okaeri.serving.event_store import EventStore, Reader
from okaeri.serving.visitors import unexported_from
from okaeri.workspace import Workspace


@dataclass
class _Progress:
    origin: tuple[int, int] | None = None
    """The first row that is counted, and the store's number of erasures at that time."""
    last_id: int = 0
    counts: LiveCounts = field(default_factory=LiveCounts)


class LiveFeed:
    """Counts what all visitors have posted, less what the version's exports already held."""

    def __init__(self, workspace: Workspace, state: State) -> None:
        self._workspace, self._unexported_from = workspace, unexported_from(state)
        self._progress = _Progress()
        self.renew()

    def renew(self) -> None:
        """Count afresh if old rows must be let go, or people were erased.

        That can take seconds, so it has a connection of its own, and answers go on meanwhile.
        """
        # The next answer reports a store that cannot be read.
        with suppress(OkaeriError), closing(EventStore(self._workspace)) as store:
            if store.exists():
                with store.transaction() as connection:
                    posted = Reader(connection)
                    origin = first_row(posted.newest_id()), posted.erasures()
                    if origin != self._progress.origin:
                        self._progress = self._advanced(_Progress(origin), posted)

    def counts(self, posted: Reader) -> LiveCounts | None:
        """The counts up to the newest row, or None if no row counts. One thread at a time."""
        return self._advanced(self._progress, posted).counts or None

    def _advanced(self, progress: _Progress, posted: Reader) -> _Progress:
        if (newest := posted.newest_id()) > progress.last_id:
            ids = range(max(progress.last_id + 1, first_row(newest)), newest + 1)
            for rows in posted.activity(ids, *self._unexported_from):
                progress.counts.add(rows)
            progress.last_id = newest
        return progress
