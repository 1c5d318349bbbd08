"""Derives the weights that rankers start from, and writes them to models/ranking/priors.json.

python -m benchmarks.priors LOGS

For each objective, one weighted sum is fitted to the requests of all logs together, with at most
1,500 from each. They come from the last days before each case's cut, so no hidden day is used.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import read_cases
from okaeri.flows.learn import fit_retrievers
from okaeri.models.ranking import priors
from okaeri.models.ranking.fitting import LabelledCandidates, fit_weights
from okaeri.models.ranking.ranker import prior_ranker
from okaeri.models.recommender import Recommender
from okaeri.models.registry import RETRIEVERS
from okaeri.tasks.evaluation.replay import replay_days
from okaeri.tasks.features.build import make_features
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.training.candidate_pool import CandidatePool
from okaeri.workspace import Workspace

REQUESTS_A_LOG = 1_500
FEWEST_ROWS = 100
"""A feature that fewer candidates have counts as not measured."""


def labelled_candidates(workspace: Workspace) -> Iterator[tuple[str, LabelledCandidates]]:
    """For each objective, some requests that have a hit. New visitors count here too."""
    logs = ingest(workspace)
    plan = plan_run(workspace, logs)
    features = make_features(workspace, logs, plan.trial)
    artifacts = fit_retrievers(features, plan)
    recommender = Recommender(artifacts, plan.model_variants, plan.default, features.catalogue)
    for name, replay in replay_days(
        workspace, logs, plan.trial, plan.final.day, plan.objectives
    ).items():
        if replay.requests:
            blend = recommender.model(plan.default, replay.objective.placement)
            found = CandidatePool.of(blend, replace(replay, live=None), threads=2).candidates
            with_hit = np.unique(found.request_index[found.label > 0])
            chosen = np.random.default_rng(0).permutation(with_hit)[:REQUESTS_A_LOG]
            yield name, found.where(np.isin(found.request_index, chosen))


def fit_together(logs: list[LabelledCandidates]) -> dict[str, float]:
    features = {
        name: np.concatenate(
            [log.features.get(name, 0 * log.label) for log in logs], dtype=np.float32
        )
        for name in sorted({name for log in logs for name in log.features})
    }
    features = {
        n: values for n, values in features.items() if np.count_nonzero(values) >= FEWEST_ROWS
    }
    request_index = np.concatenate([log.request_index + (at << 16) for at, log in enumerate(logs)])
    together = LabelledCandidates(
        request_index, np.concatenate([log.label for log in logs]), features
    )
    directions = {name: way for one in RETRIEVERS.values() for name, way in one.directions.items()}
    ranker = prior_ranker((), {name: 0.1 * directions.get(name, 0) for name in features})
    # Each fit samples the misses by the last one's scores, and is pulled less toward zero.
    for _ in range(2):
        ranker = fit_weights(together, ranker, directions, penalty=50)
    return {name: round(term.weight, 3) for name, term in ranker.terms.items()}


def derive(workspaces: Iterator[Workspace]) -> None:
    by_objective = defaultdict(list)
    for workspace in workspaces:
        for name, candidates in labelled_candidates(workspace):
            by_objective[name].append(candidates)
    weights = {name: fit_together(logs) for name, logs in sorted(by_objective.items())}
    priors.FILE.write_text(json.dumps(weights, indent=1) + "\n", "utf-8")


def main(logs: str) -> None:
    with TemporaryDirectory() as scratch:
        cases = [one for one in read_cases(Path(logs), Path(scratch), None) if one.task == one.goal]
        for case in cases:
            case.prepare()
        derive(Workspace(case.folder, case.settings(case.folder)) for case in cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
