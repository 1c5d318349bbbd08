"""The candidates for replayed requests, with their features and labels."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.ragged import Flags, Floats, Ints, best_first, place
from okaeri.models.core.request import Request
from okaeri.models.ranking.blend import Blend, fold_of, proposer_bits
from okaeri.models.ranking.candidates import CandidateFeatures, build_features
from okaeri.models.ranking.fitting import LabelledCandidates
from okaeri.models.ranking.ranker import Ranker, score_by_group
from okaeri.models.registry import PLACEMENTS
from okaeri.models.retrieval.base import Retriever
from okaeri.tasks.evaluation.metrics import Ranks
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.runtime.parallel import thread_map

FOLDS = 3


@dataclass(frozen=True)
class CandidatePool:
    replay: Replay
    retrievers: list[Retriever]
    candidates: LabelledCandidates
    proposers: Ints
    target: Ints
    """For each candidate: the target that it is, or -1."""
    live_features: set[str]
    fold: Ints
    """Of each request. So are the fields below."""
    is_known: Flags
    """Whether the user has a view or a search."""
    is_live: Flags

    @classmethod
    def of(cls, blend: Blend, replay: Replay, threads: int) -> CandidatePool:
        kind = PLACEMENTS[replay.objective.placement]
        retrievers = [
            one for one in blend.task.retrievers.values() if replay.live or not one.is_live
        ]

        def gather(requests: list[Request]) -> tuple[CandidateFeatures, pa.Array, Flags, Flags]:
            batch = Batch.of_requests(blend.state, blend.catalogue, requests, replay.live)
            given = kind.model_input(batch)
            found = build_features(given, kind.eligibility(batch), retrievers)
            is_known = given.last_view["item"] >= 0
            is_known[found.request_index[found.features.get("just_searched", 0) > 0]] = True
            is_live = replay.live.is_flowing(batch.timestamp) if replay.live else is_known & False
            return found._replace(proposals=[]), batch.item_ids(found.item), is_known, is_live

        batches = replay.batches()
        found, item_ids, is_known, is_live = zip(*thread_map(threads, gather, batches), strict=True)
        starts = accumulate(map(len, batches), initial=0)
        request_index = np.concatenate(
            [f.request_index + at for f, at in zip(found, starts, strict=False)]
        )
        at, is_candidate = replay.targets_among(request_index, pa.concat_arrays(item_ids))
        target = np.full(len(request_index), -1)
        target[at[is_candidate]] = np.flatnonzero(is_candidate)
        features = {
            name: np.concatenate(
                [f.features.pop(name, np.zeros(len(f.item), np.float32)) for f in found]
            )
            for name in sorted({name for some in found for name in some.features})
            if name not in replay.objective.unused_features
        }
        return cls(
            replay,
            retrievers,
            LabelledCandidates(request_index, np.pad(replay.weight, (0, 1))[target], features),
            np.concatenate([some.proposers for some in found]),
            target,
            {name for some in found for name in some.live_features},
            fold_of(replay.requests, FOLDS),
            np.concatenate(is_known),
            np.concatenate(is_live),
        )

    def rows(self, live: bool) -> Flags:
        """The candidates that the live ranker gets, or those that the other one gets."""
        if live:
            return self.is_live[self.candidates.request_index]
        return self.proposers & ~proposer_bits(self.retrievers, live=True) != 0

    def trainable_requests(self, live: bool) -> LabelledCandidates:
        """The candidates of the requests that have a hit, and whose lists can differ.

        Without live counts, all users of whom nothing is known get one list. Their many requests
        would only teach which items sold in those days, and holding users out would not show it.
        """
        request_index, label, features = self.candidates
        rows = self.rows(live) & (live | self.is_known[request_index])
        own = {n: values for n, values in features.items() if live or n not in self.live_features}
        return LabelledCandidates(request_index, label, own).where(
            rows & self.candidates.has_hit(rows)
        )

    def primary_metric(self, by_fold: list[Ranker], live: bool) -> Floats:
        """Each request's primary metric, when it is scored by the ranker of its user's fold."""
        rows = self.rows(live)
        rows &= self.candidates.has_hit(rows)
        request_index, _, features = self.candidates.where(rows)
        score = score_by_group(by_fold, self.fold[request_index], request_index, features)
        rank = np.full(len(self.replay.item_ids) + 1, np.inf)
        rank[self.target[rows][best_first(request_index, score)]] = place(request_index) + 1
        return Ranks(self.replay, rank[:-1]).primary_metric()

    def retriever_shares(self) -> tuple[dict[str, float], dict[str, float]]:
        """The share of all targets that each retriever proposed, and that it alone proposed."""
        of_hits, targets = self.proposers[self.target >= 0], len(self.replay.item_ids)
        bits = {one.name.replace("_", " "): 1 << at for at, one in enumerate(self.retrievers)}
        bits = {name: bit for name, bit in bits.items() if (self.proposers & bit).any()}
        return (
            {name: np.count_nonzero(of_hits & bit) / targets for name, bit in bits.items()},
            {name: np.count_nonzero(of_hits == bit) / targets for name, bit in bits.items()},
        )
