"""The items on offer now, and their attributes. They may differ from a version's own items."""

import operator
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from okaeri.errors import InputError
from okaeri.models.core.ragged import Flags, Floats, Ints, best_first, spans
from okaeri.models.core.request import Range
from okaeri.models.core.state import State
from okaeri.models.storage.tables import NEVER

LISTING_COLUMNS = ("item_id", "listed_from", "listed_until", "in_catalogue")
_PATH_STEP = " > "
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class CatalogueSource:
    items: Path | None = None
    """The current items file as canonical Parquet. When None, the version's own is kept."""
    blocked: frozenset[str] = frozenset()


class ItemCatalogue:
    """A version's items, then those that only the catalogue knows, with what it says of each.

    Arrays have one more entry, which stands for any item beyond: index them with mode="clip".
    """

    def __init__(self, state: State, catalogue: CatalogueSource) -> None:
        self._state = state
        self.trained = len(state.items)
        known = state.items["item_id"].chunk(0)
        blocked = pa.array(sorted(catalogue.blocked), known.type)
        if catalogue.items:
            current = pq.ParquetFile(catalogue.items).read()
            listed = current["item_id"].combine_chunks().cast(known.type)
            self.ids: pa.Array = _extended(known, pa.concat_arrays([listed, blocked]))
            row = pc.index_in(self.ids, listed)
        else:
            current, self.ids = state.items, _extended(known, blocked)
            absent = np.ones(len(self.ids), bool)
            absent[: self.trained] = state.facts.has_catalogue & ~_flags(current["in_catalogue"])
            row = pa.array(np.arange(len(self.ids)), mask=absent)
        self.items: pa.Table = current.take(row)
        self.size = len(self.ids)

        open_to_all = not (catalogue.items or state.facts.has_catalogue)
        offered = _flags(row.is_valid()) & ~_flags(pc.is_in(self.ids, blocked))
        offered = np.append(offered, open_to_all)
        self.listed_from = self._times("listed_from", NEVER)
        self.listed_until = np.where(offered, self._times("listed_until", -NEVER), NEVER)
        self._attributes: dict[str, Attribute] = {}
        # A cached method would refer back to self, and keep a replaced version's files mapped.
        self._cached = lru_cache(maxsize=256)(operator.call)

    def _times(self, column: str, missing: int) -> Ints:
        times = self.items[column].cast(pa.timestamp("us")).cast(pa.int64())
        return np.append(times.fill_null(missing).to_numpy(), missing)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(zip(self.ids.to_pylist(), range(self.size), strict=True))

    @cached_property
    def by_popularity(self) -> Ints:
        """The items on offer, the most popular first."""
        offered = np.flatnonzero(self.listed_until[:-1] > self._state.cut)
        rows = self._state.popularity.take(offered, mode="clip")
        return offered[best_first(np.zeros_like(offered), rows["popularity"], rows["month"])]

    def listed(self, item: Ints, timestamp: Ints) -> Flags:
        """Whether each item is on offer at its time."""
        if self._always_listed is not None:
            listed = self._always_listed.take(item, mode="clip")
            return np.broadcast_to(listed, np.broadcast(item, timestamp).shape).copy()
        return (self.listed_from.take(item, mode="clip") <= timestamp) & (
            timestamp < self.listed_until.take(item, mode="clip")
        )

    @cached_property
    def _always_listed(self) -> Flags | None:
        """Which items are on offer, unless any item has a listing date."""
        has_dates = (self.listed_from != NEVER) | (np.abs(self.listed_until) != -NEVER)
        return None if has_dates.any() else self.listed_until > 0

    @property
    def attributes(self) -> list[str]:
        return [name for name in self.items.column_names if name not in LISTING_COLUMNS]

    def attribute(self, name: str, place: str = "where") -> Attribute:
        """One attribute of the items. An error names it as `place.name`."""
        if name not in self._attributes:
            if name not in ("item_id", *self.attributes):
                raise InputError(
                    f"{place}.{name}: the items have no such attribute; "
                    f"they have {', '.join(self.attributes)}"
                )
            self._attributes[name] = Attribute(self.ids if name == "item_id" else self.items[name])
        return self._attributes[name]

    def matching(self, name: str, wanted: str | list[str] | Range, place: str = "where") -> Flags:
        """Which items have one of the wanted values, in any letter case."""
        attribute = self.attribute(name, place)
        if not isinstance(wanted, Range):
            values = (wanted,) if isinstance(wanted, str) else tuple(wanted)
            return self._cached(Attribute.has_any, attribute, values)
        if attribute.is_text:
            raise InputError(f"{place}.{name}: it holds no numbers, so a range can never match")
        return self._cached(Attribute.is_within, attribute, wanted.bounds)


