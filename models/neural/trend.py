"""How popular each item was just before each day.

Bestsellers change by the week. The network gets this as an input, so it does not learn them into
its weights, where they would go stale.
"""

import numpy as np

from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.storage.tables import DAY

MEMORY_DAYS = 14
_HALF_LIFE_DAYS = 2


class Trend:
    def __init__(self, visits: dict[str, Ints], items: int, cut: int) -> None:
        """Count from the rows of `daily_visitors.sql`."""
        last_day = cut // DAY
        self._first_day = int(visits["day"].min(initial=last_day))
        visited, column = np.unique(visits["item"], return_inverse=True)
        self._column = np.full(items, len(visited))
        self._column[visited] = np.arange(len(visited))
        counts = np.zeros((last_day - self._first_day + 1, len(visited) + 1), np.float32)
        counts[visits["day"] - self._first_day + 1, column] = visits["visitors"]
        for day in range(1, len(counts)):
            counts[day] += counts[day - 1] * 0.5 ** (1 / _HALF_LIFE_DAYS)
        self._log_counts = np.log1p(2 * counts)

    def of(self, items: Ints, days: slice = slice(None)) -> Floats:
        """A row for each day, the last for the cut; 0 for an item that nobody had viewed lately."""
        return self._log_counts[days, self._column[items]]

    def row(self, timestamp: Ints) -> Ints:
        return timestamp // DAY - self._first_day
