"""Candidates from every source, ranked together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.filling import ScoredItems, Slots, Step
from okaeri.models.core.model import Model
from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.neural.model import Neural
from okaeri.models.ranking.candidates import RetrieverScores, Sources, proposals
from okaeri.models.ranking.features import CandidateFeatures, build_features
from okaeri.models.ranking.ranker import Ranker, read_rankers, score_by_fold
from okaeri.models.retrieval import sources
from okaeri.models.revisit.model import Revisit
from okaeri.models.storage.tables import Table, text_key, write_table

if TYPE_CHECKING:
    from okaeri.sql import Database


def fold_of(requests: Sequence[Request], folds: int) -> Ints:
    return np.array([text_key(request.visitor_id or "") % folds for request in requests], np.int64)


class Blend(Model):
    name = "blend"
    variants = Neural.variants
    needs = (Revisit.name, Neural.name)
    batch_size = 500

    @staticmethod
    def learn(past: Database, folder: Path) -> None:
        """Which items are opened right after which. The ranker is fitted on the replayed days."""
        write_table(folder / "transitions", past.run("blend/transitions"))

    def steps(self) -> Sequence[Step]:
        return [self._ranked, sources.popular]

    def evidence(
        self, batch: Batch, eligible: Eligibility
    ) -> tuple[CandidateFeatures, RetrieverScores]:
        scores = self._sources.ask(batch, eligible)
        proposed = proposals(batch, eligible, scores)
        return build_features(batch, self.needed[Neural.name], scores, proposed), scores

    def _ranked(self, slots: Slots) -> Iterator[ScoredItems]:
        evidence, scores = self.evidence(slots.batch, slots.eligible)
        odds = np.exp(self._score(slots.batch, evidence).astype(float))
        chance = odds / np.bincount(evidence.request_index, odds)[evidence.request_index]
        yield ScoredItems(evidence.request_index, evidence.item, chance, evidence.reason).ranked()
        # A long list outruns the candidates.
        longest = int(slots.batch.k.max())
        yield self._sources.item_index.best(scores.embeddings, slots.eligible, longest)[0]

    def _score(self, batch: Batch, evidence: CandidateFeatures) -> Floats:
        if len(self._rankers) == 1:
            return self._rankers[0].score(evidence.features)
        fold = fold_of(batch.requests, len(self._rankers))
        return score_by_fold(self._rankers, fold[evidence.request_index], evidence.features)

    @cached_property
    def _rankers(self) -> list[Ranker]:
        return read_rankers(self.parts[ModelVariant(self.name, self.variant).part])

    @cached_property
    def _sources(self) -> Sources:
        transitions = Table(self.parts[self.name] / "transitions")
        return Sources(self.needed[Revisit.name], self.needed[Neural.name], transitions)
