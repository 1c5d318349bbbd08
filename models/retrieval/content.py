"""The items whose titles and attributes are like the user's. It knows items added today."""

from functools import cached_property
from itertools import pairwise, starmap
from typing import ClassVar, NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import NO_ITEM, ScoredItems
from okaeri.models.core.ragged import Floats, Ints, place, spans
from okaeri.models.core.reasons import Reason
from okaeri.models.core.text import tokenise
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.links import summed

SIMILAR = Reason("similar", "has a related title or attributes", "similar to {}")
_ALIKE = 0.3
"""The cosine from which one item is called similar to another."""
_SEEDS = 50
_TOKENS_A_REQUEST = 12
_ITEMS_A_TOKEN = 60


class _Sparse(NamedTuple):
    """A sparse matrix, by rows."""

    starts: Ints
    column: Ints
    weight: Floats

    def take(self, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """For each entry of these rows: the row's position, the column and the weight."""
        starts, ends = (self.starts.take(rows + n, mode="clip") for n in (0, 1))
        position, at = spans(starts, ends - starts)
        return position, self.column[at], self.weight[at]


class ContentRetriever(Retriever):
    """Compares TF-IDF vectors of tokens. They are made from the catalogue as it is now."""

    name = "content"
    proposals = 30
    scopes = Scope.UNSEEN | Scope.ITEMS
    directions: ClassVar = {name: RISING}
    reason_priority = 3

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        tokens = self._taste(batch).top(_TOKENS_A_REQUEST)
        token, item, weight = self._matrices[1].take(tokens.item)
        found = summed(tokens.request_index[token], item, tokens.score[token] * weight, SIMILAR)
        # One item is behind the reason only if the request has no other.
        is_single = np.bincount(batch.profile.request_index, minlength=len(batch)) == 1
        because = np.where(is_single, batch.last_view["item"], NO_ITEM)
        return found._replace(
            because=np.where(found.score >= _ALIKE, because[found.request_index], NO_ITEM)
        )

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        taste = self._taste(candidates.batch)
        at, token, weight = self._matrices[0].take(candidates.item)
        shared = self._weights_in(taste, candidates.request_index[at], token)
        return {self.name: np.bincount(at, shared * weight, len(candidates)).astype(np.float32)}

    def _weights_in(self, taste: ScoredItems, request_index: Ints, token: Ints) -> Floats:
        """Each token's weight in its request's taste. A dense vector is quicker than a search."""
        vector = np.zeros(len(self._matrices[1].starts), np.float32)
        weights = np.zeros(len(token), np.float32)
        bounds = np.arange(request_index.max(initial=0) + 2)
        owned, asked = (
            starmap(slice, pairwise(index.searchsorted(bounds).tolist()))
            for index in (taste.request_index, request_index)
        )
        for own, rows in zip(owned, asked, strict=True):
            vector[taste.item[own]] = taste.score[own]
            weights[rows] = vector.take(token[rows])
            vector[taste.item[own]] = 0
        return weights

    def _taste(self, batch: Batch) -> ScoredItems:
        """The sum of each request's latest items as a unit vector. Its `item` holds tokens."""

        def compute() -> ScoredItems:
            request_index, rows = batch.profile.where(place(batch.profile.request_index) < _SEEDS)
            at, token, weight = self._matrices[0].take(rows["item"])
            taste = summed(request_index[at], token, weight, SIMILAR)
            return taste._replace(score=_unit_length(taste.request_index, taste.score))

        return batch.once(self.name, compute)

    @cached_property
    def _matrices(self) -> tuple[_Sparse, _Sparse]:
        """Each item's tokens, and the items that are proposed for each token."""
        item, hashes = tokenise(self.catalogue.items)
        _, token, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        item, token = item[counts[token] > 1], token[counts[token] > 1]
        weight = _unit_length(item, np.log((self.catalogue.size + 1) / counts[token]))
        by_item = _Sparse(item.searchsorted(np.arange(self.catalogue.size + 1)), token, weight)
        order = np.lexsort((_precedence(self.catalogue)[item], token))
        order = order[place(token[order]) < _ITEMS_A_TOKEN]
        starts = token[order].searchsorted(np.arange(len(counts) + 1))
        return by_item, _Sparse(starts, item[order], weight[order])


def _unit_length(row: Ints, weight: Floats) -> Floats:
    return weight / np.sqrt(np.bincount(row, weight**2) + 1e-12)[row]


def _precedence(catalogue: ItemCatalogue) -> Ints:
    """The order in which items take a token's places: the popular and the newest, in turns."""
    offered = catalogue.by_popularity
    newest = offered[np.lexsort((-catalogue.listed_from[offered], offered < catalogue.trained))]
    newest = newest[(newest >= catalogue.trained) | (catalogue.listed_from[newest] > 0)]
    precedence = np.full(catalogue.size, catalogue.size)
    precedence[offered] = np.arange(len(offered))
    precedence[newest] = np.minimum(precedence[newest], np.arange(len(newest)))
    return precedence
