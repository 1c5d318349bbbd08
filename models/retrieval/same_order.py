"""The items that complete an order, by EASE over orders. Visits stand in where there are none."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval.base import RISING, Scope
from okaeri.models.retrieval.ease import HALF_LIFE_DAYS, EaseRetriever, learn_ease

if TYPE_CHECKING:
    from okaeri.sql import Database

_BOUGHT = Reason("same order", "bought with these items", "bought with {}")
_VIEWED = Reason("same visit", "viewed with these items", "viewed with {}")


class SameOrderRetriever(EaseRetriever):
    name = "same_order"
    scopes = Scope.ITEMS
    directions: ClassVar = {name: RISING}
    reason_priority = 7

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        rows = past.run("retrieval/order_items", half_life_days=HALF_LIFE_DAYS)
        learn_ease(rows.fetchnumpy(), folder)

    @cached_property
    def reason(self) -> Reason:
        return _BOUGHT if self.state.facts.has_orders else _VIEWED
