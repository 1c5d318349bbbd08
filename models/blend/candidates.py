"""Asks every source what it would recommend."""

from typing import NamedTuple

import numpy as np

from okaeri.models import sources
from okaeri.models.batch import Batch
from okaeri.models.blend.after_queries import AfterQueries
from okaeri.models.catalogue import Shelf
from okaeri.models.eligibility import Eligibility
from okaeri.models.filling import Offer, Step, fill
from okaeri.models.neural.lineup import Wishes
from okaeri.models.neural.model import Neural
from okaeri.models.neural.searches import Searches
from okaeri.models.ragged import Floats, Ints, leading, place, unpair
from okaeri.models.reasons import Reason
from okaeri.models.revisit.model import Revisit
from okaeri.models.sources import Scores, linked
from okaeri.models.state import State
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
_COVIEW_SEEDS = 10
_TRANSITION_SEEDS = 3


class Opinions(NamedTuple):
    scores: dict[Reason, Scores]
    revisit_chance: Floats
    """For each row of the batch's profile."""
    wishes: Wishes
    log_total: Floats
    searches: Searches | None


class Sources:
    def __init__(self, revisit: Revisit, neural: Neural, transitions: Table) -> None:
        self._revisit, self._neural, self._transitions = revisit, neural, transitions
        log = neural.search_log
        self._after_queries = AfterQueries(neural.parts["searches"], log) if log else None
        self.lineup = neural.line_up(_popular_and_newest(neural.state, neural.shelf))
        """What the network chooses from unasked. Scoring a whole catalogue would be too slow."""

    def ask(self, batch: Batch, eligible: Eligibility) -> Opinions:
        owner, rows = batch.profile
        seen = Offer.of(owner, rows["item"], self._revisit.interest(batch), Reason.SEEN)
        seeds = seen.ranked().where(place(owner) < _COVIEW_SEEDS)
        share = seeds.score / (np.bincount(seeds.owner, seeds.score)[seeds.owner] + 1e-9)
        viewer, viewed = batch.history.where(place(batch.history.owner) < _TRANSITION_SEEDS)
        lately = 0.3 ** place(viewer)
        searches = self._neural.searches(batch)
        wishes = self._neural.wishes(batch, searches)
        likeliest, log_total = self.lineup.best(wishes, eligible, TAKEN[Reason.NETWORK])

        def filled(reason: Reason, step: Step) -> Scores:
            return Scores.of(fill(batch, eligible, np.full(len(batch), TAKEN[reason]), [step]))

        scores = {
            Reason.SEEN: Scores.of(seen),
            Reason.COVIEWED: linked(batch.state.coviews, seeds.owner, seeds.item, share, 30),
            Reason.OPENED_NEXT: linked(self._transitions, viewer, viewed["item"], lately),
            Reason.NETWORK: Scores.of(likeliest),
            Reason.POPULAR: filled(Reason.POPULAR, sources.popular),
        }
        if searches and self._after_queries:
            latest = searches.where(searches.latest)
            scores[Reason.SAME_QUERY] = self._after_queries.same(latest)
            scores[Reason.SIMILAR_QUERY] = self._after_queries.similar(latest)
            scores[Reason.AREA] = filled(Reason.AREA, sources.popular_in_searched_areas)
        return Opinions(scores, seen.score, wishes, log_total, searches)


def _popular_and_newest(state: State, shelf: Shelf) -> Ints:
    offered = shelf.by_popularity
    unvisited = offered[state.popularity["visitors"].take(offered, mode="clip") == 0]
    from_now = np.abs(shelf.listed_from[unvisited] - state.cut)
    newest = unvisited[np.lexsort((from_now, unvisited < shelf.trained))]
    return np.union1d(offered[:_NETWORK_POPULAR_ITEMS], newest[:_NETWORK_NEW_ITEMS])


def proposals(batch: Batch, eligible: Eligibility, opinions: Opinions) -> Offer:
    """Each source's best eligible items, one source after another."""
    offers = []
    for reason, (pairs, value) in opinions.scores.items():
        offer = Offer.of(*unpair(pairs), value, reason)
        offer = offer.where(eligible.of_pairs(offer.owner, offer.item))
        if np.bincount(offer.owner).max(initial=0) > TAKEN[reason]:
            offer = offer.where(leading(offer.owner, offer.score, TAKEN[reason])).ranked()
            offer = offer.where(place(offer.owner) < TAKEN[reason])
        offers.append(offer)
    owner, item = unpair(eligible.shortlists)
    given = Offer.of(owner, item, np.zeros(len(item)), Reason.REQUESTED)
    return Offer.joined([*offers, given.where(eligible.of_pairs(owner, item))])
