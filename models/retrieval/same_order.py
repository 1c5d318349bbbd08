"""The items that were in the same orders as the given ones. Visits stand in for missing orders."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval.base import RISING, Scope
from okaeri.models.retrieval.links import LinkRetriever, as_seeds, write_links

if TYPE_CHECKING:
    from okaeri.sql import Database

_BOUGHT = Reason("same order", "bought with these items", "bought with {}")
_VIEWED = Reason("same visit", "viewed with these items", "viewed with {}")
_HALF_LIFE_DAYS = 180
_LINKS_AN_ITEM = 50
_PRIOR_ORDERS = 20
"""Added to an item's orders, so that one with few orders has weak links."""
_SOURCES_AT_ONCE = 1_000


class SameOrderRetriever(LinkRetriever):
    name = "same_order"
    proposals = 30
    scopes = Scope.ITEMS
    directions: ClassVar = {name: RISING}
    reason_priority = 7

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        lines = past.run("retrieval/order_items", half_life_days=_HALF_LIFE_DAYS)
        write_links(folder, _links(lines.fetchnumpy()))

    @cached_property
    def reason(self) -> Reason:
        return _BOUGHT if self.state.facts.has_orders else _VIEWED

    def seeds(self, batch: Batch) -> ScoredItems:
        request_index, rows = batch.profile
        return as_seeds(request_index, rows["item"], np.ones(len(request_index)))


def _links(lines: dict[str, Any]) -> pa.Table:
    """For each item, the share of its orders that held each other item. One order is not enough."""
    from scipy import sparse

    shape = lines["row"].max(initial=0) + 1, lines["item"].max(initial=0) + 1
    weight = np.sqrt(lines["weight"], dtype=np.float32)
    orders = sparse.csr_array((weight, (lines["row"], lines["item"])), shape)
    by_item = orders.T.tocsr()
    own = np.bincount(lines["item"], lines["weight"], shape[1])
    parts = []
    for first in range(0, shape[1], _SOURCES_AT_ONCE):
        both = (by_item[first : first + _SOURCES_AT_ONCE] @ orders).tocoo()
        source = both.row.astype(np.int64) + first
        kept = (source != both.col) & (both.data > 1.001)
        source, item = source[kept], both.col[kept]
        share = (both.data[kept] - 0.5) / (own[source] + _PRIOR_ORDERS)
        best = ScoredItems.of(source, item, share, _BOUGHT).top(_LINKS_AN_ITEM)
        parts.append(
            pa.table(
                {
                    "source": best.request_index,
                    "item": best.item,
                    "probability": best.score.astype(np.float32),
                }
            )
        )
    return pa.concat_tables(parts)
