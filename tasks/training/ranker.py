"""Fits the blend's ranker on the replayed requests, where the base models' scores are honest."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa

from okaeri.models.core.batch import Batch
from okaeri.models.core.eligibility import Eligibility
from okaeri.models.core.model import Parts
from okaeri.models.core.ragged import Flags, Floats, Ints, best_first, place
from okaeri.models.core.reasons import Reason
from okaeri.models.core.request import Request
from okaeri.models.core.variant import ModelVariant
from okaeri.models.ranking.blend import Blend, fold_of
from okaeri.models.ranking.features import CandidateFeatures
from okaeri.models.ranking.fitting import Candidates, fit_boosted, fit_weighted, trainable_requests
from okaeri.models.ranking.ranker import Ranker, score_by_fold, write_rankers
from okaeri.models.recommender import Recommender
from okaeri.settings import Goal
from okaeri.tasks.evaluation.metrics import Ranks, interval
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.evaluation.results import BlendSummary, Plan
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import local_threads, thread_map

CROSS_FITTED, PUBLISHED = "cross-fitted", "published"
_FOLDS = 3
_FEWEST_HITS_FOR_TREES = 1_000


def fit_blend(
    features: Features, plan: Plan, parts: Parts, replay: Replay, model_variant: ModelVariant
) -> Path:
    """A weighted sum of the evidence, with trees on top if they beat it on users held out."""
    workspace, goal = features.workspace, plan.goal
    seed, threads = workspace.settings.seed, local_threads(workspace)

    def build(folder: Path) -> None:
        blend = Recommender(parts, plan.model_variants, model_variant, features.catalogue).model(
            model_variant
        )
        pool = Pool.of(cast(Blend, blend), replay, threads)
        usable = trainable_requests(pool.candidates)
        folds = [
            usable.where(pool.fold[usable.request_index] != number) for number in range(_FOLDS)
        ]
        with_trees = min(others.hit.sum() for others in folds) >= _FEWEST_HITS_FOR_TREES

        def fit(candidates: Candidates) -> dict[str, Ranker]:
            rankers = {"weighted": fit_weighted(candidates, goal)}
            if with_trees:
                rankers["boosted"] = fit_boosted(candidates, rankers["weighted"], seed)
            return rankers

        final, *by_fold = thread_map(threads, fit, [usable, *folds])
        tried = {kind: [rankers[kind] for rankers in by_fold] for kind in final}
        primary_metrics = {
            kind: pool.primary_metric(rankers, goal) for kind, rankers in tried.items()
        }
        kind = "boosted" if _trees_pay(primary_metrics) else "weighted"
        write_rankers(folder / PUBLISHED, [final[kind]])
        write_rankers(folder / CROSS_FITTED, tried[kind])
        recall, unique = pool.source_shares()
        summary = BlendSummary(
            model_variant=model_variant,
            ranker=kind,
            validation={
                k: interval(h, replay.user, goal).value for k, h in primary_metrics.items()
            },
            source_recall=recall,
            source_unique=unique,
        )
        (folder / CROSS_FITTED / "summary.json").write_text(summary.model_dump_json(), "utf-8")

    made_from = [str(part.relative_to(workspace.cache)) for part in parts.values()]
    return cached(workspace, "blend", (made_from, plan.final, goal, model_variant, seed), build)


def _trees_pay(primary_metrics: dict[str, Floats]) -> bool:
    """They must win by more than the standard error, as they are slower and overfit more easily."""
    gain = primary_metrics.get("boosted", primary_metrics["weighted"]) - primary_metrics["weighted"]
    return bool(gain.sum() > gain.std() * len(gain) ** 0.5)


@dataclass(frozen=True)
class Pool:
    """The candidates for every replayed request."""

    replay: Replay
    fold: Ints
    """Of each request."""
    candidates: Candidates
    proposers: Ints
    target_at: Ints
    target_found: Flags

    @classmethod
    def of(cls, blend: Blend, replay: Replay, threads: int) -> Pool:
        def gather(requests: list[Request]) -> tuple[CandidateFeatures, pa.Array]:
            batch = Batch.of_requests(blend.state, blend.catalogue, requests)
            evidence, _ = blend.evidence(batch, Eligibility(batch))
            return evidence, batch.item_ids(evidence.item)

        batches = replay.batches()
        evidence, item_ids = zip(*thread_map(threads, gather, batches), strict=True)
        starts = accumulate(map(len, batches), initial=0)
        request_index = np.concatenate(
            [e.request_index + at for e, at in zip(evidence, starts, strict=False)]
        )
        at, found = replay.targets_among(request_index, pa.concat_arrays(item_ids))
        hit = np.zeros(len(request_index), bool)
        hit[at[found]] = True
        features = {
            n: np.concatenate([e.features[n] for e in evidence]) for n in evidence[0].features
        }
        proposers = np.concatenate([some.proposers for some in evidence])
        fold = fold_of(replay.requests, _FOLDS)
        return cls(replay, fold, Candidates(request_index, hit, features), proposers, at, found)

    def primary_metric(self, rankers: list[Ranker], goal: Goal) -> Floats:
        request_index, _, features = self.candidates
        score = score_by_fold(rankers, self.fold[request_index], features)
        rank = np.zeros(len(score) + 1)
        rank[best_first(request_index, score)] = place(request_index) + 1
        rank = np.where(self.target_found, rank[self.target_at], np.inf)
        return Ranks(self.replay, rank).primary_metric(goal)

    def source_shares(self) -> tuple[dict[str, float], dict[str, float]]:
        """The share of all targets that each source proposed, and that it alone proposed."""
        of_targets = np.append(self.proposers, 0)[self.target_at] * self.target_found
        bits = {r.label: 1 << r for r in Reason if (self.proposers & 1 << r).any()}
        return (
            {label: (of_targets & bit > 0).mean() for label, bit in bits.items()},
            {label: (of_targets == bit).mean() for label, bit in bits.items()},
        )
