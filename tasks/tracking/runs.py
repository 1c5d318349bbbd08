"""What goes to MLflow: a parent run, and a child for each model and variant."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.backtest import Backtest
from okaeri.tasks.evaluation.results import Difference, Plan, Score, ValidationResult
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.tracking.store import connect, explained, ui_url
from okaeri.workspace import Workspace

Point = tuple[str, float, int]
"""A metric's name, value and step."""


@dataclass(frozen=True)
class Run:
    client: MlflowClient
    experiment: str
    id: str
    children: dict[ModelVariant, str] = field(default_factory=dict)

    def log(self, params: Mapping[str, Any], points: Iterable[Point]) -> None:
        now = int(time.time() * 1000)
        self.client.log_batch(
            self.id,
            metrics=[Metric(name, value, now, step) for name, value, step in points],
            params=[Param(name, str(value)) for name, value in params.items()],
        )

    def add_child(
        self, model_variant: ModelVariant, params: Mapping[str, Any], points: Iterable[Point]
    ) -> None:
        tags = {"mlflow.parentRunId": self.id, **model_variant._asdict()}
        child = self.client.create_run(self.experiment, run_name=str(model_variant), tags=tags)
        Run(self.client, self.experiment, child.info.run_id).log(
            {**params, **model_variant._asdict()}, points
        )
        self.client.set_terminated(child.info.run_id)
        self.children[model_variant] = child.info.run_id

    def describe(self, verdict: str, report: Path) -> None:
        self.client.set_tag(self.id, "mlflow.note.content", verdict)
        self.client.log_text(self.id, report.read_text("utf-8"), "report.html")

    def links(self, workspace: Workspace) -> dict[str, str]:
        if not (ui := ui_url(workspace)):
            return {}
        page = f"{ui}/#/experiments/{self.experiment}/runs/{self.id}"
        links = {"Report": f"{page}/artifacts/report.html", "MLflow run": page}
        for model in dict.fromkeys(model_variant.model for model_variant in self.children):
            variants = [
                run for model_variant, run in self.children.items() if model_variant.model == model
            ]
            if len(variants) > 1:
                query = {"runs": json.dumps(variants), "experiments": json.dumps([self.experiment])}
                links[f"Compare {model}"] = (
                    f"{ui}/#/compare-runs?{urlencode(query, quote_via=quote)}"
                )
        return links


@contextmanager
def parent_run(workspace: Workspace, name: str, **tags: str) -> Iterator[Run]:
    """Use under the run lock: any parent that is still open by then was killed."""
    client, experiment = connect(workspace)
    with explained():
        tags["workspace"] = str(workspace.root)
        for stale in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
            if stale.data.tags.get("workspace") == tags["workspace"]:
                client.set_terminated(stale.info.run_id, "KILLED")
        run_id = client.create_run(experiment, run_name=name, tags=tags).info.run_id
        try:
            yield Run(client, experiment, run_id)
        except Exception:
            client.set_terminated(run_id, "FAILED")
            raise
        client.set_terminated(run_id)


def log_training(run: Run, workspace: Workspace, outcome: Outcome, report: Path) -> None:
    """Parameters, the data's fingerprint, loss curves and every score."""
    run.describe(outcome.verdict(), report)
    plan, validation = outcome.plan, outcome.validation
    if plan is None or validation is None:
        run.log({"as_of": outcome.as_of}, [])
        return
    evaluation = validation.evaluation
    params = _params(workspace, plan, validation)
    points = [("requests", float(evaluation.requests), 0), ("users", float(evaluation.users), 0)]
    points += _gap("against_baseline", evaluation.against_baseline)
    for gain in evaluation.search_gains:
        points += _gap(f"search_gain/{gain.first.model}", gain)
    for score in evaluation.scores:
        if score.model_variant == plan.default:
            points += [(name, value, 0) for name, value in score.metrics.items()]
        run.add_child(score.model_variant, params, _points(score, validation))
    run.log(params | {"default": plan.default}, points)


def log_backtest(run: Run, workspace: Workspace, backtest: Backtest, report: Path) -> None:
    """Each metric as a series, whose step counts the days since the first date."""
    run.describe(backtest.verdict(), report)
    first, last = min(backtest.evaluations), max(backtest.evaluations)
    params = {"first": first, "last": last, "goal": workspace.settings.goal}
    series: dict[ModelVariant, list[Point]] = {}
    for day, evaluation in backtest.evaluations.items():
        for score in evaluation.scores:
            points = [(name, value, (day - first).days) for name, value in score.metrics.items()]
            series.setdefault(score.model_variant, []).extend(points)
    for model_variant, points in series.items():
        run.add_child(model_variant, params, points)
    run.log(params, [])


def _params(workspace: Workspace, plan: Plan, validation: ValidationResult) -> dict[str, Any]:
    settings = workspace.settings
    windows = {"horizon_days", "targets_from", "searches_from", "searches_until"}
    params = {
        "as_of": plan.final.day,
        "scored_from": plan.trial.day,
        "data_fingerprint": plan.final.fingerprint,
        **plan.final.model_dump(include=windows),
        **settings.model_dump(include={"goal", "seed", "search_timing", "timezone"}),
        **{f"neural.{name}": value for name, value in settings.neural},
        **{f"epochs.{name.replace(':', '.')}": count for name, count in validation.epochs.items()},
    }
    if table := validation.table:
        params["revisit.axes"] = f"{table.frequency} x {table.recency}"
        params["revisit.cells"] = f"{len(table.frequency_edges)} x {len(table.recency_edges)}"
    return params


def _points(score: Score, validation: ValidationResult) -> list[Point]:
    figures = score.metrics | {
        f"{validation.evaluation.primary_metric}_low": score.primary_metric.low,
        f"{validation.evaluation.primary_metric}_high": score.primary_metric.high,
    }
    for name, metrics in score.slices.items():
        figures |= {f"{name}/{metric}": value for metric, value in metrics.items()}
    points = [(name, value, 0) for name, value in figures.items()]
    for curve in validation.curves:
        if curve.model_variant == score.model_variant:
            points += [(curve.name, loss, epoch) for epoch, loss in enumerate(curve.values, 1)]
    return points


def _gap(name: str, difference: Difference) -> list[Point]:
    gap = difference.interval
    return [(name, gap.value, 0), (f"{name}_low", gap.low, 0), (f"{name}_high", gap.high, 0)]
