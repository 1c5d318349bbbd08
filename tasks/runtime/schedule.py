"""The times at which the daily run is due. They carry the workspace's time zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from okaeri.files import atomic
from okaeri.tasks.runtime.locks import run_file
from okaeri.workspace import Workspace


def next_due(workspace: Workspace, after: datetime) -> datetime:
    return _zoned(workspace, _times(workspace, after).get_next(datetime))


def last_due(workspace: Workspace, until: datetime) -> datetime:
    return _zoned(workspace, _times(workspace, until + timedelta(seconds=1)).get_prev(datetime))


def owed(workspace: Workspace, due: datetime) -> datetime | None:
    """The time that a scheduled run should train for, or None if another run has done so.

    When several runs have piled up, the first one trains for the newest time.
    """
    due = max(due, last_due(workspace, datetime.now(UTC)))
    handled = _handled_until(workspace)
    return None if handled and due <= handled else due


def patience(workspace: Workspace) -> timedelta:
    """How long a run may wait for an export: `wait_hours`, or until the next run is due."""
    now = datetime.now(UTC)
    allowed = timedelta(hours=workspace.settings.operations.wait_hours)
    return min(allowed, next_due(workspace, now) - now)


def mark_handled(workspace: Workspace, due: datetime) -> None:
    """Note that no run that was due by this time is still owed."""
    due = min(due, datetime.now(UTC))
    with atomic(run_file(workspace, "handled")) as draft:
        draft.write_text(max(due, _handled_until(workspace) or due).isoformat(), "utf-8")


def missed_run(workspace: Workspace, paused: bool) -> datetime | None:
    """At the start of `up`: the newest run that fell due while it was down, unless paused."""
    now, mark = datetime.now(UTC), run_file(workspace, "paused")
    mark.touch() if paused else mark.unlink(missing_ok=True)
    if paused or _handled_until(workspace) is None:
        mark_handled(workspace, now)
    return owed(workspace, last_due(workspace, now))


def describe(workspace: Workspace) -> str:
    """A sentence on the schedule as it stood when `up` started."""
    settings = workspace.settings
    schedule = f"schedule `{settings.operations.schedule}`"
    if run_file(workspace, "paused").exists():
        return f"The {schedule} is paused. Switch `daily-retrain` on again in the Prefect UI."
    return f"Retraining on the {schedule}, {settings.timezone} time."


def _handled_until(workspace: Workspace) -> datetime | None:
    try:
        return datetime.fromisoformat(run_file(workspace, "handled").read_text("utf-8"))
    except FileNotFoundError, ValueError:
        return None


def _times(workspace: Workspace, start: datetime) -> croniter:
    # Given a zone, croniter is an hour off across a change of the clocks.
    local = start.astimezone(ZoneInfo(workspace.settings.timezone))
    return croniter(workspace.settings.operations.schedule, local.replace(tzinfo=None))


def _zoned(workspace: Workspace, wall_clock: datetime) -> datetime:
    return wall_clock.replace(tzinfo=ZoneInfo(workspace.settings.timezone))
