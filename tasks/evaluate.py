"""Scores every model on the replayed days, and compares them."""

from functools import partial

import numpy as np

from okaeri.models.answers import Answers
from okaeri.models.choice import WITH_SEARCH, WITHOUT_SEARCH, Choice
from okaeri.models.model import Parts
from okaeri.models.neural.weights import Training
from okaeri.models.ragged import Floats, Ints
from okaeri.models.reasons import Reason
from okaeri.models.recommender import Recommender
from okaeri.models.registry import MODELS
from okaeri.models.revisit.table import RevisitTable
from okaeri.tasks.features import Features
from okaeri.tasks.metrics import HEADLINES, TOP, Ranks, interval
from okaeri.tasks.replay import Replay
from okaeri.tasks.results import (
    BlendSummary,
    Curve,
    Difference,
    Evaluation,
    Findings,
    Plan,
    SampleItem,
    Score,
)
from okaeri.tasks.spread import local_threads, spread_here

_SAMPLES = 4


def score_models(features: Features, plan: Plan, replay: Replay, parts: Parts) -> Findings:
    """Replay the held-out days to every model, and gather what the fit showed."""
    recommender = Recommender(parts, plan.choices, plan.default, features.catalogue)
    networks = {choice: Training.read(parts[choice.part]) for choice in plan.of("neural")}
    curves = [(choice, *curve) for choice, run in networks.items() for curve in run.curves.items()]
    if "encoder" in parts:
        losses = Training.read(parts["encoder"]).curves.items()
        curves += [(Choice("neural", WITH_SEARCH), f"encoder_{name}", v) for name, v in losses]
    return Findings(
        evaluation=_evaluate(plan, recommender, replay, local_threads(features.workspace)),
        table=RevisitTable.read(parts["revisit"]) if "revisit" in parts else None,
        curves=tuple(Curve(choice=c, name=name, values=tuple(v)) for c, name, v in curves),
        epochs={choice.part: run.epochs for choice, run in networks.items()},
        blends=tuple(
            BlendSummary.model_validate_json((parts[c.part] / "summary.json").read_bytes())
            for c in plan.of("blend")
        ),
    )


def _evaluate(plan: Plan, recommender: Recommender, replay: Replay, threads: int) -> Evaluation:
    scores: list[Score] = []
    headlines: dict[Choice, Floats] = {}
    on_offer = max(1, len(recommender.shelf.by_popularity))
    compare = partial(recommender.compare, choices=plan.choices)
    compared = map(
        Answers.joined, zip(*spread_here(threads, compare, replay.batches()), strict=True)
    )
    for choice, answers in zip(plan.choices, compared, strict=True):
        ranks = Ranks.of(replay, answers)
        headlines[choice] = ranks.headline(plan.goal)
        top = answers.rank <= TOP
        at, found = replay.targets_among(answers.owner, answers.item_ids)
        coverage = min(1, len(answers.item_ids.filter(top).unique()) / on_offer)
        scores.append(
            Score(
                choice=choice,
                baseline=MODELS[choice.model].baseline,
                headline=interval(headlines[choice], replay.user, plan.goal),
                metrics=ranks.metrics(plan.goal) | {"coverage": coverage},
                slices=ranks.slices(),
                slots=_shares(answers.reason[top]),
                hits=_shares(answers.reason[at[found & (ranks.rank <= TOP)]]),
            )
        )
        if choice == plan.default:
            samples = _samples(recommender, answers)

    def difference(first: Choice, second: Choice) -> Difference:
        paired = interval(headlines[first] - headlines[second], replay.user, plan.goal)
        return Difference(first=first, second=second, interval=paired)

    best_baseline = max((s for s in scores if s.baseline), key=lambda s: s.headline.value)
    return Evaluation(
        headline=HEADLINES[plan.goal],
        requests=len(replay.requests),
        users=int(replay.user.max()) + 1,
        scores=tuple(scores),
        against_baseline=difference(plan.default, best_baseline.choice),
        search_gains=tuple(
            difference(choice, Choice(choice.model, WITHOUT_SEARCH))
            for choice in plan.choices
            if choice.variant == WITH_SEARCH
        ),
        samples=samples,
    )


def _shares(reasons: Ints) -> dict[str, float]:
    codes, counts = np.unique(reasons, return_counts=True)
    return {Reason(code).label: n / len(reasons) for code, n in zip(codes, counts, strict=True)}


def _samples(recommender: Recommender, answers: Answers) -> tuple[tuple[SampleItem, ...], ...]:
    lists = answers.lists()
    return tuple(
        tuple(
            SampleItem(
                item_id=row["item_id"],
                title=recommender.titles([row["item_id"]])[0],
                reason=row["reason"],
            )
            for row in rows[:TOP]
        )
        for rows in lists[:: max(1, len(lists) // _SAMPLES)][:_SAMPLES]
    )
