"""One training run: read, plan, try out, pass the gate, refit, record, publish."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from okaeri.errors import InputError
from okaeri.flows.learn import fit_and_evaluate, refit
from okaeri.flows.recording import EXPECTED, describe, in_one_line, show_on_run_page
from okaeri.interrupts import interruptible
from okaeri.models.storage.version import write_version
from okaeri.tasks import ab
from okaeri.tasks.evaluation.results import Plan
from okaeri.tasks.features.plan import plan_run
from okaeri.tasks.ingest import ingest
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release import gate, publishing
from okaeri.tasks.release.cleanup import clear_leftovers, prune_workspace
from okaeri.tasks.release.outcome import Check, Outcome, comparison, conclusions
from okaeri.tasks.report import write_report
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.step import step
from okaeri.tasks.tracking import connect
from okaeri.tasks.tracking.registry import register_version, update_registry
from okaeri.tasks.tracking.runs import log_training, parent_run
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainParameters:
    """What a run is asked to do."""

    as_of: date | None = None
    models: tuple[str, ...] = ()
    """All if empty."""
    force: bool = False
    skip_unchanged: bool = False
    """Make no version that would be a copy of the serving one."""


def run_training(workspace: Workspace, order: TrainParameters) -> Outcome:
    """A refusal is an outcome, not an error."""
    with run_lock(workspace):
        started = time.time()
        with noting_failure(workspace, order.as_of):
            # An MLflow that cannot be reached is better found before the training than after.
            connect(workspace)
            logs = step(ingest)(workspace)
            outcome = _learn(workspace, logs, order)
            if outcome.result != "unchanged":
                with _discarding_on_failure(workspace, outcome.version):
                    outcome = _record_and_publish(workspace, logs, order, outcome)
        if outcome.version:
            with in_one_line(f"{outcome.headline()} Tidying up after it failed: "):
                step(prune_workspace, "prune")(workspace, outcome.version, started)
                step(update_registry)(workspace)
        try:
            step(ab.refresh_report, "refresh A/B report")(workspace)
        except EXPECTED as error:
            log.warning("The A/B report was not refreshed: %s", describe(error))
    return outcome


@in_one_line()
def look_ahead(workspace: Workspace, order: TrainParameters) -> None:
    """For a command that is waiting for Prefect: fill the cache, and find bad input at once."""
    plan_and_check(workspace, ingest(workspace), order)
    connect(workspace)


@contextmanager
def run_lock(workspace: Workspace) -> Iterator[None]:
    with locked(workspace, "training", "Waiting for another run in this workspace to finish"):
        clear_leftovers(workspace)
        yield


@contextmanager
def noting_failure(workspace: Workspace, as_of: date | None) -> Iterator[None]:
    try:
        with interruptible():
            yield
    except Exception as error:
        # The disk may be too full even for this.
        with suppress(OSError):
            publishing.record_failure(workspace, "failed", as_of, describe(error))
        raise


@contextmanager
def _discarding_on_failure(workspace: Workspace, version: str | None) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if version:
            publishing.discard(workspace, version)
        raise


def plan_and_check(
    workspace: Workspace, logs: Logs, order: TrainParameters
) -> tuple[Plan | None, list[Check]]:
    """There is no plan when it is missing days that make one impossible."""
    if order.as_of and order.as_of > workspace.now().date() + timedelta(days=1):
        # Once served, such a version would count as newer than every night's.
        raise InputError(f"The as-of date {order.as_of} is in the future. Tomorrow is the latest.")
    models = (*order.models, *sorted(ab.required_models(workspace))) if order.models else None
    try:
        plan = step(plan_run)(workspace, logs, order.as_of, models)
    except InputError:
        if order.as_of and not order.force and publishing.serving_manifest(workspace):
            checks = step(gate.check_logs)(workspace, logs, order.as_of, None)
            if gate.objections(checks, first_version=False):
                return None, checks
        raise
    return plan, step(gate.check_logs)(workspace, logs, plan.final.day, plan)


def _learn(workspace: Workspace, logs: Logs, order: TrainParameters) -> Outcome:
    """Everything up to a new version's folder. The gate can end it before either fit."""
    serving = publishing.serving_manifest(workspace)
    plan, checks = plan_and_check(workspace, logs, order)
    as_of = plan.final.day if plan else order.as_of
    known: dict[str, Any] = {"as_of": as_of, "plan": plan, "checks": checks}

    def objections() -> list[str]:
        return [] if order.force else gate.objections(checks, first_version=serving is None)

    if plan is None or objections():
        return Outcome(result="refused", reasons=objections(), **known)
    for note in plan.notes:
        log.info(note)
    log.info("Fitting on the days before %s, and scoring on those since", plan.trial.day)
    trial = fit_and_evaluate(workspace, logs, plan)
    checks += step(gate.check_scores)(trial.validation)
    known["validation"] = trial.validation
    if objections():
        return Outcome(result="refused", reasons=objections(), **known)

    log.info("Fitting again, on all days before %s", as_of)
    parts = refit(workspace, logs, plan, trial)
    if order.skip_unchanged and serving and publishing.is_copy_of(serving, plan.final.day, parts):
        return Outcome(result="unchanged", version=serving.version, **known)
    folder = workspace.versions / publishing.next_version(workspace, plan.final.day)
    step(write_version)(folder, parts, plan.final.day, plan.model_variants, plan.default)
    if reason := publishing.why_kept_back(workspace, plan.final.day, order.force):
        return Outcome(result="kept back", version=folder.name, reasons=[reason], **known)
    return Outcome(result="published", version=folder.name, **known)


def _record_and_publish(
    workspace: Workspace, logs: Logs, order: TrainParameters, outcome: Outcome
) -> Outcome:
    """The pointer moves last, so a run that fails on the way changes nothing that serves."""
    version, validation = outcome.version, outcome.validation
    if version:
        step(gate.try_version)(workspace.versions / version)
    log.info("Writing the report, and logging to MLflow")
    report = step(write_report)(workspace, logs, outcome)
    outcome = outcome.model_copy(update={"report": report})
    with parent_run(workspace, version or f"{outcome.as_of} refused", result=outcome.result) as run:
        step(log_training, "log to MLflow")(run, workspace, outcome, report)
        if version:
            step(register_version)(workspace, run, version)
    show_on_run_page(
        [outcome.verdict(), *(conclusions(validation.evaluation) if validation else [])],
        comparison(validation.evaluation) if validation else None,
        run.links(workspace),
    )
    if version is None:
        publishing.record_failure(workspace, "refused", outcome.as_of, " ".join(outcome.reasons))
    elif reason := step(publishing.publish)(workspace, version, outcome.as_of, order.force):
        return outcome.model_copy(update={"result": "kept back", "reasons": (reason,)})
    return outcome
