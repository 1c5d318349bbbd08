"""What all visitors have done since a version was made. Replay and serving both count with it."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from okaeri.events import KINDS
from okaeri.models.core.ragged import Flags, Ints
from okaeri.models.core.state import VISIT_GAP
from okaeri.models.core.text import normalise
from okaeri.models.storage.tables import HOUR, NEVER, text_key

SEARCH = "search"
"""The `kind` of a row that is a search."""
EVERYONE = None
"""The key of the stream that holds every counted event."""
VISIT_START = ()
"""The key of the stream of what visits began with."""
ROWS_KEPT = 500_000

_COUNTED_KINDS = {kind.name for kind in KINDS.values() if kind.label_weight}
_MOST_ITEMS_A_VISITOR = 100
_FEWEST_EVENTS = 20
_LONGEST_SILENCE = 2 * HOUR


def first_row(newest_row: int) -> int:
    """The number of the oldest stored row to count. It moves in steps, so that workers agree."""
    step = ROWS_KEPT // 2
    return max(0, newest_row // step - 1) * step


def after_item(item_id: str) -> Hashable:
    """The key of the stream of what was opened right after this item."""
    return item_id


def after_query(query_key: int) -> Hashable:
    """The key of the stream of what was opened right after the query with this `text_key`."""
    return query_key


class Events(NamedTuple):
    """Counted events. `source` is the position of the question that each one answers."""

    source: Ints
    timestamp: Ints
    item: Ints
    """A position in `LiveCounts.item_ids`."""


@dataclass(slots=True)
class _Stream:
    """Items in time order."""

    times: array[int] = field(default_factory=lambda: array("q"))
    items: array[int] = field(default_factory=lambda: array("q"))

    def insert(self, timestamp: int, item: int) -> None:
        at = bisect_right(self.times, timestamp)
        self.times.insert(at, timestamp)
        self.items.insert(at, item)


@dataclass(slots=True)
class _Visitor:
    counted: tuple[int, ...] = ()
    last_key: Hashable = None
    """The stream for their latest step, which is an item or a query."""
    last_at: int = NEVER


class LiveCounts:
    """Streams of items in time order: all of them, and those that followed each item or query.

    A visitor counts once for an item, and for 100 items at most. Threads may share it.
    """

    def __init__(self) -> None:
        self.item_ids: list[str] = []
        self.item_numbers: dict[str, int] = {}
        self._streams: dict[Hashable, _Stream] = {EVERYONE: _Stream()}
        self._visitors: dict[int, _Visitor] = {}
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._streams[EVERYONE].times)

    def add(self, rows: pa.Table) -> None:
        """Count rows of user_id, kind, item_id, query and timestamp (in microseconds), in order."""
        rows = rows.select(["user_id", "kind", "item_id", "query", "timestamp"])
        # A few at a time, so that a request never waits long for the lock.
        for some in rows.to_batches(2_000):
            columns = [column.to_pylist() for column in some.columns]
            with self._lock:
                for row in zip(*columns, strict=True):
                    self._count(*row)

    def is_flowing(self, timestamps: Ints) -> Flags:
        """Whether enough events came before each time, and have not stopped coming."""
        times, flowing = self._streams[EVERYONE].times, []
        with self._lock:
            for now in timestamps.tolist():
                end = bisect_left(times, now)
                if end < _FEWEST_EVENTS:
                    flowing.append(False)
                else:
                    usual = times[end - 1] - times[end - _FEWEST_EVENTS]
                    flowing.append(now - times[end - 1] <= max(_LONGEST_SILENCE, usual))
        return np.array(flowing, bool)

    def latest(self, questions: Iterable[tuple[Hashable, int]], most: int) -> Events:
        """For each (key, time): the `most` latest events of that stream, strictly before then."""
        pieces = []
        with self._lock:
            for key, now in questions:
                stream = self._streams.get(key, _NO_EVENTS)
                end = bisect_left(stream.times, now)
                within = slice(max(0, end - most), end)
                pieces.append((stream.times[within], stream.items[within]))
        return _as_events(pieces)

    def sample(self, now: int, period: int, most: int) -> tuple[Events, int]:
        """The period's events, or every n-th of them if they are over `most`; and that n."""
        stream = self._streams[EVERYONE]
        with self._lock:
            start, end = bisect_left(stream.times, now - period), bisect_left(stream.times, now)
            stride = 1 << (max(0, end - start - 1) // most).bit_length()
            # Starting on a multiple keeps the same events in the sample as time goes on.
            within = slice(-(-start // stride) * stride, end, stride)
            return _as_events([(stream.times[within], stream.items[within])]), stride

    def _count(
        self, user_id: str, kind: str, item_id: str | None, query: str | None, timestamp: int
    ) -> None:
        if not (visitor := self._visitors.get(hash(user_id))):
            visitor = self._visitors[hash(user_id)] = _Visitor()
        if len(visitor.counted) >= _MOST_ITEMS_A_VISITOR:
            return
        if kind == SEARCH and (text := normalise(query or "")):
            key = after_query(text_key(text))
        elif kind in _COUNTED_KINDS and item_id:
            if (item := self.item_numbers.get(item_id)) is None:
                self.item_ids.append(item_id)
                item = self.item_numbers[item_id] = len(self.item_ids) - 1
            key = after_item(self.item_ids[item])
            if item not in visitor.counted:
                visitor.counted += (item,)
                self._streams[EVERYONE].insert(timestamp, item)
                if 0 < timestamp - visitor.last_at <= VISIT_GAP:
                    self._stream(visitor.last_key).insert(timestamp, item)
                elif timestamp > visitor.last_at:
                    self._stream(VISIT_START).insert(timestamp, item)
        else:
            return
        if timestamp >= visitor.last_at:
            visitor.last_key, visitor.last_at = key, timestamp

    def _stream(self, key: Hashable) -> _Stream:
        if key not in self._streams:
            self._streams[key] = _Stream()
        return self._streams[key]


_NO_EVENTS = _Stream()


def _as_events(pieces: list[tuple[array[int], array[int]]]) -> Events:
    return Events(
        np.arange(len(pieces)).repeat([len(times) for times, _ in pieces]),
        np.frombuffer(b"".join(times for times, _ in pieces), np.int64),
        np.frombuffer(b"".join(items for _, items in pieces), np.int64),
    )
