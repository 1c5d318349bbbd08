"""MLflow runs that collect each night's scores, so that one chart shows them over time."""

from datetime import UTC, datetime, time

from mlflow import MlflowClient

from okaeri.models.core.variant import ModelVariant
from okaeri.tasks.evaluation.results import Evaluation, Plan
from okaeri.tasks.runtime.servers import name_on
from okaeri.tasks.tracking.metrics import Point, overall_points
from okaeri.tasks.tracking.pages import Pages
from okaeri.tasks.tracking.store import log_points, open_experiment, ui_url
from okaeri.workspace import Workspace

PLOTTED = ("mrr", "recall_at_5")


def log_night(
    workspace: Workspace, client: MlflowClient, plan: Plan, evaluation: Evaluation
) -> str | None:
    """Add the scores of the default model's variants, and return the chart's address."""
    experiment = open_experiment(workspace, client, f"{name_on(workspace, 'mlflow')}-nights")
    day = plan.final.day
    step, noon = int(f"{day:%Y%m%d}"), int(datetime.combine(day, time(12), UTC).timestamp() * 1000)
    scores = [one for one in evaluation.scores if one.model_variant.model == plan.default.model]
    run_ids = [_series(client, experiment, score.model_variant, plan.goal) for score in scores]
    for run_id, score in zip(run_ids, scores, strict=True):
        # Longer numbers widen the table under the chart, and push the last nights out of sight.
        points = [
            Point(point.name, round(point.value, 4), step, noon) for point in overall_points(score)
        ]
        log_points(client, run_id, {}, points)
        client.set_terminated(run_id)
    ui = ui_url(workspace)
    return Pages(ui, experiment).plot(run_ids, PLOTTED) if ui else None


def _series(client: MlflowClient, experiment: str, model_variant: ModelVariant, goal: str) -> str:
    """Return the id of a variant's run. Each goal has its own, since goals are scored apart."""
    series = f"{model_variant} {goal}"
    if found := client.search_runs([experiment], f"tags.series = '{series}'"):
        return found[0].info.run_id
    return client.create_run(experiment, None, {"series": series}, str(model_variant)).info.run_id
