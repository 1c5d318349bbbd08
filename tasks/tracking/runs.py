"""What a training run, an experiment or a backtest logs to MLflow."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.backtest import Backtest
from okaeri.tasks.evaluation.results import Plan, ValidationResult
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.report.summary import findings
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking import metrics
from okaeri.tasks.tracking.champion import follow_champion
from okaeri.tasks.tracking.lifecycle import Run, open_run
from okaeri.tasks.tracking.nights import log_night
from okaeri.tasks.tracking.store import explained
from okaeri.workspace import Workspace

__all__ = ["Run", "log_backtest", "log_training", "tracked_run"]


@contextmanager
def tracked_run(
    workspace: Workspace,
    result: Literal["training", "experiment", "backtest"] = "training",
    overrides: Mapping[str, Any] | None = None,
) -> Iterator[Run]:
    """Open the MLflow run for some work. `overrides` are the settings that it changes."""
    with open_run(workspace, result, overrides or {}) as run:
        if result == "training":
            follow_champion(workspace, run.client, name_on(workspace, "mlflow"))
        yield run


@explained()
def log_training(run: Run, outcome: Outcome, report: Path | None) -> None:
    """Log the scores and the verdict. A refused run will end as failed."""
    plan, validation = outcome.plan, outcome.validation
    if plan and validation:
        _log_scores(run, plan, validation)
        if run.result == "training" and outcome.result != "unchanged":
            run.nights_chart = log_night(run.workspace, run.client, plan, validation.evaluation)
    run.log({"as_of": outcome.as_of})
    run.rename(outcome.new_version or f"{outcome.as_of} {outcome.result}")
    run.client.set_tag(run.id, "result", outcome.result)
    run.status = "FAILED" if outcome.result == "refused" else "FINISHED"
    _log_verdict(run, outcome.verdict(), findings(validation) if validation else [], report)


@explained()
def log_backtest(run: Run, backtest: Backtest, report: Path) -> None:
    """Log each metric as a series, whose step counts the days since the first date."""
    first, last = min(backtest.evaluations), max(backtest.evaluations)
    params = {"first": first, "last": last, "goal": run.workspace.settings.goal}
    series: dict[ModelVariant, list[metrics.Point]] = {}
    for day, evaluation in backtest.evaluations.items():
        for score in evaluation.scores:
            points = metrics.overall_points(score, step=(day - first).days)
            series.setdefault(score.model_variant, []).extend(points)
    run.rename(f"backtest {first} to {last}")
    run.log(params)
    for model_variant, points in series.items():
        run.log(params, points, model_variant)
    _log_verdict(run, backtest.verdict(), [], report)


def _log_scores(run: Run, plan: Plan, validation: ValidationResult) -> None:
    if not run.children:
        run.start_fitting(plan)
    params, evaluation = metrics.fitted_params(validation), validation.evaluation
    run.log(params, metrics.summary_points(validation, plan.default))
    for score in evaluation.scores:
        run.log(params, metrics.score_points(score, evaluation.primary_metric), score.model_variant)
    # A fit that came from the cache sent no losses.
    for curve in validation.curves:
        epochs = enumerate(curve.values, 1)
        points = [one for n, loss in epochs for one in metrics.loss_points({curve.name: loss}, n)]
        run.log_losses(curve.model_variant, points)


def _log_verdict(run: Run, verdict: str, details: Sequence[str], report: Path | None) -> None:
    links = run.links()
    links.pop("MLflow run", None)
    if report:
        run.client.log_text(run.id, report.read_text("utf-8"), "report.html")
    else:
        links.pop("Report", None)
    shortcuts = " · ".join(f"[{title}]({url})" for title, url in links.items())
    run.describe("\n\n".join([f"**{verdict}**", shortcuts, "\n".join(f"- {s}" for s in details)]))
