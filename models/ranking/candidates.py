"""Gathers every retriever's proposals, and their features."""

from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems
from okaeri.models.core.ragged import (
    Flags,
    Floats,
    Ints,
    find,
    first_best,
    heads,
    is_rising,
    sorting,
    values_at,
)
from okaeri.models.core.reasons import REQUESTED
from okaeri.models.retrieval.base import Candidates, Columns, Retriever


class CandidateFeatures(NamedTuple):
    """A row for each candidate, sorted by request index and item."""

    request_index: Ints
    item: Ints
    features: Columns
    proposers: Ints
    """A bit for each retriever that proposed it, in their order. The last is for the request."""
    proposals: list[ScoredItems]
    """Each retriever's proposals, sorted like the candidates."""
    live_features: list[str]

    def where(self, chosen: Flags) -> CandidateFeatures:
        return self._replace(
            request_index=self.request_index[chosen],
            item=self.item[chosen],
            features={name: values[chosen] for name, values in self.features.items()},
            proposers=self.proposers[chosen],
        )


def build_features(
    batch: Batch,
    eligible: Eligibility,
    retrievers: Sequence[Retriever],
    used: Container[str] | None = None,
) -> CandidateFeatures:
    """The eligible items that any retriever proposes or that the request names, with features."""
    retrieved = [batch.once(one, partial(_retrieve, batch, eligible, one)) for one in retrievers]
    proposals = [best for _, best in retrieved]
    each_pairs = [*(best.pairs for best in proposals), eligible.shortlists]
    pairs = np.concatenate(each_pairs)
    bits = (1 << np.arange(len(each_pairs))).repeat(list(map(len, each_pairs)))
    order = sorting(pairs)
    starts = np.flatnonzero(heads(pairs[order]))
    candidates = Candidates(batch, pairs[order[starts]], used)
    zeros = np.zeros(len(candidates), np.float32)
    features: Columns = {}
    live_features: list[str] = []
    for retriever, (found, _) in zip(retrievers, retrieved, strict=True):
        score = _scores_of(candidates, found) if retriever.uses_score else zeros
        own = retriever.features(candidates, score)
        features |= own
        live_features += own if retriever.is_live else ()
    return CandidateFeatures(
        candidates.request_index,
        candidates.item,
        {name: values.astype(np.float32, copy=False) for name, values in features.items()},
        np.bitwise_or.reduceat(bits[order], starts),
        proposals,
        live_features,
    )


def with_reasons(
    batch: Batch,
    listed: ScoredItems,
    retrievers: Sequence[Retriever],
    proposals: list[ScoredItems],
    first: str | None,
) -> ScoredItems:
    """The listed items, each with the reason of a proposer: `first`, or else by priority."""
    pairs, reason, because = listed.pairs, listed.reason.copy(), listed.because.astype(np.int64)
    unexplained = reason == REQUESTED.code
    by_priority = sorted(
        zip(retrievers, proposals, strict=True),
        key=lambda r: (r[0].name != first, -r[0].reason_priority),
    )
    for retriever, proposed in by_priority:
        at, found = find(proposed.pairs, pairs)
        if (rows := unexplained & found).any():
            explained = retriever.explain(batch, proposed.where(at[rows]))
            reason[rows], because[rows] = explained.reason, explained.because
            unexplained &= ~found
    return listed._replace(reason=reason, because=because)


def _retrieve(
    batch: Batch, eligible: Eligibility, retriever: Retriever
) -> tuple[ScoredItems, ScoredItems]:
    """All that the retriever scored, and its best eligible items. Both are sorted by pair."""
    found = _by_pair(retriever.retrieve(batch, eligible))
    is_eligible = eligible.of_pairs(found.request_index, found.item)
    best = found if is_eligible.all() else found.where(is_eligible)
    if np.bincount(best.request_index).max(initial=0) > retriever.proposals:
        best = best.where(first_best(best.request_index, best.score, retriever.proposals))
    return found, best


def _by_pair(scored: ScoredItems) -> ScoredItems:
    pairs = scored.pairs
    return scored if is_rising(pairs) else scored.where(sorting(pairs))


def _scores_of(candidates: Candidates, found: ScoredItems) -> Floats:
    # The shorter side is looked up in the longer.
    if len(found.item) > len(candidates):
        return values_at(found.pairs, found.score, candidates.pairs)
    at, is_candidate = find(candidates.pairs, found.pairs)
    score = np.zeros(len(candidates), np.float32)
    score[at[is_candidate]] = found.score[is_candidate]
    return score
