"""EASE (Steck, 2019): a ridge regression of each item on all others, for the busiest items."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Flags, Floats, Ints, find, place, spans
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
_EXACT_SEEDS = 10
"""A user's earlier items count only along the main directions of taste, which is far cheaper."""
_DIRECTIONS = 64
_NAMED_SEEDS = 30
_LEAST_SCORE = np.finfo(np.float32).tiny


class _Seeds(NamedTuple):
    """The users' items that are among the busiest, the latest first."""

    request_index: Ints
    column: Ints
    weight: Floats

    def times(self, matrix: Floats, chosen: Flags, requests: int) -> Floats:
        """For each request: the weighted sum of the matrix's rows for its chosen seeds."""
        from scipy import sparse

        starts = self.request_index[chosen].searchsorted(np.arange(requests + 1))
        rows = self.weight[chosen], self.column[chosen], starts
        return sparse.csr_array(rows, (requests, len(matrix))) @ matrix


def _learn(rows: dict[str, Any], folder: Path) -> None:
    """Fit and store the weights, from the columns `row` (a user), `item` and `weight`."""
    from scipy import linalg, sparse

    counts, mass = np.bincount(rows["item"]), np.bincount(rows["item"], rows["weight"])
    busy = np.flatnonzero(counts >= _FEWEST_ROWS_AN_ITEM)
    items = np.sort(busy[np.argsort(-mass[busy], kind="stable")[:MOST_ITEMS]])
    weights: Floats = np.zeros((len(items), len(items)), np.float32)
    basis = weights[:, :0]
    if len(items):
        column, kept = find(items, rows["item"])
        row = np.unique(rows["row"], return_inverse=True)[1]
        shape, values = (row.max() + 1, len(items)), np.sqrt(rows["weight"][kept], dtype=np.float32)
        matrix = sparse.csr_array((values, (row[kept], column[kept])), shape)
        gram = (matrix.T @ matrix).toarray()
        basis = _main_directions(gram)
        gram[np.diag_indices_from(gram)] += _L2_PENALTY
        inverse = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
        weights = inverse / -inverse.diagonal()
        np.fill_diagonal(weights, 0)
    np.save(folder / "items.npy", items)
    np.save(folder / "weights.npy", weights.astype(np.float16, order="C"))
    np.save(folder / "basis.npy", np.ascontiguousarray(basis))
    np.save(folder / "basis_weights.npy", (basis.T @ weights).astype(np.float64))


def _main_directions(gram: Floats) -> Floats:
    """Orthonormal columns that span the leading eigenvectors, by subspace iteration."""
    basis: Floats = np.random.default_rng(0).standard_normal((len(gram), _DIRECTIONS), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(gram @ basis).Q
    return basis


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
        bar = np.partition(scores, -most)[:, -most, None].clip(min=_LEAST_SCORE) if most else 0
        request_index, column = np.divmod(np.flatnonzero(scores >= bar), len(self._items))
        return ScoredItems.of(
            request_index, self._items[column], scores[request_index, column], self.reason
        )

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        scores, column = self._scores(candidates.batch), self._column_of(candidates.item)
        known = np.flatnonzero(column >= 0)
        request_index = candidates.request_index[known]
        value = scores[request_index, column[known]]
        best = scores.max(axis=1, initial=1e-6)[request_index]
        features: dict[str, Floats | float] = {
            self.name: np.arcsinh(value * 100),
            f"{self.name}_relative": (value / best).clip(min=-1),
            f"{self.name}_known": 1,
        }
        return candidates.columns(known, features)

    def explain(self, batch: Batch, listed: ScoredItems) -> ScoredItems:
        """Name the one of the user's latest items that adds most to each listed item's score."""
        request_index, column, weight = self._seeds(batch)
        starts, ends = (request_index.searchsorted(listed.request_index + n) for n in (0, 1))
        row, seed = spans(starts, np.minimum(ends - starts, _NAMED_SEEDS))
        added = weight[seed] * self._weights[column[seed], self._column_of(listed.item)[row]]
        helps = added > 0
        return with_strongest_seed(
            listed, row[helps], self._items[column[seed[helps]]], added[helps]
        )

    def _seeds(self, batch: Batch) -> _Seeds:
        def compute() -> _Seeds:
            request_index, rows = batch.profile
            column = self._column_of(rows["item"])
            at = np.flatnonzero((column >= 0) & (place(request_index) < _MOST_SEEDS))
            age = batch.last_view["timestamp"][request_index[at]] - rows["last_at"][at]
            weight = np.exp2(age / (-2 * _HALF_LIFE_DAYS * DAY)).astype(np.float32)
            return _Seeds(request_index[at], column[at], weight)

        return batch.once((self.name, "seeds"), compute)

    def _scores(self, batch: Batch) -> Floats:
        """A row for each request, and a column for each of the busiest items."""

        def compute() -> Floats:
            seeds = self._seeds(batch)
            is_exact = place(seeds.request_index) < _EXACT_SEEDS
            scores = seeds.times(self._weights, is_exact, len(batch))
            if not is_exact.all():
                basis, weights = self._basis
                # In double precision, so that its rounding does not depend on the batch's size.
                scores += (seeds.times(basis, ~is_exact, len(batch)) @ weights).astype(np.float32)
            return scores

        return batch.once(self.name, compute)

    def _column_of(self, item: Ints) -> Ints:
        """Each item's column, or -1."""
        return self._columns.take(item, mode="clip")

    @cached_property
    def _columns(self) -> Ints:
        columns = np.full(self.catalogue.trained + 1, -1, np.int32)
        columns[self._items] = np.arange(len(self._items))
        return columns

    @cached_property
    def _basis(self) -> tuple[Floats, Floats]:
        """Each item's place along the main directions, and the weights of each direction."""
        return read_array(self.folder / "basis.npy"), read_array(self.folder / "basis_weights.npy")

    @cached_property
    def _items(self) -> Ints:
        return read_array(self.folder / "items.npy")

    @cached_property
    def _weights(self) -> Floats:
        return read_array(self.folder / "weights.npy").astype(np.float32)
