"""Records how each run ended, and tells `operations.alert_url` of the bad ones."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

from okaeri.errors import InputError, OkaeriError, VersionError
from okaeri.interrupts import interruptible
from okaeri.serving.problems import KILLED, running_mark, was_killed
from okaeri.serving.release_state import editing_release_state
from okaeri.tasks.release import publishing
from okaeri.tasks.release.alerts import send_alert
from okaeri.tasks.release.cleanup import run_lock
from okaeri.tasks.release.outcome import Outcome, TrainParameters
from okaeri.tasks.release.salvage import salvaged_workspace
from okaeri.tasks.runtime.failures import explained
from okaeri.workspace import Workspace

log = logging.getLogger(__name__)


def open_for_training(
    folder: Path | str, overrides: Mapping[str, Any] | None = None, is_night: bool = True
) -> Workspace:
    """Open a workspace. For a run that is to publish, a fault in its settings fails the night."""
    try:
        return Workspace.open(folder, overrides)
    except InputError as error:
        if is_night and (workspace := salvaged_workspace(folder)):
            record_failure(workspace, None, str(error))
        raise


@contextmanager
def training_turn(workspace: Workspace, parameters: TrainParameters) -> Iterator[None]:
    """Hold the run lock, and record it if the block fails or its process is killed."""
    from filelock import FileLock

    with reporting_failure(workspace, parameters), ExitStack() as stack:
        # An experiment's settings must not decide what is deleted.
        stack.enter_context(run_lock(workspace, clearing=parameters.publish))
        if parameters.publish:
            record_kill(workspace)
            stack.enter_context(FileLock(running_mark(workspace)))
            stack.callback(running_mark(workspace).unlink, missing_ok=True)
        yield


def conclude(workspace: Workspace, outcome: Outcome) -> Outcome:
    """Serve the run's version if it is to be published, and record how the run ended."""
    with editing_release_state(workspace) as release_state:
        # A rollback may have come since the version was made.
        if outcome.published and (hold := publishing.why_held(release_state)):
            outcome = outcome.changed(result="kept back", reasons=(hold,))
        if outcome.result == "experiment" or outcome.result == "running":
            return outcome
        if outcome.published:
            release_state.serving = outcome.version
        publishing.note(
            workspace,
            release_state,
            "kept back" if outcome.result == "unchanged" and outcome.reasons else outcome.result,
            version=outcome.version,
            as_of=outcome.as_of,
            reason=" ".join(outcome.reasons),
            warnings=tuple(outcome.warnings()),
        )
    if outcome.result == "refused" or outcome.warnings():
        _alert(workspace, outcome.verdict())
    return outcome


@contextmanager
def reporting_failure(workspace: Workspace, parameters: TrainParameters) -> Iterator[None]:
    """Record any error in the block as a failed run, unless the run is an experiment."""
    try:
        with interruptible():
            yield
    except Exception as error:
        failure = explained(error)
        if parameters.publish and not failure.is_recorded:
            record_failure(workspace, parameters.as_of, str(failure))
            failure.is_recorded = True
        if failure is error:
            raise
        raise failure from error


def record_kill(workspace: Workspace) -> None:
    """Record the last run as failed if its process was killed."""
    if was_killed(workspace):
        running_mark(workspace).unlink(missing_ok=True)
        record_failure(workspace, None, KILLED)


def record_failure(workspace: Workspace, as_of: date | None, reason: str) -> None:
    """Add a failed run to the history, and send an alert."""
    # The disk may be full or the history damaged, and the alert must go out all the same.
    with suppress(OSError, VersionError), editing_release_state(workspace) as release_state:
        publishing.note(workspace, release_state, "failed", as_of=as_of, reason=reason)
    _alert(workspace, f"The run failed. {reason}")


def add_warning(workspace: Workspace, warning: str) -> None:
    """Add a problem to the run that has just ended."""
    log.warning("%s", warning)
    with suppress(OSError, VersionError), editing_release_state(workspace) as release_state:
        for last in release_state.history[-1:]:
            warnings = (*last.warnings, warning)
            release_state.history[-1] = last.model_copy(update={"warnings": warnings})


def _alert(workspace: Workspace, text: str) -> None:
    try:
        send_alert(workspace, text)
    except OkaeriError as error:
        add_warning(workspace, str(error))
