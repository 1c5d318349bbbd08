"""The items that can be recommended now, which need not be those that a version was trained on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from okaeri.errors import InputError
from okaeri.models.core.ragged import Flags, Floats, Ints, best_first
from okaeri.models.core.request import Range
from okaeri.models.core.state import State
from okaeri.models.storage.tables import NEVER

LISTING_COLUMNS = ("item_id", "listed_from", "listed_until", "in_catalogue")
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
        # A method would refer back to the shelf, and keep a replaced version's files mapped.
        self._matching = lru_cache(maxsize=256)(partial(_match, self.items))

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
        return (self.listed_from.take(item, mode="clip") <= timestamp) & (
            timestamp < self.listed_until.take(item, mode="clip")
        )

    @property
    def attributes(self) -> list[str]:
        return [name for name in self.items.column_names if name not in LISTING_COLUMNS]

    def matching(self, attribute: str, wanted: str | list[str] | Range) -> Flags:
        """Which items have such a value."""
        if attribute not in self.attributes:
            raise InputError(
                f"where.{attribute}: the items have no such attribute; "
                f"they have {', '.join(self.attributes)}"
            )
        if isinstance(wanted, Range):
            return self._matching(attribute, None, wanted.min, wanted.max)
        return self._matching(attribute, (wanted,) if isinstance(wanted, str) else tuple(wanted))


def _extended(known: pa.Array, named: pa.Array) -> pa.Array:
    """The known ids, and after them the others in order."""
    if not len(named):
        return known
    return pa.concat_arrays(
        [known, named.filter(pc.invert(pc.is_in(named, known))).unique().sort()]
    )


def _match(
    items: pa.Table,
    attribute: str,
    values: tuple[str, ...] | None,
    low: float | None = None,
    high: float | None = None,
) -> Flags:
    column = items[attribute]
    if values is not None:
        return np.append(_flags(pc.is_in(column, pa.array(values, column.type))), False)
    numeric = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, None)
    numbers: Floats = np.append(numeric.cast(pa.float64()).to_numpy(), np.nan)
    return (numbers >= (-np.inf if low is None else low)) & (
        numbers <= (np.inf if high is None else high)
    )


def _flags(column: pa.ChunkedArray) -> Flags:
    return column.to_numpy(zero_copy_only=False)


def attribute_values(column: pa.ChunkedArray | pa.Array) -> tuple[Ints, pa.Array]:
    """Every value in a column of texts or of lists of texts, and the row that each is in."""
    cells = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        return pc.list_parent_indices(cells).to_numpy(), pc.list_flatten(cells)
    return np.flatnonzero(_flags(cells.is_valid())), cells.drop_null()
