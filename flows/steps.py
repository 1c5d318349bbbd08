"""The Prefect tasks around the fits. Those of the fits are in `learn`."""

import logging

from okaeri.errors import OkaeriError
from okaeri.serving.shared import mirror, replica
from okaeri.tasks import ab, ingest, report, tracking
from okaeri.tasks.features import plan
from okaeri.tasks.release import cleanup, gate, making, nights
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.runtime.failures import in_one_line
from okaeri.tasks.runtime.step import task
from okaeri.tasks.tracking import registry, runs
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

reach_mlflow = task(tracking.connect, "reach MLflow")
read_logs = task(ingest.ingest)
check_logs = task(gate.check_logs)
plan_run = task(plan.plan_run)
plan_training = task(making.plan_training)
check_scores = task(gate.check_scores)
make_version = task(making.make_version)
write_report = task(report.write_report)
write_backtest_report = task(report.write_backtest_report)
log_training = task(runs.log_training, "log to MLflow")
log_backtest = task(runs.log_backtest, "log to MLflow")
publish = task(nights.conclude, "publish")


@task
def register_version(workspace: Workspace, run: runs.Run, outcome: Outcome) -> None:
    """Add the run's version, if it made one, to MLflow's registry."""
    if outcome.new_version:
        registry.register_version(workspace, run, outcome.new_version)


@task
def tidy_up(workspace: Workspace, outcome: Outcome, started: float) -> None:
    """Publish to other machines, delete what is old, and refresh the A/B report."""
    if outcome.result == "experiment":
        return
    mirror.synchronise(workspace)
    if outcome.version:
        cleanup.prune_workspace(workspace, outcome.version, started)
        registry.update_registry(workspace)
    try:
        with in_one_line():
            replica.catch_up(workspace)
            ab.refresh_report(workspace)
    except OkaeriError as error:
        nights.add_warning(workspace, f"The A/B report was not refreshed. {error}")
