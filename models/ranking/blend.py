"""The default model. It ranks the candidates of all retrievers together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from okaeri.errors import VersionError
from okaeri.models.core.batch import Batch
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Flags, Floats, Ints, heads, leading
from okaeri.models.core.reasons import REQUESTED
from okaeri.models.core.request import Request
from okaeri.models.neural.model import Neural
from okaeri.models.placements import Placement
from okaeri.models.ranking.candidates import CandidateFeatures, build_features, with_reasons
from okaeri.models.ranking.priors import prior_weights
from okaeri.models.ranking.ranker import Ranker, prior_ranker, read_rankers, score_by_group
from okaeri.models.retrieval.base import Retriever
from okaeri.models.revisit.model import Revisit
from okaeri.models.storage.tables import text_key


def fold_of(requests: Sequence[Request], folds: int) -> Ints:
    """The cross-validation fold of each request's user."""
    return np.array([text_key(request.visitor_id or "") % folds for request in requests], np.int64)


@dataclass(frozen=True)
class RankingTask:
    """What a blend ranks for one kind of list."""

    objective: str
    retrievers: dict[str, Retriever]
    """All that the version has for this kind, by name."""
    folder: Path | None
    """Holds the fitted ranker. Without one, the objective's prior weights are used."""
    kind: type[Placement]

    @property
    def directions(self) -> dict[str, int]:
        return {n: d for one in self.retrievers.values() for n, d in one.directions.items()}

    def prior(self, retrievers: Sequence[str], features: Sequence[str]) -> Ranker:
        return prior_ranker(
            tuple(retrievers), prior_weights(self.objective, features, self.directions)
        )


class Blend(Model):
    name = "blend"
    description = "Ranks together the candidates from all other methods, as learned from this log."
    variants = Neural.variants
    needs = (Revisit.name, Neural.name)
    batch_size = 500
    task: RankingTask

    def steps(self) -> Sequence[Step]:
        return [self._ranked]

    def _ranked(self, slots: Slots) -> Iterator[ScoredItems]:
        batch, is_live = slots.batch, self._is_live(slots.batch)
        retrievers = self._retrievers(bool(is_live.any()))
        found = build_features(batch, slots.eligible, retrievers, self._used_features)
        # A request at a time with no events must get what it would get in a batch of its own.
        live_only = found.proposers & ~proposer_bits(retrievers, live=True) == 0
        if (dropped := live_only & ~is_live[found.request_index]).any():
            found = found.where(~dropped)
        chance = _softmax(found.request_index, self._score(batch, found, is_live))
        chance = self.task.kind.adjust(batch, found, chance)
        scored = ScoredItems.of(found.request_index, found.item, chance, REQUESTED)
        best = scored.where(leading(scored.request_index, chance, int(batch.k.max()))).ranked()
        proposals = [
            some.where(is_live[some.request_index]) if retriever.is_live else some
            for retriever, some in zip(retrievers, found.proposals, strict=True)
        ]
        yield with_reasons(batch, best, retrievers, proposals, self.task.kind.explained_by)
        for retriever in retrievers:
            yield from retriever.further_items(slots)

    def _is_live(self, batch: Batch) -> Flags:
        """Whether the live ranker answers each request."""
        if batch.live and self._rankers and self._rankers[0].live:
            return batch.live.is_flowing(batch.timestamp)
        return np.zeros(len(batch), bool)

    def _retrievers(self, live: bool) -> list[Retriever]:
        available = self.task.retrievers
        if not self._rankers:
            return [retriever for retriever in available.values() if not retriever.is_live]
        ranker = (live and self._rankers[0].live) or self._rankers[0]
        if missing := [name for name in ranker.retrievers if name not in available]:
            raise VersionError(
                f"This version was trained with the retriever {missing[0]}. Name the module that "
                "registers it in `plugins`, or run `okaeri train` to make a version without it."
            )
        return [available[name] for name in ranker.retrievers]

    def _score(self, batch: Batch, found: CandidateFeatures, is_live: Flags) -> Floats:
        rankers = self._rankers or [self.task.prior((), list(found.features))]
        group = is_live * len(rankers)
        if len(rankers) > 1:
            group += fold_of(batch.requests, len(rankers))
        rankers = [*rankers, *(ranker.live or ranker for ranker in rankers)]
        return score_by_group(
            rankers, group[found.request_index], found.request_index, found.features
        )

    @cached_property
    def _used_features(self) -> set[str] | None:
        rankers = [*self._rankers, *filter(None, (ranker.live for ranker in self._rankers))]
        return {name for ranker in rankers for name in ranker.terms} or None

    @cached_property
    def _rankers(self) -> list[Ranker]:
        return read_rankers(self.task.folder) if self.task.folder else []


def proposer_bits(retrievers: Sequence[Retriever], live: bool) -> int:
    """The bits in `CandidateFeatures.proposers` of the live retrievers, or of the others."""
    return sum(1 << at for at, retriever in enumerate(retrievers) if retriever.is_live == live)


def _softmax(request_index: Ints, score: Floats) -> Floats:
    first = heads(request_index)
    odds = np.exp(
        score - np.maximum.reduceat(score, np.flatnonzero(first))[first.cumsum() - 1], dtype=float
    )
    return odds / np.bincount(request_index, odds)[request_index]
