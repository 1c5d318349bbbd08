"""The flow `train`: ingest, gate, fit and evaluate, gate, refit, record, publish."""

import logging
import time
from typing import Any

from prefect import State, flow

from okaeri.flows import steps
from okaeri.flows.deployments import FLOW_OPTIONS, LEARNED, Day, Models, day_in, run_deployed
from okaeri.flows.learn import fit_and_evaluate, refit
from okaeri.flows.recording import name_run, show_outcome
from okaeri.tasks.release.nights import training_turn
from okaeri.tasks.release.outcome import Outcome, TrainParameters
from okaeri.tasks.release.publishing import discarded_on_failure
from okaeri.tasks.tracking.runs import tracked_run
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


@flow(flow_run_name="train {as_of}", **FLOW_OPTIONS)
def train(
    as_of: Day = "", models: Models = LEARNED, force: bool = False, publish: bool = True
) -> State[Any]:
    """Train, compare the models, and publish a version if it passes the gate.

    Args:
        as_of: Learn from the days before this one, as YYYY-MM-DD. Leave it empty to learn up to
            the newest whole day. A version older than the serving one is kept, but not served.
        models: The models to train. The baselines are always scored too. Without the model that
            serves, the version is kept, but not served.
        force: Publish even if the gate objects, or the version would be kept back.
        publish: Switch it off for an experiment, which is only scored, reported and logged.
    """
    return run_deployed(
        lambda workspace: run_training(
            workspace, TrainParameters(day_in(as_of), tuple(models), force, publish)
        ),
        is_night=publish,
    )


def run_training(workspace: Workspace, parameters: TrainParameters) -> Outcome:
    """Do one training run. A refusal is an outcome, and not an error."""
    with training_turn(workspace, parameters):
        started = time.time()
        steps.reach_mlflow(workspace)
        with tracked_run(workspace, parameters.purpose, parameters.overrides) as run:
            logs = steps.read_logs(workspace)
            outcome = steps.check_logs(workspace, logs, parameters)
            name_run(f"{parameters.title} {outcome.as_of}")

            if outcome.running:
                plan = steps.plan_training(workspace, logs, outcome, parameters)
                run.start_fitting(plan)
                log.info("\n".join([*plan.notes, f"Fitting on the days before {plan.trial.day}"]))
                trial = fit_and_evaluate(workspace, logs, plan)
                validation = trial.validation
                outcome = steps.check_scores(workspace, logs, outcome, plan, validation, parameters)

            if outcome.running:
                log.info("Fitting again, on all days before %s", outcome.as_of)
                artifacts = refit(workspace, logs, plan, trial)
                outcome = steps.make_version(workspace, outcome, plan, artifacts, parameters)

            # Publishing comes last, so a run that fails on the way changes nothing that serves.
            with discarded_on_failure(workspace, outcome.new_version):
                report = steps.write_report(workspace, logs, outcome)
                steps.log_training(run, outcome, report)
                steps.register_version(workspace, run, outcome)
                outcome = steps.publish(workspace, outcome).changed(report=report)
            show_outcome(outcome, run.links())
        steps.tidy_up(workspace, outcome, started)
    return outcome
