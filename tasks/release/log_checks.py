"""The gate's first half: up to which day the logs are whole, and so which date a run is for."""

from datetime import date

from okaeri.errors import InputError
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.serving.catalogue import accept_items
from okaeri.tasks.evaluation.results import Plan
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release.outcome import Check, TrainParameters
from okaeri.tasks.release.volumes import DAY, WEEK, Fault, Volumes, read_volumes
from okaeri.workspace import Workspace

GAP_DAYS = 3
"""This many missing days in the last week are a gap."""
STALE_DAYS = 2
"""A log is stale when this many days have ended and not arrived."""


def check_events(
    workspace: Workspace, logs: Logs, parameters: TrainParameters, serving_as_of: date | None
) -> tuple[date, list[Check]]:
    """Choose the run's as-of date, and check the days before it.

    A run for today follows the newest whole day. A run for any other date is for that very date.
    """
    today = workspace.now().date()
    until = parameters.as_of or today
    if until > today + DAY:
        # Once served, such a version would count as newer than every night's.
        raise InputError(f"The as-of date {until} is in the future. Tomorrow is the latest.")
    events = read_volumes(workspace, logs, "events", until)
    last = events.last_before(until)
    if last is None or (until != today and not parameters.scheduled):
        return until, [_check_day(events, until - DAY), *_check_gap(events, until)]

    as_of, left_out = _newest_whole(events, last)
    # With nothing new before the damaged days, the run is for them, and is refused.
    if parameters.force or (serving_as_of and as_of <= serving_as_of):
        as_of, left_out = last + DAY, []
    checks = [_check_day(events, as_of - DAY), *_check_gap(events, as_of)]
    for finding, late in left_out:
        note = f"{finding} That day is left out."
        checks.append(Check(subject="events", passed=late, finding=note, blocking=False))
    return as_of, [*checks, *_check_age(events, as_of, until)]


def check_searches(workspace: Workspace, logs: Logs, plan: Plan) -> list[Check]:
    """Check the last day of searches that the run needs. Older searches do nearly as well."""
    if all(model_variant.variant != WITH_SEARCH for model_variant in plan.model_variants):
        return []
    until = plan.final.searches_until
    searches = read_volumes(workspace, logs, "searches", until)
    return [_check_day(searches, until - DAY, blocking=False)]


def check_items(workspace: Workspace) -> list[Check]:
    """An items file that the service holds back must not be learnt from either."""
    try:
        accept_items(workspace)
    except InputError as error:
        return [Check(subject="items", passed=False, finding=str(error))]
    return []


def awaited(workspace: Workspace, logs: Logs, day: date) -> list[str]:
    """What a scheduled run for this day should wait for."""
    events = read_volumes(workspace, logs, "events", day)
    checks = [_check_day(events, day - DAY), *check_items(workspace)]
    return [check.finding for check in checks if not check.passed]


def _newest_whole(events: Volumes, last: date) -> tuple[date, list[Fault]]:
    """The day after the newest whole day of the last week, and the faults of the later ones."""
    faults: list[Fault] = []
    for day in (last - back * DAY for back in range(WEEK)):
        if day in events.days:
            if not (fault := events.fault(day)):
                return day + DAY, faults
            faults.append(fault)
    return last + DAY, []


def _check_day(volumes: Volumes, day: date, blocking: bool = True) -> Check:
    if fault := volumes.fault(day):
        finding = fault.finding
    elif day in volumes.days:
        finding = f"The {volumes.kind} of {day} look whole: {volumes.days[day].rows:,} rows."
    else:
        finding = f"There are no {volumes.kind} of {day}, which was a closed or quiet day."
    return Check(subject=volumes.kind, passed=not fault, finding=finding, blocking=blocking)


def _check_gap(events: Volumes, as_of: date) -> list[Check]:
    """A gap stops the first two nights after it, and is reported for the rest of the week."""
    missing = events.missing([as_of - back * DAY for back in range(WEEK, 0, -1)])
    if len(missing) < GAP_DAYS:
        return []
    finding = (
        f"The events of {len(missing)} of the last {WEEK} days are missing, from {missing[0]} to "
        f"{missing[-1]}. Restore them or, if the site was closed, add them to `ignore_dates`."
    )
    is_recent = missing[-1] >= as_of - 3 * DAY
    return [Check(subject="events", passed=False, finding=finding, blocking=is_recent)]


def _check_age(events: Volumes, as_of: date, today: date) -> list[Check]:
    days = (today - as_of).days
    owed = sum(events.usual(as_of + n * DAY, "rows") > 0 for n in range(min(days, WEEK)))
    if owed < STALE_DAYS and days <= WEEK:
        return []
    finding = f"The log is stale: it ends on {as_of - DAY}. Check that the exports still run."
    return [Check(subject="events", passed=False, finding=finding, blocking=False)]
