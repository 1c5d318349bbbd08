"""Finds items and customers in the serving version, and reads what a customer did."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import attribute_values
from okaeri.models.core.ragged import Flags, Rows
from okaeri.models.core.request import Request, clean_id
from okaeri.models.recommender import Recommender

MATCHES = 6
HISTORY_ROWS = 6

_MOST_WORDS = 8
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Item:
    """An item as a page shows it."""

    item_id: str
    title: str
    """The id, if it has no title."""
    picture: str | None


@dataclass(frozen=True)
class Action:
    """Something that a customer did with an item."""

    at: datetime
    verb: str
    item: Item


class Lookup:
    """Read-only questions to one version and its current catalogue."""

    def __init__(self, models: Recommender, picture_attribute: str | None) -> None:
        self._models, self._catalogue, self._state = models, models.catalogue, models.state
        is_known = picture_attribute in self._catalogue.attributes
        self._pictures = self._catalogue.items[picture_attribute] if is_known else None

    def item(self, item_id: str) -> Item:
        number = self._catalogue.numbers.get(item_id)
        title = self._models.titles([item_id])[0] or item_id
        if number is None or self._pictures is None:
            return Item(item_id, title, None)
        addresses = attribute_values(self._pictures.slice(number, 1))[1].to_pylist()
        on_the_web = (one for one in addresses if one.startswith(("https://", "http://")))
        return Item(item_id, title, next(on_the_web, None))

    def find_items(self, text: str) -> list[Item]:
        """Return the item with this id, or else the most popular whose titles hold every word."""
        if clean_id(text) in self._catalogue.numbers:
            return [self.item(clean_id(text))]
        found = np.ones(self._catalogue.size, bool)
        for word in text.split()[:_MOST_WORDS]:
            found &= _holds(self._catalogue.items["title"], word)
        popular = self._catalogue.by_popularity
        withdrawn = np.setdiff1d(np.flatnonzero(found), popular)
        numbers = np.concatenate([popular[found[popular]], withdrawn])[:MATCHES]
        return [self.item(item_id) for item_id in self._catalogue.ids.take(numbers).to_pylist()]

    def is_customer(self, user_id: str) -> bool:
        return self._state.user_number(user_id) >= 0

    def find_customers(self, text: str) -> list[str]:
        """Return the first few ids that hold this text."""
        user_ids = self._state.user_ids
        return user_ids.take(np.flatnonzero(_holds(user_ids, text))[:MATCHES]).to_pylist()

    def example_customers(self) -> list[str]:
        """Return a few customers who were active last, and who did more than view items."""
        history = self._state.history
        last_seen = history.rows["timestamp"][history.starts[:-1]]
        is_regular = self._state.actions.span(history.keys)[1] > 4
        chosen = history.keys[np.lexsort((-last_seen, ~is_regular))[:MATCHES]]
        return self._state.user_ids.take(chosen).to_pylist()

    def history(self, request: Request) -> list[Action]:
        """Return the latest purchases and views of a request's visitor, the newest first."""
        batch = Batch.of_requests(self._state, self._catalogue, [request])

        def latest(verb: str, rows: Rows) -> list[Action]:
            rows = rows[np.argsort(-rows["last_at"], kind="stable")[:HISTORY_ROWS]]
            item_ids = batch.item_ids(rows["item"]).to_pylist()
            return [
                Action(_EPOCH + timedelta(microseconds=at), verb, self.item(item_id))
                for at, item_id in zip(rows["last_at"].tolist(), item_ids, strict=True)
            ]

        bought = latest("bought", batch.purchases.rows)
        viewed = [
            view
            for view in latest("viewed", batch.profile.rows)
            if not any(view.item == one.item and view.at <= one.at for one in bought)
        ]
        # Purchases are rarer and say more, so they keep half of the rows however old they are.
        half = HISTORY_ROWS // 2
        actions = [*bought[:half], *viewed, *bought[half:]][:HISTORY_ROWS]
        return sorted(actions, key=lambda action: action.at, reverse=True)


def _holds(texts: pa.Array | pa.ChunkedArray, word: str) -> Flags:
    matches = pc.match_substring(texts, word, ignore_case=True)
    return matches.fill_null(False).to_numpy(zero_copy_only=False)
