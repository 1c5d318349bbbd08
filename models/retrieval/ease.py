"""EASE (Steck, 2019): a ridge regression of each item on all others, for the busiest items."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats, Ints, RaggedRows, find, place, spans
from okaeri.models.core.reasons import Reason
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.coviewed import same_users_reason
from okaeri.models.retrieval.links import with_strongest_seed
from okaeri.models.storage.tables import DAY, read_array

if TYPE_CHECKING:
    from okaeri.sql import Database

MOST_ITEMS = 4_000
_HALF_LIFE_DAYS = 90
_FEWEST_ROWS_AN_ITEM = 5
_L2_PENALTY = 200
_MOST_SEEDS = 300


def _learn(rows: dict[str, Any], folder: Path) -> None:
    """Fit and store the weights, from the columns `row` (a user), `item` and `weight`."""
    from scipy import linalg, sparse

    counts, mass = np.bincount(rows["item"]), np.bincount(rows["item"], rows["weight"])
    busy = np.flatnonzero(counts >= _FEWEST_ROWS_AN_ITEM)
    items = np.sort(busy[np.argsort(-mass[busy], kind="stable")[:MOST_ITEMS]])
    weights = np.zeros((len(items), len(items)), np.float32)
    if len(items):
        column, kept = find(items, rows["item"])
        row = np.unique(rows["row"], return_inverse=True)[1]
        shape, values = (row.max() + 1, len(items)), np.sqrt(rows["weight"][kept], dtype=np.float32)
        matrix = sparse.csr_array((values, (row[kept], column[kept])), shape)
        gram = (matrix.T @ matrix).toarray()
        gram[np.diag_indices_from(gram)] += _L2_PENALTY
        inverse = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
        weights = inverse / -inverse.diagonal()
        np.fill_diagonal(weights, 0)
    np.save(folder / "items.npy", items)
    np.save(folder / "weights.npy", weights.astype(np.float16, order="C"))


class EaseRetriever(Retriever):
    """EASE over users: what those with a similar history also chose."""

    name = "ease"
    proposals = 40
    scopes = Scope.UNSEEN | Scope.ITEMS
    directions: ClassVar = {name: RISING}

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        rows = past.run("retrieval/user_items", half_life_days=_HALF_LIFE_DAYS)
        _learn(rows.fetchnumpy(), folder)

    @property
    def reason(self) -> Reason:
        return same_users_reason(self.state)

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        scores = self._scores(batch) * eligible.of_grid(slice(0, len(batch)), self._items)
        most = min(self.proposals, len(self._items))
        bar = np.partition(scores, -most)[:, -most, None] if most else 0
        request_index, column = np.nonzero((scores >= bar) & (scores > 0))
        return ScoredItems.of(
            request_index, self._items[column], scores[request_index, column], self.reason
        )

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        scores = self._scores(candidates.batch)
        column, known = find(self._items, candidates.item)
        request_index = candidates.request_index[known]
        value = scores[request_index, column[known]]
        best = scores.max(axis=1, initial=1e-6)[request_index]
        features = {
            self.name: np.arcsinh(value * 100),
            f"{self.name}_relative": (value / best).clip(min=-1),
            f"{self.name}_known": 1,
        }
        return candidates.columns(np.flatnonzero(known), features)

    def explain(self, batch: Batch, listed: ScoredItems) -> ScoredItems:
        """Name the user's item that adds most to each listed item's score."""
        request_index, column, weight = self._seeds(batch)
        starts, ends = (request_index.searchsorted(listed.request_index + n) for n in (0, 1))
        row, seed = spans(starts, ends - starts)
        added = (
            weight[seed] * self._weights[column[seed], self._items.searchsorted(listed.item)[row]]
        )
        return with_strongest_seed(listed, row, self._items[column[seed]], added)

    def _seeds(self, batch: Batch) -> tuple[Ints, Ints, Floats]:
        """The request index, the column and the weight of each item that the users have viewed."""
        column, known = find(self._items, batch.profile.rows["item"])
        known &= place(batch.profile.request_index) < _MOST_SEEDS
        seeds: RaggedRows = batch.profile.where(known)
        age = batch.last_view["timestamp"][seeds.request_index] - seeds.rows["last_at"]
        weight = 0.5 ** (age / (2 * _HALF_LIFE_DAYS * DAY))
        return seeds.request_index, column[known], weight.astype(np.float32)

    def _scores(self, batch: Batch) -> Floats:
        """A row for each request, and a column for each of the busiest items."""

        def compute() -> Floats:
            from scipy import sparse

            request_index, column, weight = self._seeds(batch)
            starts = request_index.searchsorted(np.arange(len(batch) + 1))
            shape = len(batch), len(self._items)
            return sparse.csr_array((weight, column, starts), shape) @ self._weights

        return batch.once(self.name, compute)

    @cached_property
    def _items(self) -> Ints:
        return read_array(self.folder / "items.npy")

    @cached_property
    def _weights(self) -> Floats:
        return read_array(self.folder / "weights.npy").astype(np.float32)
