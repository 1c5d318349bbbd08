"""The times at which the daily run is due. They carry the workspace's time zone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from okaeri.files import atomic
from okaeri.tasks.runtime.locks import run_file
from okaeri.workspace import Workspace


def local(workspace: Workspace, timestamp: datetime) -> datetime:
    return timestamp.astimezone(ZoneInfo(workspace.settings.timezone))


def next_due(workspace: Workspace, after: datetime) -> datetime:
    return next(CronSim(workspace.settings.operations.schedule, local(workspace, after)))


def last_due(workspace: Workspace, until: datetime) -> datetime:
    start = local(workspace, until + timedelta(seconds=1))
    return next(CronSim(workspace.settings.operations.schedule, start, reverse=True))


def handled_until(workspace: Workspace) -> datetime | None:
    """Nothing that was due by this time is still owed. None if the schedule has never run."""
    try:
        return datetime.fromisoformat(run_file(workspace, "handled").read_text("utf-8"))
    except (FileNotFoundError, ValueError):
        return None


def mark_handled(workspace: Workspace, due: datetime) -> None:
    with atomic(run_file(workspace, "handled")) as draft:
        draft.write_text(max(due, handled_until(workspace) or due).isoformat(), "utf-8")


def missed_run(workspace: Workspace) -> datetime | None:
    """The newest run that fell due while nothing was up. The first call starts the clock."""
    now = datetime.now(UTC)
    if handled := handled_until(workspace):
        due = last_due(workspace, now)
        return due if due > handled else None
    mark_handled(workspace, now)
    return None
