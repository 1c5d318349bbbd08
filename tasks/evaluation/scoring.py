"""Scores every model on the replayed days, and compares them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from okaeri.models.core.live import LiveCounts
from okaeri.models.core.model import Artifacts
from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.reasons import reason_of
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.variant import ONLY, WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.neural.weights import Training
from okaeri.models.ranking.ranker import read_rankers
from okaeri.models.recommender import Recommender, ranker_artifact
from okaeri.models.registry import MODELS
from okaeri.models.revisit.table import RevisitTable
from okaeri.tasks.evaluation.metrics import TOP, Ranks, interval
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.evaluation.results import (
    BlendSummary,
    Curve,
    Difference,
    Evaluation,
    Plan,
    Score,
    ValidationResult,
)
from okaeri.tasks.evaluation.samples import sample_lists
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.parallel import local_threads, thread_map

_POPULAR = ModelVariant("popular", ONLY)


def score_models(
    features: Features, plan: Plan, replays: Mapping[str, Replay], artifacts: Artifacts
) -> ValidationResult:
    """Replay the held-out days to every model and kind of list, and gather what the fit showed."""
    recommender = Recommender(artifacts, plan.model_variants, plan.default, features.catalogue)
    scorer = partial(_Scorer, recommender, local_threads(features.workspace))
    goal, blends = scorer(replays[plan.goal]), plan.of("blend")
    evaluation = goal.evaluate(plan.model_variants, plan.default)
    placements, fallbacks = {}, {}
    for replay in (replays[name] for name in plan.objectives[1:]):
        kind, baselines = replay.objective.placement, replay.objective.baselines
        if ranker_artifact(kind, blends[0]) in artifacts:
            compared = [blends[0], *(plan.of(name)[0] for name in baselines)]
            placements[kind] = scorer(replay).evaluate(compared, blends[0])
        else:
            cause = f"the held-out days had too few cases ({len(replay.requests)})"
            if not replay.requests:
                cause = f"{replay.objective.no_targets} in the held-out days"
            fallbacks[kind] = f"{kind} uses general weights and is not scored, because {cause}."

    networks = {one: Training.read(artifacts[one.artifact]) for one in plan.of("neural")}
    curves = [(one, *curve) for one, run in networks.items() for curve in run.curves.items()]
    if "encoder" in artifacts:
        losses = Training.read(artifacts["encoder"]).curves.items()
        curves += [(ModelVariant("neural", WITH_SEARCH), f"encoder_{n}", v) for n, v in losses]
    has_live = plan.default in blends and read_rankers(artifacts[plan.default.artifact])[0].live
    return ValidationResult(
        evaluation=evaluation,
        placements=placements,
        fallbacks=fallbacks,
        live=goal.live_gain(plan.default) if has_live else None,
        table=RevisitTable.read(artifacts["revisit"]) if "revisit" in artifacts else None,
        curves=tuple(Curve(model_variant=one, name=n, values=tuple(v)) for one, n, v in curves),
        epochs={one.artifact: run.epochs for one, run in networks.items()},
        blends=tuple(
            BlendSummary.model_validate_json(
                (artifacts[one.artifact] / "summary.json").read_bytes()
            )
            for one in blends
        ),
    )


class _Scorer:
    """Scores models on one replay, and keeps each request's primary metric to compare them by."""

    def __init__(self, recommender: Recommender, threads: int, replay: Replay) -> None:
        self._recommender, self._threads, self._replay = recommender, threads, replay
        self._metrics: dict[ModelVariant, Floats] = {}

    def evaluate(self, compared: Sequence[ModelVariant], default: ModelVariant) -> Evaluation:
        """The scores for a site that sends no events during the day."""
        answers = dict(zip(compared, self._answer(compared), strict=True))
        scores = tuple(self._score(*answered) for answered in answers.items())
        baselines = [s for s in scores if s.model_variant.model in self._replay.objective.baselines]
        best = max(baselines, key=lambda score: score.primary_metric.value)
        return Evaluation(
            primary_metric=self._replay.objective.primary_metric,
            requests=len(self._replay.requests),
            users=int(self._replay.user.max()) + 1,
            scores=scores,
            against_baseline=self._difference(default, best.model_variant),
            against_popular=self._difference(default, _POPULAR) if _POPULAR in compared else None,
            search_gains=tuple(
                self._difference(one, other)
                for one in compared
                if one.variant == WITH_SEARCH
                and (other := one._replace(variant=WITHOUT_SEARCH)) in compared
            ),
            samples=sample_lists(self._recommender, self._replay, answers[default]),
        )

    def live_gain(self, model_variant: ModelVariant) -> Difference:
        """What the model gains when all visitors' events are sent as they happen."""
        [answers] = self._answer([model_variant], self._replay.live)
        with_events = Ranks.of(self._replay, answers).primary_metric()
        return self._difference(model_variant, model_variant, with_events)

    def _answer(
        self, compared: Sequence[ModelVariant], live: LiveCounts | None = None
    ) -> list[Recommendations]:
        compare = partial(self._recommender.compare, model_variants=compared, live=live)
        batches = thread_map(self._threads, compare, self._replay.batches())
        return list(map(Recommendations.joined, zip(*batches, strict=True)))

    def _score(self, model_variant: ModelVariant, answers: Recommendations) -> Score:
        ranks, top = Ranks.of(self._replay, answers), answers.rank <= TOP
        self._metrics[model_variant] = ranks.primary_metric()
        at, found = self._replay.targets_among(answers.request_index, answers.item_ids)
        on_offer = max(1, len(self._recommender.catalogue.by_popularity))
        coverage = min(1, len(answers.item_ids.filter(top).unique()) / on_offer)
        return Score(
            model_variant=model_variant,
            baseline=MODELS[model_variant.model].baseline,
            primary_metric=interval(self._metrics[model_variant], self._replay),
            metrics=ranks.metrics() | {"coverage": coverage},
            slices=ranks.slices(),
            slots=_shares(answers.reason[top]),
            hits=_shares(answers.reason[at[found & (ranks.rank <= TOP)]]),
        )

    def _difference(
        self, first: ModelVariant, second: ModelVariant, metric: Floats | None = None
    ) -> Difference:
        gain = (self._metrics[first] if metric is None else metric) - self._metrics[second]
        segments = {"new": self._replay.history == 0, "returning": self._replay.history > 0}
        return Difference(
            first=first,
            second=second,
            interval=interval(gain, self._replay),
            segments={
                n: interval(gain, self._replay, of) for n, of in segments.items() if of.any()
            },
        )


def _shares(reasons: Ints) -> dict[str, float]:
    """The share of each reason's label."""
    counts = Counter[str]()
    for code, count in zip(*np.unique(reasons, return_counts=True), strict=True):
        counts[reason_of(int(code)).label] += int(count)
    return {label: count / len(reasons) for label, count in counts.items()}
