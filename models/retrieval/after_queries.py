"""What others opened after the user's latest query, and after those most like it."""

from pathlib import Path

import numpy as np

from okaeri.models.neural.searches import Searches, SearchLog
from okaeri.models.retrieval.sources import Scores, linked
from okaeri.models.storage.tables import Table

_COMPARED_QUERIES = 2_000
_SIMILAR_QUERIES = 5
_ITEMS_A_SIMILAR_QUERY = 10


class AfterQueries:
    def __init__(self, folder: Path, log: SearchLog) -> None:
        self._items = Table(folder / "query_items")
        volume = self._items.take(self._items.keys, most=1)[1]["volume"]
        self._common = self._items.keys[np.argsort(-volume, kind="stable")[:_COMPARED_QUERIES]]
        self._vectors = log.vectors[self._common].T.astype(np.float64, order="C")

    def same(self, latest: Searches) -> Scores:
        return linked(
            self._items, latest.request_index, latest.query, np.ones(len(latest.request_index))
        )

    def similar(self, latest: Searches) -> Scores:
        cosines = latest.vectors.astype(np.float64) @ self._vectors
        # Queries with one and the same vector must still come in one order.
        cosines -= 1e-12 * np.arange(len(self._common))
        cosines[latest.query[:, None] == self._common] = -1
        most = min(_SIMILAR_QUERIES, len(self._common))
        nearest = np.sort(cosines.argpartition(-most, axis=1)[:, -most:], axis=1)
        weight = np.exp(10 * (np.take_along_axis(cosines, nearest, axis=1) - 1))
        # The nearest are not always near: far ones keep little weight between them.
        weight /= weight.sum(axis=1, keepdims=True) + 0.1
        request_index, query = latest.request_index.repeat(most), self._common[nearest].ravel()
        return linked(self._items, request_index, query, weight.ravel(), _ITEMS_A_SIMILAR_QUERY)
