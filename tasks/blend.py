"""Fits the blend's ranker on the replayed requests, where the base models' scores are honest."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from okaeri.models.batch import Batch
from okaeri.models.blend import fitting
from okaeri.models.blend.fitting import Candidates
from okaeri.models.blend.model import RANKERS, Blend, fold_of
from okaeri.models.blend.ranker import Ranker
from okaeri.models.catalogue import Shelf
from okaeri.models.choice import Choice
from okaeri.models.eligibility import Eligibility
from okaeri.models.model import Parts
from okaeri.models.ragged import Flags, Floats, Ints, best_first, place
from okaeri.models.reasons import Reason
from okaeri.settings import Goal
from okaeri.tasks.cache import cached
from okaeri.tasks.features import Features, store
from okaeri.tasks.metrics import Outcome, interval
from okaeri.tasks.replay import Replay
from okaeri.tasks.results import BlendSummary, Plan

CROSS_FITTED, PUBLISHED = "cross-fitted", "published"
_FOLDS = 3
_FEWEST_HITS_FOR_TREES = 1_000


def count_transitions(features: Features) -> Path:
    """Which items are opened right after which."""

    def build(folder: Path) -> None:
        with features.open() as (db, parameters):
            store(db, "blend/transitions", folder / "transitions", **parameters)

    return cached(features.workspace, "transitions", features.folder.name, build)


def fit_blend(features: Features, plan: Plan, parts: Parts, replay: Replay, choice: Choice) -> Path:
    """A weighted sum of the evidence, with trees on top if they beat it on users held out."""
    seed = features.workspace.settings.seed

    def build(folder: Path) -> None:
        state = features.state()
        blend = Blend(parts, state, Shelf(state, features.catalogue), choice.variant)
        candidates, proposers, at, found = gather(blend, replay)
        fold = fold_of(replay.requests, _FOLDS)
        usable = fitting.instructive(candidates)
        weighted, boosted = [], []
        for number in range(_FOLDS):
            others = usable.where(fold[usable.owner] != number)
            weighted.append(fitting.fit_weighted(others, plan.goal))
            if others.hit.sum() >= _FEWEST_HITS_FOR_TREES:
                boosted.append(fitting.fit_boosted(others, weighted[-1], seed))
        tried = {"weighted": weighted} | ({"boosted": boosted} if len(boosted) == _FOLDS else {})
        headlines = {
            kind: _headline(rankers, fold, candidates, replay, at, found, plan.goal)
            for kind, rankers in tried.items()
        }
        kind = "boosted" if _trees_pay(headlines) else "weighted"
        final = fitting.fit_weighted(usable, plan.goal)
        if kind == "boosted":
            final = fitting.fit_boosted(usable, final, seed)
        for name, rankers in ((CROSS_FITTED, tried[kind]), (PUBLISHED, [final])):
            (folder / name).mkdir()
            (folder / name / "rankers.json").write_bytes(RANKERS.dump_json(rankers))

        of_targets = np.append(proposers, 0)[at] * found
        sources = [reason for reason in Reason if (proposers & 1 << reason).any()]
        summary = BlendSummary(
            choice=choice,
            ranker=kind,
            validation={k: interval(h, replay.user, plan.goal).value for k, h in headlines.items()},
            source_recall={r.label: (of_targets & 1 << r > 0).mean() for r in sources},
            source_unique={r.label: (of_targets == 1 << r).mean() for r in sources},
        )
        (folder / "summary.json").write_text(summary.model_dump_json(), encoding="utf-8")

    made_from = [str(part.relative_to(features.workspace.cache)) for part in parts.values()]
    return cached(
        features.workspace, "blend", (made_from, plan.final, plan.goal, choice, seed), build
    )


def gather(blend: Blend, replay: Replay) -> tuple[Candidates, Ints, Ints, Flags]:
    """Every request's candidates and who proposed them; and where each target is among them."""
    owners, item_ids, evidence = [], [], []
    for start in range(0, len(replay.requests), blend.batch_size):
        requests = replay.requests[start : start + blend.batch_size]
        batch = Batch.of_requests(blend.state, blend.shelf, requests)
        evidence.append(some := blend.evidence(batch, Eligibility(batch))[0])
        owners.append(some.owner + start)
        item_ids.append(batch.item_ids(some.item))
    owner = np.concatenate(owners)
    at, found = replay.targets_among(owner, pa.concat_arrays(item_ids))
    hit = np.zeros(len(owner), bool)
    hit[at[found]] = True
    features = {
        name: np.concatenate([e.features[name] for e in evidence]) for name in some.features
    }
    return (
        Candidates(owner, hit, features),
        np.concatenate([e.proposers for e in evidence]),
        at,
        found,
    )


def _headline(
    rankers: list[Ranker],
    fold: Ints,
    candidates: Candidates,
    replay: Replay,
    at: Ints,
    found: Flags,
    goal: Goal,
) -> Floats:
    score = np.zeros(len(candidates.owner))
    for number, ranker in enumerate(rankers):
        rows = fold[candidates.owner] == number
        score[rows] = ranker.score(candidates.where(rows).features)
    rank = np.zeros(len(score) + 1)
    rank[best_first(candidates.owner, score)] = place(candidates.owner) + 1
    return Outcome(replay, np.where(found, rank[at], np.inf)).headline(goal)


def _trees_pay(headlines: dict[str, Floats]) -> bool:
    """They must win by more than the standard error, as they are slower and overfit more easily."""
    gain = headlines.get("boosted", headlines["weighted"]) - headlines["weighted"]
    return bool(gain.sum() > gain.std() * len(gain) ** 0.5)
