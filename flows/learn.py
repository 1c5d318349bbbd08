"""The two fits of a training run: one to be scored, and one to be published."""

from dataclasses import dataclass
from pathlib import Path

from okaeri.models.catalogue import Catalogue
from okaeri.models.recommender import Recommender
from okaeri.models.revisit.table import RevisitTable
from okaeri.tasks.evaluate import evaluate
from okaeri.tasks.features import make_features
from okaeri.tasks.logs import Logs
from okaeri.tasks.replay import replay_days
from okaeri.tasks.results import Cut, Findings, Plan
from okaeri.tasks.revisit import count_revisits, smooth_counts
from okaeri.tasks.step import step
from okaeri.workspace import Workspace


@dataclass(frozen=True)
class Trial:
    findings: Findings


def try_out(workspace: Workspace, logs: Logs, plan: Plan) -> Trial:
    parts = _fit(workspace, logs, plan, plan.trial)
    replay = step(replay_days)(workspace, logs, plan.trial, plan.final.day)
    recommender = Recommender(parts, plan.choices, plan.default, Catalogue(logs.items))
    evaluation = step(evaluate)(plan, recommender, replay, {})
    table = RevisitTable.read(parts["revisit"]) if "revisit" in parts else None
    return Trial(Findings(evaluation=evaluation, table=table))


def refit(workspace: Workspace, logs: Logs, plan: Plan, trial: Trial) -> dict[str, Path]:
    return _fit(workspace, logs, plan, plan.final)


def _fit(workspace: Workspace, logs: Logs, plan: Plan, cut: Cut) -> dict[str, Path]:
    features = step(make_features)(workspace, logs, cut)
    parts = {"state": features.state_folder}
    if any(choice.model == "revisit" for choice in plan.choices):
        parts["revisit"] = step(smooth_counts)(workspace, step(count_revisits)(features))
    return parts
