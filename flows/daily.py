"""The scheduled run: for which day it trains, and how it waits for that day's export."""

import logging
from datetime import UTC, datetime, timedelta
from time import sleep

from okaeri.errors import InputError
from okaeri.flows.train import TrainParameters, plan_and_check, run_lock, run_training
from okaeri.tasks.ingest import ingest
from okaeri.tasks.release.outcome import Outcome
from okaeri.tasks.runtime import schedule
from okaeri.tasks.runtime.locks import locked
from okaeri.tasks.runtime.step import step
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)

RETRY = timedelta(minutes=10)


def run_daily(workspace: Workspace, due: datetime, by_schedule: bool) -> Outcome | str:
    """Train for the day of `due`. Of the runs that the schedule has let pile up, one trains."""
    with locked(workspace, "daily", "Waiting for the previous scheduled run to finish"):
        if by_schedule:
            due = max(due, schedule.last_due(workspace, datetime.now(UTC)))
            handled = schedule.handled_until(workspace)
            if handled and due <= handled:
                return "Skipped: a later run has trained for this time already."
        order = TrainParameters(as_of=schedule.local(workspace, due).date(), skip_unchanged=True)
        _wait_for_export(workspace, order)
        outcome = run_training(workspace, order)
        schedule.mark_handled(workspace, min(due, datetime.now(UTC)))
    return outcome


def _wait_for_export(workspace: Workspace, order: TrainParameters) -> None:
    """Return when the logs pass the gate, or time is up. The run itself then says which."""
    now = datetime.now(UTC)
    patience = timedelta(hours=workspace.settings.operations.wait_hours)
    deadline = min(now + patience, schedule.next_due(workspace, now))
    while datetime.now(UTC) + RETRY < deadline and (lack := _lacking(workspace, order)):
        log.info("%s Looking again in %d minutes.", lack, RETRY.total_seconds() // 60)
        sleep(RETRY.total_seconds())


def _lacking(workspace: Workspace, order: TrainParameters) -> str:
    with run_lock(workspace):
        try:
            _, checks = plan_and_check(workspace, step(ingest)(workspace), order)
        except InputError as error:
            # Such as a file that is still being written.
            return str(error)
    return " ".join(check.finding for check in checks if not check.passed)
