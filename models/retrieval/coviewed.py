"""The items that were viewed by the same users as the user's own."""

from typing import ClassVar

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats
from okaeri.models.core.reasons import SEEN, Reason
from okaeri.models.core.state import State
from okaeri.models.retrieval.base import RISING, Candidates, Columns, Retriever, Scope, log_scale
from okaeri.models.retrieval.links import as_seeds, follow_links

_VIEWED = Reason(
    "coviewed", "viewed together with items you viewed", "viewed by those who viewed {}"
)
_BOUGHT = Reason(
    "coviewed", "bought by customers who bought the same", "bought by those who bought {}"
)
_SEEDS = 10
LINKS_A_SEED = 30


def same_users_reason(state: State) -> Reason:
    """The reason for an item that the same users chose, in the words that fit the log."""
    return _BOUGHT if state.facts.conversions_are_views else _VIEWED


class CoviewRetriever(Retriever):
    name = "coviewed"
    needs = ("revisit",)
    scopes = ~Scope.PURCHASES
    directions: ClassVar = {"coviewed": RISING}

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        request_index, rows = batch.profile
        seen = ScoredItems.of(
            request_index, rows["item"], self.needed["revisit"].interest(batch), SEEN
        )
        best = seen.top(_SEEDS)
        total = np.bincount(best.request_index, best.score)[best.request_index]
        seeds = as_seeds(best.request_index, best.item, best.score / (total + 1e-9))
        return follow_links(self.state.coviews, seeds, same_users_reason(self.state), LINKS_A_SEED)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        coviewed = log_scale(score)
        return {
            "coviewed": coviewed,
            "coviewed_lately": coviewed * candidates.in_visit,
            # A seen item's co-views include the user's own, and so say less.
            "seen_coviewed": coviewed * candidates.seen,
        }
