"""Fits a ranker on the replayed requests, which the retrievers have not learned from."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, cast

from okaeri.models.core.model import Artifacts
from okaeri.models.core.ragged import Floats
from okaeri.models.core.variant import ModelVariant
from okaeri.models.ranking.blend import Blend, RankingTask
from okaeri.models.ranking.fitting import LabelledCandidates, fit_boosted, fit_weighted
from okaeri.models.ranking.priors import FILE as PRIORS
from okaeri.models.ranking.ranker import Ranker, write_rankers
from okaeri.models.recommender import Recommender, ranker_artifact
from okaeri.models.registry import FOR_YOU, RETRIEVERS
from okaeri.tasks.evaluation.metrics import interval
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
_FEWEST_HITS_FOR_TREES = 1_000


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
    seed, threads = workspace.settings.seed, local_threads(workspace)

    def build(folder: Path) -> None:
        recommender = Recommender(artifacts, plan.model_variants, blend, features.catalogue)
        model = cast(Blend, recommender.model(blend, objective.placement))
        pool = CandidatePool.of(model, replay, threads)
        tried = _fit_stages(pool, model.task, seed, threads, live=False)
        kind = _best(tried)
        rankers = tried[kind].rankers
        if pool.is_live.any():
            to_beat = {name: one.metric * pool.is_live for name, one in tried.items()}
            live = _fit_stages(pool, model.task, seed, threads, True, to_beat["weighted"])
            if _beats((best := live[_best(live)]).metric, to_beat[kind]):
                pairs = zip(rankers, best.rankers, strict=True)
                rankers = [ranker.model_copy(update={"live": other}) for ranker, other in pairs]
        write_rankers(folder / PUBLISHED, rankers[:1])
        write_rankers(folder / CROSS_FITTED, rankers[1:])
        recall, unique = pool.retriever_shares()
        summary = BlendSummary(
            model_variant=blend,
            ranker=kind,
            validation={name: interval(one.metric, replay).value for name, one in tried.items()},
            source_recall=recall,
            source_unique=unique,
        )
        (folder / CROSS_FITTED / "summary.json").write_text(summary.model_dump_json(), "utf-8")

    made_from = [str(folder.relative_to(workspace.cache)) for folder in artifacts.values()]
    code = source_digest([objective, *RETRIEVERS.values()]), PRIORS.read_text("utf-8")
    return cached(workspace, "ranker", (made_from, code, plan.final, blend, seed), build)


def _fit_stages(
    pool: CandidatePool,
    task: RankingTask,
    seed: int,
    threads: int,
    live: bool,
    to_beat: Floats | None = None,
) -> dict[str, _Fitted]:
    """The weighted sum, and trees on top of it unless it has too few hits or fails `to_beat`."""
    usable, directions = pool.trainable_requests(live), task.directions
    names = [one.name for one in pool.retrievers if live or not one.is_live]
    prior = task.prior(names, list(usable.features))

    def training_set(left_out: int) -> LabelledCandidates:
        return usable if left_out < 0 else usable.where(pool.fold[usable.request_index] != left_out)

    def fitted(rankers: list[Ranker]) -> _Fitted:
        return _Fitted(rankers, pool.primary_metric(rankers[1:], live))

    def weigh(left_out: int) -> Ranker:
        return fit_weighted(training_set(left_out), prior, directions)

    def boost(left_out: int) -> Ranker:
        return fit_boosted(training_set(left_out), weighted.rankers[left_out + 1], directions, seed)

    weighted = fitted(list(thread_map(threads, weigh, range(-1, FOLDS))))
    hit_folds = pool.fold[usable.request_index[usable.label > 0]]
    fewest_hits = min((hit_folds != fold).sum() for fold in range(FOLDS))
    if fewest_hits < _FEWEST_HITS_FOR_TREES or (
        to_beat is not None and not _beats(weighted.metric, to_beat)
    ):
        return {"weighted": weighted}
    return {
        "weighted": weighted,
        "boosted": fitted(list(thread_map(threads, boost, range(-1, FOLDS)))),
    }


def _best(tried: dict[str, _Fitted]) -> str:
    is_boosted = "boosted" in tried and _beats(tried["boosted"].metric, tried["weighted"].metric)
    return "boosted" if is_boosted else "weighted"


def _beats(metric: Floats, simpler: Floats) -> bool:
    """Whether it wins by more than the standard error, as what is slower and freer has to."""
    gain = metric - simpler
    return bool(gain.sum() > gain.std() * len(gain) ** 0.5)
