"""The searches that count for an example or a request. Queries are kept as vectors, never text."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import Floats, Ints, find, heads, place, spans
from okaeri.models.core.state import MOST_SEARCHES
from okaeri.models.core.text import normalise
from okaeri.models.neural.encoder import WIDTH, Encoder
from okaeri.models.storage.tables import DAY, NEVER, Table, read_array, text_key


class Timing(BaseModel, frozen=True):
    live: bool
    days: int


class Searches(NamedTuple):
    """Grouped by request, in time order."""

    request_index: Ints
    timestamp: Ints
    query: Ints
    """The query's number, or -1 if training never saw it."""
    vectors: Floats
    key: Ints
    """The query's `text_key`."""

    def where(self, at: Ints) -> Searches:
        return Searches._make(column[at] for column in self)

    @property
    def latest(self) -> Ints:
        """The row of each request's last search."""
        return np.flatnonzero(heads(self.request_index[::-1])[::-1])


class SearchLog:
    def __init__(self, folder: Path, encoder: Path) -> None:
        self.timing = Timing.model_validate_json((folder / "timing.json").read_bytes())
        self.keys: Ints = read_array(folder / "keys.npy")
        """Each query's `text_key`, in order: its position is the query's number."""
        self.vectors: Floats = read_array(folder / "vectors.npy")
        self._by_user = Table(folder / "user_searches")
        self._encoder_folder = encoder

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._encoder_folder)

    def stored(self, user: Ints, timestamp: Ints) -> Searches:
        """The stored searches: all of them when frozen, and those before each time when live."""
        starts, lengths = self._by_user.span(user)
        ends: Ints = starts + lengths
        if self.timing.live:
            times = self._by_user.rows["timestamp"]
            ends = _first_from(times, starts, ends, timestamp)
            starts = _first_from(times, starts, ends, timestamp - self.timing.days * DAY)
        starts = np.maximum(starts, ends - MOST_SEARCHES)
        request_index, at = spans(starts, ends - starts)
        rows = self._by_user.rows.take(at)
        return Searches(
            request_index,
            rows["timestamp"],
            rows["query"],
            self.vectors[rows["query"]],
            self.keys[rows["query"]],
        )

    def of_batch(self, batch: Batch) -> Searches:
        stored = self.stored(batch.user, batch.timestamp)
        if not batch.searches:
            return stored
        # A request's own searches add what is newer; when frozen, only for a user with none.
        known_until = np.full(len(batch), NEVER)
        known_until[stored.request_index] = stored.timestamp if self.timing.live else -NEVER
        known_until = np.maximum(known_until, batch.timestamp - self.timing.days * DAY - 1)
        own = [
            (request_index, timestamp, query)
            for request_index, timestamp, search in batch.searches
            if timestamp > known_until[request_index] and (query := normalise(search.query))
        ]
        if not own:
            return stored
        request_indexes, timestamps, queries = zip(*own, strict=True)
        keys = np.array([text_key(query) for query in queries])
        newer = Searches(
            np.array(request_indexes), np.array(timestamps), *self._look_up(queries, keys), keys
        )
        both = Searches._make(map(np.concatenate, zip(stored, newer, strict=True)))
        order = np.lexsort((both.key, both.timestamp, both.request_index))
        request_index = both.request_index[order]
        return both.where(
            order[np.bincount(request_index)[request_index] - place(request_index) <= MOST_SEARCHES]
        )

    def _look_up(self, queries: tuple[str, ...], keys: Ints) -> tuple[Ints, Floats]:
        at, known = find(self.keys, keys)
        vectors = np.empty((len(queries), WIDTH), np.float16)
        vectors[known] = self.vectors[at[known]]
        if not known.all():
            vectors[~known] = self._encoder.encode([queries[i] for i in np.flatnonzero(~known)])
        return np.where(known, at, -1), vectors


def _first_from(times: Ints, low: Ints, high: Ints, timestamp: Ints) -> Ints:
    """For every span at once, the position of its first time that is not before `timestamp`."""
    while (unsettled := low < high).any():
        middle = (low + high) // 2
        earlier = times[np.minimum(middle, len(times) - 1)] < timestamp
        low = np.where(unsettled & earlier, middle + 1, low)
        high = np.where(unsettled & ~earlier, middle, high)
    return low
