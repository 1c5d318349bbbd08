"""What must hold before a version replaces the serving one."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from statistics import median

import pyarrow as pa

from okaeri import sql
from okaeri.errors import InputError, OkaeriError
from okaeri.models.core.request import Request
from okaeri.models.core.variant import WITH_SEARCH
from okaeri.models.recommender import Recommender
from okaeri.models.storage.version import read_manifest
from okaeri.serving.catalogue import accept_items
from okaeri.tasks.evaluation.results import Plan, ValidationResult
from okaeri.tasks.ingest.logs import Logs
from okaeri.tasks.release.outcome import Check, with_interval
from okaeri.tasks.runtime.cache import cached_rows
from okaeri.workspace import Workspace

DAY = timedelta(days=1)
WEEKS_COMPARED = 4
LATE_SHARE = 0.05
"""A day is cut short if each of the days it is compared with had this much still to come."""
CHANCE = 3
"""Standard deviations, in users, that a thin log may be off by chance."""


@dataclass
class Volume:
    """One day of a log, by hour."""

    rows: list[int] = field(default_factory=lambda: [0] * 24)
    users: list[int] = field(default_factory=lambda: [0] * 24)


def check_logs(workspace: Workspace, logs: Logs, as_of: date, plan: Plan | None) -> list[Check]:
    """Whether the last day that the run needs of each log has arrived, and whole."""
    needed = [("events", logs.events, as_of)]
    if plan and any(model_variant.variant == WITH_SEARCH for model_variant in plan.model_variants):
        needed.append(("searches", logs.searches, plan.final.searches_until))
    share = workspace.settings.operations.min_day_share
    checks = [
        check_day(kind, _volumes(workspace, files, until), until - DAY, share)
        for kind, files, until in needed
    ]
    try:
        accept_items(workspace)
    except InputError as error:
        checks.append(Check(subject="items", passed=False, finding=str(error)))
    return checks


def check_day(kind: str, volumes: dict[date, Volume], day: date, min_share: float) -> Check:
    def verdict(passed: bool, finding: str) -> Check:
        return Check(subject=kind, passed=passed, finding=f"The {kind} of {day} {finding}.")

    same_weekday, days = _comparable_days(sorted(volumes), day)
    others = [volumes.get(other, Volume()) for other in days]
    usual = median(sum(other.rows) for other in others) if others else None
    if day not in volumes:
        if usual == 0 and day - max(volumes) < 7 * DAY:
            return verdict(True, f"are empty, as is usual on a {day:%A}")
        end = f": the last before it are of {max(volumes)}" if volumes else ""
        return verdict(False, f"are missing{end}")

    hours = volumes[day].rows
    size = f"{sum(hours):,} rows"
    if not usual:
        return verdict(True, f"are there: {size}")
    size += f", where {usual:,.0f} are usual" + (f" on a {day:%A}" if same_weekday else "")
    users = sum(volumes[day].users)
    usual_users = median(sum(other.users) for other in others)

    end_hour = max(hour for hour, rows in enumerate(hours) if rows) + 1
    late = min(sum(one.users[end_hour:]) / sum(one.users) for one in others if any(one.users))
    if late >= LATE_SHARE and min(users, usual_users) * late > CHANCE**2 * (1 - late):
        hint = "If every export ends then, set `timezone` to the zone whose midnight that is"
        return verdict(
            False, f"are cut short: they end before {end_hour:02}:00, with {size}. {hint}"
        )

    beyond_chance = usual_users - users > CHANCE * math.sqrt(usual_users)
    # Without a week of history, a quiet Sunday cannot be told from a loss.
    least = min_share if same_weekday else min_share / 2
    if beyond_chance and sum(hours) < least * usual:
        return verdict(False, f"are far fewer than usual: {size}")
    if beyond_chance and users < least * usual_users:
        return verdict(False, f"are of far fewer users than usual, in {size}. Check their user ids")
    return verdict(True, f"look complete: {size}")


def check_scores(validation: ValidationResult) -> list[Check]:
    evaluation = validation.evaluation
    broken = [
        str(score.model_variant)
        for score in evaluation.scores
        if not all(map(math.isfinite, [score.primary_metric.value, *score.metrics.values()]))
    ]
    finite = (
        f"A score of {', '.join(broken)} is not finite." if broken else "Every score is finite."
    )

    versus = evaluation.against_baseline
    worse = versus.interval.high < 0
    comparison = (
        f"{versus.first} is {'worse' if worse else 'not clearly worse'} than the best baseline, "
        f"{versus.second}: {with_interval(versus, evaluation.primary_metric)}."
    )
    return [
        Check(subject="scores", passed=not broken, finding=finite),
        Check(subject="baseline", passed=not worse, finding=comparison),
    ]


def try_version(folder: Path) -> None:
    """The scores were the trial fit's. This shows that the final one loads and answers too."""
    recommender = Recommender.load(folder, manifest=read_manifest(folder))
    for model_variant in recommender.model_variants:
        answers = recommender.recommend([Request(user_id="a new visitor")], *model_variant)
        if not all(map(math.isfinite, answers.table()["score"].to_pylist())):
            raise OkaeriError(
                f"The final fit of {model_variant} gives scores that are not finite, so it is not "
                "published. Run `okaeri check`, or train without that model."
            )


def objections(checks: Sequence[Check], first_version: bool) -> list[str]:
    """Why not to publish. With nothing serving, any version with finite scores beats none."""
    binding = [check for check in checks if check.subject == "scores" or not first_version]
    return [check.finding for check in binding if not check.passed]


def _volumes(workspace: Workspace, files: Sequence[Path], until: date) -> dict[date, Volume]:
    def count() -> pa.Table:
        with sql.connect(workspace) as db:
            db.read(*files).create_view("log")
            return db.run("ops/hourly_volume", until=until).to_arrow_table()

    volumes: dict[date, Volume] = defaultdict(Volume)
    for row in cached_rows(workspace, "hours", ([file.name for file in files], until), count):
        volumes[row["day"]].rows[row["hour"]] = row["rows"]
        volumes[row["day"]].users[row["hour"]] = row["users"]
    return dict(volumes)


def _comparable_days(logged: Sequence[date], day: date) -> tuple[bool, list[date]]:
    """The same weekday in earlier weeks (True), or all earlier days of a log that is too short."""
    earlier = [other for other in logged if other < day]
    weeks = (day - 7 * week * DAY for week in range(1, WEEKS_COMPARED + 1))
    same_weekday = [other for other in weeks if earlier and earlier[0] <= other]
    return bool(same_weekday), same_weekday or earlier
