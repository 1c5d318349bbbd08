"""Fits a ranker on the replayed requests, which the retrievers have not learned from."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

from okaeri.models.core.model import Artifacts
from okaeri.models.core.ragged import Floats
from okaeri.models.core.variant import ModelVariant
from okaeri.models.ranking.blend import Blend, RankingTask
from okaeri.models.ranking.fitting import fit_weights, refine_top
from okaeri.models.ranking.priors import FILE as PRIORS
from okaeri.models.ranking.ranker import Ranker, write_rankers
from okaeri.models.recommender import Recommender, ranker_artifact
from okaeri.models.registry import FOR_YOU, RETRIEVERS
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.evaluation.results import BlendSummary, Plan
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.cache import cached
from okaeri.tasks.runtime.parallel import local_threads, thread_map
from okaeri.tasks.training.candidate_pool import FOLDS, CandidatePool
from okaeri.tasks.training.learning import source_digest

CROSS_FITTED, PUBLISHED = "cross-fitted", "published"
FEWEST_REQUESTS = 30
"""With fewer, a kind of list other than `for-you` keeps the prior weights, and is not scored."""


class _Fitted(NamedTuple):
    """A ranker for all users, one for each fold of users, and how those did on their folds."""

    rankers: list[Ranker]
    metric: Floats


def rankers_to_fit(
    plan: Plan, replays: Mapping[str, Replay]
) -> dict[str, tuple[Replay, ModelVariant]]:
    """The replay and the blend's variant for each ranker, by the name of its artifact."""
    blends, wanted = plan.of(Blend.name), {}
    for replay in replays.values():
        placement = replay.objective.placement
        if placement == FOR_YOU or len(replay.requests) >= FEWEST_REQUESTS:
            for blend in blends if placement == FOR_YOU else blends[:1]:
                wanted[ranker_artifact(placement, blend)] = replay, blend
    return wanted


def fit_ranker(
    features: Features, plan: Plan, artifacts: Artifacts, replay: Replay, blend: ModelVariant
) -> Path:
    """A folder with the ranker to publish, and with the cross-fitted ones to score."""
    workspace, objective = features.workspace, replay.objective
    threads = local_threads(workspace)

    def build(folder: Path) -> None:
        recommender = Recommender(artifacts, plan.model_variants, blend, features.catalogue)
        model = cast(Blend, recommender.model(blend, objective.placement))
        pool = CandidatePool.of(model, replay, threads)
        rankers, metric = _fit(pool, model.task, threads, live=False)
        if pool.is_live.any():
            live = _fit(pool, model.task, threads, live=True)
            if _beats(live.metric, metric * pool.is_live):
                pairs = zip(rankers, live.rankers, strict=True)
                rankers = [ranker.model_copy(update={"live": other}) for ranker, other in pairs]
        write_rankers(folder / PUBLISHED, rankers[:1])
        write_rankers(folder / CROSS_FITTED, rankers[1:])
        recall, unique = pool.retriever_shares()
        summary = BlendSummary(model_variant=blend, source_recall=recall, source_unique=unique)
        (folder / CROSS_FITTED / "summary.json").write_text(summary.model_dump_json(), "utf-8")

    made_from = [str(folder.relative_to(workspace.cache)) for folder in artifacts.values()]
    code = source_digest([objective, *RETRIEVERS.values()]), PRIORS.read_text("utf-8")
    return cached(workspace, "ranker", (made_from, code, plan.final, blend), build)


def _fit(pool: CandidatePool, task: RankingTask, threads: int, live: bool) -> _Fitted:
    """Fit the rankers with the live retrievers, or those without them."""
    usable = pool.trainable_requests(live)
    names = [one.name for one in pool.retrievers if live or not one.is_live]
    prior = task.prior(names, list(usable.features))

    def fit_without(fold: int | None) -> Ranker:
        rows = usable if fold is None else usable.where(pool.fold[usable.request_index] != fold)
        ranker = fit_weights(rows, prior, task.directions)
        counts_top = pool.replay.objective.primary_metric == "hits_at_5"
        return refine_top(rows, ranker, task.directions) if counts_top else ranker

    rankers = list(thread_map(threads, fit_without, [None, *range(FOLDS)]))
    return _Fitted(rankers, pool.primary_metric(rankers[1:], live))


def _beats(metric: Floats, simpler: Floats) -> bool:
    """Whether it wins by more than the standard error, as the slower of two rankers has to."""
    gain = metric - simpler
    return bool(gain.sum() > gain.std() * len(gain) ** 0.5)
