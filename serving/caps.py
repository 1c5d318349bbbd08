"""The rule `max_per`: how many items of a list may share a value of an attribute."""

from collections.abc import Callable, Sequence

import numpy as np

from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Flags, Ints, among, heads, pair, running_count


class Caps:
    """A group is one value of one capped attribute. An item is in a group for each value."""

    def __init__(self, caps: Sequence[tuple[str, int]], catalogue: ItemCatalogue) -> None:
        caps = [(name, most) for name, most in caps if name in catalogue.attributes]
        self._names = [f"max_per {name} = {most}" for name, most in caps]
        self._attributes = [catalogue.attribute(name) for name, _ in caps]
        self._most = np.array([most for _, most in caps], np.int64)

    def __bool__(self) -> bool:
        return bool(self._attributes)

    def within(self, lists: ScoredItems, k: Ints, exempt: Flags) -> ScoredItems:
        """The first `k` items of each list, going down it and skipping those of a full group."""
        row, key = self._memberships(lists.request_index, lists.item)
        order = np.lexsort((row, key))
        row, key = row[order], key[order]
        group, most = heads(key).cumsum() - 1, self._most_of(key)
        kept = np.ones(len(lists.item), bool)
        while True:
            is_over = (running_count(group, kept[row]) > most) & kept[row] & ~exempt[row]
            is_shown = running_count(lists.request_index, kept) <= k[lists.request_index]
            first = np.unique(row[is_over & is_shown[row]])
            if not len(first):
                return lists.where(kept & is_shown)
            # Only a list's first item too many is sure to go, and with it the rest of its group.
            first = first[heads(lists.request_index[first])]
            full = np.unique(group[is_over & among(first, row)])
            kept[row[is_over & among(full, group)]] = False

    def with_room(self, taken: ScoredItems) -> Callable[[Ints, Ints], Flags]:
        """A test of whether an item could still join the list that its request has."""
        keys, counts = np.unique(
            self._memberships(taken.request_index, taken.item)[1], return_counts=True
        )
        full = keys[counts >= self._most_of(keys)]
        listed = np.sort(pair(taken.request_index, taken.item))

        def has_room(request_index: Ints, item: Ints) -> Flags:
            shape = np.broadcast_shapes(request_index.shape, item.shape)
            request_index, item = (np.broadcast_to(a, shape).ravel() for a in (request_index, item))
            row, key = self._memberships(request_index, item)
            room = ~among(listed, pair(request_index, item))
            room[row[among(full, key)]] = False
            return room.reshape(shape)

        return has_room

    def filled_by(self, listed: list[int], item: int) -> str | None:
        """The name of a cap that leaves no room for the item in a list of these items."""
        for name, attribute, most in zip(self._names, self._attributes, self._most, strict=True):
            taken = attribute.values_of(np.array(listed, np.int64))[1]
            own = attribute.values_of(np.array([item]))[1]
            if any((taken == value).sum() >= most for value in own):
                return name
        return None

    def _memberships(self, request_index: Ints, item: Ints) -> tuple[Ints, Ints]:
        """For each group that an item is in: its row, and a key of its request and that group."""
        rows, keys = [], []
        for number, attribute in enumerate(self._attributes):
            row, value = attribute.values_of(item)
            rows.append(row)
            keys.append(pair(request_index[row], value * len(self._attributes) + number))
        return np.concatenate(rows), np.concatenate(keys)

    def _most_of(self, key: Ints) -> Ints:
        return self._most[(key & 0xFFFFFFFF) % len(self._attributes)]
