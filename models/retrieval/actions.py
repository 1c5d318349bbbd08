"""The items that the user put in a cart or a wishlist, bought or returned."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import Floats
from okaeri.models.core.reasons import Reason
from okaeri.models.core.state import ACTION_KINDS
from okaeri.models.retrieval.base import Candidates, Columns, Retriever, Scope
from okaeri.models.retrieval.links import summed
from okaeri.models.storage.tables import DAY

SAVED = Reason("saved", "you saved this for later")
_HALF_LIFE = 7 * DAY


class ActionRetriever(Retriever):
    """Each kind of event has its own features, so the ranker learns what each one says."""

    name = "actions"
    proposals = 10
    scopes = Scope.VISITOR | Scope.PURCHASES
    reason_priority = 9
    uses_score = False

    def retrieve(self, batch: Batch, eligible: Eligibility) -> ScoredItems:
        wanted = [batch.actions(kind) for kind in ACTION_KINDS if kind.label_weight]
        request_index = np.concatenate([some.request_index for some in wanted])
        item, last_at = (np.concatenate([a.rows[n] for a in wanted]) for n in ("item", "last_at"))
        days = (batch.timestamp[request_index] - last_at) / DAY
        return summed(request_index, item, 1 / (1 + days), SAVED)

    def features(self, candidates: Candidates, score: Floats) -> Columns:
        features: Columns = {}
        for kind in ACTION_KINDS:
            at, request_index, rows = candidates.matching(candidates.batch.actions(kind))
            if len(at):
                age = candidates.batch.timestamp[request_index] - rows["last_at"]
                values = {
                    f"{kind.name}_count": np.log1p(rows["count"]),
                    f"{kind.name}_lately": 0.5 ** np.minimum(age / _HALF_LIFE, 30),
                }
                features |= candidates.columns(at, values)
        return features
