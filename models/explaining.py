"""Makes the reasons of finished lists true and specific, whichever model gave them."""

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import NO_ITEM, ScoredItems
from okaeri.models.core.ragged import among
from okaeri.models.core.reasons import AVAILABLE, BOUGHT, NEW, POPULAR, SEEN
from okaeri.models.storage.tables import DAY

FEWEST_VISITORS_FOR_POPULAR = 5
_NEW_FOR = 7 * DAY


def corrected_reasons(batch: Batch, lists: ScoredItems) -> ScoredItems:
    """Say that the user bought or viewed an item where they did, and `popular` only where it is."""
    reason, pairs = lists.reason.copy(), lists.pairs
    rare = np.flatnonzero(reason == POPULAR.code)
    item = lists.item[rare]
    rows = batch.state.popularity.take(item, mode="clip")
    is_new = (item >= batch.catalogue.trained) | (
        batch.catalogue.listed_from.take(item, mode="clip") > batch.state.cut - _NEW_FOR
    )
    is_rare = rows["last_week"] < FEWEST_VISITORS_FOR_POPULAR
    reason[rare[is_rare]] = np.where(is_new[is_rare], NEW.code, AVAILABLE.code)
    seen, bought = among(batch.seen, pairs), among(batch.bought, pairs)
    reason[seen], reason[bought] = SEEN.code, BOUGHT.code
    return lists._replace(reason=reason, because=np.where(seen | bought, NO_ITEM, lists.because))
