"""Asks every source what it would recommend."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from okaeri.models import sources
from okaeri.models.batch import Batch
from okaeri.models.eligibility import Eligibility
from okaeri.models.filling import Offer, Step, fill
from okaeri.models.neural.model import Lineup, Neural, Wishes
from okaeri.models.neural.searches import Searches
from okaeri.models.ragged import Floats, Ints, pair, place, sorting, unpair
from okaeri.models.reasons import Reason
from okaeri.models.revisit.model import Revisit
from okaeri.models.store import Table

TAKEN = {
    Reason.SEEN: 60,
    Reason.COVIEWED: 20,
    Reason.OPENED_NEXT: 15,
    Reason.NETWORK: 20,
    Reason.SAME_QUERY: 15,
    Reason.SIMILAR_QUERY: 10,
    Reason.AREA: 10,
    Reason.POPULAR: 5,
}
"""How many of each source's best are ranked. Its score for any other candidate counts too."""

_NETWORK_POPULAR_ITEMS = 1_500
_NETWORK_NEW_ITEMS = 300
_SEEDS = 10
_COMPARED_QUERIES = 2_000
_SIMILAR_QUERIES = 5


class Scores(NamedTuple):
    """Sorted (owner, item) pairs, and what one source makes of each."""

    pairs: Ints
    value: Floats

    @classmethod
    def of(cls, offer: Offer) -> "Scores":
        pairs = pair(offer.owner, offer.item)
        order = sorting(pairs)
        return cls(pairs[order], offer.score[order])


class Opinions(NamedTuple):
    scores: dict[Reason, Scores]
    revisit_chance: Floats
    """For each row of the batch's profile."""
    wishes: Wishes
    log_total: Floats
    searches: Searches | None


class Sources:
    def __init__(self, revisit: Revisit, neural: Neural) -> None:
        self._revisit, self._neural = revisit, neural
        self._transitions = Table(neural.parts["transitions"] / "transitions")

    def ask(self, batch: Batch, eligible: Eligibility) -> Opinions:
        owner, rows = batch.profile
        chance = self._revisit.interest(batch)
        seen = Offer.of(owner, rows["item"], chance, Reason.SEEN)
        seeds = seen.where(place(owner) < _SEEDS)
        viewer, viewed = batch.history.where(place(batch.history.owner) < 3)
        searches = self._neural.searches(batch)
        wishes = self._neural.wishes(batch, searches)
        likeliest, log_total = self._neural.best(
            wishes, self.lineup, eligible, TAKEN[Reason.NETWORK]
        )

        def filled(reason: Reason, step: Step) -> Scores:
            return Scores.of(fill(batch, eligible, np.full(len(batch), TAKEN[reason]), [step]))

        share = seeds.score / (np.bincount(seeds.owner, seeds.score)[seeds.owner] + 1e-9)
        scores = {
            Reason.SEEN: Scores.of(seen),
            Reason.COVIEWED: Scores(
                *sources.linked(batch.state.coviews, seeds.owner, seeds.item, share, 30)
            ),
            Reason.OPENED_NEXT: Scores(
                *sources.linked(self._transitions, viewer, viewed["item"], 0.3 ** place(viewer))
            ),
            Reason.NETWORK: Scores.of(likeliest),
            Reason.POPULAR: filled(Reason.POPULAR, sources.popular),
        }
        if searches:
            scores |= self._after_queries(searches)
            scores[Reason.AREA] = filled(Reason.AREA, sources.popular_in_searched_areas)
        return Opinions(scores, chance, wishes, log_total, searches)

    @cached_property
    def lineup(self) -> Lineup:
        """What the network chooses from unasked: the popular items, and the newest."""
        shelf = self._neural.shelf
        offered = shelf.by_popularity
        unvisited = offered[
            self._neural.state.popularity["visitors"].take(offered, mode="clip") == 0
        ]
        from_now = np.abs(shelf.listed_from[unvisited] - self._neural.state.cut)
        newest = unvisited[np.lexsort((from_now, unvisited < shelf.trained))[:_NETWORK_NEW_ITEMS]]
        return self._neural.line_up(np.union1d(offered[:_NETWORK_POPULAR_ITEMS], newest))

    @cached_property
    def _query_items(self) -> Table:
        return Table(self._neural.parts["searches"] / "query_items")

    @cached_property
    def _common_queries(self) -> tuple[Ints, Floats]:
        """Their numbers and vectors."""
        assert self._neural.search_log
        table = self._query_items
        volume = table.take(table.keys, most=1)[1]["volume"]
        common = table.keys[np.argsort(-volume, kind="stable")[:_COMPARED_QUERIES]]
        return common, self._neural.search_log.vectors[common].T.astype(np.float64, order="C")

    def _after_queries(self, searches: Searches) -> dict[Reason, Scores]:
        latest = searches.latest
        owner, query = searches.owner[latest], searches.query[latest]
        common, vectors = self._common_queries
        most = min(_SIMILAR_QUERIES, len(common))
        cosines = searches.vectors[latest].astype(np.float64) @ vectors - 1e-12 * np.arange(
            len(common)
        )
        cosines[query[:, None] == common] = -1
        nearest = (
            np.sort(cosines.argpartition(-most, axis=1)[:, -most:], axis=1)
            if most
            else cosines.astype(int)
        )
        weight = np.exp(10 * (np.take_along_axis(cosines, nearest, axis=1) - 1))
        weight /= weight.sum(axis=1, keepdims=True) + 0.1
        similar = owner.repeat(most), common[nearest].ravel(), weight.ravel()
        return {
            Reason.SAME_QUERY: Scores(
                *sources.linked(self._query_items, owner, query, np.ones(len(owner)))
            ),
            Reason.SIMILAR_QUERY: Scores(*sources.linked(self._query_items, *similar, 10)),
        }


def proposals(batch: Batch, eligible: Eligibility, opinions: Opinions) -> Offer:
    """Each source's best eligible items, one source after another."""
    offers = []
    for reason, (pairs, value) in opinions.scores.items():
        offer = Offer.of(*unpair(pairs), value, reason)
        offer = offer.where(eligible.of_pairs(offer.owner, offer.item))
        if np.bincount(offer.owner).max(initial=0) > TAKEN[reason]:
            offer = offer.ranked()
            offer = offer.where(place(offer.owner) < TAKEN[reason])
        offers.append(offer)
    owner, item = unpair(eligible.shortlists)
    given = Offer.of(owner, item, np.zeros(len(item)), Reason.REQUESTED)
    return Offer.joined([*offers, given.where(eligible.of_pairs(owner, item))])
