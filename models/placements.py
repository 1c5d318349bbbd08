"""The kinds of list. A site's named placements add their rules to one of these."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np

from okaeri.errors import InputError
from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.ragged import Floats
from okaeri.models.core.reasons import SEEN
from okaeri.models.core.request import Request
from okaeri.models.ranking.candidates import CandidateFeatures
from okaeri.models.retrieval.base import Scope
from okaeri.models.retrieval.content import ContentRetriever
from okaeri.models.retrieval.newcomers import trending_items

_FEW_VISITORS = 30
_LEAST_CHANCE = 0.005
"""Added to every chance, so that an item without a history can lead by its likeness alone."""
_LIKENESS_WEIGHT = 6


class Placement:
    """A kind of list. It is learned if an objective names it, and otherwise has `steps`."""

    name: ClassVar[str]
    description: ClassVar[str]
    """One plain sentence for reports."""
    scope: ClassVar[Scope] = Scope.VISITOR
    explained_by: ClassVar[str | None] = None
    """The retriever whose reason comes first in this kind of list."""

    @classmethod
    def check(cls, request: Request) -> None:
        """Refuse a request that lacks what this kind needs."""

    @classmethod
    def eligibility(cls, batch: Batch) -> Eligibility:
        return Eligibility(batch)

    @classmethod
    def eligibility_once(cls, batch: Batch) -> Eligibility:
        """The same, shared by all that ask about this batch."""
        return batch.once(cls.eligibility, lambda: cls.eligibility(batch))

    @classmethod
    def model_input(cls, batch: Batch) -> Batch:
        """What the model is told of the requests."""
        return batch

    @classmethod
    def steps(cls) -> Sequence[Step]:
        """The steps of a kind that needs no model."""
        return ()

    @classmethod
    def adjust(cls, batch: Batch, found: CandidateFeatures, chance: Floats) -> Floats:
        """The scores of the candidates, given the ranker's chances."""
        return chance


class ForYou(Placement):
    name = "for-you"
    description = "What this visitor opens next or comes back to."


class Similar(Placement):
    name = "similar"
    description = "What could stand in for the item on screen."
    explained_by = ContentRetriever.name
    scope = Scope.ITEMS

    @classmethod
    def check(cls, request: Request) -> None:
        if request.item_id is None:
            raise InputError(f"item_id: a list of the kind {cls.name} needs the item on screen")

    @classmethod
    def model_input(cls, batch: Batch) -> Batch:
        return batch.as_guests([[request.item_id or ""] for request in batch.requests])

    @classmethod
    def adjust(cls, batch: Batch, found: CandidateFeatures, chance: Floats) -> Floats:
        """A log cannot tell a substitute from a complement, and knows no new item. A title can."""
        likeness = found.features.get("content", np.ones(len(chance)))
        return (chance + _LEAST_CHANCE) * np.exp(_LIKENESS_WEIGHT * (likeness - 1))


class BoughtTogether(Placement):
    name = "bought-together"
    description = "What completes the order."
    scope = Scope.ITEMS

    @classmethod
    def check(cls, request: Request) -> None:
        if request.item_id is None and not request.cart:
            raise InputError(f"cart: a list of the kind {cls.name} needs a cart or an item_id")

    @classmethod
    def model_input(cls, batch: Batch) -> Batch:
        return batch.as_guests([[*r.cart, *filter(None, [r.item_id])] for r in batch.requests])

    @classmethod
    def adjust(cls, batch: Batch, found: CandidateFeatures, chance: Floats) -> Floats:
        """On a product page, what goes with that item comes before what any order may hold."""
        has_cart = np.array([bool(request.cart) for request in batch.requests])
        visitors = batch.state.popularity.take(found.item, mode="clip")["month"]
        ordinary = np.sqrt(1 + visitors / _FEW_VISITORS)
        return np.where(has_cart[found.request_index], chance, chance / ordinary)


class NewForYou(Placement):
    name = "new-for-you"
    description = "What this visitor will want, and has never viewed or bought."
    scope = Scope.UNSEEN

    @classmethod
    def eligibility(cls, batch: Batch) -> Eligibility:
        return Eligibility(batch, exclude_seen=True, exclude_bought=True)


class BuyAgain(Placement):
    name = "buy-again"
    description = "What this customer has bought before, the most due first."
    scope = Scope.PURCHASES

    @classmethod
    def eligibility(cls, batch: Batch) -> Eligibility:
        return Eligibility(batch, only=batch.bought)


class RecentlyViewed(Placement):
    name = "recently-viewed"
    description = "What this visitor has viewed, the latest first."

    @classmethod
    def eligibility(cls, batch: Batch) -> Eligibility:
        return Eligibility(batch, only=batch.seen)

    @classmethod
    def steps(cls) -> Sequence[Step]:
        return [_latest_first]


class Trending(Placement):
    name = "trending"
    description = "What visitors are turning to now. It is the same for everyone."

    @classmethod
    def model_input(cls, batch: Batch) -> Batch:
        return batch.as_guests([])

    @classmethod
    def steps(cls) -> Sequence[Step]:
        return [trending_items]


def _latest_first(slots: Slots) -> Iterator[ScoredItems]:
    request_index, rows = slots.batch.profile
    yield ScoredItems.of(request_index, rows["item"], 1 / rows["view_order"], SEEN)
