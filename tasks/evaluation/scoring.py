"""Scores every model on the replayed days, and compares them."""

from functools import partial

import numpy as np

from okaeri.models.core.model import Parts
from okaeri.models.core.ragged import Floats, Ints
from okaeri.models.core.reasons import Reason
from okaeri.models.core.recommendations import Recommendations
from okaeri.models.core.variant import WITH_SEARCH, WITHOUT_SEARCH, ModelVariant
from okaeri.models.neural.weights import Training
from okaeri.models.recommender import Recommender
from okaeri.models.registry import MODELS
from okaeri.models.revisit.table import RevisitTable
from okaeri.tasks.evaluation.metrics import PRIMARY_METRICS, TOP, Ranks, interval
from okaeri.tasks.evaluation.replay import Replay
from okaeri.tasks.evaluation.results import (
    BlendSummary,
    Curve,
    Difference,
    Evaluation,
    Plan,
    Sample,
    SampleItem,
    Score,
    ValidationResult,
)
from okaeri.tasks.features.build import Features
from okaeri.tasks.runtime.parallel import local_threads, thread_map

_SAMPLES = 4


def score_models(features: Features, plan: Plan, replay: Replay, parts: Parts) -> ValidationResult:
    """Replay the held-out days to every model, and gather what the fit showed."""
    recommender = Recommender(parts, plan.model_variants, plan.default, features.catalogue)
    networks = {
        model_variant: Training.read(parts[model_variant.part])
        for model_variant in plan.of("neural")
    }
    curves = [
        (model_variant, *curve)
        for model_variant, run in networks.items()
        for curve in run.curves.items()
    ]
    if "encoder" in parts:
        losses = Training.read(parts["encoder"]).curves.items()
        curves += [
            (ModelVariant("neural", WITH_SEARCH), f"encoder_{name}", v) for name, v in losses
        ]
    return ValidationResult(
        evaluation=_evaluate(plan, recommender, replay, local_threads(features.workspace)),
        table=RevisitTable.read(parts["revisit"]) if "revisit" in parts else None,
        curves=tuple(Curve(model_variant=c, name=name, values=tuple(v)) for c, name, v in curves),
        epochs={model_variant.part: run.epochs for model_variant, run in networks.items()},
        blends=tuple(
            BlendSummary.model_validate_json((parts[c.part] / "summary.json").read_bytes())
            for c in plan.of("blend")
        ),
    )


def _evaluate(plan: Plan, recommender: Recommender, replay: Replay, threads: int) -> Evaluation:
    scores: list[Score] = []
    primary_metrics: dict[ModelVariant, Floats] = {}
    on_offer = max(1, len(recommender.catalogue.by_popularity))
    compare = partial(recommender.compare, model_variants=plan.model_variants)
    compared = map(
        Recommendations.joined, zip(*thread_map(threads, compare, replay.batches()), strict=True)
    )
    for model_variant, answers in zip(plan.model_variants, compared, strict=True):
        ranks = Ranks.of(replay, answers)
        primary_metrics[model_variant] = ranks.primary_metric(plan.goal)
        top = answers.rank <= TOP
        at, found = replay.targets_among(answers.request_index, answers.item_ids)
        coverage = min(1, len(answers.item_ids.filter(top).unique()) / on_offer)
        scores.append(
            Score(
                model_variant=model_variant,
                baseline=MODELS[model_variant.model].baseline,
                primary_metric=interval(primary_metrics[model_variant], replay.user, plan.goal),
                metrics=ranks.metrics(plan.goal) | {"coverage": coverage},
                slices=ranks.slices(),
                slots=_shares(answers.reason[top]),
                hits=_shares(answers.reason[at[found & (ranks.rank <= TOP)]]),
            )
        )
        if model_variant == plan.default:
            samples = _samples(recommender, answers)

    def difference(first: ModelVariant, second: ModelVariant) -> Difference:
        paired = interval(primary_metrics[first] - primary_metrics[second], replay.user, plan.goal)
        return Difference(first=first, second=second, interval=paired)

    best_baseline = max((s for s in scores if s.baseline), key=lambda s: s.primary_metric.value)
    return Evaluation(
        primary_metric=PRIMARY_METRICS[plan.goal],
        requests=len(replay.requests),
        users=int(replay.user.max()) + 1,
        scores=tuple(scores),
        against_baseline=difference(plan.default, best_baseline.model_variant),
        search_gains=tuple(
            difference(model_variant, ModelVariant(model_variant.model, WITHOUT_SEARCH))
            for model_variant in plan.model_variants
            if model_variant.variant == WITH_SEARCH
        ),
        samples=samples,
    )


def _shares(reasons: Ints) -> dict[str, float]:
    codes, counts = np.unique(reasons, return_counts=True)
    return {Reason(code).label: n / len(reasons) for code, n in zip(codes, counts, strict=True)}


def _samples(recommender: Recommender, answers: Recommendations) -> tuple[Sample, ...]:
    lists = answers.lists()
    return tuple(
        Sample(
            segment="returning",
            history=(),
            searched=False,
            items=tuple(
                SampleItem(
                    item_id=row["item_id"],
                    title=recommender.titles([row["item_id"]])[0],
                    reason=row["reason"],
                )
                for row in rows[:TOP]
            ),
        )
        for rows in lists[:: max(1, len(lists) // _SAMPLES)][:_SAMPLES]
    )
