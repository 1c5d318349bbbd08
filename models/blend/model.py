"""Candidates from every source, ranked together."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from okaeri.models import sources
from okaeri.models.batch import Batch
from okaeri.models.blend.candidates import Opinions, Sources, proposals
from okaeri.models.blend.evidence import Evidence, weigh_up
from okaeri.models.blend.ranker import Ranker, read_rankers, score_by_fold
from okaeri.models.choice import Choice
from okaeri.models.eligibility import Eligibility
from okaeri.models.filling import Offer, Slots, Step
from okaeri.models.model import Model
from okaeri.models.neural.model import Neural
from okaeri.models.ragged import Floats, Ints
from okaeri.models.request import Request
from okaeri.models.revisit.model import Revisit
from okaeri.models.store import text_key


def fold_of(requests: Sequence[Request], folds: int) -> Ints:
    return np.array([text_key(request.user_id) % folds for request in requests], np.int64)


class Blend(Model):
    name = "blend"
    variants = Neural.variants
    needs = (Revisit.name, Neural.name)
    batch_size = 500

    def steps(self) -> Sequence[Step]:
        return [self._ranked, sources.popular]

    def evidence(self, batch: Batch, eligible: Eligibility) -> tuple[Evidence, Opinions]:
        opinions = self._sources.ask(batch, eligible)
        return weigh_up(
            batch, self._neural, opinions, proposals(batch, eligible, opinions)
        ), opinions

    def _ranked(self, slots: Slots) -> Iterator[Offer]:
        evidence, opinions = self.evidence(slots.batch, slots.eligible)
        odds = np.exp(self._score(slots.batch, evidence).astype(float))
        chance = odds / np.bincount(evidence.owner, odds)[evidence.owner]
        yield Offer(evidence.owner, evidence.item, chance, evidence.reason).ranked()
        # A long list outruns the candidates.
        lineup, longest = self._sources.lineup, int(slots.batch.k.max())
        yield self._neural.best(opinions.wishes, lineup, slots.eligible, longest)[0]

    def _score(self, batch: Batch, evidence: Evidence) -> Floats:
        if len(self._rankers) == 1:
            return self._rankers[0].score(evidence.features)
        fold = fold_of(batch.requests, len(self._rankers))
        return score_by_fold(self._rankers, fold[evidence.owner], evidence.features)

    @cached_property
    def _rankers(self) -> list[Ranker]:
        return read_rankers(self.parts[Choice(self.name, self.variant).part])

    @cached_property
    def _neural(self) -> Neural:
        return Neural(self.parts, self.state, self.shelf, self.variant)

    @cached_property
    def _sources(self) -> Sources:
        return Sources(
            Revisit(self.parts, self.state, self.shelf, Revisit.variants[0]), self._neural
        )
