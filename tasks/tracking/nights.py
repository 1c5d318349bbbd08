"""One MLflow run that collects each night's scores, so that one chart shows them over time."""

from datetime import UTC, datetime, time

from mlflow import MlflowClient

from okaeri.tasks.evaluation.results import Evaluation, Plan
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking.metrics import Point
from okaeri.tasks.tracking.pages import Pages
from okaeri.tasks.tracking.store import log_points, open_experiment, ui_url
from okaeri.workspace import Workspace

PLOTTED = ("mrr", "recall_at_5")


def log_night(
    workspace: Workspace, client: MlflowClient, plan: Plan, evaluation: Evaluation
) -> str | None:
    """Add the scores of the default model's variants, and return the chart's address."""
    experiment = open_experiment(workspace, client, f"{name_on(workspace, 'mlflow')}-nights")
    # Scores for different goals cannot be compared.
    name = f"{plan.default.model}, goal {plan.goal}"
    found = client.search_runs([experiment], f"tags.series = '{name}'")
    run = found[0] if found else client.create_run(experiment, run_name=name, tags={"series": name})

    day, variants = plan.final.day, plan.of(plan.default.model)
    step, noon = int(f"{day:%Y%m%d}"), int(datetime.combine(day, time(12), UTC).timestamp() * 1000)
    points = [
        Point(f"{metric}/{score.model_variant.variant}", value, step, noon)
        for score in evaluation.scores
        if score.model_variant in variants
        for metric, value in score.metrics.items()
    ]
    log_points(client, run.info.run_id, {}, points)
    client.set_terminated(run.info.run_id)
    lines = [f"{metric}/{one.variant}" for metric in PLOTTED for one in variants]
    ui = ui_url(workspace)
    return Pages(ui, experiment).plot(run.info.run_id, lines) if ui else None
