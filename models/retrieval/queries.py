"""The items that others opened after the user's latest query, and after those most like it."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.reasons import Reason
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.models.neural.model import Neural
from okaeri.models.neural.searches import Searches
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope, log_scale
from okaeri.models.retrieval.links import as_seeds, follow_links
from okaeri.models.storage.tables import Table

SAME_QUERY = Reason("same query", "opened after the same search")
SIMILAR_QUERY = Reason("similar query", "opened after similar searches")
_COMPARED_QUERIES = 2_000
_SIMILAR_QUERIES = 5
_ITEMS_A_SIMILAR_QUERY = 10


class QueryRetriever(Retriever):
    """The base of retrievers that use searches. Only the variant with search has them."""

    needs = (Neural.name,)
    scopes = Scope.VISITOR | Scope.UNSEEN

    def is_available(self) -> bool:
        return self.variant == WITH_SEARCH

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        opened, lately = log_scale(score), self.needed[Neural.name].just_searched(candidates.batch)
        return {self.name: opened, f"{self.name}_lately": opened * candidates.of_requests(lately)}

    def latest_searches(self, batch: Batch) -> Searches:
        searches = self.needed[Neural.name].searches(batch)
        return searches.where(searches.latest)

    @cached_property
    def query_items(self) -> Table:
        return Table(self.artifacts["searches"] / "query_items")


class SameQueryRetriever(QueryRetriever):
    name = "same_query"
    proposals = 15
    directions: ClassVar = {name: RISING}
    reason_priority = 8

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        latest = self.latest_searches(batch)
        seeds = as_seeds(latest.request_index, latest.query, np.ones(len(latest.query)), False)
        return follow_links(self.query_items, seeds, SAME_QUERY)


class SimilarQueryRetriever(QueryRetriever):
    name = "similar_query"
    proposals = 10
    directions: ClassVar = {name: RISING}
    reason_priority = 4

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        latest, (common, vectors) = self.latest_searches(batch), self._common_queries
        cosines = latest.vectors.astype(np.float64) @ vectors
        # Queries with one and the same vector must still come in one order.
        cosines -= 1e-12 * np.arange(len(common))
        cosines[latest.query[:, None] == common] = -1
        most = min(_SIMILAR_QUERIES, len(common))
        nearest = np.sort(cosines.argpartition(-most, axis=1)[:, -most:], axis=1)
        weight = np.exp(10 * (np.take_along_axis(cosines, nearest, axis=1) - 1))
        # The nearest are not always near: far ones keep little weight between them.
        weight /= weight.sum(axis=1, keepdims=True) + 0.1
        request_index = latest.request_index.repeat(most)
        seeds = as_seeds(request_index, common[nearest].ravel(), weight.ravel(), False)
        return follow_links(self.query_items, seeds, SIMILAR_QUERY, _ITEMS_A_SIMILAR_QUERY)

    @cached_property
    def _common_queries(self) -> tuple[Ints, Floats]:
        """The numbers of the commonest queries, and their vectors as columns."""
        queries = self.query_items.keys
        volume = self.query_items.take(queries, most=1)[1]["volume"]
        common = queries[np.argsort(-volume, kind="stable")[:_COMPARED_QUERIES]]
        vectors = self.needed[Neural.name].search_log.vectors[common]
        return common, vectors.T.astype(np.float64, order="C")