class Attribute:
    """The values that the items have for one attribute, in lower case."""

    def __init__(self, column: pa.ChunkedArray | pa.Array) -> None:
        self._item, values = attribute_values(column)
        encoded = pc.utf8_lower(values.cast(pa.string())).dictionary_encode()
        self._value: Ints = encoded.indices.to_numpy()
        self._distinct: pa.Array = encoded.dictionary
        self._size = len(column) + 1

    def has_any(self, values: tuple[str, ...]) -> Flags:
        """Which items have one of the values. `Clothing > Shirts` also matches `Clothing`."""
        wanted = pc.utf8_lower(pa.array(values, pa.string()))
        is_wanted = np.array(_flags(pc.is_in(self._distinct, wanted)))
        value, ancestors = self._ancestors
        is_wanted[value[_flags(pc.is_in(ancestors, wanted))]] = True
        return self._items_with(is_wanted)

    def is_within(self, bounds: tuple[float, float]) -> Flags:
        return self._items_with((bounds[0] <= self._numbers) & (self._numbers <= bounds[1]))

    def values_of(self, item: Ints) -> tuple[Ints, Ints]:
        """For each value that these items have: the item's position, and the value's number."""
        starts, ends = (
            self._starts.take(item, mode="clip"),
            self._starts.take(item + 1, mode="clip"),
        )
        position, at = spans(starts, ends - starts)
        return position, self._value[at]

    @cached_property
    def is_text(self) -> bool:
        """Whether it has values, and none of them is a number."""
        return len(self._distinct) > 0 and bool(np.isnan(self._numbers).all())

    @cached_property
    def _ancestors(self) -> tuple[Ints, pa.Array]:
        """The leading parts of each value that is a path, and that value's number."""
        paths = np.flatnonzero(_flags(pc.match_substring(self._distinct, _PATH_STEP)))
        found = [
            (value, path[: step.start()])
            for value, path in zip(paths, self._distinct.take(paths).to_pylist(), strict=True)
            for step in re.finditer(_PATH_STEP, path)
        ]
        values, ancestors = zip(*found, strict=True) if found else ((), ())
        return np.array(values, np.int64), pa.array(ancestors, pa.string())

    @cached_property
    def _starts(self) -> Ints:
        return self._item.searchsorted(np.arange(self._size))

    @cached_property
    def _numbers(self) -> Floats:
        is_number = pc.match_substring_regex(self._distinct, _NUMBER)
        numbers = pc.if_else(is_number, self._distinct, None).cast(pa.float64())
        return numbers.to_numpy(zero_copy_only=False)

    def _items_with(self, is_wanted: Flags) -> Flags:
        matches = np.zeros(self._size, bool)
        matches[self._item[is_wanted[self._value]]] = True
        return matches


def _extended(known: pa.Array, named: pa.Array) -> pa.Array:
    """The known ids, and after them the others in order."""
    if not len(named):
        return known
    return pa.concat_arrays(
        [known, named.filter(pc.invert(pc.is_in(named, known))).unique().sort()]
    )


def _flags(column: pa.ChunkedArray) -> Flags:
    return column.to_numpy(zero_copy_only=False)


def attribute_values(column: pa.ChunkedArray | pa.Array) -> tuple[Ints, pa.Array]:
    """Every value in a column of texts or of lists of texts, and the row that each is in."""
    cells = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return pc.list_parent_indices(cells).to_numpy(), pc.list_flatten(cells)
    return np.flatnonzero(_flags(cells.is_valid())), cells.drop_null()
