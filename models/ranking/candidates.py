"""Asks every source what it would recommend."""

from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.catalogue import ItemCatalogue
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Step, fill
from okaeri.models.core.ragged import Floats, Ints, leading, place, unpair
from okaeri.models.core.reasons import Reason
from okaeri.models.core.state import State
from okaeri.models.neural.item_index import UserEmbeddings
from okaeri.models.neural.model import Neural
from okaeri.models.neural.searches import Searches
from okaeri.models.retrieval import sources
from okaeri.models.retrieval.after_queries import AfterQueries
from okaeri.models.retrieval.sources import Scores, linked
from okaeri.models.revisit.model import Revisit
from okaeri.models.storage.tables import Table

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


class RetrieverScores(NamedTuple):
    scores: dict[Reason, Scores]
    revisit_chance: Floats
    """For each row of the batch's profile."""
    embeddings: UserEmbeddings
    log_total: Floats
    searches: Searches | None


class Sources:
    def __init__(self, revisit: Revisit, neural: Neural, transitions: Table) -> None:
        self._revisit, self._neural, self._transitions = revisit, neural, transitions
        log = neural.search_log
        self._after_queries = AfterQueries(neural.parts["searches"], log) if log else None
        self.item_index = neural.index_items(_popular_and_newest(neural.state, neural.catalogue))
        """What the network chooses from unasked. Scoring a whole catalogue would be too slow."""

    def ask(self, batch: Batch, eligible: Eligibility) -> RetrieverScores:
        request_index, rows = batch.profile
        seen = ScoredItems.of(
            request_index, rows["item"], self._revisit.interest(batch), Reason.SEEN
        )
        seeds = seen.ranked().where(place(request_index) < _COVIEW_SEEDS)
        share = seeds.score / (
            np.bincount(seeds.request_index, seeds.score)[seeds.request_index] + 1e-9
        )
        viewer, viewed = batch.history.where(place(batch.history.request_index) < _TRANSITION_SEEDS)
        lately = 0.3 ** place(viewer)
        searches = self._neural.searches(batch)
        embeddings = self._neural.embeddings(batch, searches)
        likeliest, log_total = self.item_index.best(embeddings, eligible, TAKEN[Reason.NETWORK])

        def filled(reason: Reason, step: Step) -> Scores:
            return Scores.of(fill(batch, eligible, np.full(len(batch), TAKEN[reason]), [step]))

        scores = {
            Reason.SEEN: Scores.of(seen),
            Reason.COVIEWED: linked(
                batch.state.coviews, seeds.request_index, seeds.item, share, 30
            ),
            Reason.OPENED_NEXT: linked(self._transitions, viewer, viewed["item"], lately),
            Reason.NETWORK: Scores.of(likeliest),
            Reason.POPULAR: filled(Reason.POPULAR, sources.popular),
        }
        if searches and self._after_queries:
            latest = searches.where(searches.latest)
            scores[Reason.SAME_QUERY] = self._after_queries.same(latest)
            scores[Reason.SIMILAR_QUERY] = self._after_queries.similar(latest)
            scores[Reason.AREA] = filled(Reason.AREA, sources.popular_in_searched_areas)
        return RetrieverScores(scores, seen.score, embeddings, log_total, searches)


def _popular_and_newest(state: State, catalogue: ItemCatalogue) -> Ints:
    offered = catalogue.by_popularity
    unvisited = offered[state.popularity["visitors"].take(offered, mode="clip") == 0]
    from_now = np.abs(catalogue.listed_from[unvisited] - state.cut)
    newest = unvisited[np.lexsort((from_now, unvisited < catalogue.trained))]
    return np.union1d(offered[:_NETWORK_POPULAR_ITEMS], newest[:_NETWORK_NEW_ITEMS])


def proposals(batch: Batch, eligible: Eligibility, opinions: RetrieverScores) -> ScoredItems:
    """Each source's best eligible items, one source after another."""
    all_scored = []
    for reason, (pairs, value) in opinions.scores.items():
        scored = ScoredItems.of(*unpair(pairs), value, reason)
        scored = scored.where(eligible.of_pairs(scored.request_index, scored.item))
        if np.bincount(scored.request_index).max(initial=0) > TAKEN[reason]:
            scored = scored.where(
                leading(scored.request_index, scored.score, TAKEN[reason])
            ).ranked()
            scored = scored.where(place(scored.request_index) < TAKEN[reason])
        all_scored.append(scored)
    request_index, item = unpair(eligible.shortlists)
    given = ScoredItems.of(request_index, item, np.zeros(len(item)), Reason.REQUESTED)
    return ScoredItems.joined([*all_scored, given.where(eligible.of_pairs(request_index, item))])
